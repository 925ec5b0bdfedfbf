"""The Classroom page: presents a lesson, one step per screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st

from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lessons import LESSONS, VIEW_TITLES, LessonStep, LessonView, flatten_steps
from mswohhf.ui import layout, lesson_views, service
from mswohhf.ui.controls import bind_widget, render_menu, render_note
from mswohhf.ui.degradation_controls import render_degradation_controls
from mswohhf.ui.examples import get_example
from mswohhf.ui.input_selector import render_input_selector
from mswohhf.ui.lesson_state import CUSTOM_LESSON_NAME, get_lesson_state
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import render_banner, render_recognizer_selector, render_reference_input

FALLBACK_RECORDING_EXAMPLE = "evening.flac"
"""Replaces the user's recording in the chapters that ask for one, until there is one."""


@dataclass(frozen=True)
class LessonPosition:
    """The step that this run of the page shows, among the available lessons."""

    steps_by_lesson: Mapping[str, Sequence[LessonStep]]
    lesson_name: str
    step_index: int

    @property
    def steps(self) -> Sequence[LessonStep]:
        return self.steps_by_lesson[self.lesson_name]

    @property
    def step(self) -> LessonStep:
        return self.steps[self.step_index]


def resolve_position() -> LessonPosition:
    """Return the session's position, clamped because its lesson set may have lost entries."""
    lesson_state = get_lesson_state()
    lessons = dict(LESSONS)
    if lesson_state.lesson_set.entries:
        lessons[CUSTOM_LESSON_NAME] = lesson_state.lesson_set.build_chapters()
    steps_by_lesson = {name: flatten_steps(chapters) for name, chapters in lessons.items()}
    lesson_name = lesson_state.lesson_name
    if lesson_name is None or lesson_name not in lessons:
        lesson_name = next(iter(lessons))
    step_index = min(lesson_state.step_index, len(steps_by_lesson[lesson_name]) - 1)
    return LessonPosition(steps_by_lesson, lesson_name, step_index)


def build_step_request(step: LessonStep) -> AnalysisRequest:
    """Return the request for the clip of `step`."""
    if step.clip is None:
        recorded_request = get_lesson_state().recorded_request
        return recorded_request or get_example(FALLBACK_RECORDING_EXAMPLE).to_request()
    return get_example(step.clip).to_request() if isinstance(step.clip, str) else step.clip


def go_to_step(position: LessonPosition, lesson_name: str, step_index: int) -> None:
    """Move from `position` to another step.

    Within a chapter the current request is kept, even if the user replaced the chapter's clip.
    """
    session, lesson_state = get_session_state(), get_lesson_state()
    request = session.request
    if request.media and not request.is_synthetic and position.lesson_name != CUSTOM_LESSON_NAME:
        lesson_state.recorded_request = request
    step = position.steps_by_lesson[lesson_name][step_index]
    if lesson_name != position.lesson_name or step.chapter_index != position.step.chapter_index:
        session.set_request_and_reset_edits(build_step_request(step))
    lesson_state.go_to_step(lesson_name, step_index)


def start_stress_search(media_key: int) -> None:
    """Replace the step's view with the degradation search on the clip that has `media_key`."""
    lesson_state = get_lesson_state()
    lesson_state.stress_media_key, lesson_state.applied_stress_job_key = media_key, None


def render_step_menu(position: LessonPosition) -> None:
    """Render the selectors for the lesson and its step."""
    lesson_name = position.lesson_name
    lesson_binding = bind_widget("lesson", lesson_name, lambda name: go_to_step(position, name, 0))
    st.segmented_control("Lesson", position.steps_by_lesson, required=True, **lesson_binding)
    labels = [f"{index + 1}. {VIEW_TITLES[step.view]}" for index, step in enumerate(position.steps)]
    step_binding = bind_widget(
        "step",
        labels[position.step_index],
        lambda label: go_to_step(position, lesson_name, labels.index(label)),
    )
    st.selectbox("Step", labels, **step_binding)


def render_clip_menu(view: LessonView) -> None:
    """Render the selectors for the input, the recognizer and the reference transcript."""
    render_input_selector("lesson_source", asr="wav2vec2")
    if get_session_state().request.media is not None:
        render_recognizer_selector()
        if view != "record":  # That view has its own reference input.
            render_reference_input()


def render_toolbar(position: LessonPosition, view: LessonView) -> None:
    """Render the step's title, the navigation buttons and the menus."""
    step_index, step_count = position.step_index, len(position.steps)
    go_to_index = partial(go_to_step, position, position.lesson_name)
    st.title(VIEW_TITLES[view], anchor=False, width="stretch")
    st.button("Back", disabled=step_index == 0, on_click=partial(go_to_index, step_index - 1))
    st.button(
        "Start again" if step_index == step_count - 1 else "Next step",
        type="primary",
        on_click=partial(go_to_index, (step_index + 1) % step_count),
    )
    position_label = f"{step_index + 1} of {step_count}"
    render_menu(position_label, "lesson_menu", partial(render_step_menu, position))
    render_menu("Clip", "clip_menu", partial(render_clip_menu, view))
    if (request := get_session_state().request).media is not None:
        render_menu("Damage", "damage_menu", render_degradation_controls)
        st.button("Break it for me", on_click=partial(start_stress_search, request.media_key))


def render_page() -> None:
    """Render the toolbar, and the question and view of the current step."""
    layout.ensure_layout()
    service.schedule_warmup("wav2vec2")
    session, lesson_state, position = get_session_state(), get_lesson_state(), resolve_position()
    step = position.step
    step_request = build_step_request(step)
    if lesson_state.should_load_step_request or not session.has_selected_request:
        lesson_state.should_load_step_request = False
        session.set_request_and_reset_edits(step_request)
    is_stress_requested = lesson_state.stress_media_key == session.request.media_key
    view = "break" if is_stress_requested else step.view

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="lesson_bar"):
        render_toolbar(position, view)
    render_banner(with_file=False)
    with st.container(key="stage", gap="small"):
        is_step_clip = step.clip is None or step_request.media == session.request.media
        if step.question and is_step_clip and not is_stress_requested:
            render_note(step.question, "question")
        lesson_views.render_lesson_view(view)
        if not is_step_clip:
            st.button(
                "Go back to the lesson's clip",
                type="tertiary",
                on_click=partial(session.set_request_and_reset_edits, step_request),
            )


render_page()

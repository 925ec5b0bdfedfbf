"""The Lesson sets page: builds, saves and opens a lesson of the user's clips and sentences."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mswohhf.core.errors import InputError
from mswohhf.figures.markup import html_macros
from mswohhf.teaching.lesson_set import MAX_QUESTION_CHARACTERS, LessonEntry, LessonSet
from mswohhf.ui import analysis_queries, layout
from mswohhf.ui.controls import bind_widget, persist_widget, render_download_button, render_note
from mswohhf.ui.input_selector import render_input_selector
from mswohhf.ui.lesson_state import CUSTOM_LESSON_NAME, get_lesson_state
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import (
    NO_SPEECH_MESSAGE,
    render_banner,
    render_player,
    render_recognizer_selector,
    render_reference_input,
)

MAX_TITLE_CHARACTERS = 80
NEW_QUESTION_KEY = "question"


def copy_entries() -> list[LessonEntry]:
    """Return the set's current entries. Callbacks call this, as several may run before a rerun."""
    return [*get_lesson_state().lesson_set.entries]


def update_lesson_set(entries: Sequence[LessonEntry], title: str | None = None) -> None:
    """Replace the entries and, if given, the title. An invalid set is reported and not stored."""
    lesson_state = get_lesson_state()
    try:
        lesson_state.lesson_set = LessonSet(
            lesson_state.lesson_set.title if title is None else title, tuple(entries)
        )
    except InputError as error:
        get_session_state().pending_error = str(error)


def add_current_request() -> None:
    """Append the current request with the typed question, and clear the question."""
    session = get_session_state()
    question: str = session.page_state.pop(NEW_QUESTION_KEY, "")
    update_lesson_set([*copy_entries(), LessonEntry(session.request, question)])


def set_entry_question(entry_index: int, question: str) -> None:
    """Replace the question of an entry."""
    update_lesson_set(
        [
            replace(entry, question=question) if index == entry_index else entry
            for index, entry in enumerate(copy_entries())
        ]
    )


def move_entry_up(entry_index: int) -> None:
    """Swap an entry with its predecessor."""
    entries, pair = copy_entries(), slice(entry_index - 1, entry_index + 1)
    entries[pair] = reversed(entries[pair])
    update_lesson_set(entries)


def remove_entry(entry_index: int) -> None:
    """Remove an entry from the set."""
    update_lesson_set([entry for index, entry in enumerate(copy_entries()) if index != entry_index])


def merge_uploaded_set() -> None:
    """Append the uploaded set's new entries. Its title is used if the current set is empty."""
    file: UploadedFile | None = st.session_state["set_file"]
    if not file:
        return
    try:
        uploaded_set = LessonSet.from_bytes(file.getvalue(), file.name)
    except InputError as error:
        get_session_state().pending_error = str(error)
        return
    entries = copy_entries()
    new_entries = [entry for entry in uploaded_set.entries if entry not in entries]
    update_lesson_set([*entries, *new_entries], None if entries else uploaded_set.title)


def render_entry(index: int, entry: LessonEntry) -> None:
    """Render an entry's description, its question, and buttons to move and remove it."""
    request = entry.request
    description = (
        f"{request.title or request.name} · {request.asr} · {request.degradation}"
        if request.media
        else request.text
    )
    with st.container(border=True):
        render_note(f"{index + 1}. {description}", "entry")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(
                f"Question {index + 1}",
                max_chars=MAX_QUESTION_CHARACTERS,
                **bind_widget(
                    f"question-{index}", entry.question, partial(set_entry_question, index)
                ),
            )
            st.button(
                "Up", key=f"up-{index}", disabled=index == 0, on_click=partial(move_entry_up, index)
            )
            st.button("Remove", key=f"remove-{index}", on_click=partial(remove_entry, index))


def render_lesson_set() -> None:
    """Render the set's title and entries, and the controls to teach, save and open a set."""
    lesson_state = get_lesson_state()
    lesson_set = lesson_state.lesson_set
    title_binding = bind_widget(
        "set_title", lesson_set.title, lambda title: update_lesson_set(copy_entries(), title)
    )
    st.text_input("Title", max_chars=MAX_TITLE_CHARACTERS, **title_binding)
    for index, entry in enumerate(lesson_set.entries):
        render_entry(index, entry)
    if lesson_set.entries:
        with st.container(horizontal=True):
            if st.button("Teach it", type="primary"):
                lesson_state.go_to_step(CUSTOM_LESSON_NAME, 0)
                lesson_state.should_load_step_request = True
                st.switch_page(layout.build_page("classroom"))
            # The set is read at the time of the click, which may also commit an edited question.
            render_download_button(
                "Save the set", lambda: lesson_state.lesson_set.to_bytes(), "set.lesson"
            )
        st.caption(
            "The set lasts only for this visit, unless you save it. The file holds its clips."
        )
    st.file_uploader("Open a set, or add one to this", key="set_file", on_change=merge_uploaded_set)


def render_new_entry_form() -> None:
    """Render the input selector, a preview of the current request, and the button to add it."""
    render_input_selector("set_source", asr="wav2vec2")
    render_banner()
    if get_session_state().request.media is not None:
        render_recognizer_selector()
        render_reference_input()
        render_player()
    analysis = analysis_queries.get_current_analysis_or_none()
    st.html(
        html_macros.render_transcript(analysis.segments)
        if analysis
        else html_macros.render_paragraph(NO_SPEECH_MESSAGE, "note")
    )
    st.text_input(
        "A question for the class",
        max_chars=MAX_QUESTION_CHARACTERS,
        **persist_widget(NEW_QUESTION_KEY, ""),
    )
    st.button("Add to the set", on_click=add_current_request, icon=":material/add:")
    st.caption("Damage from the Classroom is kept. Edits and decisions are not.")


def render_page() -> None:
    """Render the set first, so that it is visible while the current request is analyzed."""
    layout.render_page_header(
        "Lesson sets", "Your own clips and sentences, each with a question, in one file."
    )
    form_column, set_column = st.columns(2, gap="large")
    with set_column:
        st.subheader("The set", anchor=False)
        render_lesson_set()
    with form_column:
        st.subheader("Add to it", anchor=False)
        render_new_entry_form()


render_page()

"""The controls that select the input: an example, an upload, a recording or typed text."""

from collections.abc import Sequence
from enum import StrEnum
from functools import partial

import streamlit as st

from mswohhf.core.config import get_limits
from mswohhf.core.segment import RecognizerName
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui.controls import WidgetBinding, bind_widget, persist_widget, render_choice
from mswohhf.ui.examples import Example, get_examples
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.webcam import render_webcam


class InputSource(StrEnum):
    """A kind of input. Its value is its label."""

    EXAMPLE = "Example"
    UPLOAD = "Upload"
    MICROPHONE = "Microphone"
    WEBCAM = "Webcam"
    TEXT = "Type"


def render_input_selector(
    key: str, sources: Sequence[InputSource] = tuple(InputSource), asr: RecognizerName = "whisper"
) -> None:
    """Render the choice of source and its control. A new input becomes the session's request.

    Args:
        key: The widget key of the choice, and the prefix of the controls' keys.
        asr: The recognizer for a new clip, unless the user has selected one.
    """
    source = render_choice("Source", sources, key, label_visibility="collapsed")
    set_clip = partial(get_session_state().set_clip, default_asr=asr)

    def bind_file_widget(file_name: str | None = None) -> WidgetBinding:
        widget_key = f"{key}-{source}"

        def handle_file() -> None:
            if file := st.session_state[widget_key]:
                set_clip(file_name or file.name, file.getvalue())

        return {"key": widget_key, "on_change": handle_file}

    match source:
        case InputSource.EXAMPLE:
            render_example_pills(get_examples(), key=f"{key}-example")
        case InputSource.UPLOAD:
            st.file_uploader("An audio or video clip, in English", **bind_file_widget())
        case InputSource.MICROPHONE:
            st.audio_input("Say a sentence, in English", **bind_file_widget("Recording.wav"))
        case InputSource.WEBCAM:
            render_webcam(set_clip)
        case InputSource.TEXT:
            _render_text_form()


def render_example_pills(
    examples: Sequence[Example], label: str = "", key: str = "example"
) -> None:
    """Render a pill for each example. A click makes that example the session's request."""
    state = get_session_state()
    examples_by_title = {example.title: example for example in examples}
    titles_by_file = {example.file: example.title for example in examples}
    selected_title = titles_by_file.get(state.request.name) if state.request.is_synthetic else None

    def select_example(title: str | None) -> None:
        # A click on the selected pill reports None. It restores that example's default settings.
        if title := title or selected_title:
            state.set_request(examples_by_title[title].to_request())

    st.pills(
        label or "Example",
        examples_by_title,
        label_visibility="visible" if label else "collapsed",
        wrap=True,
        **bind_widget(key, selected_title, select_example),
    )


def _render_text_form() -> None:
    state, key = get_session_state(), "typed"

    def submit_text() -> None:
        state.page_state[key] = text = st.session_state[key]
        state.set_request(AnalysisRequest("Typed text", text=text))

    with st.form("typing", border=False):
        # This only restores the text, since a widget in a form may not have a callback.
        persist_widget(key, "")
        st.text_area(
            "A sentence or a paragraph, in English",
            key=key,
            height=80,
            max_chars=get_limits().max_characters,
        )
        st.form_submit_button("Score the text", type="primary", on_click=submit_text)

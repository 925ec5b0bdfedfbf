"""The Live page: corrects and scores each utterance while the recording continues."""

import streamlit as st

from mswohhf.core.segment import RecognizerName
from mswohhf.figures.markup import classroom_macros
from mswohhf.media.recording import LiveRecording
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui import layout, service
from mswohhf.ui.controls import render_choice
from mswohhf.ui.microphone import discard_live_session, render_microphone
from mswohhf.ui.session_state import get_session_state


def open_in_analyze(recording: LiveRecording, asr: RecognizerName) -> None:
    """Make the whole recording the current request, and switch to the Analyze page."""
    discard_live_session()
    get_session_state().set_request(AnalysisRequest("Live.wav", recording.to_wav(), asr=asr))
    st.switch_page(layout.build_page("analyze"))


@st.fragment
def render_live_results(asr: RecognizerName) -> None:
    """Render the microphone and the utterances so far. Each audio chunk reruns this fragment."""
    if not (live_session := render_microphone()):
        st.html(classroom_macros.render_live_scores([], 0))
        return
    recording = live_session.recording
    if live_session.has_ended and recording.sample_count:
        open_in_analyze(recording, asr)
    live_session.process_pending_clips(asr)
    st.html(classroom_macros.render_live_scores(live_session.segments, recording.duration))
    if live_session.is_interrupted and st.button("Analyse the recording that was interrupted"):
        open_in_analyze(recording, asr)


def render_page() -> None:
    """Render the recognizer selector and the live results."""
    layout.render_page_header(
        "Live", "Speak, and pause after each sentence. Stopping analyses the whole recording."
    )
    titles = service.list_builtin_recognizers()
    asr = render_choice(
        "Recogniser", [*titles], "live_asr", format_func=titles.get, label_visibility="collapsed"
    )
    if asr == "wav2vec2":
        service.schedule_warmup(asr)
    render_live_results(asr)


render_page()

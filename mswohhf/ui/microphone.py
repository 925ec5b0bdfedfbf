"""A microphone component that streams audio to the server. Its front end is microphone.js."""

import base64
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypedDict

import streamlit as st

from mswohhf.core.analysis import Analysis, SegmentAnalysis
from mswohhf.core.segment import RecognizerName
from mswohhf.media.clip import Clip
from mswohhf.media.recording import LiveRecording
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.ui import service
from mswohhf.ui.job_queue import TimeSlicedJob
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.webcam import BUTTON_CSS

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
_HTML = '<button class="main"></button><span role="status"></span>'
_COMPONENT_KEY = "live_microphone"
_BYTES_PER_SAMPLE = 2


class _AudioChunk(TypedDict):
    """A message from microphone.js, with all samples that the server has not acknowledged."""

    recordingId: str
    sampleRate: float
    startSample: int
    """The index in the recording of the first sample of `pcm`."""
    pcm: str
    """16-bit mono PCM, in Base64."""
    isLast: bool


@dataclass
class LiveSession:
    """A recording in progress, with the analyses of its completed utterances."""

    recording_id: str
    recording: LiveRecording
    has_ended: bool = False
    is_interrupted: bool = False
    """Whether the user left or reloaded the page during the recording."""
    segments: list[SegmentAnalysis] = field(default_factory=list)
    _pending_clips: deque[Clip] = field(default_factory=deque)
    _job: TimeSlicedJob[Analysis | None] | None = None

    def process_pending_clips(self, asr: RecognizerName) -> None:
        """Advance the analysis of the oldest completed utterance, and collect its segments.

        The wait for the result is short, so that the page keeps receiving audio.
        """
        self._pending_clips += self.recording.pop_utterances()
        if self._pending_clips and not self._job:
            self._job = service.start_background_job(
                partial(Analyzer.analyze_utterance, clip=self._pending_clips.popleft(), asr=asr)
            )
        if job := self._job:
            self._job = None  # If `advance` raises, the job is dropped instead of polled again.
            if not job.advance():
                self._job = job
            elif analysis := job.results[0]:
                self.segments += analysis.segments


@dataclass
class _MicrophoneState:
    live_session: LiveSession | None = None


def render_microphone() -> LiveSession | None:
    """Render the start and stop button, and return the user's recording if there is one."""
    live_session = _get_microphone_state().live_session
    acknowledgment: dict[str, str | int] = {}
    if live_session:
        # Streamlit deletes a component's state when a run does not render it.
        if _COMPONENT_KEY not in st.session_state:
            live_session.is_interrupted = True
        acknowledgment = {
            "recordingId": live_session.recording_id,
            "sampleCount": live_session.recording.sample_count,
        }
    component = st.components.v2.component("microphone", html=_HTML, css=BUTTON_CSS, js=_SCRIPT)
    component(key=_COMPONENT_KEY, data=acknowledgment, on_chunk_change=_receive_chunk)
    return live_session


def discard_live_session() -> None:
    """Discard the user's recording and its analyses."""
    _get_microphone_state().live_session = None


def _get_microphone_state() -> _MicrophoneState:
    return get_session_state().get_feature_state(_MicrophoneState)


def _receive_chunk() -> None:
    """Append the new samples of the latest chunk. A chunk that would leave a gap is ignored."""
    chunk: _AudioChunk | None = st.session_state[_COMPONENT_KEY].chunk
    if not chunk:
        return
    state = _get_microphone_state()
    if not state.live_session or state.live_session.recording_id != chunk["recordingId"]:
        recording = LiveRecording(int(chunk["sampleRate"]))
        state.live_session = LiveSession(chunk["recordingId"], recording)
    recording = state.live_session.recording
    if (overlap_sample_count := recording.sample_count - chunk["startSample"]) >= 0:
        pcm = base64.b64decode(chunk["pcm"])
        recording.append_pcm(pcm[_BYTES_PER_SAMPLE * overlap_sample_count :])
    state.live_session.has_ended = chunk["isLast"] or recording.is_full

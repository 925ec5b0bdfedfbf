"""The state of a user's session. Pages and widgets display it, and store none of their own.

It survives a reload: a closing page writes the session's token to a cookie that lasts 30 seconds.
The token is not in the URL, because a teacher may share the URL with a class.
"""

import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import streamlit as st

from mswohhf.core.analysis import Revision
from mswohhf.core.segment import RecognizerName, SubtitleCue
from mswohhf.media.degradation import Degradation
from mswohhf.media.playback import BrowserMedia
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui.examples import get_examples
from mswohhf.ui.job_queue import JobKey, TimeSlicedJob
from mswohhf.workbench.analysis_bundle import AnalysisBundle
from mswohhf.workbench.tables import CaseStudyRow

RELOAD_COOKIE_NAME = "mswohhf-reload"
_STREAMLIT_STATE_KEY = "user_session_state"
_MAX_MEMOIZED_VALUES = 24
_states_by_token: weakref.WeakValueDictionary[str, UserSessionState] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class GivenTranscript:
    """A transcript that the user typed, or uploaded as subtitles."""

    text: str
    cues: tuple[SubtitleCue, ...] = ()


@dataclass
class EditState:
    """The user's edits to the analysis of one request, and the segment that is selected."""

    revision: Revision = field(default_factory=Revision)
    last_valid_revision: Revision = field(default_factory=Revision)
    """The fallback if `revision` is rejected."""
    rejected_edits: dict[int, str] = field(default_factory=dict)
    """Rejected texts by segment index. They stay in their text boxes, for the user to correct."""
    segment_index: int = 0
    has_selected_segment: bool = False

    def revert_revision(self) -> None:
        """Restore `last_valid_revision`, and keep the new nonblank texts in `rejected_edits`."""
        edits = self.revision.texts.items() - self.last_valid_revision.texts.items()
        self.rejected_edits |= {index: text for index, text in edits if text.strip()}
        self.revision = self.last_valid_revision


@dataclass(eq=False)
class UserSessionState:
    """Everything that one user has selected, edited or computed."""

    request: AnalysisRequest
    """The current clip or text, which every page shows."""
    has_selected_request: bool = False
    """False while `request` is the example with which every session starts."""
    edit_states: dict[int, EditState] = field(default_factory=dict)
    """By `AnalysisRequest.cache_key`, so that returning to a recognizer or clip restores edits."""
    stored_results: dict[int, AnalysisBundle] = field(default_factory=dict)
    """Results that need no model, by the same key: a run's record, or a search's best trial."""
    opened_row: CaseStudyRow | None = None
    """The row of the Error analysis page from which `request` was opened, if any."""
    last_valid_request: AnalysisRequest | None = None
    """The fallback after a change of recognizer or transcript, until the new request succeeds."""
    preferred_asr: RecognizerName | None = None
    """The last recognizer that the user selected successfully. It is used for new clips."""
    custom_recognizer: RecognizerName | None = None
    """The last recognizer that succeeded and is not built in."""
    allowed_custom_recognizers: set[RecognizerName] = field(default_factory=set)
    """The recognizers that the user has entered by name, which may therefore be downloaded."""
    given_transcript: GivenTranscript | None = None
    """It is kept while a recognizer is selected, so that the user can switch back to it."""
    typed_reference: str | None = None
    pending_error: str | None = None
    """A message that the next banner shows once."""
    page_state: dict[str, Any] = field(default_factory=dict)
    """The values of persistent widgets, by widget key."""
    jobs: dict[JobKey, TimeSlicedJob[Any]] = field(default_factory=dict)
    """Running and finished jobs, least recently used first."""
    token: str = field(default_factory=secrets.token_urlsafe)
    _feature_states: dict[type, Any] = field(default_factory=dict)
    _playable_media: dict[Degradation, BrowserMedia] = field(default_factory=dict)
    _memoized_values: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def edit_state(self) -> EditState:
        """The edit state of the current request."""
        return self.edit_states.setdefault(self.request.cache_key, EditState())

    def get_feature_state[State](self, state_type: type[State]) -> State:
        """Return this session's instance of `state_type`, which is created on first use."""
        if state_type not in self._feature_states:
            self._feature_states[state_type] = state_type()
        return self._feature_states[state_type]

    def set_request(
        self, request: AnalysisRequest, stored_result: AnalysisBundle | None = None
    ) -> None:
        """Make `request` current. If it is new, it inherits the selected correction method.

        Args:
            request: Another clip or text, or the same one with other settings.
            stored_result: Its result, if that is already known.
        """
        if request.media is None or request.media != self.request.media:
            self.discard_jobs(lambda key: not key.is_batch)
            self.stored_results.clear()
            self._playable_media.clear()
            self.given_transcript = self.last_valid_request = self.opened_row = None
        mswom = self.edit_state.revision.mswom
        self.request, self.has_selected_request = request, True
        self.edit_states.setdefault(request.cache_key, EditState(Revision(mswom=mswom)))
        if stored_result:
            self.stored_results[request.cache_key] = stored_result

    def set_request_and_reset_edits(
        self, request: AnalysisRequest, stored_result: AnalysisBundle | None = None
    ) -> None:
        """Call `set_request`, then discard the request's edits and its correction method."""
        self.set_request(request, stored_result)
        self.edit_states[request.cache_key] = EditState()

    def set_clip(self, name: str, content: bytes, default_asr: RecognizerName = "whisper") -> None:
        """Make an uploaded or recorded clip current. `preferred_asr` overrides `default_asr`."""
        asr = self.preferred_asr or default_asr
        self.set_request(AnalysisRequest(name, content, asr=asr, reference=self.typed_reference))

    def set_recognizer(self, asr: RecognizerName) -> None:
        """Transcribe the current clip with `asr`, in place of any given transcript."""
        self._set_request_with_fallback(replace(self.request, asr=asr, text=None, cues=()))

    def set_transcript(self, text: str, cues: tuple[SubtitleCue, ...] = ()) -> None:
        """Use `text` in place of ASR for the current clip. A blank text restores ASR."""
        self.given_transcript = GivenTranscript(text, cues) if text.strip() else None
        self._set_request_with_fallback(replace(self.request, text=text.strip() or None, cues=cues))

    def set_reference(self, text: str) -> None:
        """Set the reference transcript of the current clip, and of those that follow."""
        self.typed_reference = text.strip() or None
        self.request = replace(self.request, reference=self.typed_reference)

    def set_degradation(self, degradation: Degradation) -> None:
        """Replace the degradation of the current request."""
        self.set_request(replace(self.request, degradation=degradation))

    def discard_jobs(self, is_stale: Callable[[JobKey], bool]) -> None:
        """Cancel the jobs whose keys satisfy `is_stale`, and drop their results."""
        for key in [key for key in self.jobs if is_stale(key)]:
            self.jobs.pop(key).leave_queue()

    def get_playable_media(self, prepare_media: Callable[[], BrowserMedia]) -> BrowserMedia:
        """Return `prepare_media()`, cached until the clip or its degradation changes."""
        degradation = self.request.degradation
        if (media := self._playable_media.get(degradation)) is None:
            media = prepare_media()
            self._playable_media = {degradation: media}
        return media

    def memoize[Value](self, key: Hashable, compute_value: Callable[[], Value]) -> Value:
        """Return `compute_value()` through the session's LRU cache.

        It is for values that need no model, but are too slow to compute on every rerun.
        """
        cache = self._memoized_values
        cache[key] = value = cache.pop(key) if key in cache else compute_value()
        for evicted_key in [*cache][:-_MAX_MEMOIZED_VALUES]:
            cache.pop(evicted_key, None)
        return value

    @cached_property
    def temporary_directory(self) -> Path:
        """A private directory, which is deleted when this object is collected."""
        directory = tempfile.mkdtemp(prefix="mswohhf-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        return Path(directory)

    def _set_request_with_fallback(self, request: AnalysisRequest) -> None:
        fallback_request = self.last_valid_request or self.request
        self.set_request(request)
        self.last_valid_request = fallback_request


def get_session_state() -> UserSessionState:
    """Return this session's state. A new session restores it from the reload cookie if it can."""
    if _STREAMLIT_STATE_KEY not in st.session_state:
        token = str(st.context.cookies.get(RELOAD_COOKIE_NAME))
        state = _states_by_token.get(token) or UserSessionState(get_examples()[0].to_request())
        st.session_state[_STREAMLIT_STATE_KEY] = _states_by_token[state.token] = state
    return st.session_state[_STREAMLIT_STATE_KEY]

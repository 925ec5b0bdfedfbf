"""The widgets that show or change the session's request, and appear on several pages."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from mswohhf.asr.recognizers import RECOGNIZERS, validate_recognizer_name
from mswohhf.core.analysis import Analysis, Effects, SegmentAnalysis
from mswohhf.core.config import RuntimeConfig, get_limits
from mswohhf.core.doubt import Doubt
from mswohhf.core.segment import MODALITIES, RecognizerName
from mswohhf.figures import timeline_figure
from mswohhf.figures.markup import describe_doubt_effect, format_segment_label, html_macros
from mswohhf.figures.moments import MOMENTS_CSS, MOMENTS_SCRIPT, render_moments_markup
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.media.playback import BrowserMedia, encode_wav, prepare_for_browser
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.ui import service
from mswohhf.ui.controls import bind_widget, render_chart, render_note
from mswohhf.ui.session_state import GivenTranscript, UserSessionState, get_session_state

NO_SPEECH_MESSAGE = (
    "No words were heard: the damage is too great. With no words, there is nothing to correct."
)

# CTC timestamps span the peaks of a word's characters, which is slightly shorter than the word.
_WORD_MARGIN_SECONDS = 0.09
# The recognizer selector's option for a given transcript. No recognizer has an empty name.
_GIVEN_TRANSCRIPT_OPTION = ""
# Unchanged markup is not remounted, so that a rerun keeps the playback and the selected word.
_MOMENTS_MOUNT_SCRIPT = """
export default function ({ data: markup, parentElement }) {
  const container = parentElement.querySelector(".mount-point");
  if (container.mountedMarkup === markup) return;
  container.innerHTML = container.mountedMarkup = markup;
  initializeMoments(container.firstElementChild);
}
"""


@dataclass
class _CustomRecognizerForm:
    text: str = ""
    pending_error: str | None = None


def describe_request(state: UserSessionState, *, with_file: bool = True) -> list[str]:
    """Describe the session's request and edits, as the phrases of the banner.

    Args:
        with_file: Whether to give the file name of a clip that has a title. It may reveal a word
            that a class is to guess.
    """
    request, revision = state.request, state.edit_state.revision
    phrases = [request.title or request.name]
    if request.title and with_file:
        phrases.append(request.name)
    if request.is_synthetic:
        phrases.append("synthetic speech")
    if request.media is not None:
        if request.text:
            phrases.append("words from a transcript" if request.cues else "typed words")
        else:
            phrases.append(f"heard by {get_recognizer_title(request.asr)}")
        is_degraded = request.degradation != NO_DEGRADATION
        phrases.append(f"damaged: {request.degradation}" if is_degraded else "no damage")
    if request.checkpoint:
        phrases.append(f"{request.checkpoint} checkpoint")
    if revision.mswom:
        phrases.append(f"MSWOM {revision.mswom}")
    if revision.texts or revision.decisions or len(revision.modalities) < len(MODALITIES):
        phrases.append("with your changes")
    return phrases


def render_banner(*, with_file: bool = True) -> None:
    """Render `describe_request`, then the session's pending error, which this clears."""
    state = get_session_state()
    description = " · ".join(describe_request(state, with_file=with_file))
    with st.container(horizontal=True, vertical_alignment="center", gap="small", key="banner"):
        if state.request.degradation == NO_DEGRADATION:
            st.html(html_macros.render_paragraph(description, "banner"), width="content")
        else:
            st.html(
                html_macros.render_paragraph(f"⚠ {description}", "banner degraded"), width="content"
            )
            st.button(
                "Remove the damage",
                type="tertiary",
                on_click=lambda: state.set_degradation(NO_DEGRADATION),
            )
    # Created on every run, so that the elements below keep their positions.
    error_placeholder = st.empty()
    if state.pending_error:
        error_placeholder.html(html_macros.render_paragraph(state.pending_error, "error-message"))
        state.pending_error = None


def get_recognizer_title(asr: RecognizerName) -> str:
    """Return the title of a built-in recognizer, or the name of any other."""
    return RECOGNIZERS[asr].title if asr in RECOGNIZERS else asr


def render_recognizer_selector() -> None:
    """Render the choice of the current clip's recognizer, or of its given transcript."""
    state = get_session_state()
    request = state.request
    if request.text and not state.given_transcript:
        state.given_transcript = GivenTranscript(request.text, request.cues)
    given_transcript = state.given_transcript
    titles = service.list_session_recognizers()
    titles.setdefault(request.asr, "Your model")
    if given_transcript:
        titles[_GIVEN_TRANSCRIPT_OPTION] = "Your words"

    def select_option(option: RecognizerName) -> None:
        if option == _GIVEN_TRANSCRIPT_OPTION and given_transcript:
            state.set_transcript(given_transcript.text, given_transcript.cues)
        else:
            state.set_recognizer(option)

    selected_option = _GIVEN_TRANSCRIPT_OPTION if request.text else request.asr
    st.segmented_control(
        "Recogniser",
        titles,
        format_func=titles.__getitem__,
        required=True,
        wrap=True,
        help="Parakeet is the quickest. wav2vec2 errs most, which shows the corrections best.",
        **bind_widget("asr", selected_option, select_option),
    )


def render_reference_input() -> None:
    """Render the text box for the current clip's reference transcript."""
    state = get_session_state()
    st.text_input(
        "What I said",
        max_chars=get_limits().max_characters,
        **bind_widget("said", state.request.reference or "", state.set_reference),
    )


def render_custom_recognizer_input(on_name: Callable[[RecognizerName], None]) -> None:
    """Render a popover that takes a recognizer's hub name or directory.

    Nothing is rendered in class mode, whose users must not choose what the server reads or
    downloads.

    Args:
        on_name: Receives a valid name, which the session is then allowed to run.
    """
    if RuntimeConfig.from_environment().class_mode:
        return
    state = get_session_state()
    form = state.get_feature_state(_CustomRecognizerForm)

    def submit_name(text: str) -> None:
        form.text = text
        try:
            name = validate_recognizer_name(text.strip())
            state.allowed_custom_recognizers.add(name)
            on_name(name)
        except ValueError as error:
            form.pending_error = str(error) if text.strip() else None

    with st.popover("Another model", type="tertiary"):
        st.text_input(
            "Its name on Hugging Face, or its folder",
            placeholder="openai/whisper-small.en",
            help="Any CTC or Whisper-style model that transformers loads. Its own code is not run.",
            **bind_widget("own_recogniser_name", form.text, submit_name),
        )
        error_message, form.pending_error = form.pending_error, None
        if error_message:
            render_note(error_message, "error-message")


def render_player(segment: SegmentAnalysis | None = None, *, autoplay: bool = False) -> None:
    """Render a player for the current clip, with its degradation applied.

    Args:
        segment: If it has timestamps, only this segment is played, and it starts automatically.
    """
    state = get_session_state()
    if (request := state.request).media is None:
        return
    media = state.get_playable_media(lambda: _prepare_playable_media(request))
    content = media.content or request.media
    render_media = st.video if media.media_type.startswith("video/") else st.audio
    if segment is None or segment.start is None or segment.end is None:
        render_media(content, media.media_type, autoplay=autoplay)
        return
    # The clip that a run stores for a row starts at the row's first segment.
    stored_result = state.stored_results.get(request.cache_key) if state.opened_row else None
    offset_seconds = (stored_result.analysis.segments[0].start or 0) if stored_result else 0
    render_media(
        content,
        media.media_type,
        start_time=math.floor(segment.start - offset_seconds),
        end_time=math.ceil(segment.end - offset_seconds),
        autoplay=True,
    )


def _prepare_playable_media(request: AnalysisRequest) -> BrowserMedia:
    if request.degradation != NO_DEGRADATION:
        clip = request.degradation.apply(request.decode_audio())
        return BrowserMedia("audio/wav", encode_wav(clip.waveform))
    with st.spinner("Preparing the player"), request.open_temporary_file() as file:
        return prepare_for_browser(file)


def render_segment_selector(analysis: Analysis, *, with_timeline: bool = True) -> int:
    """Render a timeline and a list if there are several segments. Return the selected index."""
    edit_state = get_session_state().edit_state

    def select_segment(segment_index: int) -> None:
        edit_state.segment_index, edit_state.has_selected_segment = segment_index, True

    def handle_timeline_click() -> None:
        if points := st.session_state["timeline"].selection.points:
            select_segment(points[0]["point_index"])

    if len(analysis.segments) > 1:
        if with_timeline:
            st.caption("Each bar is one sentence. Choose one to open it.")
            figure = timeline_figure(analysis, edit_state.segment_index)
            render_chart(
                figure, "timeline", on_select=handle_timeline_click, selection_mode="points"
            )
        # Streamlit identifies an option by its label, so a label must not change with the score.
        labels = [
            format_segment_label(analysis, index, with_score=False)
            for index in range(len(analysis.segments))
        ]
        binding = bind_widget(
            "segment",
            labels[edit_state.segment_index],
            lambda label: select_segment(labels.index(label)),
        )
        st.selectbox("Utterance", labels, label_visibility="collapsed", **binding)
    return edit_state.segment_index


def render_word_player(segment: SegmentAnalysis, doubt: Doubt) -> None:
    """Render a player for the words of `doubt`, if they have audio and timestamps."""
    start, end = segment.words[doubt.start].start, segment.words[doubt.stop - 1].end
    if (audio := segment.source.acoustics) and start is not None and end is not None:
        waveform = audio.slice_waveform(start - _WORD_MARGIN_SECONDS, end + _WORD_MARGIN_SECONDS)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption("Play just this word", width="content")
            st.audio(encode_wav(waveform), width=230)


def render_doubt_evidence(segment: SegmentAnalysis, doubt: Doubt) -> None:
    """Render a doubt's audio, its candidates with their scores, and its effect on the score."""
    st.html(html_macros.render_doubt_heading(segment, doubt))
    render_word_player(segment, doubt)
    st.html(html_macros.render_candidate_table(doubt))
    render_note(describe_doubt_effect(doubt), "muted")


def render_moments(
    analysis: Analysis, segment_index: int, effects: Effects, module: str = ""
) -> None:
    """Render the interactive attention figure of `figures/moments.py`.

    Args:
        module: "tam" or "cafm" shows only that module, for a screen that has no room for both.

    Raises:
        NothingToShow: The segment has no attention over audio or video.
    """
    component = st.components.v2.component(
        "moments",
        html='<div class="mount-point"></div>',
        css=MOMENTS_CSS,
        js=MOMENTS_SCRIPT + _MOMENTS_MOUNT_SCRIPT,
    )
    markup = render_moments_markup(analysis, segment_index, effects, module)
    component(key="moments", data=str(markup))

"""The Analyze page: scores a clip or a text, shows the corrections and applies edits."""

from dataclasses import replace
from functools import partial

import streamlit as st

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.alignment import map_unchanged_indices
from mswohhf.core.analysis import Analysis, Revision, SegmentAnalysis, format_signed
from mswohhf.core.doubt import Doubt, MethodName
from mswohhf.core.errors import InputError
from mswohhf.core.segment import MODALITIES, MODALITY_LABELS, Modality
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.figures.markup import html_macros
from mswohhf.media.subtitles import parse_transcript
from mswohhf.ui import analysis_queries, layout
from mswohhf.ui.controls import (
    bind_widget,
    persist_widget,
    render_explanation,
    render_menu,
    render_note,
)
from mswohhf.ui.downloads import render_analysis_downloads
from mswohhf.ui.input_selector import render_input_selector
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import (
    NO_SPEECH_MESSAGE,
    render_banner,
    render_custom_recognizer_input,
    render_doubt_evidence,
    render_player,
    render_recognizer_selector,
    render_segment_selector,
)

DECISION_LABELS = {True: "Accept", False: "Reject"}

layout.render_page_header(
    "Analyze", "What the recogniser heard, what was corrected, and the sentiment of it all."
)
state = get_session_state()
request, edit_state = state.request, state.edit_state


def handle_subtitle_upload() -> None:
    if file := st.session_state["transcript_file"]:
        try:
            cues = parse_transcript(file.getvalue())
        except InputError as error:
            state.pending_error = f"{file.name}: {error}"
        else:
            state.set_transcript(" ".join(cue.text for cue in cues), cues)


def render_subtitle_uploader() -> None:
    st.file_uploader(
        "The clip's words as SRT, WebVTT or Whisper's JSON",
        key="transcript_file",
        on_change=handle_subtitle_upload,
    )


def render_clip_settings() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        render_recognizer_selector()
        render_custom_recognizer_input(state.set_recognizer)
        text = state.given_transcript.text if state.given_transcript else ""
        st.text_input(
            "Or type the words of the clip", **bind_widget("clip_text", text, state.set_transcript)
        )
        render_menu("Subtitles", "subtitles", render_subtitle_uploader, type="tertiary")


def render_sentiment_summary(analysis: Analysis) -> None:
    title = "Sentiment of the whole" if len(analysis.segments) > 1 else "Sentiment"
    st.subheader(title, anchor=False)
    st.html(
        html_macros.render_sentiment_label(analysis.score)
        + html_macros.render_modality_badges(analysis)
        + html_macros.render_score_scale(analysis)
    )
    if analysis.is_score_changed_by_correction:
        st.markdown(
            f"Score before correction **{format_signed(analysis.uncorrected_score, 2)}**, "
            f"after **{format_signed(analysis.score, 2)}**."
        )
    for note in analysis.notes:
        render_note(note)
    videos = (
        segment.source.video for segment in analysis.segments if "video" in segment.modalities
    )
    if video := next(videos, None):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.image(video.thumbnails[len(video.thumbnails) // 2])
            st.caption("The face that was followed")


def render_transcript(analysis: Analysis, segment: SegmentAnalysis) -> None:
    if asr := analysis.recogniser:
        title = f"What {RECOGNIZERS[asr].title if asr in RECOGNIZERS else 'your model'} heard"
    else:
        title = "The words"
    if segment.source.edited_from:
        title += ", as you edited it"
    st.subheader(title, anchor=False)
    st.html(html_macros.render_transcript([segment]))
    if segment.doubts:
        return
    if segment.correction_result.word_error_scores:
        st.caption("No sentiment word is in doubt.")
    else:
        st.caption("The words were not examined.")


def set_decision(decision_key: tuple[int, int], is_accepted: bool | None) -> None:
    """Set an entry of `Revision.decisions`, or remove it if `is_accepted` is None."""
    decisions = dict(edit_state.revision.decisions)
    decisions.pop(decision_key, None)
    if is_accepted is not None:
        decisions[decision_key] = is_accepted
    edit_state.revision = replace(edit_state.revision, decisions=decisions)


def render_decision_control(
    original: Analysis, analysis: Analysis, segment_index: int, doubt: Doubt
) -> None:
    # A decision is keyed by the word's index in the original transcript, which an edit may shift.
    edited_indices = map_unchanged_indices(
        original.segments[segment_index].source.normalized_words,
        analysis.segments[segment_index].source.normalized_words,
    )
    original_indices = {edited: index for index, edited in edited_indices.items()}
    decision_key = segment_index, original_indices[doubt.start]
    st.segmented_control(
        "Your decision",
        DECISION_LABELS,
        format_func=DECISION_LABELS.__getitem__,
        label_visibility="collapsed",
        **bind_widget(
            f"decision-{request.cache_key}-{decision_key}",
            doubt.is_accepted,
            partial(set_decision, decision_key),
        ),
    )


def render_doubt_cards(original: Analysis, analysis: Analysis, segment_index: int) -> None:
    segment = analysis.segments[segment_index]
    for doubt in segment.doubts:
        with st.container(border=True):
            render_doubt_evidence(segment, doubt)
            if CORRECTION_METHODS[analysis.mswom].offers_corrections:
                render_decision_control(original, analysis, segment_index, doubt)
    st.caption(
        "Context is how much better than the heard word a candidate suits the sentence, and Sound "
        "how much better it fits the audio. Both are log-odds: above 0 favours the candidate."
    )


def render_method_comparisons(analysis: Analysis, segment_index: int) -> None:
    st.subheader("Step by step", anchor=False, divider="gray")
    # Off by default, since the paper's method downloads another model.
    if st.toggle("Compare the methods on each doubted word", **persist_widget("steps", False)):
        st.caption("Each step adds one kind of evidence. The score is the whole sentence's.")
        for comparison in analysis_queries.get_method_comparisons(segment_index):
            st.html(html_macros.render_method_comparison(comparison, analysis.mswom))


def render_revision_controls(original: Analysis, analysis: Analysis, segment_index: int) -> None:
    def set_text(text: str) -> None:
        edit_state.rejected_edits.pop(segment_index, None)
        texts = edit_state.revision.texts | {segment_index: text}
        edit_state.revision = replace(edit_state.revision, texts=texts)

    def set_modalities(selected: list[Modality]) -> None:
        excluded = {*original.modalities} - {*selected}
        modalities = tuple(modality for modality in MODALITIES if modality not in excluded)
        edit_state.revision = replace(edit_state.revision, modalities=modalities)

    def set_method(method: MethodName) -> None:
        edit_state.revision = replace(edit_state.revision, mswom=method)

    def reset_revision() -> None:
        edit_state.revision, edit_state.rejected_edits = Revision(), {}

    st.subheader("Try a change", anchor=False)
    revision = edit_state.revision
    revised_text = revision.texts.get(segment_index, analysis.segments[segment_index].text)
    # Each segment has its own text box, so that uncommitted text cannot be applied to another.
    st.text_input(
        "Edit the transcript, then press Enter",
        **bind_widget(
            f"edit-{request.cache_key}-{segment_index}",
            edit_state.rejected_edits.get(segment_index) or revised_text,
            set_text,
        ),
    )
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        enabled = [modality for modality in original.modalities if modality in revision.modalities]
        st.pills(
            "Use",
            original.modalities,
            selection_mode="multi",
            format_func=MODALITY_LABELS.__getitem__,
            **bind_widget("modalities", enabled, set_modalities),
        )
        st.segmented_control(
            "MSWOM",
            CORRECTION_METHODS,
            format_func=lambda name: CORRECTION_METHODS[name].title,
            required=True,
            wrap=True,
            **bind_widget("method", analysis.mswom, set_method),
        )
        st.button("Undo changes", on_click=reset_revision)
    if analysis is not original:
        st.markdown(
            f"Your changes move the score from **{format_signed(original.score, 2)}** "
            f"to **{format_signed(analysis.score, 2)}**."
        )


def render_analysis(analysis: Analysis) -> None:
    original = analysis_queries.get_original_analysis(request)
    segment_index = render_segment_selector(analysis)
    segment = analysis.segments[segment_index]
    transcript_column, sentiment_column = st.columns(2, gap="large")
    with transcript_column:
        render_transcript(analysis, segment)
        render_player(segment if edit_state.has_selected_segment else None)
        if segment.doubts:
            render_doubt_cards(original, analysis, segment_index)
    with sentiment_column:
        render_sentiment_summary(analysis)
        render_revision_controls(original, analysis, segment_index)
        render_analysis_downloads(analysis)
        st.page_link(layout.build_page("inside"), label="See how the model got there")
    if segment.doubts:
        render_method_comparisons(analysis, segment_index)


with st.container(border=True):
    render_input_selector("source")
    if request.media is not None:
        render_clip_settings()
render_banner()
if state.opened_row:
    with st.container(border=True):
        st.html(html_macros.render_case(state.opened_row))
        st.page_link(
            layout.build_page("errors"), label="Back to the rows", icon=":material/arrow_back:"
        )

if current_analysis := analysis_queries.get_current_analysis_or_none():
    render_analysis(current_analysis)
else:
    render_explanation(NO_SPEECH_MESSAGE)
    render_player()

"""The views that lesson steps show of the current request. Each fits a projector's screen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import streamlit as st

from mswohhf import figures
from mswohhf.core.analysis import Analysis, SegmentAnalysis
from mswohhf.core.doubt import Doubt
from mswohhf.evaluation.result_tables import format_fraction, select_last_methods
from mswohhf.evaluation.results import load_bundled_evaluations
from mswohhf.figures import captions
from mswohhf.figures.markup import (
    ATTENTION_SUPERVISION_NOTE,
    classroom_macros,
    describe_doubt_state,
    html_macros,
)
from mswohhf.teaching import explanations
from mswohhf.teaching.lessons import LessonView
from mswohhf.teaching.outcomes import compute_word_outcomes
from mswohhf.ui import analysis_queries, board_sharing, lesson_experiments
from mswohhf.ui.controls import render_chart, render_choice, render_explanation, render_note
from mswohhf.ui.lesson_state import get_lesson_state
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import (
    NO_SPEECH_MESSAGE,
    render_moments,
    render_player,
    render_segment_selector,
    render_word_player,
)

_PROJECTOR_CSS_CLASS = "transcript projector-text"
_MAX_CORRECTION_RATE_ROWS = 6


@dataclass(frozen=True)
class _SelectedDoubt:
    """A doubted span, with the segment that contains it."""

    segment_index: int
    segment: SegmentAnalysis
    doubt: Doubt

    @property
    def normalized_text(self) -> str:
        return " ".join(self.segment.source.normalized_words[self.doubt.start : self.doubt.stop])


def render_lesson_view(view: LessonView) -> None:
    """Render `view` for the current request, or a notice if its degradation leaves no words."""
    if view in _STANDALONE_RENDERERS:
        _STANDALONE_RENDERERS[view]()
    elif analysis := analysis_queries.get_current_analysis_or_none():
        _ANALYSIS_RENDERERS[view](analysis)
    else:
        render_note("(nothing)", _PROJECTOR_CSS_CLASS)
        render_explanation(NO_SPEECH_MESSAGE)
        render_player()


def _render_doubt_selector(analysis: Analysis) -> _SelectedDoubt | None:
    """Return the selected doubt. The selector is rendered only if there are several."""
    options = [
        _SelectedDoubt(segment_index, segment, doubt)
        for segment_index, segment in enumerate(analysis.segments)
        for doubt in segment.doubts
    ]
    options.sort(key=lambda option: not option.doubt.is_corrected)
    if len(options) < 2:
        return next(iter(options), None)
    # Normalized text has no punctuation that a label would interpret as Markdown.
    options_by_label = {
        f"{number}: {option.normalized_text}": option for number, option in enumerate(options, 1)
    }
    label = render_choice("Doubt", [*options_by_label], "doubt", label_visibility="collapsed")
    return options_by_label[label]


def _render_hypothesis(analysis: Analysis) -> None:
    render_note(analysis.transcript, _PROJECTOR_CSS_CLASS)
    st.html(html_macros.render_sentiment_label(analysis.uncorrected_score))
    render_explanation(explanations.explain_hypothesis(analysis))


def _render_guess(analysis: Analysis) -> None:
    """Render the hypothesis, and hide its corrections until the user clicks Reveal."""
    session, lesson_state = get_session_state(), get_lesson_state()
    reference = session.request.reference
    is_revealed = lesson_state.revealed_cache_key == session.request.cache_key

    def reveal_corrections(cache_key: int) -> None:
        lesson_state.revealed_cache_key = cache_key

    selected = _render_doubt_selector(analysis)
    segments = [selected.segment] if selected else analysis.segments
    st.html(
        html_macros.render_transcript(segments, "projector-text")
        if is_revealed
        else classroom_macros.render_uncorrected_transcript(segments)
    )
    clip_column, word_column = st.columns(2, vertical_alignment="center")
    with clip_column:
        render_player()
    if selected:
        with word_column:
            render_word_player(selected.segment, selected.doubt)
    if not is_revealed:
        with st.container(horizontal=True):
            st.button(
                "Reveal",
                type="primary",
                on_click=partial(reveal_corrections, session.request.cache_key),
            )
            board_sharing.render_ask_class_button(
                board_sharing.build_doubt_question(selected.segment, selected.doubt)
                if selected
                else board_sharing.build_sentiment_question(analysis)
            )
    elif reference and (word_outcomes := compute_word_outcomes(analysis, reference)):
        render_explanation(explanations.explain_word_outcome(word_outcomes[0]))
    elif selected:
        render_explanation(f"The model's guess is “{selected.doubt.candidates[0].text}”.")
    else:
        render_explanation("No word is in doubt.")


def _render_reference(analysis: Analysis) -> None:
    if not (reference := get_session_state().request.reference):
        render_note("Type what was said under Clip, so that the errors can be marked and counted.")
        return
    lines = {"Said": (reference, None), "Heard": (analysis.transcript, None)}
    st.html(html_macros.render_aligned_transcripts(lines, "projector-text"))
    render_explanation(
        f"{explanations.explain_word_error_rate(analysis, reference)} "
        "Underlined words differ, and ∅ is a dropped word."
    )
    render_player()


def _render_correction(analysis: Analysis) -> None:
    if not (selected := _render_doubt_selector(analysis)):
        st.html(html_macros.render_transcript(analysis.segments, "projector-text"))
        render_explanation("No sentiment word is in doubt here.")
        return
    segment, doubt = selected.segment, selected.doubt
    transcript_column, evidence_column = st.columns(2, gap="large")
    with transcript_column:
        st.html(html_macros.render_transcript([segment], "projector-text"))
        render_explanation(f"“{segment.get_doubted_text(doubt)}” is {describe_doubt_state(doubt)}.")
        render_word_player(segment, doubt)
    with evidence_column:
        st.html(html_macros.render_candidate_table(doubt))
        st.caption("Context and Sound are log-odds: above 0 favours the candidate.")


def _render_method_comparison(analysis: Analysis) -> None:
    session, revision = get_session_state(), None
    if not any(segment.doubts for segment in analysis.segments):
        # The paper's method may doubt a word that the current method does not.
        revision = replace(session.edit_state.revision, mswom="paper")
        analysis = analysis_queries.get_revised_analysis(session.request, revision)
    if not (selected := _render_doubt_selector(analysis)):
        render_explanation("No method doubts a word here.")
        return
    comparisons = analysis_queries.get_method_comparisons(selected.segment_index, revision)
    comparison = comparisons[selected.segment.doubts.index(selected.doubt)]
    render_explanation(explanations.explain_method_comparison(comparison))
    st.html(html_macros.render_method_comparison(comparison, analysis.mswom))


def _render_scores(analysis: Analysis) -> None:
    request = get_session_state().request
    hypothesis_html = html_macros.render_paragraph(analysis.transcript, "transcript")
    cards = [
        ("As heard", analysis.uncorrected_score, hypothesis_html),
        ("After correction", analysis.score, html_macros.render_transcript(analysis.segments)),
    ]
    if request.reference and (score := analysis_queries.get_reference_score(request)) is not None:
        cards.insert(
            0, ("As said", score, html_macros.render_paragraph(request.reference, "transcript"))
        )
    render_explanation(explanations.explain_score_change(analysis, request.reference))
    st.html(classroom_macros.render_score_cards(cards))
    board_sharing.render_share_result_button(analysis)


def _render_modality_effects(analysis: Analysis) -> None:
    effects = analysis_queries.get_effects(render_segment_selector(analysis, with_timeline=False))
    render_explanation(captions.build_modality_effects_caption(effects))
    figure = figures.modality_effects_figure(effects)
    figure.update_layout(height=240, font_size=22).update_yaxes(tickfont_size=22)
    render_chart(figure, "parts")
    render_player()


def _render_attention(module_name: Literal["tam", "cafm"], analysis: Analysis) -> None:
    segment_index = render_segment_selector(analysis, with_timeline=False)
    try:
        effects = analysis_queries.get_effects(segment_index)
        render_moments(analysis, segment_index, effects, module_name)
    except figures.NothingToShow as reason:
        render_note(str(reason))
    internals = analysis.segments[segment_index].internals
    if internals and internals.has_attention_supervision:
        st.caption(ATTENTION_SUPERVISION_NOTE)


def _render_fbafm(analysis: Analysis) -> None:
    segment_index = render_segment_selector(analysis, with_timeline=False)
    render_explanation(captions.build_fbafm_caption(analysis.segments[segment_index]))
    figure = figures.fbafm_figure(analysis, segment_index)
    render_chart(figure.update_layout(height=410, legend_y=1.1), "fbafm")


def _render_correction_rates() -> None:
    evaluations = [
        evaluation
        for evaluation in select_last_methods(load_bundled_evaluations("ladder"))
        if evaluation.mswom == "listening"
    ]
    rows = [
        {
            "Real speech": evaluation.name,
            "Sentiment words repaired": format_fraction(
                counts.fix_count, counts.sentiment_error_count
            ),
            "Right words broken": str(counts.break_count),
        }
        for evaluation in evaluations[:_MAX_CORRECTION_RATE_ROWS]
        if (counts := evaluation.correction_counts)
    ]
    render_explanation(
        "The examples were picked. These are the rates, for speakers whom it never met."
    )
    st.html(html_macros.render_table(rows))


_STANDALONE_RENDERERS: dict[LessonView, Callable[[], None]] = {
    "record": lesson_experiments.render_recording_step,
    "break": lesson_experiments.render_stress_step,
    "recognisers": lesson_experiments.render_recognizer_comparison_step,
    "noise": lesson_experiments.render_noise_sweep_step,
    "rates": _render_correction_rates,
}
"""The views that do not depend on a successful analysis of the current request."""
_ANALYSIS_RENDERERS: dict[LessonView, Callable[[Analysis], None]] = {
    "heard": _render_hypothesis,
    "guess": _render_guess,
    "said": _render_reference,
    "repaired": _render_correction,
    "ladder": _render_method_comparison,
    "score": _render_scores,
    "parts": _render_modality_effects,
    "tam": partial(_render_attention, "tam"),
    "cafm": partial(_render_attention, "cafm"),
    "fbafm": _render_fbafm,
}

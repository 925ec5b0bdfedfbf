"""Figures of MSWOM on one segment: word error scores, and the blended text encoder input."""

import plotly.graph_objects as go

from mswohhf.core.analysis import Analysis
from mswohhf.core.errors import NothingToShow
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.figures.style import (
    ACCENT_COLOR,
    NEUTRAL_COLOR,
    apply_layout,
    build_word_axis,
    escape_label,
)

_MAX_LABELED_CANDIDATES = 3


def suspicion_figure(analysis: Analysis, segment: int = 0) -> go.Figure:
    """Plot each word's error score. The bars of words that are inside a doubt are hatched.

    Args:
        analysis: The analysis to plot.
        segment: Index into `analysis.segments`.

    Raises:
        NothingToShow: MSWOM is off, or the segment was scored without text.
    """
    segment_analysis = analysis.segments[segment]
    words = segment_analysis.words
    error_scores = segment_analysis.correction_result.word_error_scores
    if not error_scores:
        reason = "it is switched off" if analysis.mswom == "off" else "no words were used"
        raise NothingToShow(f"MSWOM has examined nothing, since {reason}.")
    word_doubts = [segment_analysis.find_doubt(index) for index in range(len(words))]
    figure = go.Figure().add_bar(
        y=error_scores,
        marker_color=[ACCENT_COLOR if doubt else NEUTRAL_COLOR for doubt in word_doubts],
        marker_pattern_shape=["/" if doubt else "" for doubt in word_doubts],
        texttemplate="%{y:.0%}",
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{x}: %{y:.0%}<extra></extra>",
    )
    axis_title = CORRECTION_METHODS[analysis.mswom].error_score_label
    figure.update_xaxes(**build_word_axis([word.text for word in words]))
    figure.update_yaxes(title=axis_title, range=[0, 1.05], tickformat=".0%")
    return apply_layout(figure, 290)


def blend_figure(analysis: Analysis, segment: int = 0) -> go.Figure:
    """Plot each doubt's mixture weights: its candidates, [MASK] and the recognized word.

    Args:
        analysis: The analysis to plot.
        segment: Index into `analysis.segments`.

    Raises:
        NothingToShow: The segment has no doubts.
    """
    segment_analysis = analysis.segments[segment]
    if not segment_analysis.doubts:
        raise NothingToShow("No sentiment word is in doubt, so the gate stays shut.")
    figure = go.Figure()
    row_labels = []
    for row, doubt in enumerate(segment_analysis.doubts):
        hypothesis = segment_analysis.get_doubted_text(doubt)
        row_labels.append(f"{hypothesis}, gate {doubt.gate:.2f}")
        candidate_mass = doubt.gate * (1 - doubt.mask_ratio)
        if doubt.mode == "rewritten":
            weights = [1.0]
        else:
            weights = [candidate.weight for candidate in doubt.candidates]
        labeled_candidates = list(
            zip(doubt.candidates[:_MAX_LABELED_CANDIDATES], weights, strict=False)
        )
        components = [
            *(
                (candidate.text, candidate_mass * weight, ACCENT_COLOR, "")
                for candidate, weight in labeled_candidates
            ),
            (
                "other candidates",
                candidate_mass * sum(weights[len(labeled_candidates) :]),
                ACCENT_COLOR,
                ".",
            ),
            ("[MASK]", doubt.gate * doubt.mask_ratio, NEUTRAL_COLOR, "/"),
            (f"{hypothesis} (as heard)", 1 - doubt.gate, NEUTRAL_COLOR, ""),
        ]
        for label, fraction, color, pattern in components:
            figure.add_bar(
                x=[fraction],
                y=[row],
                orientation="h",
                text=[f"{escape_label(label)} {fraction:.0%}"],
                textposition="inside",
                insidetextanchor="middle",
                textfont_color="white" if color == ACCENT_COLOR else "black",
                marker={"color": color, "line": {"color": "white", "width": 1.5}},
                marker_pattern={"shape": pattern, "solidity": 0.06, "bgcolor": color},
                hovertemplate="%{text}<extra></extra>",
            )
    figure.update_yaxes(**build_word_axis(row_labels), autorange="reversed")
    figure.update_xaxes(
        title="Share of what the text encoder reads", tickformat=".0%", range=[0, 1]
    )
    return apply_layout(
        figure,
        110 + 56 * len(row_labels),
        barmode="stack",
        showlegend=False,
        uniformtext={"minsize": 13, "mode": "hide"},
    )

"""Figures of ablation effects: the change in score when a word or a modality is removed."""

from itertools import accumulate

import plotly.graph_objects as go

from mswohhf.core.analysis import Effects, format_signed
from mswohhf.core.errors import NothingToShow
from mswohhf.core.segment import MODALITY_LABELS
from mswohhf.figures.style import (
    ACCENT_COLOR,
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    apply_layout,
    build_word_axis,
)


def word_effects_figure(effects: Effects) -> go.Figure:
    """Plot each word's contribution: the score minus the score without that word.

    Raises:
        NothingToShow: No word was ablated.
    """
    if not effects.without_word:
        raise NothingToShow(
            "There is no word that could be taken away and leave something to score."
        )
    words, ablated_scores = zip(*effects.without_word, strict=True)
    contributions = [effects.score - score for score in ablated_scores]
    figure = go.Figure().add_bar(
        y=contributions,
        customdata=[format_signed(score, 2) for score in ablated_scores],
        marker_color=[POSITIVE_COLOR if value > 0 else NEGATIVE_COLOR for value in contributions],
        text=[format_signed(value, 2) for value in contributions],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="Without %{x}: %{customdata}<extra></extra>",
    )
    # The range has a minimum size, so that autoscaling does not exaggerate a small effect.
    y_range = [min(-0.5, 1.25 * min(contributions)), max(0.5, 1.25 * max(contributions))]
    figure.update_xaxes(**build_word_axis(words)).update_yaxes(
        title="Adds to the score", range=y_range
    )
    return apply_layout(figure, 290)


def modality_effects_figure(effects: Effects) -> go.Figure:
    """Plot a waterfall chart from 0 to the score, with one bar per modality."""
    contributions = list(effects.parts.values())
    running_totals = list(accumulate(contributions))
    figure = go.Figure().add_bar(
        x=[*contributions, effects.score],
        base=[0, *running_totals[:-1], 0],
        y=[*(MODALITY_LABELS[modality] for modality in effects.parts), "Score"],
        orientation="h",
        marker_color=[
            *(POSITIVE_COLOR if value > 0 else NEGATIVE_COLOR for value in contributions),
            ACCENT_COLOR,
        ],
        text=[format_signed(value, 2) for value in (*contributions, effects.score)],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    figure.update_xaxes(range=[-3.6, 3.6], dtick=1, tickformat="+", fixedrange=True, showgrid=True)
    figure.update_yaxes(autorange="reversed", fixedrange=True)
    return apply_layout(figure, 80 + 32 * len(contributions), margin_t=0)

"""Figures of the sentiment score: on its scale, and over time."""

from textwrap import shorten

import numpy as np
import plotly.graph_objects as go

from mswohhf.core.analysis import Analysis, format_signed
from mswohhf.figures.style import (
    ACCENT_COLOR,
    SENTIMENT_COLORSCALE,
    apply_layout,
    escape_label,
    get_sentiment_color,
)


def score_figure(analysis: Analysis) -> go.Figure:
    """Plot the score on the scale from -3 to 3, with the uncorrected score if it differs."""
    scale = np.linspace(-3, 3, 121)
    figure = go.Figure().add_heatmap(
        x=scale,
        y=[-0.2, 0.2],
        z=[scale],
        colorscale=SENTIMENT_COLORSCALE,
        showscale=False,
        hoverinfo="skip",
    )
    _add_score_marker(figure, analysis.score, "score", is_primary=True)
    if analysis.is_score_changed_by_correction:
        _add_score_marker(figure, analysis.uncorrected_score, "as heard", is_primary=False)
    figure.update_xaxes(
        range=[-3.5, 3.5],
        tickvals=list(range(-3, 4)),
        ticktext=["-3<br>negative", "-2", "-1", "0<br>neutral", "+1", "+2", "+3<br>positive"],
        tickangle=0,
        fixedrange=True,
    )
    y_min = -1.5 if analysis.is_score_changed_by_correction else -0.3
    figure.update_yaxes(range=[y_min, 1.5], visible=False, fixedrange=True)
    height = round(56 + 36 * (1.5 - y_min))
    return apply_layout(figure, height, showlegend=False, margin={"t": 0, "b": 48, "l": 0, "r": 0})


def timeline_figure(analysis: Analysis, chosen: int | None = None) -> go.Figure:
    """Plot each segment's score over its time span or, without audio, over its sentence number.

    Args:
        analysis: The analysis to plot.
        chosen: The index of a segment to highlight.
    """
    segments = analysis.segments
    has_timestamps = segments[0].start is not None
    if has_timestamps:
        spans = np.array([(segment.start, segment.end) for segment in segments], float)
    else:
        spans = np.array([(index + 0.55, index + 1.45) for index in range(len(segments))])
    scores = [segment.score for segment in segments]
    colors = [get_sentiment_color(score) for score in scores]
    trace_options = {
        "x": spans.mean(1),
        "y": scores,
        "hovertext": [
            f"{format_signed(segment.score)}: {escape_label(shorten(segment.text, 70))}"
            for segment in segments
        ],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "unselected_marker_opacity": 1,
    }
    bar_widths = np.ptp(spans, axis=1) * 0.97
    figure = go.Figure().add_bar(width=bar_widths, marker_color=colors, **trace_options)
    # A neutral segment's bar has no height, so each segment also gets a clickable marker.
    figure.add_scatter(mode="markers", marker={"color": colors, "size": 12}, **trace_options)
    if chosen is not None:
        start, end = spans[chosen]
        figure.add_vrect(
            start, end, fillcolor=ACCENT_COLOR, opacity=0.18, line_width=0, layer="below"
        )
    figure.update_xaxes(title="Seconds" if has_timestamps else "Sentence", fixedrange=True)
    if not has_timestamps:
        figure.update_xaxes(dtick=1 + len(segments) // 20)
    figure.update_yaxes(title="Score", range=[-3.2, 3.2], dtick=1.5, fixedrange=True)
    return apply_layout(figure, 240, showlegend=False, margin_t=8)


def _add_score_marker(figure: go.Figure, score: float, label: str, *, is_primary: bool) -> None:
    """Add a filled marker above the scale if `is_primary`, or else an open marker below it."""
    figure.add_scatter(
        x=[score],
        y=[0.45 if is_primary else -0.45],
        mode="markers+text",
        text=[
            f"<b>{format_signed(score)}</b>" if is_primary else f"{label} {format_signed(score)}"
        ],
        textposition="top center" if is_primary else "bottom center",
        textfont_size=17 if is_primary else 15,
        cliponaxis=False,
        marker={
            "symbol": "triangle-down" if is_primary else "triangle-up-open",
            "size": 18,
            "color": get_sentiment_color(score),
            "line_width": 0 if is_primary else 2,
        },
        hovertemplate=f"{label}: {format_signed(score, 2)}<extra></extra>",
    )

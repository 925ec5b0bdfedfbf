"""Figures of one segment's CAFM attention and FBAFM feature weights."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from mswohhf.core.analysis import FUSION_BLOCK_LABELS, Analysis
from mswohhf.core.errors import NothingToShow
from mswohhf.figures.attention import compute_relative_attention
from mswohhf.figures.style import (
    ACCENT_COLOR,
    apply_layout,
    build_band_options,
    build_heatmap_options,
    build_token_labels,
    build_word_axis,
)

_OUTLIER_STANDARD_DEVIATIONS = 2.0


def cafm_figure(analysis: Analysis, segment: int = 0) -> go.Figure:
    """Plot CAFM's cross-attention between words and audiovisual positions, in both directions.

    Args:
        analysis: The analysis to plot.
        segment: Index into `analysis.segments`.

    Raises:
        NothingToShow: The segment was scored without text, or without both audio and video, or
            it has no internals.
    """
    internals = analysis.segments[segment].get_internals()
    if internals.word_attention.size == 0:
        missing_input = "no voice or face was" if internals.words else "no words were"
        raise NothingToShow(f"CAFM relates words to the voice and face, and {missing_input} used.")
    # The audiovisual axis has the audio frames, then the bottleneck tokens. Each gets a column.
    frame_count = len(internals.audio_times)
    token_labels = build_token_labels(internals.word_attention.shape[1] - frame_count)
    columns: list[tuple[Any, slice]] = [(token_labels, slice(frame_count, None))]
    if frame_count:
        columns.insert(0, (internals.audio_times, slice(frame_count)))
    # By title: the raw and the relative attention, each of shape (words, audiovisual positions).
    directions = {
        "What each word gathers": (
            internals.word_attention,
            compute_relative_attention(internals.word_attention),
        ),
        "What each moment gathers": (
            internals.av_attention.T,
            compute_relative_attention(internals.av_attention).T,
        ),
    }
    subplot_titles = []
    for title in directions:
        subplot_titles += [title, ""] if frame_count else [title]
    height = 280 + 42 * len(internals.words)
    figure = make_subplots(
        len(directions),
        len(columns),
        shared_yaxes=True,
        column_widths=[6, 1] if frame_count else [1],
        subplot_titles=subplot_titles,
        horizontal_spacing=0.015,
        vertical_spacing=130 / height,
    )
    for row, (attention, relative_attention) in enumerate(directions.values(), 1):
        for column, (x_values, positions) in enumerate(columns, 1):
            is_token_column = x_values is token_labels
            x_format = "%{x}" if is_token_column else "%{x:.1f} s"
            figure.add_heatmap(
                x=x_values,
                z=relative_attention[:, positions],
                customdata=attention[:, positions],
                **build_heatmap_options(figure, row),
                showscale=is_token_column,
                hovertemplate=f"%{{y}}, {x_format}: %{{customdata:.3f}}<extra></extra>",
                ygap=1,
                row=row,
                col=column,
            )
            figure.update_xaxes(title=None if is_token_column else "Seconds", row=row, col=column)
    figure.update_yaxes(
        **build_word_axis(internals.words), autorange="reversed", showgrid=False, zeroline=False
    )
    return apply_layout(figure, height)


def fbafm_figure(analysis: Analysis, segment: int = 0) -> go.Figure:
    """Plot FBAFM's weight for each feature in the three blocks of H (Eq. 32).

    Features are sorted by their mean weight on the training set. The band spans two standard
    deviations on either side of that mean, and weights outside it are marked as outliers.

    Args:
        analysis: The analysis to plot.
        segment: Index into `analysis.segments`.

    Raises:
        NothingToShow: The segment has no internals.
    """
    internals = analysis.segments[segment].get_internals()
    weights = internals.feature_weights
    if internals.usual_weights is None:
        training_means, training_stds = weights, np.zeros_like(weights)
    else:
        training_means, training_stds = internals.usual_weights
    margins = _OUTLIER_STANDARD_DEVIATIONS * training_stds
    titles = [
        f"{block}: mean {block_weights.mean():.2f}, usually {block_means.mean():.2f}"
        for block, block_weights, block_means in zip(
            FUSION_BLOCK_LABELS, weights, training_means, strict=True
        )
    ]
    figure = make_subplots(
        len(FUSION_BLOCK_LABELS), shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.11
    )
    ranks = np.arange(1, weights.shape[1] + 1)
    for block_index, feature_order in enumerate(training_means.argsort(1)):
        sorted_weights = weights[block_index, feature_order]
        lower = (training_means - margins)[block_index, feature_order]
        upper = (training_means + margins)[block_index, feature_order]
        is_outlier = (sorted_weights < lower) | (sorted_weights > upper)
        trace_options = {"row": block_index + 1, "col": 1, "showlegend": block_index == 0}
        band_options = build_band_options(ranks, lower.clip(0, 1), upper.clip(0, 1))
        figure.add_scatter(**band_options, name="Usual range", opacity=0.4, **trace_options)
        for name, mask, marker in (
            ("This input", ~is_outlier, {"color": ACCENT_COLOR, "size": 5}),
            ("Unusual", is_outlier, {"color": ACCENT_COLOR, "size": 11, "symbol": "diamond"}),
        ):
            figure.add_scatter(
                x=ranks[mask],
                y=sorted_weights[mask],
                customdata=feature_order[mask] + 1,
                name=name,
                mode="markers",
                marker=marker,
                hovertemplate="Feature %{customdata}: %{y:.2f}<extra></extra>",
                **trace_options,
            )
    figure.update_yaxes(title="Weight", nticks=4)
    figure.update_xaxes(
        title="Features, in order of their usual weight", row=len(FUSION_BLOCK_LABELS)
    )
    return apply_layout(figure, 540, legend_y=1.07, margin_t=70)

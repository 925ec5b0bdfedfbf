"""Figures of predictions against labels, in which a selection can be mapped back to records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product
from textwrap import shorten

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from mswohhf.core.analysis import format_signed
from mswohhf.core.errors import NothingToShow
from mswohhf.figures.style import NEUTRAL_COLOR, SENTIMENT_COLORSCALE, apply_layout, escape_label
from mswohhf.workbench.records import POLARITIES, Record

_MAX_UNBINNED_POINT_COUNT = 1_000
_BIN_SIZE = 0.2


def group_scatter_points(records: Sequence[Record]) -> list[list[Record]]:
    """Return the records behind each point of `scatter_figure`, by point index.

    Each labeled record is one point. Above 1,000 records, those that would overlap are binned.
    """
    labeled_records = _require_labeled_records(records)
    if len(labeled_records) <= _MAX_UNBINNED_POINT_COUNT:
        return [[record] for record in labeled_records]
    bins: dict[tuple[int, int], list[Record]] = defaultdict(list)
    for record in labeled_records:
        bins[round((record.label or 0) / _BIN_SIZE), round(record.score / _BIN_SIZE)].append(record)
    return list(bins.values())


def scatter_figure(records: Sequence[Record]) -> go.Figure:
    """Plot score against label.

    Raises:
        NothingToShow: No record has a label.
    """
    groups = group_scatter_points(records)
    labels = np.array([sum(record.label or 0 for record in group) / len(group) for group in groups])
    scores = np.array([sum(record.score for record in group) / len(group) for group in groups])
    counts = np.array([len(group) for group in groups])
    figure = go.Figure().add_scatter(
        x=labels,
        y=scores,
        hovertext=[
            f"{_describe_group(group)}<br>"
            f"label {format_signed(label)}, score {format_signed(score)}"
            for group, label, score in zip(groups, labels, scores, strict=True)
        ],
        hoverinfo="text",
        mode="markers",
        marker={"color": scores, "colorscale": SENTIMENT_COLORSCALE, "cmin": -3, "cmax": 3},
        marker_size=8 if counts.max() == 1 else 3 + 13 * np.sqrt(counts / counts.max()),
        opacity=0.75,
    )
    figure.add_shape(
        type="line", x0=-3, y0=-3, x1=3, y1=3, line={"color": NEUTRAL_COLOR, "dash": "dot"}
    )
    figure.update_xaxes(title="Label", range=[-3.2, 3.2], dtick=1)
    figure.update_yaxes(title="Score", range=[-3.2, 3.2], dtick=1)
    return apply_layout(figure, 340, margin_t=8)


def matrix_figure(
    records: Sequence[Record], selected_cells: Sequence[tuple[str, ...]] = ()
) -> go.Figure:
    """Plot the confusion matrix of polarities.

    The cells are scatter markers, because Plotly cannot select heatmap cells. Each marker's
    `customdata` is its (label polarity, predicted polarity).

    Args:
        records: The records to count. Unlabeled ones are ignored.
        selected_cells: The cells to outline. The others are not dimmed, so they stay legible.

    Raises:
        NothingToShow: No record has a label.
    """
    counts = Counter(record.polarities for record in _require_labeled_records(records))
    cells = list(product(POLARITIES, POLARITIES))
    colors = sample_colorscale(
        [[0, "#f0edfc"], [1, "#a897f5"]], [counts[cell] / max(counts.values()) for cell in cells]
    )
    undimmed_style = {"marker_opacity": 1, "textfont_color": "black"}
    figure = go.Figure().add_scatter(
        x=[predicted for _, predicted in cells],
        y=[labeled for labeled, _ in cells],
        customdata=cells,
        text=[counts[cell] for cell in cells],
        textfont={"size": 20, "color": "black"},
        mode="markers+text",
        marker={"symbol": "square", "size": 66, "opacity": 1, "color": colors},
        marker_line_color="#3b2a9c",
        marker_line_width=[5 if cell in selected_cells else 0 for cell in cells],
        selected=go.scatter.Selected(**undimmed_style),
        unselected=go.scatter.Unselected(**undimmed_style),
        hovertemplate="Labelled %{y}, scored %{x}: %{text}<extra></extra>",
    )
    figure.update_xaxes(title="Scored", range=[-0.5, 2.5], tickangle=0, showgrid=False)
    figure.update_yaxes(title="Labelled", range=[2.5, -0.5], tickangle=-90, showgrid=False)
    return apply_layout(figure, 340, margin_t=8)


def _describe_group(group: Sequence[Record]) -> str:
    return (
        f"{len(group)} rows"
        if len(group) > 1
        else escape_label(shorten(group[0].hypothesis[:200], 70))
    )


def _require_labeled_records(records: Sequence[Record]) -> list[Record]:
    labeled_records = [record for record in records if record.label is not None]
    if not labeled_records:
        raise NothingToShow("These rows have no labels. A table's label column gives them.")
    return labeled_records

"""Figures that break down the error of a run or a comparison by cause, slice and word confusion."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

import plotly.graph_objects as go

from mswohhf.core.analysis import format_signed
from mswohhf.core.errors import NothingToShow
from mswohhf.evaluation.bootstrap import ConfidenceInterval
from mswohhf.figures.style import ACCENT_COLOR, NEUTRAL_COLOR, apply_layout, escape_label
from mswohhf.workbench.comparison import Comparison
from mswohhf.workbench.records import ERROR_CAUSES
from mswohhf.workbench.run import Run
from mswohhf.workbench.statistics import find_top_confusions, slices, summarize_causes
from mswohhf.workbench.tables import METRIC_TITLES, format_slice_title, select_primary_metric

_MAX_LABEL_LINE_CHARACTERS = 22


class _SlicePoint(NamedTuple):
    name: str
    row_count: int
    value: float
    interval: ConfidenceInterval | None


def causes_figure(subject: Run | Comparison) -> go.Figure:
    """Plot each cause's fraction of a run's error, or the MAE that it adds in two compared runs.

    Raises:
        NothingToShow: The rows have no labels, or a comparison has no reference transcripts.
    """
    if select_primary_metric(subject) != "mae":
        raise NothingToShow("These rows have no labels, so there is no error to divide.")
    if isinstance(subject, Comparison):
        return _plot_added_mae_by_cause(subject)
    summaries = summarize_causes(subject.records)
    figure = go.Figure().add_bar(
        x=[summary.error_fraction or 0 for summary in summaries],
        customdata=[[summary.name] for summary in summaries],
        text=[
            f"{summary.error_fraction or 0:.0%}, {summary.row_count:,} "
            f"{'row' if summary.row_count == 1 else 'rows'}"
            for summary in summaries
        ],
        marker_color=ACCENT_COLOR,
    )
    figure.update_xaxes(title="Share of the total error", tickformat=".0%")
    return _apply_bar_layout(figure, [summary.name for summary in summaries])


def confusions_figure(run: Run, max_count: int = 10, *, all_words: bool = False) -> go.Figure:
    """Plot the cost of the most frequent word errors or, without labels, their score shift.

    Args:
        run: The run to summarize.
        max_count: The maximum number of bars.
        all_words: Whether to include errors that involve no sentiment word or negation.

    Raises:
        NothingToShow: There is no such word error.
    """
    top_confusions = find_top_confusions(run.records, max_count, all_words=all_words)
    if not top_confusions:
        raise NothingToShow("No sentiment word was misheard, or there is no reference to tell by.")
    has_costs = any(confusion.uncorrected_cost is not None for confusion in top_confusions)
    values = [
        (confusion.uncorrected_cost if has_costs else confusion.mean_score_shift) or 0.0
        for confusion in top_confusions
    ]
    figure = go.Figure().add_bar(
        x=values,
        customdata=[[confusion.reference, confusion.hypothesis] for confusion in top_confusions],
        text=[
            f"{format_signed(value, 2)}, {confusion.occurrence_count} "
            f"{'time' if confusion.occurrence_count == 1 else 'times'}"
            for value, confusion in zip(values, top_confusions, strict=True)
        ],
        marker_color=ACCENT_COLOR,
    )
    figure.update_xaxes(
        title="Error added, before correction" if has_costs else "Moves the score by"
    )
    return _apply_bar_layout(figure, [confusion.label for confusion in top_confusions])


def slices_figure(subject: Run | Comparison, by: str) -> go.Figure:
    """Plot the primary metric and its interval for each group of the column `by`.

    For a comparison, the value is run B's metric minus run A's.
    """
    metric = select_primary_metric(subject)
    axis_title = METRIC_TITLES[metric]
    figure = go.Figure()
    points = []
    if isinstance(subject, Comparison):
        for name, (row_count, differences_by_metric) in subject.slices(by).items():
            if change := differences_by_metric.get(metric):
                points.append(_SlicePoint(name, row_count, change.difference, change.interval))
        title_a, title_b = map(escape_label, subject.titles)
        axis_title = f"{axis_title}: {title_b} minus {title_a}"
        figure.add_vline(0, line={"color": NEUTRAL_COLOR, "dash": "dot"})
    else:
        for group in slices(subject.records, by):
            if estimate := group.metrics.get(metric):
                points.append(
                    _SlicePoint(group.name, group.rows, estimate.value, estimate.interval)
                )
    upper_errors, lower_errors = [], []
    for point in points:
        lower, upper = point.interval or (point.value, point.value)
        upper_errors.append(upper - point.value)
        lower_errors.append(point.value - lower)
    figure.add_scatter(
        x=[point.value for point in points],
        error_x={"array": upper_errors, "arrayminus": lower_errors},
        customdata=[[point.name] for point in points],
        unselected_marker_opacity=1,
        mode="markers",
        marker={"color": ACCENT_COLOR, "size": 12},
        error_x_color=ACCENT_COLOR,
        hovertemplate="%{x:.3f}<extra></extra>",
    )
    figure.update_xaxes(title=axis_title)
    figure.update_yaxes(title=f"By {escape_label(format_slice_title(subject, by))}")
    labels = [f"{point.name} ({point.row_count:,})" for point in points]
    return _apply_row_layout(figure, labels, row_height=38)


def _plot_added_mae_by_cause(comparison: Comparison) -> go.Figure:
    added_mae_by_run = [
        {
            summary.name: summary.added_mae
            for summary in summarize_causes(comparison.get_side_records(run_index))
            if summary.added_mae is not None
        }
        for run_index in (0, 1)
    ]
    names = [
        name for name in ERROR_CAUSES if any(name in added_mae for added_mae in added_mae_by_run)
    ]
    if not names:
        raise NothingToShow("What recognition adds needs the true text, in a reference column.")
    figure = go.Figure()
    for title, added_mae, color, pattern in zip(
        comparison.titles, added_mae_by_run, (NEUTRAL_COLOR, ACCENT_COLOR), ("/", ""), strict=True
    ):
        if added_mae:
            values = [added_mae.get(name, 0.0) for name in names]
            figure.add_bar(
                x=values,
                text=[format_signed(value, 3) for value in values],
                marker_color=color,
                marker_pattern_shape=pattern,
                name=escape_label(title),
            )
    figure.update_xaxes(title="MAE added by recognition")
    return _apply_bar_layout(figure, names, row_height=52).update_layout(
        margin_t=36, showlegend=True
    )


def _apply_bar_layout(figure: go.Figure, labels: Sequence[str], row_height: int = 42) -> go.Figure:
    """Make the bars horizontal, and pad the x axis to fit the text outside them."""
    values = [value for trace in figure.data for value in trace.x]
    lowest, highest = min(0, *values), max(0, *values)
    padding = 0.6 * ((highest - lowest) or 1.0)
    figure.update_traces(
        orientation="h",
        textposition="outside",
        cliponaxis=False,
        hoverinfo="none",
        unselected_marker_opacity=1,
        constraintext="none",
    )
    figure.update_xaxes(range=[lowest - padding if lowest < 0 else 0.0, highest + padding])
    return _apply_row_layout(figure, labels, row_height)


def _apply_row_layout(figure: go.Figure, labels: Sequence[str], row_height: int) -> go.Figure:
    """Put each point on its own labeled row of `row_height` pixels, from top to bottom."""
    tick_texts = [
        "<br>".join(
            map(escape_label, wrap(label, _MAX_LABEL_LINE_CHARACTERS, max_lines=2, placeholder="…"))
        )
        for label in labels
    ]
    positions = list(range(len(labels)))
    figure.update_traces(y=positions)
    figure.update_yaxes(
        tickvals=positions, ticktext=tick_texts, range=[len(labels) - 0.5, -0.5], zeroline=False
    )
    return apply_layout(figure, 100 + row_height * len(labels), margin_t=8, showlegend=False)

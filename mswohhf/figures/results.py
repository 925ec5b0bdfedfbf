"""Figures of the shipped results: benchmark metrics, calibration and training curves."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from mswohhf.evaluation.calibration import compute_reliability_bins
from mswohhf.evaluation.metrics import METRIC_DECIMALS, Metrics
from mswohhf.evaluation.results import Evaluation, load_published_metrics
from mswohhf.figures.style import ACCENT_COLOR, NEGATIVE_COLOR, NEUTRAL_COLOR, apply_layout

_MARKER_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
_METRIC_GETTERS: dict[str, Callable[[Metrics], float | None]] = {
    "Has0 acc": lambda metrics: metrics.has0_accuracy,
    "Has0 F1": lambda metrics: metrics.has0_f1,
    "Non0 acc": lambda metrics: metrics.non0_accuracy,
    "Non0 F1": lambda metrics: metrics.non0_f1,
    "MAE": lambda metrics: metrics.mae,
    "Corr": lambda metrics: metrics.correlation,
}


def comparison_figure(evaluations: Sequence[Evaluation], metric: str) -> go.Figure:
    """Plot our checkpoints beside the published models, on each of the paper's three test sets.

    Args:
        evaluations: Our results. Those on other test sets are ignored.
        metric: The display title of one of the paper's metrics, such as "MAE".
    """
    get_metric = _METRIC_GETTERS[metric]
    published_by_set = load_published_metrics()
    figure = make_subplots(
        len(published_by_set),
        shared_xaxes=True,
        subplot_titles=list(published_by_set),
        vertical_spacing=0.06,
    )
    for row, (set_name, published_metrics) in enumerate(published_by_set.items(), 1):
        measured_metrics = {
            f"Ours ({evaluation.checkpoint})": evaluation.metrics
            for evaluation in evaluations
            if evaluation.name == set_name
        }
        for trace_name, metrics_by_model, marker in (
            ("Published", published_metrics, {"color": NEUTRAL_COLOR, "size": 11}),
            (
                "Measured here",
                measured_metrics,
                {"color": ACCENT_COLOR, "size": 15, "symbol": "diamond"},
            ),
        ):
            figure.add_scatter(
                x=[get_metric(metrics) for metrics in metrics_by_model.values()],
                y=list(metrics_by_model),
                name=trace_name,
                showlegend=row == 1,
                mode="markers+text",
                marker=marker,
                texttemplate=f" %{{x:.{METRIC_DECIMALS[metric]}f}}",
                textposition="middle right",
                cliponaxis=False,
                hoverinfo="skip",
                row=row,
                col=1,
            )
    direction = "lower" if metric == "MAE" else "higher"
    figure.update_xaxes(title=f"{metric} ({direction} is better)", row=len(published_by_set))
    figure.update_yaxes(autorange="reversed", dtick=1)
    return apply_layout(figure, 920, legend_y=1.04, margin={"t": 64, "r": 48})


def calibration_figure(evaluations: Sequence[Evaluation]) -> go.Figure:
    """Plot a reliability diagram: the accuracy of a doubt's top candidate by its confidence."""
    figure = go.Figure()
    for method_name, label, color, symbol in (
        ("listening", "With the sound", ACCENT_COLOR, "circle"),
        ("sound-alike", "Text alone", NEGATIVE_COLOR, "diamond"),
    ):
        bins = compute_reliability_bins(
            [evaluation for evaluation in evaluations if evaluation.mswom == method_name]
        )
        confidences, accuracies, lower, upper, doubt_counts = np.reshape(bins, (-1, 5)).T
        figure.add_scatter(
            x=confidences,
            y=accuracies,
            error_y={
                "array": upper - accuracies,
                "arrayminus": accuracies - lower,
                "thickness": 1.2,
            },
            name=f"{label} ({doubt_counts.sum():,.0f} doubts)",
            customdata=doubt_counts,
            hovertemplate="%{x:.0%} sure, %{y:.0%} right, of %{customdata}<extra></extra>",
            line={"color": color, "width": 3},
            marker={"size": 10, "symbol": symbol},
        )
    figure.add_shape(
        type="line", x0=0, y0=0, x1=1, y1=1, line={"color": NEUTRAL_COLOR, "dash": "dot"}
    )
    figure.update_xaxes(title="Confidence", range=[0, 1], tickformat=".0%")
    figure.update_yaxes(title="Exactly right", range=[0, 1], tickformat=".0%")
    return apply_layout(figure, 420)


def curves_figure(losses_by_stage: Mapping[str, Sequence[float]]) -> go.Figure:
    """Plot each training stage's loss against the fraction of that stage that is complete."""
    figure = go.Figure()
    symbols = cycle(_MARKER_SYMBOLS)
    for stage_name, losses in losses_by_stage.items():
        figure.add_scatter(
            x=(np.arange(len(losses)) + 0.5) / len(losses),
            y=losses,
            name=stage_name.title(),
            mode="lines+markers",
            marker={"symbol": next(symbols), "size": 9},
        )
    figure.update_xaxes(title="Stage done", tickformat=".0%", range=[0, 1], dtick=0.25)
    figure.update_yaxes(title="Training loss", rangemode="tozero")
    return apply_layout(figure, 380)

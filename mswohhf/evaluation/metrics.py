"""The paper's six sentiment metrics (section 4.4), with bootstrap confidence intervals.

They are computed from sums of per-row statistics rather than with scikit-learn, which the tests
use as the reference. The metrics of thousands of resamples then take one matrix product.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mswohhf.evaluation.bootstrap import (
    Float64Array,
    compute_bootstrap_sums,
    compute_confidence_interval,
    divide_or_nan,
)

METRIC_DECIMALS = {"Has0 acc": 1, "Has0 F1": 1, "Non0 acc": 1, "Non0 F1": 1, "MAE": 3, "Corr": 3}
"""The column heading and precision of each field of `Metrics`, in the same order."""


@dataclass(frozen=True)
class Metrics:
    """The six metrics. Accuracy and F1 are percentages, and an undefined metric is None."""

    has0_accuracy: float | None
    """Negative versus non-negative, on all rows."""
    has0_f1: float | None
    non0_accuracy: float | None
    """Negative versus positive, excluding the rows whose label is zero."""
    non0_f1: float | None
    mae: float
    correlation: float | None
    """Pearson's r."""


def format_metrics(metrics: Metrics) -> dict[str, str]:
    """Format each metric under its column heading, with "-" for an undefined one."""
    return {
        name: "-" if value is None else f"{value:.{decimals}f}"
        for (name, decimals), value in zip(METRIC_DECIMALS.items(), astuple(metrics), strict=True)
    }


def compute_metrics(scores: ArrayLike, labels: ArrayLike) -> Metrics:
    """Compute the metrics of predicted `scores` against `labels`, each of shape (row,)."""
    values = compute_metrics_from_sums(compute_sufficient_statistics(scores, labels).sum(0))
    fields: Any = [None if np.isnan(value) else float(value) for value in values]
    return Metrics(*fields)


def compute_sufficient_statistics(scores: ArrayLike, labels: ArrayLike) -> Float64Array:
    """Compute the per-row statistics whose sums determine all six metrics.

    Returns:
        Shape (row, 15): the Has0 and the Non0 confusion indicators (each TN, FP, FN, TP), then 1,
        |x - y|, x, y, x^2, y^2 and xy, where x is the score and y the label.
    """
    x, y = np.asarray(scores, float), np.asarray(labels, float)
    confusion_indicators = [
        is_counted & (actual == actual_class) & (predicted == predicted_class)
        for is_counted, actual, predicted in ((True, y >= 0, x >= 0), (y != 0, y > 0, x > 0))
        for actual_class in (False, True)
        for predicted_class in (False, True)
    ]
    moments = [np.ones_like(x), np.abs(x - y), x, y, x * x, y * y, x * y]
    return np.column_stack([*confusion_indicators, *moments])


def compute_metrics_from_sums(sums: Float64Array) -> Float64Array:
    """Compute the metrics from sums over rows of `compute_sufficient_statistics`.

    Args:
        sums: Shape (..., 15).

    Returns:
        Shape (..., 6), in the order of the fields of `Metrics`, with NaN for an undefined metric.
    """
    *confusion_counts, count, absolute_error, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)
    # Each is a variance multiplied by count^2. A value within rounding error of zero is zero.
    x_variance, y_variance = (
        np.where(variance > 1e-9 * count**2, variance, 0)
        for variance in (count * xx - x * x, count * yy - y * y)
    )
    correlation = divide_or_nan(count * xy - x * y, np.sqrt(x_variance * y_variance)).clip(-1, 1)
    has0 = _compute_accuracy_and_f1(*confusion_counts[:4])
    non0 = _compute_accuracy_and_f1(*confusion_counts[4:])
    return np.stack([*has0, *non0, divide_or_nan(absolute_error, count), correlation], -1)


def average_metrics(results: Sequence[Metrics]) -> Metrics:
    """Average each metric over `results`. It is undefined if it is undefined in any of them."""
    columns: Any = zip(*map(astuple, results), strict=True)
    means: Any = (None if None in column else float(np.mean(column)) for column in columns)
    return Metrics(*means)


def compute_metric_intervals(
    scores: Sequence[float], labels: Sequence[float], speakers: Sequence[str]
) -> tuple[Metrics, Metrics]:
    """Compute the lower and the upper bounds of the 95% intervals, by resampling speakers."""
    estimates = compute_metrics_from_sums(
        compute_bootstrap_sums(compute_sufficient_statistics(scores, labels), speakers)
    )
    bounds: Any = zip(
        *(compute_confidence_interval(values) or (None, None) for values in estimates.T),
        strict=True,
    )
    lower_bounds, upper_bounds = bounds
    return Metrics(*lower_bounds), Metrics(*upper_bounds)


def compute_mean_with_interval(
    values: Sequence[float], speakers: Sequence[str]
) -> tuple[float, ...]:
    """Compute the mean of `values`, followed by the bounds of its 95% bootstrap interval."""
    sums = compute_bootstrap_sums(np.column_stack([values, np.ones(len(values))]), speakers)
    return float(np.mean(values)), *(compute_confidence_interval(divide_or_nan(*sums.T)) or ())


def _compute_accuracy_and_f1(
    tn: Float64Array, fp: Float64Array, fn: Float64Array, tp: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Compute accuracy and the support-weighted F1 of both classes, as percentages."""
    weighted_f1_sum = sum(
        support * np.nan_to_num(divide_or_nan(2 * correct_count, 2 * correct_count + fp + fn))
        for support, correct_count in ((tn + fp, tn), (tp + fn, tp))
    )
    total = tn + fp + fn + tp
    return 100 * divide_or_nan(tn + tp, total), 100 * divide_or_nan(weighted_f1_sum, total)

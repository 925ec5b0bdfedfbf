"""Statistics of one run: metrics with bootstrap intervals, slices, error causes and confusions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mswohhf.core.interlinear import DELETION_MARK
from mswohhf.evaluation.bootstrap import (
    ConfidenceInterval,
    Float64Array,
    compute_bootstrap_sums,
    compute_confidence_interval,
    divide_or_nan,
)
from mswohhf.evaluation.metrics import compute_metrics_from_sums, compute_sufficient_statistics
from mswohhf.workbench.records import ERROR_CAUSES, Record
from mswohhf.workbench.slices import group_record_indices

# These names are JSON keys. The paper's metrics are in the order of `evaluation.metrics`.
_PAPER_METRICS = ("has0_accuracy", "has0_f1", "non0_accuracy", "non0_f1", "mae", "correlation")
_RATIO_METRICS = (
    "uncorrected_mae",
    "true_text_mae",
    "added_error",
    "word_error_rate",
    "mean_score",
)
RUN_METRICS = (*_PAPER_METRICS, *_RATIO_METRICS)
SLICE_METRICS = ("non0_accuracy", "mae", "added_error", "word_error_rate", "mean_score")


@dataclass(frozen=True)
class Estimate:
    """The value of a metric."""

    value: float
    interval: ConfidenceInterval | None
    """The 95% bootstrap interval, or None for a single row."""


@dataclass(frozen=True)
class Slice:
    """The row count and metrics of one group of records."""

    name: str
    rows: int
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class CauseSummary:
    """The error of the records that have one likely cause."""

    name: str
    row_count: int
    error_fraction: float | None
    """Their fraction of the total absolute error. None if that total is 0."""
    added_mae: float | None
    """Their contribution to the MAE that ASR adds. The contributions of all causes sum to it."""


@dataclass(frozen=True)
class WordConfusion:
    """All occurrences of one word error. An empty text denotes an insertion or a deletion."""

    reference: str
    hypothesis: str
    occurrence_count: int
    repaired_count: int
    mean_score_shift: float | None
    """Mean absolute difference between the uncorrected score and the reference text's score."""
    uncorrected_cost: float | None
    """Total absolute error that it added before correction. None without labels."""
    corrected_cost: float | None
    """Total absolute error that it added after correction."""

    @property
    def label(self) -> str:
        """The reference and the hypothesis for display, as in "awful → offal"."""
        return f"{self.reference or DELETION_MARK} → {self.hypothesis or DELETION_MARK}"


class _Occurrence(NamedTuple):
    record: Record
    is_repaired: bool
    weight: float
    """The fraction of the record's added error that is attributed to this word error."""


def compute_record_statistics(records: Sequence[Record]) -> Float64Array:
    """Compute per-record sufficient statistics, whose column sums determine `RUN_METRICS`.

    Returns:
        An array of shape (records, statistics). The columns are the numerators of the ratio
        metrics, their denominators, and the statistics of the paper's metrics. A record adds 0 to
        each metric that it does not define.
    """
    values = [
        (
            record.score,
            record.label,
            record.uncorrected_score,
            record.reference_score,
            record.word_error_count,
            record.reference_word_count,
        )
        for record in records
    ]
    # None becomes NaN.
    scores, labels, uncorrected_scores, reference_scores, error_counts, word_counts = (
        np.array(values, float).reshape(-1, 6).T
    )
    numerators = (
        abs(uncorrected_scores - labels),
        abs(reference_scores - labels),
        abs(scores - labels) - abs(reference_scores - labels),
        100 * error_counts,
        scores,
    )
    denominators = [
        word_counts if name == "word_error_rate" else ~np.isnan(numerator)
        for name, numerator in zip(_RATIO_METRICS, numerators, strict=True)
    ]
    paper_statistics = (
        compute_sufficient_statistics(scores, np.nan_to_num(labels)) * ~np.isnan(labels)[:, None]
    )
    return np.column_stack([*np.nan_to_num(numerators), *denominators, paper_statistics])


def compute_run_metrics(sums: Float64Array) -> Float64Array:
    """Compute `RUN_METRICS` from sums of `compute_record_statistics`.

    Args:
        sums: An array of shape (..., statistics).

    Returns:
        An array of shape (..., metrics), with NaN for an undefined metric.
    """
    ratio_count = len(_RATIO_METRICS)
    numerators, denominators, paper_sums = np.split(sums, [ratio_count, 2 * ratio_count], -1)
    return np.concatenate(
        [compute_metrics_from_sums(paper_sums), divide_or_nan(numerators, denominators)], -1
    )


def get_resampling_units(records: Sequence[Record]) -> tuple[list[str], str]:
    """Choose the bootstrap's resampling unit: the speaker if there are several, or else the row.

    Returns:
        The unit ID of each record, and "speakers" or "rows". A record without a speaker is a unit
        of its own.
    """
    speakers = [record.speaker for record in records]
    if len(set(speakers) - {None}) < 2:
        return [str(index) for index in range(len(records))], "rows"
    # The prefix keeps a numeric speaker name distinct from a row index.
    units = [f"={speaker}" if speaker else str(index) for index, speaker in enumerate(speakers)]
    return units, "speakers"


def estimate_metrics(
    records: Sequence[Record], metric_names: Sequence[str] = RUN_METRICS
) -> dict[str, Estimate]:
    """Estimate the named metrics with 95% intervals, omitting those that are undefined."""
    record_statistics = compute_record_statistics(records)
    units, _ = get_resampling_units(records)
    values = compute_run_metrics(record_statistics.sum(0))
    if len(units) > 1:
        resampled_values = compute_run_metrics(compute_bootstrap_sums(record_statistics, units))
    else:
        resampled_values = np.zeros((0, len(RUN_METRICS)))
    return {
        name: Estimate(
            float(values[index]), compute_confidence_interval(resampled_values[:, index])
        )
        for index, name in enumerate(RUN_METRICS)
        if name in metric_names and not np.isnan(values[index])
    }


def slices(records: Sequence[Record], by: str) -> list[Slice]:
    """Estimate `SLICE_METRICS` for each group of the column `by`."""
    return [
        Slice(
            name,
            len(indices),
            estimate_metrics([records[index] for index in indices], SLICE_METRICS),
        )
        for name, indices in group_record_indices(records, by).items()
    ]


def summarize_causes(records: Sequence[Record]) -> list[CauseSummary]:
    """Divide the error among the likely causes that occur, in order of their precedence."""
    errors_by_cause = defaultdict(list)
    for record in records:
        errors_by_cause[record.cause].append(
            (record.absolute_error or 0.0, record.added_error or 0.0)
        )
    total_error = sum(record.absolute_error or 0.0 for record in records)
    measurable_count = sum(record.added_error is not None for record in records)
    summaries = []
    for name in ERROR_CAUSES:
        if errors := errors_by_cause.get(name):
            error_sum, added_error_sum = np.sum(errors, 0).tolist()
            error_fraction = error_sum / total_error if total_error else None
            added_mae = added_error_sum / measurable_count if measurable_count else None
            summaries.append(CauseSummary(name, len(errors), error_fraction, added_mae))
    return summaries


def find_top_confusions(
    records: Sequence[Record], max_count: int = 10, *, all_words: bool = False
) -> list[WordConfusion]:
    """Find the most frequent word errors, breaking ties by cost.

    A record's added error is divided equally among its word errors that involve a sentiment word
    or a negation, or among all of its word errors if none does.

    Args:
        records: The records to search.
        max_count: The maximum length of the result.
        all_words: Whether to include errors that involve no sentiment word or negation.
    """
    occurrences_by_pair: dict[tuple[str, str], list[_Occurrence]] = defaultdict(list)
    for record in records:
        sentiment_errors = [
            error for error in record.word_error_details if error.involves_sentiment
        ]
        attributed_errors = sentiment_errors or record.word_error_details
        for error in record.word_error_details if all_words else sentiment_errors:
            weight = 1 / len(attributed_errors) if error in attributed_errors else 0.0
            occurrence = _Occurrence(record, error.is_repaired, weight)
            occurrences_by_pair[error.reference, error.hypothesis].append(occurrence)

    # Only pairs that are frequent enough to be in the result are summarized.
    top_counts = sorted(map(len, occurrences_by_pair.values()), reverse=True)[:max_count]
    if not top_counts:
        return []
    summaries = [
        _summarize_confusion(reference, hypothesis, occurrences)
        for (reference, hypothesis), occurrences in occurrences_by_pair.items()
        if len(occurrences) >= top_counts[-1]
    ]
    summaries.sort(
        key=lambda summary: (
            -summary.occurrence_count,
            -(summary.uncorrected_cost or summary.mean_score_shift or 0),
        )
    )
    return summaries[:max_count]


def _summarize_confusion(
    reference: str, hypothesis: str, occurrences: Sequence[_Occurrence]
) -> WordConfusion:
    score_shifts, uncorrected_costs, corrected_costs = [], [], []
    for record, _, weight in occurrences:
        reference_score, label = record.reference_score, record.label
        if reference_score is None:
            continue
        score_shifts.append(weight * abs(record.uncorrected_score - reference_score))
        if label is not None:
            added_error = abs(record.uncorrected_score - label) - abs(reference_score - label)
            uncorrected_costs.append(weight * added_error)
            corrected_costs.append(weight * (record.added_error or 0.0))
    return WordConfusion(
        reference,
        hypothesis,
        occurrence_count=len(occurrences),
        repaired_count=sum(occurrence.is_repaired for occurrence in occurrences),
        mean_score_shift=fmean(score_shifts) if score_shifts else None,
        uncorrected_cost=sum(uncorrected_costs) if uncorrected_costs else None,
        corrected_cost=sum(corrected_costs) if corrected_costs else None,
    )

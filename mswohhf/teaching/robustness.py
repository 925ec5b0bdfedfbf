"""Sentiment error and WER by degradation, aggregated over the rows of a labeled table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mswohhf.core.analysis import Analysis
from mswohhf.evaluation.metrics import compute_mean_with_interval
from mswohhf.evaluation.table_formats import TextTable
from mswohhf.teaching.outcomes import OUTCOMES, Outcome, compute_word_error_rates
from mswohhf.teaching.stress import Trial


class _Measurement(NamedTuple):
    resampling_unit: str
    absolute_error: float
    uncorrected_absolute_error: float
    wer: float
    outcome: Outcome | None
    """None if words were recognized but the reference has no sentiment word."""


class RobustnessReport:
    """An accumulator of trial metrics by degradation. It retains no audio."""

    def __init__(self) -> None:
        self._measurements: dict[str, list[_Measurement]] = defaultdict(list)

    def add_trial(self, trial: Trial, label: float, resampling_unit: str) -> None:
        """Record one trial. A trial without recognized words has a score of 0 and a WER of 1.

        Args:
            trial: One degraded analysis of a row.
            label: The row's sentiment label, from -3 to 3.
            resampling_unit: The row's speaker, or else its ID. The bootstrap draws these.
        """
        score, uncorrected_score, wer = 0.0, 0.0, 1.0
        if isinstance(trial.result, Analysis):
            score, uncorrected_score = trial.result.score, trial.result.uncorrected_score
            wer, _ = compute_word_error_rates(trial.result, trial.reference)
        # The position of a dropout differs between rows, so it is left out of the group name.
        start, end = trial.degradation.dropout or (0, 0)
        group = f"dropout of {1000 * (end - start):.0f} ms" if end else str(trial.degradation)
        outcome = trial.outcome if trial.word_outcomes or trial.outcome == "nothing heard" else None
        self._measurements[group].append(
            _Measurement(
                resampling_unit, abs(score - label), abs(uncorrected_score - label), wer, outcome
            )
        )

    def build_table(self) -> TextTable:
        """Build one row per degradation, with WER, MAE, its 95% interval and outcome counts."""
        return [_build_table_row(group, rows) for group, rows in self._measurements.items()]


def _build_table_row(group: str, rows: Sequence[_Measurement]) -> dict[str, str]:
    units = [row.resampling_unit for row in rows]
    if len(set(units)) == 1:
        units = [str(index) for index in range(len(rows))]
    mae, *interval = compute_mean_with_interval([row.absolute_error for row in rows], units)
    outcome_counts = Counter(row.outcome for row in rows)
    return {
        "Damage": group,
        "Rows": str(len(rows)),
        "Mean WER": f"{sum(row.wer for row in rows) / len(rows):.0%}",
        "MAE as heard": f"{sum(row.uncorrected_absolute_error for row in rows) / len(rows):.3f}",
        "MAE": f"{mae:.3f}",
        "Interval": "{:.3f} to {:.3f}".format(*interval) if len(rows) > 1 else "-",
    } | {outcome.capitalize(): str(outcome_counts[outcome]) for outcome in OUTCOMES}

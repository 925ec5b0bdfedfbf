"""Comparing two runs on their common rows, with a paired bootstrap."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mswohhf.core.errors import InputError
from mswohhf.evaluation.bootstrap import (
    ConfidenceInterval,
    compute_bootstrap_sums,
    compute_confidence_interval,
    compute_p_value,
)
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.json_output import (
    ComparisonJson,
    ComparisonSliceJson,
    DifferenceJson,
    PredictionJson,
    PredictionPairJson,
)
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.slices import group_record_indices
from mswohhf.workbench.sources import open_run
from mswohhf.workbench.statistics import (
    RUN_METRICS,
    SLICE_METRICS,
    compute_record_statistics,
    compute_run_metrics,
    get_resampling_units,
)

RecordPair = tuple[Record, Record]
_LABEL_TOLERANCE = 0.006  # A label may have been rounded to two decimals.
_ANALYSIS_ONLY_METRICS = ("uncorrected_mae",)


@dataclass(frozen=True)
class MetricDifference:
    """One metric on both sides, with the 95% interval and p-value of the difference."""

    a: float
    b: float
    difference: float
    """B minus A."""
    interval: ConfidenceInterval | None
    p: float | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two runs and their paired records. `compare` builds one."""

    a: Run
    b: Run
    pairs: Sequence[RecordPair]
    """A label or column that only one side had is copied to the other."""

    @cached_property
    def titles(self) -> tuple[str, str]:
        """The titles of A and B, with a suffix if they are equal."""
        a, b = self.a.title, self.b.title
        return (a, b) if a != b else (f"{a} (A)", f"{b} (B)")

    def get_side_records(self, index: int) -> list[Record]:
        """Return the paired records of A (`index` 0) or of B (1)."""
        return [pair[index] for pair in self.pairs]

    @cached_property
    def metrics(self) -> dict[str, MetricDifference]:
        """Each metric that both runs define, by name."""
        has_analyses = self.a.settings.mswom and self.b.settings.mswom
        return _compute_differences(
            self.pairs,
            [name for name in RUN_METRICS if has_analyses or name not in _ANALYSIS_ONLY_METRICS],
        )

    def slices(self, by: str) -> dict[str, tuple[int, dict[str, MetricDifference]]]:
        """Return each group's row count and metrics. A's value of `by` determines the group."""
        return {
            name: (
                len(indices),
                _compute_differences([self.pairs[index] for index in indices], SLICE_METRICS),
            )
            for name, indices in group_record_indices(self.get_side_records(0), by).items()
        }

    def select_most_different(self, count: int = 10) -> list[RecordPair]:
        """Return the `count` pairs with the largest absolute score difference."""
        return sorted(self.pairs, key=lambda pair: -abs(pair[1].score - pair[0].score))[:count]

    def only(self, records: Sequence[Record]) -> Comparison:
        """Keep the pairs whose record of A has the id of one of `records`."""
        ids = {record.id for record in records}
        return replace(self, pairs=[pair for pair in self.pairs if pair[0].id in ids])

    def count_unpaired_rows(self) -> tuple[int, int]:
        """Count the scored rows that are only in A, and only in B."""
        paired_count = len(_pair_records(self.a, self.b))
        return len(self.a.records) - paired_count, len(self.b.records) - paired_count

    def to_dict(self, rows: int = 10, by: Sequence[str] = ()) -> dict[str, Any]:
        """Return the object that `mswohhf compare --json` prints.

        Args:
            rows: How many of the most different rows to include.
            by: The columns to slice by.
        """
        units, unit_name = get_resampling_units(self.get_side_records(0))
        only_a, only_b = self.count_unpaired_rows()
        output = ComparisonJson(
            rows=len(self.pairs),
            metrics=_differences_to_json(self.metrics),
            a=self.titles[0],
            b=self.titles[1],
            labelled=sum(a.label is not None for a, _ in self.pairs),
            only_a=only_a,
            only_b=only_b,
            resampled={unit_name: len({*units})},
            slices={
                column: {
                    name: ComparisonSliceJson(rows=row_count, metrics=_differences_to_json(metrics))
                    for name, (row_count, metrics) in self.slices(column).items()
                }
                for column in by
            },
            most_different=[_pair_to_json(a, b) for a, b in self.select_most_different(rows)],
        )
        return to_builtins(output)


def compare(
    a: str | os.PathLike[str] | Run, b: str | os.PathLike[str] | Run | None = None
) -> Comparison:
    """Compare two runs or tables of scores, or the two recognizers of `a` if `b` is None.

    Raises:
        InputError: There are not two sides, they share no row, or they disagree on a row's
            label or speaker.
    """
    sides = [
        run
        for source in (a, b)
        if source is not None
        for run in open_run(source).split_by_recognizer()
    ]
    if len(sides) != 2:
        names = ", ".join(side.title for side in sides)
        raise InputError(
            f"A comparison has two sides, and this has {len(sides)} ({names}). Give two runs; "
            "RUN:RECOGNIZER is one recognizer's part of a run."
        )
    if not (pairs := _pair_records(*sides)):
        example = ", and the other has ".join(
            repr(run.records[0].id) for run in sides if run.records
        )
        raise InputError(
            f"{sides[0].title} and {sides[1].title} share no row. One has {example or 'none'}. "
            "Give the same rows the same ids in both."
        )
    return Comparison(sides[0], sides[1], [_merge_row_metadata(*pair) for pair in pairs])


def _pair_records(a: Run, b: Run) -> list[RecordPair]:
    """Pair by id, or by text for numbered rows. If that pairs none, use the clips' hashes."""
    key_functions: list[Callable[[Record], Hashable]] = [
        (lambda record: record.key)
        if a.read_serialized_analysis and b.read_serialized_analysis
        else (lambda record: record.id),
        lambda record: record.sha256 and (record.sha256, record.start, record.end),
    ]
    for get_key in key_functions:
        unpaired = {get_key(record): record for record in b.records if get_key(record)}
        if pairs := [
            (record, unpaired.pop(get_key(record)))
            for record in a.records
            if get_key(record) in unpaired
        ]:
            return pairs
    return []


def _merge_row_metadata(a: Record, b: Record) -> RecordPair:
    if a.label is not None and b.label is not None and abs(a.label - b.label) > _LABEL_TOLERANCE:
        raise InputError(
            f"The row '{a.id}' has the label {a.label:g} in one run and {b.label:g} in the other. "
            "Compare runs of the same table, or correct the label."
        )
    if a.speaker and b.speaker and a.speaker.lstrip("0") != b.speaker.lstrip("0"):
        raise InputError(
            f"The row '{a.id}' has the speaker {a.speaker} in one run and {b.speaker} in the "
            "other. Compare runs of the same table, or correct the speaker."
        )
    if (a.label, a.columns, a.reference) == (b.label, b.columns, b.reference):
        return a, b
    label, columns = b.label if a.label is None else a.label, {**b.columns, **a.columns}
    return (
        replace(a, label=label, columns=columns, reference=a.reference or b.reference),
        replace(b, label=label, columns=columns),
    )


def _compute_differences(
    pairs: Sequence[RecordPair], metric_names: Sequence[str]
) -> dict[str, MetricDifference]:
    if not pairs:
        return {}
    sides = [*zip(*pairs, strict=True)]
    statistics = np.hstack([compute_record_statistics(side) for side in sides])
    units, _ = get_resampling_units(sides[0])
    a, b = map(compute_run_metrics, np.split(statistics.sum(0), 2))
    sums = compute_bootstrap_sums(statistics, units) if len(pairs) > 1 else statistics[:0]
    resampled_a, resampled_b = map(compute_run_metrics, np.split(sums, 2, 1))
    resampled_differences, unit_count = (resampled_b - resampled_a).T, len({*units})
    return {
        name: MetricDifference(
            float(a[index]),
            float(b[index]),
            float(b[index] - a[index]),
            compute_confidence_interval(resampled_differences[index]),
            compute_p_value(resampled_differences[index], unit_count),
        )
        for index, name in enumerate(RUN_METRICS)
        if name in metric_names and not np.isnan(a[index] + b[index])
    }


def _differences_to_json(metrics: dict[str, MetricDifference]) -> dict[str, DifferenceJson]:
    return {
        name: DifferenceJson(
            a=metric.a,
            b=metric.b,
            difference=metric.difference,
            interval=metric.interval,
            p=metric.p,
        )
        for name, metric in metrics.items()
    }


def _pair_to_json(a: Record, b: Record) -> PredictionPairJson:
    prediction_a, prediction_b = (
        PredictionJson(
            score=record.score, transcript=record.hypothesis, corrected=record.corrected_text
        )
        for record in (a, b)
    )
    return PredictionPairJson(
        id=a.id, label=a.label, reference=a.reference, a=prediction_a, b=prediction_b
    )

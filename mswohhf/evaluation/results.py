"""Evaluation results, and the files in `results/` that `mswohhf reproduce` writes."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from mswohhf.core.alignment import CorrectionCounts
from mswohhf.core.doubt import MethodName
from mswohhf.core.paths import BUNDLE_DIRECTORY, write_atomically
from mswohhf.evaluation.metrics import Metrics
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.checkpoint import MetricsSchema
from mswohhf.serialization.results import CorrectionCountsSchema, EvaluationSchema

RESULTS_DIRECTORY = BUNDLE_DIRECTORY / "results"

Prediction = tuple[float, float, list[tuple[int, int, str]]]
"""The score, the uncorrected score, and each correction's start index, stop index and text."""


@dataclass(frozen=True)
class Evaluation:
    """The results of one checkpoint and one correction method on one set."""

    name: str
    """The name of the set."""
    checkpoint: str
    mswom: MethodName
    row_count: int
    modality_counts: dict[str, int]
    """The number of rows scored from each combination of modalities, such as "text+audio"."""
    training_overlap_count: int
    """The number of rows that are in the checkpoint's training data."""
    metrics: Metrics
    intervals: tuple[Metrics, Metrics]
    """The lower and upper bounds of each metric's 95% interval, by a bootstrap over speakers."""
    uncorrected_mae: float
    correction_counts: CorrectionCounts | None
    """None if no row has a reference transcript."""
    calibration: list[tuple[float, bool]]
    """Each doubt's confidence, and whether its first candidate matched the reference exactly."""
    predictions: dict[str, Prediction]
    mae_change_from_full: tuple[float, ...] = ()
    """For an ablation: its MAE minus the full model's, and the bounds of the 95% interval."""
    mae_change_from_uncorrected: tuple[float, ...] = ()
    """The MAE minus `uncorrected_mae`, and the bounds of the 95% interval."""
    mae_by_seed: tuple[float, ...] = ()
    """For an ablation, whose `metrics` are means over the seeds."""
    is_labeled: bool = True
    """Whether the set has sentiment labels. If not, only the correction results are meaningful."""


def serialize_evaluation(evaluation: Evaluation) -> str:
    """Serialize `evaluation` as the line of JSON that `evaluate --json` prints."""
    lower_bounds, upper_bounds = map(convert_metrics_to_schema, evaluation.intervals)
    counts = evaluation.correction_counts
    schema = EvaluationSchema(
        name=evaluation.name,
        checkpoint=evaluation.checkpoint,
        mswom=evaluation.mswom,
        rows=evaluation.row_count,
        modalities=evaluation.modality_counts,
        trained_on=evaluation.training_overlap_count,
        metrics=convert_metrics_to_schema(evaluation.metrics),
        intervals=(lower_bounds, upper_bounds),
        uncorrected_mae=evaluation.uncorrected_mae,
        corrections=None if counts is None else _convert_counts_to_schema(counts),
        calibration=evaluation.calibration,
        predictions=evaluation.predictions,
        against_full=evaluation.mae_change_from_full,
        against_uncorrected=evaluation.mae_change_from_uncorrected,
        mae_by_seed=evaluation.mae_by_seed,
        is_labelled=evaluation.is_labeled,
    )
    return json.dumps(to_builtins(schema))


def parse_evaluation(line: str) -> Evaluation:
    """Parse a line that `serialize_evaluation` produced."""
    schema = msgspec.convert(json.loads(line), EvaluationSchema)
    lower_bounds, upper_bounds = map(_convert_schema_to_metrics, schema.intervals)
    counts = schema.corrections
    return Evaluation(
        name=schema.name,
        checkpoint=schema.checkpoint,
        mswom=schema.mswom,
        row_count=schema.rows,
        modality_counts=schema.modalities,
        training_overlap_count=schema.trained_on,
        metrics=_convert_schema_to_metrics(schema.metrics),
        intervals=(lower_bounds, upper_bounds),
        uncorrected_mae=schema.uncorrected_mae,
        correction_counts=None if counts is None else _convert_schema_to_counts(counts),
        calibration=schema.calibration,
        predictions=schema.predictions,
        mae_change_from_full=schema.against_full,
        mae_change_from_uncorrected=schema.against_uncorrected,
        mae_by_seed=schema.mae_by_seed,
        is_labeled=schema.is_labelled,
    )


def write_evaluations(path: Path, evaluations: Iterable[Evaluation]) -> None:
    """Write a JSON Lines file atomically."""
    lines = (serialize_evaluation(evaluation) + "\n" for evaluation in evaluations)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("".join(lines), "utf-8")


def read_evaluations(path: Path) -> tuple[Evaluation, ...]:
    """Read a JSON Lines file. A missing file has no evaluations."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return tuple(map(parse_evaluation, lines))


@cache
def load_bundled_evaluations(name: str) -> tuple[Evaluation, ...]:
    """Load the bundled `results/NAME.jsonl`."""
    return read_evaluations(RESULTS_DIRECTORY / f"{name}.jsonl")


@cache
def load_published_metrics() -> dict[str, dict[str, Metrics]]:
    """Load the paper's Table 2, by set name and then by model name."""
    table: dict[str, dict[str, Metrics]] = {}
    for set_name, model_name, *values in _read_csv_rows("published.csv"):
        table.setdefault(set_name, {})[model_name] = Metrics(*map(float, values))
    return table


@cache
def load_published_ablations() -> dict[tuple[int, str, str], str]:
    """Load the paper's Tables 3 and 4.

    Returns:
        Has0 accuracy, Non0 accuracy and MAE as one string, by table number, set name and this
        project's name for the ablation.
    """
    rows = _read_csv_rows("published_ablations.csv")
    return {
        (int(table_number), set_name, ablation): ", ".join(values)
        for table_number, set_name, ablation, *values in rows
    }


def _read_csv_rows(file_name: str) -> list[list[str]]:
    _header, *rows = csv.reader((RESULTS_DIRECTORY / file_name).read_text("utf-8").splitlines())
    return rows


def convert_metrics_to_schema(metrics: Metrics) -> MetricsSchema:
    """Convert `metrics` to the form that results files and checkpoints store."""
    return MetricsSchema(
        has0_accuracy=metrics.has0_accuracy,
        has0_f1=metrics.has0_f1,
        non0_accuracy=metrics.non0_accuracy,
        non0_f1=metrics.non0_f1,
        mae=metrics.mae,
        correlation=metrics.correlation,
    )


def _convert_schema_to_metrics(schema: MetricsSchema) -> Metrics:
    return Metrics(
        has0_accuracy=schema.has0_accuracy,
        has0_f1=schema.has0_f1,
        non0_accuracy=schema.non0_accuracy,
        non0_f1=schema.non0_f1,
        mae=schema.mae,
        correlation=schema.correlation,
    )


def _convert_counts_to_schema(counts: CorrectionCounts) -> CorrectionCountsSchema:
    return CorrectionCountsSchema(
        true_words=counts.reference_word_count,
        word_errors=counts.word_error_count,
        heard_words=counts.hypothesis_word_count,
        changed_words=counts.changed_word_count,
        sentiment_errors=counts.sentiment_error_count,
        fixes=counts.fix_count,
        lost_negations=counts.lost_negation_count,
        restored_negations=counts.restored_negation_count,
        corrections=counts.correction_count,
        exact=counts.exact_correction_count,
        breaks=counts.break_count,
    )


def _convert_schema_to_counts(schema: CorrectionCountsSchema) -> CorrectionCounts:
    return CorrectionCounts(
        reference_word_count=schema.true_words,
        word_error_count=schema.word_errors,
        hypothesis_word_count=schema.heard_words,
        changed_word_count=schema.changed_words,
        sentiment_error_count=schema.sentiment_errors,
        fix_count=schema.fixes,
        lost_negation_count=schema.lost_negations,
        restored_negation_count=schema.restored_negations,
        correction_count=schema.corrections,
        exact_correction_count=schema.exact,
        break_count=schema.breaks,
    )

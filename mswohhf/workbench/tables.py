"""Formatted tables of a run or a comparison, shared by the command line, the app and exports."""

from collections.abc import Sequence
from typing import NamedTuple

from mswohhf.core.analysis import format_signed
from mswohhf.evaluation.bootstrap import RESAMPLE_COUNT, ConfidenceInterval
from mswohhf.evaluation.metrics import METRIC_DECIMALS
from mswohhf.evaluation.table_formats import TextRow, TextTable
from mswohhf.workbench.comparison import Comparison, MetricDifference, RecordPair
from mswohhf.workbench.records import ERROR_CAUSES, Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.statistics import (
    RUN_METRICS,
    CauseSummary,
    Estimate,
    estimate_metrics,
    find_top_confusions,
    get_resampling_units,
    slices,
    summarize_causes,
)

METRIC_TITLES = {
    "has0_accuracy": "Has0 acc",
    "has0_f1": "Has0 F1",
    "non0_accuracy": "Non0 acc",
    "non0_f1": "Non0 F1",
    "mae": "MAE",
    "correlation": "Corr",
    "uncorrected_mae": "MAE as heard",
    "true_text_mae": "MAE on the true text",
    "added_error": "Added by recognition",
    "word_error_rate": "WER",
    "mean_score": "Mean score",
}
"""The display title of each of `RUN_METRICS`."""
_DECIMALS_BY_TITLE = METRIC_DECIMALS | {
    "MAE as heard": 3,
    "MAE on the true text": 3,
    "Added by recognition": 3,
    "WER": 1,
    "Mean score": 2,
}
_MIN_RELIABLE_UNIT_COUNT = 10
_RESERVED_HEADINGS = ("Metric", "Rows", "Difference", "Interval", "p")
_EMPTY_CELL = "-"


class CaseStudyRow(NamedTuple):
    """One record, or one pair of records, prepared for display with its transcripts aligned."""

    record: Record
    """For a pair, the record of run A."""
    texts: dict[str, tuple[str, float | None]]
    """Each transcript and its score, by display name."""
    cause: str

    @classmethod
    def from_record(cls, record: Record) -> CaseStudyRow:
        """Build the case of a single run's record."""
        return cls(record, record.get_scored_texts(), record.cause)

    @classmethod
    def from_pair(cls, pair: RecordPair, run_titles: Sequence[str]) -> CaseStudyRow:
        """Build a case with the reference, and the transcripts and causes of both runs."""
        record_a, _ = pair
        texts: dict[str, tuple[str, float | None]] = {}
        if record_a.reference is not None:
            texts["Said"] = record_a.reference, record_a.reference_score
        cause_labels = []
        for title, record in zip(run_titles, pair, strict=True):
            if record.corrections:
                texts[title] = record.hypothesis, record.uncorrected_score
                texts[f"{title}, corrected"] = record.corrected_text, record.score
            else:
                texts[title] = record.hypothesis, record.score
            # An imported score table has no analyzed text, and therefore no cause.
            if record.search_text:
                cause_labels.append(f"{title}: {record.cause.lower()}")
        return cls(record_a, texts, "; ".join(cause_labels))


def get_subject_records(subject: Run | Comparison) -> Sequence[Record]:
    """Return the records of a run, or run A's paired records of a comparison."""
    return subject.records if isinstance(subject, Run) else subject.get_side_records(0)


def describe_methodology(subject: Run | Comparison) -> str:
    """Describe the rows and the bootstrap behind the metrics, for use as a caption."""
    records = get_subject_records(subject)
    row_count = len(records)
    labeled_count = sum(record.label is not None for record in records)
    row_summary = "1 row" if row_count == 1 else f"{row_count:,} rows"
    if labeled_count < row_count:
        row_summary += f", {labeled_count:,} with a label"
    sentences = [f"{row_summary}."]
    if isinstance(subject, Comparison):
        for title, unpaired_count in zip(
            subject.titles, subject.count_unpaired_rows(), strict=True
        ):
            if unpaired_count:
                sentences.append(f"{unpaired_count:,} that only {title} scored are left out.")
    elif subject.failures:
        sentences.append(f"{len(subject.failures):,} more could not be scored.")
    if training_count := sum(record.is_in_training_set for record in records):
        sentences.append(
            f"The network trained on {training_count:,} of them, which flatters its scores."
        )
    if row_count > 1:
        units, unit_name = get_resampling_units(records)
        unit_count = len(set(units))
        resampling = "paired resamples" if isinstance(subject, Comparison) else "resamples"
        sentences.append(
            f"Intervals are 95%, from {RESAMPLE_COUNT:,} {resampling} "
            f"of {unit_count:,} {unit_name}."
        )
        if unit_count < _MIN_RELIABLE_UNIT_COUNT:
            sentences.append("With so few, they are too narrow.")
    return " ".join(sentences)


def build_metrics_table(subject: Run | Comparison) -> TextTable:
    """Build one row per metric, with its interval or with the difference between two runs."""
    if isinstance(subject, Comparison):
        return [
            {"Metric": METRIC_TITLES[metric]} | _build_difference_cells(subject, metric, difference)
            for metric, difference in subject.metrics.items()
        ]
    return [
        {
            "Metric": METRIC_TITLES[metric],
            _format_run_heading(subject.title): _format_value(metric, estimate.value),
            "Interval": _format_interval(metric, estimate.interval),
        }
        for metric, estimate in estimate_metrics(subject.records).items()
    ]


def build_slices_table(subject: Run | Comparison, by: str) -> TextTable:
    """Build one row per group of the column `by`. A comparison shows only the primary metric."""
    if isinstance(subject, Comparison):
        metric = select_primary_metric(subject)
        return [
            {
                f"{METRIC_TITLES[metric]} by {format_slice_title(subject, by)}": name,
                "Rows": str(row_count),
            }
            | _build_difference_cells(subject, metric, differences_by_metric.get(metric))
            for name, (row_count, differences_by_metric) in subject.slices(by).items()
        ]
    groups = slices(subject.records, by)
    columns = [metric for metric in RUN_METRICS if any(metric in group.metrics for group in groups)]
    if "mae" in columns:
        columns = [metric for metric in columns if metric != "mean_score"]
    return [
        {f"By {by}": group.name, "Rows": str(group.rows)}
        | {
            METRIC_TITLES[metric]: _format_estimate(metric, group.metrics.get(metric))
            for metric in columns
        }
        for group in groups
    ]


def format_slice_title(subject: Run | Comparison, by: str) -> str:
    """Return the column name `by`, qualified with run A's title if run A determines the groups.

    WER and cause differ between two runs, and grouping by one run's values biases its best groups
    in its favor.
    """
    if isinstance(subject, Comparison) and by.lower() in ("wer", "cause"):
        return f"{by} of {subject.titles[0]}"
    return by


def select_primary_metric(subject: Run | Comparison) -> str:
    """Return "mae" if any record has a label, and otherwise "mean_score"."""
    has_labels = any(record.label is not None for record in get_subject_records(subject))
    return "mae" if has_labels else "mean_score"


def build_causes_table(subject: Run | Comparison) -> TextTable:
    """Build one row per likely cause. A comparison has columns for each run with analyses."""
    if isinstance(subject, Run):
        return [_build_cause_row(summary) for summary in summarize_causes(subject.records)]
    runs = (subject.a, subject.b)
    summaries_by_run = {
        title: {
            summary.name: summary
            for summary in summarize_causes(subject.get_side_records(run_index))
        }
        for run_index, (title, run) in enumerate(zip(subject.titles, runs, strict=True))
        if run.settings.mswom
    }
    table = []
    for name in ERROR_CAUSES:
        if not any(name in summaries for summaries in summaries_by_run.values()):
            continue
        row = {"Cause": name}
        for title, summaries in summaries_by_run.items():
            summary = summaries.get(name)
            row[f"{title}: rows"] = str(summary.row_count if summary else 0)
            row[f"{title}: added MAE"] = _format_signed_cell(
                summary.added_mae if summary else None, 3
            )
        table.append(row)
    return table


def build_confusions_table(run: Run, max_count: int = 10, *, all_words: bool = False) -> TextTable:
    """Build one row per word error that `find_top_confusions` returns."""
    return [
        {
            "Said → heard": confusion.label,
            "Times": str(confusion.occurrence_count),
            "Repaired": str(confusion.repaired_count),
            "Moves the score by": (
                _EMPTY_CELL
                if confusion.mean_score_shift is None
                else f"{confusion.mean_score_shift:.2f}"
            ),
            "Cost": _format_signed_cell(confusion.uncorrected_cost),
            "After correction": _format_signed_cell(confusion.corrected_cost),
        }
        for confusion in find_top_confusions(run.records, max_count, all_words=all_words)
    ]


def select_cases(
    subject: Run | Comparison, ids: Sequence[str] = (), count: int = 5
) -> list[CaseStudyRow]:
    """Select the rows of a case study.

    Args:
        subject: The run or comparison to select from.
        ids: The row IDs to select. If empty, the selection is the rows to which ASR added the most
            error or, in a comparison, the rows whose two scores differ most.
        count: The number of rows to select if `ids` is empty.

    Raises:
        InputError: An ID is not that of a scored row.
    """
    if isinstance(subject, Comparison):
        pairs_by_id = {record_a.id: (record_a, record_b) for record_a, record_b in subject.pairs}
        paired_run = subject.a.only(subject.get_side_records(0))
        pairs = [pairs_by_id[paired_run.get_record(row_id).id] for row_id in ids]
        return [
            CaseStudyRow.from_pair(pair, subject.titles)
            for pair in pairs or subject.select_most_different(count)
        ]

    def get_loss(record: Record) -> float:
        return (
            record.added_error if record.added_error is not None else record.absolute_error or 0.0
        )

    if ids:
        records = [subject.get_record(row_id) for row_id in ids]
    else:
        records = sorted(subject.records, key=get_loss, reverse=True)[:count]
    return [CaseStudyRow.from_record(record) for record in records]


def build_cases_table(selected_cases: Sequence[CaseStudyRow]) -> TextTable:
    """Build one row per transcript. Only the first row of each case shows its ID and label."""
    return [
        {
            "Id": case.record.id if line_index == 0 else "",
            "Label": _format_signed_cell(case.record.label, 1) if line_index == 0 else "",
            "Text": name,
            "Words": text,
            "Score": _format_signed_cell(score, 1),
        }
        for case in selected_cases
        for line_index, (name, (text, score)) in enumerate(case.texts.items())
    ]


def _build_cause_row(summary: CauseSummary) -> TextRow:
    fraction = summary.error_fraction
    return {
        "Cause": summary.name,
        "Rows": str(summary.row_count),
        "Share of the error": _EMPTY_CELL if fraction is None else f"{fraction:.0%}",
        "MAE added by recognition": _format_signed_cell(summary.added_mae, 3),
    }


def _build_difference_cells(
    comparison: Comparison, metric: str, difference: MetricDifference | None
) -> TextRow:
    heading_a, heading_b = map(_format_run_heading, comparison.titles)
    if difference is None:
        return dict.fromkeys((heading_a, heading_b, "Difference", "Interval", "p"), _EMPTY_CELL)
    return {
        heading_a: _format_value(metric, difference.a),
        heading_b: _format_value(metric, difference.b),
        "Difference": _format_signed_cell(difference.difference, _get_decimals(metric)),
        "Interval": _format_interval(metric, difference.interval),
        "p": _EMPTY_CELL if difference.p is None else f"{difference.p:.3f}",
    }


def _format_run_heading(title: str) -> str:
    """Prefix a run's title if it would collide with another column's heading."""
    return f"Run {title}" if title in _RESERVED_HEADINGS else title


def _get_decimals(metric: str) -> int:
    return _DECIMALS_BY_TITLE[METRIC_TITLES[metric]]


def _format_estimate(metric: str, estimate: Estimate | None) -> str:
    if estimate is None:
        return _EMPTY_CELL
    value = _format_value(metric, estimate.value)
    if not estimate.interval:
        return value
    return f"{value} ({_format_interval(metric, estimate.interval)})"


def _format_value(metric: str, value: float) -> str:
    return f"{value:z.{_get_decimals(metric)}f}"


def _format_interval(metric: str, interval: ConfidenceInterval | None) -> str:
    if not interval:
        return _EMPTY_CELL
    return " to ".join(_format_value(metric, bound) for bound in interval)


def _format_signed_cell(value: float | None, decimals: int = 2) -> str:
    return _EMPTY_CELL if value is None else format_signed(value, decimals)

"""The handlers of the commands that read saved runs. None of them loads a model."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import cast

from mswohhf.cli.output import join_printable_lines, print_bytes
from mswohhf.core.analysis import format_signed
from mswohhf.core.errors import InputError
from mswohhf.core.interlinear import format_interlinear_lines
from mswohhf.core.paths import get_notes_path
from mswohhf.evaluation.table_formats import (
    TABLE_FORMATTERS,
    TextTable,
    escape_latex,
    escape_markdown,
    replace_unprintable,
)
from mswohhf.media.inputs import read_table_bytes
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.json_output import (
    CauseJson,
    ConfusionJson,
    ErrorReportJson,
    EstimateJson,
    SliceJson,
)
from mswohhf.workbench import comparison, statistics, tables
from mswohhf.workbench.comparison import Comparison
from mswohhf.workbench.notes import Notebook
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import Run
from mswohhf.workbench.selection import SORT_KEYS, Selection, parse_where_conditions
from mswohhf.workbench.sources import open_run
from mswohhf.workbench.spreadsheets import build_record_row, encode_spreadsheet

_PAIRED_EXPORTS = ("metrics", "causes", "slices", "cases")
"""The exports that compare the two recognizers of a run, even without `--against`."""
_CASE_LINE_WIDTH = 96
_MIN_CASE_TEXT_WIDTH = 40


def run_errors(options: Namespace) -> int:
    """Print the error analysis of a run, separately for each recognizer."""
    runs = [_apply_selection(run, options) for run in open_run(options.run).split_by_recognizer()]
    if options.format == "csv":
        print_bytes(encode_spreadsheet([row for run in runs for row in run.build_rows()]))
        return 0
    for run in runs:
        worst_records = sorted(run.records, key=SORT_KEYS["Largest error"])[: options.row_count]
        if options.format == "json":
            print(json.dumps(to_builtins(_build_error_report(run, worst_records, options))))
            continue
        title = f"{run.name}: {run.settings or run.title}. {tables.describe_methodology(run)}"
        sections = _build_sections(run, options.by)
        sections["Commonest confusions"] = tables.build_confusions_table(
            run, all_words=options.all_words
        )
        cases = [*map(tables.CaseStudyRow.from_record, worst_records)]
        _print_report(title, sections, "Largest errors", cases, options.format)
    return 0


def _build_error_report(
    run: Run, worst_records: Sequence[Record], options: Namespace
) -> ErrorReportJson:
    records = run.records
    return ErrorReportJson(
        rows=len(records),
        settings=run.settings.to_schema(),
        metrics=_convert_estimates(statistics.estimate_metrics(records)),
        causes=[
            CauseJson(
                name=cause.name,
                rows=cause.row_count,
                share=cause.error_fraction,
                added=cause.added_mae,
            )
            for cause in statistics.summarize_causes(records)
        ],
        slices={
            column: [
                SliceJson(
                    name=group.name, rows=group.rows, metrics=_convert_estimates(group.metrics)
                )
                for group in statistics.slices(records, column)
            ]
            for column in options.by
        },
        confusions=[
            ConfusionJson(
                said=confusion.reference,
                heard=confusion.hypothesis,
                times=confusion.occurrence_count,
                repaired=confusion.repaired_count,
                moved=confusion.mean_score_shift,
                cost=confusion.uncorrected_cost,
                cost_corrected=confusion.corrected_cost,
            )
            for confusion in statistics.find_top_confusions(records, all_words=options.all_words)
        ],
        largest_errors=[build_record_row(record) | {**record.columns} for record in worst_records],
        failures=[failure.to_schema() for failure in run.failures],
    )


def _convert_estimates(estimates: dict[str, statistics.Estimate]) -> dict[str, EstimateJson]:
    return {
        name: EstimateJson(value=estimate.value, interval=estimate.interval)
        for name, estimate in estimates.items()
    }


def run_compare(options: Namespace) -> int:
    """Print the paired comparison of two runs."""
    paired_runs = _apply_selection(comparison.compare(options.a, options.b), options)
    if options.format == "json":
        print(json.dumps(paired_runs.to_dict(options.row_count, options.by)))
    elif options.format == "csv":
        print_bytes(TABLE_FORMATTERS["csv"](tables.build_metrics_table(paired_runs)).encode())
    else:
        title_a, title_b = paired_runs.titles
        methodology = tables.describe_methodology(paired_runs)
        title = f"Differences are {title_b} minus {title_a}. {methodology}"
        sections = _build_sections(paired_runs, options.by)
        cases = tables.select_cases(paired_runs, count=options.row_count)
        _print_report(title, sections, "Most different", cases, options.format)
    return 0


def run_export(options: Namespace) -> int:
    """Write a table, figure or transcript of a run or comparison to `--out`."""
    _write_export(options, options.export_name, options.by)
    return 0


def run_report(options: Namespace) -> int:
    """Write the HTML report of a run or comparison to `--out`."""
    _write_export(options, "report", slice_column="")
    return 0


def run_notes(options: Namespace) -> int:
    """Print a run's notes as CSV, or import the table that `--add` names."""
    run = open_run(options.run).split_by_recognizer()[0]
    notebook = Notebook(get_notes_path(), run.name)
    if options.add:
        print(notebook.import_table(read_table_bytes(options.add), run.records))
    else:
        print_bytes(notebook.export(run.records, include_unmatched=True))
    return 0


def _write_export(options: Namespace, export_name: str, slice_column: str) -> None:
    from mswohhf.figures import exports  # Plotly is slow to import.

    run = open_run(options.run)
    subject: Run | Comparison = run
    if options.against or (export_name in _PAIRED_EXPORTS and len(run.split_by_recognizer()) == 2):
        subject = comparison.compare(run, options.against)
    exports.export(
        _apply_selection(subject, options),
        export_name,
        options.out,
        by=slice_column,
        ids=options.row_ids,
        sentence=options.sentence,
    )


def _apply_selection[Subject: Run | Comparison](subject: Subject, options: Namespace) -> Subject:
    """Keep the rows that match `--search` and `--where`. A comparison is filtered by side A."""
    selection = Selection(options.search, parse_where_conditions(options.where))
    if selection == Selection():
        return subject
    records = subject.records if isinstance(subject, Run) else subject.get_side_records(0)
    selected_records = selection.of(records)
    if not selected_records:
        filters = [f"--search {options.search!r}"] if options.search else []
        filters += (f"--where {condition!r}" for condition in options.where)
        raise InputError(f"No row matches {' and '.join(filters)}. Change or remove a filter.")
    return cast(Subject, subject.only(selected_records))


def _build_sections(
    subject: Run | Comparison, slice_columns: Sequence[str]
) -> dict[str, TextTable]:
    return {
        "Metrics": tables.build_metrics_table(subject),
        "Causes": tables.build_causes_table(subject),
        **{f"By {column}": tables.build_slices_table(subject, column) for column in slice_columns},
    }


def _print_report(
    title: str,
    sections: dict[str, TextTable],
    cases_title: str,
    cases: Sequence[tables.CaseStudyRow],
    output_format: str,
) -> None:
    format_heading = {
        "latex": lambda text: f"% {escape_latex(text)}",
        "markdown": escape_markdown,
    }.get(output_format, replace_unprintable)
    blocks = [format_heading(title)]
    if output_format != "text":
        sections = sections | {cases_title: tables.build_cases_table(cases)}
    separator = "\n\n" if output_format == "markdown" else "\n"
    blocks += (
        f"{format_heading(name)}{separator}{TABLE_FORMATTERS[output_format](table)}"
        for name, table in sections.items()
        if table
    )
    if output_format == "text" and cases:
        case_lines = [line for case in cases for line in _format_case(case)]
        blocks.append(join_printable_lines([cases_title, *case_lines]))
    print("\n\n".join(blocks) + "\n")


def _format_case(case: tables.CaseStudyRow) -> Iterator[str]:
    """Yield the texts aligned by word, with differences from the first text in uppercase."""
    record = case.record
    label = "" if record.label is None else f", label {format_signed(record.label)}"
    yield f"{record.id}{label}: {case.cause}"
    scored_names = {
        name: name if score is None else f"{name} {format_signed(score):>4}"
        for name, (_, score) in case.texts.items()
    }
    margin = max(map(len, scored_names.values()))
    texts = {name: text.lower() for name, (text, _) in case.texts.items()}
    text_width = max(_MIN_CASE_TEXT_WIDTH, _CASE_LINE_WIDTH - margin)
    for index, (name, spans) in enumerate(format_interlinear_lines(texts, text_width)):
        # Only the first block of a wrapped text shows the scores.
        prefix = scored_names[name] if index < len(texts) else name
        text = "".join(span.text.upper() if span.is_different else span.text for span in spans)
        yield f"  {prefix:>{margin}}  {text}".rstrip()

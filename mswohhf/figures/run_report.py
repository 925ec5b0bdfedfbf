"""The HTML report of a run or a comparison: one file that needs neither the app nor a network."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from mswohhf.core.errors import NothingToShow
from mswohhf.evaluation.table_formats import TextTable
from mswohhf.figures.breakdowns import causes_figure, slices_figure
from mswohhf.figures.markup import template_environment
from mswohhf.figures.predictions import matrix_figure, scatter_figure
from mswohhf.figures.report import embed_figure
from mswohhf.workbench import tables
from mswohhf.workbench.comparison import Comparison, compare
from mswohhf.workbench.run import Run
from mswohhf.workbench.selection import SORT_KEYS
from mswohhf.workbench.slices import group_record_indices

_MAX_SLICE_GROUP_COUNT = 40


# run_report.html reads the fields of these two classes by name.
class _Subsection(NamedTuple):
    heading: str
    chart: str = ""
    table: TextTable | None = None


class _Section(NamedTuple):
    title: str
    methodology: str
    subsections: list[_Subsection]


def render_run_report(subject: Run | Comparison) -> str:
    """Render the metrics, breakdowns and every row's transcripts. The report contains no audio.

    A run of exactly two recognizers that share rows also gets a section that compares them.
    """
    section_subjects: list[Run | Comparison]
    if isinstance(subject, Comparison):
        runs = [subject.a, subject.b]
        section_subjects = [subject, *runs]
        report_cases = tables.select_cases(subject, count=len(subject.pairs))
    else:
        runs = subject.split_by_recognizer()
        section_subjects = [*runs]
        if len(runs) == 2 and _have_common_rows(*runs):
            section_subjects.insert(0, compare(*runs))
        report_cases = [
            tables.CaseStudyRow.from_record(record)
            for run in runs
            for record in sorted(run.records, key=SORT_KEYS["Largest error"])
        ]
    return template_environment.get_template("run_report.html").render(
        title=runs[0].name,
        sections=[_build_section(section_subject) for section_subject in section_subjects],
        cases=report_cases,
        failures=[
            {"Id": failure.id, "Run": run.title, "Why": failure.error}
            for run in runs
            for failure in run.failures
        ],
        inputs=[{"File": name, "SHA-256": sha256} for name, sha256 in runs[0].inputs.items()],
        plotly_js=get_plotlyjs(),
    )


def _have_common_rows(run_a: Run, run_b: Run) -> bool:
    keys_a = {record.key for record in run_a.records}
    return any(record.key in keys_a for record in run_b.records)


def _build_section(subject: Run | Comparison) -> _Section:
    records = tables.get_subject_records(subject)
    title = subject.title if isinstance(subject, Run) else " against ".join(subject.titles)
    methodology = tables.describe_methodology(subject)
    if not records:
        return _Section(title, methodology, [])
    subsections = [
        _Subsection("Metrics", table=tables.build_metrics_table(subject)),
        _Subsection(
            "Causes",
            _embed_or_omit(partial(causes_figure, subject)),
            tables.build_causes_table(subject),
        ),
    ]
    if isinstance(subject, Run):
        subsections += [
            _Subsection("Score against label", _embed_or_omit(partial(scatter_figure, records))),
            _Subsection("Confusion matrix", _embed_or_omit(partial(matrix_figure, records))),
            _Subsection("Commonest confusions", table=tables.build_confusions_table(subject, 20)),
        ]
        if subject.settings.mswom:
            methodology = f"{subject.settings}. {methodology}"
    table_columns = dict.fromkeys(name for record in records for name in record.columns)
    for column in (*table_columns, "length", "wer"):
        # A column is uninformative if it has one group, or one group per row.
        group_count = len(group_record_indices(records, column))
        if 1 < group_count < len(records) and group_count <= _MAX_SLICE_GROUP_COUNT:
            chart = _embed_or_omit(partial(slices_figure, subject, column))
            table = tables.build_slices_table(subject, column)
            subsections.append(_Subsection(f"By {column}", chart, table))
    return _Section(title, methodology, subsections)


def _embed_or_omit(build_figure: Callable[[], go.Figure]) -> str:
    try:
        return embed_figure(build_figure())
    except NothingToShow:
        return ""

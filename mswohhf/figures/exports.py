"""Export of a run's tables, figures, rows, transcripts and reports, for all three interfaces."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import plotly.graph_objects as go

from mswohhf.core.analysis import Analysis
from mswohhf.core.errors import InputError
from mswohhf.core.paths import compute_sha256, write_atomically
from mswohhf.evaluation.table_formats import (
    TABLE_FORMATTERS,
    TextTable,
    escape_latex,
    escape_markdown,
)
from mswohhf.figures import breakdowns, fusion, mswom, predictions, score, tam
from mswohhf.figures.case_study import case_study_figure
from mswohhf.figures.images import IMAGE_FORMATS, image
from mswohhf.figures.report import render_analysis_report
from mswohhf.figures.run_report import render_run_report
from mswohhf.workbench import tables
from mswohhf.workbench.comparison import Comparison
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_file import read_application_id
from mswohhf.workbench.spreadsheets import build_sentence_rows, encode_spreadsheet
from mswohhf.workbench.transcripts import TRANSCRIPT_FORMATS, format_transcript, has_word_timestamps

TABLE_FORMATS = {"tex": "latex", "md": "markdown", "csv": "csv", "txt": "text"}
"""The table format of each file extension."""
_MAX_MEMBER_NAME_CHARACTERS = 100


@dataclass(frozen=True)
class ExportRequest:
    """A run or comparison to export, with the options that select a part of it.

    Each property narrows `subject` to what one type of export needs, or raises `InputError`.
    """

    subject: Run | Comparison
    by: str = "length"
    """The column to slice by."""
    row_ids: Sequence[str] = ()
    sentence_number: int = 1
    """The segment of a single row, numbered from 1."""

    @property
    def selected_rows(self) -> Run:
        """The run, restricted to `row_ids` if there are any. It may have several recognizers."""
        if isinstance(self.subject, Comparison):
            title_a, title_b = self.subject.titles
            raise InputError(
                f"This export takes one run, but got a comparison of {title_a} and {title_b}. "
                "Export each run separately."
            )
        if not self.row_ids:
            return self.subject
        selected_ids = {self.subject.get_record(row_id).id for row_id in self.row_ids}
        return self.subject.only(
            record for record in self.subject.records if record.id in selected_ids
        )

    @property
    def single_recognizer_subject(self) -> Run | Comparison:
        """The subject, which must not pool the rows of several recognizers."""
        if isinstance(self.subject, Run) and len(names := self.subject.settings.recognizers) > 1:
            raise InputError(
                f"This export takes one recognizer, but the run has {', '.join(names)}. "
                f"Name one, as in RUN:{names[0]}."
            )
        return self.subject

    @property
    def single_recognizer_run(self) -> Run:
        """All rows of the subject, which must be a run of one recognizer."""
        return ExportRequest(self.single_recognizer_subject).selected_rows

    @property
    def selected_segment(self) -> tuple[Analysis, int]:
        """The analysis of the only selected row, and the index of the selected segment."""
        run = ExportRequest(self.single_recognizer_subject, row_ids=self.row_ids).selected_rows
        if len(run.records) != 1:
            raise InputError(
                f"This export takes one row, but {len(run.records):,} are selected. "
                "Name one with --id."
            )
        analysis = run.load_bundle(run.records[0]).analysis
        if not 1 <= self.sentence_number <= len(analysis.segments):
            raise InputError(
                f"--sentence {self.sentence_number} is out of range for '{analysis.id}'. "
                f"Give a number from 1 to {len(analysis.segments)}."
            )
        return analysis, self.sentence_number - 1


TABLE_BUILDERS: dict[str, Callable[[ExportRequest], TextTable]] = {
    "metrics": lambda request: tables.build_metrics_table(request.single_recognizer_subject),
    "causes": lambda request: tables.build_causes_table(request.single_recognizer_subject),
    "slices": lambda request: tables.build_slices_table(
        request.single_recognizer_subject, request.by
    ),
    "confusions": lambda request: tables.build_confusions_table(request.single_recognizer_run, 20),
    "cases": lambda request: tables.build_cases_table(
        tables.select_cases(request.single_recognizer_subject, request.row_ids)
    ),
}
FIGURE_BUILDERS: dict[str, Callable[[ExportRequest], go.Figure]] = {
    "scatter": lambda request: predictions.scatter_figure(request.single_recognizer_run.records),
    "matrix": lambda request: predictions.matrix_figure(request.single_recognizer_run.records),
    "causes": lambda request: breakdowns.causes_figure(request.single_recognizer_subject),
    "slices": lambda request: breakdowns.slices_figure(
        request.single_recognizer_subject, request.by
    ),
    "confusions": lambda request: breakdowns.confusions_figure(request.single_recognizer_run),
    "cases": lambda request: case_study_figure(
        tables.select_cases(request.single_recognizer_subject, request.row_ids)
    ),
}
SEGMENT_FIGURE_BUILDERS: dict[str, Callable[[Analysis, int], go.Figure]] = {
    "score": lambda analysis, _: score.score_figure(analysis),
    "timeline": lambda analysis, _: score.timeline_figure(analysis),
    "mswom": mswom.suspicion_figure,
    "tam": tam.tam_figure,
    "cafm": fusion.cafm_figure,
    "fbafm": fusion.fbafm_figure,
}
"""Figures of an analysis and a segment index."""
SINGLE_RUN_EXPORTS = ("scatter", "matrix", "confusions")
"""The tables and figures that have no form for a comparison."""
EXPORT_EXTENSIONS: dict[str, tuple[str, ...]] = {
    name: (
        *(TABLE_FORMATS if name in TABLE_BUILDERS else ()),
        *(IMAGE_FORMATS if name in FIGURE_BUILDERS or name in SEGMENT_FIGURE_BUILDERS else ()),
    )
    for name in (*TABLE_BUILDERS, *FIGURE_BUILDERS, *SEGMENT_FIGURE_BUILDERS)
} | {
    "rows": ("csv",),
    "sentences": ("csv",),
    "transcripts": (*TRANSCRIPT_FORMATS, "zip"),
    "report": ("html",),
}
"""The file extensions that each export supports."""


def export(
    subject: Run | Comparison,
    what: str,
    file: str | os.PathLike[str],
    *,
    by: str = "length",
    ids: Sequence[str] = (),
    sentence: int = 1,
) -> None:
    """Write a table, figure, spreadsheet, transcript or report to a file, atomically.

    Args:
        subject: The run or comparison to export.
        what: A key of `EXPORT_EXTENSIONS`, such as "metrics", "scatter" or "report".
        file: The output path. Its extension selects the format; a report is always HTML.
        by: The column for "slices".
        ids: Row IDs. An export of one analysis needs exactly one.
        sentence: The segment of that analysis, numbered from 1.

    Raises:
        InputError: The export does not support this format or subject, or `file` is a run, one of
            the run's inputs or another file that must not be overwritten.
    """
    path = Path(file).expanduser()
    extension = "html" if what == "report" else path.suffix.removeprefix(".").lower()
    runs = [subject] if isinstance(subject, Run) else [subject.a, subject.b]
    _validate_output_path(path, extension, runs)
    content = render_export(ExportRequest(subject, by, ids, sentence), what, extension)
    with write_atomically(path.resolve()) as temporary_path:
        temporary_path.write_bytes(content)


def render_export(request: ExportRequest, export_name: str, extension: str) -> bytes:
    """Render an export in memory.

    Args:
        request: The subject and the selection within it.
        export_name: A key of `EXPORT_EXTENSIONS`.
        extension: One of that export's extensions, without the dot.

    Raises:
        InputError: The export does not support this format or subject.
    """
    if export_name not in EXPORT_EXTENSIONS:
        raise InputError(
            f"There is no export '{export_name}'. Name one of {', '.join(EXPORT_EXTENSIONS)}."
        )
    if extension not in EXPORT_EXTENSIONS[export_name]:
        raise InputError(
            f"The extension '{extension}' is not supported for {export_name}. "
            f"The file name must end in .{', .'.join(EXPORT_EXTENSIONS[export_name])}."
        )
    if extension in IMAGE_FORMATS:
        if export_name in FIGURE_BUILDERS:
            return image(FIGURE_BUILDERS[export_name](request), extension)
        return image(SEGMENT_FIGURE_BUILDERS[export_name](*request.selected_segment), extension)
    match export_name:
        case "rows":
            return encode_spreadsheet(request.selected_rows.build_rows())
        case "sentences":
            analyses = _require_analyses(request.selected_rows)
            return encode_spreadsheet(
                [row for analysis in analyses for row in build_sentence_rows(analysis)]
            )
        case "transcripts":
            return _render_transcripts(request, extension)
        case "report":
            page = (
                render_analysis_report(*request.selected_segment)
                if request.row_ids
                else render_run_report(request.subject)
            )
            return page.encode()
    table = TABLE_BUILDERS[export_name](request)
    if not table:
        raise InputError(
            f"These rows have no {export_name}. "
            "Add a reference column with the true text to the table, and analyze it again."
        )
    text = format_table_with_methodology(
        table, TABLE_FORMATS[extension], tables.describe_methodology(request.subject)
    )
    return text.encode("utf-8-sig" if extension == "csv" else "utf-8")


def format_table_with_methodology(table: TextTable, table_format: str, methodology: str) -> str:
    """Format a table with a note on its method: a comment in LaTeX, a footer in text, none in CSV.

    Args:
        table: The rows to format.
        table_format: A value of `TABLE_FORMATS`.
        methodology: The note, as plain text.
    """
    body = TABLE_FORMATTERS[table_format](table)
    match table_format:
        case "latex":
            return f"% {escape_latex(methodology)}\n{body}\n"
        case "csv":
            return body
        case "markdown":
            return f"{body}\n\n{escape_markdown(methodology)}\n"
    return f"{body}\n\n{methodology}\n"


def _validate_output_path(path: Path, extension: str, runs: Sequence[Run]) -> None:
    """Refuse to overwrite a directory, a database, a run's input, or a non-HTML file with HTML."""
    if not path.exists():
        return
    is_database = bool(read_application_id(path))
    replaces_other_format = extension == "html" and path.suffix.lower() not in (".html", ".htm")
    if not path.is_file() or is_database or replaces_other_format:
        raise InputError(
            f"The output path {path} already exists, and is another kind of file. "
            "Choose another name."
        )
    if any(
        path.name == Path(input_name).name or input_hash == compute_sha256(path)
        for run in runs
        for input_name, input_hash in run.inputs.items()
    ):
        raise InputError(f"The output path {path} is an input of the run. Choose another name.")


def _require_analyses(run: Run) -> Sequence[Analysis]:
    if not run.analyses:
        raise InputError(
            f"This export needs analyses, but the run {run.title} holds no analyses. "
            "Use a run that was saved by `mswohhf analyze --save`."
        )
    return run.analyses


def _render_transcripts(request: ExportRequest, extension: str) -> bytes:
    if extension == "txt":
        lines = (
            " ".join(record.corrected_text.split()) for record in request.selected_rows.records
        )
        return "".join(f"{line}\n" for line in lines).encode()
    if extension == "zip":
        return _archive_transcripts(request.selected_rows)
    analysis, _ = request.selected_segment
    return format_transcript(analysis, extension).encode()


def _archive_transcripts(run: Run) -> bytes:
    """Zip every row's transcript in each applicable format, with a directory per recognizer."""
    has_several_recognizers = len(run.settings.recognizers) > 1
    used_stems: set[str] = set()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        rows = zip(run.records, _require_analyses(run), strict=True)
        for row_number, (record, analysis) in enumerate(rows, 1):
            stem = _sanitize_member_name(record.id)
            if has_several_recognizers:
                stem = f"{_sanitize_member_name(record.recognizer)}/{stem}"
            # The archive may be extracted on a case-insensitive file system.
            if stem.casefold() in used_stems:
                stem += f"-{row_number}"
            used_stems.add(stem.casefold())
            for extension in TRANSCRIPT_FORMATS if has_word_timestamps(analysis) else ("txt",):
                archive.writestr(f"{stem}.{extension}", format_transcript(analysis, extension))
    return buffer.getvalue()


def _sanitize_member_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[-_MAX_MEMBER_NAME_CHARACTERS:] or "row"

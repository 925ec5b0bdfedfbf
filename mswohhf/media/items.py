"""`Item`, one input to score, and the conversion of table rows to items."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mswohhf.core.analysis import SCORE_RANGE, Failure
from mswohhf.core.config import get_limits
from mswohhf.core.errors import InputError
from mswohhf.core.segment import Span, SubtitleCue
from mswohhf.media.clip import Clip
from mswohhf.media.degradation import Degradation
from mswohhf.media.subtitles import parse_timestamp
from mswohhf.media.tables import TableRow, parse_table, unescape_formula

_CONTENT_COLUMNS = ("text", "transcript", "file")
_OPTIONAL_COLUMNS = ("id", "label", "reference", "start", "end")
FileResolver = Callable[[str], Path | None]
"""Maps a `file` cell to an existing path, or to None if there is no such file."""


@dataclass(frozen=True)
class Item:
    """One input to score: a media file, a text, or a media file with its text."""

    id: str
    file: Path | None = None
    text: str | None = None
    """The words. If they are given, speech recognition is skipped."""
    label: float | None = None
    """The ground-truth sentiment, from -3 to 3."""
    reference: str | None = None
    """The ground-truth transcript."""
    span: Span | None = None
    """The part of the file to score, in seconds. Its end may be infinite."""
    cues: tuple[SubtitleCue, ...] = ()
    """`text` with the times from a transcript file."""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The row's other cells, by column name."""
    table_name: str | None = None
    """The name of the table that contains the row."""
    file_name: str | None = None
    """The file's name as the user gave it. `file` may be a temporary copy."""
    has_generated_id: bool = False
    """Whether `id` derives from the row number, and so changes when a row is inserted."""
    clip: Clip | None = field(default=None, repr=False, compare=False)
    """Decoded audio, used instead of `file`."""
    degradation: Degradation | None = None
    """Overrides the degradation of the batch."""
    is_english: bool = False
    """Skips the language check, for audio whose clean version has passed it. The check is slow,
    and misclassifies degraded English."""
    file_owner: object = field(default=None, repr=False, compare=False)
    """The object that deletes `file` when it is garbage collected. This keeps it alive."""

    @property
    def speaker(self) -> str | None:
        """The value of the `speaker` column, if there is one."""
        return find_speaker(self.columns)

    def attach_transcript(self, cues: tuple[SubtitleCue, ...]) -> Item:
        """Return a copy whose text and word timing come from `cues`.

        Raises:
            InputError: The item already has a text, or has no media.
        """
        if self.text is not None or not (self.file or self.clip):
            raise InputError(
                "A transcript requires one clip, and cannot be combined with a text. Give the "
                "clip with either the transcript or the text."
            )
        return replace(self, text=" ".join(cue.text for cue in cues), cues=cues)


def find_speaker(columns: Mapping[str, str]) -> str | None:
    """Return the value of the column named "speaker", in any case, if there is one."""
    return next((cell for name, cell in columns.items() if name.lower() == "speaker"), None)


def parse_input_table(content: bytes) -> list[TableRow]:
    """Parse a table that has a `text`, `transcript` or `file` column."""
    return parse_table(content, _CONTENT_COLUMNS, _OPTIONAL_COLUMNS)


def parse_table_items(
    table_name: str, content: bytes, resolve_file: FileResolver
) -> list[Item | Failure]:
    """Parse an input table, and convert each row with `convert_row_to_item`."""
    return [
        convert_row_to_item(table_name, row, resolve_file) for row in parse_input_table(content)
    ]


def get_row_file_name(row: TableRow) -> str:
    """Return the row's `file` cell with forward slashes, or "" if it is empty."""
    return unescape_formula(row.cells.get("file", "")).replace("\\", "/")


def convert_row_to_item(
    table_name: str, row: TableRow, resolve_file: FileResolver
) -> Item | Failure:
    """Convert a row to an item, or if it is invalid, to a `Failure` that gives its row number."""
    cells = {column: unescape_formula(cell) for column, cell in row.cells.items()}
    text_column = "text" if "text" in row.column_names else "transcript"
    used_columns = {text_column, "file", *_OPTIONAL_COLUMNS}
    if "file" not in row.column_names:
        # There is no clip to trim, so these are ordinary columns.
        used_columns -= {"start", "end"}
    explicit_id = _get_explicit_id(cells)
    item_id = explicit_id or f"{table_name}:{row.number}"
    try:
        row.validate_cells(used_columns)
        file = resolve_file(get_row_file_name(row)) if "file" in cells else None
        if "file" in cells and not file:
            raise InputError(
                f"there is no file {cells['file']}. Give its path relative to the table"
            )
        if not file and text_column not in cells:
            raise InputError(f"it has neither a {text_column} nor a file. Fill in one of them")
        return Item(
            id=item_id,
            file=file,
            text=cells.get(text_column),
            label=row.parse_number("label", SCORE_RANGE[1]),
            reference=cells.get("reference"),
            span=_parse_span(cells) if file and _format_time_range(cells) else None,
            columns={
                row.column_names[column]: cell
                for column, cell in cells.items()
                if column not in used_columns
            },
            table_name=table_name,
            file_name=cells.get("file"),
            has_generated_id=not explicit_id,
        )
    except InputError as error:
        return Failure(item_id, f"Row {row.number} of {table_name}: {error}.")


def _get_explicit_id(cells: Mapping[str, str]) -> str | None:
    """Return the `id` cell, or else the file name with its times. Overlong values are skipped."""
    file_id = cells.get("file")
    if file_id and (time_range := _format_time_range(cells)):
        file_id += f"#t={time_range}"
    for candidate in (cells.get("id"), file_id):
        if candidate and len(candidate) <= get_limits().max_characters:
            return candidate
    return None


def _format_time_range(cells: Mapping[str, str]) -> str:
    """Format `start` and `end` as in a media fragment URI: "1,2", "1", ",2" or ""."""
    return f"{cells.get('start', '')},{cells.get('end', '')}".rstrip(",")


def _parse_span(cells: Mapping[str, str]) -> Span:
    start, end = _parse_time_cell(cells, "start", 0.0), _parse_time_cell(cells, "end", math.inf)
    if end <= start:
        raise InputError(f"its end, {end:g} s, is not after its start, {start:g} s")
    return start, end


def _parse_time_cell(cells: Mapping[str, str], column: str, default: float) -> float:
    if column not in cells:
        return default
    seconds = parse_timestamp(cells[column])
    if math.isnan(seconds):
        raise InputError(f"the {column} '{cells[column]}' is not a time, such as 61.5 or 1:01.5")
    return seconds

"""Parsing of CSV and Excel tables as spreadsheet programs save them, and writing of CSV."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError
from mswohhf.media.workbooks import is_workbook, read_sheets

_DELIMITERS = ",;\t|"
_UNUSED_DELIMITER = "\x1f"
_HEADER_SEARCH_ROWS = 20
_HEADER_SEARCH_CHARACTERS = 65_536
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "'")
_SIGNED_NUMBER_REGEX = re.compile(r"-\d+(?:\.\d+)?|\+\d\.\d+")

type _Cells = list[str] | None
"""The cells of one row, or None if the row cannot be parsed."""


class _Header(NamedTuple):
    row_number: int
    cells: list[str]
    known_column_count: int


@dataclass(frozen=True)
class TableRow:
    """One row of a table.

    The messages of the errors that it raises are clauses, for the caller to prefix with the row.
    """

    number: int
    """The row number that a spreadsheet program displays, from 1."""
    cells: dict[str, str]
    """The non-empty cells, by lower-case column name."""
    error: str | None
    """The reason why the row is malformed, if it is."""
    column_names: Mapping[str, str]
    """The table's column names as written, by lower-case name."""

    def validate_cells(self, columns: Iterable[str] = ()) -> None:
        """Raise `InputError` if the row is malformed, or a cell in `columns` is too long."""
        if self.error:
            raise InputError(self.error)
        max_characters = get_limits().max_characters
        for column in columns:
            if (length := len(self.cells.get(column, ""))) > max_characters:
                raise InputError(
                    f"its {column} has {length:,} characters, over the limit of "
                    f"{max_characters:,} characters. Shorten it"
                )

    def parse_number(self, column: str, max_magnitude: float) -> float | None:
        """Parse a cell as a number, with a decimal point or comma. Return None if it is empty.

        Raises:
            InputError: The cell is not a number from `-max_magnitude` to `max_magnitude`.
        """
        if (cell := self.cells.get(column)) is None:
            return None
        normalized = unicodedata.normalize("NFKC", cell).replace(",", ".").replace("\u2212", "-")
        try:
            value = float(normalized)
        except ValueError:
            value = math.nan
        if math.isnan(value) or abs(value) > max_magnitude:
            raise InputError(
                f"the {column} '{cell}' is not a number from -{max_magnitude:g} to "
                f"{max_magnitude:g}"
            )
        return value


def check_table_size(byte_count: int) -> None:
    """Raise `InputError` if a table of `byte_count` bytes exceeds the limit."""
    max_bytes = get_limits().max_table_bytes
    if byte_count > max_bytes:
        raise InputError(
            f"The table is {byte_count / MEGABYTE:,.1f} MB, over the limit of "
            f"{max_bytes // MEGABYTE} MB. Split it into several tables."
        )


def decode_text(content: bytes) -> str:
    """Decode text by its byte-order mark, or else as UTF-8 if valid, or else as Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def parse_table(
    content: bytes, key_columns: Sequence[str], optional_columns: Sequence[str]
) -> list[TableRow]:
    """Parse delimited text, or the first visible sheet of a workbook that has a header row.

    The header is the row, of the first 20, that has the most key and optional columns.

    Args:
        content: The file's content. Its format, encoding and delimiter are detected.
        key_columns: Lower-case column names, of which the header must have at least one.
        optional_columns: The other lower-case column names that the caller reads.

    Returns:
        The non-empty rows below the header. A malformed row has its `error` set.

    Raises:
        InputError: The table exceeds a limit, has no header or rows, or repeats a known column.
    """
    check_table_size(len(content))
    max_row_count = get_limits().max_table_rows
    known_columns = {*key_columns, *optional_columns}
    is_delimited = not is_workbook(content)
    read_body = _read_delimited_text if is_delimited else _read_workbook
    header, body = read_body(content, key_columns, known_columns)
    column_names = _assign_column_names(header.cells, known_columns)
    rows = []
    for row_number, cells in enumerate(body, header.row_number + 1):
        if cells is None:
            message = "it has a stray quotation mark. Remove it, or double it within quotes"
            rows.append(TableRow(row_number, {}, message, column_names))
        elif any(cells):
            values = {name: cell for name, cell in zip(column_names, cells, strict=False) if cell}
            # In delimited text, extra cells mean that an unquoted delimiter shifted the columns.
            # In a workbook, they are only comments beside the table.
            is_shifted = is_delimited and any(cells[len(column_names) :])
            message = "it has more cells than the header. Put quotes around its text"
            rows.append(TableRow(row_number, values, message if is_shifted else None, column_names))
        if len(rows) > max_row_count:
            raise InputError(
                f"The table is over the limit of {max_row_count:,} rows. Split it into several "
                "tables."
            )
    if not rows:
        raise InputError("The table has no rows below its header. Add at least one.")
    return rows


def _assign_column_names(header: Sequence[str], known_columns: Collection[str]) -> dict[str, str]:
    """Map lower-case names to written names. An empty or repeated name gets its column number."""
    names: dict[str, str] = {}
    for column_number, name in enumerate(header, 1):
        if name.lower() in names and name.lower() in known_columns:
            raise InputError(
                f"The table has more than one '{name.lower()}' column. Rename or remove all but "
                "one."
            )
        while not name or name.lower() in names:
            name = f"{name or 'column'} {column_number}"
        names[name.lower()] = name
    return names


def _read_delimited_text(
    content: bytes, key_columns: Sequence[str], known_columns: Collection[str]
) -> tuple[_Header, Iterator[_Cells]]:
    """Return the header and the rows below it, for the delimiter that gives the best header."""
    # The csv reader cannot resume after a cell that exceeds its own limit, and an overlong cell
    # must fail only its row.
    csv.field_size_limit(max(csv.field_size_limit(), get_limits().max_table_bytes))
    text = decode_text(content)
    sample = text[:_HEADER_SEARCH_CHARACTERS]
    headers = {}
    for delimiter in _DELIMITERS:
        sample_rows = _iter_csv_rows(sample, delimiter, strict=False)
        if header := _find_header(sample_rows, key_columns, known_columns):
            headers[delimiter] = header
    if not headers and "\0" in sample:
        raise InputError("The table is not text. Save it as CSV in UTF-8, or as .xlsx.")
    if not headers:
        raise _create_missing_header_error(key_columns)
    delimiter = max(headers, key=lambda delimiter: _rank_header(headers[delimiter]))
    header = headers[delimiter]
    if len(header.cells) == 1:
        # A single column has no delimiter, so its cells may contain unquoted commas.
        delimiter = _UNUSED_DELIMITER
    return header, islice(_iter_csv_rows(text, delimiter, strict=True), header.row_number, None)


def _read_workbook(
    content: bytes, key_columns: Sequence[str], known_columns: Collection[str]
) -> tuple[_Header, Iterator[_Cells]]:
    """Return the header and the rows below it, for the first visible sheet that has a header."""
    for sheet in read_sheets(content):
        first_rows = list(islice(sheet, _HEADER_SEARCH_ROWS))
        if header := _find_header(first_rows, key_columns, known_columns):
            return header, chain(first_rows[header.row_number :], sheet)
    raise _create_missing_header_error(key_columns)


def _iter_csv_rows(text: str, delimiter: str, *, strict: bool) -> Iterator[_Cells]:
    """Yield each row's stripped cells. For a malformed row, yield None and resume one line on."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    while (row_offset := stream.tell()) < len(text):
        try:
            yield [cell.strip() for cell in next(reader)]
        except csv.Error:
            stream.seek(row_offset)
            stream.readline()
            yield None


def _find_header(
    rows: Iterable[_Cells], key_columns: Sequence[str], known_columns: Collection[str]
) -> _Header | None:
    candidates = []
    for row_number, cells in enumerate(islice(rows, _HEADER_SEARCH_ROWS), 1):
        names = {cell.lower() for cell in cells or ()}
        if cells and not names.isdisjoint(key_columns):
            candidates.append(_Header(row_number, cells, len(names.intersection(known_columns))))
    return max(candidates, key=_rank_header, default=None)


def _rank_header(header: _Header) -> tuple[int, int]:
    """Return a sort key that is greatest for the most known columns, then the earliest row."""
    return header.known_column_count, -header.row_number


def _create_missing_header_error(key_columns: Sequence[str]) -> InputError:
    expected = " or ".join(f"'{column}'" for column in key_columns)
    return InputError(
        f"The table has no header row with a {expected} column. Add one within its first "
        f"{_HEADER_SEARCH_ROWS} rows."
    )


def encode_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """Encode rows as CSV, with a byte-order mark so that Excel reads it as UTF-8.

    To prevent formula injection, text that a spreadsheet program would evaluate is prefixed with
    an apostrophe. `unescape_formula` removes it.
    """
    output = io.StringIO()
    writer = csv.DictWriter(output, columns)
    writer.writerow({name: _escape_formula(name) for name in columns})
    writer.writerows({name: _escape_formula(value) for name, value in row.items()} for row in rows)
    return output.getvalue().encode("utf-8-sig")


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `encode_csv` adds before a formula character."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_PREFIXES) else cell


def _escape_formula(value: object) -> object:
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_PREFIXES)
    return f"'{value}" if is_formula and not _SIGNED_NUMBER_REGEX.fullmatch(str(value)) else value

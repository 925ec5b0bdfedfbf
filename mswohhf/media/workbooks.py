"""Reading the cells of an Excel workbook as text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import InputError

_MAX_XML_SIZE_RATIO = 5
"""The limit on a workbook's extracted size, as a multiple of `Limits.max_table_bytes`."""
_EXCEL_MAX_ROWS = 2**20
_MAX_COLUMNS = 500


def is_workbook(content: bytes) -> bool:
    """Return whether `content` starts with the zip signature, as an .xlsx file does."""
    return content.startswith(b"PK\3\4")


def read_sheets(content: bytes) -> Iterator[Iterator[list[str]]]:
    """Open a workbook. A formula cell gives the value that was saved with it.

    Returns:
        For each visible sheet, a lazy iterator over its rows of cells.

    Raises:
        InputError: The workbook is corrupt, or its extracted size exceeds the limit.
    """
    import openpyxl

    with _convert_parser_errors():
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    max_bytes = _MAX_XML_SIZE_RATIO * get_limits().max_table_bytes
    if size > max_bytes:
        raise InputError(
            f"The workbook extracts to {size / MEGABYTE:,.1f} MB, over the limit of "
            f"{max_bytes // MEGABYTE} MB. Remove unused sheets, or save the table as CSV."
        )
    # openpyxl warns about styles, which are not used here.
    with _convert_parser_errors(), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return (_iter_rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible")


def _iter_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would truncate the table.
    with _convert_parser_errors():
        for row in islice(sheet.iter_rows(values_only=True), _EXCEL_MAX_ROWS):
            yield [_format_cell(value).strip() for value in row[:_MAX_COLUMNS]]


def _format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.15g}"  # Excel displays 15 significant digits.
        case timedelta():
            return f"{value.total_seconds():.15g}"
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


@contextmanager
def _convert_parser_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl has no specific exception type for a corrupt file.
        raise InputError(
            "The file is not an .xlsx workbook, or is damaged. Save it again as .xlsx or CSV."
        ) from error

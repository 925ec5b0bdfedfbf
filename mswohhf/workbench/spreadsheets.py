"""Conversion of records and segments to spreadsheet rows. The keys are the CSV column names."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from mswohhf.core.analysis import Analysis
from mswohhf.media.tables import encode_csv
from mswohhf.workbench.records import Record

_CSV_DECIMALS = 4


def build_record_row(record: Record) -> dict[str, object]:
    """Build the built-in columns of a record's row, without the input table's extra columns."""
    return {
        "id": record.id,
        "label": record.label,
        "score": record.score,
        "uncorrected_score": record.uncorrected_score,
        "error": record.absolute_error,
        "cause": record.cause,
        "reference": record.reference,
        "text": record.hypothesis,
        "corrected": record.corrected_text,
        "true_text_score": record.reference_score,
        "added_error": record.added_error,
        "word_error_rate": record.word_error_rate,
        "words": record.word_count,
        "recogniser": record.recognizer,
        "file": record.file,
        "start": record.start,
        "end": record.end,
        "sha256": record.sha256,
        "failure": None,
    }


_RESERVED_COLUMNS = {*build_record_row(Record("", "", 0.0, 0.0)), "length", "polarity", "wer"}


def rename_reserved_columns(
    cells: Mapping[str, str], reserved_names: Collection[str] = _RESERVED_COLUMNS
) -> dict[str, str]:
    """Append " (table)" to each input column name that would shadow a built-in column.

    Args:
        cells: One row of the user's table, by column name.
        reserved_names: The built-in column names, in lowercase.
    """
    return {
        f"{name} (table)" if name.lower() in reserved_names else name: value
        for name, value in cells.items()
    }


def build_sentence_rows(analysis: Analysis) -> Iterable[dict[str, object]]:
    """Yield one row per segment, numbered from 1."""
    for number, segment in enumerate(analysis.segments, 1):
        yield {
            "id": analysis.id,
            "sentence": number,
            "start": segment.start,
            "end": segment.end,
            "score": segment.score,
            "uncorrected_score": segment.uncorrected_score,
            "text": segment.source.edited_from or segment.text,
            "corrected": segment.corrected_text,
            "modalities": "+".join(segment.modalities),
            "recogniser": analysis.recogniser,
        }


def encode_spreadsheet(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Encode rows as CSV, with columns in order of first appearance and floats rounded."""
    column_names = list(dict.fromkeys(name for row in rows for name in row))
    return encode_csv(column_names, map(_round_floats, rows))


def _round_floats(row: Mapping[str, object]) -> dict[str, object]:
    # Adding 0.0 converts -0.0 to 0.0.
    return {
        name: round(value, _CSV_DECIMALS) + 0.0 if isinstance(value, float) else value
        for name, value in row.items()
    }

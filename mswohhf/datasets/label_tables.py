"""Readers for the CSV label tables that several corpora publish in the same layout."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from mswohhf.core.errors import InputError
from mswohhf.datasets.utterance import Split
from mswohhf.media.tables import parse_table
from mswohhf.runtime.downloads import DataFile


def read_split_rows(label_file: DataFile, split: Split) -> dict[str, dict[str, str]]:
    """Read one split of a `label.csv` in the layout of the MMSA toolkit.

    Returns:
        The cells of each row by column name, keyed by the utterance ID `VIDEO_CLIP`.

    Raises:
        ResourceUnavailableError: The table is missing or truncated, and cannot be downloaded.
    """
    rows = label_file.read(_read_complete_table)
    return {f"{row['video_id']}_{row['clip_id']}": row for row in rows if row["mode"] == split}


def _read_complete_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [*csv.DictReader(file)]
    if not rows or rows[-1].get("mode") not in get_args(Split):
        raise ValueError("it is truncated: its last row has no split in the 'mode' column")
    return rows


def read_ratings(
    path: Path, key_column: str, rating_columns: Sequence[str], max_rating: float
) -> list[tuple[str, list[float]]]:
    """Read a table of ratings or vote counts.

    Args:
        path: A CSV file with a header row.
        key_column: The text column to return with each row.
        rating_columns: The numeric columns, which every row must fill.
        max_rating: The largest valid absolute value in `rating_columns`.

    Returns:
        For each row, its cell in `key_column` and its values in the order of `rating_columns`.

    Raises:
        ValueError: The table is malformed. `DataFile.read` then downloads another copy.
    """
    rated_rows = []
    try:
        for row in parse_table(path.read_bytes(), [key_column], rating_columns):
            values = (row.parse_number(column, max_rating) for column in rating_columns)
            ratings = [value for value in values if value is not None]
            if row.error or len(ratings) < len(rating_columns):
                raise ValueError(
                    f"row {row.number} needs exactly one value in each of the columns "
                    f"{', '.join(rating_columns)}"
                )
            rated_rows.append((row.cells.get(key_column, ""), ratings))
    except InputError as error:
        raise ValueError(error) from error
    return rated_rows

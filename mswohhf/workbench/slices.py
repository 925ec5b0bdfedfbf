"""Grouping of records by a column of the input table or by a derived property."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from mswohhf.core.errors import InputError
from mswohhf.workbench.records import ERROR_CAUSES, POLARITIES, Record, classify_polarity

DERIVED_COLUMNS = ("length", "wer", "cause", "polarity")
MISSING_GROUP = "(none)"
OVERFLOW_GROUP = "(others)"
_LENGTH_BINS = {
    5: "1 to 5 words",
    10: "6 to 10 words",
    20: "11 to 20 words",
    40: "21 to 40 words",
    math.inf: "over 40 words",
}
_WER_BINS = {0: "0%", 0.1: "up to 10%", 0.25: "10 to 25%", 0.5: "25 to 50%", math.inf: "over 50%"}
_MAX_GROUP_COUNT = 100
_MAX_UNBINNED_VALUE_COUNT = 12
_QUANTILE_BIN_COUNT = 5


def list_slice_columns(records: Sequence[Record]) -> list[str]:
    """List the input table's extra columns, followed by `DERIVED_COLUMNS`."""
    return [*dict.fromkeys(name for record in records for name in record.columns), *DERIVED_COLUMNS]


def group_record_indices(records: Sequence[Record], by: str) -> dict[str, list[int]]:
    """Group records by a column.

    Args:
        records: The records to group.
        by: A name from `list_slice_columns`, in any case.

    Returns:
        Indices into `records` by group name. Groups are in their natural order, followed by
        `OVERFLOW_GROUP` and `MISSING_GROUP`. Empty groups are omitted.

    Raises:
        InputError: There is no such column.
    """
    record_groups, group_order = _assign_groups(records, _resolve_column(records, by))
    indices = defaultdict(list)
    for index, group in enumerate(record_groups):
        indices[group].append(index)
    return {
        group: indices[group]
        for group in (*group_order, OVERFLOW_GROUP, MISSING_GROUP)
        if group in indices
    }


def _resolve_column(records: Sequence[Record], name: str) -> str:
    columns = {column.lower(): column for column in list_slice_columns(records)}
    key = name.lower().replace("word error rate", "wer")
    if key not in columns:
        raise InputError(
            f"These rows have no column '{name}'. Name one of {', '.join(columns.values())}."
        )
    return columns[key]


def _assign_groups(records: Sequence[Record], column: str) -> tuple[list[str], Sequence[str]]:
    """Return the group name of each record, and all group names in display order."""
    match column:
        case "cause":
            return [record.cause for record in records], ERROR_CAUSES
        case "polarity":
            labels = (record.label for record in records)
            groups = [
                MISSING_GROUP if label is None else classify_polarity(label) for label in labels
            ]
            return groups, POLARITIES
        case "length":
            # The reference length puts a row in the same bin for every recognizer.
            lengths = [
                record.reference_word_count or record.word_count or None for record in records
            ]
            return _assign_bins(lengths, _LENGTH_BINS)
        case "wer":
            return _assign_bins([record.word_error_rate for record in records], _WER_BINS)
    cells = [record.columns.get(column, MISSING_GROUP) for record in records]
    counts = Counter(cell for cell in cells if cell != MISSING_GROUP)
    numbers = {cell: _parse_number(cell) for cell in counts}
    is_numeric = all(map(math.isfinite, numbers.values()))
    if is_numeric and len(counts) > _MAX_UNBINNED_VALUE_COUNT and column.lower() != "speaker":
        values = [numbers.get(cell) for cell in cells]
        bins = _compute_quantile_bins([value for value in values if value is not None])
        return _assign_bins(values, bins)
    largest_groups = dict(counts.most_common(_MAX_GROUP_COUNT))
    if is_numeric:
        group_order = sorted(largest_groups, key=numbers.__getitem__)
    else:
        group_order = sorted(largest_groups, key=str.casefold)
    groups = [
        cell if cell in largest_groups or cell == MISSING_GROUP else OVERFLOW_GROUP
        for cell in cells
    ]
    return groups, group_order


def _assign_bins(
    values: Sequence[float | None], bins: dict[float, str]
) -> tuple[list[str], list[str]]:
    """Return the bin name of each value, and all bin names.

    Args:
        values: One value per record, or None if it is missing.
        bins: Bin names by inclusive upper bound, in ascending order.
    """
    upper_bounds, names = list(bins), list(bins.values())
    bin_names = [
        MISSING_GROUP if value is None else names[bisect_left(upper_bounds, value)]
        for value in values
    ]
    return bin_names, names


def _compute_quantile_bins(values: Sequence[float]) -> dict[float, str]:
    """Return bins of roughly equal size, as names by inclusive upper bound."""
    distinct_values = np.unique(values)
    quantiles = np.arange(1, _QUANTILE_BIN_COUNT + 1) / _QUANTILE_BIN_COUNT
    upper_bounds = np.unique(np.quantile(values, quantiles, method="lower"))
    lower_bounds = [
        distinct_values[0],
        *distinct_values[distinct_values.searchsorted(upper_bounds[:-1], "right")],
    ]
    return {
        upper: f"{lower:.10g} to {upper:.10g}"
        for lower, upper in zip(lower_bounds, upper_bounds, strict=True)
    }


def _parse_number(cell: str) -> float:
    """Parse a number with a decimal point or comma. Return NaN if `cell` is not a number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan

"""Filters and sort orders for the records of a run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mswohhf.core.errors import InputError
from mswohhf.core.text import normalize_text
from mswohhf.workbench.notes import Note
from mswohhf.workbench.records import ERROR_CAUSES, Record
from mswohhf.workbench.slices import group_record_indices

SORT_KEYS: dict[str, Callable[[Record], tuple[float, ...]]] = {
    "Largest error": lambda record: (-(record.absolute_error or 0), -_get_correction_shift(record)),
    "Most added by recognition": lambda record: (-(record.added_error or 0),),
    "Likely cause": lambda record: (
        ERROR_CAUSES.index(record.cause),
        -(record.absolute_error or 0),
    ),
    "Most moved by correction": lambda record: (-_get_correction_shift(record),),
    "Most negative": lambda record: (record.score,),
    "Most positive": lambda record: (-record.score,),
    "As in the table": lambda _: (),
}
"""Ascending sort keys, by their labels in the app."""
_EMPTY_NOTE = Note()


@dataclass(frozen=True)
class Selection:
    """A filter on records. A record must satisfy every criterion that is not empty."""

    search: str = ""
    """A substring of the reference, the hypothesis, the corrected text, the ID or the note."""
    where: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The groups to keep, by a table column or by `length`, `wer`, `cause` or `polarity`."""
    tags: Collection[str] = ()
    """The record's note must have at least one of these."""
    ids: Collection[str] = ()
    polarities: Collection[tuple[str, ...]] = ()
    """Cells of the confusion matrix, as (label polarity, predicted polarity)."""
    confusions: Collection[tuple[str, ...]] = ()
    """Word errors, as (reference text, hypothesis text)."""

    def of(
        self, records: Sequence[Record], notes: Mapping[str, Note] | None = None
    ) -> list[Record]:
        """Return the matching records in their original order.

        Args:
            records: The records to filter.
            notes: Notes by record key, for `tags` and `search`.

        Raises:
            InputError: `where` names an unknown column.
        """
        notes = notes or {}
        indices = set(range(len(records)))
        for column, group_names in self.where.items():
            if group_names:
                indices &= _find_group_members(records, column, group_names)
        matches = [record for index, record in enumerate(records) if index in indices]
        if ids := set(self.ids):
            matches = [record for record in matches if record.id in ids]
        if self.polarities:
            matches = [record for record in matches if record.polarities in self.polarities]
        if self.confusions:
            matches = [
                record
                for record in matches
                if any(
                    (error.reference, error.hypothesis) in self.confusions
                    for error in record.word_error_details
                )
            ]
        if tags := set(self.tags):
            matches = [
                record
                for record in matches
                if tags.intersection(notes.get(record.key, _EMPTY_NOTE).tags)
            ]
        if raw_query := self.search.strip().casefold():
            normalized_query = " ".join(normalize_text(self.search))

            def matches_query(record: Record) -> bool:
                if normalized_query and normalized_query in record.search_text:
                    return True
                note = notes.get(record.key, _EMPTY_NOTE)
                return raw_query in f"{record.id}\n{record.hypothesis}\n{note.text}".casefold()

            matches = list(filter(matches_query, matches))
        return matches


def parse_where_conditions(conditions: Sequence[str]) -> dict[str, list[str]]:
    """Parse `COLUMN=VALUE` strings into the form of `Selection.where`.

    Raises:
        InputError: A condition has no equals sign.
    """
    values_by_column: dict[str, list[str]] = {}
    for condition in conditions:
        column, separator, value = condition.partition("=")
        if not separator:
            raise InputError(
                f"--where '{condition}' has no '='. Write it as COLUMN=VALUE, as in noise=loud."
            )
        values_by_column.setdefault(column.strip(), []).append(value.strip())
    return values_by_column


def _get_correction_shift(record: Record) -> float:
    return abs(record.score - record.uncorrected_score)


def _find_group_members(
    records: Sequence[Record], column: str, group_names: Collection[str]
) -> set[int]:
    """Return the indices of the records that are in any of the named groups of `column`."""
    groups = group_record_indices(records, column)
    indices: set[int] = set()
    for group_name in group_names:
        member_indices = {
            index
            for name, group_indices in groups.items()
            if name.casefold() == group_name.casefold()
            for index in group_indices
        }
        # An exact cell value is accepted even if the column is binned into ranges.
        indices |= member_indices or {
            index
            for index, record in enumerate(records)
            for name, value in record.columns.items()
            if name.lower() == column.lower() and value == group_name
        }
    return indices

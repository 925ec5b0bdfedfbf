"""A researcher's tags and notes on rows: storage in SQLite, and CSV export and import."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz import fuzz

from mswohhf.core.errors import InputError, ResourceUnavailableError
from mswohhf.media.tables import parse_table, unescape_formula
from mswohhf.serialization.notes import (
    COLUMN_BEFORE_TAGS,
    FORMAT_VERSION,
    ID_COLUMN,
    NOTE_COLUMN,
    NOTES_TABLES,
    TAG_SEPARATOR,
    TAGS_COLUMN,
    TEXT_COLUMN,
)
from mswohhf.workbench.records import Record, compute_content_key
from mswohhf.workbench.spreadsheets import (
    build_record_row,
    encode_spreadsheet,
    rename_reserved_columns,
)

_ROW_NUMBER_ID = re.compile(r".*\.(?:csv|tsv|txt|xlsx):\d+", re.I)
_MIN_REWORDING_SIMILARITY = 75


@dataclass(frozen=True)
class Note:
    """The tags and free text that are attached to one row."""

    tags: tuple[str, ...] = ()
    text: str = ""

    @classmethod
    def parse(cls, tags: str, text: str) -> Note:
        """Build a note from comma-separated `tags` and `text`."""
        names = filter(None, map(str.strip, tags.split(",")))
        return cls(tuple(dict.fromkeys(names)), text.replace("\r\n", "\n").strip())

    def merge(self, other: Note, previous_lines: Collection[str] = ()) -> Note:
        """Add the tags and lines of `other`.

        A line is skipped if this note contains it or an extension of it, or if it is among
        `previous_lines` and this note contains a rewording. It replaces a line that it extends.
        """
        lines = self.text.split("\n") if self.text else []
        if not lines:
            return Note(tuple(dict.fromkeys(self.tags + other.tags)), other.text)
        for line in filter(str.strip, other.text.split("\n")):
            if any(
                _starts_with_words(existing, line)
                or (
                    line in previous_lines
                    and fuzz.ratio(existing, line) >= _MIN_REWORDING_SIMILARITY
                )
                for existing in lines
            ):
                continue
            index = next(
                (
                    index
                    for index, existing in enumerate(lines)
                    if existing and _starts_with_words(line, existing)
                ),
                len(lines),
            )
            lines[index : index + 1] = [line]
        return Note(tuple(dict.fromkeys(self.tags + other.tags)), "\n".join(lines))

    def subtract(self, other: Note) -> Note:
        """Remove the tags and lines that `other` has."""
        lines = (line for line in self.text.split("\n") if line not in other.text.split("\n"))
        return Note(tuple(tag for tag in self.tags if tag not in other.tags), "\n".join(lines))


def _starts_with_words(line: str, prefix: str) -> bool:
    """Test whether `line` starts with `prefix`, followed by a word boundary."""
    prefix = prefix.strip()
    return line.strip().startswith(prefix) and not line.strip()[len(prefix) :][:1].isalnum()


@dataclass(frozen=True)
class NoteImportSummary:
    """The outcome of an import. Each row with a note is counted once."""

    added_count: int
    unchanged_count: int
    unmatched_count: int

    def __str__(self) -> str:
        summary = f"Notes added to {self.added_count} row{'s' * (self.added_count != 1)}."
        if self.unchanged_count:
            summary += f" Already here: {self.unchanged_count}."
        if self.unmatched_count:
            summary += (
                f" For rows that are not in this set: {self.unmatched_count}. "
                "Those are kept, and are in the export of all rows."
            )
        return summary


class Notebook:
    """The notes on one data set's rows, in a database that several sessions may write."""

    def __init__(self, file: Path, collection: str) -> None:
        """Select the notes in `file` that belong to the data set named `collection`."""
        self._file = file
        self._collection = collection

    def read(self, records: Sequence[Record] = ()) -> dict[str, Note]:
        """Read the notes, by `Record.key`.

        Release 0.1.0 keyed a note by its row number, or by its file regardless of the time span.
        Such a note is migrated to the one of `records` that now has that id.
        """
        with self._open_transaction() as database:
            notes = self._read_notes(database)
            unmatched_keys = notes.keys() - {record.key for record in records}
            for record in records if unmatched_keys else ():
                legacy_key = record.id.partition("#t=")[0]
                if legacy_key in unmatched_keys and legacy_key in notes:
                    notes[record.key] = notes.get(record.key, Note()).merge(notes.pop(legacy_key))
                    self._write_notes(database, {legacy_key: Note(), record.key: notes[record.key]})
            return notes

    def edit(self, key: str, original: Note, edited: Note) -> None:
        """Apply the change from `original` to `edited`, and preserve concurrent additions."""
        with self._open_transaction() as database:
            concurrent_changes = self._read_notes(database).get(key, Note()).subtract(original)
            merged = concurrent_changes.merge(edited) if concurrent_changes != Note() else edited
            self._write_notes(database, {key: merged})
            lines = [(self._collection, key, line) for line in original.text.split("\n") if line]
            database.executemany("REPLACE INTO earlier_lines VALUES (?, ?, ?)", lines)

    def export(self, records: Sequence[Record], *, include_unmatched: bool = False) -> bytes:
        """Encode `records` as CSV, with their tags and notes.

        Args:
            include_unmatched: Whether to append the notes that match none of `records`.
        """
        notes, rows = self.read(records), []
        for record in records:
            cells = build_record_row(record)
            leading_cells = [*cells.items()][: [*cells].index(COLUMN_BEFORE_TAGS) + 1]
            note_cells = _build_note_cells(notes.get(record.key, Note()))
            table_cells = rename_reserved_columns(record.columns, note_cells)
            rows.append(dict(leading_cells) | note_cells | cells | table_cells)
        if include_unmatched:
            unmatched_keys = sorted(notes.keys() - {record.key for record in records})
            rows += [{ID_COLUMN: key} | _build_note_cells(notes[key]) for key in unmatched_keys]
        return encode_spreadsheet(rows)

    def import_table(self, content: bytes, records: Sequence[Record]) -> NoteImportSummary:
        """Merge a table's `tags` and `note` columns into the notes, in one transaction."""
        imported_notes = _parse_notes_table(content, records)
        record_keys = {record.key for record in records}
        self.read(records)  # Migrates legacy keys.
        with self._open_transaction() as database:
            notes, changed_notes = self._read_notes(database), {}
            for key, note in imported_notes.items():
                query = "SELECT line FROM earlier_lines WHERE collection = ? AND id = ?"
                previous_lines = {
                    line for (line,) in database.execute(query, [self._collection, key])
                }
                if (merged := notes.get(key, Note()).merge(note, previous_lines)) != notes.get(key):
                    changed_notes[key] = merged
            self._write_notes(database, changed_notes)
        added_count = len(changed_notes.keys() & record_keys)
        unmatched_count = len(imported_notes.keys() - record_keys)
        return NoteImportSummary(
            added_count, len(imported_notes) - added_count - unmatched_count, unmatched_count
        )

    def _read_notes(self, database: sqlite3.Connection) -> dict[str, Note]:
        rows = database.execute(
            "SELECT id, tags, note FROM notes WHERE collection = ?", [self._collection]
        )
        return {key: Note.parse(tags, text) for key, tags, text in rows}

    def _write_notes(self, database: sqlite3.Connection, notes: Mapping[str, Note]) -> None:
        rows = [
            (self._collection, key, TAG_SEPARATOR.join(note.tags), note.text)
            for key, note in notes.items()
        ]
        database.executemany("REPLACE INTO notes VALUES (?, ?, ?, ?)", rows)
        database.execute("DELETE FROM notes WHERE tags = '' AND note = ''")

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                # Take the write lock now, so that no session writes between our read and write.
                database.execute("BEGIN IMMEDIATE")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise ResourceUnavailableError(
                        f"The notes in {self._file} have format {version}, which needs a newer "
                        "mswohhf. Upgrade mswohhf."
                    )
                for statement in NOTES_TABLES:
                    database.execute(statement)
                if version == 0:
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise ResourceUnavailableError(
                f"The notes in {self._file} cannot be used: {error}. "
                "Check that the file is a writable notes database."
            ) from error


def _build_note_cells(note: Note) -> dict[str, object]:
    return {TAGS_COLUMN: TAG_SEPARATOR.join(note.tags), NOTE_COLUMN: note.text}


def _parse_notes_table(content: bytes, records: Sequence[Record]) -> dict[str, Note]:
    """Parse notes by key. A row whose id is its number is matched by text: rows can move."""
    records_by_id, counts = {record.id: record for record in records}, Counter[str]()
    has_content_keys = any(record.content_key for record in records)
    notes: dict[str, Note] = {}
    for row in parse_table(content, (TAGS_COLUMN, NOTE_COLUMN), (ID_COLUMN,)):
        row_id, tags, text, row_text = (
            unescape_formula(row.cells.get(column, ""))
            for column in (ID_COLUMN, TAGS_COLUMN, NOTE_COLUMN, TEXT_COLUMN)
        )
        if row.error or ((tags or text) and not row_id):
            raise InputError(f"Row {row.number}: {row.error or 'it lacks an id'}.")
        key = records_by_id[row_id].key if row_id in records_by_id else row_id
        if has_content_keys and row_text and _ROW_NUMBER_ID.fullmatch(row_id):
            counts[text_key := compute_content_key(row_text)] += 1
            # In a partial export, the text alone does not distinguish duplicate rows.
            if (
                row_id not in records_by_id
                or records_by_id[row_id].hypothesis != row_text
                or counts[text_key] > 1
            ):
                key = text_key + f" ({counts[text_key]})" * (counts[text_key] > 1)
        if tags or text:
            notes[key] = notes.get(key, Note()).merge(Note.parse(tags, text))
    return notes

"""The journal of a batch's finished rows, from which an interrupted batch resumes."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from mswohhf.core.errors import RunFileError, UnwritablePathError
from mswohhf.serialization.run import JOURNAL_APPLICATION_ID, JOURNAL_TABLE
from mswohhf.workbench.record_conversion import decode_record, encode_record
from mswohhf.workbench.records import Record
from mswohhf.workbench.run_file import compute_checksum, read_application_id


class Journal:
    """An SQLite file of records and serialized analyses, by cache key."""

    def __init__(self, file: Path) -> None:
        self._file = file
        if (
            file.exists()
            and file.stat().st_size
            and read_application_id(file) != JOURNAL_APPLICATION_ID
        ):
            raise RunFileError(
                f"{file} already exists, and is not an unfinished run. Move it away."
            )

    def read_records(self) -> dict[str, Record]:
        """Read the records, by cache key. Invalid rows are skipped, and so are analyzed again."""
        records = {}
        try:
            with self._connect() as database:
                for key, record_json, analysis, crc in database.execute("SELECT * FROM rows"):
                    if crc == compute_checksum(record_json, analysis):
                        with suppress(msgspec.DecodeError):
                            records[key] = decode_record(record_json)
        except (UnwritablePathError, TypeError) as error:
            if isinstance(error.__cause__, OSError | sqlite3.OperationalError):
                raise
            self.delete_file()
            return {}
        return records

    def add_rows(self, rows: Iterable[tuple[Record, bytes]]) -> None:
        """Write records, each with its serialized analysis, in one transaction."""
        with self._connect() as database:
            for record, analysis in rows:
                record_json = encode_record(record)
                crc = compute_checksum(record_json, analysis)
                row = record.cache_key, record_json, analysis, crc
                database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", row)

    def read_serialized_analysis(self, cache_key: str) -> bytes:
        """Read one serialized analysis."""
        query = "SELECT packed FROM rows WHERE work = ?"
        with self._connect() as database:
            for (analysis,) in database.execute(query, [cache_key]):
                return bytes(analysis)
        raise RunFileError(f"Another batch has modified {self._file}. Start this batch again.")

    def delete_rows(self, cache_keys: Iterable[str]) -> None:
        """Erase rows from a journal that several batches share. Delete the file if it is empty."""
        with self._connect() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.executemany("DELETE FROM rows WHERE work = ?", ([key] for key in cache_keys))
            is_empty = not database.execute("SELECT 1 FROM rows").fetchone()
        if is_empty:
            self.delete_file()

    def delete_file(self) -> None:
        """Delete the journal, if it exists."""
        self._file.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                if not self._file.stat().st_size:
                    application_id = int.from_bytes(JOURNAL_APPLICATION_ID)
                    database.execute(f"PRAGMA application_id = {application_id}")
                database.execute(JOURNAL_TABLE)
                yield database
        except (OSError, sqlite3.Error) as error:
            raise UnwritablePathError(f"{self._file} cannot be written ({error}).") from error

"""Reading and writing run files. `serialization/run.py` has their schema."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.errors import RunFileError, UnwritablePathError
from mswohhf.core.paths import write_atomically
from mswohhf.serialization.run import (
    FORMAT_VERSION,
    RUN_APPLICATION_ID,
    RUN_TABLES,
    RunMetadataSchema,
)
from mswohhf.workbench.record_conversion import decode_records, encode_records
from mswohhf.workbench.run import RowFailure, Run, RunSettings

SQLITE_MAGIC = b"SQLite format 3\0"
_MAX_IN_MEMORY_BYTES = 64 * MEGABYTE
"""A larger run's analyses stay on disk, and each checksum is verified when it is read."""


@dataclass(frozen=True)
class RunMetadata:
    """The fields of a saved `Run` that can be read without decoding its records."""

    name: str
    settings: RunSettings
    failures: Sequence[RowFailure]
    inputs: Mapping[str, str]
    row_count: int


def read_application_id(path: Path) -> bytes | None:
    """Read the `application_id` of an SQLite file. Return None for any other path."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(72)
    return header[68:] if header.startswith(SQLITE_MAGIC) else None


def is_run_file(path: Path) -> bool:
    """Return whether `path` has the header of a run file."""
    return read_application_id(path) == RUN_APPLICATION_ID


def load(path: str | os.PathLike[str], title: str | None = None, *, whole: bool = False) -> Run:
    """Open a saved run. No model is loaded.

    Args:
        title: The run's label in tables, figures and errors. By default, the file's name.
        whole: Whether to read the analyses into memory even if the file is large.

    Raises:
        RunFileError: The file is missing or corrupt, exceeds a limit, or has a newer format.
    """
    path = Path(path).expanduser()
    display_name = title or str(path)
    with _translate_read_errors(display_name), closing(_connect(path, display_name)) as database:
        ((metadata_json, records_json, crc),) = database.execute("SELECT * FROM run")
        _verify_checksum(crc, metadata_json, records_json)
        metadata = _decode_metadata(metadata_json)
        if metadata.row_count > (max_rows := get_limits().max_run_rows):
            raise RunFileError(
                f"The run {display_name} has more than {max_rows:,} rows, the limit."
            )
        records = decode_records(records_json)
        stored_keys = {key for (key,) in database.execute("SELECT work FROM analyses")}
        record_keys = {record.cache_key for record in records}
        if len(records) != metadata.row_count or not record_keys <= stored_keys:
            raise ValueError("rows are missing")
        read_analysis: Callable[[str], bytes] = partial(
            _read_analysis, path.resolve(), display_name
        )
        if whole or path.stat().st_size <= _MAX_IN_MEMORY_BYTES:
            analyses = {
                key: _verify_checksum(crc, key.encode(), content)
                for key, content, crc in database.execute("SELECT * FROM analyses")
            }
            if analyses.keys() != stored_keys:
                raise ValueError("rows are missing")
            read_analysis = analyses.__getitem__
    return Run(
        name=metadata.name,
        settings=metadata.settings,
        records=records,
        failures=metadata.failures,
        inputs=metadata.inputs,
        title=title or path.stem,
        read_serialized_analysis=read_analysis,
    )


def read_run_metadata(path: Path) -> RunMetadata:
    """Read a run's metadata, without its records."""
    with _translate_read_errors(path.name), closing(_connect(path, path.name)) as database:
        ((metadata_json,),) = database.execute("SELECT about FROM run")
        return _decode_metadata(metadata_json)


def check_output_path(path: Path) -> None:
    """Verify that `path` is absent, empty, or a run in a format that this version writes.

    Call it before analyzing, so that a bad path fails early. No other file is ever overwritten.
    """
    try:
        if path.exists() and not (
            is_run_file(path) or (path.is_file() and not path.stat().st_size)
        ):
            raise RunFileError(f"{path} already exists, and is not a run. Choose another name.")
        if is_run_file(path):
            _check_version(path, str(path))
    except OSError as error:
        raise UnwritablePathError(f"{path} cannot be written ({error.strerror}).") from error


def save(run: Run, path: str | os.PathLike[str]) -> None:
    """Write `run` to `path` atomically.

    Raises:
        RunFileError: `path` is another kind of file, or `run` has no analyses or is too large.
        UnwritablePathError: The file cannot be written.
    """
    check_output_path(path := Path(path).expanduser())
    if run.read_serialized_analysis is None:
        raise RunFileError(
            f"{run.title} holds scores, and no analyses to save. Export its rows instead."
        )
    metadata_json = _encode_metadata(run)
    records_json = encode_records(run.records)
    try:
        with (
            write_atomically(path.resolve()) as temporary_path,
            closing(sqlite3.connect(temporary_path)) as database,
        ):
            database.execute(f"PRAGMA application_id = {int.from_bytes(RUN_APPLICATION_ID)}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.executescript(";".join(RUN_TABLES))
            with database:
                crc = compute_checksum(metadata_json, records_json)
                database.execute(
                    "INSERT INTO run VALUES (?, ?, ?)", [metadata_json, records_json, crc]
                )
                for key in dict.fromkeys(record.cache_key for record in run.records):
                    content = run.read_serialized_analysis(key)
                    row = key, content, compute_checksum(key.encode(), content)
                    database.execute("INSERT INTO analyses VALUES (?, ?, ?)", row)
            _check_size(temporary_path, str(path))
    except (OSError, sqlite3.Error) as error:
        raise UnwritablePathError(f"{path} cannot be written ({error}).") from error


def compute_checksum(prefix: bytes, content: bytes) -> int:
    """Compute the CRC-32 of `prefix + content`."""
    return zlib.crc32(content, zlib.crc32(prefix))


def _verify_checksum(crc: int, prefix: bytes, content: bytes) -> bytes:
    if crc != compute_checksum(prefix, content):
        raise ValueError("a checksum does not match")
    return content


def _encode_metadata(run: Run) -> bytes:
    schema = RunMetadataSchema(
        name=run.name,
        settings=run.settings.to_schema(),
        failures=tuple(failure.to_schema() for failure in run.failures),
        inputs=dict(run.inputs),
        rows=len(run.records),
    )
    return msgspec.json.encode(schema)


def _decode_metadata(metadata_json: bytes) -> RunMetadata:
    schema = msgspec.json.decode(metadata_json, type=RunMetadataSchema)
    return RunMetadata(
        name=schema.name,
        settings=RunSettings.from_schema(schema.settings),
        failures=[*map(RowFailure.from_schema, schema.failures)],
        inputs=schema.inputs,
        row_count=schema.rows,
    )


def _read_analysis(path: Path, display_name: str, cache_key: str) -> bytes:
    """Read one serialized analysis. The file is closed again: Windows cannot replace it if open."""
    query = "SELECT packed, crc FROM analyses WHERE work = ?"
    with _translate_read_errors(display_name), closing(_connect(path, display_name)) as database:
        for content, crc in database.execute(query, [cache_key]):
            return _verify_checksum(crc, cache_key.encode(), content)
    raise RunFileError(
        f"The run {display_name} has been replaced since it was opened. Open it again."
    )


def _connect(path: Path, display_name: str) -> sqlite3.Connection:
    """Open a run file read-only, after validating its size, version and tables."""
    if not path.exists():
        has_journal = path.with_name(f"{path.name}.partial").exists()
        remedy = " It was interrupted: repeat the same command to resume it." * has_journal
        raise RunFileError(f"There is no run {display_name}.{remedy}")
    _check_size(path, display_name)
    if not is_run_file(path):
        raise RunFileError(
            f"{display_name} is not a saved run, or is damaged. `analyze --save` makes one."
        )
    _check_version(path, display_name)
    database = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
    try:
        # A view or a trigger in an untrusted file would execute when its tables are read.
        statements = database.execute("SELECT sql FROM sqlite_schema")
        if tuple(sql for (sql,) in statements if sql) != RUN_TABLES:
            raise ValueError("its tables do not match the schema of a run")
    except BaseException:
        database.close()
        raise
    return database


def _check_size(path: Path, display_name: str) -> None:
    if path.stat().st_size > (max_bytes := get_limits().max_run_bytes):
        raise RunFileError(
            f"The run {display_name} is larger than {max_bytes // MEGABYTE:,} MB, the limit."
        )


def _check_version(path: Path, display_name: str) -> None:
    with path.open("rb") as file:
        version = int.from_bytes(file.read(64)[60:])
    if version > FORMAT_VERSION:
        raise RunFileError(
            f"The run {display_name} has format {version}, which needs a newer mswohhf. "
            "Upgrade mswohhf."
        )


@contextmanager
def _translate_read_errors(display_name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunFileError(f"The run {display_name} cannot be read: {error.strerror}.") from error
    except (sqlite3.Error, ValueError, TypeError, AttributeError) as error:
        raise RunFileError(f"The run {display_name} is damaged ({error}).") from error

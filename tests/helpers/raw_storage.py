"""Readers for the stored formats that bypass mswohhf, so that tests see the keys on disk."""

import json
import sqlite3
import zipfile
import zlib
from compression import zstd
from contextlib import closing

import msgspec
import numpy as np
from safetensors import safe_open


def read_database(path):
    """Return the pragmas, the table definitions and each table's rows of an SQLite file."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        tables = dict(database.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'"))
        pragmas = {
            name: database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        }
        rows = {name: sorted(database.execute(f"SELECT * FROM {name}")) for name in tables}
    return {"pragmas": pragmas, "tables": tables, "rows": rows}


def read_run(path):
    """Return the decoded content of a run, after verifying its checksums."""
    content = read_database(path)
    rows = content.pop("rows")
    ((about, records, checksum),) = rows["run"]
    assert checksum == zlib.crc32(about + records)
    assert all(crc == zlib.crc32(key.encode() + packed) for key, packed, crc in rows["analyses"])
    return content | {
        "about": json.loads(about),
        "records": json.loads(records),
        "analyses": {key: decode_analysis(packed) for key, packed, _ in rows["analyses"]},
    }


def decode_analysis(packed):
    """Decode one `analyses.packed` value into dictionaries, lists and NumPy arrays."""

    def decode_array(extension_code, content):
        assert extension_code == 1
        dtype, shape, values = msgspec.msgpack.decode(content)
        return np.frombuffer(values, dtype).reshape(shape)

    return msgspec.msgpack.decode(zstd.decompress(packed), ext_hook=decode_array)


def read_lesson_set(path):
    """Return the members of a lesson set's zip archive by name, with the manifest decoded."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return members | {"lesson.json": json.loads(members["lesson.json"])}


def read_tensor_layout(path):
    """Return the dtype and the shape of each tensor in a safetensors file, by key."""
    with safe_open(path, "np") as file:
        slices = {key: file.get_slice(key) for key in sorted(file.keys())}
        return {key: f"{value.get_dtype()} {value.get_shape()}" for key, value in slices.items()}


def format_content(content):
    """Return decoded content as JSON text, whose comparison includes key order and types."""

    def encode_value(value):
        if isinstance(value, np.ndarray):
            return f"{value.dtype.str} {value.shape} {value.ravel().tolist()}"
        return repr(value)

    return json.dumps(content, default=encode_value, indent=1)

"""The schema of a run file, and of the journal of an interrupted run. Both are SQLite databases.

docs/workbench.md describes the format, and `analysis.py` has the schema of the column `packed`.
"""

from mswohhf.serialization.base import Schema

FORMAT_VERSION = 1
"""The run file's `user_version`."""
RUN_APPLICATION_ID = b"MSWR"
RUN_TABLES = (
    "CREATE TABLE run (about BLOB, records BLOB, crc INTEGER)",
    "CREATE TABLE analyses (work TEXT PRIMARY KEY, packed BLOB, crc INTEGER)",
)
"""`about` is a `RunMetadataSchema` and `records` a list of `RecordSchema`, both as JSON."""
JOURNAL_APPLICATION_ID = b"MSWJ"
JOURNAL_TABLE = "CREATE TABLE IF NOT EXISTS rows (work PRIMARY KEY, record, packed, crc)"
"""`record` is a `RecordSchema` as JSON."""


class SettingsSchema(Schema):
    """Also a part of the JSON output."""

    recognisers: tuple[str, ...]
    mswom: str
    modalities: tuple[str, ...]
    checkpoint: str
    checkpoint_sha256: str
    made_by: str


class RowFailureSchema(Schema):
    """Also a part of the JSON output."""

    id: str
    error: str
    recogniser: str


class RunMetadataSchema(Schema):
    name: str
    settings: SettingsSchema
    failures: tuple[RowFailureSchema, ...]
    inputs: dict[str, str]
    rows: int


class EditSchema(Schema):
    start: int
    stop: int
    words: tuple[str, ...]


class WordErrorSchema(Schema, array_like=True):
    said: str
    heard: str
    touches_sentiment: bool
    repaired: bool


class RecordSchema(Schema):
    id: str
    heard: str
    score: float
    uncorrected_score: float
    corrections: tuple[EditSchema, ...]
    label: float | None
    reference: str | None
    true_text_score: float | None
    words_score: float | None
    clip_score: float | None
    columns: dict[str, str]
    recogniser: str
    file: str | None
    sha256: str | None
    start: float | None
    end: float | None
    content_key: str | None
    work: str
    trained_on: bool
    lacks_a_model: bool
    corrected: str
    words: int
    true_words: int
    word_errors: int
    lost_negation: bool
    lost_sentiment_word: bool
    mishearings: tuple[WordErrorSchema, ...]
    plain_texts: str

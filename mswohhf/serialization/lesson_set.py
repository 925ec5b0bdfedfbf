"""The schema of a lesson set: a zip with a JSON manifest and one member for each clip.

A manifest may be written by hand, so most keys have defaults. The defaults are part of the format.
"""

import msgspec

from mswohhf.serialization.base import Schema

FORMAT_VERSION = 1
MANIFEST_MEMBER = "lesson.json"
CLIP_MEMBER = "clips/{number}"
"""`number` is the entry's position, from 1."""


class DegradationSchema(Schema):
    """Also a part of the JSON output."""

    snr_db: float | None = None
    telephone: bool = False
    reverb_seconds: float = 0.0
    opus_kbps: int | None = None
    babble_db: float | None = None
    muffle_hz: float | None = None
    dropout: tuple[float, float] | None = None
    reverb_share: float = 0.5


class CueSchema(Schema, array_like=True):
    start: float
    end: float
    text: str


class TakeSchema(Schema):
    name: str
    media: bytes | None = None
    """Empty if the entry has a clip in the zip, and otherwise null."""
    text: str | None = None
    asr: str = "whisper"
    degradation: DegradationSchema = msgspec.field(default_factory=DegradationSchema)
    said: str | None = None
    synthetic: bool = False
    title: str | None = None
    cues: tuple[CueSchema, ...] = ()
    checkpoint: str | None = None
    """Written as null and ignored when read, so that a set cannot select a checkpoint."""


class EntrySchema(Schema):
    take: TakeSchema
    question: str = ""


class ManifestHeader(msgspec.Struct):
    """The key that every version has. It is decoded first, and selects the schema."""

    format_version: int


class ManifestSchema(Schema):
    format_version: int
    title: str = "My lesson"
    entries: tuple[EntrySchema, ...] = ()

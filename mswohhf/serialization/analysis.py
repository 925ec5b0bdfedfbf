"""The schema of one analysis in a run, and its encoding: MessagePack under Zstandard.

Nothing is pickled. The format's version is `run.FORMAT_VERSION`. Times are in seconds.
"""

from compression import zstd
from typing import Literal

import msgspec
import numpy as np

from mswohhf.serialization.base import ModalityValue, Schema

_ARRAY_EXTENSION_CODE = 1
_ARRAY_DTYPES = ("<f2", "<f4", "<f8", "|u1")


class RivalSchema(Schema, array_like=True):
    heard: str
    other: str
    odds: float


class WordSchema(Schema):
    text: str
    start: float | None
    end: float | None
    certainty: float | None
    alternatives: tuple[tuple[str, float], ...]
    rivals: tuple[RivalSchema, ...]
    letters: np.ndarray | None
    edited: bool


class SoundSchema(Schema):
    start: float
    end: float
    waveform: np.ndarray
    tokens: np.ndarray
    tokens_start: float


class FramesSchema(Schema):
    times: np.ndarray
    values: np.ndarray
    thumbnails: tuple[np.ndarray, ...]


class SegmentSchema(Schema):
    words: tuple[WordSchema, ...]
    recogniser: str | None
    sound: SoundSchema | None
    audio: FramesSchema | None
    video: FramesSchema | None
    speaker: str | None
    spelt_by_ear: bool
    edited_from: str | None


class CandidateSchema(Schema):
    """Also a part of the JSON output."""

    text: str
    context: float
    sound: float | None
    likeness: float | None
    weight: float
    second_reading: bool


class DoubtSchema(Schema):
    """Also a part of the JSON output."""

    start: int
    stop: int
    candidates: tuple[CandidateSchema, ...]
    gate: float
    mask_share: float
    confidence: float | None
    corrected: bool
    use: Literal["blended", "rewritten", "unused"]
    accepted: bool | None
    learnt_blend: bool


class FindingsSchema(Schema):
    doubts: tuple[DoubtSchema, ...]
    suspicion: tuple[float, ...]


class InternalsSchema(Schema):
    words: tuple[str, ...]
    audio_times: np.ndarray
    video_times: np.ndarray
    gathered: np.ndarray
    handed: np.ndarray
    word_attention: np.ndarray
    av_attention: np.ndarray
    feature_weights: np.ndarray
    usual_weights: np.ndarray | None
    tone: np.ndarray | None
    expression: np.ndarray | None
    guided: bool


class SegmentAnalysisSchema(Schema):
    score: float
    uncorrected_score: float
    shown_score: float
    modalities: tuple[ModalityValue, ...]
    findings: FindingsSchema
    source: SegmentSchema
    internals: InternalsSchema | None
    """None if the sentiment model reports no internals."""


class AnalysisSchema(Schema):
    id: str
    transcript: str
    recogniser: str | None
    mswom: str
    segments: tuple[SegmentAnalysisSchema, ...]
    notes: tuple[str, ...]


class OpinionSchema(Schema):
    action: Literal["left", "doubted", "corrected"]
    reason: str
    choice: str | None
    confidence: float | None


class LadderSchema(Schema):
    start: int
    stop: int
    heard: str
    opinions: dict[str, OpinionSchema]
    scores: dict[str, float]


class RemovalSchema(Schema):
    """Also a part of the JSON output."""

    frames: tuple[int, ...]
    attended: float
    others: tuple[float, ...]


class EffectsSchema(Schema):
    """Also a part of the JSON output."""

    score: float
    without_word: tuple[tuple[str, float], ...]
    without_modality: dict[ModalityValue, float]
    parts: dict[ModalityValue, float]
    without_frames: dict[ModalityValue, RemovalSchema]


class AnalysisBundleSchema(Schema):
    """The top-level object: the content of the column `analyses.packed`."""

    analysis: AnalysisSchema
    ladders: tuple[tuple[LadderSchema, ...], ...]
    effects: tuple[EffectsSchema, ...]


def encode_bundle(bundle: AnalysisBundleSchema) -> bytes:
    """Encode and compress `bundle`."""
    return zstd.compress(msgspec.msgpack.encode(bundle, enc_hook=_encode_numpy))


def decode_bundle(content: bytes | memoryview, max_bytes: int) -> AnalysisBundleSchema:
    """Decompress and decode the result of `encode_bundle`. Arrays of float16 become float32.

    Raises:
        ValueError: If `content` does not match the schema, or decompresses to over `max_bytes`.
    """
    try:
        message = zstd.ZstdDecompressor().decompress(content, max_bytes)
        return msgspec.msgpack.decode(
            message, type=AnalysisBundleSchema, ext_hook=_decode_array, dec_hook=_require_array
        )
    except (zstd.ZstdError, msgspec.DecodeError, TypeError) as error:
        raise ValueError(error) from error


def _encode_numpy(value: np.ndarray | np.generic) -> object:
    if isinstance(value, np.generic):
        return value.item()
    fields = value.dtype.str, value.shape, value.tobytes()
    return msgspec.msgpack.Ext(_ARRAY_EXTENSION_CODE, msgspec.msgpack.encode(fields))


def _decode_array(code: int, content: memoryview) -> np.ndarray:
    dtype, shape, buffer = msgspec.msgpack.decode(content, type=tuple[str, tuple[int, ...], bytes])
    if code != _ARRAY_EXTENSION_CODE or dtype not in _ARRAY_DTYPES:
        raise ValueError(f"unsupported array: extension code {code}, dtype {dtype}")
    return np.frombuffer(buffer, dtype).reshape(shape).astype("<f4" if dtype == "<f2" else dtype)


def _require_array(_: type, value: object) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"Expected an array, got {type(value).__name__}")
    return value

"""The schemas of the JSON that `analyze`, `errors` and `compare` print.

docs/usage.md and docs/workbench.md describe the keys. The output has no version key: a key may be
added, but none is renamed or removed. Where an object has the same keys as in a run file, its
schema is shared.
"""

from typing import Any

import msgspec

from mswohhf.serialization.analysis import DoubtSchema
from mswohhf.serialization.base import Schema
from mswohhf.serialization.run import RowFailureSchema, SettingsSchema

_DECIMALS = 3


class WordJson(Schema):
    text: str
    start: float | None
    end: float | None
    certainty: float | None
    edited: bool
    corrected: str | None
    confidence: float | None
    doubted: bool


class SegmentJson(Schema):
    start: float | None
    end: float | None
    score: float
    uncorrected_score: float
    modalities: tuple[str, ...]
    edited_from: str | None
    words: list[WordJson]
    doubts: list[DoubtSchema]


class AnalysisJson(Schema):
    id: str
    score: float
    uncorrected_score: float
    sentiment: str
    transcript: str
    edited_transcript: str | None
    corrected_transcript: str
    recogniser: str | None
    mswom: str
    modalities: tuple[str, ...]
    notes: tuple[str, ...]
    segments: list[SegmentJson]


class FailureJson(Schema):
    id: str
    error: str


class LadderStepJson(Schema):
    mswom: str
    action: str
    reason: str
    choice: str | None
    confidence: float | None
    score: float


class LadderJson(Schema):
    start: int
    stop: int
    heard: str
    steps: list[LadderStepJson]


class EstimateJson(Schema):
    value: float
    interval: tuple[float, float] | None


class CauseJson(Schema):
    name: str
    rows: int
    share: float | None
    added: float | None


class SliceJson(Schema):
    name: str
    rows: int
    metrics: dict[str, EstimateJson]


class ConfusionJson(Schema):
    said: str
    heard: str
    times: int
    repaired: int
    moved: float | None
    cost: float | None
    cost_corrected: float | None


class ErrorReportJson(Schema):
    """The output of `errors --json`, for one recognizer."""

    rows: int
    settings: SettingsSchema
    metrics: dict[str, EstimateJson]
    causes: list[CauseJson]
    slices: dict[str, list[SliceJson]]
    confusions: list[ConfusionJson]
    largest_errors: list[dict[str, object]]
    """Rows with the columns of the CSV export."""
    failures: list[RowFailureSchema]


class DifferenceJson(Schema):
    a: float
    b: float
    difference: float
    interval: tuple[float, float] | None
    p: float | None


class ComparisonSliceJson(Schema):
    rows: int
    metrics: dict[str, DifferenceJson]


class PredictionJson(Schema):
    score: float
    transcript: str
    corrected: str


class PredictionPairJson(Schema):
    id: str
    label: float | None
    reference: str | None
    a: PredictionJson
    b: PredictionJson


class ComparisonJson(Schema):
    """The output of `compare --json`."""

    rows: int
    metrics: dict[str, DifferenceJson]
    a: str
    b: str
    labelled: int
    only_a: int
    only_b: int
    resampled: dict[str, int]
    slices: dict[str, dict[str, ComparisonSliceJson]]
    most_different: list[PredictionPairJson]


def to_rounded_builtins(value: object) -> Any:
    """Convert a schema to dictionaries and lists, and round every float to three decimals."""
    if isinstance(value, Schema):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: to_rounded_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_rounded_builtins(item) for item in value]
    # Adding zero turns -0.0 into 0.0.
    return round(value, _DECIMALS) + 0.0 if isinstance(value, float) else value

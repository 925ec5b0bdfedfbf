"""The JSON lines of `results/*.jsonl`, `evaluate --json` and `evaluate --behaviour --json`."""

from mswohhf.serialization.base import Schema
from mswohhf.serialization.checkpoint import MetricsSchema


class CorrectionCountsSchema(Schema):
    true_words: int
    word_errors: int
    heard_words: int
    changed_words: int
    sentiment_errors: int
    fixes: int
    lost_negations: int
    restored_negations: int
    corrections: int
    exact: int
    breaks: int


class EvaluationSchema(Schema):
    name: str
    checkpoint: str
    mswom: str
    rows: int
    modalities: dict[str, int]
    trained_on: int
    metrics: MetricsSchema
    intervals: tuple[MetricsSchema, MetricsSchema]
    uncorrected_mae: float
    corrections: CorrectionCountsSchema | None
    calibration: list[tuple[float, bool]]
    predictions: dict[str, tuple[float, float, list[tuple[int, int, str]]]]
    against_full: tuple[float, ...] = ()
    against_uncorrected: tuple[float, ...] = ()
    mae_by_seed: tuple[float, ...] = ()
    is_labelled: bool = True


class BehaviorFailureSchema(Schema):
    text: str
    score: float
    expected: str


class CapabilitySchema(Schema):
    capability: str
    mswom: str
    cases: int
    passed: int
    pass_rate: float
    failures: list[BehaviorFailureSchema]

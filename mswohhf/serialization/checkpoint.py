"""The schema of `checkpoint.json`, and its migration from format 1.

The keys that determine a checkpoint's behavior are required, and validated strictly. The others
only record how it was trained, and are optional. Of those, `recipe` and `trained_with` are read as
they were stored, because their keys change with the training code.
"""

import json
from typing import Any, Literal

import msgspec

from mswohhf.serialization.base import ModalityValue, Schema, to_builtins

FORMAT_VERSION = 2
_V1_RETAINED_FILES = ("network.safetensors", "usual_weights.safetensors")
_V1_DERIVED_KEYS = ("d_voice", "d_face")
"""Keys of format 1's `dimensions` whose values are now computed from the others."""


class CheckpointHeader(msgspec.Struct):
    """The keys that every version has. They are decoded first, and select the schema."""

    format_version: int
    feature_version: int


class MetricsSchema(Schema):
    has0_accuracy: float | None
    has0_f1: float | None
    non0_accuracy: float | None
    non0_f1: float | None
    mae: float
    correlation: float | None


class DimensionsSchema(Schema):
    language_model: str
    text_encoder: str
    text_layers: int
    adapted_layers: int
    adapter_rank: int
    voice_encoder: Literal["parakeet", "wav2vec2"]
    by_moment: bool
    d_video: int
    d_audio: int
    d_av: int
    d_model: int
    lstm_layers: int
    heads: int
    kernel: int
    bottleneck_tokens: int
    temperature: float
    dropout: float


class StageSchema(Schema):
    epochs: int
    batch_size: int
    encoder_rate: float
    rate: float
    weight_decay: float
    squared_error: bool
    paper_mswom_share: float


class MixingSchema(Schema):
    text_dropout: float
    audio_dropout: float
    video_dropout: float
    uncorrected: float
    lent: float
    guide: float


class RecipeSchema(Schema):
    """The `recipe` that this version writes."""

    seed: int
    last_seed: int | None
    mswom: str
    keeps_corrector: bool
    sources: tuple[str, ...] | None
    text: StageSchema | None
    misheard: StageSchema | None
    fusion: StageSchema | None
    joint: StageSchema
    paper_mswom: StageSchema | None
    mixing: MixingSchema


class ProvenanceSchema(Schema):
    """The `trained_with` that this version writes."""

    source: str
    cpu: str | None
    instructions: str
    device: str
    precision: str
    threads: int
    processes: int
    python: str
    torch: str


class MixingSubset(msgspec.Struct, frozen=True):
    guide: float = 0.0


class RecipeSubset(msgspec.Struct):
    """The keys of any version's `recipe` that are read back. Other keys are ignored."""

    last_seed: int | None = None
    mixing: MixingSubset = MixingSubset()


class CheckpointSchema(Schema, kw_only=True):
    format_version: int
    feature_version: int
    made_by: str = ""
    files: dict[str, str]
    validation: dict[str, MetricsSchema] = msgspec.field(default_factory=dict)
    """Absent if training was interrupted during validation."""
    seed: int | None = None
    mswom: str
    modalities: tuple[ModalityValue, ...]
    dimensions: DimensionsSchema
    recipe: dict[str, Any] = msgspec.field(default_factory=dict)
    trained_with: dict[str, Any] = msgspec.field(default_factory=dict)
    """Absent in format 1."""
    data: dict[str, str] = msgspec.field(default_factory=dict)
    loss_curves: dict[str, list[float]] = msgspec.field(default_factory=dict)
    trained_on: dict[str, list[str]]


def encode_checkpoint(metadata: CheckpointSchema) -> str:
    """Encode `metadata` as JSON with one line per key. Indenting would give every id a line."""
    fields = to_builtins(metadata).items()
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def decode_checkpoint(document: object) -> CheckpointSchema:
    """Validate a parsed `checkpoint.json`, and migrate it if it has format 1.

    Raises:
        msgspec.ValidationError: If a key is unknown, is missing or has the wrong type.
    """
    if msgspec.convert(document, CheckpointHeader).format_version == 1:
        document = _migrate_v1(msgspec.convert(document, dict[str, Any]))
    metadata = msgspec.convert(document, CheckpointSchema)
    decode_recipe_subset(metadata)
    return metadata


def decode_recipe_subset(metadata: CheckpointSchema) -> RecipeSubset:
    """Read the keys of `metadata.recipe` that are used after training.

    Raises:
        msgspec.ValidationError: If one of them has the wrong type.
    """
    return msgspec.convert(metadata.recipe, RecipeSubset)


def _migrate_v1(document: dict[str, Any]) -> dict[str, Any]:
    """Rewrite a document of format 1 (release 0.1.0) with the keys of format 2.

    Format 1 always uses wav2vec2's audio features and the paper's fusion. Its corrector scored
    wav2vec2's characters and holds no user data, so it is dropped in favor of the shipped one.
    """
    files = {name: sha for name, sha in document["files"].items() if name in _V1_RETAINED_FILES}
    dimensions = {
        key: value for key, value in document["dimensions"].items() if key not in _V1_DERIVED_KEYS
    }
    return document | {
        "files": files,
        "dimensions": dimensions | {"voice_encoder": "wav2vec2", "by_moment": False},
    }

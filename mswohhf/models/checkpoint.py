"""Opening and writing checkpoints: directories of trained weights, with their metadata in JSON."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import CheckpointError
from mswohhf.core.paths import BUNDLE_DIRECTORY, compute_sha256, write_atomically
from mswohhf.core.segment import Modality
from mswohhf.features import FEATURE_VERSION, AudioEncoderName
from mswohhf.serialization.checkpoint import (
    FORMAT_VERSION,
    CheckpointHeader,
    CheckpointSchema,
    DimensionsSchema,
    MetricsSchema,
    decode_checkpoint,
    decode_recipe_subset,
    encode_checkpoint,
)

METADATA_FILE = "checkpoint.json"
NETWORK_FILE = "network.safetensors"
WEIGHT_STATISTICS_FILE = "usual_weights.safetensors"
SHIPPED_CHECKPOINT_DIRECTORY = BUNDLE_DIRECTORY / "checkpoints"


def list_shipped_checkpoints() -> list[str]:
    """List the names of the checkpoints that are installed with the package."""
    return sorted(
        file.parent.name for file in SHIPPED_CHECKPOINT_DIRECTORY.glob(f"*/{METADATA_FILE}")
    )


def hash_weight_files(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of every file in `directory` except the metadata, by file name."""
    files = (file for file in directory.iterdir() if file.name != METADATA_FILE and file.is_file())
    return {file.name: compute_sha256(file) for file in sorted(files)}


@dataclass(frozen=True)
class Checkpoint:
    """A directory of trained weights and its validated metadata. It holds no tensors."""

    directory: Path
    metadata: CheckpointSchema = field(repr=False)

    @property
    def name(self) -> str:
        """The argument with which `open` finds this checkpoint."""
        return (
            self.directory.name
            if self.directory.parent == SHIPPED_CHECKPOINT_DIRECTORY
            else str(self.directory)
        )

    @property
    def mswom(self) -> MethodName:
        """The correction method that it was trained for, and uses by default."""
        return self.metadata.mswom

    @property
    def dimensions(self) -> DimensionsSchema:
        """The stored hyperparameters. `ModelConfig.from_schema` converts them, and needs torch."""
        return self.metadata.dimensions

    @property
    def audio_encoder(self) -> AudioEncoderName:
        return self.dimensions.voice_encoder

    @property
    def modalities(self) -> tuple[Modality, ...]:
        """The modalities that it was trained on."""
        return self.metadata.modalities

    @property
    def file_hashes(self) -> dict[str, str]:
        """The SHA-256 of each weight file, by file name."""
        return self.metadata.files

    @property
    def training_ids(self) -> dict[str, list[str]]:
        """The ids of the rows that it was trained on, by data set."""
        return self.metadata.trained_on

    @property
    def all_training_ids(self) -> set[str]:
        return {row_id for row_ids in self.training_ids.values() for row_id in row_ids}

    @property
    def data_checksums(self) -> dict[str, str]:
        """The SHA-256 of the training data, by data set."""
        return self.metadata.data

    @property
    def validation_metrics(self) -> dict[str, MetricsSchema]:
        """Its metrics on MOSI's validation split, by transcript set. Empty after `adapt`."""
        return self.metadata.validation

    @property
    def loss_curves(self) -> dict[str, list[float]]:
        """The downsampled training loss, by stage."""
        return self.metadata.loss_curves

    @property
    def last_seed(self) -> int | None:
        """The value of `--last-seed` in training."""
        return decode_recipe_subset(self.metadata).last_seed

    @property
    def has_attention_supervision(self) -> bool:
        return bool(decode_recipe_subset(self.metadata).mixing.guide)

    @property
    def provenance(self) -> dict[str, object]:
        """The source hash, hardware and library versions of its training. Empty for format 1."""
        return self.metadata.trained_with

    def select_trained_modalities(
        self, requested_modalities: Collection[Modality]
    ) -> list[Modality]:
        """Select the requested modalities that it was trained on. Others would only add noise."""
        return [modality for modality in self.modalities if modality in requested_modalities]

    @classmethod
    def open(cls, name: str | Path = "default") -> Checkpoint:
        """Read a checkpoint's metadata, and verify the checksums of its files.

        Args:
            name: The name of a shipped checkpoint, or the path of a checkpoint's directory.

        Raises:
            CheckpointError: If it is missing or corrupt, or has an unsupported version.
        """
        shipped = list_shipped_checkpoints()
        directory = (
            SHIPPED_CHECKPOINT_DIRECTORY / name if name in shipped else Path(name).expanduser()
        )
        if not (directory / METADATA_FILE).is_file():
            raise CheckpointError(
                f"There is no checkpoint '{name}'. Name a shipped one ({', '.join(shipped)}) "
                f"or a directory that contains {METADATA_FILE}."
            )
        try:
            # Unlike msgspec's parser, this one accepts the NaN of a diverged loss curve.
            document = json.loads((directory / METADATA_FILE).read_bytes())
            _check_versions(msgspec.convert(document, CheckpointHeader), name)
            metadata = decode_checkpoint(document)
            for file_name, sha256 in metadata.files.items():
                if compute_sha256(directory / file_name) != sha256:
                    raise ValueError(f"{file_name} does not match its checksum")
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise CheckpointError(
                f"The checkpoint '{name}' is damaged ({type(error).__name__}: {error}). "
                "Restore it from a copy, or train it again."
            ) from error
        return cls(directory, metadata)

    def write_metadata(self) -> None:
        """Write `checkpoint.json` atomically."""
        with write_atomically(self.directory / METADATA_FILE) as temporary_path:
            temporary_path.write_text(encode_checkpoint(self.metadata), "utf-8")


def _check_versions(header: CheckpointHeader, name: str | Path) -> None:
    if header.format_version not in (1, FORMAT_VERSION):
        raise CheckpointError(
            f"The checkpoint '{name}' has format {header.format_version}, which needs a newer "
            f"mswohhf. This version reads formats 1 and {FORMAT_VERSION}."
        )
    if header.feature_version != FEATURE_VERSION:
        raise CheckpointError(
            f"The checkpoint '{name}' was trained on version {header.feature_version} of the "
            f"features, and this mswohhf computes version {FEATURE_VERSION}. Train it again."
        )

"""Opening checkpoints: the shipped ones, invalid ones, and those of other versions."""

import json

import pytest

from mswohhf import Analyzer
from mswohhf.core.errors import CheckpointError
from mswohhf.datasets.mosei import load_mosei
from mswohhf.datasets.mosi import load_mosi
from mswohhf.models.checkpoint import (
    METADATA_FILE,
    NETWORK_FILE,
    SHIPPED_CHECKPOINT_DIRECTORY,
    Checkpoint,
)

SHIPPED_METADATA = json.loads(
    (SHIPPED_CHECKPOINT_DIRECTORY / "default" / METADATA_FILE).read_bytes()
)
REQUIRED_KEYS = (
    "format_version",
    "feature_version",
    "files",
    "mswom",
    "modalities",
    "dimensions",
    "trained_on",
)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_checkpoint_is_small_and_used_only_training_splits(corpus, name):
    checkpoint = Checkpoint.open(name)
    training_ids = checkpoint.training_ids

    assert sum(file.stat().st_size for file in checkpoint.directory.iterdir()) < 25e6
    assert set(training_ids["mosi"]) == {row.id for row in load_mosi("train")}
    assert set(training_ids.get("mosei", ())) <= {row.id for row in load_mosei("train")}
    assert all(int(recording_id[-2:]) <= 16 for recording_id in training_ids.get("ravdess", ()))
    assert name == "default" or training_ids.keys() == {"mosi", "mosi clips"}


def write_checkpoint(directory, metadata):
    """Create a checkpoint with `metadata`, and with links to the default checkpoint's files."""
    directory.mkdir()
    for file_name in SHIPPED_METADATA["files"]:
        (directory / file_name).symlink_to(SHIPPED_CHECKPOINT_DIRECTORY / "default" / file_name)
    (directory / METADATA_FILE).write_text(json.dumps(metadata))
    return directory


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"feature_version": 0}, "version 0 of the features"),
        ({"format_version": 99}, "newer mswohhf"),
        ({"files": {NETWORK_FILE: "0"}}, "does not match its checksum"),
        ({"files": {"gone": "0"}}, "damaged"),
        ({"dimensions": {"d_model": 3}}, "missing required field `language_model`"),
        ({"dimensions": SHIPPED_METADATA["dimensions"] | {"width": 4}}, "unknown field `width`"),
        pytest.param(
            {"dimensions": SHIPPED_METADATA["dimensions"] | {"d_model": 4}},
            "do not match its model configuration",
            marks=pytest.mark.model,
        ),
        ({"modalities": ["speech"]}, "Invalid enum value 'speech'"),
        ({"recipe": {"mixing": {"guide": "yes"}}}, "mixing.guide"),
        ({"trained_for": "x"}, "unknown field `trained_for`"),
    ],
)
def test_invalid_checkpoint_is_rejected_by_name(tmp_path, overrides, message):
    directory = write_checkpoint(tmp_path / "mine", SHIPPED_METADATA | overrides)

    with pytest.raises(CheckpointError, match=f"mine.*{message}"):
        Analyzer(directory).get_scorer()


def test_checkpoint_needs_no_record_of_its_training(tmp_path):
    metadata = {key: SHIPPED_METADATA[key] for key in REQUIRED_KEYS}

    checkpoint = Checkpoint.open(write_checkpoint(tmp_path / "mine", metadata))

    assert (checkpoint.last_seed, checkpoint.has_attention_supervision) == (None, False)
    assert checkpoint.provenance == checkpoint.loss_curves == checkpoint.data_checksums == {}


@pytest.mark.parametrize("key", REQUIRED_KEYS)
def test_checkpoint_needs_every_key_that_determines_its_behavior(tmp_path, key):
    metadata = {name: value for name, value in SHIPPED_METADATA.items() if name != key}

    with pytest.raises(CheckpointError, match=f"missing required field `{key}`"):
        Checkpoint.open(write_checkpoint(tmp_path / "mine", metadata))


def test_recipe_and_provenance_of_another_version_are_read_unchanged(tmp_path):
    recipe = {"last_seed": 7, "actors": True, "mixing": {"guide": 0.1, "face_swap": 1.0}}
    metadata = SHIPPED_METADATA | {"recipe": recipe, "trained_with": {"gpu": "T4"}}

    checkpoint = Checkpoint.open(write_checkpoint(tmp_path / "mine", metadata))

    assert (checkpoint.metadata.recipe, checkpoint.provenance) == (recipe, {"gpu": "T4"})
    assert (checkpoint.last_seed, checkpoint.has_attention_supervision) == (7, True)

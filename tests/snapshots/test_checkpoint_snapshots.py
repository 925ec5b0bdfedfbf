"""Checkpoints in formats 1 and 2 load with every field, and training writes the same keys."""

import json
import shutil

import pytest
from raw_storage import read_run, read_tensor_layout

from mswohhf import Analyzer, make_run


def convert_to_format_1(directory):
    """Rewrite checkpoint.json as release 0.1.0 did, with two derived dimensions and fewer keys."""
    description = json.loads((path := directory / "checkpoint.json").read_bytes())
    dimensions = description["dimensions"]
    del dimensions["voice_encoder"], dimensions["by_moment"]
    dimensions |= {"d_voice": 9, "d_face": 55}
    recipe, mixing = description["recipe"], description["recipe"]["mixing"]
    del description["trained_with"], mixing["uncorrected"], mixing["lent"]
    del recipe["keeps_corrector"], recipe["misheard"], recipe["paper_mswom"]
    recipe["actors"] = False
    # `guide` is newer than format 1. It stays, so that both formats give the same snapshot.
    mixing |= {"face_swap": 0.0, "lent_voices": 0.0, "tone_shift": 0.65, "reading_shift": 0.45}
    path.write_text(json.dumps(description | {"format_version": 1}))


@pytest.mark.model
@pytest.mark.parametrize("format_version", [1, 2])
def test_every_field_of_a_checkpoint_takes_effect(
    format_version, fixtures_directory, assets_directory, assert_snapshot, tmp_path
):
    """The fixture has random weights, and no dimension has its default value."""
    directory = shutil.copytree(fixtures_directory / "checkpoint", tmp_path / "checkpoint")
    if format_version == 1:
        convert_to_format_1(directory)
    (tmp_path / "table.csv").write_text("id,file,text\nevening.flac,clip.flac,A lovely evening.\n")
    shutil.copy(assets_directory / "evening.flac", tmp_path / "clip.flac")

    make_run(tmp_path / "table.csv", save=tmp_path / "run", analyzer=Analyzer(directory, "cpu"))

    run = read_run(tmp_path / "run")
    (stored,) = run["analyses"].values()
    (segment,) = stored["analysis"]["segments"]
    internals = segment["internals"]
    assert_snapshot(
        "checkpoint-fields",
        {
            "checkpoint_sha256": run["about"]["settings"]["checkpoint_sha256"],
            "trained_on": run["records"][0]["trained_on"],
            "mswom": stored["analysis"]["mswom"],
            "modalities": segment["modalities"],
            "score": segment["score"],
            "guided": internals["guided"],
            "usual_weights": str(internals["usual_weights"].sum()),
            # `heads` changes no tensor's shape, and neither does `temperature`.
            "handed": internals["handed"][:, ::4].tolist(),
            "av_attention": internals["av_attention"][::4].tolist(),
        },
    )


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_checkpoints_are_unchanged(name, assets_directory, assert_snapshot):
    """Opening a checkpoint verifies these hashes, and its tensor keys against the network's."""
    path = assets_directory.parent / "checkpoints" / name / "checkpoint.json"

    description = json.loads(path.read_bytes())

    summary = {"keys": [*description]} | {key: description[key] for key in ("files", "dimensions")}
    assert_snapshot(f"checkpoint-{name}", summary, is_exact=True)


@pytest.mark.model
def test_training_writes_the_same_keys(run_command, assert_snapshot, tmp_path):
    (tmp_path / "mine.csv").write_text("id,text,label\na,it is wicked,3\nb,it is mid,-3\n")
    options = "--recipe=paper", "--table=mine.csv", "--hold-out=0", "--out=.", "--device=cpu"

    run_command("train", *options, directory=tmp_path)

    description = json.loads((tmp_path / "mine" / "checkpoint.json").read_bytes())
    # These depend on the machine or the version, or are long. Only their keys are compared.
    for key in ("files", "trained_with", "data", "loss_curves", "trained_on"):
        description[key] = [*description[key]]
    description["made_by"] = description["made_by"].split()[0]
    tensors = {
        name: read_tensor_layout(tmp_path / "mine" / name)
        for name in ("network.safetensors", "usual_weights.safetensors")
    }
    assert_snapshot("checkpoint-trained", {"description": description} | tensors, is_exact=True)

"""Training end to end, on a few rows and clips of each corpus."""

import csv
import shutil
from dataclasses import replace

import pytest
from safetensors.torch import load_file
from toy_training import STAGE, run_in_two_processes

from mswohhf import Analyzer, compare
from mswohhf.cli.train import format_checkpoint_comparison
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError, ResourceUnavailableError
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.core.segment import MODALITIES
from mswohhf.datasets.ferplus import load_ferplus
from mswohhf.datasets.mosi import load_mosi
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.evaluation.evaluator import build_mosi_clip_rows
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.media.inputs import read_table_items
from mswohhf.models.checkpoint import NETWORK_FILE, Checkpoint
from mswohhf.models.model_config import ModelConfig
from mswohhf.runtime.fingerprint import compute_source_hash
from mswohhf.training import loop
from mswohhf.training.corpora import build_table_corpora, load_training_corpora
from mswohhf.training.recipe import DEFAULT_RECIPE, Recipe
from mswohhf.training.reproduction.cross_validation import HeldOutEvaluator
from mswohhf.training.trainer import Trainer

CPU = RuntimeConfig("cpu")
QUICK_RECIPE = Recipe(
    model_config=ModelConfig(text_encoder="roberta", text_layer_count=2, lora_layer_count=2),
    text_stage=STAGE,
    noisy_text_stage=None,
    fusion_stage=replace(STAGE, encoder_learning_rate=0),
    joint_stage=replace(STAGE, paper_mswom_probability=0.5),
    paper_mswom_stage=None,
)


@pytest.mark.model
def test_train_py_learns_a_table_in_two_processes_and_mixed_precision(tmp_path):
    table, clip = tmp_path / "slang.csv", BUNDLE_DIRECTORY / "assets" / "lame.flac"
    rows = ["it is a really wicked film,,3,", "it is mid,,-3,", f",{clip},-1,0.1"]
    table.write_text(
        "\n".join(
            [
                "text,file,label,start,speaker",
                *(f"{row},{speaker}" for speaker in "ab" for row in rows),
            ]
        )
    )
    options = ["--recipe=paper", f"--table={table}", f"--out={tmp_path}", "--device=cpu"]

    output = run_in_two_processes(BUNDLE_DIRECTORY / "train.py", *options, mixed_precision="bf16")

    checkpoint = Checkpoint.open(tmp_path / "slang")
    losses, training_ids = checkpoint.loss_curves["joint"], checkpoint.training_ids["table"]
    result = compare(*(tmp_path / f"slang-{phase}.run" for phase in ("before", "after")))
    assert "Held out of training, speakers: b." in output
    assert training_ids[:2] == ["slang.csv:2", "slang.csv:3"]
    assert len(training_ids) == 3
    assert {record.speaker for record in result.get_side_records(0)} == {"b"}
    assert f"{result.metrics['mae'].a:.3f}   {result.metrics['mae'].b:.3f}" in output
    assert result.metrics["mae"].difference < 0
    assert output.count("Try it") == 1
    assert losses[-1] < losses[0] / 2


def test_train_py_compares_its_results_with_the_bundled_checkpoint():
    default, paper = Checkpoint.open(), Checkpoint.open("paper")

    output = format_checkpoint_comparison(default, "paper")

    rows = {line[:36].strip(): line[36:].split() for line in output.splitlines()}
    errors = [
        f"{checkpoint.validation_metrics['MOSI-IBM'].mae:.3f}" for checkpoint in (default, paper)
    ]
    assert rows["MOSI-IBM, validation MAE"] == errors
    assert rows["source"] == [checkpoint.provenance["source"] for checkpoint in (default, paper)]


def write_short_rows(source_path, target_path):
    """Copy 20 training and 3 validation rows of a label table, and return the training rows."""
    with source_path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if len(row["text"]) < 45]
    training_rows = [row for row in rows if row["mode"] == "train"][:200:10]
    validation_rows = [row for row in rows if row["mode"] == "valid"][:3]
    target_path.parent.mkdir(parents=True)
    with target_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(training_rows + validation_rows)
    return training_rows


def copy_first_lines(source_path, target_path, line_count):
    target_path.parent.mkdir(parents=True, exist_ok=True)
    lines = source_path.read_bytes().splitlines(keepends=True)
    target_path.write_bytes(b"".join(lines[:line_count]))


@pytest.fixture(scope="module")
def small_corpus_template(corpus, tmp_path_factory):
    """Build a data directory with a few rows and clips of each corpus, and no test split."""
    directory = tmp_path_factory.mktemp("small-corpus")
    mosi_rows = write_short_rows(corpus / "mosi/label.csv", directory / "mosi/label.csv")
    write_short_rows(corpus / "mosei/label.csv", directory / "mosei/label.csv")
    for path in (corpus / "sst" / "train").iterdir():
        copy_first_lines(path, directory / path.relative_to(corpus), 5)
    copy_first_lines(corpus / "ferplus/fer2013new.csv", directory / "ferplus/fer2013new.csv", 1000)
    (image_directory := directory / "ferplus" / "FER2013Train").mkdir()
    for image in load_ferplus("train")[:24]:
        (image_directory / image.file.name).write_bytes(image.file.read_bytes())

    clips = [f"mosi/Raw/{row['video_id']}/{row['clip_id']}.mp4" for row in mosi_rows]
    clips = [clip for clip in clips if (corpus / clip).exists()]
    recordings = [f"ravdess/Actor_{actor}/03-01-03-02-01-01-{actor}.ogg" for actor in ("01", "17")]
    accented_clip = load_speechocean("train")[0].clip.resolve().relative_to(corpus)
    shared_paths = ("models", "mosi/transcripts", "sims", "speechocean/clips.csv")
    for path in (*shared_paths, clips[0], clips[-1], *recordings, accented_clip):
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).symlink_to(corpus / path)
    return directory


@pytest.fixture
def small_corpus(small_corpus_template, tmp_path, monkeypatch):
    """Use a copy of the small corpus as the data directory, and return its two MOSI clips."""
    directory = shutil.copytree(small_corpus_template, tmp_path / "data", symlinks=True)
    monkeypatch.setenv("MSWOHHF_DATA", str(directory))
    return sorted(directory.glob("mosi/Raw/*/*.mp4"))


def train_checkpoint(recipe, corpora, directory, start=None):
    return Trainer(recipe, corpora, directory.parent / "state", CPU).train(directory, start)


def test_the_recipe_produces_a_checkpoint_that_scores_a_clip(small_corpus, tmp_path):
    recipe = replace(
        QUICK_RECIPE,
        noisy_text_stage=STAGE,
        paper_mswom_stage=replace(STAGE, paper_mswom_probability=1.0),
    )

    checkpoint = train_checkpoint(
        recipe, load_training_corpora(recipe, "present"), tmp_path / "checkpoint"
    )

    counts = {name: len(ids) for name, ids in checkpoint.training_ids.items()}
    assert counts == {
        "mosi": 20,
        "mosi clips": 2,
        "mosei": 20,
        "ravdess": 1,
        "ferplus": 24,
        "speechocean": 1,
    }
    assert [*checkpoint.loss_curves] == ["text", "misheard", "fusion", "joint", "mswom"]
    assert checkpoint.provenance["source"] == compute_source_hash(Trainer.__module__)
    assert checkpoint.file_hashes.keys() == Checkpoint.open().file_hashes.keys()
    assert Analyzer(tmp_path / "checkpoint").analyze(small_corpus[0]).modalities == MODALITIES


def test_the_paper_mswom_stage_changes_only_its_own_weights(small_corpus, tmp_path):
    recipe = replace(QUICK_RECIPE, joint_stage=STAGE, mswom="off")
    mswom_recipe = replace(recipe, paper_mswom_stage=replace(STAGE, paper_mswom_probability=1.0))

    def train_weights(variant, name):
        checkpoint = train_checkpoint(
            variant, load_training_corpora(variant, "none"), tmp_path / name
        )
        return load_file(checkpoint.directory / NETWORK_FILE)

    before, after = train_weights(recipe, "before"), train_weights(mswom_recipe, "after")

    changed_modules = {name.split(".")[0] for name in after if not after[name].equal(before[name])}
    assert changed_modules == {"mswom"}


def test_a_text_only_checkpoint_is_reproducible_and_ignores_audio_and_video(
    small_corpus, tmp_path, video_path
):
    recipe = replace(QUICK_RECIPE, joint_stage=STAGE, mswom="off")
    corpora = load_training_corpora(recipe, "none")

    first, second = (
        train_checkpoint(recipe, corpora, tmp_path / run / "checkpoint") for run in "ab"
    )

    analyzer = Analyzer(first.directory)
    analysis = analyzer.analyze(video_path, text="so good")
    assert first.file_hashes == second.file_hashes
    assert analysis.modalities == ("text",)
    assert "not trained on audio or video" in analysis.notes[-1]
    with pytest.raises(InputError, match="not trained on audio"):
        analyzer.analyze(video_path, modalities=("audio",))


def test_a_stage_reruns_only_after_its_code_changes(
    small_corpus, tmp_path, edit_source, monkeypatch
):
    recipe, step_counts = replace(QUICK_RECIPE, joint_stage=STAGE, mswom="off"), []
    iterate_optimizer_steps = loop.iterate_optimizer_steps

    def record_step_count(optimizer, remaining_steps):
        step_counts.append(len(remaining_steps))
        return iterate_optimizer_steps(optimizer, remaining_steps)

    monkeypatch.setattr(loop, "iterate_optimizer_steps", record_step_count)

    def count_steps_per_stage():
        step_counts.clear()
        train_checkpoint(recipe, load_training_corpora(recipe, "none"), tmp_path / "checkpoint")
        return step_counts

    assert count_steps_per_stage() == [3, 3, 3]
    assert count_steps_per_stage() == [0, 0, 0]
    edit_source("models/cafm.py", "torch.tanh(text", "torch.relu(text")
    assert count_steps_per_stage() == [0, 3, 3]
    edit_source("training/loop.py", "beta=0.5", "beta=0.4")
    assert count_steps_per_stage() == [3, 3, 3]


@pytest.mark.parametrize("full_finetune", [False, True])
def test_a_checkpoint_is_fine_tuned_on_a_user_table(
    small_corpus, tmp_path, video_path, full_finetune
):
    recipe = replace(QUICK_RECIPE, joint_stage=STAGE, text_stage=None, mswom="off")
    start = train_checkpoint(recipe, load_training_corpora(recipe, "none"), tmp_path / "start")
    (table := tmp_path / "table.csv").write_text(
        f"id,text,file,label\na,it is wicked,,3\nb,it is mid,,-3\nc,,{video_path},1\n"
    )
    recipe = replace(
        recipe, fusion_stage=None, joint_stage=replace(STAGE, epochs=20, learning_rate=1e-3)
    )

    adapted = train_checkpoint(
        recipe.enable_full_finetuning() if full_finetune else recipe,
        build_table_corpora(read_table_items(table)),
        tmp_path / "adapted",
        start,
    )

    analyzer = Analyzer(adapted.directory)
    assert (
        analyzer.analyze(text="it is wicked").score > analyzer.analyze(text="it is mid").score + 1
    )
    assert adapted.training_ids.keys() == {"mosi", "table", "table clips"}
    assert [*adapted.modalities] == ["text", "audio"]  # The face probe trains on FER+ only.
    assert ((adapted.directory / "network.safetensors").stat().st_size > 10**8) == full_finetune


def test_ablations_score_each_clip_with_its_speaker_held_out(
    small_corpus, tmp_path, analyzer, monkeypatch
):
    rows = build_mosi_clip_rows(analyzer, ["train"], "wav2vec2", NO_DEGRADATION, MODALITIES)
    training_speakers, train_fusion = [], Trainer.train_fusion

    def record_speakers(trainer, text_cache, probes, training_set, *variant):
        training_speakers.append(
            {versions[0][0].segment.speaker for versions in training_set.utterances}
        )
        return train_fusion(trainer, text_cache, probes, training_set, *variant)

    monkeypatch.setattr(Trainer, "train_fusion", record_speakers)

    # The networks must read the features that the rows have, whatever the recipe names.
    recipe = replace(
        QUICK_RECIPE, model_config=replace(QUICK_RECIPE.model_config, audio_encoder="wav2vec2")
    )
    evaluation = HeldOutEvaluator(analyzer, tmp_path, recipe).evaluate_ablation(
        "clips", rows, "audio", seed_count=1
    )

    speakers = {row.speaker for row in rows}
    assert len(speakers) == 2
    assert evaluation.modality_counts == {"audio": 2}
    assert len(evaluation.mae_change_from_full) == 3
    assert [len(speakers & fold_speakers) for fold_speakers in training_speakers] == [1] * 4


def test_the_listed_clips_can_be_selected_from_a_complete_corpus(corpus, monkeypatch, video_path):
    rows = [replace(row, clip=video_path) for row in load_mosi("train")]
    monkeypatch.setattr("mswohhf.training.corpora.load_mosi", lambda _: rows)

    listed, present = (
        load_training_corpora(DEFAULT_RECIPE, clips).collect_ids()
        for clips in ("listed", "present")
    )

    # FER+'s table has three faces twice.
    distinct = {name: [*dict.fromkeys(ids)] for name, ids in listed.items()}
    assert distinct == Checkpoint.open().training_ids
    assert len(present["mosi clips"]) == 1284


@pytest.mark.parametrize("clips", ["listed", "present"])
def test_missing_clips_raise_an_error_with_download_instructions(small_corpus, clips):
    for clip in small_corpus:
        clip.unlink()

    with pytest.raises(ResourceUnavailableError, match=r"(?s)MMSA.*--text-only"):
        load_training_corpora(DEFAULT_RECIPE, clips)

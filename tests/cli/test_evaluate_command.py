"""Tests of `mswohhf evaluate`."""

import json
from dataclasses import replace

import pytest

from mswohhf.core.segment import MODALITIES
from mswohhf.datasets.mosi import load_mosi

MAX_VALIDATION_CLIPS = 48
"""As many as the checkpoint was validated with. The other rows are scored from text, so that a
larger corpus adds no time."""


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "t.csv"


def test_a_table_gets_the_six_metrics(run_cli, table_path):
    table_path.write_text("text,label\nI loved it,3\nI hated it,-3\nIt is superb,-1\n")

    exit_status, stdout, _ = run_cli("evaluate", table_path)

    header, row = stdout.splitlines()[2:4]
    assert exit_status == 0
    for metric in ("Has0 acc", "Has0 F1", "Non0 acc", "Non0 F1", "MAE", "Corr"):
        assert metric in header
    assert row.split()[2:6] == ["66.7"] * 4


def test_a_row_in_another_language_is_scored_as_zero(run_cli, table_path):
    table_path.write_text("text,label\nI loved it,2\nNo me gusta nada,-2\nSo dull,-2\n")

    exit_status, stdout, stderr = run_cli("evaluate", table_path, "--json")

    assert (exit_status, json.loads(stdout)["modalities"]) == (0, {"text": 2, "nothing": 1})
    assert "t.csv:3 counts as a score of 0. The text seems to be in Spanish" in stderr


def test_a_row_without_a_label_is_rejected(run_cli, table_path):
    table_path.write_text("text,label\ngood,1\nbad,\n")

    exit_status, _, stderr = run_cli("evaluate", table_path)

    assert exit_status == 1
    assert "t.csv:3 has no label" in stderr


def test_correction_methods_are_compared_on_a_table_of_clips(run_cli, table_path, video_path):
    clip = video_path.with_name("cool.flac")
    table_path.write_text(f"file,label,reference\n{clip},2,The ending is really cool")
    method_options = "--mswom", "off", "--mswom", "listening"

    _, stdout, _ = run_cli("evaluate", table_path, "--asr", "wav2vec2", *method_options, "--json")

    off, listening = map(json.loads, stdout.splitlines())
    assert (off["corrections"]["fixes"], listening["corrections"]["fixes"]) == (0, 1)
    assert listening["metrics"]["mae"] < 0.5 < 2 < off["metrics"]["mae"]
    assert listening["uncorrected_mae"] == pytest.approx(off["metrics"]["mae"], abs=1e-4)


def test_the_overlap_with_the_training_set_is_reported(run_cli, analyzer, table_path):
    training_id = analyzer.checkpoint.training_ids["mosi"][0]
    table_path.write_text(f"id,text,label\n{training_id},good,2\nunseen,bad,-2\n")

    assert "The network trained on 1 of these rows" in run_cli("evaluate", table_path)[1]


def test_the_validation_mae_matches_the_checkpoint_metadata(analyzer, corpus):
    from mswohhf.evaluation.evaluator import build_text_rows, evaluate_rows

    set_name, utterances = "MOSI-SpeechBrain", load_mosi("valid")
    clips = [utterance.clip for utterance in utterances if utterance.clip][:MAX_VALIDATION_CLIPS]
    utterances = [
        utterance if utterance.clip in clips else replace(utterance, clip=None)
        for utterance in utterances
    ]

    rows = build_text_rows(analyzer, utterances, "speechbrain", MODALITIES)
    mae = evaluate_rows(analyzer, set_name, rows).metrics.mae

    assert mae == pytest.approx(analyzer.checkpoint.validation_metrics[set_name].mae, abs=0.01)
    assert mae <= 0.95

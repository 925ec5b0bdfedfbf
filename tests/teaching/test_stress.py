"""The degradation search, and the `stress` command that runs it."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf import Degradation, Item
from mswohhf.core.errors import InputError
from mswohhf.media.clip import read_clip
from mswohhf.teaching.degradation_search import (
    DEGRADATION_KINDS,
    MAX_TRIAL_COUNT,
    SEVERITY_STEP_COUNT,
    build_degradation,
    plan_search_points,
)
from mswohhf.teaching.outcomes import OUTCOMES, compute_word_outcomes
from mswohhf.teaching.stress import stress
from mswohhf.ui.examples import get_example, load_examples_run

CLEAN_EXAMPLE = get_example("evening.flac")


def test_search_finds_a_repair_that_an_ordinary_analysis_reproduces(run_cli, analyzer):
    status, stdout, stderr = run_cli("stress", CLEAN_EXAMPLE.path, "--json")

    clean_trial, *trials = map(json.loads, stdout.splitlines())
    repaired_trials = [trial for trial in trials if trial["outcome"] == "repaired"]
    best_trial = min(repaired_trials, key=lambda trial: trial["step"])
    reproduction = analyzer.analyze_item(
        Item("", CLEAN_EXAMPLE.path, is_english=True),
        "wav2vec2",
        degradation=Degradation(**best_trial["degradation"]),
    )
    assert (status, clean_trial["damage"], clean_trial["outcome"]) == (0, None, "heard right")
    assert {trial["kind"] for trial in trials} == {*DEGRADATION_KINDS}
    assert len({trial["damage"] for trial in trials}) == len(trials)
    assert reproduction.transcript == best_trial["transcript"]
    assert reproduction.score == pytest.approx(best_trial["score"], abs=0.01)
    assert f"Of {len(trials)} damaged tries: {len(repaired_trials)} repaired" in stderr


def test_labeled_table_reports_mae_for_each_degradation(run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("mswohhf.teaching.stress.GRID_STEPS", [8])
    (table_path := tmp_path / "t.csv").write_text(
        "file,label,reference\n"
        f"{CLEAN_EXAMPLE.path},{CLEAN_EXAMPLE.label},{CLEAN_EXAMPLE.reference}\n"
    )

    _, stdout, _ = run_cli("stress", table_path, "--format", "csv")

    clean_row, *degraded_rows = csv.DictReader(stdout.removeprefix("\ufeff").splitlines())
    assert (clean_row["Damage"], len(degraded_rows)) == ("no damage", len(DEGRADATION_KINDS))
    assert float(clean_row["MAE"]) < 0.6 < max(float(row["MAE"]) for row in degraded_rows)


def test_reference_without_a_sentiment_word_is_rejected(analyzer):
    trials = stress(analyzer, get_example("contrasts/lively.flac").path, asr="parakeet")

    with pytest.raises(InputError, match="knows no sentiment word"):
        next(trials)


@given(st.randoms(), st.sampled_from(OUTCOMES), st.floats(0.5, 20))
def test_search_terminates_without_repeats_and_tries_only_milder_steps_after_a_repair(
    rng, clean_outcome, clip_seconds
):
    outcomes, points, mildest_repaired_step = {}, [], SEVERITY_STEP_COUNT + 1

    for kind, step in plan_search_points(outcomes, clean_outcome, clip_seconds):
        is_initial_point = len(points) < len(DEGRADATION_KINDS)
        assert 1 <= step < (SEVERITY_STEP_COUNT if is_initial_point else mildest_repaired_step)
        points.append((kind, step))
        outcomes[kind, step] = rng.choice(OUTCOMES)
        if outcomes[kind, step] == "repaired":
            mildest_repaired_step = min(mildest_repaired_step, step)

    assert len(DEGRADATION_KINDS) <= len({*points}) == len(points) <= MAX_TRIAL_COUNT


@pytest.mark.parametrize("kind", DEGRADATION_KINDS)
def test_degradation_is_deterministic_and_preserves_duration(kind):
    clean = read_clip(CLEAN_EXAMPLE.path)

    mild, severe, repeated = (
        build_degradation(kind, step, (0.6, 0.9)).apply(clean)
        for step in (1, SEVERITY_STEP_COUNT, SEVERITY_STEP_COUNT)
    )

    assert (severe.waveform == repeated.waveform).all()
    assert len({clip.waveform.tobytes() for clip in (clean, mild, severe)}) == 3
    assert len(severe.waveform) == len(clean.waveform)


def test_word_outcomes_of_the_bundled_examples():
    examples_run = load_examples_run().of("wav2vec2")

    def compute_first_outcome(row_id):
        record = examples_run.get_record(row_id)
        return compute_word_outcomes(examples_run.load_bundle(record).analysis, record.reference)[0]

    assert compute_first_outcome("cool.flac") == ("cool", "fool", "cool", "repaired")
    assert compute_first_outcome("lame.flac").outcome == "missed"
    assert compute_first_outcome("grim.flac").outcome == "wrongly corrected"
    assert compute_first_outcome("wonderful.webm").outcome == "heard right"

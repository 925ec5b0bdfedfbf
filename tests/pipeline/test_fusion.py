"""The shipped model's fusion, on actors and faces that are held out of training."""

import pytest

from mswohhf.core.segment import MODALITIES
from mswohhf.datasets.ferplus import load_ferplus
from mswohhf.datasets.mosi import load_mosi
from mswohhf.datasets.ravdess import load_ravdess
from mswohhf.evaluation.evaluator import build_clip_rows
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.training.reproduction import fusion_diagnostics

MAX_CLIP_COUNT, MAX_FACE_COUNT = 12, 200
FIRST_STATEMENT_AND_REPETITION = "01-01"


def sample_evenly(rows, max_count):
    return rows[:: max(1, len(rows) // max_count)][:max_count]


@pytest.fixture(scope="module")
def metrics(analyzer, corpus):
    recordings = [
        recording
        for recording in load_ravdess([18, 19])
        if recording.id[12:17] == FIRST_STATEMENT_AND_REPETITION
    ]
    clips = sample_evenly([row for row in load_mosi("valid") if row.clip], MAX_CLIP_COUNT)
    clip_rows = build_clip_rows(analyzer, clips, "parakeet", NO_DEGRADATION, MODALITIES)
    faces = load_ferplus("test")[::10][:MAX_FACE_COUNT]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fusion_diagnostics, "SPLICES_PER_ACTOR", 4)
        speakers = fusion_diagnostics.load_held_out_speakers(analyzer, recordings, faces, clip_rows)
    return fusion_diagnostics.measure_fusion(analyzer.get_scorer(), speakers)


@pytest.mark.parametrize(
    ("metric_name", "minimum"),
    [
        ("pleased ahead", 0.9),
        ("pleased gap", 0.5),
        ("quarter's share", 0.5),
        ("emotional half ahead", 0.8),
        ("row's peak", 2),
        ("rows differ", 0.1),
        ("faithful face, made up", 2),
        ("faithful voice, made up", 1.5),
    ],
)
def test_video_affects_the_score_and_attention_is_faithful(metrics, metric_name, minimum):
    assert metrics[metric_name] >= minimum


def test_speech_movements_are_not_classified_as_expressions(metrics):
    assert metrics["frames displeased"] < 0.05
    assert metrics["face's move"] < 0.1


def test_fbafm_weights_depend_on_the_input_as_the_app_states(metrics):
    def get_av_weight(condition):
        return metrics[f"voice and face weight, {condition}"]

    flat_weight, emotional_weight = get_av_weight("flat voice"), get_av_weight("emotional voice")
    assert get_av_weight("words alone") < flat_weight < emotional_weight
    assert flat_weight < get_av_weight("expressive face")
    assert get_av_weight("emotional voice in noise") < emotional_weight
    assert metrics["words weight, voice alone"] < metrics["words weight, flat voice"] - 0.3

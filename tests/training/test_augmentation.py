"""The probes, cross-modal augmentation and the generated training sentences."""

import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.segment import FeatureFrames, Segment, Word
from mswohhf.core.text import flatten_words, normalize_text
from mswohhf.datasets.ferplus import load_ferplus
from mswohhf.datasets.ravdess import load_ravdess
from mswohhf.evaluation.behavior_cases import CASE_GENERATORS
from mswohhf.media.clip import read_clip
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.probes import AudioProbes, apply_stem
from mswohhf.training.acted_clips import build_spliced_clips
from mswohhf.training.augmentation import SyntheticVideoSampler, sample_epoch
from mswohhf.training.counterfactuals import generate_counterfactuals, generate_rating_sentences
from mswohhf.training.modality_coefficients import (
    ModalityCoefficients,
    RatingCoefficients,
    fit_modality_coefficients,
)
from mswohhf.training.probe_stage import fit_probes
from mswohhf.training.recipe import AugmentationConfig
from mswohhf.training.training_set import (
    ActedAudio,
    EmotionCue,
    FaceSet,
    TrainingExample,
    TrainingSet,
)

FULL_MASK = np.ones(1, bool)
COEFFICIENTS = ModalityCoefficients(
    RatingCoefficients(0.25, 0.5, 2.0), RatingCoefficients(0.5, 0.5, 2.0)
)
VOTES = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
FACES = FaceSet(VOTES[:, None], VOTES)


def sample_mixed_epoch(training_set, **overrides):
    base_config = AugmentationConfig(
        text_dropout=0, audio_dropout=0, video_dropout=0, modality_mix_probability=1
    )
    return sample_epoch(training_set, 0, replace(base_config, **overrides), random.Random(0))


def build_utterances(label):
    return [[[TrainingExample(Segment((Word("so"),)), label)]]] * 900


def load_probes(weights):
    probes = AudioProbes("parakeet", use_framewise_fusion=True)
    probes.load_state_dict(
        {name.removeprefix("voice_stem."): weight for name, weight in weights.items()}, strict=False
    )
    return probes


def get_sentiment_output(audio):
    return audio.values[:, 0].mean()


@pytest.mark.parametrize("with_words", [True, False])
def test_mixed_audio_shifts_the_label_by_its_coefficient(with_words):
    acted_audio = [
        ActedAudio(
            Segment(audio=FeatureFrames(np.zeros(1), np.full((1, 1), valence))),
            EmotionCue(valence, FULL_MASK),
        )
        for valence in (-1, -1, -1, 0, 1)
    ]

    examples = sample_mixed_epoch(
        TrainingSet(build_utterances(2.8), acted_audio, modality_coefficients=COEFFICIENTS),
        text_dropout=float(not with_words),
    )

    training_rows = [
        (example.segment.audio.values.item(), example.label, example.score_shift)
        for example in examples
    ]
    assert set(training_rows) == {
        (valence, 2.8, valence / 2) if with_words else (valence, valence, None)
        for valence in (-1, 0, 1)
    }
    assert abs(np.mean([valence for valence, *_ in training_rows])) < 0.1


@pytest.mark.parametrize(
    ("label", "shifts"), [(0, (-1, 1)), (-1, (-1, 0.5)), (-2.5, (-1, 0)), (2, (0, 1))]
)
def test_opposing_text_reduces_the_shift_of_mixed_video(label, shifts):
    actual_shifts = [
        example.score_shift
        for example in sample_mixed_epoch(
            TrainingSet(build_utterances(label), faces=FACES, modality_coefficients=COEFFICIENTS)
        )
    ]

    assert (min(actual_shifts), max(actual_shifts)) == shifts


@given(st.integers(1, 30), st.integers(0, 99))
def test_a_synthetic_video_is_expressive_exactly_in_its_cued_frames(frame_count, seed):
    frames, cue = SyntheticVideoSampler(FACES, [], random.Random(seed)).sample_video(frame_count)

    assert (frames.values @ [1, -1]).tolist() == (cue.valence * cue.frame_mask).tolist()
    assert cue.frame_mask.mean() == cue.coverage > 0


def test_the_modality_coefficients_match_ch_sims(corpus):
    coefficients = fit_modality_coefficients()

    assert (coefficients.audio.with_text, coefficients.video.with_text) == pytest.approx(
        (0.36, 0.41), abs=0.01
    )


def test_a_splice_has_two_disjoint_speech_spans(corpus):
    for splice in build_spliced_clips(load_ravdess([1]), 4):
        first, second = sorted([splice.emotional_span, splice.neutral_span])
        assert 0 <= first[0] < first[1] - 1 < first[1] < second[0] < second[1] - 1
        assert second[1] <= read_clip(splice.clip).duration


def test_no_face_is_both_trained_and_tested_on(corpus):
    training_ids, test_ids = (
        {image.id for image in load_ferplus(split)} for split in ("train", "test")
    )

    assert len(training_ids) > len(test_ids) > 1000
    assert not training_ids & test_ids


def test_generated_sentences_do_not_overlap_the_behavioral_suite():
    rng = random.Random(0)
    training_rows = {
        tuple(words)
        for words, _ in generate_counterfactuals(20_000, [], rng)
        + generate_rating_sentences(2000, rng)
    }
    cases = {
        name: [flatten_words(normalize_text(case.text)) for case in generate_cases()]
        for name, generate_cases in CASE_GENERATORS.items()
    }
    identity_terms = {words[-1] for words in cases["Identity terms"] if words[0] == "my"}

    assert not training_rows & {tuple(words) for sentences in cases.values() for words in sentences}
    assert not (identity_terms | {"deaf", "blind", "gay", "tall"}) & {
        word for words in training_rows for word in words
    }


@pytest.mark.slow
def test_the_network_trains_on_out_of_fold_probe_outputs():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=210)
    noise = [
        Segment(
            audio=FeatureFrames(np.zeros(1), rng.standard_normal((1, 2071), np.float32)),
            speaker=str(index % 21),
        )
        for index in range(210)
    ]

    weights, transformed_set = fit_probes(
        ModelConfig(),
        TrainingSet([[[TrainingExample(*pair)]] for pair in zip(noise, labels, strict=True)]),
    )

    out_of_fold_correlation, in_sample_correlation = (
        np.corrcoef([*map(get_sentiment_output, outputs)], labels)[0, 1]
        for outputs in (
            [example.segment.audio for example in transformed_set.get_first_version_examples()],
            [apply_stem(load_probes(weights), segment.audio) for segment in noise],
        )
    )
    assert abs(out_of_fold_correlation) < 0.25 < 0.9 < in_sample_correlation


@pytest.mark.slow
def test_the_sentiment_probe_does_not_rate_anger_as_positive():
    """Arousal correlates with the speakers' labels, but not with the actors' valences."""
    rng = np.random.default_rng(0)

    def build_segment(arousal, valence, speaker):
        values = rng.normal(0, 0.3, (1, 2071)).astype(np.float32)
        values[:, :100] += arousal
        values[:, 100:120] += valence
        return Segment(audio=FeatureFrames(np.zeros(1), values), speaker=speaker)

    speakers = [
        [[TrainingExample(build_segment(label, label, f"s{index % 7}"), label)]]
        for index, label in enumerate([-1, 1] * 70)
    ]
    actors = [
        ActedAudio(
            build_segment(abs(valence), valence, f"a{index % 7}"), EmotionCue(valence, FULL_MASK)
        )
        for index, valence in enumerate([-1, 0, 1] * 70)
    ]

    weights, _ = fit_probes(ModelConfig(), TrainingSet(speakers, actors))

    angry_audio = build_segment(1, -1, "angry").audio
    assert get_sentiment_output(apply_stem(load_probes(weights), angry_audio)) < 0

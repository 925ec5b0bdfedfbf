"""Per-epoch augmentation: modality dropout, and pairing text with unrelated audio and video."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mswohhf.core.segment import FeatureFrames, FloatArray, Modality, Segment, Word
from mswohhf.features import FACE_FRAME_RATE
from mswohhf.models.probes import AUDIO_PROBE_NAMES
from mswohhf.training.modality_coefficients import ModalityCoefficients, RatingCoefficients
from mswohhf.training.recipe import AugmentationConfig
from mswohhf.training.training_set import EmotionCue, FaceSet, TrainingExample, TrainingSet

# Thresholds on FER+ vote fractions, and on the face probe's predictions of them.
_EXPRESSIVE_THRESHOLD, _NEUTRAL_THRESHOLD = 0.5, 0.2
_SILENT_VIDEO_SECONDS_RANGE = (1.0, 8.0)
_COVERAGES = (0.15, 0.25, 0.25, 0.5, 0.75, 1.0, 1.0, 1.0)
"""The fractions of a synthetic video that its expression may cover."""
_TALKING_PROBABILITY, _REAL_NEUTRAL_PROBABILITY = 0.7, 0.6
_DOMINANT_LABEL_MAGNITUDE = 2.0
"""An expression does not shift a text label of this magnitude and the opposite sign."""


def sample_epoch(
    training_set: TrainingSet, epoch: int, config: AugmentationConfig, rng: random.Random
) -> list[TrainingExample]:
    """Sample one augmented transcript of each utterance.

    The transcripts rotate with `epoch`, so that a few epochs cover all of them.
    """
    dropout: dict[Modality, float] = {
        "text": config.text_dropout,
        "audio": config.audio_dropout,
        "video": config.video_dropout,
    }
    mixer = training_set.modality_coefficients and _ModalityMixer(
        training_set, training_set.modality_coefficients, config, rng
    )
    examples = []
    for index, versions in enumerate(training_set.utterances):
        for example in versions[(index + epoch) % len(versions)]:
            modalities = example.segment.modalities
            kept_modalities = [
                modality for modality in modalities if rng.random() >= dropout[modality]
            ]
            # An example that has its own audio or video is mixed a quarter as often.
            mix_probability = config.modality_mix_probability / (4 if len(modalities) > 1 else 1)
            augmented = None
            if mixer and rng.random() < mix_probability:
                augmented = mixer.augment_example(example, "text" in kept_modalities)
            if augmented is None:
                augmented = replace(
                    example,
                    segment=example.segment.select_modalities(kept_modalities or modalities),
                )
            is_corrected = (
                augmented.segment.words and rng.random() >= config.uncorrected_probability
            )
            examples.append(augmented if is_corrected else replace(augmented, doubts=()))
    return examples


class _ModalityMixer:
    """Cross-modal augmentation: pairs an example's text with other people's audio and video."""

    def __init__(
        self,
        training_set: TrainingSet,
        coefficients: ModalityCoefficients,
        config: AugmentationConfig,
        rng: random.Random,
    ) -> None:
        self._coefficients, self._config, self._rng = coefficients, config, rng
        # Negative recordings outnumber positive ones. Sampling a valence group first prevents the
        # model from learning that acted speech is negative.
        acted_audio = [
            (acted.segment.audio, acted.cue)
            for acted in training_set.acted_audio
            if acted.segment.audio
        ]
        valence_groups = [
            [entry for entry in acted_audio if entry[1].valence == sign] for sign in (-1, 0, 1)
        ]
        segments = [example.segment for example in training_set.get_first_version_examples()]
        real_audio = [(segment.audio, None) for segment in segments if segment.audio]
        groups: list[Sequence[tuple[FeatureFrames, EmotionCue | None]]] = [
            *valence_groups,
            real_audio,
        ]
        self._audio_groups = [group for group in groups if group]
        real_videos = [segment.video.values for segment in segments if segment.video]
        self._video_sampler = training_set.faces and SyntheticVideoSampler(
            training_set.faces, real_videos, rng
        )

    def augment_example(self, example: TrainingExample, keeps_text: bool) -> TrainingExample | None:
        """Replace the audio and video of `example`, or return None if neither is sampled.

        With text, the label is kept and their contribution is the example's `score_shift`. Without
        text, their contribution is the label.
        """
        rng, config, cues = self._rng, self._config, dict[Modality, EmotionCue]()
        words = tuple(Word(word.text) for word in example.segment.words) if keeps_text else ()
        score_shift, audio, video = 0.0, None, None

        def compute_shift(coefficients: RatingCoefficients, rating: float) -> float:
            return rating * (coefficients.with_text if words else coefficients.without_text)

        if self._audio_groups and rng.random() >= config.audio_dropout:
            audio, cue = rng.choice(rng.choice(self._audio_groups))
            coefficients = self._coefficients.audio
            if cue:
                cues["audio"] = cue
                rating = coefficients.mean_magnitude * cue.strength
            else:  # This calibrates the network's reliance on the sentiment probe.
                rating = float(audio.values[:, AUDIO_PROBE_NAMES.index("sentiment")].mean())
            score_shift += compute_shift(coefficients, rating)
        if self._video_sampler and (not audio or rng.random() >= config.video_dropout):
            seconds = np.ptp(audio.times) if audio else rng.uniform(*_SILENT_VIDEO_SECONDS_RANGE)
            video, cue = self._video_sampler.sample_video(1 + int(seconds * FACE_FRAME_RATE))
            cues["video"] = cue
            # Reviewers often smile during negative statements, and then the text dominates.
            opposing_magnitude = max(0, -example.label * np.sign(cue.valence)) * bool(words)
            strength = cue.strength * max(0, 1 - opposing_magnitude / _DOMINANT_LABEL_MAGNITUDE)
            coefficients = self._coefficients.video
            score_shift += compute_shift(coefficients, coefficients.mean_magnitude * strength)
        if not audio and not video:
            return None
        segment = Segment(words, audio=audio, video=video)
        if words:
            return TrainingExample(segment, example.label, example.doubts, cues, score_shift)
        return TrainingExample(segment, score_shift, cues=cues)


def group_by_expression(votes: FloatArray) -> list[list[int]]:
    """Return the row indices of the neutral, the clearly positive and the clearly negative faces.

    Args:
        votes: Shape (face, 2): the fractions of positive and of negative votes.
    """
    valences = votes[:, 0] - votes[:, 1]
    masks = (
        votes.max(1) <= _NEUTRAL_THRESHOLD,
        valences >= _EXPRESSIVE_THRESHOLD,
        valences <= -_EXPRESSIVE_THRESHOLD,
    )
    return [np.flatnonzero(mask).tolist() for mask in masks]


class SyntheticVideoSampler:
    """Builds videos from still images: a neutral face, replaced for a span by an expressive one."""

    def __init__(
        self, faces: FaceSet, real_videos: Sequence[FloatArray], rng: random.Random
    ) -> None:
        """Index the images by expression.

        Args:
            faces: The face probe's outputs for the images, as (face, variant, expression).
            real_videos: Its outputs for real speakers, each as (frame, expression). Frames without
                a smile also serve as neutral faces.
            rng: The source of all random choices.
        """
        self._real_neutral_videos = [
            rows for video in real_videos if len(rows := video[video[:, 0] < _EXPRESSIVE_THRESHOLD])
        ]
        self._variants, self._rng = faces.values, rng
        self._valences = faces.vote_fractions[:, 0] - faces.vote_fractions[:, 1]
        self._neutral_indices, *self._expressive_indices = group_by_expression(faces.vote_fractions)

    def sample_video(self, frame_count: int) -> tuple[FeatureFrames, EmotionCue]:
        """Sample a video of `frame_count` frames, and the cue that marks its expressive frames."""
        rng = self._rng
        neutral_index, frame_mask = rng.choice(self._neutral_indices), np.ones(frame_count, bool)
        face_index = rng.choice(rng.choice([[neutral_index], *self._expressive_indices]))
        is_expressive = face_index != neutral_index
        if is_expressive:
            length = max(1, round(frame_count * rng.choice(_COVERAGES)))
            start = rng.randint(0, frame_count - length)
            frame_mask[:start] = frame_mask[start + length :] = False
        is_talking = rng.random() < _TALKING_PROBABILITY
        variant_count = self._variants.shape[1] if is_talking else 1
        variant_indices = rng.choices(range(variant_count), k=frame_count)
        values = self._variants[np.where(frame_mask, face_index, neutral_index), variant_indices]
        if self._real_neutral_videos and rng.random() < _REAL_NEUTRAL_PROBABILITY:
            neutral = np.resize(rng.choice(self._real_neutral_videos), values.shape)
            values = np.where(frame_mask[:, None], values, neutral) if is_expressive else neutral
        times = (np.arange(frame_count) / FACE_FRAME_RATE).astype(np.float32)
        valence = float(self._valences[face_index]) * is_expressive
        cue = EmotionCue(valence, frame_mask, float(frame_mask.mean()))
        return FeatureFrames(times, values), cue

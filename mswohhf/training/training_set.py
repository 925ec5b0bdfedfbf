"""The network's training set: every transcript of each utterance, with its features."""

import json
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from mswohhf.core.doubt import Doubt
from mswohhf.core.paths import write_atomically
from mswohhf.core.segment import FloatArray, Modality, Segment, Span, Word
from mswohhf.correction.methods import CorrectionMethod
from mswohhf.datasets.utterance import Utterance
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.input_stages import align_text
from mswohhf.runtime.batching import split_into_chunks
from mswohhf.training.acted_clips import ActedClip
from mswohhf.training.counterfactuals import generate_counterfactuals, generate_rating_sentences
from mswohhf.training.modality_coefficients import ModalityCoefficients
from mswohhf.training.recipe import ACTED_CLIP_DEGRADATIONS, TRAINING_RECOGNIZERS

_SEGMENTS_PER_BATCH = 128
_REPLAY_RATIO, _VERSIONS_PER_REPLAY_UTTERANCE = 0.1, 4


@dataclass(frozen=True)
class EmotionCue:
    """The ground truth of acted audio or a synthetic video."""

    valence: float
    """From -1 to 1."""
    frame_mask: NDArray[np.bool_]
    """For each frame, whether it shows the emotion."""
    coverage: float = 1.0
    """Those frames' fraction of the speech, or of the video."""

    @property
    def strength(self) -> float:
        return self.valence * self.coverage


@dataclass(frozen=True)
class TrainingExample:
    """One segment with its label and attention targets."""

    segment: Segment
    label: float
    doubts: tuple[Doubt, ...] = ()
    """The doubts of the checkpoint's own corrector."""
    cues: dict[Modality, EmotionCue] = field(default_factory=dict)
    score_shift: float | None = None
    """With cross-modal augmentation, the change that audio and video make to the text's `label`."""


TranscriptVersions = list[list[TrainingExample]]
"""One utterance: for each transcript of it, an example for each segment."""


@dataclass(frozen=True)
class ActedAudio:
    """An acted utterance with its ground truth, for cross-modal augmentation."""

    segment: Segment
    """An actor's audio features, without words."""
    cue: EmotionCue


@dataclass(frozen=True)
class FaceSet:
    """The features and labels of FER+'s photographs."""

    values: FloatArray
    """Shape (face, feature). After the probe stage it holds the probes' outputs, with shape
    (face, variant, expression): variant 0 is the still, and in the others the face is talking."""
    vote_fractions: FloatArray
    """The fraction of the annotators' votes, with shape (face, expression)."""


@dataclass(frozen=True)
class TrainingSet:
    """The labeled utterances, and the acted audio and the faces that augment them."""

    utterances: Sequence[TranscriptVersions]
    acted_audio: Sequence[ActedAudio] = ()
    faces: FaceSet | None = None
    modality_coefficients: ModalityCoefficients | None = None
    """If None, there is no cross-modal augmentation."""

    def get_first_version_examples(self) -> list[TrainingExample]:
        """Return the examples of each utterance's first transcript."""
        return [example for versions in self.utterances for example in versions[0]]

    def map_segments(self, transform: Callable[[Segment], Segment]) -> TrainingSet:
        """Apply `transform` to every segment, and drop whatever it leaves empty."""

        def transform_version(version: list[TrainingExample]) -> list[TrainingExample]:
            transformed = (
                replace(example, segment=transform(example.segment)) for example in version
            )
            return [example for example in transformed if example.segment.modalities]

        utterances = [
            [*filter(None, map(transform_version, versions))] for versions in self.utterances
        ]
        acted_audio = [
            ActedAudio(segment, acted.cue)
            for acted in self.acted_audio
            if (segment := transform(acted.segment)).modalities
        ]
        return replace(self, utterances=[*filter(None, utterances)], acted_audio=acted_audio)

    def select_modalities(self, modalities: Collection[Modality]) -> TrainingSet:
        """Keep only `modalities`, and drop whatever that leaves empty."""
        faces = self.faces if "video" in modalities else None
        return replace(
            self.map_segments(lambda segment: segment.select_modalities(modalities)), faces=faces
        )

    def attach_doubts(self, method: CorrectionMethod, state_path: Path) -> TrainingSet:
        """Attach `method`'s doubts to every example. They are cached in `state_path`."""
        if not state_path.exists():
            segments = [
                example.segment
                for versions in self.utterances
                for version in versions
                for example in version
            ]
            batches = tqdm(
                split_into_chunks(segments, _SEGMENTS_PER_BATCH), "doubts", mininterval=2, delay=2
            )
            rows = [
                [*map(asdict, result.doubts)]
                for batch in batches
                for result in method.correct_segments(batch)
            ]
            with write_atomically(state_path) as temporary_path:
                temporary_path.write_text(json.dumps(rows), "utf-8")
        all_doubts = iter(
            msgspec.convert(json.loads(state_path.read_bytes()), list[tuple[Doubt, ...]])
        )

        def attach_to_version(version: list[TrainingExample]) -> list[TrainingExample]:
            pairs = zip(version, islice(all_doubts, len(version)), strict=True)
            return [replace(example, doubts=doubts) for example, doubts in pairs]

        utterances = [[*map(attach_to_version, versions)] for versions in self.utterances]
        return replace(self, utterances=utterances)


def build_transcript_versions(
    utterances: Sequence[Utterance], cache: FeatureCache, sources: Collection[str] | None = None
) -> list[TranscriptVersions]:
    """Build the examples of each transcript of each utterance.

    Args:
        utterances: The labeled utterances.
        cache: Provides the features and the recognized transcripts.
        sources: The keys of the given transcripts to use. None uses all of them, and also the
            recognized transcripts.
    """
    all_versions = []
    for utterance in tqdm(utterances, "features", mininterval=2, delay=2):
        clip = utterance.clip
        features = cache.get_features(clip) if clip else []
        transcripts = [
            align_text(features, text)
            for source, text in utterance.texts.items()
            if sources is None or source in sources
        ]
        if clip and sources is None:
            transcripts += [
                cache.get_transcribed_segments(clip, asr) for asr in TRAINING_RECOGNIZERS
            ]
        nonempty = [
            [replace(segment, speaker=utterance.speaker) for segment in segments if segment.words]
            for segments in transcripts
        ]
        all_versions.append(
            [
                [TrainingExample(segment, utterance.label) for segment in segments]
                for segments in nonempty
                if segments
            ]
        )
    return [versions for versions in all_versions if versions]


def generate_replay_examples(utterance_count: int, seed: int) -> list[TranscriptVersions]:
    """Generate synthetic sentences to mix into a set of `utterance_count` utterances.

    Without this replay, fine-tuning would forget what the text stages learned from such sentences.
    """
    rng = random.Random(seed)
    count = int(utterance_count * _REPLAY_RATIO) * _VERSIONS_PER_REPLAY_UTTERANCE
    rows = generate_counterfactuals(count, [], rng) + generate_rating_sentences(count // 4, rng)
    examples = [[TrainingExample(Segment(tuple(map(Word, words))), label)] for words, label in rows]
    return [[*versions] for versions in split_into_chunks(examples, _VERSIONS_PER_REPLAY_UTTERANCE)]


def extract_acted_audio(acted_clips: Sequence[ActedClip], cache: FeatureCache) -> list[ActedAudio]:
    """Extract each clip's audio features, under `ACTED_CLIP_DEGRADATIONS` in rotation."""
    progress = tqdm(acted_clips, "acted voices", mininterval=2, delay=2)
    return [
        ActedAudio(Segment(audio=segment.audio, speaker=f"actor {acted_clip.actor}"), cue)
        for acted_clip, degradation in zip(progress, cycle(ACTED_CLIP_DEGRADATIONS))
        for segment in cache.get_features(acted_clip.clip, degradation)
        if segment.audio
        and (cue := build_emotion_cue(acted_clip, segment.audio.times)).frame_mask.any()
    ]


def build_emotion_cue(acted_clip: ActedClip, times: FloatArray) -> EmotionCue:
    """Compute an acted clip's ground truth at the frame `times`, in seconds."""
    frame_mask = compute_span_mask(times, acted_clip.emotional_span)
    emotional_count = int(frame_mask.sum())
    neutral_span = acted_clip.neutral_span
    neutral_count = int(compute_span_mask(times, neutral_span).sum()) if neutral_span else 0
    coverage = emotional_count / max(emotional_count + neutral_count, 1)
    return EmotionCue(acted_clip.valence, frame_mask, coverage)


def compute_span_mask(times: FloatArray, span: Span) -> NDArray[np.bool_]:
    """Return a mask of the `times` that lie in `span`, including its ends."""
    return (times >= span[0]) & (times <= span[1])

"""Diagnostics of the fusion: the face's effect, and the attention of TAM, CAFM and FBAFM."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from mswohhf.core.analysis import SegmentAnalysis
from mswohhf.core.doubt import CorrectionResult
from mswohhf.core.segment import FeatureFrames, FloatArray, Modality, Segment
from mswohhf.datasets.ferplus import FaceImage
from mswohhf.datasets.ravdess import RavdessRecording
from mswohhf.evaluation.evaluator import EvaluationRow
from mswohhf.features import FACE_FRAME_RATE
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.effects import measure_frame_ablation
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.input_stages import align_text
from mswohhf.pipeline.scorer import Scorer
from mswohhf.training.acted_clips import ActedClip, build_acted_clip, build_spliced_clips
from mswohhf.training.augmentation import group_by_expression
from mswohhf.training.face_features import extract_face_features
from mswohhf.training.recipe import SPLICES_PER_ACTOR
from mswohhf.training.training_set import FaceSet

_PAIR_COUNT, _QUARTER_VIDEO_COUNT, _FRAME_COUNT = 400, 100, 8
_EXPRESSION_THRESHOLD = 0.5
_NOISE, _NOISY_INTERVAL = Degradation(snr_db=0.0), 3

ActedSegment = tuple[ActedClip, Segment]
FusionMetrics = dict[str, float]


@dataclass(frozen=True)
class HeldOutSpeakers:
    """The features of speakers and faces that are held out of training."""

    acted_segments: Sequence[ActedSegment]
    noisy_acted_segments: Sequence[ActedSegment]
    spliced_segments: Sequence[ActedSegment]
    faces: FaceSet
    real_segments: Sequence[Segment]


def load_held_out_speakers(
    analyzer: Analyzer,
    recordings: Sequence[RavdessRecording],
    face_images: Sequence[FaceImage],
    real_rows: Sequence[EvaluationRow],
) -> HeldOutSpeakers:
    """Extract the features of the held-out recordings, their splices and the face images."""
    cache = FeatureCache(analyzer.get_extractor())

    def extract_segments(
        acted_clips: Iterable[ActedClip], degradation: Degradation = NO_DEGRADATION
    ) -> list[ActedSegment]:
        return [
            (acted_clip, align_text(segments, acted_clip.text)[0])
            for acted_clip in acted_clips
            if len(segments := cache.get_features(acted_clip.clip, degradation)) == 1
        ]

    single_clips = [*map(build_acted_clip, recordings)]
    emotional_clips = [acted_clip for acted_clip in single_clips if acted_clip.valence]
    return HeldOutSpeakers(
        extract_segments(single_clips),
        extract_segments(emotional_clips[::_NOISY_INTERVAL], _NOISE),
        extract_segments(build_spliced_clips(recordings, SPLICES_PER_ACTOR)),
        FaceSet(*extract_face_features(face_images)),
        [segment for row in real_rows for segment in row.input.segments],
    )


def measure_fusion(scorer: Scorer, speakers: HeldOutSpeakers) -> FusionMetrics:
    """Compute the entries of `results/fusion.json`, each rounded to three decimals."""
    rng = random.Random(0)
    neutral_segments = [segment for clip, segment in speakers.acted_segments if not clip.valence]
    positive_analyses, negative_analyses = _score_face_pairs(
        scorer, neutral_segments, speakers.faces, rng
    )
    pairs = zip(positive_analyses, negative_analyses, strict=True)
    score_differences = np.array([positive.score - negative.score for positive, negative in pairs])

    is_positive = np.arange(_QUARTER_VIDEO_COUNT) < _QUARTER_VIDEO_COUNT / 2
    quarter_analyses, quarter_attention = _score_quarter_videos(
        scorer, neutral_segments, speakers.faces, is_positive, rng
    )

    splice_analyses = _score_segments(scorer, (segment for _, segment in speakers.spliced_segments))
    real_analyses = _score_segments(scorer, speakers.real_segments)
    emotion_attention = [
        _measure_emotion_attention(clip, analysis)
        for (clip, _), analysis in zip(speakers.spliced_segments, splice_analyses, strict=True)
    ]
    block_weights = _measure_block_weights(
        scorer, speakers, neutral_segments, positive_analyses + negative_analyses
    )
    metrics = {
        "pleased ahead": (score_differences > 0).mean(),
        "pleased gap": score_differences.mean(),
        "quarter's share": quarter_attention.mean(),
        "pleased quarter": quarter_attention[is_positive].mean(),
        "displeased quarter": quarter_attention[~is_positive].mean(),
        "emotional half ahead": np.mean(np.array(emotion_attention) > 0.5),
        "emotional half's share": np.mean(emotion_attention),
        "faithful face, made up": _measure_faithfulness(scorer, quarter_analyses, "video"),
        "faithful voice, made up": _measure_faithfulness(scorer, splice_analyses, "audio"),
        "faithful face, real": _measure_faithfulness(scorer, real_analyses, "video"),
        "faithful voice, real": _measure_faithfulness(scorer, real_analyses, "audio"),
    } | _measure_real_clips(scorer, real_analyses)
    return {name: round(float(value), 3) for name, value in (metrics | block_weights).items()}


def _score_segments(scorer: Scorer, segments: Iterable[Segment]) -> list[SegmentAnalysis]:
    return scorer.run_model([(segment, CorrectionResult()) for segment in segments])


def _attach_faces(segment: Segment, faces: FaceSet, face_indices: list[int]) -> Segment:
    """Give `segment` a video whose frames are the faces at `face_indices`."""
    times = (np.arange(_FRAME_COUNT) / FACE_FRAME_RATE).astype(np.float32)
    return replace(segment, video=FeatureFrames(times, faces.values[face_indices]))


def _score_face_pairs(
    scorer: Scorer, segments: Sequence[Segment], faces: FaceSet, rng: random.Random
) -> tuple[list[SegmentAnalysis], list[SegmentAnalysis]]:
    """Score `segments` in rotation with a positive still face, and again with a negative one."""

    def score_with_faces(face_indices: list[int]) -> list[SegmentAnalysis]:
        with_faces = (
            _attach_faces(segment, faces, [rng.choice(face_indices)] * _FRAME_COUNT)
            for segment in islice(cycle(segments), _PAIR_COUNT)
        )
        return _score_segments(scorer, with_faces)

    _, positive_indices, negative_indices = group_by_expression(faces.vote_fractions)
    return score_with_faces(positive_indices), score_with_faces(negative_indices)


def _score_quarter_videos(
    scorer: Scorer,
    segments: Sequence[Segment],
    faces: FaceSet,
    is_positive: NDArray[np.bool_],
    rng: random.Random,
) -> tuple[list[SegmentAnalysis], FloatArray]:
    """Score `segments` in rotation with videos that are expressive in one quarter of their frames.

    Returns:
        For each element of `is_positive`, the analysis, and TAM's attention on that quarter.
    """
    neutral_indices, positive_indices, negative_indices = group_by_expression(faces.vote_fractions)
    first_quarter = np.arange(_FRAME_COUNT) < _FRAME_COUNT / 4
    frame_masks, with_faces = [], []
    for index, segment in enumerate(islice(cycle(segments), len(is_positive))):
        frame_mask = np.roll(first_quarter, index % 4 * _FRAME_COUNT // 4)
        expressive_index = rng.choice(positive_indices if is_positive[index] else negative_indices)
        face_indices = np.where(frame_mask, expressive_index, rng.choice(neutral_indices))
        frame_masks.append(frame_mask)
        with_faces.append(_attach_faces(segment, faces, face_indices.tolist()))
    analyses = _score_segments(scorer, with_faces)
    attention = [
        analysis.get_internals().attention_to("video")[frame_mask].sum()
        for analysis, frame_mask in zip(analyses, frame_masks, strict=True)
    ]
    return analyses, np.array(attention)


def _measure_block_weights(
    scorer: Scorer,
    speakers: HeldOutSpeakers,
    neutral_segments: Sequence[Segment],
    face_analyses: Sequence[SegmentAnalysis],
) -> FusionMetrics:
    """Compute FBAFM's mean weight on the text and the audio-video block, for each kind of input."""
    emotional_segments, noisy_segments = (
        [segment for clip, segment in pairs if clip.valence]
        for pairs in (speakers.acted_segments, speakers.noisy_acted_segments)
    )
    text_only = (segment.select_modalities(["text"]) for segment in neutral_segments)
    audio_only = (segment.select_modalities(["audio"]) for segment in emotional_segments)
    analyses_by_condition = {
        "words alone": _score_segments(scorer, text_only),
        "voice alone": _score_segments(scorer, audio_only),
        "flat voice": _score_segments(scorer, neutral_segments),
        "emotional voice": _score_segments(scorer, emotional_segments),
        "emotional voice in noise": _score_segments(scorer, noisy_segments),
        "expressive face": face_analyses,
    }
    return {
        f"{block} weight, {condition}": np.mean(
            [analysis.get_internals().feature_weights[index] for analysis in analyses]
        )
        for condition, analyses in analyses_by_condition.items()
        for index, block in enumerate(("words", "voice and face"))
    }


def _measure_emotion_attention(acted_clip: ActedClip, analysis: SegmentAnalysis) -> float:
    """Return the fraction of the audio attention that falls on a splice's emotional half."""
    assert acted_clip.neutral_span
    first_span, (second_start, _) = sorted([acted_clip.emotional_span, acted_clip.neutral_span])
    _, first_end = first_span
    is_first_half = analysis.get_internals().audio_times < (first_end + second_start) / 2
    is_emotional = is_first_half == (first_span == acted_clip.emotional_span)
    return float(analysis.get_internals().attention_to("audio")[is_emotional].sum())


def _measure_faithfulness(
    scorer: Scorer, analyses: Sequence[SegmentAnalysis], modality: Modality
) -> float:
    """Return the score change without the most attended fifth, over that without a random fifth."""
    ablations = (measure_frame_ablation(scorer, analysis, modality) for analysis in analyses)
    score_changes = [
        (
            abs(ablation.attended - analysis.score),
            np.abs(np.subtract(ablation.others, analysis.score)).mean(),
        )
        for analysis, ablation in zip(analyses, ablations, strict=True)
        if ablation
    ]
    attended_change, random_change = np.sum(score_changes, 0)
    return float(attended_change / random_change)


def _measure_real_clips(scorer: Scorer, analyses: Sequence[SegmentAnalysis]) -> FusionMetrics:
    def compute_peak_ratio(weights: FloatArray) -> float:
        return float(np.median(weights.max(-1) / weights.mean(-1)))

    matrices = [
        analysis.get_internals().word_attention[:, : len(analysis.get_internals().audio_times)]
        for analysis in analyses
    ]
    matrices = [matrix / matrix.sum(1, keepdims=True) for matrix in matrices]
    with_video = [
        analysis for analysis in analyses if analysis.get_internals().expression is not None
    ]
    without_video = _score_segments(
        scorer, (analysis.source.select_modalities(["text", "audio"]) for analysis in with_video)
    )
    video_effects = [
        abs(full.score - reduced.score)
        for full, reduced in zip(with_video, without_video, strict=True)
    ]
    expressions = np.concatenate([analysis.get_internals().expression for analysis in with_video])
    return {
        "clips": len(analyses),
        "row's peak": np.median([*map(compute_peak_ratio, matrices)]),
        "all words' peak": np.median([compute_peak_ratio(matrix.mean(0)) for matrix in matrices]),
        "rows differ": np.median(
            [np.abs(matrix - matrix.mean(0)).sum(1).mean() / 2 for matrix in matrices]
        ),
        "frames pleased": (expressions > _EXPRESSION_THRESHOLD).mean(),
        "frames displeased": (expressions < -_EXPRESSION_THRESHOLD).mean(),
        "face's move": np.median(video_effects),
    }

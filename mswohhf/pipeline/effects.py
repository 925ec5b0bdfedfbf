"""Ablation of an input's words, modalities and frames, to measure their effects on its score."""

import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from statistics import fmean
from typing import TYPE_CHECKING

from mswohhf.core.analysis import Effects, FrameAblation, SegmentAnalysis
from mswohhf.core.doubt import CorrectionResult, Doubt, ScoringInput, apply_corrections
from mswohhf.core.segment import Modality, Segment

if TYPE_CHECKING:
    from mswohhf.pipeline.scorer import Scorer

_RANDOM_DRAW_COUNT = 4
_ModalitySet = frozenset[Modality]


def measure_effects(scorer: Scorer, analysis: SegmentAnalysis, *, words: bool = True) -> Effects:
    """Score a segment without each modality, its top frames and, if `words`, each word."""
    segment, doubts = apply_corrections(
        analysis.source.select_modalities(analysis.modalities), analysis.doubts
    )
    correction, all_modalities = CorrectionResult(tuple(doubts)), frozenset(analysis.modalities)
    variants: dict[Hashable, ScoringInput] = dict(
        enumerate(_ablate_each_word(segment, doubts) if words else ())
    )
    word_count = len(variants)
    subsets = [
        frozenset(subset)
        for size in range(1, len(all_modalities))
        for subset in combinations(all_modalities, size)
    ]
    for subset in sorted(subsets, key=sorted):
        variants[subset] = (
            segment.select_modalities(subset),
            correction if "text" in subset else CorrectionResult(),
        )
    scores = dict(zip(variants, _score_variants(scorer, [*variants.values()]), strict=True))
    ablations = {m: measure_frame_ablation(scorer, analysis, m) for m in analysis.modalities}
    subset_scores = {subset: scores[subset] for subset in subsets}
    subset_scores |= {frozenset(): 0.0, all_modalities: analysis.score}
    return Effects(
        analysis.score,
        without_word=tuple((segment.normalized_words[i], scores[i]) for i in range(word_count)),
        without_modality={m: scores[all_modalities - {m}] for m in analysis.modalities if subsets},
        parts=_compute_contributions(analysis.modalities, subset_scores),
        without_frames={modality: ablation for modality, ablation in ablations.items() if ablation},
    )


def _ablate_each_word(segment: Segment, doubts: Sequence[Doubt]) -> Iterator[ScoringInput]:
    if len(segment.modalities) <= 1 and len(segment.words) <= 1:
        return  # Nothing would be left to score.
    for index in range(len(segment.words)):
        shifted_doubts = tuple(
            replace(d, start=d.start - (d.start > index), stop=d.stop - (d.start > index))
            for d in doubts
            if d.start != index
        )
        words = segment.words[:index] + segment.words[index + 1 :]
        yield replace(segment, words=words), CorrectionResult(shifted_doubts)


def measure_frame_ablation(
    scorer: Scorer, analysis: SegmentAnalysis, modality: Modality
) -> FrameAblation | None:
    """Score a segment without its most attended frames, and without as many random ones.

    Returns:
        None if `modality` is text or has under two frames, or if the model reports no attention.
    """
    if modality == "text" or analysis.internals is None:
        return None
    if not (attended := analysis.internals.select_most_attended_frames(modality)):
        return None
    segment, doubts = apply_corrections(
        analysis.source.select_modalities(analysis.modalities), analysis.doubts
    )
    frames = segment.audio if modality == "audio" else segment.video
    assert frames
    rng = random.Random(repr(attended))
    draws = [rng.sample(range(len(frames.times)), len(attended)) for _ in range(_RANDOM_DRAW_COUNT)]
    ablated_segments = [
        replace(segment, audio=remaining)
        if modality == "audio"
        else replace(segment, video=remaining)
        for remaining in map(frames.drop_rows, (attended, *draws))
    ]
    score, *random_scores = _score_variants(
        scorer, [(s, CorrectionResult(tuple(doubts))) for s in ablated_segments]
    )
    return FrameAblation(tuple(attended), score, tuple(random_scores))


def _score_variants(scorer: Scorer, variants: Sequence[ScoringInput]) -> list[float]:
    segments = [segment for segment, _ in variants]
    scored = scorer.score_segments(segments, [correction for _, correction in variants])
    return [analysis.score for analysis in scored]


def _compute_contributions(
    modalities: Sequence[Modality], scores: dict[_ModalitySet, float]
) -> dict[Modality, float]:
    """Divide the score among the modalities.

    The text's contribution is its score alone. Audio and video divide the rest by their Shapley
    values: each gets the mean of its marginal contributions when added first and when added second.
    """
    orders = [order for order in permutations(modalities) if "text" not in order[1:]]

    def compute_marginal(order: tuple[Modality, ...], index: int) -> float:
        return scores[frozenset(order[: index + 1])] - scores[frozenset(order[:index])]

    return {
        m: fmean(compute_marginal(order, order.index(m)) for order in orders) for m in modalities
    }

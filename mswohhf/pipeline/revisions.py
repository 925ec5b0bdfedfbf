"""Rescoring an analysis with edits or other correction methods, from the features it holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mswohhf.asr.transcript_alignment import assign_words
from mswohhf.core.alignment import map_unchanged_indices
from mswohhf.core.analysis import Analysis, MethodComparison, Revision, SegmentAnalysis
from mswohhf.core.doubt import CorrectionResult, ScoringInput
from mswohhf.core.errors import InputError
from mswohhf.core.language_id import check_english
from mswohhf.core.segment import Segment, Word
from mswohhf.core.text import MAX_SEGMENT_WORDS, flatten_words, normalize_word, split_words
from mswohhf.correction.methods import CORRECTION_METHODS, CorrectionMethod

if TYPE_CHECKING:
    from mswohhf.pipeline.scorer import Scorer


@dataclass(frozen=True)
class _RevisionPlan:
    sources: list[Segment]
    """Every segment, with its edits."""
    changed: dict[int, ScoringInput]
    """The model's input for each segment whose score may have changed, by segment index."""


def revise_analyses(
    scorer: Scorer, analyses: Sequence[Analysis], revision: Revision
) -> list[Analysis]:
    """Apply `revision` to each analysis, and rescore the changed segments as one batch.

    Raises:
        InputError: If an edit is invalid, or the revision leaves a segment empty.
    """
    plans = [_plan_revision(scorer, analysis, revision) for analysis in analyses]
    changed = [model_input for plan in plans for model_input in plan.changed.values()]
    scored = iter(
        scorer.score_segments([segment for segment, _ in changed], [c for _, c in changed])
    )
    revised = []
    for analysis, plan in zip(analyses, plans, strict=True):
        segments = tuple(
            replace(next(scored), source=plan.sources[index]) if index in plan.changed else segment
            for index, segment in enumerate(analysis.segments)
        )
        revised.append(replace(analysis, mswom=revision.mswom or analysis.mswom, segments=segments))
    return revised


def _plan_revision(scorer: Scorer, analysis: Analysis, revision: Revision) -> _RevisionPlan:
    method = scorer.get_correction_method(mswom := revision.mswom or analysis.mswom)
    sources = [segment.source for segment in analysis.segments]
    corrections = [segment.correction_result for segment in analysis.segments]
    # An analysis that was scored without its text has no corrections left.
    if mswom != analysis.mswom or "text" not in analysis.modalities:
        corrections = method.correct_segments(sources)

    changed: dict[int, ScoringInput] = {}
    rows = zip(analysis.segments, sources, corrections, strict=True)
    for index, (segment, source, correction) in enumerate(rows):
        doubts = tuple(
            doubt.apply_decision(revision.decisions[index, doubt.start])
            if (index, doubt.start) in revision.decisions and method.offers_corrections
            else doubt
            for doubt in correction.doubts
        )
        correction = replace(correction, doubts=doubts)
        if index in revision.texts:
            source, correction = _apply_edit(method, source, correction, revision.texts[index])
            sources[index] = source
        selected = source.select_modalities(revision.modalities)
        if not selected.modalities:
            raise InputError(
                f"With only {' and '.join(revision.modalities) or 'no modality'}, a part of the "
                "input has nothing to score. Choose more modalities."
            )
        correction = correction if selected.words else CorrectionResult()
        if (
            source is not segment.source
            or selected.modalities != segment.modalities
            or correction != segment.correction_result
        ):
            changed[index] = (selected, correction)
    return _RevisionPlan(sources, changed)


def _apply_edit(
    method: CorrectionMethod, source: Segment, correction: CorrectionResult, text: str
) -> ScoringInput:
    """Replace the words by `text`. Edited words are final, and unchanged ones keep their doubts."""
    new_words = split_words(text)
    word_count = len(flatten_words(map(normalize_word, new_words)))
    if not 0 < word_count <= MAX_SEGMENT_WORDS:
        raise InputError(
            f"An edited utterance needs from 1 to {MAX_SEGMENT_WORDS} words, not {word_count}."
        )
    check_english(text)
    index_map = map_unchanged_indices(
        source.normalized_words, [normalize_word(word) for word in new_words]
    )
    words = [Word(word, edited=True) for word in new_words]
    error_scores = [0.0] * len(words) if correction.word_error_scores else []
    for old_index, new_index in index_map.items():
        words[new_index] = replace(source.words[old_index], text=new_words[new_index])
        if error_scores:
            error_scores[new_index] = correction.word_error_scores[old_index]
    hypothesis = source.edited_from or " ".join(word.text for word in source.words)
    source = replace(source, edited_from=None if hypothesis == " ".join(new_words) else hypothesis)
    (segment,) = assign_words(source, words, source.recognizer)
    # A method that offers no corrections cannot override the user, so it runs again.
    if not method.offers_corrections:
        return segment, method.correct_segments([segment])[0]
    doubts = tuple(
        replace(doubt, start=index_map[doubt.start], stop=index_map[doubt.stop - 1] + 1)
        for doubt in correction.doubts
        if doubt.start in index_map
        and index_map.get(doubt.stop - 1) == index_map[doubt.start] + doubt.stop - 1 - doubt.start
    )
    return segment, CorrectionResult(doubts, tuple(error_scores))


def compare_methods(scorer: Scorer, analysis: SegmentAnalysis) -> list[MethodComparison]:
    """Return every correction method's decision and score, for each of a segment's doubts."""
    if not analysis.doubts:
        return []
    segment = analysis.source.select_modalities(analysis.modalities)
    methods = {name: scorer.get_correction_method(name) for name in CORRECTION_METHODS}
    corrections = {name: method.correct_segments([segment])[0] for name, method in methods.items()}
    # One call for each method, since either the network or the methods set a batch's blend weights.
    scores = {
        name: scorer.score_segments([segment], [corrections[name]])[0].score for name in methods
    }
    spans = [(doubt.start, doubt.stop) for doubt in analysis.doubts]
    decisions = {
        name: method.explain_spans(segment, corrections[name], spans)
        for name, method in methods.items()
    }
    return [
        MethodComparison(
            *span,
            analysis.get_doubted_text(doubt),
            {n: decisions[n][index] for n in methods},
            scores,
        )
        for index, (span, doubt) in enumerate(zip(spans, analysis.doubts, strict=True))
    ]

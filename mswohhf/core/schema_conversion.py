"""Conversion of the types in `analysis.py` to the schemas of the JSON output."""

from typing import TYPE_CHECKING

from mswohhf.core.doubt import Doubt
from mswohhf.serialization.analysis import (
    CandidateSchema,
    DoubtSchema,
    EffectsSchema,
    RemovalSchema,
)
from mswohhf.serialization.json_output import (
    AnalysisJson,
    LadderJson,
    LadderStepJson,
    SegmentJson,
    WordJson,
)

if TYPE_CHECKING:
    from mswohhf.core.analysis import Analysis, Effects, MethodComparison, SegmentAnalysis


def analysis_to_json(analysis: Analysis) -> AnalysisJson:
    """Convert `analysis` to the top-level object of the JSON output."""
    return AnalysisJson(
        id=analysis.id,
        score=analysis.score,
        uncorrected_score=analysis.uncorrected_score,
        sentiment=analysis.sentiment,
        transcript=analysis.transcript,
        edited_transcript=analysis.edited_transcript,
        corrected_transcript=analysis.corrected_transcript,
        recogniser=analysis.recogniser,
        mswom=analysis.mswom,
        modalities=analysis.modalities,
        notes=analysis.notes,
        segments=[segment_to_json(segment) for segment in analysis.segments],
    )


def segment_to_json(segment: SegmentAnalysis) -> SegmentJson:
    """Convert `segment` to an element of the JSON output's `segments`."""
    return SegmentJson(
        start=segment.start,
        end=segment.end,
        score=segment.score,
        uncorrected_score=segment.uncorrected_score,
        modalities=segment.modalities,
        edited_from=segment.source.edited_from,
        words=[_word_to_json(segment, word_index) for word_index in range(len(segment.words))],
        doubts=[doubt_to_schema(doubt) for doubt in segment.doubts],
    )


def _word_to_json(segment: SegmentAnalysis, word_index: int) -> WordJson:
    word, doubt, correction = segment.words[word_index], segment.find_doubt(word_index), None
    if doubt and doubt.is_corrected:
        correction = doubt.candidates[0].text if word_index == doubt.start else ""
    return WordJson(
        text=word.text,
        start=word.start,
        end=word.end,
        certainty=word.certainty,
        edited=word.edited,
        corrected=correction,
        confidence=doubt.confidence if doubt else None,
        doubted=bool(doubt and not doubt.is_corrected),
    )


def comparison_to_json(comparison: MethodComparison) -> LadderJson:
    """Convert `comparison` to an element of the JSON output's `ladders`."""
    steps = [
        LadderStepJson(
            mswom=method_name,
            action=decision.action,
            reason=decision.reason,
            choice=decision.choice,
            confidence=decision.confidence,
            score=comparison.scores[method_name],
        )
        for method_name, decision in comparison.opinions.items()
    ]
    return LadderJson(
        start=comparison.start, stop=comparison.stop, heard=comparison.hypothesis, steps=steps
    )


def effects_to_schema(effects: Effects) -> EffectsSchema:
    """Convert `effects` to the form that both the JSON output and a run file use."""
    return EffectsSchema(
        score=effects.score,
        without_word=effects.without_word,
        without_modality=effects.without_modality,
        parts=effects.parts,
        without_frames={
            modality: RemovalSchema(
                frames=ablation.frames, attended=ablation.attended, others=ablation.others
            )
            for modality, ablation in effects.without_frames.items()
        },
    )


def doubt_to_schema(doubt: Doubt) -> DoubtSchema:
    """Convert `doubt` to the form that both the JSON output and a run file use."""
    candidates = tuple(
        CandidateSchema(
            text=candidate.text,
            context=candidate.context_score,
            sound=candidate.acoustic_score,
            likeness=candidate.phonetic_similarity,
            weight=candidate.weight,
            second_reading=candidate.is_secondary_hypothesis,
        )
        for candidate in doubt.candidates
    )
    return DoubtSchema(
        start=doubt.start,
        stop=doubt.stop,
        candidates=candidates,
        gate=doubt.gate,
        mask_share=doubt.mask_ratio,
        confidence=doubt.confidence,
        corrected=doubt.is_corrected,
        use=doubt.mode,
        accepted=doubt.is_accepted,
        learnt_blend=doubt.has_learned_blend,
    )

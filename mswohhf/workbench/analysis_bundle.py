"""Converting an analysis to and from the bytes that a run stores for it."""

from dataclasses import dataclass

import numpy as np

from mswohhf.core.analysis import (
    Analysis,
    Effects,
    FrameAblation,
    Internals,
    MethodComparison,
    SegmentAnalysis,
)
from mswohhf.core.config import MEGABYTE, get_limits
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt, MethodDecision
from mswohhf.core.schema_conversion import doubt_to_schema, effects_to_schema
from mswohhf.core.segment import FeatureFrames, RescoredAlternative, Segment, UtteranceAudio, Word
from mswohhf.serialization.analysis import (
    AnalysisBundleSchema,
    AnalysisSchema,
    DoubtSchema,
    EffectsSchema,
    FindingsSchema,
    FramesSchema,
    InternalsSchema,
    LadderSchema,
    OpinionSchema,
    RivalSchema,
    SegmentAnalysisSchema,
    SegmentSchema,
    SoundSchema,
    WordSchema,
    decode_bundle,
    encode_bundle,
)

_MAX_DECOMPRESSED_BYTES = 400 * MEGABYTE
_PROSODY_COLUMN_COUNT = 3


@dataclass(frozen=True)
class AnalysisBundle:
    """An analysis, with the optional results that were computed for its segments."""

    analysis: Analysis
    method_comparisons: tuple[tuple[MethodComparison, ...], ...] = ()
    """One tuple for each segment, or empty if they were not requested."""
    effects: tuple[Effects, ...] = ()
    """One for each segment, or empty if they were not requested."""


def serialize_analysis(bundle: AnalysisBundle) -> bytes:
    """Serialize `bundle`.

    Only what the figures draw is kept of the audio: the waveform in float16 and the first prosody
    features. The analyzer recomputes the other features and the CTC output from the waveform.
    """
    analysis = bundle.analysis
    schema = AnalysisBundleSchema(
        analysis=AnalysisSchema(
            id=analysis.id,
            transcript=analysis.transcript,
            recogniser=analysis.recogniser,
            mswom=analysis.mswom,
            segments=tuple(map(_segment_analysis_to_schema, analysis.segments)),
            notes=analysis.notes,
        ),
        ladders=tuple(
            tuple(map(_comparison_to_schema, comparisons))
            for comparisons in bundle.method_comparisons
        ),
        effects=tuple(map(effects_to_schema, bundle.effects)),
    )
    return encode_bundle(schema)


def deserialize_analysis(content: bytes | memoryview) -> AnalysisBundle:
    """Deserialize the result of `serialize_analysis`.

    Raises:
        ValueError: If `content` is corrupt, or decompresses to more than the limit.
    """
    schema = decode_bundle(content, min(_MAX_DECOMPRESSED_BYTES, get_limits().max_run_bytes))
    return AnalysisBundle(
        analysis=Analysis(
            id=schema.analysis.id,
            transcript=schema.analysis.transcript,
            recogniser=schema.analysis.recogniser,
            mswom=schema.analysis.mswom,
            segments=tuple(map(_segment_analysis_from_schema, schema.analysis.segments)),
            notes=schema.analysis.notes,
        ),
        method_comparisons=tuple(
            tuple(map(_comparison_from_schema, comparisons)) for comparisons in schema.ladders
        ),
        effects=tuple(map(_effects_from_schema, schema.effects)),
    )


def _segment_analysis_to_schema(segment: SegmentAnalysis) -> SegmentAnalysisSchema:
    return SegmentAnalysisSchema(
        score=segment.score,
        uncorrected_score=segment.uncorrected_score,
        shown_score=segment.unblended_score,
        modalities=segment.modalities,
        findings=FindingsSchema(
            doubts=tuple(map(doubt_to_schema, segment.correction_result.doubts)),
            suspicion=segment.correction_result.word_error_scores,
        ),
        source=_segment_to_schema(segment.source),
        internals=_internals_to_schema(segment.internals) if segment.internals else None,
    )


def _segment_analysis_from_schema(schema: SegmentAnalysisSchema) -> SegmentAnalysis:
    return SegmentAnalysis(
        score=schema.score,
        uncorrected_score=schema.uncorrected_score,
        unblended_score=schema.shown_score,
        modalities=schema.modalities,
        correction_result=CorrectionResult(
            doubts=tuple(map(_doubt_from_schema, schema.findings.doubts)),
            word_error_scores=schema.findings.suspicion,
        ),
        source=_segment_from_schema(schema.source),
        internals=_internals_from_schema(schema.internals) if schema.internals else None,
    )


def _doubt_from_schema(schema: DoubtSchema) -> Doubt:
    candidates = tuple(
        Candidate(
            text=candidate.text,
            context_score=candidate.context,
            acoustic_score=candidate.sound,
            phonetic_similarity=candidate.likeness,
            weight=candidate.weight,
            is_secondary_hypothesis=candidate.second_reading,
        )
        for candidate in schema.candidates
    )
    return Doubt(
        start=schema.start,
        stop=schema.stop,
        candidates=candidates,
        gate=schema.gate,
        mask_ratio=schema.mask_share,
        confidence=schema.confidence,
        is_corrected=schema.corrected,
        mode=schema.use,
        is_accepted=schema.accepted,
        has_learned_blend=schema.learnt_blend,
    )


def _segment_to_schema(segment: Segment) -> SegmentSchema:
    return SegmentSchema(
        words=tuple(map(_word_to_schema, segment.words)),
        recogniser=segment.recognizer,
        sound=_audio_to_schema(segment.acoustics) if segment.acoustics else None,
        audio=_frames_to_schema(segment.audio, _PROSODY_COLUMN_COUNT) if segment.audio else None,
        video=_frames_to_schema(segment.video) if segment.video else None,
        speaker=segment.speaker,
        spelt_by_ear=segment.is_lexicon_free,
        edited_from=segment.edited_from,
    )


def _segment_from_schema(schema: SegmentSchema) -> Segment:
    return Segment(
        words=tuple(map(_word_from_schema, schema.words)),
        recognizer=schema.recogniser,
        acoustics=_audio_from_schema(schema.sound) if schema.sound else None,
        audio=_frames_from_schema(schema.audio) if schema.audio else None,
        video=_frames_from_schema(schema.video) if schema.video else None,
        speaker=schema.speaker,
        is_lexicon_free=schema.spelt_by_ear,
        edited_from=schema.edited_from,
    )


def _word_to_schema(word: Word) -> WordSchema:
    return WordSchema(
        text=word.text,
        start=word.start,
        end=word.end,
        certainty=word.certainty,
        alternatives=word.alternatives,
        rivals=tuple(
            RivalSchema(
                heard=rescored.hypothesis,
                other=rescored.alternative,
                odds=rescored.log_likelihood_ratio,
            )
            for rescored in word.rescored_alternatives
        ),
        letters=word.character_log_probs,
        edited=word.edited,
    )


def _word_from_schema(schema: WordSchema) -> Word:
    return Word(
        text=schema.text,
        start=schema.start,
        end=schema.end,
        certainty=schema.certainty,
        alternatives=schema.alternatives,
        rescored_alternatives=tuple(
            RescoredAlternative(
                hypothesis=rescored.heard,
                alternative=rescored.other,
                log_likelihood_ratio=rescored.odds,
            )
            for rescored in schema.rivals
        ),
        character_log_probs=schema.letters,
        edited=schema.edited,
    )


def _audio_to_schema(audio: UtteranceAudio) -> SoundSchema:
    return SoundSchema(
        start=audio.start,
        end=audio.end,
        waveform=audio.waveform.astype(np.float16),
        tokens=audio.ctc_log_probs[:0],
        tokens_start=audio.ctc_start,
    )


def _audio_from_schema(schema: SoundSchema) -> UtteranceAudio:
    return UtteranceAudio(
        start=schema.start,
        end=schema.end,
        waveform=schema.waveform,
        ctc_log_probs=schema.tokens,
        ctc_start=schema.tokens_start,
    )


def _frames_to_schema(frames: FeatureFrames, column_count: int | None = None) -> FramesSchema:
    return FramesSchema(
        times=frames.times, values=frames.values[:, :column_count], thumbnails=frames.thumbnails
    )


def _frames_from_schema(schema: FramesSchema) -> FeatureFrames:
    return FeatureFrames(times=schema.times, values=schema.values, thumbnails=schema.thumbnails)


def _internals_to_schema(internals: Internals) -> InternalsSchema:
    return InternalsSchema(
        words=internals.words,
        audio_times=internals.audio_times,
        video_times=internals.video_times,
        gathered=internals.gathered,
        handed=internals.handed,
        word_attention=internals.word_attention,
        av_attention=internals.av_attention,
        feature_weights=internals.feature_weights,
        usual_weights=internals.usual_weights,
        tone=internals.tone,
        expression=internals.expression,
        guided=internals.has_attention_supervision,
    )


def _internals_from_schema(schema: InternalsSchema) -> Internals:
    return Internals(
        words=schema.words,
        audio_times=schema.audio_times,
        video_times=schema.video_times,
        gathered=schema.gathered,
        handed=schema.handed,
        word_attention=schema.word_attention,
        av_attention=schema.av_attention,
        feature_weights=schema.feature_weights,
        usual_weights=schema.usual_weights,
        tone=schema.tone,
        expression=schema.expression,
        has_attention_supervision=schema.guided,
    )


def _comparison_to_schema(comparison: MethodComparison) -> LadderSchema:
    decisions = {
        method_name: OpinionSchema(
            action=decision.action,
            reason=decision.reason,
            choice=decision.choice,
            confidence=decision.confidence,
        )
        for method_name, decision in comparison.opinions.items()
    }
    return LadderSchema(
        start=comparison.start,
        stop=comparison.stop,
        heard=comparison.hypothesis,
        opinions=decisions,
        scores=comparison.scores,
    )


def _comparison_from_schema(schema: LadderSchema) -> MethodComparison:
    decisions = {
        method_name: MethodDecision(
            action=decision.action,
            reason=decision.reason,
            choice=decision.choice,
            confidence=decision.confidence,
        )
        for method_name, decision in schema.opinions.items()
    }
    return MethodComparison(
        start=schema.start,
        stop=schema.stop,
        hypothesis=schema.heard,
        opinions=decisions,
        scores=schema.scores,
    )


def _effects_from_schema(schema: EffectsSchema) -> Effects:
    return Effects(
        score=schema.score,
        without_word=schema.without_word,
        without_modality=schema.without_modality,
        parts=schema.parts,
        without_frames={
            modality: FrameAblation(
                frames=ablation.frames, attended=ablation.attended, others=ablation.others
            )
            for modality, ablation in schema.without_frames.items()
        },
    )

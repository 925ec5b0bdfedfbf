"""The additional scores that attribute an error: reference, text-only and audiovisual."""

from collections.abc import Sequence

from mswohhf.asr.sentences import split_sentences
from mswohhf.core.alignment import WordAlignment
from mswohhf.core.analysis import Analysis, Revision
from mswohhf.core.segment import Modality, Segment
from mswohhf.core.text import normalize_text
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.input_stages import TranscribedInput, align_text
from mswohhf.pipeline.revisions import revise_analyses
from mswohhf.workbench.records import Record


def build_records(analyzer: Analyzer, rows: Sequence[tuple[Analysis, str | None]]) -> list[Record]:
    """Build a record for each pair of an analysis and its reference transcript, if it has one."""
    multimodal_analyses = {
        index: analysis
        for index, (analysis, _) in enumerate(rows)
        if all(
            "text" in segment.modalities and len(segment.modalities) > 1
            for segment in analysis.segments
        )
    }

    def score_modalities(*modalities: Modality) -> dict[int, float]:
        revised = revise_analyses(
            analyzer.get_scorer(), [*multimodal_analyses.values()], Revision(modalities=modalities)
        )
        return {
            index: result.score for index, result in zip(multimodal_analyses, revised, strict=True)
        }

    text_only_scores = score_modalities("text")
    audiovisual_scores = score_modalities("audio", "video")
    reference_scores = compute_reference_scores(analyzer, rows)
    return [
        Record(
            analysis.id,
            analysis.transcript,
            analysis.score,
            analysis.uncorrected_score,
            tuple(analysis.list_corrections()),
            reference=reference,
            reference_score=reference_scores[index],
            text_only_score=text_only_scores.get(index),
            audiovisual_score=audiovisual_scores.get(index),
            is_face_model_missing=analysis.is_face_model_missing,
        ).compute_derived_fields(analysis.corrected_transcript)
        for index, (analysis, reference) in enumerate(rows)
    ]


def compute_reference_scores(
    analyzer: Analyzer, rows: Sequence[tuple[Analysis, str | None]]
) -> list[float | None]:
    """Score each analysis's audio and video with the reference in place of the hypothesis.

    Returns:
        One score for each row. It is None if the row has no reference, or its text was not scored.
    """
    scores: list[float | None] = [None] * len(rows)
    inputs = {}
    for index, (analysis, reference) in enumerate(rows):
        reference_words = normalize_text(reference or "")
        if not reference_words or "text" not in analysis.modalities:
            continue
        hypothesis_words, _ = analysis.flatten_words_and_doubts()
        if not WordAlignment(hypothesis_words, reference_words).error_count:
            scores[index] = analysis.uncorrected_score
            continue
        sources = [segment.source for segment in analyzer.recompute_features(analysis).segments]
        sources = sources if sources[0].acoustics else [Segment(video=sources[0].video)]
        sentences = split_sentences(
            align_text(sources, reference or ""), has_multiple_utterances=False
        )
        inputs[index] = TranscribedInput(analysis.id, [*sentences])
    reference_analyses = analyzer.correct_and_score([*inputs.values()], "off")
    for index, reference_analysis in zip(inputs, reference_analyses, strict=True):
        scores[index] = reference_analysis.score
    return scores

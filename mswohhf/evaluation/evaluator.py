"""Evaluating a checkpoint on a labeled set: the paper's metrics, and correction counts."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from mswohhf.asr.sentences import split_sentences
from mswohhf.core.alignment import CorrectionCounts, count_corrections
from mswohhf.core.analysis import Analysis
from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import InputError, NotEnglishError, ResourceUnavailableError
from mswohhf.core.paths import get_data_directory
from mswohhf.core.segment import Modality, RecognizerName, Segment
from mswohhf.core.text import normalize_text
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.datasets.mosi import SET_NAMES_BY_SOURCE, load_mosi
from mswohhf.datasets.utterance import Split, Utterance
from mswohhf.evaluation.metrics import (
    compute_mean_with_interval,
    compute_metric_intervals,
    compute_metrics,
)
from mswohhf.evaluation.results import Evaluation, Prediction
from mswohhf.media.degradation import Degradation
from mswohhf.media.inputs import read_labeled_items
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.pipeline.grouping import group_items
from mswohhf.pipeline.input_stages import TranscribedInput, align_text, select_modalities
from mswohhf.runtime.batching import split_into_chunks

_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class EvaluationRow:
    """One labeled input of an evaluation set."""

    input: TranscribedInput
    """It has no segments if there was nothing to score, which counts as a score of 0."""
    label: float
    reference: str | None
    speaker: str
    """The row's own id if the speaker is unknown."""


def build_mosi_text_sets(
    analyzer: Analyzer, split: Split, modalities: Collection[Modality]
) -> dict[str, list[EvaluationRow]]:
    """Build the rows of the paper's three ASR sets and of the reference text, by set name.

    A row has its clip's features if the clip is present.
    """
    utterances = load_mosi(split)
    return {
        name: build_text_rows(analyzer, utterances, source, modalities)
        for source, name in SET_NAMES_BY_SOURCE.items()
    }


def build_text_rows(
    analyzer: Analyzer,
    utterances: Sequence[Utterance],
    source: str,
    modalities: Collection[Modality],
) -> list[EvaluationRow]:
    """Build a row for each utterance that has a transcript from `source`, a key of its `texts`."""
    cache = FeatureCache(analyzer.get_extractor())
    modalities = analyzer.checkpoint.select_trained_modalities(modalities)
    rows = []
    for utterance in _show_progress(
        [utterance for utterance in utterances if source in utterance.texts], "features"
    ):
        clip = utterance.clip
        features = cache.get_features(clip) if clip and set(modalities) != {"text"} else []
        segments = align_text(features, utterance.texts[source])
        rows.append(_build_row(utterance, segments, modalities))
    return rows


def build_mosi_clip_rows(
    analyzer: Analyzer,
    splits: Sequence[Split],
    asr: RecognizerName,
    degradation: Degradation,
    modalities: Collection[Modality],
) -> list[EvaluationRow]:
    """Build a row for each MOSI clip of `splits`, with the words that `asr` recognizes.

    Raises:
        ResourceUnavailableError: No clip of those splits is present.
    """
    utterances = [utterance for split in splits for utterance in load_mosi(split) if utterance.clip]
    if not utterances:
        raise ResourceUnavailableError(
            f"There are no clips of the {' or '.join(splits)} split in "
            f"{get_data_directory() / 'mosi' / 'Raw'}. MMSA's README links to the Raw directory."
        )
    return build_clip_rows(analyzer, utterances, asr, degradation, modalities)


def build_clip_rows(
    analyzer: Analyzer,
    utterances: Sequence[Utterance],
    asr: RecognizerName,
    degradation: Degradation,
    modalities: Collection[Modality],
) -> list[EvaluationRow]:
    """Build a row for each utterance that has a clip, with the words that `asr` recognizes."""
    cache = FeatureCache(analyzer.get_extractor())
    modalities = analyzer.checkpoint.select_trained_modalities(modalities)
    return [
        _build_row(
            utterance, cache.get_transcribed_segments(utterance.clip, asr, degradation), modalities
        )
        for utterance in _show_progress(utterances, "recognising")
        if utterance.clip
    ]


def evaluate_table(
    analyzer: Analyzer,
    table: Path,
    asr: RecognizerName,
    methods: Sequence[MethodName],
    modalities: Collection[Modality],
) -> list[Evaluation]:
    """Evaluate a user's labeled table once for each correction method, recognizing it once.

    Raises:
        InputError: A row cannot be scored. A row that is rejected as not English scores 0.
    """
    items, labels = zip(*read_labeled_items(table), strict=True)
    groups = analyzer.analyze_groups(group_items(items), asr, methods[0], modalities)
    results = (result for _, group_results in groups for result in group_results)
    rows, analyses = [], []
    for item, label, result in zip(_show_progress(items, "reading"), labels, results, strict=True):
        if isinstance(result, NotEnglishError):  # A strong accent must not end the run.
            print(f"{item.id} counts as a score of 0. {result}", file=sys.stderr)
        elif isinstance(result, InputError):
            raise InputError(f"{item.id}: {result}") from result
        analyses.append(analysis := result if isinstance(result, Analysis) else None)
        segments = [segment.source for segment in analysis.segments] if analysis else []
        rows.append(
            EvaluationRow(
                TranscribedInput(item.id, segments), label, item.reference, item.speaker or item.id
            )
        )
    first_evaluation = summarize_analyses(
        str(table), rows, analyses, methods[0], analyzer.checkpoint
    )
    return [
        first_evaluation,
        *(evaluate_rows(analyzer, str(table), rows, method) for method in methods[1:]),
    ]


def evaluate_rows(
    analyzer: Analyzer, name: str, rows: Sequence[EvaluationRow], mswom: MethodName | None = None
) -> Evaluation:
    """Correct and score `rows`, the set called `name`. `mswom` defaults to the checkpoint's."""
    mswom, analyses = mswom or analyzer.checkpoint.mswom, []
    batches = split_into_chunks([row.input for row in rows], _ROWS_PER_BATCH)
    for inputs in _show_progress(batches, name):
        scored = iter(
            analyzer.correct_and_score([entry for entry in inputs if entry.segments], mswom)
        )
        analyses += [next(scored) if entry.segments else None for entry in inputs]
    return summarize_analyses(name, rows, analyses, mswom, analyzer.checkpoint)


def summarize_analyses(
    name: str,
    rows: Sequence[EvaluationRow],
    analyses: Sequence[Analysis | None],
    mswom: MethodName,
    checkpoint: Checkpoint,
) -> Evaluation:
    """Compute the metrics and correction counts of one analysis for each row. None scores 0."""
    training_ids = checkpoint.all_training_ids
    labels = [row.label for row in rows]
    scores = [analysis.score if analysis else 0.0 for analysis in analyses]
    uncorrected_scores = [analysis.uncorrected_score if analysis else 0.0 for analysis in analyses]
    speakers = [row.speaker for row in rows]
    error_changes = [
        abs(score - label) - abs(uncorrected_score - label)
        for score, uncorrected_score, label in zip(scores, uncorrected_scores, labels, strict=True)
    ]
    counts, calibration = [], []
    for row, analysis in zip(rows, analyses, strict=True):
        if row.reference is None:
            continue
        hypothesis, doubts = analysis.flatten_words_and_doubts() if analysis else ([], [])
        reference = normalize_text(row.reference)
        edits = CORRECTION_METHODS[mswom].get_evaluation_edits(hypothesis, doubts)
        counts.append(count_corrections(hypothesis, reference, edits))
        for doubt in doubts:
            if doubt.confidence is not None:
                doubt_counts = count_corrections(hypothesis, reference, [doubt.to_edit()])
                is_exact = bool(doubt_counts.exact_correction_count)
                calibration.append((round(doubt.confidence, 3), is_exact))
    return Evaluation(
        name=name,
        checkpoint=checkpoint.directory.resolve().name,
        mswom=mswom,
        row_count=len(rows),
        modality_counts=dict(
            Counter(
                "+".join(analysis.modalities) if analysis else "nothing" for analysis in analyses
            )
        ),
        training_overlap_count=sum(row.input.id in training_ids for row in rows),
        metrics=compute_metrics(scores, labels),
        intervals=compute_metric_intervals(scores, labels, speakers),
        uncorrected_mae=compute_metrics(uncorrected_scores, labels).mae,
        correction_counts=sum(counts, CorrectionCounts()) if counts else None,
        calibration=calibration,
        predictions={
            row.input.id: _build_prediction(analysis)
            for row, analysis in zip(rows, analyses, strict=True)
        },
        mae_change_from_uncorrected=compute_mean_with_interval(error_changes, speakers),
    )


def _build_prediction(analysis: Analysis | None) -> Prediction:
    if analysis is None:
        return 0.0, 0.0, []
    corrections = [
        (edit.start, edit.stop, " ".join(edit.words)) for edit in analysis.list_corrections()
    ]
    return round(analysis.score, 3), round(analysis.uncorrected_score, 3), corrections


def _build_row(
    utterance: Utterance, segments: list[Segment], modalities: Collection[Modality]
) -> EvaluationRow:
    sentences = split_sentences(segments, has_multiple_utterances=len(segments) > 1)
    selected = [
        replace(segment, speaker=utterance.speaker)
        for segment in select_modalities(sentences, modalities)
    ]
    reference = utterance.texts["true"] if "text" in modalities else None
    return EvaluationRow(
        TranscribedInput(utterance.id, selected), utterance.label, reference, utterance.speaker
    )


def _show_progress[Element](elements: Sequence[Element], label: str) -> Iterator[Element]:
    return iter(tqdm(elements, label, leave=False, disable=None, delay=1))

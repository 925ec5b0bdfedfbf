"""The part of scoring that all sentiment models share: corrections, batching and clamping."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mswohhf.core.analysis import SCORE_RANGE, SegmentAnalysis
from mswohhf.core.doubt import (
    CorrectionResult,
    Doubt,
    MethodName,
    ScoringInput,
    apply_corrections,
    clamp_blended_score,
)
from mswohhf.core.segment import Segment
from mswohhf.correction.corrector import CORRECTOR_FILE_NAMES, Corrector
from mswohhf.correction.methods import CORRECTION_METHODS, CorrectionMethod
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.models.sentiment_model import Prediction, SentimentModel
from mswohhf.runtime.executor import get_executor
from mswohhf.runtime.lazy import Lazy
from mswohhf.text_models.language_model import LanguageModel


class Scorer:
    """A sentiment model, with the correction methods that prepare its input.

    Args:
        model: Predicts the scores.
        language_model: The masked language model of the correction methods.
        checkpoint_directory: Holds the corrector. If it has none, the default checkpoint's is used.
    """

    def __init__(
        self, model: SentimentModel, language_model: LanguageModel, checkpoint_directory: Path
    ) -> None:
        self.model, self.language_model = model, language_model
        self._executor = get_executor(language_model.backend.config)
        self.get_corrector = Lazy(
            lambda: Corrector.load(find_corrector_directory(checkpoint_directory))
        )
        self._method_loaders = {
            name: Lazy(partial(method_class, language_model, self.get_corrector))
            for name, method_class in CORRECTION_METHODS.items()
        }

    def copy_with_model(self, model: SentimentModel) -> Scorer:
        """Return a scorer for `model` that shares this one's correction methods."""
        scorer = copy.copy(self)
        scorer.model = model
        return scorer

    def get_correction_method(self, name: MethodName) -> CorrectionMethod:
        """Return the correction method called `name`, loading it on first use."""
        return self._method_loaders[name]()

    def score_segments(
        self, segments: Sequence[Segment], corrections: Sequence[CorrectionResult]
    ) -> list[SegmentAnalysis]:
        """Score each segment with its corrections.

        A segment is scored with all of its active doubts, with only those that the displayed text
        reflects, and with none. Variants with equal doubts share one prediction.
        """
        active_doubts = [
            tuple(doubt for doubt in correction.doubts if doubt.mode != "unused")
            for correction in corrections
        ]
        displayed_doubts = [
            tuple(doubt for doubt in doubts if not doubt.is_score_clamped)
            for doubts in active_doubts
        ]
        variants = [
            (index, doubts)
            for index, displayed in enumerate(displayed_doubts)
            for doubts in dict.fromkeys([displayed, ()])
            if doubts != active_doubts[index]
        ]
        variant_inputs = [(segments[index], CorrectionResult(doubts)) for index, doubts in variants]
        outputs = self.run_model([*zip(segments, corrections, strict=True), *variant_inputs])
        variant_scores = {
            variant: output.score
            for variant, output in zip(variants, outputs[len(segments) :], strict=True)
        }
        results = []
        for index, output in enumerate(outputs[: len(segments)]):
            displayed_score = variant_scores.get((index, displayed_doubts[index]), output.score)
            results.append(
                replace(
                    output,
                    score=clamp_blended_score(output.score, displayed_score, active_doubts[index]),
                    uncorrected_score=variant_scores.get((index, ()), output.score),
                    unblended_score=displayed_score,
                )
            )
        return results

    def run_model(self, inputs: Sequence[ScoringInput]) -> list[SegmentAnalysis]:
        """Run the model once on each input, in batches of similar length.

        The three scores of each result are equal.
        """
        lengths = [self.model.estimate_length(segment) for segment, _ in inputs]
        predictions = self._executor.map_in_batches(self._predict_batch, inputs, lengths)
        return [
            _build_segment_analysis(segment, correction, prediction)
            for (segment, correction), prediction in zip(inputs, predictions, strict=True)
        ]

    def _predict_batch(self, inputs: Sequence[ScoringInput]) -> Sequence[Prediction]:
        corrected_segments, blended_doubts = zip(
            *(apply_corrections(segment, correction.doubts) for segment, correction in inputs),
            strict=True,
        )
        return self.model.predict_batch(corrected_segments, blended_doubts)


def find_corrector_directory(directory: Path | None) -> Path:
    """Return `directory` if it contains a corrector, or else the default checkpoint's directory."""
    if directory and all((directory / name).exists() for name in CORRECTOR_FILE_NAMES):
        return directory
    return Checkpoint.open().directory


def _build_segment_analysis(
    segment: Segment, correction: CorrectionResult, prediction: Prediction
) -> SegmentAnalysis:
    if prediction.weighted_doubts is not None:
        doubts = _merge_weighted_doubts(correction.doubts, prediction.weighted_doubts)
        correction = replace(correction, doubts=doubts)
    min_score, max_score = SCORE_RANGE
    score = min(max(prediction.score, min_score), max_score)
    return SegmentAnalysis(
        score, score, score, segment.modalities, correction, segment, prediction.internals
    )


def _merge_weighted_doubts(
    doubts: Sequence[Doubt], weighted_doubts: Sequence[Doubt]
) -> tuple[Doubt, ...]:
    """Replace the blended `doubts` by `weighted_doubts`, but keep their spans.

    The spans of `weighted_doubts` index the corrected words, and those of `doubts` the hypothesis.
    """
    replacements = iter(weighted_doubts)
    return tuple(
        replace(next(replacements), start=doubt.start, stop=doubt.stop)
        if doubt.mode == "blended"
        else doubt
        for doubt in doubts
    )

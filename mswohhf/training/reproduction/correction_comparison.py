"""Comparison of the correction methods, on each recognizer's output and on the reference text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mswohhf.core.segment import MODALITIES
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.datasets.mosi import PUBLISHED_SETS
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.datasets.sst import load_sst
from mswohhf.evaluation.evaluator import (
    EvaluationRow,
    build_clip_rows,
    build_mosi_text_sets,
    build_text_rows,
    evaluate_rows,
)
from mswohhf.evaluation.results import Evaluation
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.training.recipe import TRAINING_RECOGNIZERS
from mswohhf.training.reproduction.cross_validation import HeldOutEvaluator

# "off" is omitted, since every evaluation includes the uncorrected scores.
_METHOD_NAMES = [name for name in CORRECTION_METHODS if name != "off"]
# The paper's method is expensive to run, so it is evaluated only on the paper's corpus.
_OUR_METHOD_NAMES = [name for name in _METHOD_NAMES if name != "paper"]


def evaluate_on_mosi_clips(
    evaluator: HeldOutEvaluator, sets: dict[str, list[EvaluationRow]]
) -> Iterator[Evaluation]:
    """Evaluate every method on each of `sets`, with held-out networks."""
    for name, rows in sets.items():
        yield from (
            evaluator.evaluate_full_model(name, rows, mswom=method) for method in _METHOD_NAMES
        )


def evaluate_on_accented_speech(analyzer: Analyzer) -> Iterator[Evaluation]:
    """Evaluate our methods on speechocean.

    It has few test speakers, so its training speakers are also evaluated, out of fold.
    """
    for group, methods, utterances in (
        ("Accented test speakers", _OUR_METHOD_NAMES, load_speechocean("test")),
        ("Accented training speakers", ["listening"], load_speechocean("train")),
    ):
        sets = {
            asr: build_clip_rows(analyzer, utterances, asr, NO_DEGRADATION, MODALITIES)
            for asr in TRAINING_RECOGNIZERS
        }
        sets["true text"] = build_text_rows(analyzer, utterances, "true", MODALITIES)
        for name, rows in sets.items():
            evaluations = _evaluate_methods(analyzer, f"{group}, {name}", rows, methods)
            yield from (replace(evaluation, is_labeled=False) for evaluation in evaluations)


def evaluate_on_text_only(analyzer: Analyzer) -> Iterator[Evaluation]:
    """Evaluate the methods on SST and MOSI text. Without audio, `listening` is `sound-alike`."""
    for name, source in (("SST, recognised", "sst"), ("SST, true text", "true")):
        rows = build_text_rows(analyzer, load_sst("valid"), source, ["text"])
        yield from _evaluate_methods(analyzer, name, rows, ["sound-alike"])
    for name, rows in build_mosi_text_sets(analyzer, "test", ["text"]).items():
        methods = ["paper"] * (name in PUBLISHED_SETS) + ["sound-alike"]
        yield from _evaluate_methods(analyzer, name, rows, methods)


def _evaluate_methods(
    analyzer: Analyzer, name: str, rows: Sequence[EvaluationRow], methods: Sequence[str]
) -> Iterator[Evaluation]:
    return (evaluate_rows(analyzer, name, rows, method) for method in methods if rows)

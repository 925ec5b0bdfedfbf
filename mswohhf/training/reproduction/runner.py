"""Runs each part of the reproduction, and writes its results file."""

import json
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import get_args

from mswohhf.core.alignment import CorrectionCounts, count_corrections
from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.paths import get_data_directory, write_atomically
from mswohhf.core.segment import MODALITIES, RecognizerName
from mswohhf.core.text import normalize_text
from mswohhf.datasets.ferplus import load_ferplus
from mswohhf.datasets.mosi import PUBLISHED_SETS, SET_NAMES_BY_SOURCE, load_mosi
from mswohhf.datasets.ravdess import TEST_ACTORS, RavdessRecording, load_ravdess
from mswohhf.datasets.utterance import Split
from mswohhf.evaluation.behavior import evaluate_behavior
from mswohhf.evaluation.evaluator import (
    EvaluationRow,
    build_mosi_clip_rows,
    build_mosi_text_sets,
    evaluate_rows,
)
from mswohhf.evaluation.results import Evaluation, write_evaluations
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.runtime.downloads import MOSI_TRANSCRIPTS
from mswohhf.training.reproduction import FULL_MODEL, MODALITY_ABLATIONS, MODULE_ABLATIONS
from mswohhf.training.reproduction.correction_comparison import (
    evaluate_on_accented_speech,
    evaluate_on_mosi_clips,
    evaluate_on_text_only,
)
from mswohhf.training.reproduction.cross_validation import HeldOutEvaluator, select_clip_splits
from mswohhf.training.reproduction.fusion_diagnostics import load_held_out_speakers, measure_fusion
from mswohhf.training.reproduction.vocal_emotion import measure_vocal_emotion


class ReproductionRunner:
    """Writes the files of `results/`.

    Args:
        checkpoints: The checkpoints to evaluate. The first also provides the corrector of the
            ablations, and is the subject of the diagnostics.
        device: A torch device name, or None for the default.
        output_directory: Receives the results files.
        state_directory: Caches the results of the training stages.
    """

    def __init__(
        self,
        checkpoints: Sequence[str],
        device: str | None,
        output_directory: Path,
        state_directory: Path,
    ) -> None:
        self._analyzers = [Analyzer(name, device) for name in checkpoints]
        self._primary_analyzer = self._analyzers[0]
        self._output_directory, self._state_directory = output_directory, state_directory

    def run_parts(self, parts: Collection[str], ablations: Collection[str] | None) -> None:
        """Run `parts`, and report and skip any whose data is missing.

        Args:
            parts: Names from `REPRODUCTION_PARTS`.
            ablations: The variants to include in Tables 3 and 4. None includes all.
        """
        steps = {
            "1": self.measure_recognition_errors,
            "2": self.evaluate_test_split,
            "3": lambda: self.evaluate_ablations("modalities", MODALITY_ABLATIONS, ablations),
            "4": lambda: self.evaluate_ablations("modules", MODULE_ABLATIONS, ablations),
            "corrections": self.evaluate_corrections,
            "tone": self.evaluate_vocal_emotion,
            "fusion": self.evaluate_fusion,
            "behaviour": self.run_behavior_suite,
        }
        for part, step in steps.items():
            try:
                if part in parts:
                    step()
            except ResourceUnavailableError as error:
                print(f"Part {part} is skipped. {error}", file=sys.stderr)

    def measure_recognition_errors(self) -> None:
        """Write the error rates of the published transcripts (Table 1)."""
        utterances = [row for split in get_args(Split) for row in load_mosi(split)]
        results = []
        for source in MOSI_TRANSCRIPTS:
            pairs = [
                (row.texts[source], row.texts["true"]) for row in utterances if source in row.texts
            ]
            row_counts = [
                count_corrections(normalize_text(hypothesis), normalize_text(reference), [])
                for hypothesis, reference in pairs
            ]
            total = sum(row_counts, CorrectionCounts())
            error_free_count = sum(not row.sentiment_error_count for row in row_counts)
            results.append(
                {
                    "name": SET_NAMES_BY_SOURCE[source],
                    "rows": len(pairs),
                    "without_sentiment_errors": error_free_count,
                    "word_error_rate": total.word_error_count / total.reference_word_count,
                }
            )
        self._write_json("recognition", results)

    def evaluate_test_split(self) -> None:
        """Write the test metrics (Table 2). Checkpoints with `--last-seed` go to `seeds.jsonl`."""
        evaluations: dict[str, list[Evaluation]] = {"test": [], "seeds": []}
        for analyzer in self._analyzers:
            is_reseeded = analyzer.checkpoint.last_seed is not None
            evaluations["seeds" if is_reseeded else "test"] += [
                evaluate_rows(analyzer, name, rows)
                for name, rows in build_mosi_text_sets(analyzer, "test", MODALITIES).items()
                # The paper's MSWOM is expensive, and the paper has no figure for the reference.
                if name in PUBLISHED_SETS or analyzer is self._primary_analyzer
            ]
        for file_stem, file_evaluations in evaluations.items():
            write_evaluations(self._output_directory / f"{file_stem}.jsonl", file_evaluations)

    def evaluate_ablations(
        self, file_stem: str, variants: Collection[str], selected_variants: Collection[str] | None
    ) -> None:
        """Write the ablations of Table 3 or 4: `variants`, restricted to `selected_variants`."""
        sets = {"wav2vec2": self._recognize_clips("wav2vec2")}
        sets |= {name: self._transcript_sets[name] for name in PUBLISHED_SETS}
        variants = [
            name for name in variants if selected_variants is None or name in selected_variants
        ]
        if variants:
            evaluations = [
                self._held_out_evaluator.evaluate_ablation(name, rows, variant)
                for name, rows in sets.items()
                # As in the paper, modalities are compared on the worst transcripts only.
                if file_stem == "modules"
                or name in ("wav2vec2", SET_NAMES_BY_SOURCE["speechbrain"])
                for variant in (FULL_MODEL, *variants)
            ]
            write_evaluations(self._output_directory / f"{file_stem}.jsonl", evaluations)

    def evaluate_corrections(self) -> None:
        """Write the comparison of the correction methods."""
        clips = {
            "wav2vec2": self._recognize_clips("wav2vec2"),
            "whisper": self._recognize_clips("whisper"),
            "whisper at 10 dB SNR": self._recognize_clips("whisper", Degradation(snr_db=10.0)),
            "parakeet": self._recognize_clips("parakeet"),
        }
        clips |= {
            name.removeprefix("MOSI")[1:]: rows for name, rows in self._transcript_sets.items()
        }
        evaluations = chain(
            evaluate_on_mosi_clips(
                self._held_out_evaluator,
                {f"MOSI clips, {name}": rows for name, rows in clips.items()},
            ),
            evaluate_on_accented_speech(self._primary_analyzer),
            evaluate_on_text_only(self._primary_analyzer),
        )
        write_evaluations(
            self._output_directory / "ladder.jsonl",
            [replace(evaluation, predictions={}) for evaluation in evaluations],
        )

    def run_behavior_suite(self) -> None:
        """Write the behavioral suite's results for each checkpoint without `--last-seed`."""
        results = [
            {
                "checkpoint": analyzer.checkpoint.directory.name,
                "capability": result.capability,
                "cases": result.case_count,
                "passed": result.passed_count,
            }
            for analyzer in self._analyzers
            if analyzer.checkpoint.last_seed is None
            for result in evaluate_behavior(analyzer)
        ]
        self._write_json("behaviour", results)

    def evaluate_vocal_emotion(self) -> None:
        """Write the effect of vocal emotion on the score."""
        self._write_json(
            "tone", measure_vocal_emotion(self._primary_analyzer, _load_test_recordings())
        )

    def evaluate_fusion(self) -> None:
        """Write the diagnostics of the fusion modules."""
        if not (face_images := load_ferplus("test")):
            raise ResourceUnavailableError(
                f"FER+'s FER2013Valid is not in {get_data_directory() / 'ferplus'}. "
                "Generate it as github.com/microsoft/FERPlus describes."
            )
        real_rows = build_mosi_clip_rows(
            self._primary_analyzer, ["valid"], "whisper", NO_DEGRADATION, MODALITIES
        )
        speakers = load_held_out_speakers(
            self._primary_analyzer, _load_test_recordings(), face_images, real_rows
        )
        self._write_json("fusion", [measure_fusion(self._primary_analyzer.get_scorer(), speakers)])

    @cached_property
    def _held_out_evaluator(self) -> HeldOutEvaluator:
        return HeldOutEvaluator(self._primary_analyzer, self._state_directory)

    @cached_property
    def _transcript_sets(self) -> dict[str, list[EvaluationRow]]:
        """The rows with clips, for each published transcript and for the reference text."""
        splits = select_clip_splits()
        ids_with_clips = {row.id for split in splits for row in load_mosi(split) if row.clip}
        sets_by_split = [
            build_mosi_text_sets(self._primary_analyzer, split, MODALITIES) for split in splits
        ]
        return {
            name: [
                row
                for sets in sets_by_split
                for row in sets[name]
                if row.input.id in ids_with_clips
            ]
            for name in SET_NAMES_BY_SOURCE.values()
        }

    def _recognize_clips(
        self, asr: RecognizerName, degradation: Degradation = NO_DEGRADATION
    ) -> list[EvaluationRow]:
        return build_mosi_clip_rows(
            self._primary_analyzer, select_clip_splits(), asr, degradation, MODALITIES
        )

    def _write_json(self, name: str, results: object) -> None:
        with write_atomically(self._output_directory / f"{name}.json") as temporary_path:
            temporary_path.write_text(json.dumps(results) + "\n", "utf-8")


def _load_test_recordings() -> list[RavdessRecording]:
    if not (recordings := load_ravdess(TEST_ACTORS)):
        raise ResourceUnavailableError(
            f"RAVDESS's actors 17 to 20 are not in {get_data_directory() / 'ravdess'}. "
            "Unpack Audio_Speech_Actors_01-24.zip from zenodo.org/record/1188976 there."
        )
    return recordings

"""Speaker-independent evaluation: clips are scored by networks not trained on their speakers.

Each network is trained by the default recipe's fusion stage, on a text encoder that has seen no
MOSI text. If the test split has clips, those are scored. Otherwise the other splits' clips are
cross-validated.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from torch import Tensor

from mswohhf.core.analysis import Analysis
from mswohhf.core.doubt import CorrectionResult, MethodName
from mswohhf.core.segment import MODALITIES, Modality
from mswohhf.datasets.mosi import load_mosi
from mswohhf.datasets.utterance import Split
from mswohhf.evaluation.evaluator import EvaluationRow, summarize_analyses
from mswohhf.evaluation.metrics import average_metrics, compute_mean_with_interval, compute_metrics
from mswohhf.evaluation.results import Evaluation
from mswohhf.models.mswohhf_model import MSWOHHFModel
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.input_stages import select_modalities
from mswohhf.pipeline.scoring_stages import correct_inputs, score_inputs
from mswohhf.runtime.fingerprint import compute_fingerprint
from mswohhf.training.corpora import load_training_corpora
from mswohhf.training.frozen_text import FrozenTextNetwork
from mswohhf.training.probe_stage import fit_probes
from mswohhf.training.recipe import DEFAULT_RECIPE, Recipe
from mswohhf.training.reproduction import ABLATIONS, FULL_MODEL, Ablation
from mswohhf.training.trainer import Trainer
from mswohhf.training.training_set import TrainingSet

HELD_OUT_FOLD_COUNT, ABLATION_SEED_COUNT = 2, 3
_Fold = tuple[str, ...]
"""The speakers who are held out."""


def select_clip_splits() -> list[Split]:
    """Return the MOSI splits to score: the test split if it has clips, or else the others."""
    return ["test"] if any(row.clip for row in load_mosi("test")) else ["train", "valid"]


class HeldOutEvaluator:
    """Trains a network for each fold of speakers, and scores the held-out speakers with it.

    Args:
        analyzer: Provides the features and the corrector.
        state_directory: Caches the results of the training stages.
        recipe: The training settings.
    """

    def __init__(
        self, analyzer: Analyzer, state_directory: Path, recipe: Recipe = DEFAULT_RECIPE
    ) -> None:
        self._scorer, self._checkpoint = analyzer.get_scorer(), analyzer.checkpoint
        # The rows to be scored have the features of the checkpoint's audio encoder.
        model_config = replace(recipe.model_config, audio_encoder=analyzer.checkpoint.audio_encoder)
        # The paper's MSWOM is expensive to train, so each fold trains it for one epoch.
        paper_mswom_stage = recipe.paper_mswom_stage and replace(recipe.paper_mswom_stage, epochs=1)
        recipe = replace(recipe, model_config=model_config, paper_mswom_stage=paper_mswom_stage)
        corpora = load_training_corpora(recipe, "present")
        self._trainer = Trainer(recipe, corpora, state_directory, analyzer.config)
        self._text_cache = self._trainer.train_text_encoder()
        self._training_set = self._trainer.build_training_set(analyzer.checkpoint.directory)
        splits = select_clip_splits()
        speakers = sorted({row.speaker for split in splits for row in load_mosi(split) if row.clip})
        fold_count = 1 if splits == ["test"] else min(HELD_OUT_FOLD_COUNT, len(speakers))
        self._folds = [tuple(speakers[fold::fold_count]) for fold in range(fold_count)]
        self._corrections: dict[tuple[str, MethodName], dict[str, list[CorrectionResult]]] = {}
        self._get_network = cache(self._train_network)
        self._code_fingerprint = compute_fingerprint(__name__)
        self._get_probes = cache(self._fit_probes)
        self._ensure_paper_mswom = cache(self._train_paper_mswom)
        self._full_model_errors: dict[tuple[str, int], np.ndarray] = {}

    def evaluate_full_model(
        self, name: str, rows: Sequence[EvaluationRow], mswom: MethodName = "listening"
    ) -> Evaluation:
        """Evaluate the full network with seed 0. `name` is the key that caches the rows' doubts."""
        analyses = self._analyze_rows(name, rows, ABLATIONS[FULL_MODEL], mswom, 0)
        evaluation = summarize_analyses(name, rows, analyses, mswom, self._checkpoint)
        return replace(evaluation, checkpoint=FULL_MODEL, training_overlap_count=0)

    def evaluate_ablation(
        self,
        name: str,
        rows: Sequence[EvaluationRow],
        variant: str,
        seed_count: int = ABLATION_SEED_COUNT,
    ) -> Evaluation:
        """Evaluate `variant`, a key of `ABLATIONS`, with `seed_count` seeds.

        The metrics are means over the seeds. The other fields are those of the first seed.
        """
        ablation, labels = ABLATIONS[variant], np.array([row.label for row in rows])
        mswom = "listening" if ablation.uses_mswom and "text" in ablation.modalities else "off"
        analyses_by_seed = [
            self._analyze_rows(name, rows, ablation, mswom, seed) for seed in range(seed_count)
        ]
        scores = [
            [analysis.score if analysis else 0.0 for analysis in analyses]
            for analyses in analyses_by_seed
        ]
        metrics = [compute_metrics(seed_scores, labels.tolist()) for seed_scores in scores]
        errors = np.abs(np.array(scores) - labels).mean(0)
        if variant == FULL_MODEL:
            self._full_model_errors[name, seed_count] = errors
        elif (name, seed_count) not in self._full_model_errors:
            self.evaluate_ablation(name, rows, FULL_MODEL, seed_count)
        error_changes = (errors - self._full_model_errors[name, seed_count]).tolist()
        return replace(
            summarize_analyses(name, rows, analyses_by_seed[0], mswom, self._checkpoint),
            checkpoint=variant,
            training_overlap_count=0,
            metrics=average_metrics(metrics),
            correction_counts=None,
            calibration=[],
            mae_change_from_full=()
            if variant == FULL_MODEL
            else compute_mean_with_interval(error_changes, [row.speaker for row in rows]),
            mae_by_seed=tuple(seed_metrics.mae for seed_metrics in metrics),
        )

    def _analyze_rows(
        self,
        name: str,
        rows: Sequence[EvaluationRow],
        ablation: Ablation,
        mswom: MethodName,
        seed: int,
    ) -> list[Analysis | None]:
        if (name, mswom) not in self._corrections:
            method = self._scorer.get_correction_method(mswom)
            all_corrections = iter(correct_inputs(method, [row.input for row in rows]))
            self._corrections[name, mswom] = {
                row.input.id: [*islice(all_corrections, len(row.input.segments))] for row in rows
            }
        trained_modalities = ablation.modalities if ablation.is_retrained else MODALITIES
        analyses: dict[str, Analysis] = {}
        for fold in self._folds:
            inputs, corrections = [], []
            for transcribed in (row.input for row in rows if row.speaker in fold):
                if segments := select_modalities(transcribed.segments, ablation.modalities):
                    inputs.append(replace(transcribed, segments=segments))
                    row_corrections = self._corrections[name, mswom][transcribed.id]
                    corrections += (
                        [CorrectionResult()] * len(segments) if mswom == "off" else row_corrections
                    )
            network = self._get_network(fold, trained_modalities, ablation.removed_modules, seed)
            if mswom == "paper":
                self._ensure_paper_mswom(fold)
                network.unfreeze_encoder()
            scorer = self._scorer.copy_with_model(
                MSWOHHFModel(network, self._scorer.language_model)
            )
            fold_analyses = score_inputs(scorer, inputs, corrections, mswom)
            network.freeze_encoder()
            analyses |= {analysis.id: analysis for analysis in fold_analyses}
        return [analyses.get(row.input.id) for row in rows]

    def _fit_probes(self, fold: _Fold) -> tuple[dict[str, Tensor], TrainingSet]:
        training_set = self._training_set.map_segments(
            lambda segment: segment.select_modalities(()) if segment.speaker in fold else segment
        )
        return fit_probes(self._trainer.recipe.model_config, training_set)

    def _train_network(
        self,
        fold: _Fold,
        modalities: tuple[Modality, ...],
        removed_modules: tuple[str, ...],
        seed: int,
    ) -> FrozenTextNetwork:
        probes, training_set = self._get_probes(fold)
        key = repr((self._code_fingerprint, fold, modalities))
        training_set = training_set.select_modalities(modalities)
        return self._trainer.train_fusion(
            self._text_cache, probes, training_set, seed, removed_modules, key
        ).eval()

    def _train_paper_mswom(self, fold: _Fold) -> None:
        """Train the paper's MSWOM. Its gate needs the unfrozen encoder, to train and to run."""
        network = self._get_network(fold, MODALITIES, (), 0)
        network.unfreeze_encoder()
        _, training_set = self._get_probes(fold)
        self._trainer.train_paper_mswom(network, training_set, (self._code_fingerprint, fold))

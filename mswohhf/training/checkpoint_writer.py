"""Writing a trained network as a checkpoint, and validating it through the inference pipeline."""

import platform
import shutil
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from importlib.metadata import version
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from cpuinfo import get_cpu_info
from safetensors.torch import save_file

from mswohhf.backends import Backend
from mswohhf.core.doubt import CorrectionResult
from mswohhf.core.paths import write_atomically
from mswohhf.core.segment import MODALITIES, Modality, Segment
from mswohhf.correction.corrector import CORRECTOR_FILE_NAMES
from mswohhf.datasets.mosi import PUBLISHED_SETS
from mswohhf.evaluation.evaluator import build_mosi_text_sets, evaluate_rows
from mswohhf.evaluation.metrics import Metrics
from mswohhf.evaluation.results import convert_metrics_to_schema
from mswohhf.features import FEATURE_VERSION
from mswohhf.models.checkpoint import (
    NETWORK_FILE,
    WEIGHT_STATISTICS_FILE,
    Checkpoint,
    hash_weight_files,
)
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.models.trained_state import get_trained_state
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.scorer import Scorer
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.checkpoint import (
    FORMAT_VERSION,
    CheckpointSchema,
    MetricsSchema,
    MixingSchema,
    ProvenanceSchema,
    RecipeSchema,
    StageSchema,
)
from mswohhf.training.loop import StageConfig
from mswohhf.training.recipe import Recipe

_STATISTICS_SAMPLE_SIZE = 40
_METRIC_DECIMALS = 4


@dataclass(frozen=True)
class TrainingSummary:
    """What a checkpoint records about its training. See the properties of `Checkpoint`."""

    recipe: Recipe
    modalities: tuple[Modality, ...]
    provenance: ProvenanceSchema
    data_checksums: dict[str, str]
    loss_curves: dict[str, list[float]]
    training_ids: dict[str, list[str]]


def collect_provenance(source_hash: str, backend: Backend, process_count: int) -> ProvenanceSchema:
    """Collect the properties of the environment that a rerun must match to give equal weights."""
    device = backend.device
    return ProvenanceSchema(
        source=source_hash,
        cpu=get_cpu_info().get("brand_raw"),
        instructions=torch.backends.cpu.get_cpu_capability(),
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        precision=backend.precision,
        threads=torch.get_num_threads(),
        processes=process_count,
        python=platform.python_version(),
        torch=str(torch.__version__),
    )


def save_checkpoint(
    directory: Path,
    network: MSWOHHFNetwork,
    corrector_directory: Path | None,
    summary: TrainingSummary,
    training_segments: Sequence[Segment],
    *,
    validate: bool,
) -> Checkpoint:
    """Write the trained weights in float16, with their metadata.

    Args:
        corrector_directory: Where to copy the corrector's files from. With None, the checkpoint
            uses the shipped corrector.
        training_segments: The segments from which FBAFM's weight statistics are sampled.
        validate: Whether to evaluate on MOSI's validation split, and record the metrics.
    """
    weights = {name: value.cpu().half() for name, value in get_trained_state(network).items()}
    with write_atomically(directory / NETWORK_FILE) as temporary_path:
        save_file(weights, temporary_path)
    for name in CORRECTOR_FILE_NAMES:
        if corrector_directory and (corrector_directory / name).exists():
            # Source and target are the same file if a checkpoint is trained further in place.
            with write_atomically(directory / name) as temporary_path:
                shutil.copyfile(corrector_directory / name, temporary_path)
        else:
            (directory / name).unlink(missing_ok=True)
    write_checkpoint_metadata(directory, summary, {})

    analyzer = Analyzer(directory, str(next(network.parameters()).device))
    validation_metrics = {}
    if validate:
        sets = build_mosi_text_sets(analyzer, "valid", MODALITIES)
        for name in PUBLISHED_SETS:
            validation_metrics[name] = evaluate_rows(analyzer, name, sets[name]).metrics
    with write_atomically(directory / WEIGHT_STATISTICS_FILE) as temporary_path:
        save_file(
            _compute_weight_statistics(analyzer.get_scorer(), training_segments), temporary_path
        )
    return write_checkpoint_metadata(directory, summary, validation_metrics)


def write_checkpoint_metadata(
    directory: Path, summary: TrainingSummary, validation_metrics: dict[str, Metrics]
) -> Checkpoint:
    """Write `checkpoint.json` for the weight files in `directory`."""
    metadata = CheckpointSchema(
        format_version=FORMAT_VERSION,
        feature_version=FEATURE_VERSION,
        made_by=f"mswohhf {version('mswohhf')}",
        files=hash_weight_files(directory),
        validation={name: _round_metrics(metrics) for name, metrics in validation_metrics.items()},
        seed=summary.recipe.seed,
        mswom=summary.recipe.mswom,
        modalities=summary.modalities,
        dimensions=summary.recipe.model_config.to_schema(),
        recipe=to_builtins(_convert_recipe_to_schema(summary.recipe)),
        trained_with=to_builtins(summary.provenance),
        data=summary.data_checksums,
        loss_curves=summary.loss_curves,
        trained_on=summary.training_ids,
    )
    checkpoint = Checkpoint(directory, metadata)
    checkpoint.write_metadata()
    return checkpoint


def _round_metrics(metrics: Metrics) -> MetricsSchema:
    values = (value and round(value, _METRIC_DECIMALS) for value in astuple(metrics))
    return convert_metrics_to_schema(Metrics(*values))


def _convert_recipe_to_schema(recipe: Recipe) -> RecipeSchema:
    return RecipeSchema(
        seed=recipe.seed,
        last_seed=recipe.last_seed,
        mswom=recipe.mswom,
        keeps_corrector=recipe.reuses_corrector,
        sources=recipe.transcript_sources,
        text=_convert_stage_to_schema(recipe.text_stage) if recipe.text_stage else None,
        misheard=_convert_stage_to_schema(recipe.noisy_text_stage)
        if recipe.noisy_text_stage
        else None,
        fusion=_convert_stage_to_schema(recipe.fusion_stage) if recipe.fusion_stage else None,
        joint=_convert_stage_to_schema(recipe.joint_stage),
        paper_mswom=_convert_stage_to_schema(recipe.paper_mswom_stage)
        if recipe.paper_mswom_stage
        else None,
        mixing=MixingSchema(
            text_dropout=recipe.augmentation.text_dropout,
            audio_dropout=recipe.augmentation.audio_dropout,
            video_dropout=recipe.augmentation.video_dropout,
            uncorrected=recipe.augmentation.uncorrected_probability,
            lent=recipe.augmentation.modality_mix_probability,
            guide=recipe.augmentation.attention_loss_weight,
        ),
    )


def _convert_stage_to_schema(stage: StageConfig) -> StageSchema:
    return StageSchema(
        epochs=stage.epochs,
        batch_size=stage.batch_size,
        encoder_rate=stage.encoder_learning_rate,
        rate=stage.learning_rate,
        weight_decay=stage.weight_decay,
        squared_error=stage.use_squared_error,
        paper_mswom_share=stage.paper_mswom_probability,
    )


def _compute_weight_statistics(
    scorer: Scorer, segments: Sequence[Segment]
) -> dict[str, torch.Tensor]:
    """Compute the mean and standard deviation of FBAFM's weights, as a baseline for figures.

    Returns:
        A tensor of shape (2, block, dimension) for each subset of modalities, as in "text+audio".
    """
    statistics = {}
    for subset in (subset for size in (1, 2, 3) for subset in combinations(MODALITIES, size)):
        eligible = [
            segment.select_modalities(subset)
            for segment in segments
            if set(subset) <= set(segment.modalities)
        ]
        if len(eligible) > 1:
            sample = eligible[:: max(1, len(eligible) // _STATISTICS_SAMPLE_SIZE)]
            results = scorer.run_model([(segment, CorrectionResult()) for segment in sample])
            weights = np.stack([result.get_internals().feature_weights for result in results])
            moments = np.stack([weights.mean(0), weights.std(0)])
            statistics["+".join(subset)] = torch.from_numpy(moments)
    return statistics

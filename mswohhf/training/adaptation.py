"""Fine-tuning of a shipped checkpoint on a user's table, evaluated on held-out speakers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mswohhf.core.config import RuntimeConfig
from mswohhf.media.inputs import read_labeled_items
from mswohhf.media.items import Item
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.training.user_table import extract_spans_to_files, split_by_speaker
from mswohhf.workbench.comparison import Comparison, compare
from mswohhf.workbench.run_builder import make_run


@dataclass(frozen=True)
class AdaptationResult:
    """The result of `adapt`. Its string form describes the held-out data."""

    checkpoint: Checkpoint
    held_out_items: Sequence[Item]
    comparison: Comparison | None
    """The models before and after fine-tuning, on the held-out items. None if there are none."""
    run_paths: Sequence[Path]
    """The files of the two runs in `comparison`."""

    def __str__(self) -> str:
        if not self.held_out_items:
            return "Nothing was held out, so there is no figure. For one, add a speaker column."
        if speakers := sorted({item.speaker for item in self.held_out_items if item.speaker}):
            return f"Held out of training, speakers: {', '.join(speakers)}."
        return "Held out of training, rows, whose speakers may have been trained on."


def adapt(
    rows: str | os.PathLike[str] | Sequence[Item],
    folder: str | os.PathLike[str],
    *,
    start: str = "default",
    hold_out: float | None = None,
    seed: int = 0,
    last_seed: int | None = None,
    full_finetune: bool = False,
    device: str | None = None,
) -> AdaptationResult | None:
    """Fine-tune a shipped checkpoint on labeled rows, and compare it with the original.

    Args:
        rows: The path of a labeled table, or labeled items.
        folder: The directory of the new checkpoint. The training state and the two evaluation runs
            are written to its parent directory.
        start: The name of the shipped checkpoint, and of the recipe.
        hold_out: The fraction of the speakers, or else of the rows, to hold out for evaluation.
            None holds out 0.2 of the speakers, or nothing if the rows name none.
        seed: The seed of the split and of training.
        last_seed: The seed of the joint stage. None uses `seed`.
        full_finetune: Whether to train all weights of the text encoder instead of adapters.
        device: A torch device name. None selects CUDA if it is available.

    Returns:
        The result. In distributed training, all processes but the main one return None.
    """
    items = (
        [item for item, _ in read_labeled_items(Path(rows))]
        if isinstance(rows, str | os.PathLike)
        else rows
    )
    training_items, held_out_items = split_by_speaker(items, hold_out, seed)
    original, output_directory = Checkpoint.open(start), Path(folder)
    state_directory = output_directory.parent / "state"

    # These import torch, which would delay the error for an invalid table.
    from mswohhf.training.corpora import build_table_corpora
    from mswohhf.training.recipe import RECIPES
    from mswohhf.training.trainer import Trainer

    recipe = RECIPES[start].enable_full_finetuning() if full_finetune else RECIPES[start]
    recipe = replace(
        recipe,
        text_stage=None,
        noisy_text_stage=None,
        fusion_stage=None,
        paper_mswom_stage=None,
        transcript_sources=None,
        seed=seed,
        last_seed=last_seed,
    )
    corpora = build_table_corpora(extract_spans_to_files(training_items, state_directory / "cuts"))
    trainer = Trainer(recipe, corpora, state_directory, RuntimeConfig.from_environment(device))
    if not (adapted := trainer.train(output_directory, original)):
        return None
    if not held_out_items:
        return AdaptationResult(adapted, held_out_items, None, [])
    runs, run_paths = [], []
    for title, checkpoint in (("before", original), ("after", adapted)):
        path = output_directory.with_name(f"{output_directory.name}-{title}.run")
        run = make_run(held_out_items, save=path, analyzer=Analyzer(checkpoint.directory, device))
        runs.append(replace(run, title=title))
        run_paths.append(path)
    return AdaptationResult(adapted, held_out_items, compare(*runs), run_paths)

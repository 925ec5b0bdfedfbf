"""The handler of `mswohhf train`. Repeating an interrupted command resumes the training."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from mswohhf.cli.output import RESUME_MESSAGE, print_error
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError
from mswohhf.evaluation.table_formats import format_text_table, replace_unprintable
from mswohhf.models.checkpoint import NETWORK_FILE, Checkpoint
from mswohhf.training.adaptation import adapt
from mswohhf.workbench import tables

_SHIPPED_RECIPES = ["default", "paper"]


def format_checkpoint_comparison(checkpoint: Checkpoint, recipe_name: str) -> str:
    """Format a checkpoint's metrics and provenance, beside those of the shipped one if any."""
    columns = {"This run": checkpoint}
    if recipe_name in _SHIPPED_RECIPES:
        columns["Shipped"] = Checkpoint.open(recipe_name)
    checkpoints = columns.values()
    rows = {recipe_name: [*columns]}
    for name in checkpoint.validation_metrics:
        rows[f"{name}, validation MAE"] = [
            f"{column.validation_metrics[name].mae:.3f}" for column in checkpoints
        ]
    rows["weights"] = [column.file_hashes[NETWORK_FILE][:10] for column in checkpoints]
    for name in checkpoint.provenance:
        rows[name] = [str(column.provenance[name]) for column in checkpoints]
    width = max(len(cell) for cells in rows.values() for cell in cells) + 2
    return "\n".join(
        f"{name:36}{''.join(cell.ljust(width) for cell in cells)}".rstrip()
        for name, cells in rows.items()
    )


def run_train(options: Namespace) -> int:
    """Train on `options.table`, or else on the corpora, and return the exit status."""
    if options.hold_out is not None and not options.table:
        raise InputError(
            f"--hold-out {options.hold_out:g} requires --table. Add --table, or remove --hold-out."
        )
    train = _train_on_table if options.table else _train_on_corpora
    try:
        train(options)
    except KeyboardInterrupt:
        print_error(RESUME_MESSAGE)
        raise
    from mswohhf.training.loop import exit_if_distributed  # It imports torch.

    exit_if_distributed()
    return 0


def _train_on_corpora(options: Namespace) -> None:
    from mswohhf.training.corpora import ClipSelection, load_training_corpora
    from mswohhf.training.recipe import RECIPES
    from mswohhf.training.trainer import Trainer

    config = RuntimeConfig.from_environment(options.device)
    clip_selection: ClipSelection = (
        "none" if options.text_only else "present" if options.all_clips else "listed"
    )
    # One --name cannot hold two checkpoints.
    default_recipe_names = _SHIPPED_RECIPES[:1] if options.name else _SHIPPED_RECIPES
    for name in [options.recipe] if options.recipe else default_recipe_names:
        recipe = replace(
            RECIPES[name],
            seed=options.seed,
            last_seed=options.last_seed,
            reuses_corrector=options.keep_corrector,
        )
        if options.full_finetune:
            recipe = recipe.enable_full_finetuning()
        output_directory = options.out / (options.name or name)
        trainer = Trainer(
            recipe, load_training_corpora(recipe, clip_selection), options.out / "state", config
        )
        if checkpoint := trainer.train(output_directory):
            print(format_checkpoint_comparison(checkpoint, name))
            _print_usage_hint(output_directory)


def _train_on_table(options: Namespace) -> None:
    output_directory = options.out / (options.name or options.table.stem)
    result = adapt(
        options.table,
        output_directory,
        start=options.recipe or "default",
        hold_out=options.hold_out,
        seed=options.seed,
        last_seed=options.last_seed,
        full_finetune=options.full_finetune,
        device=options.device,
    )
    if result:
        print(replace_unprintable(str(result)))
        if comparison := result.comparison:
            print(tables.describe_methodology(comparison))
            print(format_text_table(tables.build_metrics_table(comparison)))
            print("Their rows: mswohhf compare", *result.run_paths)
        _print_usage_hint(output_directory)


def _print_usage_hint(checkpoint_directory: Path) -> None:
    print(f"Try it: mswohhf analyze CLIP --checkpoint {checkpoint_directory}")

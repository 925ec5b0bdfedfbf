"""The handlers of `mswohhf evaluate` and `mswohhf reproduce`."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace

from mswohhf import Analyzer, Degradation
from mswohhf.cli.options import get_requested_modalities, get_requested_recognizers
from mswohhf.core.errors import MswohhfError
from mswohhf.datasets.utterance import Split
from mswohhf.evaluation.behavior import CapabilityResult, evaluate_behavior, serialize_capability
from mswohhf.evaluation.metrics import format_metrics
from mswohhf.evaluation.result_tables import (
    build_result_tables,
    format_correction_row,
    format_fraction,
)
from mswohhf.evaluation.results import Evaluation, serialize_evaluation
from mswohhf.evaluation.table_formats import format_markdown_table, format_text_table
from mswohhf.training.reproduction import REPRODUCTION_PARTS


def run_evaluate(options: Namespace) -> int:
    """Evaluate a checkpoint on MOSI's text or clips, on a table, or with the behavioral tests."""
    _validate_evaluation_options(options)
    analyzer = Analyzer(options.checkpoint, options.device)
    if options.behavior:
        title = "Behaviour, against model-labelled expectations"
        results = [
            result
            for method in options.mswom or [None]
            for result in evaluate_behavior(analyzer, method)
        ]
        _print_results(options, title, results, _format_capabilities, serialize_capability)
    else:
        title, evaluations = _evaluate_dataset(analyzer, options)
        _print_results(options, title, evaluations, _format_evaluations, serialize_evaluation)
    return 0


def run_reproduce(options: Namespace) -> int:
    """Run the selected experiments, write their results files and print the tables."""
    from mswohhf.training.reproduction.runner import ReproductionRunner  # It imports torch.

    checkpoints = options.checkpoint or ["default", "paper"]
    parts = options.only or (["3", "4"] if options.ablation else REPRODUCTION_PARTS)
    runner = ReproductionRunner(checkpoints, options.device, options.out, options.state)
    runner.run_parts(parts, options.ablation)
    for title, table in build_result_tables(options.out).items():
        print(f"{title}\n\n{format_markdown_table(table)}\n")
    return 0


def _validate_evaluation_options(options: Namespace) -> None:
    if options.snr is not None and not options.clips:
        raise MswohhfError(f"--snr {options.snr:g} requires --clips. Add --clips, or remove --snr.")
    if options.split and (options.table or options.behavior):
        raise MswohhfError(
            f"--split {options.split} applies only to MOSI, not to "
            f"{options.table or '--behaviour'}. Remove --split."
        )
    if options.behavior and "text" in options.without:
        raise MswohhfError("--behaviour scores sentences from text alone. Remove --without text.")


def _evaluate_dataset(analyzer: Analyzer, options: Namespace) -> tuple[str, list[Evaluation]]:
    """Return the dataset's title, and an evaluation for each transcript source and method."""
    from mswohhf.evaluation.evaluator import (  # It imports torch.
        build_mosi_clip_rows,
        build_mosi_text_sets,
        evaluate_rows,
        evaluate_table,
    )

    modalities = get_requested_modalities(options)
    methods = options.mswom or [analyzer.checkpoint.mswom]
    recognizers = get_requested_recognizers(options)
    evaluations: list[Evaluation] = []
    if options.table:
        title = str(options.table)
        for asr in recognizers:
            name = f"{title}, {asr}" if len(recognizers) > 1 else title
            evaluations += (
                replace(evaluation, name=name)
                for evaluation in evaluate_table(analyzer, options.table, asr, methods, modalities)
            )
    elif options.clips:
        splits: list[Split] = [options.split] if options.split else ["train", "valid"]
        title = f"MOSI clips, {' and '.join(splits)}"
        for asr in recognizers:
            name = asr if options.snr is None else f"{asr}, {options.snr:g} dB SNR"
            rows = build_mosi_clip_rows(analyzer, splits, asr, Degradation(options.snr), modalities)
            evaluations += (evaluate_rows(analyzer, name, rows, method) for method in methods)
    else:
        split: Split = options.split or "valid"
        title = f"MOSI, {split} split"
        for name, rows in build_mosi_text_sets(analyzer, split, modalities).items():
            evaluations += (evaluate_rows(analyzer, name, rows, method) for method in methods)
    return title, evaluations


def _print_results[Result](
    options: Namespace,
    title: str,
    results: Sequence[Result],
    format_results: Callable[[Sequence[Result]], str],
    serialize_result: Callable[[Result], str],
) -> None:
    if options.json:
        print("\n".join(map(serialize_result, results)))
    else:
        print(f"{title}; checkpoint {options.checkpoint}\n\n{format_results(results)}")


def _format_evaluations(evaluations: Sequence[Evaluation]) -> str:
    blocks = [format_text_table([*map(_build_metrics_row, evaluations)])]
    if correction_rows := [*filter(None, map(format_correction_row, evaluations))]:
        blocks.append(format_text_table(correction_rows))
    if overlap_count := max(evaluation.training_overlap_count for evaluation in evaluations):
        blocks.append(
            f"The network trained on {overlap_count} of these rows, which flatters its scores."
        )
    return "\n\n".join(blocks)


def _build_metrics_row(evaluation: Evaluation) -> dict[str, str]:
    return {
        "Set": evaluation.name,
        "MSWOM": evaluation.mswom,
        **format_metrics(evaluation.metrics),
        "Scored from": ", ".join(
            f"{modalities} ({row_count})"
            for modalities, row_count in evaluation.modality_counts.items()
        ),
    }


def _format_capabilities(results: Sequence[CapabilityResult]) -> str:
    return format_text_table([*map(_build_capability_row, results)])


def _build_capability_row(result: CapabilityResult) -> dict[str, str]:
    first_failure = ""
    if result.failures:
        failure = result.failures[0]
        first_failure = f"'{failure.text}' {failure.score:+z.2f}; expected {failure.expected}"
    return {
        "Capability": result.capability,
        "MSWOM": result.mswom,
        "Passed": format_fraction(result.passed_count, result.case_count),
        "A failure": first_failure,
    }

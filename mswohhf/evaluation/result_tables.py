"""Formatting the results files as tables for the terminal, the Results page and the manual."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mswohhf.core.alignment import CorrectionCounts
from mswohhf.evaluation.calibration import compute_reliability_bins
from mswohhf.evaluation.metrics import format_metrics
from mswohhf.evaluation.results import (
    Evaluation,
    load_published_ablations,
    load_published_metrics,
    read_evaluations,
)
from mswohhf.evaluation.table_formats import TextRow, TextTable

_MAIN_METRICS = ("Has0 acc", "Non0 acc", "MAE", "Corr")
_PUBLISHED_TABLE_1 = {"MOSI-SpeechBrain": 73.5, "MOSI-IBM": 82.4, "MOSI-iFlytek": 89.4}
_PUBLISHED_HEADING = "As published: Has0, Non0, MAE"
_ATTENTION_TEMPLATES = {
    "A pleased face scores above a displeased one": "{pleased ahead:.0%}, by {pleased gap:.2f}",
    "TAM: the share of an expressive quarter": "{quarter's share:.0%} "
    "(pleased {pleased quarter:.0%}, displeased {displeased quarter:.0%})",
    "CAFM: the emotional half gets more": "{emotional half ahead:.0%} of splices, "
    "with {emotional half's share:.0%} on average",
    "Real clips: a row's largest weight over its mean": "{row's peak:.1f}",
    "Real clips: the same, for all words together": "{all words' peak:.1f}",
    "Real clips: the share of a row that differs from the mean row": "{rows differ:.0%}",
    "Faithful, face": "{faithful face, made up:.1f} made up, {faithful face, real:.1f} real",
    "Faithful, voice": "{faithful voice, made up:.1f} made up, {faithful voice, real:.1f} real",
    "Real clips: frames that read as clearly pleased, and displeased": "{frames pleased:.1%}, "
    "{frames displeased:.1%}",
    "Real clips: how far the face moves the score": "{face's move:.2f}",
}


def build_result_tables(directory: Path) -> dict[str, TextTable]:
    """Build the tables whose results files are in `directory`, keyed by title."""
    test_evaluations, method_evaluations, seeds, modalities, modules = (
        read_evaluations(directory / f"{name}.jsonl")
        for name in ("test", "ladder", "seeds", "modalities", "modules")
    )
    fusion = _read_json(directory / "fusion.json")
    tables = {
        "Table 1": [*map(_format_recognition_row, _read_json(directory / "recognition.json"))],
        "Table 2": _build_published_comparison(test_evaluations),
        "Intervals": [_format_interval_row(evaluation) for evaluation in test_evaluations],
        "Seeds": _build_seed_table(
            [
                *(
                    evaluation
                    for evaluation in test_evaluations
                    if evaluation.checkpoint == "default"
                ),
                *seeds,
            ]
        ),
        "Table 3": _build_ablation_table(3, modalities),
        "Table 4": _build_ablation_table(4, modules),
        "Behaviour": _build_behavior_table(_read_json(directory / "behaviour.json")),
        "Tone": [*map(_format_vocal_emotion_row, _read_json(directory / "tone.json"))],
        "Attention": [
            row for measurements in fusion for row in _build_attention_table(measurements)
        ],
        "Block weights": [
            row for measurements in fusion for row in _build_block_weight_table(measurements)
        ],
        "MAE by step": _build_method_table(
            [evaluation for evaluation in method_evaluations if evaluation.is_labeled],
            _format_mae_cells,
        ),
        "Fixes by step": _build_method_table(method_evaluations, _format_fix_cells),
        "Corrections": [*map(_format_correction_summary, select_last_methods(method_evaluations))],
        "Confidence": _build_calibration_table(select_last_methods(method_evaluations)),
    }
    return {title: table for title, table in tables.items() if table}


def _read_json(path: Path) -> list[dict[str, Any]]:
    return json.loads(path.read_bytes()) if path.exists() else []


def _format_recognition_row(counts: dict[str, Any]) -> TextRow:
    error_free_percentage = 100 * counts["without_sentiment_errors"] / counts["rows"]
    return {
        "Set": counts["name"],
        "WER": f"{counts['word_error_rate']:.1%}",
        "Utterances with no sentiment error": f"{error_free_percentage:.1f}%",
        "As published": f"{_PUBLISHED_TABLE_1[counts['name']]}%",
    }


def _build_published_comparison(evaluations: tuple[Evaluation, ...]) -> TextTable:
    table = []
    for name in dict.fromkeys(evaluation.name for evaluation in evaluations):
        models = {
            evaluation.checkpoint: evaluation.metrics
            for evaluation in evaluations
            if evaluation.name == name
        }
        if name in load_published_metrics():
            models["as published"] = load_published_metrics()[name]["The paper"]
        table += [
            {"Set": name, "Model": model, **format_metrics(metrics)}
            for model, metrics in models.items()
        ]
    return table


def _format_interval_row(evaluation: Evaluation) -> TextRow:
    lower, upper = map(format_metrics, evaluation.intervals)
    ranges = {metric: f"{lower[metric]} to {upper[metric]}" for metric in _MAIN_METRICS}
    return {"Set": evaluation.name, "Model": evaluation.checkpoint, **ranges}


def _build_seed_table(evaluations: list[Evaluation]) -> TextTable:
    table = []
    for name in dict.fromkeys(evaluation.name for evaluation in evaluations):
        seeds = [
            format_metrics(evaluation.metrics)
            for evaluation in evaluations
            if evaluation.name == name
        ]
        if len(seeds) > 1:
            cells = {metric: ", ".join(seed[metric] for seed in seeds) for metric in _MAIN_METRICS}
            table.append({"Set": name} | cells)
    return table


def _build_ablation_table(table_number: int, evaluations: Sequence[Evaluation]) -> TextTable:
    """Build the rows of `evaluations`, followed by the paper's rows that have no counterpart."""
    rows = [_format_ablation_row(table_number, evaluation) for evaluation in evaluations]
    evaluated_keys = {
        (table_number, evaluation.name, evaluation.checkpoint) for evaluation in evaluations
    }
    return rows + [
        dict.fromkeys(rows[0], "")
        | {"Set": key[1], "Network": key[2], _PUBLISHED_HEADING: published_values}
        for key, published_values in load_published_ablations().items()
        if rows and key[0] == table_number and key not in evaluated_keys
    ]


def _format_ablation_row(table_number: int, evaluation: Evaluation) -> TextRow:
    metrics = {
        name: cell
        for name, cell in format_metrics(evaluation.metrics).items()
        if name in _MAIN_METRICS
    }
    change = (
        _format_change(*evaluation.mae_change_from_full) if evaluation.mae_change_from_full else ""
    )
    seeds = ", ".join(f"{mae:.3f}" for mae in evaluation.mae_by_seed)
    cells = {"Set": evaluation.name, "Network": evaluation.checkpoint, **metrics}
    published_values = load_published_ablations().get(
        (table_number, evaluation.name, evaluation.checkpoint), ""
    )
    return cells | {
        "MAE by seed": seeds,
        "MAE against full": change,
        _PUBLISHED_HEADING: published_values,
    }


def _build_behavior_table(results: list[dict[str, Any]]) -> TextTable:
    rows: dict[str, TextRow] = {}
    for result in results:
        name, cases = result["capability"], result["cases"]
        row = rows.setdefault(name, {"Capability": name, "Cases": str(cases)})
        row[result["checkpoint"]] = f"{result['passed'] / cases:.0%}"
    return [*rows.values()]


def _format_vocal_emotion_row(result: dict[str, Any]) -> TextRow:
    return {
        "Sound": result["condition"],
        "Happy scores higher": f"{result['happy_higher']:.0%} of {result['pairs']} pairs",
        "Mean gap": f"{result['mean_gap']:.2f}",
        "Clear words win over a flat voice": "{} of {}".format(*result["words_win_over_flat"]),
        "Over the opposite tone": "{} of {}".format(*result["words_win_over_opposite"]),
    }


def _build_attention_table(measurements: dict[str, float]) -> TextTable:
    return [
        {"Measure": name, "Result": cell.format_map(measurements)}
        for name, cell in _ATTENTION_TEMPLATES.items()
    ]


def _build_block_weight_table(measurements: dict[str, float]) -> TextTable:
    rows: dict[str, TextRow] = {}
    for name, weight in measurements.items():
        block, is_weight, condition = name.partition(" weight, ")
        if is_weight:
            rows.setdefault(condition, {"Input": condition})[f"On the {block}"] = f"{weight:.2f}"
    return [*rows.values()]


def select_last_methods(method_evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Select each set's last evaluation, whose method uses all evidence, as the default does."""
    return [*{evaluation.name: evaluation for evaluation in method_evaluations}.values()]


def _build_method_table(
    evaluations: Sequence[Evaluation], format_cells: Callable[[Evaluation], tuple[TextRow, str]]
) -> TextTable:
    empty_cells = dict.fromkeys((evaluation.mswom for evaluation in evaluations), "-")
    rows: dict[str, TextRow] = {}
    for evaluation in evaluations:
        common_cells, cell = format_cells(evaluation)
        new_row = {"Set": evaluation.name} | common_cells | empty_cells
        rows.setdefault(evaluation.name, new_row)[evaluation.mswom] = cell
    return [*rows.values()]


def _format_mae_cells(evaluation: Evaluation) -> tuple[TextRow, str]:
    change = _format_change(*evaluation.mae_change_from_uncorrected)
    return {"off": f"{evaluation.uncorrected_mae:.3f}"}, change


def _format_change(mean: float, lower: float, upper: float) -> str:
    return f"{mean:+z.3f} ({lower:+z.3f} to {upper:+z.3f})"


def _format_fix_cells(evaluation: Evaluation) -> tuple[TextRow, str]:
    counts = evaluation.correction_counts or CorrectionCounts()
    common_cells = {"Sentiment errors": str(counts.sentiment_error_count)}
    return common_cells, f"{counts.fix_count} : {counts.break_count}"


def _build_calibration_table(evaluations: Sequence[Evaluation]) -> TextTable:
    return [
        {
            "MSWOM": mswom,
            "Doubts": str(calibration_bin.doubt_count),
            "Mean confidence": f"{calibration_bin.mean_confidence:.0%}",
            "Exactly right": f"{calibration_bin.accuracy:.0%} "
            f"({calibration_bin.lower_bound:.0%} to {calibration_bin.upper_bound:.0%})",
        }
        for mswom in dict.fromkeys(evaluation.mswom for evaluation in evaluations)
        for calibration_bin in compute_reliability_bins(
            [evaluation for evaluation in evaluations if evaluation.mswom == mswom]
        )
    ]


def _format_correction_summary(evaluation: Evaluation) -> TextRow:
    return {
        heading: cell
        for heading, cell in format_correction_row(evaluation).items()
        if heading not in ("MSWOM", "MAE change")
    }


def format_correction_row(evaluation: Evaluation) -> TextRow:
    """Format the correction counts. The row is empty if MSWOM is off or there is no reference."""
    if (counts := evaluation.correction_counts) is None or evaluation.mswom == "off":
        return {}
    mae_change = evaluation.metrics.mae - evaluation.uncorrected_mae
    return {
        "Set": evaluation.name,
        "MSWOM": evaluation.mswom,
        "WER": f"{counts.word_error_count / max(counts.reference_word_count, 1):.1%}",
        "Fixes": format_fraction(counts.fix_count, counts.sentiment_error_count),
        "Breaks": str(counts.break_count),
        "Exactly right": format_fraction(counts.exact_correction_count, counts.correction_count),
        "Negations restored": format_fraction(
            counts.restored_negation_count, counts.lost_negation_count
        ),
        "Words changed": format_fraction(
            counts.changed_word_count, counts.hypothesis_word_count, decimals=2
        ),
        "MAE change": "-" if evaluation.training_overlap_count else f"{mae_change:+z.3f}",
    }


def format_fraction(count: int, total: int, decimals: int = 0) -> str:
    """Format a count as in "3/4 (75%)", or as "-" if `total` is zero."""
    return f"{count}/{total} ({count / total:.{decimals}%})" if total else "-"

"""The handlers of the teaching commands: `stress`, `live` and `lesson`."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from mswohhf import Analysis, Analyzer, Failure, Item, gather
from mswohhf.cli.options import get_requested_recognizers
from mswohhf.cli.output import format_json, format_result, join_printable_lines
from mswohhf.core.analysis import format_signed
from mswohhf.core.errors import InputError
from mswohhf.core.segment import RecognizerName
from mswohhf.evaluation.table_formats import TABLE_FORMATTERS, TextTable, format_text_table
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.inputs import read_table_items
from mswohhf.teaching.lesson_set import LessonSet
from mswohhf.teaching.robustness import RobustnessReport
from mswohhf.teaching.stress import Trial, describe_best_trial, stress, summarize_trials
from mswohhf.workbench.analysis_bundle import AnalysisBundle

_STDIN_CHUNK_BYTES = 2**20


def run_stress(options: Namespace) -> int:
    """Analyze clips under degradations. Return 1 if any input failed, and otherwise 0.

    Without labels, it searches each clip for a repaired word and prints every trial. With labels,
    every clip gets the same grid of degradations, and it prints the error for each degradation.
    """
    items = _collect_stress_items(options)
    has_labels = any(isinstance(item, Item) and item.label is not None for item in items)
    if not has_labels and options.format not in ("text", "json"):
        raise InputError(
            f"--format {options.format} prints error by degradation, which requires labels. "
            "Name a table with a label column, or use --format text or json."
        )
    analyzer = Analyzer(options.checkpoint, options.device)
    read_cached_clip = lru_cache(1)(read_clip)  # Consecutive rows may be spans of one file.
    has_failures = False
    for asr in get_requested_recognizers(options):
        report = RobustnessReport()
        for item in items:
            try:
                if isinstance(item, Failure):
                    raise InputError(item.error)
                clip = _read_item_clip(item, read_cached_clip)
                _stress_item(
                    analyzer, item, clip, asr, report, options.format, search=not has_labels
                )
            except InputError as error:
                has_failures = True
                _print_stress_failure(Failure(item.id, str(error)), options.format)
        if table := report.build_table():
            _print_robustness_table(table, asr, options.format)
    return int(has_failures)


def run_live(options: Namespace) -> int:
    """Analyze the PCM audio on standard input, and print each sentence as it ends."""
    recognizers = get_requested_recognizers(options)
    if len(recognizers) > 1:
        raise InputError(
            f"live accepts one recognizer, but --asr names {', '.join(recognizers)}. Keep one."
        )
    read_chunk = partial(sys.stdin.buffer.read1, _STDIN_CHUNK_BYTES)  # type: ignore[union-attr]
    format_bundle = format_json if options.format == "json" else format_result
    analyzer = Analyzer(options.checkpoint, options.device)
    for analysis in analyzer.listen(iter(read_chunk, b""), options.sample_rate, asr=recognizers[0]):
        print(format_bundle(AnalysisBundle(analysis)), flush=True)
    return 0


def run_lesson(options: Namespace) -> int:
    """List the entries of a lesson set. With `--out`, first build it from a table and save it."""
    if options.out:
        items = read_table_items(options.source)
        lesson_set = LessonSet.from_rows(options.source.stem, items, options.asr)
        lesson_set.save(options.out)
    else:
        lesson_set = LessonSet.load(options.source)
    lines = [lesson_set.title]
    for number, entry in enumerate(lesson_set.entries, 1):
        request = entry.request
        description = request.text
        if request.media:
            description = f"{request.name} ({request.asr}, {request.degradation})"
        lines.append(f"{number}. {description}  {entry.question}".rstrip())
    print(join_printable_lines(lines))
    return 0


def _collect_stress_items(options: Namespace) -> list[Item | Failure]:
    items = [*gather(options.inputs)]
    if options.text is None:
        return items
    if len(items) > 1:
        raise InputError(
            f"--text is the reference of a single clip, but there are {len(items)} inputs. "
            "For several clips, use a table with a reference column."
        )
    return [
        replace(item, reference=options.text) if isinstance(item, Item) else item for item in items
    ]


def _read_item_clip(item: Item, read_file: Callable[[Path], Clip]) -> Clip:
    if not item.file:
        raise InputError("The row has no clip to degrade. Name one in its file column.")
    clip = read_file(item.file)
    return clip.trim(*item.span) if item.span else clip


def _stress_item(
    analyzer: Analyzer,
    item: Item,
    clip: Clip,
    asr: RecognizerName,
    report: RobustnessReport,
    output_format: str,
    *,
    search: bool,
) -> None:
    """Run one item's trials, print each as it finishes, and add labeled ones to `report`."""
    trials = []
    for trial in stress(analyzer, clip, item.reference or item.text, asr, item.id, search=search):
        trials.append(trial)
        if item.label is not None:
            report.add_trial(trial, item.label, item.speaker or item.id)
        if output_format == "json":
            print(json.dumps(trial.to_dict() | {"label": item.label}), flush=True)
        elif search:
            print(_format_trial(trial, item.id, asr), flush=True)
    if search:
        summary = join_printable_lines([describe_best_trial(trials), summarize_trials(trials)])
        _print_summary(summary, output_format)


def _format_trial(trial: Trial, item_id: str, asr: RecognizerName) -> str:
    """Format a trial as one line. The clean trial, which comes first, also gets a heading."""
    line = f"  {trial.degradation!s:42} {trial.outcome:17}"
    if isinstance(analysis := trial.result, Analysis):
        line += (
            f" {format_signed(analysis.uncorrected_score):>4} to {format_signed(analysis.score):>4}"
            f"  {analysis.transcript}"
        )
        if analysis.list_corrections():
            line += f" -> {analysis.corrected_transcript}"
    heading = f"{item_id}, through {asr}. Taken as said: {trial.reference}"
    return join_printable_lines([line] if trial.kind else [heading, line])


def _print_stress_failure(failure: Failure, output_format: str) -> None:
    if output_format == "json":
        print(json.dumps(failure.to_dict() | {"damage": None}))
    else:
        print(format_result(failure), file=sys.stderr)


def _print_robustness_table(table: TextTable, asr: RecognizerName, output_format: str) -> None:
    if output_format in ("text", "json"):
        summary = f"Error against damage, through {asr}\n{format_text_table(table)}"
        _print_summary(summary, output_format)
    else:
        print(TABLE_FORMATTERS[output_format](table))


def _print_summary(summary: str, output_format: str) -> None:
    """Print plain text, to standard error if standard output is reserved for JSON."""
    print(summary, file=sys.stderr if output_format == "json" else sys.stdout)

"""The handler of `mswohhf analyze`."""

import sys
import tempfile
from argparse import Namespace
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mswohhf import Analyzer, Failure, Item, gather, load
from mswohhf.cli.options import get_requested_modalities, get_requested_recognizers
from mswohhf.cli.output import RESUME_MESSAGE, format_json, format_result, print_bytes, print_error
from mswohhf.core.errors import InputError
from mswohhf.core.segment import RecognizerName
from mswohhf.media.subtitles import read_transcript
from mswohhf.workbench.analysis_bundle import AnalysisBundle
from mswohhf.workbench.run_builder import RunBuilder, derive_run_name, hash_input_files
from mswohhf.workbench.spreadsheets import encode_spreadsheet
from mswohhf.workbench.transcripts import format_transcript


def run_analyze(options: Namespace) -> int:
    """Analyze the inputs and print each result. Return 1 if any input failed, and otherwise 0."""
    builder = _create_run_builder(options)
    if options.format in ("srt", "vtt") and len(builder) != 1:
        raise InputError(
            f"--format {options.format} requires one clip and one recognizer, but there would be "
            f"{len(builder)} results. Use --save RUN, and then: "
            "mswohhf export RUN transcripts --out transcripts.zip"
        )
    with tempfile.TemporaryDirectory(
        prefix="mswohhf-", ignore_cleanup_errors=True
    ) as temporary_directory:
        run_path = options.save
        if options.format == "csv" and not run_path:
            run_path = Path(temporary_directory, "run")  # The CSV is built from a run's records.
        results = (
            builder.run_and_save(run_path.expanduser())
            if run_path
            else builder.run_without_saving()
        )
        try:
            has_failures = _print_results(
                results, options.format, show_recognizer=len(builder.settings.recognizers) > 1
            )
        except KeyboardInterrupt:
            if options.save:
                print_error(RESUME_MESSAGE)
            raise
        except BrokenPipeError:
            # The reader has closed stdout, but --save still requires the remaining rows.
            if options.save:
                for _ in results:
                    pass
            raise
        if options.format == "csv":
            print_bytes(encode_spreadsheet(load(run_path).build_rows()).removeprefix(BOM_UTF8))
    if builder.reused_count and options.save:
        print(
            f"{builder.reused_count} of {len(builder)} rows were already analysed.", file=sys.stderr
        )
    return int(has_failures)


def _create_run_builder(options: Namespace) -> RunBuilder:
    items = _collect_items(options)
    input_paths = [*map(Path, options.inputs)]
    hashed_paths = [*input_paths, options.transcript] if options.transcript else input_paths
    return RunBuilder(
        Analyzer(options.checkpoint, options.device),
        items,
        name=derive_run_name(input_paths, items),
        recognizers=get_requested_recognizers(options),
        mswom=options.mswom,
        modalities=get_requested_modalities(options),
        input_hashes=hash_input_files(hashed_paths) if options.save else {},
        include_method_comparisons=options.ladder,
        include_effects=options.effects,
    )


def _collect_items(options: Namespace) -> list[Item | Failure]:
    items = [*gather(options.inputs)]
    if options.text is None and options.transcript is None:
        if not options.inputs:
            raise InputError(
                "No INPUT was given. Name a clip, a directory, a table or a zip, or use --text."
            )
        return items

    item = items[0] if items else Item("text")
    if len(items) > 1 or (isinstance(item, Item) and item.table_name):
        raise InputError(
            f"{'--transcript' if options.transcript else '--text'} applies to a single clip, not "
            f"to {', '.join(options.inputs)}. For several clips, use a table with a text column."
        )
    if isinstance(item, Item):
        item = replace(item, text=options.text)
        if options.transcript:
            item = item.attach_transcript(read_transcript(options.transcript))
    return [item]


def _print_results(
    results: Iterator[tuple[RecognizerName, AnalysisBundle | Failure]],
    output_format: str | None,
    *,
    show_recognizer: bool,
) -> bool:
    """Print each result as it arrives, and return whether any is a failure."""
    has_failures = False
    for recognizer, result in results:
        has_failures |= isinstance(result, Failure)
        displayed_recognizer = recognizer if show_recognizer else None
        if output_format == "json":
            print(format_json(result, displayed_recognizer), flush=True)
        elif isinstance(result, Failure):
            print(format_result(result, displayed_recognizer), file=sys.stderr, flush=True)
        elif output_format is None:
            print(format_result(result, displayed_recognizer), flush=True)
        elif output_format != "csv":
            print_bytes(format_transcript(result.analysis, output_format).encode())
    return has_failures

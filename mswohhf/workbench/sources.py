"""Loading a run from a saved file, from another model's score table or from shipped predictions."""

import math
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from mswohhf.core.alignment import WordEdit
from mswohhf.core.errors import InputError
from mswohhf.core.paths import compute_sha256
from mswohhf.datasets.mosi import SET_NAMES_BY_SOURCE, load_mosi
from mswohhf.evaluation.results import Evaluation, load_bundled_evaluations
from mswohhf.media.inputs import read_table_bytes
from mswohhf.media.tables import parse_table, unescape_formula
from mswohhf.media.upload_bundle import TABLE_SUFFIXES
from mswohhf.workbench.records import Record
from mswohhf.workbench.run import RowFailure, Run, RunSettings
from mswohhf.workbench.run_file import is_run_file, load
from mswohhf.workbench.spreadsheets import rename_reserved_columns

_TRANSCRIPT_KEYS_BY_TITLE = {title: key for key, title in SET_NAMES_BY_SOURCE.items()}
_MAX_ABSOLUTE_SCORE = 10  # Other models can exceed the range of -3 to 3.
_MISSING_VALUES = ("nan", "na", "n/a", "none", "null")
_SCORE_TABLE_COLUMNS = ("id", "score", "label", "text", "reference")


def open_run(source: str | os.PathLike[str] | Run) -> Run:
    """Load a run from any source that the command line accepts.

    Args:
        source: The path of a saved run or of a score table, `RUN:RECOGNIZER`, or
            `mosi:SET:CHECKPOINT`. An existing path takes precedence. A `Run` is returned as is.
    """
    if isinstance(source, Run):
        return source
    specifier = os.fspath(source)
    path = Path(specifier).expanduser()
    if not path.exists():
        if specifier.startswith("mosi:"):
            return load_shipped_run(specifier)
        run_path, _, recognizer_name = specifier.rpartition(":")
        if run_path and Path(run_path).expanduser().is_file():
            return load(run_path).of(recognizer_name)
    if path.suffix.lower() in TABLE_SUFFIXES and not is_run_file(path):
        try:
            run = import_score_table(path.name, read_table_bytes(path))
            return replace(run, inputs={str(path): compute_sha256(path)})
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return load(path)


def get_shipped_predictions() -> dict[str, Evaluation]:
    """Return the shipped evaluations on MOSI's test split, by `mosi:SET:CHECKPOINT`."""
    return {
        f"mosi:{_TRANSCRIPT_KEYS_BY_TITLE[evaluation.name]}:{evaluation.checkpoint}": evaluation
        for evaluation in load_bundled_evaluations("test")
    }


@cache
def load_shipped_run(name: str) -> Run:
    """Join shipped predictions with MOSI's test transcripts and labels from the data directory.

    Args:
        name: `mosi:SET:CHECKPOINT`, or `mosi:SET` for the default checkpoint.

    Raises:
        InputError: No predictions have that name.
    """
    evaluations = get_shipped_predictions()
    evaluation = evaluations.get(name) or evaluations.get(f"{name}:default")
    if not evaluation:
        raise InputError(
            f"There are no shipped predictions named '{name}'. "
            f"Name one of {', '.join(evaluations)}."
        )
    reference_evaluation = evaluations.get(f"mosi:true:{evaluation.checkpoint}")
    records = []
    for utterance in load_mosi("test"):
        if utterance.id not in evaluation.predictions:
            continue
        score, uncorrected_score, corrections = evaluation.predictions[utterance.id]
        # A stored score that was rounded to zero must keep its sign, which accuracy depends on.
        score = score or math.copysign(1e-6, score)
        reference_score = None
        if reference_evaluation:
            _, reference_score, _ = reference_evaluation.predictions[utterance.id]
        record = Record(
            utterance.id,
            utterance.texts[_TRANSCRIPT_KEYS_BY_TITLE[evaluation.name]],
            score,
            uncorrected_score,
            tuple(WordEdit(start, stop, tuple(text.split())) for start, stop, text in corrections),
            label=utterance.label,
            reference=utterance.texts["true"],
            reference_score=reference_score,
            columns={"speaker": utterance.speaker},
        )
        records.append(record.compute_derived_fields())
    settings = RunSettings((evaluation.name,), evaluation.mswom, ("text",), evaluation.checkpoint)
    return Run("MOSI test", settings, records, title=f"{evaluation.name}, {evaluation.checkpoint}")


def import_score_table(file_name: str, content: bytes) -> Run:
    """Parse another model's predictions from a table with `id` and `score` columns.

    A row without a score becomes one of the run's `failures`.

    Raises:
        InputError: A row is malformed, or its ID is missing or duplicated.
    """
    records: dict[str, Record] = {}
    failures = []
    for row in parse_table(content, ("score",), _SCORE_TABLE_COLUMNS):
        cells = {column: unescape_formula(cell) for column, cell in row.cells.items()}
        try:
            row.validate_cells()
            if "id" not in cells:
                raise InputError("the id is missing. Give every row a value in the id column")
            row_id = cells["id"]
            if row_id in records:
                raise InputError(f"the id '{row_id}' appears twice. Give every row a unique id")
            is_missing = cells.get("score", "").lower() in _MISSING_VALUES
            score = None if is_missing else row.parse_number("score", _MAX_ABSOLUTE_SCORE)
            if score is None:
                failures.append(RowFailure(row_id, f"Row {row.number} has no score."))
                continue
            label = row.parse_number("label", _MAX_ABSOLUTE_SCORE)
        except InputError as error:
            raise InputError(f"Row {row.number}: {error}.") from error
        extra_cells = {
            row.column_names[column]: cell
            for column, cell in cells.items()
            if column not in _SCORE_TABLE_COLUMNS
        }
        text = cells.get("text", "")
        records[row_id] = Record(
            row_id,
            text,
            score,
            uncorrected_score=score,
            label=label,
            reference=cells.get("reference"),
            columns=rename_reserved_columns(extra_cells),
            corrected_text=text,
            word_count=len(text.split()),
        )
    return Run(
        file_name, RunSettings(), list(records.values()), failures, title=Path(file_name).stem
    )

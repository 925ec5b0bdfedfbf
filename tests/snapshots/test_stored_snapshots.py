"""Runs, lesson sets and notes keep every stored field. No test here loads a model."""

import dataclasses
import json
import shutil
import sys
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pytest
from raw_storage import format_content, read_database, read_lesson_set, read_run

from mswohhf import LessonSet, load, save

requires_xdg = pytest.mark.skipif(
    sys.platform != "linux", reason="XDG_DATA_HOME must redirect the user's notes file"
)


def count_leaves(value):
    """Count the scalars and arrays of an object tree by value, ignoring all field names."""
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, Mapping):
        value = [*value.values()]
    if isinstance(value, list | tuple):
        return sum(map(count_leaves, value), Counter())
    return Counter([repr(value.tolist() if isinstance(value, np.ndarray) else value)])


@pytest.fixture
def run_file(fixtures_directory):
    return fixtures_directory / "all-fields.run"


@pytest.fixture
def notes_file(tmp_path):
    """The user's notes file for a command that runs in `tmp_path`. It does not exist yet."""
    (tmp_path / "mswohhf").mkdir()
    return tmp_path / "mswohhf" / "notes.sqlite"


def test_load_then_save_preserves_a_run(run_file, tmp_path):
    save(load(run_file), tmp_path / "copy.run")

    assert format_content(read_run(tmp_path / "copy.run")) == format_content(read_run(run_file))


def test_a_loaded_analysis_holds_every_stored_value(run_file):
    """`save` copies analyses without decoding them, so the round trip does not cover this."""
    (stored,) = read_run(run_file)["analyses"].values()

    missing_values = count_leaves(stored["analysis"]) - count_leaves(load(run_file).analyses[0])

    assert not missing_values


def test_stored_internals_load_under_their_documented_names(run_file):
    (stored,) = read_run(run_file)["analyses"].values()
    expected = stored["analysis"]["segments"][0]["internals"]

    internals = load(run_file).analyses[0].segments[0].internals

    for name in expected.keys() - {"guided"}:
        np.testing.assert_array_equal(getattr(internals, name), expected[name], err_msg=name)


def test_a_stored_run_gives_the_same_output(run_file, run_command, assert_snapshot, tmp_path):
    run_command("export", run_file, "sentences", "--out", "sentences.csv", directory=tmp_path)
    outputs = {
        "analysis": load(run_file).analyses[0].to_dict(),
        "rows.csv": run_command("errors", run_file, "--format", "csv", directory=tmp_path),
        "sentences.csv": (tmp_path / "sentences.csv").read_bytes().decode(),
    }

    assert_snapshot("stored-run", outputs, is_exact=True)


def test_errors_and_compare_print_the_same_json(run_file, run_command, assert_snapshot, tmp_path):
    commands = {"errors": [run_file], "compare": [run_file, run_file]}

    outputs = {
        name: json.loads(run_command(name, *runs, "--json", "--by=speaker", directory=tmp_path))
        for name, runs in commands.items()
    }

    assert_snapshot("workbench-json", outputs)


def test_load_then_save_preserves_a_lesson_set(fixtures_directory, tmp_path):
    original = fixtures_directory / "all-fields.lesson"

    LessonSet.load(original).save(tmp_path / "copy.lesson")

    actual, expected = read_lesson_set(tmp_path / "copy.lesson"), read_lesson_set(original)
    assert format_content(actual) == format_content(expected)


@requires_xdg
def test_notes_export_as_before(fixtures_directory, notes_file, run_file, run_command, tmp_path):
    shutil.copy(fixtures_directory / "notes.sqlite", notes_file)

    exported = run_command("notes", run_file, directory=tmp_path)

    assert exported.encode() == (fixtures_directory / "notes.csv").read_bytes()
    assert read_database(notes_file) == read_database(fixtures_directory / "notes.sqlite")


@requires_xdg
def test_imported_notes_are_stored_as_before(
    fixtures_directory, notes_file, run_file, run_command, tmp_path
):
    expected = read_database(fixtures_directory / "notes.sqlite")
    # An export holds the notes of one collection, without their edit history.
    notes = [row for row in expected["rows"]["notes"] if row[0] == "reviews.csv"]

    run_command("notes", run_file, "--add", fixtures_directory / "notes.csv", directory=tmp_path)

    assert read_database(notes_file) == expected | {"rows": {"notes": notes, "earlier_lines": []}}


@requires_xdg
def test_the_stored_edit_history_of_notes_is_read(
    fixtures_directory, notes_file, run_file, run_command, tmp_path
):
    expected = read_database(shutil.copy(fixtures_directory / "notes.sqlite", notes_file))
    ((_, row_id, earlier_line),) = expected["rows"]["earlier_lines"]
    (tmp_path / "old.csv").write_text(f"id,tags,note\n{row_id},,{earlier_line}\n")

    run_command("notes", run_file, "--add", "old.csv", directory=tmp_path)

    assert read_database(notes_file) == expected


@requires_xdg
@pytest.mark.parametrize("file_name", ["notes.sqlite", "notes.csv"])
def test_notes_of_release_0_1_0_are_migrated(
    file_name, notes_file, run_file, run_command, assert_snapshot, tmp_path
):
    source = run_file.parents[2] / "release-0.1.0" / file_name
    if source.suffix == ".sqlite":
        shutil.copy(source, notes_file)
    else:
        run_command("notes", run_file, "--add", source, directory=tmp_path)

    exported = run_command("notes", run_file, directory=tmp_path)

    content = {"export": exported, "database": read_database(notes_file)}
    assert_snapshot(f"notes-0.1.0-{source.suffix[1:]}", content, is_exact=True)

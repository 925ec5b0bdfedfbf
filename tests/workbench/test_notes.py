"""Storing, merging, exporting and importing notes."""

import csv
import io
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.errors import InputError, ResourceUnavailableError
from mswohhf.workbench.notes import Note, Notebook, NoteImportSummary
from mswohhf.workbench.records import Record, compute_content_key


def test_notes_are_isolated_by_collection_and_can_be_cleared(tmp_path):
    file = tmp_path / "notes.sqlite"
    Notebook(file, "a").edit("1", Note(), Note(("irony",), "x'); DROP TABLE notes; --"))
    Notebook(file, "a").edit("2", Note(), Note(("b",)))
    Notebook(file, "a").edit("2", Note(("b",)), Note())

    assert Notebook(file, "a").read() == {"1": Note(("irony",), "x'); DROP TABLE notes; --")}
    assert Notebook(file, "b").read() == {}


TEXT = st.text("=+-@'\",;\t\n aé😀", max_size=12)


@pytest.mark.slow
@given(name=TEXT.map(str.strip).filter(bool), tags=TEXT, text=TEXT)
def test_notes_round_trip_through_csv_with_formulas_escaped(tmp_path_factory, name, tags, text):
    file = tmp_path_factory.mktemp("notes") / "notes.sqlite"
    first, second = Notebook(file, "first"), Notebook(file, "second")
    first.edit(name, Note(), Note.parse(tags, text))

    exported = first.export(rows := [Record(name, text, 1.0, 1.0)])
    second.import_table(exported, rows)

    assert second.read() == first.read()
    cells = [
        cell
        for row in csv.reader(io.StringIO(exported.decode("utf-8-sig"), newline=""))
        for cell in row
    ]
    assert not any(cell.startswith(("=", "+", "-", "@", "\t")) for cell in cells)


RECORDS = [Record(name, "so", 0.0, 0.0) for name in "12"]


@pytest.fixture
def notebook(tmp_path) -> Notebook:
    return Notebook(tmp_path / "notes.sqlite", "t.csv")


def test_import_is_idempotent_and_atomic(notebook):
    notebook.edit("1", Note(), Note(("mine",), "broken"))
    table = b'id,tags,note\n1,theirs,"ok\nbroken"\n2,,\n9,,elsewhere\n'

    counts = [notebook.import_table(table, RECORDS) for _ in range(2)]
    with pytest.raises(InputError, match="Row 3"):
        notebook.import_table(b"id,note\n2,new\n,orphan\n", RECORDS)

    assert counts == [NoteImportSummary(1, 0, 1), NoteImportSummary(0, 1, 1)]
    assert notebook.read() == {
        "1": Note(("mine", "theirs"), "broken\nok"),
        "9": Note((), "elsewhere"),
    }
    assert b"elsewhere" in notebook.export(RECORDS, include_unmatched=True)


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("sarcasm here\nask the labeller again", None),
        ("sarcasm here, clearly\nask the labeller", None),
        ("new\nsarcasm is here\nask the labeller", None),
        ("other", "other\nsarcasm here\nask the labeller"),
        ("", "sarcasm here\nask the labeller"),
    ],
)
def test_importing_a_stale_export_neither_duplicates_nor_drops_lines(notebook, edited, expected):
    notebook.edit("1", Note(), first := Note((), "sarcasm here\nask the labeller"))
    exported = notebook.export(RECORDS)
    notebook.edit("1", first, Note((), edited))

    notebook.import_table(exported, RECORDS)

    assert notebook.read()["1"].text == (expected or edited)


def test_concurrent_edits_are_merged(notebook):
    notebook.edit("1", Note(), original := Note(("old", "kept"), "start"))

    notebook.edit("1", original, Note(("old", "kept", "a"), "start\nfirst tab"))
    notebook.edit("1", original, Note(("kept", "b"), "start\nsecond tab"))

    note = notebook.read()["1"]
    assert ({*note.tags}, {*note.text.split("\n")}) == (
        {"kept", "a", "b"},
        {"start", "first tab", "second tab"},
    )


def test_import_matches_reordered_rows_by_text(notebook, tmp_path):
    def build_records(*texts):
        return [
            Record(f"t.csv:{number}", text, 0.0, 0.0, content_key=compute_content_key(text))
            for number, text in enumerate(texts, 2)
        ]

    notebook.edit(compute_content_key("bad"), Note(), Note((), "mine"))
    other_notebook, reordered = (
        Notebook(tmp_path / "other.sqlite", "t.csv"),
        build_records("new", "good", "bad"),
    )

    other_notebook.import_table(notebook.export(build_records("good", "bad")), reordered)

    assert other_notebook.read(reordered) == {reordered[2].key: Note((), "mine")}


def test_newer_format_is_rejected(tmp_path):
    database = sqlite3.connect(tmp_path / "notes.sqlite")
    database.execute("PRAGMA user_version = 2")
    database.close()

    with pytest.raises(ResourceUnavailableError, match="newer"):
        Notebook(tmp_path / "notes.sqlite", "a").edit("1", Note(), Note((), "x"))

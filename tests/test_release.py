"""The documented programs, checkpoints and notes of release 0.1.0 still work."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from manual import REPOSITORY, copy_named_assets, parse_code_blocks, read_released_file

from mswohhf import Analyzer
from mswohhf.cli.options import build_parser
from mswohhf.workbench.notes import Note, Notebook, NoteImportSummary
from mswohhf.workbench.records import Record, compute_content_key

RELEASE = "22dfcaa"
FIXTURES_DIRECTORY = Path(__file__).with_name("release-0.1.0")
"""Files that the release wrote."""
NOTES = {
    "007": Note(("irony", "café"), 'Said "great", meant \u22123.\nSecond line; 😡'),
    "=sum": Note(("-x",), "=1+1"),
    "reviews.csv:4": Note((), "'quoted' note"),
}


def read_code_blocks(page, language):
    blocks = parse_code_blocks(page, read_released_file(RELEASE, page).decode())
    return [block for block in blocks if block.language == language]


@pytest.fixture
def notebook(tmp_path):
    """The release's notes on reviews.csv, in a copy of its database."""
    return Notebook(Path(shutil.copy(FIXTURES_DIRECTORY / "notes.sqlite", tmp_path)), "reviews.csv")


def test_the_readme_examples_run(run_cli, monkeypatch, capsys):
    _, analyze_command, python_command = read_code_blocks("README.md", "sh")[1].split_commands()
    monkeypatch.chdir(REPOSITORY)

    status, stdout, _ = run_cli(*analyze_command[1:])
    exec(python_command[2], {})

    assert status == 0
    assert "'fool' corrected to 'cool'" in stdout
    assert float(capsys.readouterr().out) > 0


@pytest.mark.usefixtures("run_cli")
def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (example,) = read_code_blocks("docs/usage.md", "python")
    copy_named_assets(f"{example.source} assets/wonderful.webm", tmp_path)
    monkeypatch.chdir(tmp_path)

    exec(example.source, namespace := {})

    first_line, *results = capsys.readouterr().out.splitlines()
    assert first_line.startswith("the whole thing was just so ")
    assert float(first_line.split()[-1]) < -1
    assert len(results) == 2
    assert all("'score':" in result for result in results)
    assert namespace["figure"].layout.yaxis.ticktext[-1] == "boring"


def test_the_json_has_every_documented_key(run_cli, monkeypatch):
    example, _ = json.JSONDecoder().raw_decode(read_code_blocks("docs/usage.md", "json")[0].source)
    monkeypatch.chdir(REPOSITORY)

    status, stdout, _ = run_cli(
        "analyze", "--json", "--asr=wav2vec2", "assets/boring.flac", "README.md"
    )

    assert status == 1
    analysis, failure = map(json.loads, stdout.splitlines())
    (segment,), (example_segment,) = analysis["segments"], example["segments"]
    assert analysis.keys() >= {*example, "sentiment", "recogniser", "modalities", "mswom", "notes"}
    assert segment.keys() >= example_segment.keys()
    assert segment["words"][-1].keys() >= {*example_segment["words"][0], "doubted", "certainty"}
    assert segment["words"][-1]["corrected"] == "boring"
    assert segment["doubts"][-1].keys() >= {
        "start",
        "stop",
        "candidates",
        "gate",
        "mask_share",
        "use",
    }
    assert failure.keys() == {"id", "error"}


@pytest.mark.parametrize(
    "command",
    [
        "app --class",
        "analyze clip.wav --asr speechbrain",
        "analyze --mswom paper --without video --checkpoint paper --device mps --json -- -a.wav",
        "evaluate table.csv --mswom listening --mswom off --json",
        "evaluate --clips --snr 10 --split train --asr wav2vec2",
        "reproduce --only 2 --ablation no-tam --checkpoint default",
        "download",
    ],
)
def test_the_documented_commands_and_options_are_accepted(command):
    _, unknown_arguments = build_parser().parse_known_args(command.split())

    assert unknown_arguments == []


@pytest.mark.model
@pytest.mark.parametrize("name", ["default", "paper"])
def test_checkpoints_load_with_every_field(tmp_path, name):
    manifest = json.loads(read_released_file(RELEASE, f"checkpoints/{name}/checkpoint.json"))
    for file_name in ("checkpoint.json", *manifest["files"]):
        (tmp_path / file_name).write_bytes(
            read_released_file(RELEASE, f"checkpoints/{name}/{file_name}")
        )

    analyzer = Analyzer(tmp_path, "cpu")
    analysis = analyzer.analyze(REPOSITORY / "assets" / "boring.flac", text="It was so boring")

    assert analyzer.checkpoint.training_ids == manifest["trained_on"]
    assert analyzer.checkpoint.audio_encoder == "wav2vec2"
    assert (analysis.mswom, analysis.modalities) == (manifest["mswom"], ("text", "audio"))
    assert len(analysis.segments[0].correction_result.word_error_scores) == 4
    assert analysis.segments[0].internals.usual_weights is not None
    assert analysis.score < -1 < 1 < analyzer.analyze(text="It was so wonderful").score


def test_every_note_is_read(notebook, tmp_path):
    examples_notebook = Notebook(tmp_path / "notes.sqlite", "Bundled examples")

    assert notebook.read() == NOTES
    assert examples_notebook.read() == {"cool.flac": Note(("fixed",))}


def test_every_exported_note_is_imported(tmp_path):
    notebook = Notebook(tmp_path / "notes.sqlite", "reviews.csv")
    records = [Record(record_id, "oh great", 1.5, 1.5) for record_id in NOTES]

    summary = notebook.import_table((FIXTURES_DIRECTORY / "notes.csv").read_bytes(), records)

    assert summary == NoteImportSummary(3, 0, 0)
    assert notebook.read() == NOTES


def test_a_note_keyed_by_row_number_migrates_to_the_content_key(notebook):
    record, inserted_record = (
        Record("reviews.csv:4", text, 1.5, 1.5, content_key=compute_content_key(text))
        for text in ("oh great", "new")
    )

    assert notebook.read([record])[record.key] == NOTES["reviews.csv:4"]
    notes = notebook.read([inserted_record, replace(record, id="reviews.csv:5")])
    assert notes[record.key] == NOTES["reviews.csv:4"]
    assert inserted_record.key not in notes
    assert len(notes) == 3

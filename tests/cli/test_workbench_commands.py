"""Tests of the commands that read saved runs, and of the worked study in the manual."""

import json
import re
import shlex
import shutil
import zipfile

import pytest
from bs4 import BeautifulSoup

from mswohhf.cli import main
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.figures.images import is_browser_available
from mswohhf.ui.examples import EXAMPLES_RUN_PATH


def read_study_code_blocks(language):
    page = (BUNDLE_DIRECTORY / "docs" / "study.md").read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.fixture
def run_without_models(capsys):
    """Return a function that runs a command, and returns its exit status, stdout and stderr."""

    def run_main(*arguments):
        return main([*map(str, arguments)]), *capsys.readouterr()

    return run_main


@pytest.fixture
def run_path(tmp_path):
    return shutil.copy(EXAMPLES_RUN_PATH, tmp_path / "examples.run")


@pytest.mark.browser
@pytest.mark.skipif(not is_browser_available(), reason="needs Chromium")
def test_the_study_in_the_manual_runs_from_clips_to_a_latex_table(run_cli, tmp_path, monkeypatch):
    shutil.copytree(
        BUNDLE_DIRECTORY / "assets", tmp_path / "assets", ignore=shutil.ignore_patterns("english")
    )
    (tmp_path / "study.csv").write_text(*read_study_code_blocks("csv"))
    monkeypatch.chdir(tmp_path)
    commands = [line for block in read_study_code_blocks("sh") for line in block.splitlines()]

    exit_statuses = {run_cli(*shlex.split(command)[1:])[0] for command in commands}
    exec(*read_study_code_blocks("python"), namespace := {})

    assert exit_statuses == {0}
    metrics = namespace["both"].metrics
    mae = metrics["mae"]
    expected_row = f"MAE & {mae.a:.3f} & {mae.b:.3f} & {mae.difference:+.3f}"
    assert expected_row in (tmp_path / "metrics.tex").read_text()
    assert metrics["word_error_rate"].difference > 0
    assert "fool" in (tmp_path / "cases.svg").read_text()
    report = BeautifulSoup((tmp_path / "study.html").read_text(), "html.parser")
    assert len(report.select("article")) == len(namespace["frame"]) == 14


def test_compare_takes_labels_from_whichever_side_has_them(run_without_models, tmp_path):
    (tmp_path / "a.csv").write_text("id,score\nx,1\ny,2\nz,3\n")
    (tmp_path / "b.csv").write_text("id;label;score\ny;0;0,5\nx;0;0,5\n")
    arguments = "compare", tmp_path / "a.csv", tmp_path / "b.csv"

    comparison = json.loads(run_without_models(*arguments, "--json")[1])

    assert (comparison["rows"], comparison["only_a"]) == (2, 1)
    expected_mae = {"a": 1.5, "b": 0.5, "difference": -1, "interval": [-1.5, -0.5], "p": 0.5}
    assert comparison["metrics"]["mae"] == expected_mae
    assert "Most different" in run_without_models(*arguments)[1]


def test_errors_prints_one_object_per_recognizer(run_without_models, run_path):
    _, stdout, _ = run_without_models("errors", run_path, "--json")

    assert [json.loads(line)["rows"] for line in stdout.splitlines()] == [11, 11]


def test_export_writes_the_corrected_transcripts(run_without_models, run_path, tmp_path):
    output_path = tmp_path / "transcripts.zip"

    exit_status, _, _ = run_without_models("export", run_path, "transcripts", "--out", output_path)

    assert exit_status == 0
    with zipfile.ZipFile(output_path) as archive:
        assert b"really cool" in archive.read("wav2vec2/cool.flac.srt")


def test_export_writes_only_the_selected_rows(run_without_models, run_path, tmp_path):
    output_path = tmp_path / "sentences.csv"

    exit_status, _, _ = run_without_models(
        "export", f"{run_path}:wav2vec2", "sentences", "--search", "boring", "--out", output_path
    )

    assert exit_status == 0
    assert len(output_path.read_text().splitlines()) == 2


@pytest.mark.parametrize("file_name", ["examples.run", "paper.tex"])
def test_report_never_overwrites_a_file_of_another_type(
    run_without_models, run_path, tmp_path, file_name
):
    (tmp_path / "paper.tex").write_text("The user's text")
    output_path = tmp_path / file_name
    original_content = output_path.read_bytes()

    exit_status, _, stderr = run_without_models("report", run_path, "--out", output_path)

    assert exit_status == 1
    assert "another kind of file" in stderr
    assert output_path.read_bytes() == original_content

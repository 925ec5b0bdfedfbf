"""The Python names that the manual of 6a95eca shows keep their parameters and their behavior."""

import inspect
import json
import pkgutil
from annotationlib import Format

import pytest

import mswohhf
from mswohhf import Selection, compare, figures, load, workbench


def list_parameters(name):
    # Some annotations name modules that are imported only for type checking.
    return [
        *inspect.signature(pkgutil.resolve_name(name), annotation_format=Format.STRING).parameters
    ]


def test_documented_callables_keep_their_parameters(snapshot_directory):
    """A callable may gain parameters after these. --snapshot-update does not rewrite the file."""
    expected = json.loads((snapshot_directory / "signatures.json").read_bytes())

    actual = {
        name: list_parameters(name)[: len(parameters)] for name, parameters in expected.items()
    }

    assert actual == expected


def test_documented_types_are_exported():
    assert issubclass(mswohhf.MswohhfError, Exception)
    assert {"Analysis", "Comparison", "Failure", "LessonSet", "Run"} <= {*mswohhf.__all__}


@pytest.fixture
def examples_run(assets_directory):
    return load(assets_directory / "examples.run")


def test_a_run_is_filtered_as_documented(examples_run):
    whisper_run = examples_run.of("whisper")

    filtered_run = whisper_run.only(Selection(search="boring").of(whisper_run.records))

    assert [analysis.recogniser for analysis in filtered_run.analyses] == ["whisper"]
    assert [*filtered_run.to_dataframe()["id"]] == ["boring.flac"]
    assert not filtered_run.failures


def test_a_run_and_a_comparison_are_sliced_as_documented(examples_run):
    whisper_run = examples_run.of("whisper")

    run_slices = workbench.statistics.slices(whisper_run.records, "length")
    comparison_slices = compare(whisper_run, examples_run.of("wav2vec2")).slices("length")

    assert len(run_slices) == len(comparison_slices) > 0


def test_a_run_is_exported_as_documented(examples_run, tmp_path):
    figures.export(examples_run, "rows", tmp_path / "rows.csv")

    assert "boring.flac" in (tmp_path / "rows.csv").read_text("utf-8")

"""Fixtures of the snapshot tests, which README.md in this directory describes."""

import json
from pathlib import Path

import pytest
from in_process_cli import inject_analyzer, run_main
from snapshot_comparison import find_differences


@pytest.fixture(scope="session")
def assets_directory():
    return Path(__file__).parents[2] / "assets"


@pytest.fixture(scope="session")
def fixtures_directory():
    return Path(__file__).with_name("fixtures")


@pytest.fixture(scope="session")
def snapshot_directory():
    return Path(__file__).with_name("expected")


@pytest.fixture(scope="session")
def assert_snapshot(snapshot_directory, pytestconfig):
    """Return a function that compares a JSON value with expected/NAME.json.

    Pass `is_exact=True` for a value that no model computed. With --snapshot-update, the function
    overwrites the file first.
    """

    def assert_matches(name, actual, *, is_exact=False):
        path = snapshot_directory / f"{name}.json"
        text = json.dumps(actual, indent=1, ensure_ascii=False)
        if pytestconfig.getoption("snapshot_update"):
            path.write_text(text + "\n", "utf-8", newline="\n")
        is_exact = is_exact or pytestconfig.getoption("snapshot_exact")
        expected = json.loads(path.read_bytes())
        differences = [*find_differences(json.loads(text), expected, is_exact=is_exact)]
        assert not differences, "\n".join([f"Differences from {path.name}:", *differences])

    return assert_matches


@pytest.fixture(scope="session")
def run_command():
    """Return a function that runs `mswohhf ARGUMENTS` in `directory` and returns its stdout.

    `directory` is also the user's data directory. Pass `analyzer` to avoid reloading the models.
    """

    def run_in_directory(*arguments, directory, analyzer=None, expected_status=0):
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.chdir(directory)
            monkeypatch.setenv("XDG_DATA_HOME", str(directory))
            if analyzer:
                inject_analyzer(monkeypatch, analyzer)
            status, stdout, stderr = run_main(*arguments)
        assert status == expected_status, stderr
        return stdout

    return run_in_directory

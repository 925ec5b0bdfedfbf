"""A pytest plugin that assigns each test to a tier and enforces the limits of the unit tier.

A unit test has none of the markers in `TIER_MARKERS`. It fails if it loads a pretrained model or
downloads a data file, and it sees an empty cache directory and an empty data directory.
"""

import os
import tempfile
from pathlib import Path

import pytest

from mswohhf.runtime import downloads
from mswohhf.runtime.hub import HubModel

TIER_MARKERS = ("model", "browser", "corpus", "slow")
_MARKERS_BY_FIXTURE = {"analyzer": "model", "corpus": "corpus", "playwright": "browser"}
# Models load on first use, so any test outside the unit tier may be the one that downloads 4 GB and
# quantizes it. The default timeout, for unit tests, is in pyproject.toml.
_INTEGRATION_TIMEOUT_SECONDS = 1200


# This must run before `-m` deselects tests.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    is_timeout_overridden = config.getoption("timeout") is not None or (
        "PYTEST_TIMEOUT" in os.environ
    )
    for item in items:
        # `fixturenames` includes transitive dependencies.
        for fixture_name, marker in _MARKERS_BY_FIXTURE.items():
            if fixture_name in item.fixturenames:
                item.add_marker(marker)
        if is_unit_test(item):
            item.add_marker("unit")
        elif not is_timeout_overridden and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(_INTEGRATION_TIMEOUT_SECONDS))


_ISOLATED_DIRECTORY = pytest.StashKey[Path]()


def pytest_configure(config):
    directory = tempfile.TemporaryDirectory(prefix="mswohhf-unit-")
    config.add_cleanup(directory.cleanup)
    config.stash[_ISOLATED_DIRECTORY] = Path(directory.name)


# This is a hook, because an autouse fixture would not cover fixtures of a wider scope.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if is_unit_test(item):
            _isolate_unit_test(monkeypatch, item.config.stash[_ISOLATED_DIRECTORY])
        return (yield)


def is_unit_test(item):
    return not any(map(item.get_closest_marker, TIER_MARKERS))


def _isolate_unit_test(monkeypatch, directory):
    monkeypatch.setenv("MSWOHHF_DATA", str(directory / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
    fetch_file, download = HubModel.fetch_file, downloads.DataFile._download
    pinned_resources = [*vars(downloads).values(), *downloads.TEXT_MODELS.values()]
    pretrained_names = {model.name for model in pinned_resources if isinstance(model, HubModel)}

    # `pytest.fail` raises a BaseException, which the package's error handling does not catch.
    def fetch_mock_file(model, file_name):
        if model.name in pretrained_names:
            pytest.fail(f"A unit test loaded {model.name}. Mark it with @pytest.mark.model.")
        return fetch_file(model, file_name)

    def download_mock_file(file, target):
        if file.url.startswith("https://"):
            pytest.fail(f"A unit test needs {file.name}. Request the `corpus` fixture.")
        return download(file, target)

    monkeypatch.setattr(HubModel, "fetch_file", fetch_mock_file)
    monkeypatch.setattr(downloads.DataFile, "_download", download_mock_file)

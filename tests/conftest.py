"""Fixtures and command-line options that are shared by all tests."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from in_process_cli import inject_analyzer, run_main

from mswohhf import Analyzer
from mswohhf.core import config
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.media.clip import read_clip
from mswohhf.runtime import fingerprint

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    group = parser.getgroup("snapshots", "snapshot tests (tests/snapshots/README.md)")
    for option, description in {
        "--snapshot-all": "score every validation clip, not only the default subset",
        "--snapshot-exact": "allow no tolerance; needs the CPU that wrote the snapshots",
        "--snapshot-update": "overwrite the snapshots with the current output",
    }.items():
        group.addoption(option, action="store_true", help=description)


@pytest.fixture(scope="session")
def corpus():
    """The data directory. Tests that use it are skipped if it does not have CMU-MOSI's clips."""
    data_directory = Path(os.environ.get("MSWOHHF_DATA", "")).resolve()
    if not os.environ.get("MSWOHHF_DATA") or not (data_directory / "mosi" / "Raw").is_dir():
        pytest.skip("needs MSWOHHF_DATA, with MOSI's clips and the face model")
    return data_directory


@pytest.fixture(scope="session")
def mosi_video_path(corpus):
    return corpus / "mosi" / "Raw" / "03bSnISJMiM" / "1.mp4"


@pytest.fixture(scope="session")
def analyzer():
    """The default checkpoint on the CPU. Each model is loaded on first use, once per process."""
    return Analyzer(device="cpu")


@pytest.fixture(scope="session")
def language_model(analyzer):
    return analyzer.get_scorer().language_model


@pytest.fixture(scope="session")
def video_path():
    """The path of a clip with synthetic speech and a drawn face.

    Its transcript is "I really enjoyed this film, and the ending was wonderful."
    """
    return BUNDLE_DIRECTORY / "assets" / "wonderful.webm"


@pytest.fixture(scope="session")
def speech_waveform(video_path):
    """The 16 kHz mono waveform of `video_path`."""
    return read_clip(video_path).waveform


@pytest.fixture
def set_limits(monkeypatch):
    """Return a function that overrides fields of the default `Limits` for one test."""

    def override_limits(**limits):
        monkeypatch.setattr(config, "DEFAULT_LIMITS", replace(config.DEFAULT_LIMITS, **limits))

    return override_limits


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Return a function that edits a copy of the package, from which fingerprints are computed."""
    source_directory = shutil.copytree(
        fingerprint.PACKAGE_DIRECTORY,
        tmp_path / "source",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", source_directory)

    def replace_text(relative_path, old_text, new_text):
        path = source_directory / relative_path
        source = path.read_text("utf-8")
        assert old_text in source
        path.write_text(source.replace(old_text, new_text), "utf-8")
        fingerprint.compute_fingerprint.cache_clear()

    yield replace_text
    fingerprint.compute_fingerprint.cache_clear()


@pytest.fixture
def run_cli(analyzer, monkeypatch):
    """Return a function that runs `mswohhf ARGUMENTS` in this process, on the shared analyzer.

    The function returns the exit status, stdout and stderr.
    """
    inject_analyzer(monkeypatch, analyzer)
    return run_main

"""The wheel contains every file that the package needs to run outside the repository."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from manual import REPOSITORY

BUNDLED_PATTERNS = ("app.py", "pages/*.py", "assets/*.flac", "results/*", ".streamlit/config.toml")
INSTALLATION_CHECK = """
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.figures.markup import html_macros
from mswohhf.models.checkpoint import Checkpoint, list_shipped_checkpoints
from mswohhf.ui.examples import get_examples

assert "Positive +2.0" in html_macros.render_sentiment_label(2.0)
assert {example.path.is_file() for example in get_examples()} == {True}
print(BUNDLE_DIRECTORY)
print(*(Checkpoint.open(name).directory.name for name in list_shipped_checkpoints()))
"""


@pytest.mark.slow
def test_an_installed_wheel_finds_its_pages_examples_and_checkpoints(tmp_path):
    (wheel,) = WheelBuilder(str(REPOSITORY)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    bundle_directory, checkpoint_names = subprocess.check_output(
        [sys.executable, "-c", INSTALLATION_CHECK], cwd=tmp_path, env=environment, text=True
    ).splitlines()

    assert Path(bundle_directory).is_relative_to(tmp_path.resolve())
    assert checkpoint_names == "default paper"
    for path in (path for pattern in BUNDLED_PATTERNS for path in REPOSITORY.glob(pattern)):
        assert Path(bundle_directory, path.relative_to(REPOSITORY)).is_file()

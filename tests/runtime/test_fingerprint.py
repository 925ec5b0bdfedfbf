"""The code fingerprints that key the feature cache and the training state."""

import inspect
from pathlib import Path

import pytest

from mswohhf.core.paths import PACKAGE_DIRECTORY
from mswohhf.core.text import normalize_text
from mswohhf.correction.corrector import Corrector
from mswohhf.media.vad import segment_speech
from mswohhf.models.network import MSWOHHFNetwork
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.runtime.fingerprint import compute_fingerprint
from mswohhf.training.text_stage import TextRegressor


def add_statement(source):
    return source + "\nNEW_CONSTANT = 1\n"


def add_comment(source):
    return source + "\n# A new comment.\n"


def change_docstring(source):
    return source.replace('"""', '"""Changed. ', 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("consumer", "edited", "change_source", "expects_change"),
    [
        (FeatureCache, segment_speech, add_statement, True),
        (FeatureCache, segment_speech, add_comment, False),
        (FeatureCache, segment_speech, change_docstring, False),
        (FeatureCache, Corrector, add_statement, False),
        (TextRegressor, normalize_text, add_statement, True),
        (TextRegressor, MSWOHHFNetwork, add_statement, False),
    ],
)
def test_the_fingerprint_depends_on_imported_code_only(
    edit_source, consumer, edited, change_source, expects_change
):
    path = Path(inspect.getmodule(edited).__file__).resolve()
    source = path.read_text("utf-8")
    before = compute_fingerprint(consumer.__module__)

    edit_source(path.relative_to(PACKAGE_DIRECTORY), source, change_source(source))

    assert (compute_fingerprint(consumer.__module__) != before) == expects_change


def test_the_fingerprint_depends_on_library_versions(tmp_path, monkeypatch):
    before = compute_fingerprint(TextRegressor.__module__)
    (tmp_path / "torch-99.dist-info").mkdir()
    (tmp_path / "torch-99.dist-info" / "METADATA").write_text("Name: torch\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)

    assert compute_fingerprint.__wrapped__(TextRegressor.__module__) != before

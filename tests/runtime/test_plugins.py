"""A recognizer or a correction method is added by creating one file."""

import json
import shutil
import subprocess
import sys

import pytest

from mswohhf.core.paths import BUNDLE_DIRECTORY, PACKAGE_DIRECTORY

RECOGNIZER_SOURCE = """
from mswohhf.asr.recognizers import Recognizer
from mswohhf.core.segment import Word

class Constant(Recognizer):
    title = "Constant"

    def decode(self, encoded, draft_words):
        return [*map(Word, "The ending is really cruel".split())]
"""
METHOD_SOURCE = """
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt
from mswohhf.correction.methods import CorrectionMethod

class LastWord(CorrectionMethod):
    title = "Last word"

    def resolve_proposals(self, proposals):
        stops = [len(segment.words) for segment in proposals]
        candidates = (Candidate("great", 0.0, weight=1.0),)
        return [
            CorrectionResult((Doubt(stop - 1, stop, candidates, gate=1.0, is_corrected=True),))
            for stop in stops
        ]
"""


@pytest.mark.model
def test_new_plugin_files_are_discovered(tmp_path):
    package = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "mswohhf")
    (package / "bundle").symlink_to(BUNDLE_DIRECTORY)
    (package / "asr" / "recognizers" / "constant.py").write_text(RECOGNIZER_SOURCE)
    (package / "correction" / "methods" / "last_word.py").write_text(METHOD_SOURCE)
    clip_path = BUNDLE_DIRECTORY / "assets" / "cool.flac"
    options = "--asr=constant", "--mswom=last-word", "--json"

    output = subprocess.check_output(
        [sys.executable, "-m", "mswohhf", "analyze", clip_path, *options], cwd=tmp_path
    )

    result = json.loads(output)
    last_word = result["segments"][0]["words"][-1]
    assert result["recogniser"] == "constant"
    assert (last_word["text"], last_word["corrected"]) == ("cruel", "great")
    assert 1 < last_word["start"] < last_word["end"] < 3
    assert result["uncorrected_score"] < -1 < 1 < result["score"]

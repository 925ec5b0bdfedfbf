"""Fixtures that the pipeline's tests share."""

import pytest
from clips import write_clip


@pytest.fixture(scope="module")
def speech_file(tmp_path_factory, speech_waveform):
    return write_clip(tmp_path_factory.mktemp("clips") / "voice.wav", speech_waveform)


@pytest.fixture(scope="module")
def speech_analysis(analyzer, speech_file):
    return analyzer.analyze(speech_file)

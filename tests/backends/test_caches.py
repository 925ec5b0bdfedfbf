"""Truncated cache files are rebuilt."""

import numpy as np
import pytest

from mswohhf.asr.whisper_encoder import WhisperEncoder
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig

pytestmark = pytest.mark.model


@pytest.fixture
def backend():
    return create_backend(RuntimeConfig("cpu"))


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("mswohhf.runtime.caching.get_cache_directory", lambda: tmp_path)
    return tmp_path


def truncate_file(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_truncated_int8_layers_are_rebuilt(backend, cache_directory, speech_waveform):
    if backend.precision != "int8":
        pytest.skip("needs an x86 CPU")
    expected = WhisperEncoder(backend).encode(speech_waveform).states
    (path,) = cache_directory.rglob("*.safetensors")
    size = path.stat().st_size
    truncate_file(path)

    np.testing.assert_array_equal(WhisperEncoder(backend).encode(speech_waveform).states, expected)
    assert path.stat().st_size == size


def test_a_truncated_graph_is_rebuilt(backend, cache_directory):
    backend.load_whisper_decoder()
    paths = cache_directory.glob("whisper-decoder-*/writing/*")
    expected_sizes = {path: path.stat().st_size for path in paths}
    assert len(expected_sizes) == 2

    for truncated_path in expected_sizes:
        truncate_file(truncated_path)
        backend.load_whisper_decoder()

        assert {path: path.stat().st_size for path in expected_sizes} == expected_sizes

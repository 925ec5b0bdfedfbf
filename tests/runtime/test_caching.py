"""A corrupt cache entry is rebuilt, and an unwritable cache directory is bypassed."""

import pytest

from mswohhf.core.errors import MswohhfError
from mswohhf.core.paths import write_atomically
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.runtime.caching import load_or_create
from mswohhf.ui.examples import get_examples


def truncate_file(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_truncated_features_are_extracted_again(cache_directory, analyzer):
    feature_cache, clip = FeatureCache(analyzer.get_extractor()), get_examples()[2].path
    (expected,) = feature_cache.get_transcribed_segments(clip, "whisper")
    sizes = {file: file.stat().st_size for file in cache_directory.glob("features-*/*")}
    assert len(sizes) == 2
    for file in sizes:
        truncate_file(file)

    (rebuilt,) = feature_cache.get_transcribed_segments(clip, "whisper")

    assert rebuilt.words == expected.words
    assert {file: file.stat().st_size for file in sizes} == sizes


def test_an_unwritable_cache_falls_back_to_a_temporary_directory(cache_directory):
    cache_directory.touch()  # Unlike permissions, this stops root too.
    writes = []

    def write_entry(file):
        writes.append(file.write_text("content"))

    for _ in range(2):
        assert load_or_create("a/b.txt", write_entry, lambda file: file.read_text()) == "content"
    assert len(writes) == 1


def test_the_error_for_an_unwritable_output_names_it(cache_directory):
    cache_directory.touch()

    with (
        pytest.raises(MswohhfError, match=r"out\.json cannot be written .*another directory"),
        write_atomically(cache_directory / "out.json"),
    ):
        pass

"""Fixtures that the runtime's tests share."""

import pytest


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """A directory that does not exist yet, which `load_or_create` uses as the cache."""
    monkeypatch.setattr("mswohhf.runtime.caching.get_cache_directory", lambda: tmp_path / "cache")
    return tmp_path / "cache"

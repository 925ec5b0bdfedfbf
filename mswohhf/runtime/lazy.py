"""Thread-safe lazy loading of models."""

import threading
from collections.abc import Callable

GC_THRESHOLD = 50_000
"""The garbage collector's threshold in the command line and the app. Loading creates a million
long-lived objects, which the collector would traverse repeatedly at Python's default threshold."""


class Lazy[Value]:
    """A callable that loads a value on its first call, once however many threads call it.

    If `load` raises, the next call tries again.
    """

    def __init__(self, load: Callable[[], Value]) -> None:
        self._load, self._lock = load, threading.Lock()
        self._value: Value | None = None
        self.is_preload_queued = False
        """Whether an executor has queued the load in the background."""

    def __call__(self) -> Value:
        if self._value is None:
            with self._lock:
                if self._value is None:
                    self._value = self._load()
        return self._value

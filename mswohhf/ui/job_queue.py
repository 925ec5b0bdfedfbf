"""The queues in which the jobs of the app's sessions are time-sliced."""

import threading
import time
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field

from mswohhf.runtime.workers import WorkerPool

_TIME_SLICE_SECONDS = 1.0
# Most clips are done within this timeout, and drawing progress sooner would take a core from them.
_POLL_TIMEOUT_SECONDS = 0.5


@dataclass(frozen=True)
class JobKey:
    """Identifies a job, and so its cached results, within a session."""

    operation: str
    inputs: Hashable
    """Every value on which the results depend."""
    is_batch: bool = field(default=False, kw_only=True)
    """Whether the job works on an uploaded batch, and so is kept when the current clip changes."""


class TimeSlicedJob[Result]:
    """A session's job, which yields its queue to other jobs between results.

    The job runs only while it is advanced, so an abandoned job uses no more CPU time.

    Args:
        steps: Computes the results lazily.
        result_count: The maximum number of results that `steps` yields.
        queue: The single-worker pool that runs the time slices.
    """

    def __init__(self, steps: Iterator[Result], result_count: int, queue: WorkerPool) -> None:
        self.results: list[Result] = []
        self.result_count = result_count
        self.is_finished = False
        self._steps, self._queue = steps, queue
        self._future: Future[bool] | None = None
        self._lock = threading.Lock()

    def advance(self) -> bool:
        """Queue a time slice unless one is queued, wait briefly, and return `is_finished`."""
        # After a click, the page's previous run may still be in this method on another thread.
        with self._lock:
            future = self._future = self._future or self._queue.submit(self._run_time_slice)
        if wait([future], timeout=_POLL_TIMEOUT_SECONDS).done and not future.cancelled():
            self.is_finished, self._future = future.result(), None
        return self.is_finished

    def leave_queue(self) -> None:
        """Cancel the queued time slice, unless it has started."""
        with self._lock:
            if (future := self._future) and future.cancel():
                self._future = None

    def count_jobs_ahead(self) -> int:
        """Count the queued and running jobs that precede this one. It is 0 if not queued."""
        pending, future = [*self._queue.pending_futures], self._future
        return pending.index(future) if future in pending else 0

    def _run_time_slice(self) -> bool:
        deadline = time.monotonic() + _TIME_SLICE_SECONDS
        for result in self._steps:
            self.results.append(result)
            if len(self.results) < self.result_count and time.monotonic() > deadline:
                return False
        return True

"""Thread pools with task priorities and a fixed number of torch threads for each worker."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, partial
from queue import PriorityQueue
from typing import Any

_CONVERSION_LOCK = threading.Lock()


class Priority(IntEnum):
    """The order in which a pool starts its queued tasks."""

    HIGH = 0
    NORMAL = 1
    LOW = 2


@dataclass(frozen=True, order=True)
class _QueuedTask:
    priority: Priority
    sequence_number: int
    function: Callable[[], Any] = field(compare=False)
    future: Future[Any] = field(compare=False)


class WorkerPool:
    """Threads that take tasks from one queue, by priority and then in order of submission.

    Args:
        name: Prefix of the threads' names.
        worker_count: Number of tasks that run at once.
        torch_thread_count: Number of intra-op threads that torch uses in each worker. None keeps
            the process's number, and does not import torch.
    """

    def __init__(
        self, name: str, worker_count: int = 1, torch_thread_count: int | None = None
    ) -> None:
        self.worker_count = worker_count
        self.pending_futures: list[Future[Any]] = []
        """The futures of the queued and running tasks, in order of submission."""
        self._threads = ThreadPoolExecutor(worker_count, name)
        self._queue: PriorityQueue[_QueuedTask] = PriorityQueue()
        self._sequence_numbers = itertools.count()
        if torch_thread_count is not None:
            self._set_torch_thread_count(torch_thread_count)

    def submit[Result](
        self, function: Callable[..., Result], *arguments: Any, priority: Priority = Priority.LOW
    ) -> Future[Result]:
        """Queue the call `function(*arguments)` and return its future."""
        future: Future[Result] = Future()
        self._threads.submit(self._run_next_task)
        self.pending_futures.append(future)
        future.add_done_callback(self.pending_futures.remove)
        call = partial(function, *arguments)
        self._queue.put(_QueuedTask(priority, next(self._sequence_numbers), call, future))
        return future

    def _set_torch_thread_count(self, thread_count: int) -> None:
        import torch

        # Cache the default now. A worker that asked first would report its own, lower count.
        get_default_thread_count()
        caller_thread_count = torch.get_num_threads()
        all_started = threading.Barrier(self.worker_count)

        def configure_worker(_: int) -> None:
            torch.get_num_threads()  # A thread's first call resets its count to the process's.
            torch.set_num_threads(thread_count)
            all_started.wait()

        list(self._threads.map(configure_worker, range(self.worker_count)))
        # The count is per thread, but new threads inherit the value that was set last.
        torch.set_num_threads(caller_thread_count)

    def _run_next_task(self) -> None:
        task = self._queue.get()
        if task.future.set_running_or_notify_cancel():
            try:
                task.future.set_result(task.function())
            except BaseException as error:
                task.future.set_exception(error)


@cache
def get_default_thread_count() -> int:
    """Return torch's intra-op thread count, as it was before any pool changed it."""
    import torch

    return torch.get_num_threads()


def run_in_new_thread[Result](function: Callable[[], Result]) -> Result:
    """Call `function` in a temporary thread, so that its thread-local settings do not persist."""
    return WorkerPool("temporary").submit(function).result()


def run_conversion(convert: Callable[[], object]) -> None:
    """Run a model's conversion to int8 with one torch thread, and one conversion at a time.

    The thread count would change the rounding of the converted weights, and each conversion
    temporarily needs about a gigabyte of memory.
    """
    import torch

    with _CONVERSION_LOCK:
        if torch.get_num_threads() == 1:
            convert()
        else:
            WorkerPool("conversion", torch_thread_count=1).submit(convert).result()

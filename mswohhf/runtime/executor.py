"""The executor, which owns the worker threads and decides where and when each stage runs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError
from mswohhf.runtime.batching import batch_by_length, is_within_padding_budget, restore_order
from mswohhf.runtime.lazy import Lazy
from mswohhf.runtime.scheduler import DynamicBatcher, TaskGroup
from mswohhf.runtime.workers import Priority, WorkerPool, get_default_thread_count

# Two models finish sooner concurrently than consecutively, since much of a small model's
# computation cannot be divided among threads.
_MAX_MODEL_WORKERS = 2
# Only part of loading holds the GIL, so three models load concurrently.
_LOADING_WORKERS = 3
# Enough to keep the model workers busy, and to fill a batch on a GPU.
_MAX_CONCURRENT_INPUTS = 9


@dataclass(frozen=True)
class ThreadAllocation:
    """The division of the CPU threads among the model workers."""

    worker_count: int
    threads_per_worker: int

    @property
    def total_thread_count(self) -> int:
        return self.worker_count * self.threads_per_worker


@dataclass(frozen=True)
class _StartedGroup[Input, Result]:
    inputs: list[Input]
    task_groups: list[TaskGroup]
    results: Iterator[Result | InputError]


class Executor:
    """The worker pools on which models load and run. Each pool starts on first use.

    Call `get_executor` to obtain one, so that analyzers share their workers.

    Args:
        thread_count: CPU threads to divide among the model workers. None uses torch's default.
    """

    def __init__(self, thread_count: int | None = None) -> None:
        self._thread_count = thread_count
        self.model_pool = Lazy(self._create_model_pool)
        # With more torch threads, each of this worker's small operations would leave a thread
        # spinning on a core that a model needs.
        self.python_pool = Lazy(lambda: WorkerPool("python", torch_thread_count=1))
        self.loading_pool = Lazy(
            lambda: WorkerPool("loading", _LOADING_WORKERS, torch_thread_count=1)
        )

    @property
    def allocation(self) -> ThreadAllocation:
        """The number of model workers and of threads for each. Reading it may import torch."""
        thread_count = self._thread_count or get_default_thread_count()
        worker_count = min(_MAX_MODEL_WORKERS, thread_count)
        return ThreadAllocation(worker_count, thread_count // worker_count)

    def create_task_group(self, batchers: dict[object, DynamicBatcher] | None = None) -> TaskGroup:
        """Create an empty task group. Groups with the same `batchers` share batches."""
        return TaskGroup(self.model_pool, self.python_pool, {} if batchers is None else batchers)

    def preload_models(self, *models: Lazy[Any]) -> None:
        """Start to load `models` in the background, in order.

        A caller that needs one of them waits for it, and receives any error from loading it.
        """
        for model in models:
            if not model.is_preload_queued:
                model.is_preload_queued = True
                self.loading_pool().submit(model)

    def map_parallel[Input, Result](
        self, function: Callable[[Input], Result], inputs: Sequence[Input]
    ) -> list[Result]:
        """Apply `function` to each input on the model workers, ahead of their queued tasks.

        A single input runs in the calling thread, which has all of the cores.
        """
        if len(inputs) == 1:
            return [function(*inputs)]
        with self.create_task_group() as tasks:
            return [*tasks.map_tasks(function, inputs, Priority.HIGH)]

    def map_in_batches[Row, Result](
        self,
        function: Callable[[list[Row]], Sequence[Result]],
        rows: Sequence[Row],
        lengths: Sequence[int],
    ) -> list[Result]:
        """Apply a text model to batches of rows of similar length, in parallel.

        Args:
            function: Returns one result for each row of a batch.
            rows: The inputs, in any order.
            lengths: The token count of each row.

        Returns:
            One result for each row, in the order of `rows`.
        """
        batches = batch_by_length(lengths, is_within_padding_budget)
        results = self.map_parallel(function, [[rows[i] for i in batch] for batch in batches])
        return restore_order(batches, results)

    def map_groups[Input, Result](
        self, function: Callable[[Input, TaskGroup], Result], groups: Iterable[list[Input]]
    ) -> Iterator[tuple[list[Input], list[Result | InputError]]]:
        """Apply `function` to each group's inputs concurrently, one group ahead of the caller.

        Closing the iterator cancels the tasks that have not started.

        Args:
            function: Processes one input, and submits its tasks to the given task group.
            groups: The inputs. They are read lazily.

        Yields:
            Each group with its results. An `InputError` is the result of the input that raised it.
        """
        input_threads = ThreadPoolExecutor(_MAX_CONCURRENT_INPUTS, "input")
        batchers: dict[object, DynamicBatcher] = {}
        started: deque[_StartedGroup[Input, Result]] = deque()

        def process_input(value: Input, tasks: TaskGroup) -> Result | InputError:
            try:
                with tasks:
                    return function(value, tasks)
            except InputError as error:
                return error

        try:
            for inputs in chain(groups, [[]]):
                task_groups = [self.create_task_group(batchers) for _ in inputs]
                # A single input, such as a long clip, runs lazily in the calling thread, which is
                # the one that receives Ctrl+C.
                map_inputs = input_threads.map if len(inputs) > 1 else map
                results = map_inputs(process_input, inputs, task_groups)
                started.append(_StartedGroup(inputs, task_groups, results))
                if len(started) > 1:
                    yield started[0].inputs, list(started[0].results)
                    started.popleft()
        finally:
            for group in started:
                for tasks in group.task_groups:
                    tasks.cancel()
            input_threads.shutdown(cancel_futures=True)

    def _create_model_pool(self) -> WorkerPool:
        allocation = self.allocation
        return WorkerPool("model", allocation.worker_count, allocation.threads_per_worker)


_executors: dict[int | None, Executor] = {}


def get_executor(config: RuntimeConfig) -> Executor:
    """Return the executor for `config.thread_count`, without importing torch or starting a thread.

    All callers with the same count share one executor, so that several analyzers in a process do
    not oversubscribe the cores.
    """
    # `setdefault` is atomic, whereas `functools.cache` can give concurrent callers two instances.
    return _executors.setdefault(config.thread_count, Executor(config.thread_count))

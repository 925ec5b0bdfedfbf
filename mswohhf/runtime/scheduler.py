"""The tasks of one input: their priorities, their batching with other inputs, and cancellation."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Self

from mswohhf.runtime.workers import Priority, WorkerPool


class TaskGroup:
    """The tasks of one input, which are cancelled together.

    Tasks are queued when they are submitted, and reading a result blocks until it is ready. As a
    context manager, the group cancels its remaining tasks if the block raises.

    Args:
        get_model_pool: Returns the pool that runs the models.
        get_python_pool: Returns the pool for tasks that mostly hold the GIL.
        batchers: The batcher of each function. Groups that share this dictionary share batches.
    """

    def __init__(
        self,
        get_model_pool: Callable[[], WorkerPool],
        get_python_pool: Callable[[], WorkerPool],
        batchers: dict[object, DynamicBatcher],
    ) -> None:
        self._get_model_pool, self._get_python_pool = get_model_pool, get_python_pool
        self._batchers = batchers
        self._futures: list[Future[Any]] = []
        self._is_cancelled = False

    def map_tasks[Input, Result](
        self,
        function: Callable[[Input], Result],
        inputs: Iterable[Input],
        priority: Priority | None = None,
    ) -> Iterator[Result]:
        """Queue `function` for every input on the model workers, and iterate over the results.

        Without a `priority`, the first task precedes the later tasks of every other stage.
        """
        submit = self._get_model_pool().submit
        return self._iterate_results(
            submit(function, value, priority=_get_priority(index) if priority is None else priority)
            for index, value in enumerate(inputs)
        )

    def map_batched[Input, Result](
        self,
        function: Callable[[list[Input]], list[Result]],
        inputs: Iterable[Input],
        batch_size: int,
    ) -> Iterator[Result]:
        """Queue `function` for batches of `inputs`, and iterate over the results.

        A batch may include the queued inputs of other groups with an equal `function`, such as the
        same method of the same model.
        """
        batcher = self._batchers.setdefault(
            function, DynamicBatcher(function, batch_size, self._get_model_pool())
        )
        return self._iterate_results(
            batcher.submit(value, _get_priority(index)) for index, value in enumerate(inputs)
        )

    def map_stream[Result](
        self, function: Callable[..., Result], *streams: Iterable[Any]
    ) -> Iterator[Result]:
        """Apply `function` lazily to the results of earlier stages, ahead of their queued tasks."""
        for arguments in zip(*streams, strict=True):
            future = self._get_model_pool().submit(function, *arguments, priority=Priority.HIGH)
            yield self._register(future).result()

    def submit_task[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Callable[[], Result]:
        """Queue one call on the model workers, and return a function that waits for its result."""
        future = self._get_model_pool().submit(function, *arguments, priority=Priority.NORMAL)
        return self._register(future).result

    def submit_python_task[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Callable[[], Result]:
        """Queue one call on the Python worker, and return a function that waits for its result."""
        return self._register(self._get_python_pool().submit(function, *arguments)).result

    def cancel(self) -> None:
        """Cancel the tasks that have not started, and any that are submitted later."""
        self._is_cancelled = True
        for future in self._futures:
            future.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            self.cancel()

    def _iterate_results[Result](self, futures: Iterable[Future[Result]]) -> Iterator[Result]:
        return (future.result() for future in [*map(self._register, futures)])

    def _register[Result](self, future: Future[Result]) -> Future[Result]:
        self._futures.append(future)
        if self._is_cancelled:
            future.cancel()
        return future


def _get_priority(task_index: int) -> Priority:
    """Start every stage before continuing any, so that none is left to run alone at the end."""
    return Priority.LOW if task_index else Priority.NORMAL


class DynamicBatcher:
    """Collects inputs into batches as a pool's workers dequeue them.

    A batch runs as soon as it is full or no further input is queued, so no worker waits for one.
    """

    def __init__(
        self, function: Callable[[list[Any]], list[Any]], batch_size: int, pool: WorkerPool
    ) -> None:
        self._function, self._batch_size, self._pool = function, batch_size, pool
        self._batch: dict[Future[Any], Any] = {}
        self._queued_count = 0
        self._lock = threading.Lock()

    def submit(self, value: object, priority: Priority) -> Future[Any]:
        """Queue one input and return the future of its result."""
        future: Future[Any] = Future()
        with self._lock:
            self._pool.submit(self._add_to_batch, value, future, priority=priority)
            self._queued_count += 1
        return future

    def _add_to_batch(self, value: object, future: Future[Any]) -> None:
        with self._lock:
            self._queued_count -= 1
            if future.set_running_or_notify_cancel():
                self._batch[future] = value
            if self._queued_count and len(self._batch) < self._batch_size:
                return
            batch, self._batch = self._batch, {}
        if not batch:
            return
        try:
            results = [*zip(batch, self._function([*batch.values()]), strict=True)]
            for batch_future, result in results:
                batch_future.set_result(result)
        except Exception as error:
            for batch_future in batch:
                batch_future.set_exception(error)

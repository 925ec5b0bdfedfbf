"""Every task runs once and in priority order, and an error reaches the caller that waits for it."""

import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from polling import wait_until

from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import InputError
from mswohhf.runtime.executor import Executor, ThreadAllocation, get_executor
from mswohhf.runtime.workers import WorkerPool

TIMEOUT_SECONDS = 20


@pytest.fixture(scope="module")
def executor():
    return Executor()


@contextmanager
def block_workers(executor):
    """Hold the tasks submitted in the block. After it, one worker runs them, in order.

    Yields an event that releases the other workers.
    """
    pool = executor.model_pool()
    release_first, release_others = threading.Event(), threading.Event()
    all_blocked = threading.Barrier(pool.worker_count + 1)

    def block(event):
        all_blocked.wait()
        event.wait(TIMEOUT_SECONDS)

    for index in range(pool.worker_count):
        pool.submit(block, release_others if index else release_first)
    all_blocked.wait()
    yield release_others
    release_first.set()


def test_pools_limit_their_own_torch_threads_only(executor):
    thread_count = torch.get_num_threads()
    assert WorkerPool("new", 2, torch_thread_count=1).submit(torch.get_num_threads).result() == 1
    assert executor.model_pool().submit(torch.get_num_threads).result() == max(1, thread_count // 2)
    assert executor.python_pool().submit(torch.get_num_threads).result() == 1
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(torch.get_num_threads).result() == thread_count
    assert torch.get_num_threads() == thread_count


def test_configs_with_the_same_thread_count_share_an_executor():
    assert get_executor(RuntimeConfig()) is get_executor(RuntimeConfig("cpu", class_mode=True))
    assert get_executor(RuntimeConfig(thread_count=7)).allocation == ThreadAllocation(2, 3)
    assert get_executor(RuntimeConfig(thread_count=1)).allocation == ThreadAllocation(1, 1)


@pytest.mark.slow
def test_the_default_allocation_does_not_depend_on_the_thread_that_reads_it():
    script = (
        "import torch; from mswohhf.runtime.executor import Executor;"
        "torch.set_num_threads(6); executor = Executor();"
        "print(executor.loading_pool().submit(lambda: executor.allocation).result())"
    )

    output = subprocess.check_output([sys.executable, "-c", script], text=True)

    assert output.strip() == repr(ThreadAllocation(2, 3))


def test_high_priority_tasks_run_first_and_every_stage_starts_before_any_continues(executor):
    order, tasks, pool = [], executor.create_task_group(), executor.model_pool()
    with ThreadPoolExecutor(1) as caller, block_workers(executor) as release:
        stages = [tasks.map_tasks(order.append, inputs) for inputs in (["a1", "a2"], ["b1", "b2"])]
        caller.submit(executor.map_parallel, order.append, ["u1", "u2"])
        wait_until(lambda: len(pool.pending_futures) >= pool.worker_count + 6)
    assert [len([*stage]) for stage in stages] == [2, 2]
    release.set()
    assert order == ["u1", "u2", "a1", "b1", "a2", "b2"]


@given(st.lists(st.integers(), max_size=30), st.integers(1, 8))
def test_every_input_of_a_batch_gets_its_own_result(executor, inputs, batch_size):
    def append_suffix(batch):
        return [f"{value}!" for value in batch]

    results = executor.create_task_group().map_batched(append_suffix, inputs, batch_size)

    assert [*results] == [f"{value}!" for value in inputs]


def test_task_groups_share_batches_and_none_waits_for_a_cancelled_input(executor):
    def repeat_batch(batch):
        return [batch] * len(batch)

    batchers = {}
    groups = [executor.create_task_group(batchers) for _ in range(5)]
    with block_workers(executor) as release:
        results = [group.map_batched(repeat_batch, [n], 2) for n, group in enumerate(groups)]
        groups[1].cancel()
        groups[4].cancel()
    assert [next(results[index]) for index in (0, 2, 3)] == [[0, 2], [0, 2], [3]]
    release.set()


@pytest.mark.parametrize(("value", "error"), [("no number", TypeError), (0, ZeroDivisionError)])
def test_an_error_reaches_the_caller_and_later_tasks_still_run(executor, value, error):
    def invert_values(batch):
        return [1 / denominator for denominator in batch]

    tasks = executor.create_task_group()
    with pytest.raises(error):
        next(tasks.map_batched(invert_values, [value], 3))
    assert next(tasks.map_batched(invert_values, [4], 3)) == 0.25


def test_an_input_error_cancels_the_tasks_of_that_input_only(executor):
    completed = []

    def process_input(name, tasks):
        results = tasks.map_tasks(completed.append, [name] * 3)
        if name == "bad":
            raise InputError("rejected")
        return results

    with block_workers(executor) as release:
        ((group, (before, error, after)),) = executor.map_groups(process_input, [["a", "bad", "b"]])
    assert (group, str(error), len([*before, *after])) == (["a", "bad", "b"], "rejected", 6)
    release.set()
    assert sorted(completed) == [*"aaabbb"]


def test_one_group_starts_ahead_and_is_cancelled_if_the_iterator_is_closed(executor):
    started = {}

    def process_input(number, tasks):
        started[number] = tasks.submit_task(int, number)

    with block_workers(executor) as release:
        results = executor.map_groups(process_input, ([n, n + 1] for n in range(0, 20, 2)))
        assert next(results)[0] == [0, 1]
        wait_until(lambda: len(started) >= 4)
        results.close()
    release.set()
    assert sorted(started) == [0, 1, 2, 3]
    with pytest.raises(CancelledError):
        started[3]()


def test_rows_of_similar_length_share_a_batch_and_results_keep_their_order(executor):
    rows = ["a" * 50, "b", "c" * 49, "dd"]

    results = executor.map_in_batches(
        lambda batch: [(row[0], len(batch)) for row in batch], rows, [*map(len, rows)]
    )

    assert results == [("a", 2), ("b", 2), ("c", 2), ("d", 2)]

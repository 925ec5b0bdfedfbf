"""The time slicing of the app's jobs."""

import threading

from polling import wait_until

from mswohhf.runtime.workers import WorkerPool
from mswohhf.ui.job_queue import TimeSlicedJob


def test_a_long_job_yields_to_a_later_job(monkeypatch):
    monkeypatch.setattr("mswohhf.ui.job_queue._TIME_SLICE_SECONDS", 0)
    monkeypatch.setattr("mswohhf.ui.job_queue._POLL_TIMEOUT_SECONDS", 0.05)
    step_order, release_event, queue = [], threading.Event(), WorkerPool("test")
    long_job, short_job, abandoned_job = (
        TimeSlicedJob(map(step_order.append, steps), len(steps), queue)
        for steps in ("aaa", "b", "c")
    )
    queue.submit(release_event.wait, 20)
    assert [job.advance() for job in (long_job, abandoned_job, short_job)] == [False] * 3
    assert short_job.count_jobs_ahead() == 3
    abandoned_job.leave_queue()
    assert short_job.count_jobs_ahead() == 2

    release_event.set()
    wait_until(lambda: all([long_job.advance(), short_job.advance()]))
    assert step_order == [*"abaa"]

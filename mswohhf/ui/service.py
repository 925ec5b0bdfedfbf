"""The server's `Analyzer`, its background warm-up, and the queues that run sessions' jobs on it."""

import gc
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from time import monotonic
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import MswohhfError, ResourceUnavailableError
from mswohhf.core.segment import RecognizerName
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.runtime.downloads import TEXT_MODELS
from mswohhf.runtime.lazy import GC_THRESHOLD, Lazy
from mswohhf.runtime.progress import get_active_downloads
from mswohhf.runtime.workers import WorkerPool
from mswohhf.ui.examples import get_examples
from mswohhf.ui.job_queue import JobKey, TimeSlicedJob
from mswohhf.ui.session_state import get_session_state

_MAX_CACHED_JOBS, _MAX_CACHED_JOBS_IN_CLASS = 16, 8
_REDRAW_SECONDS_PER_JOB_AHEAD = 0.25
_TEXT_MODEL_NAMES = {model.name for model in TEXT_MODELS.values()}
_WARM_UP_DELAY_SECONDS = 1.5

clip_queue = WorkerPool("clips")
"""Runs the jobs that need the speech models."""
text_queue = WorkerPool("text")
"""Runs typed text and revisions, which therefore never wait for the speech models."""

_default_analyzer = Lazy(lambda: Analyzer(RuntimeConfig.from_environment().app_checkpoint))
_get_other_analyzer = lru_cache(maxsize=1)(Analyzer)


@dataclass(frozen=True)
class _Progress:
    text: str
    fraction: float | None = None


def get_analyzer(checkpoint: str | None = None) -> Analyzer:
    """Return the analyzer of `checkpoint`, or by default the server's. One other is cached."""
    default = _default_analyzer()
    is_default = checkpoint in (None, default.checkpoint.name)
    return default if is_default else _get_other_analyzer(checkpoint)


def _queue_warm_up(asr: RecognizerName) -> Callable[[], bool]:
    """Queue an example, which loads the models, and return a test for its completion."""
    gc.set_threshold(GC_THRESHOLD)
    clip_path = next(example.path for example in get_examples() if example.asr == asr)
    return clip_queue.submit(lambda: _default_analyzer().analyze(clip_path, asr=asr)).done


_warm_ups = {asr: Lazy(partial(_queue_warm_up, asr)) for asr in ("whisper", "wav2vec2")}


@cache
def schedule_warmup(asr: RecognizerName = "whisper") -> None:
    """Load the models after a delay, so that this does not slow the first page's rendering."""
    timer = threading.Timer(_WARM_UP_DELAY_SECONDS, _warm_ups[asr])
    timer.daemon = True
    timer.start()


def list_builtin_recognizers() -> dict[RecognizerName, str]:
    """Return the title of each built-in recognizer that is available."""
    return {name: plugin.title for name, plugin in RECOGNIZERS.items() if plugin.is_ready()}


def list_session_recognizers() -> dict[RecognizerName, str]:
    """Return the titles of the built-in recognizers, and of this session's custom one."""
    custom_recognizer = get_session_state().custom_recognizer
    return list_builtin_recognizers() | (
        {custom_recognizer: "Your model"} if custom_recognizer else {}
    )


def run_blocking_job[Result](
    job: Callable[[Analyzer], Result], checkpoint: str | None = None
) -> Result:
    """Run a short job and wait for its result. It is for downloads, which run outside any page."""
    return text_queue.submit(job, get_analyzer(checkpoint)).result()


def start_background_job[Result](job: Callable[[Analyzer], Result]) -> TimeSlicedJob[Result]:
    """Create a job in the clip queue, for a page that advances it and draws its own progress."""
    return TimeSlicedJob(map(job, [_default_analyzer()]), 1, clip_queue)


def run_job_with_progress[Result](
    key: JobKey,
    job: Callable[[Analyzer], Iterable[Result]],
    result_count: int,
    label: str,
    *,
    requires_audio: bool,
    checkpoint: str | None = None,
    draw_results: Callable[[list[Result]], object] | None = None,
) -> list[Result]:
    """Run a job once for this session and `key`, and show its progress until it finishes.

    Args:
        key: Identifies the job in the session's cache.
        job: Yields the results. Other sessions' jobs may run between them.
        result_count: The maximum number of results.
        label: The progress text, such as "Scoring".
        requires_audio: Whether the job needs the speech models.
        checkpoint: The checkpoint of the analyzer that `job` receives. None is the server's.
        draw_results: Draws the results so far, in place of the progress text.
    """

    def iterate_results() -> Iterator[Result]:
        yield from job(get_analyzer(checkpoint))

    state = get_session_state()
    jobs: dict[JobKey, TimeSlicedJob[Result]] = state.jobs
    queue = clip_queue if requires_audio else text_queue
    current_job = jobs[key] = (
        jobs.pop(key) if key in jobs else TimeSlicedJob(iterate_results(), result_count, queue)
    )
    is_class_mode = RuntimeConfig.from_environment().class_mode
    max_job_count = _MAX_CACHED_JOBS_IN_CLASS if is_class_mode else _MAX_CACHED_JOBS
    evicted_keys = [*jobs][:-max_job_count]
    state.discard_jobs(lambda job_key: job_key in evicted_keys)
    # Created on every run, so that the elements below keep their positions.
    placeholder = st.empty()
    if current_job.is_finished:
        return current_job.results

    # A session has one entry in the queues, however fast its user clicks.
    for other_job in [*jobs.values()]:
        if other_job is not current_job:
            other_job.leave_queue()
    try:
        drawn_progress, drawn_time = None, 0.0
        while not current_job.advance():
            get_session_state()  # Streamlit interrupts a run for a click only at such an access.
            # Each change makes the browser redraw, and a class's browsers may share the server's
            # cores.
            redraw_interval = _REDRAW_SECONDS_PER_JOB_AHEAD * current_job.count_jobs_ahead()
            progress = _get_progress(label, current_job, requires_audio)
            if progress != drawn_progress and monotonic() > drawn_time + redraw_interval:
                drawn_progress, drawn_time = progress, monotonic()
                if draw_results and current_job.results and not current_job.count_jobs_ahead():
                    placeholder.empty()
                    draw_results([*current_job.results])
                else:
                    _draw_progress(placeholder, progress)
    except MswohhfError as error:
        if isinstance(error, ResourceUnavailableError):
            jobs.pop(key, None)  # The next run retries, since the network may be back.
        placeholder.empty()
        raise
    placeholder.empty()
    return current_job.results


def _get_progress(label: str, job: TimeSlicedJob[Any], requires_audio: bool) -> _Progress:
    done_count, total_count = len(job.results), job.result_count
    if ahead_count := job.count_jobs_ahead():
        label = f"Waiting: you are number {ahead_count + 1} in the queue"
    downloads = {
        name: fraction
        for name, fraction in get_active_downloads().items()
        if requires_audio or name in _TEXT_MODEL_NAMES
    }
    if downloads:
        name = min(downloads, key=downloads.__getitem__)
        return _Progress(f"Downloading `{name}`. This happens once.", round(downloads[name], 2))
    if requires_audio and not done_count:
        is_warmed_up = _warm_ups["whisper"]()
        if not is_warmed_up():
            return _Progress("Loading the models")
    if total_count > 1:
        return _Progress(f"{label}: {done_count} of {total_count} done", done_count / total_count)
    return _Progress(label)


def _draw_progress(placeholder: DeltaGenerator, progress: _Progress) -> None:
    if progress.fraction is None:
        placeholder.markdown(f":material/hourglass_top: {progress.text}…")
    else:
        placeholder.progress(progress.fraction, progress.text)

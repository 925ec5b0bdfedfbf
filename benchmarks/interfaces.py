"""Times the speed benchmark's workloads through Python, the command line and the app.

For short and whole videos, a timing is the mean for one file.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from app_server import open_browser, serve_app
from playwright.sync_api import Browser, Page, expect
from timing import StageTimer, Timings, measure_command, measure_mean_seconds, measure_seconds
from workloads import (
    AUDIO_ONLY,
    DIRECTORY,
    SHORT_VIDEO,
    SHORT_VIDEO_PARAKEET,
    TABLE,
    WHOLE_VIDEO,
    Workloads,
)

from mswohhf import Analysis, Analyzer, Revision, gather
from mswohhf.asr.whisper_decoder import WhisperDecoder
from mswohhf.asr.whisper_encoder import WhisperEncoder
from mswohhf.correction.methods.listening import ListeningCorrection
from mswohhf.features.audio import AudioFeatureExtractor
from mswohhf.features.face import FaceFeatureExtractor
from mswohhf.media.degradation import prepare_clip
from mswohhf.pipeline import input_stages, runner
from mswohhf.pipeline.scorer import Scorer

# The keys of the timings that are not workloads.
REVISION = "revision"
HELP = "help"
FIRST_PAGE = "first page"
FIRST_SCORE = "first score"

_STAGES: dict[str, tuple[object, Callable[..., Any]]] = {
    "decoding": (runner, prepare_clip),
    "speech detection": (runner, input_stages.detect_speech),
    "whisper's encoder": (WhisperEncoder, WhisperEncoder.encode),
    "whisper's decoder": (WhisperDecoder, WhisperDecoder.decode),
    "parakeet and prosody": (AudioFeatureExtractor, AudioFeatureExtractor.encode_audio),
    "face": (FaceFeatureExtractor, FaceFeatureExtractor.extract_from_video),
    "correction": (ListeningCorrection, ListeningCorrection.generate_proposal),
    "network": (Scorer, Scorer.score_segments),
}
"""Each stage's function, after the module or class through which the pipeline calls it."""

_TIMEOUT_MS = 900_000
_IDLE_BEFORE_UPLOAD_MS = 500
_CLIP_RESULT_SELECTOR = "body:has(.sentiment-label) [data-test-script-state=notRunning] .banner"
_RUN_RESULT_SELECTOR = ".row-count"
_HAS_TEXT_SCRIPT = """([selector, text]) =>
    [...document.querySelectorAll(selector)].some(element => element.textContent.includes(text))"""


def measure_python_api(
    workloads: Workloads, clips: Sequence[Path], device: str
) -> tuple[Timings, Timings]:
    """Time the workloads through `Analyzer`, with the models loaded.

    Args:
        workloads: The inputs.
        clips: The clips to time one at a time, a subset of `workloads.clips`.
        device: The device of the analyzers.

    Returns:
        The seconds of each workload and of `REVISION`, and those of each stage for a short video.
    """

    def create_analyzer() -> Analyzer:
        """Create a warm analyzer for one workload, since the corrector caches phrases."""
        analyzer = Analyzer(device=device)
        analyzer.analyze(workloads.warmup_clip)
        return analyzer

    analyzer = create_analyzer()
    analyses: list[Analysis] = []

    def analyze_clip(clip: Path) -> None:
        analyses.append(analyzer.analyze(clip))

    def revise_text(analysis: Analysis) -> Analysis:
        return analyzer.revise(analysis, Revision(texts={0: f"{analysis.segments[0].text} today"}))

    with _instrument_stages() as timer:
        timings = {SHORT_VIDEO: measure_mean_seconds(analyze_clip, clips)}
        stage_timings = timer.compute_mean_seconds(len(clips))
    timings[REVISION] = measure_mean_seconds(revise_text, analyses)
    if workloads.whole_videos:
        timings[WHOLE_VIDEO] = measure_mean_seconds(analyzer.analyze, workloads.whole_videos)
    timings[SHORT_VIDEO_PARAKEET] = measure_mean_seconds(
        partial(create_analyzer().analyze, asr="parakeet"), clips
    )
    timings[AUDIO_ONLY] = measure_mean_seconds(
        partial(create_analyzer().analyze, modalities=("text", "audio")), clips
    )
    for name, path in ((DIRECTORY, workloads.clip_directory), (TABLE, workloads.table_path)):
        timings[name] = measure_seconds(
            partial(list, create_analyzer().analyze_many(gather([path])))
        )
    return timings, stage_timings


def measure_command_line(workloads: Workloads, clip: Path) -> tuple[Timings, dict[str, float]]:
    """Time the workloads through `mswohhf analyze`, each from a cold start.

    Args:
        workloads: The inputs.
        clip: The short video.

    Returns:
        The seconds and the peak memory in GB, of each workload and of `HELP`.
    """
    commands: dict[str, list[tuple[object, ...]]] = {
        SHORT_VIDEO: [("analyze", clip)],
        WHOLE_VIDEO: [("analyze", video) for video in workloads.whole_videos],
        DIRECTORY: [("analyze", workloads.clip_directory)],
        TABLE: [("analyze", workloads.table_path)],
        SHORT_VIDEO_PARAKEET: [("analyze", "--asr=parakeet", clip)],
        HELP: [("--help",)],
    }
    timings, peak_gigabytes = {}, {}
    for name, argument_lists in commands.items():
        if measurements := [measure_command(*arguments) for arguments in argument_lists]:
            timings[name] = fmean(measurement.seconds for measurement in measurements)
            peak_gigabytes[name] = max(measurement.peak_gigabytes for measurement in measurements)
    return timings, peak_gigabytes


def measure_app(workloads: Workloads, clips: Sequence[Path]) -> Timings:
    """Time the workloads through the app. The browser shares the server's cores.

    Args:
        workloads: The inputs.
        clips: The clips to upload one at a time, a subset of `workloads.clips`.

    Returns:
        The seconds from upload to result for each workload, and from the start of the server to
        `FIRST_PAGE` and `FIRST_SCORE`.
    """
    # The data directory must be new, or the app would reuse the rows of previously saved runs.
    with open_browser() as browser, tempfile.TemporaryDirectory() as data_home:
        page = _open_page(browser)
        start = time.perf_counter()
        with serve_app(XDG_DATA_HOME=data_home) as server:
            page.goto(server.url)
            page.get_by_text("Upload", exact=True).wait_for()
            timings = {FIRST_PAGE: time.perf_counter() - start}
            page.locator(".sentiment-label").first.wait_for()
            timings[FIRST_SCORE] = time.perf_counter() - start

            page.get_by_text("Upload", exact=True).click()
            # The first score was a stored example, so no model has loaded yet.
            _measure_clip_uploads(page, [workloads.warmup_clip])
            timings[SHORT_VIDEO] = _measure_clip_uploads(page, clips)
            if workloads.whole_videos:
                timings[WHOLE_VIDEO] = _measure_clip_uploads(page, workloads.whole_videos)

            for name, files in ((DIRECTORY, workloads.clips), (TABLE, [workloads.table_path])):
                page.close()  # Start a new session, since a reload would keep the uploads.
                page = _open_page(browser)
                page.goto(f"{server.url}/errors")
                page.locator(_RUN_RESULT_SELECTOR).wait_for()
                page.get_by_text("Your own", exact=True).click()
                page.locator(_RUN_RESULT_SELECTOR).wait_for(state="detached")
                timings[name] = _measure_upload(page, files, _RUN_RESULT_SELECTOR)
    return timings


@contextmanager
def _instrument_stages() -> Iterator[StageTimer]:
    """Patch each function of `_STAGES` to report its duration to the yielded timer."""
    timer = StageTimer()
    with ExitStack() as patches:
        for name, (owner, function) in _STAGES.items():
            timed_function = timer.measure_stage(name)(function)
            patches.enter_context(patch.object(owner, function.__name__, timed_function))
        yield timer


def _open_page(browser: Browser) -> Page:
    page = browser.new_page()
    page.set_default_timeout(_TIMEOUT_MS)
    return page


def _measure_clip_uploads(page: Page, clips: Sequence[Path]) -> float:
    return fmean(_measure_upload(page, [clip], _CLIP_RESULT_SELECTOR, clip.name) for clip in clips)


def _measure_upload(page: Page, files: list[Path], selector: str, expected_text: str = "") -> float:
    """Return the seconds from uploading `files` until `selector` contains `expected_text`."""
    page.wait_for_timeout(_IDLE_BEFORE_UPLOAD_MS)  # Keep the previous rendering out of the timing.
    expect(page.get_by_test_id("stApp")).to_have_attribute(
        "data-test-script-state", "notRunning", timeout=_TIMEOUT_MS
    )
    start = time.perf_counter()
    page.locator("input[type=file]").first.set_input_files(files)
    # A locator polls only twice a second, which would add to the measured time.
    page.wait_for_function(_HAS_TEXT_SCRIPT, arg=[selector, expected_text], polling=40)
    return time.perf_counter() - start

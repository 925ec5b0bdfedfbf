"""A load test of `mswohhf app --class`: `python benchmarks/class_load.py`.

Thirty browser sessions each upload a different clip at the same time. Every analysis must equal
that of the same clip without load. The browser shares the server's cores, so the latencies are
pessimistic. It requires Linux and Chromium.
"""

import argparse
import asyncio
import json
import operator
import re
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from app_server import serve_app
from playwright.async_api import Browser, Page, async_playwright, expect

from mswohhf import Analyzer, Degradation
from mswohhf.media.clip import read_clip
from mswohhf.media.playback import encode_wav, encode_webm
from mswohhf.ui.examples import get_examples

DEFAULT_SESSION_COUNT = 30
_TIMEOUT_MS = 600_000
_ERROR_SELECTOR = ".error-message"
# It returns the highest queue position so far once a result or an error is shown, and until then
# a falsy value. It runs in the page, since polling from Python would take a core from the server.
_POLL_RESULT_SCRIPT = """([clipName, errorSelector]) => {
    const text = document.querySelector("[data-testid=stMain]").textContent;
    const position = text.match(/number (\\d+) in the queue/)?.[1] ?? 1;
    window.maxQueuePosition = Math.max(window.maxQueuePosition ?? 1, position);
    const banner = document.querySelector("[data-test-script-state=notRunning] .banner");
    const hasResult = banner?.textContent.includes(clipName);
    return (hasResult || document.querySelector(errorSelector)) && window.maxQueuePosition;
}"""


class UploadMeasurement(NamedTuple):
    """What one session observed between its upload and its result."""

    latency_seconds: float
    max_queue_position: int


def write_distinct_clips(directory: Path, clip_count: int) -> list[Path]:
    """Write the examples at different SNRs, so that no two sessions upload the same content."""
    examples, paths = get_examples(), []
    for index in range(clip_count):
        clip = read_clip(examples[index % len(examples)].path)
        waveform = Degradation(snr_db=25 + index).apply(clip).waveform
        if clip.has_video:
            path = directory / f"session-{index}.webm"
            path.write_bytes(encode_webm(waveform, clip.iter_images(12)))
        else:
            path = directory / f"session-{index}.wav"
            path.write_bytes(encode_wav(waveform))
        paths.append(path)
    return paths


async def open_upload_page(browser: Browser, url: str) -> Page:
    """Start a new session, and navigate to its file input."""
    context = await browser.new_context()
    page = await context.new_page()
    page.set_default_timeout(_TIMEOUT_MS)
    await page.goto(url)
    await page.locator(".sentiment-label").wait_for()
    await page.get_by_text("Upload", exact=True).click()
    await page.locator("input[type=file]").wait_for(state="attached")
    return page


async def upload_clip(page: Page, clip: Path) -> UploadMeasurement:
    """Upload `clip` and wait for its result. Exit if the app shows an error."""
    start = time.monotonic()
    await page.locator("input[type=file]").set_input_files(clip)
    handle = await page.wait_for_function(
        _POLL_RESULT_SCRIPT, arg=[clip.name, _ERROR_SELECTOR], polling=250
    )
    max_queue_position = await handle.json_value()
    latency_seconds = time.monotonic() - start
    error = page.locator(_ERROR_SELECTOR)
    if await error.count():
        raise SystemExit(f"{clip.name} failed: {await error.inner_text()}")
    return UploadMeasurement(latency_seconds, max_queue_position)


async def download_analysis(page: Page) -> dict[str, Any]:
    """Download and parse the JSON of the analysis that `page` shows."""
    await expect(page.get_by_test_id("stApp")).to_have_attribute(
        "data-test-script-state", "notRunning", timeout=_TIMEOUT_MS
    )
    async with page.expect_download() as download_event:
        await page.get_by_role("button", name="JSON").click()
    download = await download_event.value
    return json.loads((await download.path()).read_bytes())


async def upload_concurrently(
    url: str, clips: Sequence[Path]
) -> tuple[list[UploadMeasurement], list[dict[str, Any]]]:
    """Upload each clip in a separate session, and return their measurements and analyses."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = [await open_upload_page(browser, url) for _ in clips]
        # The first example is stored, so one session makes the models load before timing starts.
        for recognizer in ("Parakeet", "Whisper"):
            await pages[0].get_by_text(recognizer, exact=True).click()
            await pages[0].get_by_role("heading", name=f"What {recognizer} heard").wait_for()
        measurements = await asyncio.gather(*map(upload_clip, pages, clips, strict=True))
        return measurements, [await download_analysis(page) for page in pages]


def read_peak_gigabytes(process_id: int) -> float:
    """Read the peak resident memory of a running Linux process."""
    (kibibytes,) = re.findall(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process_id}/status").read_text())
    return int(kibibytes) * 1024 / 1e9


def run_load_test(session_count: int, baseline_seconds: float | None = None) -> list[str]:
    """Run the load test, and return the lines of its report. Exit if any analysis differs.

    Args:
        session_count: The number of concurrent uploads.
        baseline_seconds: The baseline's time for one clip. If given, the longest latency is also
            reported as a multiple of it.
    """
    with tempfile.TemporaryDirectory() as directory, serve_app("--class") as server:
        clips = write_distinct_clips(Path(directory), session_count)
        analyzer = Analyzer()
        expected_analyses = [analyzer.analyze(clip).to_dict() for clip in clips]
        measurements, analyses = asyncio.run(upload_concurrently(server.url, clips))
        peak_gigabytes = read_peak_gigabytes(server.process_id)
    equal_count = sum(map(operator.eq, analyses, expected_analyses, strict=True))
    if equal_count != session_count:
        raise SystemExit(f"Only {equal_count} of {session_count} analyses equal those run alone.")
    latencies, queue_positions = zip(*measurements, strict=True)
    ratio = f", {max(latencies) / baseline_seconds:.1f} baseline clips" if baseline_seconds else ""
    return [
        f"All {session_count} visitors' analyses equal those run alone.",
        f"They waited from {min(latencies):.0f} to {max(latencies):.0f} s{ratio}.",
        f"The furthest place shown in the queue was {max(queue_positions)}.",
        f"The server's peak memory was {peak_gigabytes:.2f} GB.",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--visitors",
        type=int,
        default=DEFAULT_SESSION_COUNT,
        help="the number of concurrent sessions; default: %(default)s",
    )
    print(*run_load_test(parser.parse_args().visitors), sep="\n")

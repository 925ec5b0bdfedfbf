"""Fixtures of the browser tests, which share one server and one Chromium."""

import re

import numpy as np
import pytest
from browser import (
    CHROMIUM_FLAGS,
    CHROMIUM_PATH,
    create_tracked_page,
    run_app_server,
    wait_for_rerun,
)
from clips import write_clip
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="session")
def home_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def app_url(home_directory, chromium):
    with run_app_server(home_directory) as url:
        yield url


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def chromium(home_directory, speech_waveform, playwright):
    """A browser whose fake microphone plays `speech` and a second of silence, in a loop."""
    if not CHROMIUM_PATH:
        pytest.skip("needs Chromium on the PATH")
    microphone_path = write_clip(
        home_directory / "microphone.wav", np.pad(speech_waveform, (0, 16_000)), sample_rate=48_000
    )
    flags = [*CHROMIUM_FLAGS, f"--use-file-for-fake-audio-capture={microphone_path}"]
    return playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=flags)


@pytest.fixture
def open_page(chromium):
    """A function that opens a URL in a new session. A request to another host fails the test."""
    contexts, external_urls = [], set()

    def record_external_request(request):
        if re.match("https?://(?!localhost)", request.url):
            external_urls.add(request.url)

    def open_page(url, width=1280, height=1600, **context_options):
        viewport = {"width": width, "height": height}
        contexts.append(chromium.new_context(viewport=viewport, **context_options))
        page = create_tracked_page(contexts[-1])
        page.on("request", record_external_request)
        page.goto(url)
        expect(page.locator("h1")).to_be_visible()
        wait_for_rerun(page)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert external_urls == set()

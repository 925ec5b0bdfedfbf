"""Helpers that start the app's server and drive its pages in Chromium."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from playwright.sync_api import expect
from polling import wait_until
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from mswohhf.core.paths import BUNDLE_DIRECTORY, get_data_directory

APP_PATH = str(BUNDLE_DIRECTORY / "app.py")
CHROMIUM_PATH = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None
)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    # Without a GPU, Chromium emulates one, which nearly doubles the CPU time of a test.
    "--disable-gpu",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
SCORE_FLIP_EXAMPLE = "A fix that flips the score"
"""The title of the example whose correction changes the sign of the score."""

TIMEOUT_MS = 90_000
# Streamlit's widgets debounce their rerun requests, and some actions request no rerun at all.
_DEBOUNCE_MS = 200

expect.set_options(timeout=TIMEOUT_MS)


@dataclass
class _RerunTracker:
    """Follows a page's script runs by decoding its WebSocket frames."""

    request_count: int = 0
    is_pending: bool = False

    def attach(self, websocket):
        websocket.on("framesent", self._handle_sent_frame)
        websocket.on("framereceived", self._handle_received_frame)

    def _handle_sent_frame(self, frame):
        if BackMsg.FromString(frame).HasField("rerun_script"):
            self.request_count += 1
            self.is_pending = True

    def _handle_received_frame(self, frame):
        message = ForwardMsg.FromString(frame)
        is_interrupted = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        if message.HasField("script_finished") and not is_interrupted:
            self.is_pending = False


_rerun_trackers = WeakKeyDictionary()


def wait_for_page_events(page, condition):
    """Wait for a condition that `page`'s event handlers make true."""
    # Playwright runs the handlers only during its own calls.
    wait_until(
        condition, TIMEOUT_MS / 1000, sleep=lambda seconds: page.wait_for_timeout(seconds * 1000)
    )


def is_port_open(host, port):
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


@contextmanager
def run_app_server(home_directory, command=("streamlit", "run", APP_PATH), **environment):
    """Run `python -m` with `command` on a free port, and yield the server's URL.

    Args:
        home_directory: The server's working directory, under which it stores notes and runs.
        environment: Additional environment variables.
    """
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    arguments = [sys.executable, "-m", *command, f"--server.port={port}", "--server.headless=true"]
    directories = {
        "XDG_DATA_HOME": str(home_directory),
        "MSWOHHF_DATA": str(get_data_directory().resolve()),
    }
    environment = os.environ | directories | environment
    with subprocess.Popen(arguments, cwd=home_directory, env=environment) as server:
        try:
            wait_until(lambda: is_port_open("127.0.0.1", port), TIMEOUT_MS / 1000)
            yield f"http://localhost:{port}"
        finally:
            server.kill()


def create_tracked_page(context):
    """Create a page on which `wait_for_rerun` works.

    The DOM is not sufficient: on a busy machine, it reports that no script is running long after
    a rerun was requested.
    """
    page = context.new_page()
    tracker = _rerun_trackers[page] = _RerunTracker()
    page.on("websocket", tracker.attach)
    return page


def wait_for_rerun(page):
    """Wait until the page's script has finished, and assert that it raised no unexpected error."""
    # A timer in the page, so that it fires after the widgets' own.
    page.evaluate("delay => new Promise(resolve => setTimeout(resolve, delay))", _DEBOUNCE_MS)
    wait_for_page_events(page, lambda: not _rerun_trackers[page].is_pending)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_text("Something went wrong")).to_have_count(0, timeout=1)


def click_text(page, text):
    page.get_by_text(text, exact=True).locator("visible=true").first.click()
    wait_for_rerun(page)


def fill_textbox(page, label, text):
    textbox = page.get_by_role("textbox", name=label)
    textbox.fill(text)
    textbox.press("Enter")
    wait_for_rerun(page)


def select_option(page, label, option):
    combobox = page.get_by_role("combobox", name=label)
    # A scroll event closes the list, and the browser dispatches it only with the next frame.
    combobox.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    combobox.click()
    page.get_by_role("option", name=option).first.click()
    wait_for_rerun(page)


def build_file_payload(name, content):
    """Build an in-memory file for `upload_files`, from bytes or text."""
    content = content if isinstance(content, bytes) else content.encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def upload_files(page, *files):
    """Upload paths or payloads to the page's first uploader, and wait for the rerun."""
    tracker = _rerun_trackers[page]
    request_count = tracker.request_count
    page.locator("input[type=file]").first.set_input_files(files)
    wait_for_page_events(page, lambda: tracker.request_count > request_count)
    wait_for_rerun(page)


def download_file(page, label):
    """Click the download button `label`, and return the file's path."""
    with page.expect_download() as download:
        page.get_by_role("button", name=label).locator("visible=true").first.click()
    return download.value.path()


def locate_figure(page, key):
    return page.locator(f"[class*=st-key-{key}] .js-plotly-plot").first


def get_trace_values(page, key, attribute):
    """Return `attribute` of each trace of the figure `key`, as the browser has decoded it."""
    expect(locate_figure(page, key)).to_be_visible()
    return locate_figure(page, key).evaluate(
        """(plot, attribute) => plot._fullData.map(trace =>
            Array.from(trace[attribute] ?? [], value => value?.length ? [...value] : value))""",
        attribute,
    )


def get_displayed_score(page):
    return float(page.locator(".sentiment-label").first.inner_text().split()[-1])

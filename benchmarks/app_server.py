"""Starts the app, and a browser that drives it, for the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

MODEL_LOAD_TIMEOUT_MS = 600_000
_HOST = "127.0.0.1"
_POLL_INTERVAL_SECONDS = 0.05


class AppServer(NamedTuple):
    """A running app."""

    url: str
    process_id: int


@contextmanager
def serve_app(*arguments: str, **environment: str) -> Iterator[AppServer]:
    """Start `mswohhf app` on a free loopback port, and yield once it accepts connections.

    Args:
        *arguments: Additional arguments of the command.
        **environment: Additional environment variables of the server.
    """
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mswohhf", "app", *arguments, f"--server.address={_HOST}"]
    command += [f"--server.port={port}", "--server.headless=true"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        try:
            while process.poll() is None and not _is_listening(port):
                time.sleep(_POLL_INTERVAL_SECONDS)
            yield AppServer(f"http://{_HOST}:{port}", process.pid)
        finally:
            process.kill()


@contextmanager
def open_browser(*flags: str) -> Iterator[Browser]:
    """Launch the system's Chromium with additional command-line `flags`."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def wait_for_models(page: Page) -> None:
    """On the Analyze page, request a result that is not stored, so that the models must load."""
    page.get_by_text("Parakeet", exact=True).click()
    page.get_by_role("heading", name="What Parakeet heard").wait_for(timeout=MODEL_LOAD_TIMEOUT_MS)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0

"""The handler of `mswohhf app`."""

import os
import socket
import subprocess
import sys
from argparse import Namespace

from mswohhf.core.config import CLASS_LIMITS, MEGABYTE, RuntimeConfig
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.teaching.board import generate_and_print_teacher_key


def run_app(options: Namespace) -> int:
    """Start the Streamlit app. On POSIX it replaces this process."""
    command = [sys.executable, "-m", "streamlit", "run", str(BUNDLE_DIRECTORY / "app.py")]
    if options.class_mode:
        config = RuntimeConfig.from_environment()
        # The Streamlit process reads its `RuntimeConfig` from the environment.
        os.environ["MSWOHHF_CLASS"] = "1"
        os.environ["MSWOHHF_TEACHER_KEY"] = config.teacher_key or generate_and_print_teacher_key()
        command += [
            "--server.address=0.0.0.0",
            f"--server.maxUploadSize={CLASS_LIMITS.max_bytes // MEGABYTE}",
            # Without a host name to print, Streamlit requests the external IP from a web service.
            f"--browser.serverAddress={socket.gethostname()}",
        ]
    command += options.streamlit_arguments  # These come last, so that they override the above.
    if os.name == "posix":
        os.execv(sys.executable, command)
    return subprocess.call(command)

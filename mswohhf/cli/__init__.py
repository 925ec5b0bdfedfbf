"""The entry point of the `mswohhf` command: parse the arguments and dispatch to a handler."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence

from mswohhf import MswohhfError
from mswohhf.cli.options import build_parser
from mswohhf.cli.output import print_error
from mswohhf.runtime.lazy import GC_THRESHOLD
from mswohhf.runtime.progress import get_active_downloads

HANDLER_PATHS = {
    "app": "mswohhf.cli.app:run_app",
    "analyze": "mswohhf.cli.analyze:run_analyze",
    "errors": "mswohhf.cli.workbench:run_errors",
    "compare": "mswohhf.cli.workbench:run_compare",
    "report": "mswohhf.cli.workbench:run_report",
    "export": "mswohhf.cli.workbench:run_export",
    "notes": "mswohhf.cli.workbench:run_notes",
    "stress": "mswohhf.cli.teaching:run_stress",
    "live": "mswohhf.cli.teaching:run_live",
    "lesson": "mswohhf.cli.teaching:run_lesson",
    "evaluate": "mswohhf.cli.evaluate:run_evaluate",
    "reproduce": "mswohhf.cli.evaluate:run_reproduce",
    "train": "mswohhf.cli.train:run_train",
    "download": "mswohhf.cli.download:run_download",
}
"""Each command's handler as `module:function`, so that `--help` imports none of them."""

_SIGINT_EXIT_STATUS = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv[1:]`, and return its exit status."""
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(_freeze_gc_at_exit)
    options = parse_arguments(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, a pipe's encoding cannot represent every character of a transcript.
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_status = _run_handler(options)
    if get_active_downloads():
        # A normal exit would wait for the download threads. Finished files stay in the cache, and
        # the next process downloads an unfinished file again from its start.
        sys.stdout.flush()
        os._exit(exit_status)
    return exit_status


def parse_arguments(arguments: Sequence[str] | None) -> Namespace:
    """Parse a command line. Only `app` accepts unknown arguments, as `streamlit_arguments`."""
    parser = build_parser()
    options, unknown_arguments = parser.parse_known_args(arguments)
    if options.command == "app":
        options.streamlit_arguments = unknown_arguments
    elif unknown_arguments:
        parser.error(
            f"unrecognized arguments: {' '.join(unknown_arguments)}. "
            f"See `mswohhf {options.command} --help`."
        )
    return options


def load_handler(command: str) -> Callable[[Namespace], int]:
    """Import the function that runs `command` and returns its exit status."""
    return pkgutil.resolve_name(HANDLER_PATHS[command])


def _run_handler(options: Namespace) -> int:
    try:
        return load_handler(options.command)(options)
    except MswohhfError as error:
        print_error(str(error))
        return 1
    except KeyboardInterrupt:
        return _SIGINT_EXIT_STATUS
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Flushing stdout at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _freeze_gc_at_exit() -> None:
    """Skip the garbage collections at exit, which take a second and free nothing."""
    # Triton, which PyTorch's CUDA build installs, prints a long leak report unless it is collected.
    if "triton" not in sys.modules:
        gc.freeze()

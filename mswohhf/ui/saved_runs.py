"""The directory in which a session's runs are saved, and cached access to its files."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from mswohhf.core.paths import get_saved_runs_directory, write_atomically
from mswohhf.ui import layout
from mswohhf.ui.session_state import get_session_state
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_file import load

RUN_SUFFIX = ".run"
_MAX_SLUG_CHARACTERS = 40
_DIGEST_CHARACTERS = 8


def get_session_runs_directory() -> Path:
    """Return the persistent directory for a local user, or else one private to the session."""
    if layout.is_local_session():
        return get_saved_runs_directory()
    return get_session_state().temporary_directory / "runs"


def list_run_files(directory: Path) -> list[Path]:
    """List the saved runs in `directory`, most recently modified first."""
    return sorted(directory.glob(f"*{RUN_SUFFIX}"), key=lambda path: -path.stat().st_mtime)


def build_file_stem(*names: str, content: bytes) -> str:
    """Build a file stem from slugs of `names` and a short digest of `content`."""
    digest = hashlib.sha256(content).hexdigest()[:_DIGEST_CHARACTERS]
    return "-".join([*map(_slugify, names), digest])


def load_run_cached(path: Path) -> Run:
    """Load a run, titled by its name and recognizers. It is cached until the file changes."""

    def load_titled_run() -> Run:
        run = load(path)
        return replace(run, title=f"{run.name}, {' and '.join(run.settings.recognizers)}")

    return get_session_state().memoize(("run", path, path.stat().st_mtime_ns), load_titled_run)


def store_uploaded_run(file_name: str, content: bytes) -> Path:
    """Validate an uploaded run, save it in the session's directory, and return its path.

    Raises:
        InputError: If `content` is not a valid run. Nothing is saved.
    """
    stem = build_file_stem(Path(file_name).stem, content=content)
    path = get_session_runs_directory() / f"{stem}{RUN_SUFFIX}"
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
        load(temporary_path, file_name)
    return path


def _slugify(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[-_MAX_SLUG_CHARACTERS:] or "run"

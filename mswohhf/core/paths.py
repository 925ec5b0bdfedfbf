"""Locations of the data, caches and bundled files, and file hashing and atomic writes."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import UnwritablePathError

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel includes app.py, pages/, assets/, checkpoints/ and results/ inside the package.
BUNDLE_DIRECTORY = (
    PACKAGE_DIRECTORY / "bundle"
    if (PACKAGE_DIRECTORY / "bundle").is_dir()
    else PACKAGE_DIRECTORY.parent
)
CALIBRATION_CLIP_PATH = BUNDLE_DIRECTORY / "assets" / "calibration.flac"
"""Synthetic speech, for calibrating quantization and generating babble."""


def get_cache_directory() -> Path:
    """Return the directory for derived files. It is separate, so the data may be read-only."""
    return user_cache_path("mswohhf", appauthor=False)


def get_notes_path() -> Path:
    """Return the path of the notes database. It is outside the cache, which a user may clear."""
    return user_data_path("mswohhf", appauthor=False) / "notes.sqlite"


def get_saved_runs_directory() -> Path:
    """Return the directory in which the app saves runs."""
    return get_notes_path().with_name("runs")


def get_data_directory() -> Path:
    """Return the directory of corpora and downloads: `MSWOHHF_DATA`, or the cache directory."""
    return RuntimeConfig.from_environment().data_directory or get_cache_directory()


def compute_sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` if the block exits without an exception.

    The block may create either a file or a directory at that path.

    Raises:
        UnwritablePathError: The parent directory of `target` cannot be created or written.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_directory = tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-")
    except OSError as error:
        raise UnwritablePathError(
            f"{target} cannot be written ({error.strerror}). Choose another directory, or make "
            f"{target.parent} writable."
        ) from error
    with temporary_directory as directory_name:
        temporary_path = Path(directory_name, target.name)
        yield temporary_path
        # A directory at `target` is another process's completed copy. It cannot be replaced, and
        # is equivalent.
        if not target.is_dir():
            temporary_path.replace(target)

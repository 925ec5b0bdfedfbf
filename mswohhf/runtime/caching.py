"""A disk cache of derived files, which tolerates corrupt entries and a read-only directory."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from safetensors import SafetensorError

from mswohhf.core.errors import ResourceUnavailableError, UnwritablePathError
from mswohhf.core.paths import get_cache_directory, write_atomically


def load_or_create[Content](
    name: str, write: Callable[[Path], object], read: Callable[[Path], Content]
) -> Content:
    """Read a cache entry, creating it first if it is missing or corrupt.

    If the cache is not writable, the entry goes to a temporary directory that is deleted at exit.

    Args:
        name: The path of the file or directory, relative to the cache directory.
        write: Creates the entry at the given path.
        read: Loads the entry. Any exception marks an existing entry as corrupt.

    Returns:
        The result of `read`.

    Raises:
        ResourceUnavailableError: The entry cannot be written in either directory.
    """
    for get_directory in (get_cache_directory, _get_temporary_directory):
        try:
            path = get_directory() / name
            if path.exists():
                # Each library raises its own type for a truncated file, some a bare Exception.
                with suppress(Exception):
                    return read(path)
                if path.is_dir():
                    shutil.rmtree(path)
            with write_atomically(path) as temporary_path:
                write(temporary_path)
        except (OSError, SafetensorError, UnwritablePathError) as error:
            write_error = error
        else:
            return read(path)
    raise ResourceUnavailableError(
        f"{get_cache_directory() / name} cannot be created, there or in the temporary directory "
        f"({write_error}). Free some disk space, or make the cache directory writable."
    ) from write_error


@cache
def _get_temporary_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="mswohhf-cache-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)

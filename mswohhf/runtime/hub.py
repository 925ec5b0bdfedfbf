"""Downloading models from the Hugging Face Hub into the `huggingface_hub` cache."""

import errno
import glob
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path

from safetensors import SafetensorError, safe_open

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.paths import compute_sha256
from mswohhf.runtime.progress import create_progress_bar_class

_WRITE_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.ENOTDIR)
_NOT_FOUND_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_REQUEST_TIMEOUT_SECONDS = 15
# The HTTP client raises OverflowError for a timeout of over 24 days.
_MAX_TIMEOUT_SECONDS = 24 * 60 * 60
# Configuration and vocabulary files. A repository's Python files are never downloaded.
_CONFIG_PATTERN = r"[^/]+\.(json|txt|model)"
# The standard name of each weight format, and a pattern that also matches its shards, in order of
# preference. A second dot marks a duplicate, such as "model.fp32-00001-of-00002.safetensors".
_WEIGHT_PATTERNS = {
    "model.safetensors": r"model[^/.]*\.safetensors",
    "pytorch_model.bin": r"pytorch_model[^/.]*\.bin",
}


@dataclass(frozen=True)
class HubModel:
    """A Hub repository at one commit. Fetching a cached file opens no connection."""

    name: str
    """The repository ID, such as "openai/whisper-base.en"."""
    revision: str
    """A full commit hash."""
    extra_files: tuple[str, ...] = ("tokenizer.json", "tokenizer_config.json")
    """The files that the model needs in addition to its configuration and weights."""

    def fetch(self) -> Path:
        """Fetch the configuration, `extra_files` and the weights, and return their directory."""
        for file_name in ("config.json", *self.extra_files):
            self.fetch_file(file_name)
        return self.fetch_weights().parent

    def fetch_weights(self) -> Path:
        """Fetch `model.safetensors`, and return its path in the cache."""
        return self.fetch_file("model.safetensors")

    def fetch_file(self, file_name: str) -> Path:
        """Return the cached path of a file, downloading the file if it is missing or corrupt.

        Raises:
            ResourceUnavailableError: The download failed, or the cache is not writable.
        """
        from huggingface_hub import constants

        path = _get_snapshots_directory(self.name) / self.revision / file_name
        is_cached = path.exists()
        if is_cached and _is_intact(path):
            return path
        subject = f"{path} is corrupt, and" if is_cached else self.name
        try:
            return self._download_file(file_name, force_download=is_cached)
        except Exception as error:  # huggingface_hub propagates the errors of its HTTP library.
            if isinstance(error, OSError) and error.errno in _WRITE_ERRNOS:
                raise ResourceUnavailableError(
                    f"{subject} could not be saved in {constants.HF_HUB_CACHE} ({error.strerror}). "
                    "Set HF_HOME to a writable directory with free space."
                ) from error
            raise ResourceUnavailableError(
                f"{subject} could not be downloaded from huggingface.co ({_describe_error(error)})."
                " Try again later, or run `mswohhf download` while online."
            ) from error

    def _download_file(self, file_name: str, *, force_download: bool) -> Path:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

        # This setting comes from the environment, and overrides the `etag_timeout` argument.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
        # This request supplies the checksum. It also fails immediately without a network, whereas
        # `hf_hub_download` retries for over 20 s for each file.
        url = hf_hub_url(self.name, file_name, revision=self.revision)
        etag = get_hf_file_metadata(url, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT).etag or ""
        # A killed process leaves its partial file, which the library never resumes or deletes. It
        # downloads under a lock, so a file that is listed now is unused once this download ends.
        blob_directory = _get_snapshots_directory(self.name).with_name("blobs")
        partial_files = [*blob_directory.glob(f"{glob.escape(etag)}.*incomplete")]
        path = Path(
            hf_hub_download(
                self.name,
                file_name,
                revision=self.revision,
                force_download=force_download,
                tqdm_class=create_progress_bar_class(self.name),
            )
        )
        for partial_file in partial_files:
            with suppress(OSError):
                partial_file.unlink()
        # The ETag of a large file is its SHA-256. Over HTTP, the library checks only the size.
        if len(etag) == 64 and compute_sha256(path) != etag:
            path.resolve().unlink()  # The blob, if `path` is a symbolic link.
            path.unlink(missing_ok=True)
            raise ChecksumMismatchError(f"The SHA-256 of {file_name} is not {etag}.")
        return path


class ChecksumMismatchError(Exception):
    """A downloaded file does not have the SHA-256 that the Hub reports."""


def fetch_latest_snapshot(name: str, validate_config: Callable[[Path], object]) -> Path:
    """Fetch the latest revision of a model that the user names.

    Args:
        name: A repository ID.
        validate_config: Called with the snapshot directory after `config.json` is fetched. It
            raises an exception to reject the model before the weights are downloaded.

    Returns:
        The snapshot directory. If the Hub does not return the model's metadata, this is the newest
        cached snapshot that has all of its weights.

    Raises:
        ResourceUnavailableError: The model is not cached and cannot be downloaded.
    """
    from huggingface_hub import model_info

    try:
        info = model_info(name, timeout=_REQUEST_TIMEOUT_SECONDS)
    except Exception as error:  # huggingface_hub propagates the errors of its HTTP library.
        if snapshot := _find_newest_complete_snapshot(name):
            return snapshot
        raise ResourceUnavailableError(
            f"There is no directory '{name}', and {_explain_lookup_failure(error)}"
        ) from error

    def match_files(pattern: str) -> list[str]:
        file_names = (sibling.rfilename for sibling in info.siblings or ())
        return [file_name for file_name in file_names if re.fullmatch(pattern, file_name)]

    config_files = match_files(_CONFIG_PATTERN)
    if "config.json" not in config_files:
        raise ResourceUnavailableError(
            f"'{name}' has no config.json, so transformers cannot load it. "
            "Choose a model in the transformers format."
        )
    model = HubModel(name, str(info.sha))
    snapshot = model.fetch_file("config.json").parent
    validate_config(snapshot)
    weight_files: list[str] = next(filter(None, map(match_files, _WEIGHT_PATTERNS.values())), [])
    # The weights come last, so a snapshot that has all of them is complete.
    for file_name in (*config_files, *weight_files):
        model.fetch_file(file_name)
    return snapshot


def _get_http_status(error: Exception) -> int | None:
    from huggingface_hub.errors import HfHubHTTPError

    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _describe_error(error: Exception) -> str:
    status = _get_http_status(error)
    return f"HTTP {status}" if status else type(error).__name__


def _explain_lookup_failure(error: Exception) -> str:
    """Return the cause and the remedy for an error from `model_info`."""
    from huggingface_hub.errors import HFValidationError

    status, detail = _get_http_status(error), _describe_error(error)
    if status in _NOT_FOUND_STATUSES or isinstance(error, HFValidationError):
        return (
            f"huggingface.co has no public model of that name ({detail}). "
            "Check the spelling, or set HF_TOKEN if the model is private."
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return f"huggingface.co is limiting the request rate ({detail}). Try again later."
    return f"huggingface.co cannot be reached ({detail}). Check the connection, and try again."


def _get_snapshots_directory(name: str) -> Path:
    """Locate a repository's snapshots by the documented layout of the cache.

    `try_to_load_from_cache` would import the HTTP client at every start, and `scan_cache_dir` scans
    every repository.
    """
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")


def _find_newest_complete_snapshot(name: str) -> Path | None:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        return None
    snapshots = (path.parent for path in _get_snapshots_directory(name).glob("*/config.json"))
    complete_snapshots = filter(_has_all_weights, snapshots)
    return max(complete_snapshots, key=lambda snapshot: snapshot.stat().st_mtime, default=None)


def _has_all_weights(snapshot: Path) -> bool:
    """Return whether `snapshot` has a single weight file, or every shard that an index lists."""
    for file_name in _WEIGHT_PATTERNS:
        index_path, file_names = snapshot / f"{file_name}.index.json", [file_name]
        if not (snapshot / file_name).exists() and _is_intact(index_path):
            file_names = json.loads(index_path.read_bytes()).get("weight_map", {}).values()
        if file_names and all(_is_intact(snapshot / name) for name in file_names):
            return True
    return False


def _is_intact(path: Path) -> bool:
    """Return whether `path` exists and, if it is a JSON or safetensors file, can be parsed."""
    return path.exists() and _is_parsable(path, (stat := path.stat()).st_size, stat.st_mtime_ns)


@cache
def _is_parsable(path: Path, _size: int, _modification_time: int) -> bool:
    """Parse `path` once for each version of the file, because a tokenizer is slow to parse."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            with safe_open(path, "numpy"):  # This checks the file size against the header.
                pass
    except ValueError, SafetensorError:
        return False
    return True

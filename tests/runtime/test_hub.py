"""Model downloads, from a mock Hugging Face Hub on the loopback interface."""

import hashlib
import json
import math
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import HfApi, constants, file_download, try_to_load_from_cache
from safetensors.numpy import save

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.runtime import progress
from mswohhf.runtime.hub import HubModel, fetch_latest_snapshot

WEIGHTS = save({"weight": np.arange(50_000.0)})
FILES = {"config.json": json.dumps({"model_type": "toy"}).encode(), "model.safetensors": WEIGHTS}
SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
SHARDED_FILES = {
    "config.json": FILES["config.json"],
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
} | {name: save({name: np.zeros(3)}) for name in SHARDS}
MODEL = HubModel("ours/toy", "a" * 40, ())


@dataclass
class MockHub:
    """The mock server's settings, and a log of what it served."""

    files: dict[str, bytes] = field(default_factory=FILES.copy)
    revision: str = MODEL.revision
    error_status: int | None = None
    """The status of every response, if set."""
    failing_file: str | None = None
    max_response_bytes: int | None = None
    """The connection is closed after this many bytes of a body."""
    corrupts_content: bool = False
    request_count: int = 0
    downloads: list[tuple[str, int]] = field(default_factory=list)
    """The file name and byte count of each response to a GET request."""


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, file_name = self.server.hub, self.path.rpartition("/")[2]
        hub.request_count += 1
        if hub.error_status or file_name == hub.failing_file:
            self.send_error(hub.error_status or 503)
            return None
        if self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            info = {"id": MODEL.name, "sha": hub.revision, "siblings": siblings}
            content = json.dumps(info).encode()
        else:
            content = hub.files[file_name]
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(content) - offset))
        self.send_header("Content-Range", f"bytes {offset}-{len(content) - 1}/{len(content)}")
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", hub.revision)
        self.end_headers()
        return content[offset:][: hub.max_response_bytes]

    def do_GET(self):
        if (body := self.do_HEAD()) is not None:
            hub = self.server.hub
            if "/resolve/" in self.path:
                hub.downloads.append((self.path.rpartition("/")[2], len(body)))
            self.wfile.write(body[::-1] if hub.corrupts_content else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler)
    server.hub = MockHub()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(huggingface_hub, "model_info", HfApi(endpoint).model_info)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1000)
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda _: None))
    yield server.hub
    server.shutdown()
    server.server_close()


@pytest.fixture
def snapshot_without_blobs(tmp_path):
    """A cached model as release 0.1.0 wrote it: regular files, with no blobs or references."""
    snapshot = tmp_path / "cache" / "models--ours--toy" / "snapshots" / MODEL.revision
    snapshot.mkdir(parents=True)
    for file_name, content in FILES.items():
        (snapshot / file_name).write_bytes(content)
    return snapshot


def accept_config(_snapshot):
    pass


def test_a_model_is_downloaded_once_into_the_library_cache(hub):
    snapshot = MODEL.fetch()
    request_count = hub.request_count

    assert (MODEL.fetch(), hub.request_count) == (snapshot, request_count)
    cached_path = try_to_load_from_cache(MODEL.name, "model.safetensors", revision=MODEL.revision)
    assert (cached_path, MODEL.fetch_weights().read_bytes()) == (
        str(MODEL.fetch_weights()),
        WEIGHTS,
    )


def test_a_very_long_configured_timeout_does_not_fail_the_download(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)

    assert MODEL.fetch_weights().read_bytes() == WEIGHTS


def test_a_cache_without_blobs_is_usable_offline(hub, snapshot_without_blobs, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    assert (
        MODEL.fetch() == fetch_latest_snapshot(MODEL.name, accept_config) == snapshot_without_blobs
    )
    assert hub.request_count == 0


def test_a_dropped_connection_resumes_and_reports_progress(hub, monkeypatch):
    fractions = []

    class RecordingDict(dict):
        def __setitem__(self, label, fraction):
            fractions.append(fraction)
            super().__setitem__(label, fraction)

    monkeypatch.setattr(progress, "_fractions_by_label", RecordingDict())
    hub.max_response_bytes = 150_000

    assert MODEL.fetch_weights().read_bytes() == WEIGHTS
    byte_counts = [byte_count for _, byte_count in hub.downloads]
    assert (len(byte_counts), sum(byte_counts)) == (math.ceil(len(WEIGHTS) / 150_000), len(WEIGHTS))
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.01 < fractions[-1] == 1
    assert progress.get_active_downloads() == {}


@pytest.mark.usefixtures("hub")
def test_a_download_deletes_only_its_own_orphaned_partial_files(tmp_path):
    blob_directory = tmp_path / "cache" / "models--ours--toy" / "blobs"
    blob_directory.mkdir(parents=True)
    etag = hashlib.sha256(WEIGHTS).hexdigest()
    unrelated_name = f"{'0' * 64}.0a1b2c3d.incomplete"
    for file_name in (f"{etag}.0a1b2c3d.incomplete", f"{etag}.incomplete", unrelated_name):
        (blob_directory / file_name).write_bytes(WEIGHTS[:9])

    assert MODEL.fetch_weights().read_bytes() == WEIGHTS
    assert [file.name for file in blob_directory.glob("*.incomplete")] == [unrelated_name]


def test_a_download_with_the_wrong_checksum_is_discarded(hub):
    hub.corrupts_content = True
    with pytest.raises(ResourceUnavailableError, match="ChecksumMismatchError"):
        MODEL.fetch_weights()

    hub.corrupts_content = False
    assert MODEL.fetch_weights().read_bytes() == WEIGHTS


@pytest.mark.parametrize("file_name", FILES)
@pytest.mark.parametrize("has_blobs", [True, False])
def test_a_truncated_file_is_downloaded_again_or_reported(hub, request, file_name, has_blobs):
    snapshot = MODEL.fetch() if has_blobs else request.getfixturevalue("snapshot_without_blobs")
    path = snapshot / file_name
    path.write_bytes(FILES[file_name][:9])
    assert MODEL.fetch_file(file_name).read_bytes() == FILES[file_name]

    path.write_bytes(FILES[file_name][:9])
    hub.error_status = 503
    with pytest.raises(
        ResourceUnavailableError, match=rf"{file_name} is corrupt.*503.*mswohhf download"
    ):
        MODEL.fetch()


@pytest.mark.usefixtures("hub")
def test_an_unwritable_cache_is_reported(tmp_path):
    (tmp_path / "cache").touch()

    with pytest.raises(ResourceUnavailableError, match=r"could not be saved in .*cache.*HF_HOME"):
        MODEL.fetch()


def test_code_and_duplicate_weights_are_not_downloaded(hub):
    unused_files = ("modeling.py", "pytorch_model.bin", "model.fp32.safetensors", "onnx/a.json")
    hub.files |= dict.fromkeys(unused_files, b"unused")

    fetch_latest_snapshot(MODEL.name, accept_config)

    assert [file_name for file_name, _ in hub.downloads] == [*FILES]


def test_a_rejected_configuration_prevents_the_download_of_weights(hub):
    def reject_config(snapshot):
        raise ResourceUnavailableError((snapshot / "config.json").read_text())

    with pytest.raises(ResourceUnavailableError, match="toy"):
        fetch_latest_snapshot(MODEL.name, reject_config)

    assert [file_name for file_name, _ in hub.downloads] == ["config.json"]


@pytest.mark.parametrize("new_files", [FILES, SHARDED_FILES], ids=["single", "sharded"])
def test_an_incomplete_update_is_not_selected_offline(hub, new_files):
    old_snapshot = fetch_latest_snapshot(MODEL.name, accept_config)
    os.utime(old_snapshot, (0, 0))
    hub.files, hub.revision, hub.failing_file = new_files, "b" * 40, [*new_files][-1]
    with pytest.raises(ResourceUnavailableError, match="could not be downloaded"):
        fetch_latest_snapshot(MODEL.name, accept_config)

    hub.error_status = 503
    assert fetch_latest_snapshot(MODEL.name, accept_config) == old_snapshot

    hub.error_status = hub.failing_file = None
    new_snapshot = fetch_latest_snapshot(MODEL.name, accept_config)
    hub.error_status = 503
    assert fetch_latest_snapshot(MODEL.name, accept_config) == new_snapshot != old_snapshot


@pytest.mark.parametrize(
    ("status", "expected_cause"),
    [
        (401, "no public model"),
        (404, "no public model"),
        (429, "limiting the request rate"),
        (503, "cannot be reached"),
    ],
)
def test_a_failed_lookup_reports_its_cause(hub, status, expected_cause):
    hub.error_status = status

    with pytest.raises(
        ResourceUnavailableError, match=rf"'ours/toy'.*{expected_cause}.*HTTP {status}"
    ):
        fetch_latest_snapshot(MODEL.name, accept_config)

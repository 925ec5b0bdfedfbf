"""Downloads of data files, from a server on the loopback interface."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.paths import compute_sha256
from mswohhf.runtime.downloads import DATA_FILES, DataFile
from mswohhf.runtime.progress import get_active_downloads

CONTENT = b"weights" * 50_000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def base_url(tmp_path, monkeypatch):
    (tmp_path / "served").write_bytes(CONTENT)
    monkeypatch.setenv("MSWOHHF_DATA", str(tmp_path / "data"))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(base_url, tmp_path):
    file = DataFile("models/m.bin", f"{base_url}/served", SHA256)

    assert file.fetch().read_bytes() == CONTENT
    (tmp_path / "served").unlink()
    assert file.fetch() == tmp_path / "data" / "models" / "m.bin"
    assert get_active_downloads() == {}


@pytest.mark.parametrize(
    ("name", "sha256", "cause"), [("served", "0" * 64, "checksum"), ("gone", SHA256, "HTTPError")]
)
def test_a_failed_download_leaves_no_file_and_reports_the_remedy(
    base_url, tmp_path, name, sha256, cause
):
    with pytest.raises(
        ResourceUnavailableError, match=rf"{cause}.*Save {base_url}/{name} as .*m\.bin"
    ):
        DataFile("m.bin", f"{base_url}/{name}", sha256).fetch()

    assert not list((tmp_path / "data").iterdir())


def test_the_checksums_are_those_of_the_corpus(corpus):
    assert [compute_sha256(corpus / file.name) for file in DATA_FILES] == [
        f.sha256 for f in DATA_FILES
    ]


def test_a_read_only_data_directory_redirects_downloads_to_the_cache(
    base_url, cache_directory, tmp_path
):
    (tmp_path / "data").touch()
    file = DataFile("m.bin", f"{base_url}/served", SHA256)

    assert file.fetch().read_bytes() == CONTENT
    (tmp_path / "served").unlink()
    assert file.fetch().is_relative_to(cache_directory)


def test_a_corrupt_file_is_downloaded_again_but_not_overwritten(base_url, cache_directory):
    def load(path):
        if path.read_bytes() != CONTENT:
            raise ValueError("it is truncated")
        return "loaded"

    file = DataFile("m.bin", f"{base_url}/served", SHA256)
    file.fetch().write_bytes(b"the user's own")

    assert file.read(load) == "loaded"
    assert file.fetch().read_bytes() == b"the user's own"

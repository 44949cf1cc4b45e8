import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from parevo import InputError, ParevoError
from parevo.formats.download import Expected, download
from parevo.protocols import no_progress
from tests.support import parevo

CONTENT = b"{}\n{}\n"
EXPECTED = {"corpus.jsonl": Expected(2, hashlib.sha256(CONTENT).hexdigest())}


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def serve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(content):
        if content is not None:
            (folder / "data.tar.gz").write_bytes(content)
        return f"http://127.0.0.1:{server.server_port}/data.tar.gz"

    yield publish
    server.shutdown()
    server.server_close()


def test_only_the_expected_files_are_written_and_none_is_overwritten(serve, tmp_path):
    url = serve(archive({"data/corpus.jsonl": CONTENT, "../outside": b"x", "data/other": b"x"}))
    download(url, tmp_path / "out", EXPECTED, no_progress)
    (written,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.read_bytes() == CONTENT
    written.write_bytes(b"mine")
    with pytest.raises(InputError, match="exists and has 1 lines"):
        download(url, tmp_path / "out", EXPECTED, no_progress)
    assert written.read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "404"),
        (archive({"data/corpus.jsonl": CONTENT})[:40], "is broken"),
        (archive({"data/corpus.jsonl": b"[]\n[]\n"}), "wrong SHA-256"),
        (archive({}), "is missing"),
    ],
    ids=["absent", "cut", "altered", "empty"],
)
def test_a_bad_download_writes_nothing(serve, tmp_path, content, cause):
    with pytest.raises(ParevoError, match=cause):
        download(serve(content), tmp_path, EXPECTED, no_progress)
    assert not list(tmp_path.iterdir())


def test_the_command_accepts_the_real_files(serve, scifact, tmp_path):
    files = {f"data/{path.name}": path.read_bytes() for path in scifact.glob("*.jsonl")}
    files.setdefault("data/claims_test.jsonl", b'{"id": 1, "claim": "A claim."}\n' * 300)
    parevo("data", "scifact", "--url", serve(archive(files)), "--out", tmp_path)
    assert {f"data/{path.name}": path.read_bytes() for path in tmp_path.iterdir()} == files

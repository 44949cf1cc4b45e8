"""Download SciFact, and check it before anything is kept."""

import hashlib
import io
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from parevo.errors import InputError, ParevoError, describe
from parevo.formats.files import write_file
from parevo.protocols import Progress

SCIFACT_URL = "https://scifact.s3-us-west-2.amazonaws.com/release/latest/data.tar.gz"
_MOST_BYTES = 200 << 20  # of the archive, and of all that it holds; the real one unpacks to about 10 MB


@dataclass(frozen=True)
class Expected:
    lines: int
    sha256: str | None = None

    def problem(self, content: bytes) -> str | None:
        if (lines := len(content.splitlines())) != self.lines:
            return f"has {lines} lines, not {self.lines}"
        if self.sha256 and hashlib.sha256(content).hexdigest() != self.sha256:
            return "has the wrong SHA-256"
        return None


SCIFACT = {
    "corpus.jsonl": Expected(5183, "b8d6c89624cb2ed74dee8938effc4f5d8bd2086887880af8110d64be4ceade62"),
    "claims_train.jsonl": Expected(809),
    "claims_dev.jsonl": Expected(300),
    "claims_test.jsonl": Expected(300),
}


def download(url: str, out: Path, expected: Mapping[str, Expected], progress: Progress) -> None:
    """Files that are already there and right are kept; one that differs is never overwritten."""
    missing = {}
    for name, wanted in expected.items():
        if not (out / name).exists():
            missing[name] = wanted
        elif problem := wanted.problem((out / name).read_bytes()):
            raise InputError(f"{out / name} exists and {problem}. Move it away, or choose another --out.")
    if not missing:
        return
    contents = _unpack(_fetch(url, progress), missing, url)
    for name, wanted in missing.items():
        if problem := wanted.problem(contents[name]) if name in contents else "is missing":
            raise ParevoError(f"In the download from {url}, {name} {problem}. Nothing was written.")
    for name, content in contents.items():
        write_file(out / name, content)


def _fetch(url: str, progress: Progress) -> bytes:
    archive = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
            response.raise_for_status()
            total = int(response.headers.get("content-length", 0))
            for chunk in response.iter_bytes():
                archive += chunk
                if len(archive) > _MOST_BYTES:
                    raise ParevoError(f"The download from {url} is far larger than SciFact.")
                progress("Downloading", len(archive), max(total, len(archive)))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ParevoError(
            f"Cannot download {url} ({describe(error)}). Try again, or name a mirror with --url."
        ) from error
    return bytes(archive)


def _unpack(archive: bytes, names: Mapping[str, Expected], url: str) -> dict[str, bytes]:
    """Reads the named files into memory, so no path in the archive ever reaches the disk."""
    contents, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            for member in tar:
                if (size := size + member.size) > _MOST_BYTES:
                    raise ParevoError(f"The download from {url} unpacks to far more than SciFact.")
                name = member.name.removeprefix("./").removeprefix("data/")
                if name in names and member.isfile() and (file := tar.extractfile(member)):
                    contents[name] = file.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise ParevoError(f"The download from {url} is broken ({describe(error)}). Try again.") from error
    return contents

"""Atomic writes, content hashes and the cache folder."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import orjson
import platformdirs
from filelock import FileLock, Timeout

from parevo.errors import InputError


def cache_root() -> Path:
    return Path(os.environ.get("PAREVO_CACHE") or platformdirs.user_cache_dir("parevo")).expanduser().absolute()


def digest(value: object) -> str:
    """A stable name for anything that JSON can hold."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """SHA-256 of a file, remembered until the file changes, since weights take seconds to hash."""
    stat = path.stat()
    identity = [str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, str(stat.st_ino)]
    memo = cache_root() / "hashes" / digest(identity)
    worth_remembering = stat.st_size > 1 << 24
    if worth_remembering and memo.exists():
        return memo.read_text()
    with path.open("rb") as file:
        value = hashlib.file_digest(file, "sha256").hexdigest()
    if worth_remembering:
        write_file(memo, value.encode())
    return value


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole."""
    if path.exists() and not path.is_file():  # a device or a pipe must be written to, not replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_json(path: Path, value: object) -> None:
    write_file(path, orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder that appears at `path` only once it is whole. The caller holds a lock that excludes other writers."""
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a writer that was killed
    partial.mkdir(parents=True)
    try:
        yield partial
        for file in partial.rglob("*"):
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the one writer of a user's output folder. The lock goes with the process, however that ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def lock_path(folder: Path) -> Path:
    """Where the writers of a cached folder meet."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    return folder.with_name(f".{folder.name}.lock")

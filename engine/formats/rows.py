"""JSON Lines or a JSON array as people save them, each row with its place for error messages."""

import codecs
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from parevo.errors import InputError
from parevo.records import Id

Source = str | os.PathLike[str] | Iterable[Any]

MAX_CLAIM_LENGTH = 2000
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class Row:
    place: str
    fields: Mapping[str, Any]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def require(self, key: str) -> Any:
        if key not in self.fields:
            raise self.error(f'"{key}" is missing; the fields are {", ".join(map(repr, self.fields)) or "none"}.')
        return self.fields[key]

    def sentence(self, key: str) -> str:
        return checked_claim(self.require(key), f'{self.place}: "{key}"')

    def identifier(self, key: str, taken: dict[str, str]) -> Id:
        """The id as given, or else the row's number. `taken` gathers the ids of one file, with their places."""
        value = self.fields.get(key)
        if value is None:
            value = len(taken) + 1
        if isinstance(value, bool) or not isinstance(value, int | str) or value == "":
            raise self.error(f'"{key}" must be a whole number or text, not {value!r}.')
        if str(value) in taken:
            raise self.error(f"the id {value!r} was already used at {taken[str(value)]}.")
        taken[str(value)] = self.place
        return value


def checked_claim(text: object, name: str = "A claim") -> str:
    if not isinstance(text, str):
        raise InputError(f"{name} must be text, not {type(text).__name__}.")
    if not text.strip():
        raise InputError(f"{name} is empty.")
    if len(text) > MAX_CLAIM_LENGTH:
        raise InputError(f"{name} has {len(text)} characters; the limit is {MAX_CLAIM_LENGTH}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{name} is not valid Unicode: it holds a lone surrogate.") from None
    return text


def read_rows(source: Source, what: str, text_field: str | None = None, limit: int | None = None) -> Iterator[Row]:
    """The objects of a file ("-" is standard input) or an iterable. There, a string stands for {text_field: string}."""
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else os.fspath(source)
        items = _parse(_decode(_read(source), name), name)
    else:
        name = "the input"
        items = (
            (f"{what} item {number}", {text_field: item} if text_field and isinstance(item, str) else item)
            for number, item in enumerate(source, 1)
        )
    empty = True
    for place, item in islice(items, limit):
        if not isinstance(item, Mapping):
            raise InputError(f"{place}: expected a JSON object, not {type(item).__name__}.")
        empty = False
        yield Row(place, item)
    if empty:
        raise InputError(f"There are no {what} in {name}.")


def dump_row(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-16" if content.startswith(_UTF16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def _parse(text: str, name: str) -> Iterator[tuple[str, Any]]:
    if text.lstrip().startswith("["):
        try:
            items = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: not a JSON array ({error.msg}).") from None
        yield from ((f"{name}, item {number}", item) for number, item in enumerate(items, 1))
        return
    # Not splitlines(): it also breaks at U+2028 and others, which JSON allows inside a string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                yield place, orjson.loads(line.lstrip("\ufeff"))
            except orjson.JSONDecodeError as error:
                raise InputError(f"{place}: not JSON ({error.msg}). Each line must hold one JSON object.") from None

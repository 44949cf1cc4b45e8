"""Say how the inputs of a run differ from those that it was started with."""

from collections.abc import Iterator, Mapping
from typing import Any


def differences(stored: Any, given: Any, path: str = "") -> Iterator[str]:
    """Only what the run recorded is compared, so that settings added later do not lock out older runs."""
    if not (isinstance(stored, Mapping) and isinstance(given, Mapping)):
        if stored != given:
            yield f"{path} was {_brief(stored)} and is now {_brief(given)}"
    elif stored.get("content") != given.get("content"):
        before, after = (f"{side.get('name')} [{str(side.get('content'))[:8]}]" for side in (stored, given))
        yield f"{path} was {before} and is now {after}"
    elif stored.get("kind") != given.get("kind"):
        yield f"{path} was {stored.get('kind')} and is now {given.get('kind')}"
    else:
        for key in stored:
            if key != "name":  # the same content may move to another folder
                yield from differences(stored[key], given.get(key), f"{path}.{key}".lstrip("."))


def _brief(value: Any) -> str:
    return "set" if isinstance(value, Mapping) else repr(value)

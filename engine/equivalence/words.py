"""Split a sentence into the words whose counts are compared."""

import re
import unicodedata

_DASHES = dict.fromkeys(map(ord, "‐‑‒–—−"), "-")
_PART = r"[^\W_]+(?:(?<=\d)[.,]\d+[^\W_]*)*"
_WORD = re.compile(
    rf"""(?:(?<![\w)-])[-.](?=\d))?{_PART}  # with the sign or point that starts a number
    (?:(?<=[^\W\d])-(?:\d[^\W_]*|[^\W\d_](?![^\W_])|[α-ω][^\W_]*))*  # IL-6, HLA-B and NF-κB are one word each
    (?:[+-]+(?![\w(]))?  # CD4+
    |[^\w\s]""",
    re.VERBOSE,
)
_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_SUFFIXES = re.compile(r"(?<=[^\W\d]{3})(?:e[sd]?|s)+$")


def words(text: str) -> list[str]:
    """Words, numbers and symbols; punctuation is left out."""
    text = _POSSESSIVE.sub("", unicodedata.normalize("NFKC", text).translate(_DASHES))
    return [word for word in _WORD.findall(text) if word[-1].isalnum() or len(word) > 1 or _is_symbol(word)]


def has_inner_capital(word: str) -> bool:
    return any(map(str.isupper, word[1:]))


def normal_form(word: str) -> str:
    """Equal for words that differ only in -s, -ed, an inner hyphen, or an initial capital."""
    word = re.sub(r"(?<=\w)-(?=\w)", "", word)
    if has_inner_capital(word):
        return word.removesuffix("s")
    return _SUFFIXES.sub("", re.sub(r"ie[sd]$", "y", word.lower()))


def _is_symbol(character: str) -> bool:
    return character in "%‰" or unicodedata.category(character).startswith("S")

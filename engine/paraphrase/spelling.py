"""Carry characters that the generator's vocabulary lacks, such as β, through it unharmed."""

import re
import string
import unicodedata
from collections.abc import Iterator
from itertools import product

from parevo.backends.tokenizer import Tokenizer

# Names that the model knows as words, and that do not hide inside ordinary ones as "pi" and "eta" do.
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "θ": "theta", "κ": "kappa"}


class Spelling:
    """Stand-ins for one claim's foreign characters. None occurs in the claim, so each can be turned back."""

    def __init__(self, claim: str, tokenizer: Tokenizer) -> None:
        self._stand_ins: dict[str, str] = {}
        lowered = unicodedata.normalize("NFKC", claim).lower()
        spare = (code for code in _codes() if code.lower() not in lowered)
        for character in dict.fromkeys(claim):
            if not character.isspace() and not tokenizer.keeps(character):
                name = _GREEK.get(character)
                self._stand_ins[character] = name if name and name not in lowered else next(spare)
        self._characters = {stand_in.lower(): character for character, stand_in in self._stand_ins.items()}
        self._pattern = re.compile("|".join(self._characters) or "(?!)", re.IGNORECASE | re.ASCII)

    def hide(self, text: str) -> str:
        return "".join(self._stand_ins.get(character, character) for character in text)

    def restore(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._characters[match[0].lower()], text)


def _codes() -> Iterator[str]:
    """Only a code's first letter is Q, so no code can be misread across its neighbours."""
    letters = string.ascii_uppercase.translate(str.maketrans("", "", "QUZ"))[::-1]
    yield from (f"Q{letter}" for letter in letters)
    yield from ("QZ" + "".join(rest) for rest in product(letters, repeat=3))

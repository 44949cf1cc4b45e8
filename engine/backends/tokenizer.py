"""Text to tokens, such that users' text never turns into a control token."""

import re
from collections.abc import Sequence
from pathlib import Path

import tokenizers

from parevo.backends.base import Tokens
from parevo.errors import InputError

_LEAST_CONTEXT = 16


class Tokenizer:
    def __init__(self, serialized: str, window: int) -> None:
        self.window = window
        self._inner = tokenizers.Tokenizer.from_str(serialized)
        self._inner.no_padding()
        self._inner.no_truncation()
        special = {index: t.content for index, t in self._inner.get_added_tokens_decoder().items() if t.special}
        self.special_ids = frozenset(special)
        self._special = re.compile("|".join(map(re.escape, special.values())) or r"(?!)")

    @classmethod
    def from_folder(cls, folder: Path, window: int) -> "Tokenizer":
        return cls((folder / "tokenizer.json").read_text(encoding="utf-8"), window)

    @property
    def size(self) -> int:
        return int(self._inner.get_vocab_size())

    def single(self, text: str) -> Tokens:
        """Cut to the window where need be."""
        encoding = self._plain(text)
        encoding.truncate(self.window - self._inner.num_special_tokens_to_add(False))
        return self._finish(encoding)

    def pair(self, claim: str, context: str, *, claim_first: bool) -> Tokens:
        """Where the two overflow the window, the context is cut and the claim never."""
        kept, cut = self._plain(claim), self._plain(context)
        room = self.window - self._inner.num_special_tokens_to_add(True) - len(kept)
        if room < min(len(cut), _LEAST_CONTEXT):
            raise InputError(
                f"The claim {claim[:40]!r}... has {len(kept)} tokens, too many for a model that reads {self.window}."
            )
        cut.truncate(room)
        return self._finish(kept, cut) if claim_first else self._finish(cut, kept)

    def fits(self, *texts: str) -> bool:
        """Whether one text, or a pair, goes through uncut."""
        frame = self._inner.num_special_tokens_to_add(len(texts) == 2)
        return bool(frame + sum(len(self._plain(text)) for text in texts) <= self.window)

    def keeps(self, character: str) -> bool:
        """Whether the character comes back as it went in."""
        return character in self.decode(self._plain(f"a{character}a").ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._inner.decode(list(ids), skip_special_tokens=True))

    def _plain(self, text: str) -> tokenizers.Encoding:
        # Unigram vocabularies match "[SEP]" as an ordinary piece too, so only breaking the spelling is safe.
        text = self._special.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
        return self._inner.encode(text, add_special_tokens=False)

    def _finish(self, *parts: tokenizers.Encoding) -> Tokens:
        encoding = self._inner.post_process(*parts)
        return Tokens(encoding.ids, encoding.type_ids)

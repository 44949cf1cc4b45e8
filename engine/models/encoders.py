"""Classifiers and embedders whose callers await single items."""

from collections.abc import Sequence
from typing import NamedTuple

from parevo.backends.base import Encoder, Floats, Tokens, pool
from parevo.backends.tokenizer import Tokenizer
from parevo.scheduling.batcher import Batcher, Limits
from parevo.scheduling.scheduler import Scheduler


class Pair(NamedTuple):
    claim: str
    context: str
    claim_first: bool


def _length(tokens: Tokens) -> int:
    return len(tokens.ids)


class PairClassifier:
    def __init__(self, name: str, backend: Encoder, tokenizer: Tokenizer, scheduler: Scheduler) -> None:
        self.tokenizer = tokenizer
        self._batcher: Batcher[Tokens, Floats] = scheduler.batcher(name, backend.run, Limits(), _length)
        self.logits = scheduler.memo(name, self._compute)

    async def _compute(self, pair: Pair) -> Floats:
        return await self._batcher(self.tokenizer.pair(pair.claim, pair.context, claim_first=pair.claim_first))


class Embedder:
    def __init__(self, name: str, backend: Encoder, tokenizer: Tokenizer, pooling: str, scheduler: Scheduler) -> None:
        def run(rows: Sequence[Tokens]) -> list[Floats]:
            return [pool(states, pooling) for states in backend.run(rows)]

        self._tokenizer = tokenizer
        self._batcher: Batcher[Tokens, Floats] = scheduler.batcher(name, run, Limits(), _length)

    async def embed(self, text: str) -> Floats:
        return await self._batcher(self._tokenizer.single(text))

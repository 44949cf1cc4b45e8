"""What every back end offers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from parevo.formats.adapters import Adapter

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

# (tokens, parents) -> next-token logits. Row i appends tokens[i] to the prefix that row parents[i] had last step.
Step = Callable[[Sequence[int], Sequence[int]], Floats]


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]


class Encoder(Protocol):
    def run(self, rows: Sequence[Tokens]) -> list[Floats]:
        """For each row, a classifier's logits or an embedder's token states. Thread-safe."""


class Seq2Seq(Protocol):
    def start(self, source: Sequence[int], adapter: Adapter) -> Step:
        """Encode one source. Before the first step there is one row, with an empty prefix. Thread-safe."""


def softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def probabilities(logits: Floats) -> NDArray[np.float64]:
    """A classifier's label probabilities. A lone output is a log-odds."""
    return softmax(np.append(logits, np.float32(0)))[:1] if len(logits) == 1 else softmax(logits)


def pool(states: Floats, pooling: str) -> Floats:
    """One unit vector from an embedder's token states."""
    vector = states[0].astype(np.float64) if pooling == "cls" else states.mean(axis=0, dtype=np.float64)
    return np.asarray(vector / max(np.sqrt(np.square(vector).sum()), 1e-12), np.float32)

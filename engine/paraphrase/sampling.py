"""Seeded sampling that decodes each distinct prefix once."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parevo.backends.base import Floats, Ints, Step, softmax
from parevo.config import GeneratorSettings


@dataclass(frozen=True)
class Vocabulary:
    start: int
    end: int
    banned: Ints


def sample(
    step: Step, seeds: Sequence[int], longest: int, vocabulary: Vocabulary, settings: GeneratorSettings
) -> list[tuple[list[int], bool]]:
    """For each seed, its tokens and whether they reached their end."""
    chances = [random.Random(seed) for seed in seeds]
    outputs: list[list[int]] = [[] for _ in seeds]
    finished = [False] * len(seeds)
    rows = {(0, vocabulary.start): list(range(len(seeds)))}  # (parent row, last token) -> the samples that share it
    for _ in range(longest):
        logits = step([token for _, token in rows], [parent for parent, _ in rows])
        grown: dict[tuple[int, int], list[int]] = {}
        for row, members in enumerate(rows.values()):
            tokens, bounds = _nucleus(logits[row], outputs[members[0]], vocabulary, settings)
            for member in members:
                token = int(tokens[np.searchsorted(bounds, chances[member].random() * bounds[-1])])
                if token == vocabulary.end:
                    finished[member] = True
                else:
                    outputs[member].append(token)
                    grown.setdefault((row, token), []).append(member)
        if not (rows := grown):
            break
    return list(zip(outputs, finished, strict=True))


def _nucleus(
    logits: Floats, prefix: Sequence[int], vocabulary: Vocabulary, settings: GeneratorSettings
) -> tuple[Ints, NDArray[np.float64]]:
    """The tokens that may come next, likeliest first, with their cumulative probabilities."""
    logits[vocabulary.banned] = -np.inf
    if not prefix:
        logits[vocabulary.end] = -np.inf
    elif (penalty := settings.repetition_penalty) != 1:
        seen = logits[prefix]
        logits[prefix] = np.where(seen > 0, seen / penalty, seen * penalty)
    count = min(settings.top_k, len(logits))
    top = np.argpartition(logits, -count)[-count:]
    top = top[np.lexsort((top, -logits[top]))]
    bounds = softmax(logits[top] / settings.temperature).cumsum()
    kept = np.searchsorted(bounds, settings.top_p) + 1
    return top[:kept], bounds[:kept]

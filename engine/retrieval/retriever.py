"""Sparse and dense search, fused, with queries batched across callers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parevo.backends.base import Floats
from parevo.config import RetrievalSettings
from parevo.models.encoders import Embedder
from parevo.records import Document
from parevo.retrieval.dense import DenseIndex
from parevo.retrieval.sparse import SparseIndex
from parevo.scheduling.batcher import Batcher, Limits
from parevo.scheduling.scheduler import Scheduler

_POOL = 50  # each side offers at least this many candidates, and both sides then score them all
_Query = tuple[str, Floats | None]


@dataclass(frozen=True)
class Hit:
    document: Document
    score: float
    sparse: float
    dense: float


class Retriever:
    def __init__(
        self,
        corpus: list[Document],
        settings: RetrievalSettings,
        sparse: SparseIndex | None,
        dense: DenseIndex | None,
        embedder: Embedder | None,
        scheduler: Scheduler,
    ) -> None:
        self.corpus = corpus
        self._settings = settings
        self._sparse, self._dense, self._embedder = sparse, dense, embedder
        self._share = {"fused": settings.sparse_share, "sparse": 1.0, "dense": 0.0}[settings.mode]
        self._pool = max(_POOL, settings.depth)
        self._batcher: Batcher[_Query, list[Hit]] = scheduler.batcher("retrieval", self._search, Limits(items=32))
        self._memo = scheduler.memo("retrieval", self._retrieve)

    async def retrieve(self, claim: str, depth: int | None = None) -> list[Hit]:
        """The best abstracts, best first; ties go to the earlier one. `depth` may be raised to 50."""
        return (await self._memo(claim))[: depth or self._settings.depth]

    async def _retrieve(self, claim: str) -> list[Hit]:
        vector = await self._embedder.embed(self._settings.query_prefix + claim) if self._embedder else None
        return await self._batcher((claim, vector))

    def _search(self, queries: list[_Query]) -> list[list[Hit]]:
        sparse = self._sparse.scores([text for text, _ in queries]) if self._sparse else None
        vectors = [vector for _, vector in queries if vector is not None]
        nearest = self._dense.nearest(vectors, self._pool) if self._dense else None
        results = []
        for row in range(len(queries)):
            offers = [] if nearest is None else [nearest[row]]
            if sparse is not None:
                offers.append(_best(sparse[row], self._pool))
            pool = np.unique(np.concatenate(offers))
            by_words = np.zeros(len(pool)) if sparse is None else sparse[row, pool]
            by_meaning = self._dense.scores(vectors[row], pool) if self._dense else np.zeros(len(pool))
            fused = self._share * by_words + (1 - self._share) * by_meaning
            results.append(
                [
                    Hit(self.corpus[pool[i]], float(fused[i]), float(by_words[i]), float(by_meaning[i]))
                    for i in _best(fused, self._pool)
                ]
            )
        return results


def _best(scores: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    count = min(count, len(scores))
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]

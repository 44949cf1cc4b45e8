"""Exact inner-product search with FAISS."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parevo.backends.base import Floats
from parevo.errors import ParevoError

# Unit vectors are rounded to multiples of 1 / 2048. Every product and partial sum is then a multiple of 2^-22 below 2,
# which fp32 holds exactly: a score is the same whichever kernel FAISS picks for the size of the batch.
_GRID = 2048


def _faiss() -> Any:
    try:
        import faiss
    except ModuleNotFoundError:
        raise ParevoError("FAISS is not installed: install parevo with its [cpu] extra.") from None
    return faiss


def snap(vector: Floats) -> NDArray[np.int16]:
    return np.rint(vector * _GRID).astype(np.int16)


def save_dense(snapped: list[NDArray[np.int16]], folder: Path) -> None:
    np.save(folder / "vectors.npy", np.stack(snapped))


class DenseIndex:
    def __init__(self, folder: Path) -> None:
        vectors = np.load(folder / "vectors.npy")
        self._index = _faiss().IndexFlatIP(vectors.shape[1])
        self._index.add(vectors.astype(np.float32) / _GRID)

    def nearest(self, queries: list[Floats], count: int) -> NDArray[np.int64]:
        _faiss().omp_set_num_threads(1)  # this is one worker of the thread budget
        matrix = snap(np.stack(queries)).astype(np.float32) / _GRID
        return np.asarray(self._index.search(matrix, min(count, self._index.ntotal))[1])

    def scores(self, query: Floats, documents: NDArray[np.int64]) -> Floats:
        return np.asarray((self._index.reconstruct_batch(documents) * (snap(query) / np.float32(_GRID))).sum(axis=1))

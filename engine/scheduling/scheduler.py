"""The stages of one engine, with the threads that they share."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from parevo.scheduling.batcher import Batcher, Limits
from parevo.scheduling.memo import Memo
from parevo.scheduling.stats import Stats
from parevo.scheduling.workers import Workers

_I = TypeVar("_I")
_K = TypeVar("_K", bound=Hashable)
_O = TypeVar("_O")

CACHED_RESULTS = 8192  # for each stage


class Scheduler:
    def __init__(self, threads: int, cached_results: int = CACHED_RESULTS) -> None:
        self.workers = Workers(threads)
        self._capacity = cached_results
        self._stats: dict[str, Stats] = {}
        self._batchers: list[Batcher[Any, Any]] = []
        self._pools = [self.workers]

    def batcher(
        self,
        name: str,
        run: Callable[[list[_I]], Sequence[_O | Exception] | Awaitable[Sequence[_O | Exception]]],
        limits: Limits,
        cost: Callable[[_I], int] = lambda _: 1,
        workers: Workers | None = None,
    ) -> Batcher[_I, _O]:
        batcher = Batcher(run, workers or self.workers, limits, cost)
        batcher.stats = self._stats.setdefault(name, batcher.stats)
        self._batchers.append(batcher)
        return batcher

    def memo(self, name: str, compute: Callable[[_K], Awaitable[_O]], *, cache: bool = True) -> Memo[_K, _O]:
        """Named like the batcher that it stands before, it reports in the same row."""
        alone = name not in self._stats
        stats = self._stats.setdefault(name, Stats())

        async def counted(key: _K) -> _O:
            value = await compute(key)
            stats.computed += 1
            return value

        return Memo(counted if alone else compute, self._capacity if cache else 0, stats)

    def own_thread(self) -> Workers:
        """A thread outside the budget, for foreign code that must always be called from the same one."""
        self._pools.append(Workers(1))
        return self._pools[-1]

    def stats(self) -> dict[str, dict[str, float]]:
        return {name: {k: round(v, 3) for k, v in asdict(stats).items()} for name, stats in self._stats.items()}

    async def close(self) -> None:
        for batcher in self._batchers:
            await batcher.close()
        for pool in self._pools:
            pool.close()

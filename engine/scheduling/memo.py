"""Compute each thing once: merge identical requests in flight, and cache their results."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from parevo.errors import ParevoError
from parevo.scheduling.stats import Stats

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


@dataclass
class _Flight(Generic[_V]):
    task: asyncio.Task[_V]
    callers: int = 0


class Memo(Generic[_K, _V]):
    """Keeps the `capacity` results used last, and never a failure. Work stops when its last caller leaves."""

    def __init__(self, compute: Callable[[_K], Awaitable[_V]], capacity: int, stats: Stats | None = None) -> None:
        self.stats = stats or Stats()
        self._compute = compute
        self._capacity = capacity
        self._results: OrderedDict[_K, _V] = OrderedDict()
        self._flights: dict[_K, _Flight[_V]] = {}

    async def __call__(self, key: _K) -> _V:
        if key in self._results:
            self.stats.cache_hits += 1
            self._results.move_to_end(key)
            return self._results[key]
        flight = self._flights.get(key)
        if flight is None or flight.task.done():
            flight = self._flights[key] = _Flight(asyncio.create_task(self._fill(key)))
        else:
            self.stats.merged += 1
        flight.callers += 1
        try:
            await asyncio.wait([flight.task])  # unlike awaiting the task, this does not pass a cancellation on to it
        finally:
            flight.callers -= 1
            if not flight.callers:
                if self._flights.get(key) is flight:
                    del self._flights[key]
                flight.task.cancel()
        if flight.task.cancelled():
            raise ParevoError("The request was cancelled from within.")
        return flight.task.result()

    async def _fill(self, key: _K) -> _V:
        value = self._results[key] = await self._compute(key)
        while len(self._results) > self._capacity:
            self._results.popitem(last=False)
        return value

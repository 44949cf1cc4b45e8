"""Turn many callers' single items into batches."""

import asyncio
import inspect
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar, cast

from parevo.errors import ParevoError
from parevo.scheduling.stats import Stats
from parevo.scheduling.workers import Workers

_I = TypeVar("_I")
_O = TypeVar("_O")


@dataclass(frozen=True)
class Limits:
    tokens: int = 1024  # of a batch, counted as longest x count; a longer item goes alone
    items: int = 64  # of a batch
    queue: int = 1024  # further callers wait to enter
    window: int = 256  # how far down the queue to look for items of a similar length
    isolate: bool = True  # halve a failed batch until only the items at fault fail


@dataclass(eq=False)
class _Entry(Generic[_I, _O]):
    item: _I
    cost: int
    future: asyncio.Future[_O]
    since: float = field(default_factory=time.perf_counter)


class Batcher(Generic[_I, _O]):
    """A batch forms when a worker is free, so there is no timer and a lone request never waits for company.

    `run` maps items to results, in order; an exception in the place of a result fails that item alone. A plain `run`
    goes to a worker thread, and a coroutine function stays on the event loop.
    """

    def __init__(
        self,
        run: Callable[[list[_I]], Sequence[_O | Exception] | Awaitable[Sequence[_O | Exception]]],
        workers: Workers,
        limits: Limits = Limits(),
        cost: Callable[[_I], int] = lambda _: 1,
    ) -> None:
        self.stats = Stats()
        self._run = run
        self._workers = workers
        self._limits = limits
        self._cost = cost
        self._queue: dict[_Entry[_I, _O], None] = {}
        self._room = asyncio.Semaphore(limits.queue)
        self._dispatching = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: set[_Entry[_I, _O]] = set()
        self._closed = False

    @property
    def queued(self) -> int:
        return len(self._queue)

    async def __call__(self, item: _I) -> _O:
        async with self._room:
            if self._closed:
                raise _closed()
            entry: _Entry[_I, _O] = _Entry(item, self._cost(item), asyncio.get_running_loop().create_future())
            self._queue[entry] = None
            self._unanswered.add(entry)
            if not self._dispatching:
                self._dispatching = True
                self._spawn(self._dispatch())
            try:
                return await entry.future
            finally:
                self._unanswered.discard(entry)
                if entry in self._queue:
                    del self._queue[entry]
                    self.stats.dropped += 1

    async def close(self) -> None:
        """Fail whoever still waits."""
        self._closed = True
        self._settle(list(self._unanswered), [_closed() for _ in self._unanswered])
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Any) -> asyncio.Task[None]:
        task: asyncio.Task[None] = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _dispatch(self) -> None:
        try:
            while self._queue:
                await self._workers.acquire()
                self._spawn(self._serve(self._take())).add_done_callback(lambda _: self._workers.release())
        finally:
            self._dispatching = False

    def _take(self) -> list[_Entry[_I, _O]]:
        """The oldest item, so that none starves, and those nearest to it in length."""
        window = list(islice(self._queue, self._limits.window))
        # Workers that are idle now get their share, which is what makes a lone claim's many pairs finish early.
        most = min(self._limits.items, math.ceil(len(self._queue) / (self._workers.idle + 1)))
        batch: list[_Entry[_I, _O]] = []
        longest, now = 0, time.perf_counter()
        for entry in sorted(window, key=lambda other: abs(other.cost - window[0].cost)):
            longest = max(longest, entry.cost)
            if batch and (len(batch) >= most or longest * (len(batch) + 1) > self._limits.tokens):
                break
            del self._queue[entry]
            self.stats.queue_seconds += now - entry.since
            batch.append(entry)
        return batch

    async def _serve(self, taken: list[_Entry[_I, _O]]) -> None:
        batch = [entry for entry in taken if not entry.future.done()]
        self.stats.dropped += len(taken) - len(batch)
        if not batch:
            return
        try:
            self._settle(batch, await self._call(batch))
        except Exception as error:
            if len(batch) == 1 or not self._limits.isolate:
                self._settle(batch, [error] * len(batch))
            else:
                await self._serve(batch[: len(batch) // 2])
                await self._serve(batch[len(batch) // 2 :])

    async def _call(self, batch: list[_Entry[_I, _O]]) -> list[_O | Exception]:
        items = [entry.item for entry in batch]
        self.stats.batches += 1
        started = time.perf_counter()
        try:
            if inspect.iscoroutinefunction(self._run):
                results = await self._run(items)
            else:
                results = await self._workers.run(partial(self._run, items))
        except asyncio.CancelledError:
            if self._closed:
                raise
            raise ParevoError("A batch was cancelled from within.") from None
        finally:
            self.stats.busy_seconds += time.perf_counter() - started
        if len(results) != len(items):
            raise ParevoError(f"A batch of {len(items)} items got {len(results)} results.")
        self.stats.tokens += sum(entry.cost for entry in batch)
        return cast(list[_O | Exception], list(results))

    def _settle(self, batch: list[_Entry[_I, _O]], results: Sequence[_O | Exception]) -> None:
        for entry, result in zip(batch, results, strict=True):
            if entry.future.done():
                continue
            if isinstance(result, Exception):
                self.stats.failed += 1
                entry.future.set_exception(result)
            else:
                self.stats.computed += 1
                entry.future.set_result(result)


def _closed() -> ParevoError:
    return ParevoError("The engine is closed.")

"""Run coroutines side by side, and leave none behind."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Any, Generic, TypeVar

from parevo.errors import ParevoError

_I = TypeVar("_I")
_O = TypeVar("_O")


class Lazy(Generic[_O]):
    """A value that is made once, at the first call. A caller that gives up does not stop that; a failure is retried."""

    def __init__(self, make: Callable[[], Awaitable[_O]]) -> None:
        self.value: _O | None = None
        self._make = make
        self._task: asyncio.Future[_O] | None = None

    async def __call__(self) -> _O:
        if self.value is None:
            if self._task is None or (self._task.done() and (self._task.cancelled() or self._task.exception())):
                self._task = asyncio.ensure_future(self._make())
            task = self._task
            await asyncio.wait([task])
            if task.cancelled():
                raise ParevoError("The engine is closed.")
            self.value = task.result()
        return self.value

    async def cancel(self) -> None:
        await cancel([self._task] if self._task else [])


async def gather(work: Iterable[Awaitable[_O]]) -> list[_O]:
    """Like asyncio.gather, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel(tasks)


async def in_order(
    function: Callable[[_I], Awaitable[_O]], items: Iterable[_I], ahead: int
) -> AsyncGenerator[_O, None]:
    """Results in the order of the items, with at most `ahead` of them under way."""
    pending: deque[asyncio.Future[_O]] = deque()
    try:
        for item in items:
            pending.append(asyncio.ensure_future(function(item)))
            if len(pending) >= ahead:
                yield await pending.popleft()
        while pending:
            yield await pending.popleft()
    finally:
        await cancel(pending)


async def for_each(function: Callable[[_I], Awaitable[object]], items: Iterable[_I], width: int) -> None:
    """At most `width` at a time, in no promised order."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await function(item)

    await gather(work() for _ in range(width))


async def cancel(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, and wait until they have ended."""
    running = [task for task in list(tasks) if task.cancel()]
    if running:
        await asyncio.gather(*running, return_exceptions=True)

"""Run coroutines side by side, and leave none behind."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Any, TypeVar

_I = TypeVar("_I")
_O = TypeVar("_O")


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
    running = [task for task in tasks if task.cancel()]
    if running:
        await asyncio.gather(*running, return_exceptions=True)

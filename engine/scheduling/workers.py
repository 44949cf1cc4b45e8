"""One budget of threads, shared by every stage."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from parevo.errors import ParevoError, describe

_T = TypeVar("_T")


class Workers:
    """Stages take turns in the order in which they ask, so none can starve another."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.idle = count
        self._turns = asyncio.Semaphore(count)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="parevo")

    async def acquire(self) -> None:
        await self._turns.acquire()
        self.idle -= 1

    def release(self) -> None:
        self.idle += 1
        self._turns.release()

    async def run(self, function: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, _guarded, function)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _guarded(function: Callable[[], _T]) -> _T:
    """A future cannot carry these two: one would strand its callers, and the other end the event loop."""
    try:
        return function()
    except (StopIteration, SystemExit) as error:
        raise ParevoError(describe(error)) from error

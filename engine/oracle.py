"""The blocking verifier. Import it from `parevo`; this module's path is private."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Self, TypeVar

from parevo.errors import ParevoError
from parevo.formats.rows import Source
from parevo.records import Result
from parevo.runtime import Engine

_T = TypeVar("_T")


class Oracle:
    """An `Engine`, with the same arguments, on an event loop of its own.

    Calls block, may come from any thread, and share batches. It works where a loop already runs, as in a notebook.
    """

    def __init__(self, corpus: Source | None = None, **options: Any) -> None:
        self._engine = Engine(corpus, **options)
        self._lock = threading.Lock()
        self._closed = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="parevo-oracle", daemon=True)
        self._thread.start()
        try:
            self._call(self._engine.__aenter__)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def verify(self, claim: str) -> Result:
        return self._call(lambda: self._engine.verify(claim))

    def verify_many(self, claims: Iterable[str]) -> list[Result]:
        """Results in the order of the claims."""
        given = claims if isinstance(claims, str) else list(claims)  # the caller's iterator stays on its thread
        return self._call(lambda: self._engine.verify_many(given))

    def close(self) -> None:
        """Calls that still wait fail with a ParevoError."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        await self._engine.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    def _call(self, work: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
        with self._lock:
            if self._closed:
                raise ParevoError("The oracle is closed.")
            future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the work is dropped

"""The asynchronous engine. Import it from `parevo`; this module's path is private."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self

from parevo.assembly import Parts
from parevo.config import SearchSettings, load_settings, merge, validate
from parevo.errors import InputError, ParevoError
from parevo.formats.rows import Source, checked_claim
from parevo.formats.scifact import read_claims
from parevo.protocols import Progress, no_progress
from parevo.records import Attack, Check, Result
from parevo.runs import run_search
from parevo.scheduling.tasks import cancel, in_order

_AHEAD = 128  # claims of one `verify_many` under way at once


class Engine:
    """Verifies claims, checks paraphrases and searches for attacks, batching the work of all its callers.

    `corpus` is a SciFact corpus file, or an iterable of its rows. `target` is a verifier's name or folder, or a
    function. `config` is a TOML file of settings, and further keywords override it. Use it as an async context
    manager, from one event loop.
    """

    def __init__(
        self,
        corpus: Source | None = None,
        *,
        target: str | os.PathLike[str] | Callable[[list[str]], Any] | None = None,
        config: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        function = target if callable(target) else None
        chosen = load_settings(config, {**settings, "target": None if function else target})
        self._parts = Parts(chosen, corpus, function, progress or no_progress)
        self._runs: set[asyncio.Task[None]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        try:
            if self._open().has_target:
                await self._parts.target()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Stop all runs, which can be resumed, and fail the requests that still wait."""
        self._closed = True
        await cancel(self._runs)
        await self._parts.aclose()

    async def verify(self, claim: str) -> Result:
        checked_claim(claim)
        return await (await self._open().target()).verify(claim)

    async def verify_many(self, claims: Iterable[str]) -> list[Result]:
        """Results in the order of the claims."""
        if isinstance(claims, str):
            raise InputError("verify_many takes a list of claims; verify takes one.")
        texts = [checked_claim(claim, f"Claim {number}") for number, claim in enumerate(claims, 1)]
        async with aclosing(in_order(self.verify, texts, _AHEAD)) as results:
            return [result async for result in results]

    async def check(self, original: str, paraphrase: str) -> Check:
        """Whether the paraphrase keeps the meaning of the original."""
        checked_claim(original, "The original")
        checked_claim(paraphrase, "The paraphrase")
        return await (await self._open().checker()).check(original, paraphrase)

    async def attack(
        self,
        claims: Source,
        out: str | os.PathLike[str],
        *,
        iterations: int | None = None,
        samples: int | None = None,
        seed: int | None = None,
        evolve: bool | None = None,
        limit: int | None = None,
    ) -> AsyncGenerator[Attack, None]:
        """Yield attacks as they are confirmed. `claims` is a claims file, or an iterable of its rows or of strings.

        The same call resumes the run in `out`, and yields its stored attacks first. Leaving the loop pauses the run.
        """
        parts = self._open()
        changes = {"iterations": iterations, "samples": samples, "seed": seed, "evolve": evolve}
        search = validate(SearchSettings, merge(parts.settings.search.model_dump(), changes))
        read = await asyncio.to_thread(read_claims, claims, limit)
        if pausing := [run for run in self._runs if run.cancelling()]:  # they still hold their folders
            await asyncio.wait(pausing)
        found: asyncio.Queue[Attack | None] = asyncio.Queue()
        run = asyncio.create_task(run_search(parts, read, Path(out), search, found.put_nowait))
        self._runs.add(run)
        run.add_done_callback(self._runs.discard)
        run.add_done_callback(lambda _: found.put_nowait(None))
        try:
            while attack := await found.get():
                yield attack
            if run.cancelled():
                raise ParevoError("The engine was closed during the run.")
            run.result()
        finally:
            await cancel([run])

    def stats(self) -> dict[str, dict[str, float]]:
        """Each stage's counts and times so far."""
        return self._parts.scheduler.stats()

    def _open(self) -> Parts:
        if self._closed:
            raise ParevoError("The engine is closed.")
        return self._parts

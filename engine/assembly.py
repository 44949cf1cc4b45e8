"""Open the parts that an engine's settings name, each when it is first needed. Private to parevo."""

import asyncio
from typing import Any

from parevo.config import Settings, limit_spinning, thread_budget
from parevo.equivalence.checker import SemanticChecker
from parevo.errors import InputError
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.rows import Source
from parevo.formats.scifact import read_corpus
from parevo.models.loader import Loaded, Models
from parevo.protocols import Progress
from parevo.scheduling.scheduler import CACHED_RESULTS, Scheduler
from parevo.scheduling.tasks import Lazy
from parevo.verification.builtin import BuiltinTarget
from parevo.verification.folders import verifier_settings
from parevo.verification.function import PREFIX, Function, FunctionTarget


class Parts:
    def __init__(
        self, settings: Settings, corpus: Source | None, function: Function | None, progress: Progress
    ) -> None:
        limit_spinning()
        self.settings = settings
        self.progress = progress
        self.scheduler = Scheduler(thread_budget(settings), CACHED_RESULTS if settings.cache else 0)
        self.models = Models(self.scheduler, settings.backend)
        self._corpus = corpus
        self._function = function or (settings.target if settings.target.startswith(PREFIX) else None)
        self.has_target = corpus is not None or self._function is not None
        self.target = Lazy(self._open_target)
        self.checker = Lazy(lambda: SemanticChecker.open(settings.checker, self.models, settings.precision))
        self.generator = Lazy(self._open_generator)

    async def aclose(self) -> None:
        lazies: tuple[Lazy[Any], ...] = self.target, self.checker, self.generator
        for lazy in lazies:
            await lazy.cancel()
        await self.scheduler.close()
        if isinstance(self.target.value, FunctionTarget):
            self.target.value.close()

    async def _open_target(self) -> BuiltinTarget | FunctionTarget:
        settings = self.settings
        if self._function is not None:
            return await FunctionTarget.open(
                self._function, settings.target_version, self.scheduler, cache=settings.cache
            )
        verifier = verifier_settings(settings.target, settings.verifier)
        if self._corpus is None:
            raise InputError("The built-in verifier needs a corpus of abstracts: give --corpus, or corpus= in Python.")
        corpus = await asyncio.to_thread(read_corpus, self._corpus)
        return await BuiltinTarget.open(verifier, corpus, self.models, settings.precision, self.progress)

    async def _open_generator(self) -> tuple[Checkpoint, Loaded]:
        checkpoint = await self.models.checkpoint(self.settings.generator.model, "generator")
        return checkpoint, await self.models.open(checkpoint, self.settings.precision)

"""Keep the generator tuned on every attack of the earlier iterations."""

import shutil
import time
from pathlib import Path

from parevo.formats.files import atomic_folder
from parevo.protocols import Generator, Trainer
from parevo.store.run import RunStore


class Tuner:
    """The weights follow from the database, so they are made again if they are lost."""

    def __init__(self, store: RunStore, generator: Generator, trainer: Trainer, folder: Path) -> None:
        self._store, self._generator, self._trainer, self._folder = store, generator, trainer, folder
        self._loaded = 0

    async def evolve(self, iteration: int) -> None:
        attacks = [attack for attack in self._store.attacks() if attack.iteration < iteration]
        after = attacks[-1].iteration if attacks else 0
        if after == self._loaded:  # no new attack: training would give the same weights again
            return
        weights = self._folder / f"after-{after}"
        if not (self._store.has_tuning(after) and weights.exists()):
            started = time.perf_counter()
            for old in self._folder.glob("after-*"):
                # Moved away first, so that a kill cannot leave half of it under a name that is trusted.
                shutil.rmtree(self._folder / ".old", ignore_errors=True)
                shutil.rmtree(old.rename(self._folder / ".old"), ignore_errors=True)
            with atomic_folder(weights) as partial:
                details = await self._trainer.fit(attacks, partial)
            seconds = round(time.perf_counter() - started, 2)
            self._store.set_tuning(after, {"attacks": len(attacks), "seconds": seconds, **details})
        await self._generator.load(weights)
        self._loaded = after

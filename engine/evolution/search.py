"""T5-ParEvo: sample paraphrases, keep the attacks among them, tune the generator on those, and go again.

Each iteration is one wave, planned from what the store has committed. Within it the stages overlap, but no step reads
another claim's progress, so neither timing nor a restart changes the result.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from parevo.config import SearchSettings
from parevo.evolution.judge import Judge
from parevo.evolution.samples import sample_seeds, screen
from parevo.evolution.tracker import Tracker
from parevo.evolution.tuner import Tuner
from parevo.protocols import Generator
from parevo.scheduling.tasks import for_each, gather
from parevo.store.run import RunStore, Subject


@dataclass(frozen=True)
class Search:
    settings: SearchSettings
    store: RunStore
    generator: Generator
    judge: Judge
    tuner: Tuner
    tracker: Tracker
    width: int  # claims under way at once
    on_iteration: Callable[[], None]

    async def run(self) -> str:
        """Returns why the search ended."""
        await for_each(self.tracker.asking(self.judge.admit), self.store.unasked_claims(), 4 * self.width)
        subjects = self.store.subjects()
        if not subjects:
            return "no_eligible_claims"
        for iteration in range(self.store.completed_iterations() + 1, self.settings.iterations + 1):
            if self._stalled(iteration):
                return "no_new_claims"
            started = time.perf_counter()
            if self.settings.evolve:
                self.tracker.begin(iteration, len(subjects), "tuning")
                await self.tuner.evolve(iteration)
            self.tracker.begin(iteration, len(subjects))
            await for_each(partial(self._attack, iteration), subjects, self.width)
            self.store.complete_iteration(iteration, time.perf_counter() - started)
            self.on_iteration()
        return "iterations"

    async def _attack(self, iteration: int, subject: Subject) -> None:
        if not self.store.candidates(iteration, subject.position):
            samples = await self.generator.sample(subject.text, sample_seeds(self.settings, subject, iteration))
            self.store.add_samples(iteration, subject, [screen(subject, sample) for sample in samples])
        await gather(self.judge.settle(subject, item) for item in self.store.candidates(iteration, subject.position))
        self.tracker.advance()

    def _stalled(self, iteration: int) -> bool:
        """Whether the last `patience` iterations broke no claim that stood before them."""
        last_gain = max((first for first in self.store.first_attacks() if first < iteration), default=0)
        return 0 < self.settings.patience <= iteration - 1 - last_gain

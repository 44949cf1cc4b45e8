"""The roles that the runtime injects into the loop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from parevo.records import Attack, Check, Result, Sample


class Target(Protocol):
    async def verify(self, claim: str) -> Result: ...

    async def confirm(self, claim: str) -> Result:
        """A second, independent answer: in fp32 for our verifiers, asked afresh for any other."""


class Checker(Protocol):
    async def check(self, original: str, paraphrase: str) -> Check: ...


class Generator(Protocol):
    async def sample(self, claim: str, seeds: Sequence[int]) -> list[Sample]:
        """One sample for each seed, which depends on that seed, the claim and the weights alone."""

    async def load(self, weights: Path) -> None:
        """Take up what a trainer wrote."""


class Trainer(Protocol):
    async def fit(self, attacks: Sequence[Attack], out: Path) -> dict[str, object]:
        """Tune the generator's initial weights on the attacks, write them to `out`, and describe the training."""


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int, note: str = "") -> None: ...


def no_progress(task: str, done: int, total: int, note: str = "") -> None:
    """The `Progress` that shows nothing."""

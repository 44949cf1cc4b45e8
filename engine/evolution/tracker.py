"""Tell the display how far a search has come."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from parevo.protocols import Progress
from parevo.records import Attack, Id

_T = TypeVar("_T")


class Tracker:
    def __init__(self, progress: Progress, iterations: int, unasked: int) -> None:
        self._progress, self._iterations, self._unasked = progress, iterations, unasked
        self._attacked: set[Id] = set()
        self._attacks = self._asked = self._done = self._iteration = self._subjects = 0

    def asking(self, admit: Callable[[_T], Awaitable[None]]) -> Callable[[_T], Awaitable[None]]:
        async def counted(claim: _T) -> None:
            await admit(claim)
            self._asked += 1
            self._progress("Verifying claims", self._asked, self._unasked)

        return counted

    def count(self, attack: Attack) -> None:
        self._attacks += 1
        self._attacked.add(attack.id)

    def begin(self, iteration: int, subjects: int, phase: str = "") -> None:
        self._iteration, self._subjects, self._done = iteration, subjects, (iteration - 1) * subjects
        self._show(phase)

    def advance(self) -> None:
        self._done += 1
        self._show()

    def _show(self, phase: str = "") -> None:
        note = f"iteration {self._iteration}/{self._iterations}{', ' if phase else ''}{phase}"
        note += f" · {self._attacks} attacks on {len(self._attacked)} of {self._subjects} claims"
        self._progress("Attacking", self._done, self._iterations * self._subjects, note)

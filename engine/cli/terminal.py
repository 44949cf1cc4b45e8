"""Progress and notices on standard error. Users' text is shown as text, never as markup or control codes."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from parevo.protocols import Progress

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SECONDS_BETWEEN_LINES = 15

notices = Console(stderr=True, soft_wrap=True)


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text)), style=style)


class NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices.print(plain(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else "dim"))


@dataclass
class _Task:
    bar: bars.TaskID
    started: float
    first: int  # where a resumed task stood
    printed: float = 0.0


@contextmanager
def live_progress() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere, as in a log, a line now and then."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
    )
    display = bars.Progress(*columns, console=notices, refresh_per_second=2, redirect_stdout=False)
    tasks: dict[str, _Task] = {}

    def update(task: str, done: int, total: int, note: str = "") -> None:
        now = time.monotonic()
        if task not in tasks:
            tasks[task] = _Task(display.add_task(task, note=""), now, done)
        state = tasks[task]
        if state.first < done < total:
            left = (now - state.started) * (total - done) / (done - state.first)
            note = " · ".join(filter(None, (note, f"{timedelta(seconds=round(left))} left")))
        display.update(state.bar, completed=done, total=total, note=note)
        if notices.is_terminal:
            display.start()
        elif done == total or now - state.printed > _SECONDS_BETWEEN_LINES:
            state.printed = now
            notices.print(plain(f"{task}: {done}/{total} {note}".rstrip()))

    try:
        yield update
    finally:
        if notices.is_terminal:
            display.stop()

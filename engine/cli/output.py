"""Results on standard output, or in a file."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, redirect_stdout
from pathlib import Path
from typing import BinaryIO, TypeVar

from rich.table import Table

from parevo.cli.terminal import notices, plain
from parevo.errors import InputError
from parevo.formats.files import atomic_file
from parevo.formats.rows import dump_row
from parevo.protocols import Progress
from parevo.scheduling.tasks import in_order

_T = TypeVar("_T")
_AHEAD = 64


@contextmanager
def results_file(out: Path | None, *inputs: str | None) -> Iterator[BinaryIO]:
    """While it is open, what a user's function prints goes to standard error, and so stays out of the results."""
    if out and out.is_file() and any(name and Path(name).exists() and out.samefile(name) for name in inputs):
        raise InputError(f"{out} is also an input, and would be overwritten. Choose another --out.")
    stdout = sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        if out is None:
            yield stdout
        else:
            with atomic_file(out) as file:
                yield file


async def write_rows(
    file: BinaryIO, row: Callable[[_T], Awaitable[object]], items: Sequence[_T], task: str, progress: Progress
) -> None:
    rows: AsyncGenerator[object, None] = in_order(row, items, _AHEAD)
    async with aclosing(rows):
        done = 0
        async for value in rows:
            file.write(dump_row(value))
            file.flush()
            done += 1
            if not file.isatty():  # there, the rows are the progress, and a bar would be drawn over them
                progress(task, done, len(items))


def show_stats(stats: Mapping[str, Mapping[str, float]]) -> None:
    columns = {"computed": "computed", "cache_hits": "cached", "merged": "merged", "batches": "batches"}
    table = Table("stage", *columns.values(), "busy s", box=None)
    for stage, row in stats.items():
        table.add_row(plain(stage), *(f"{row[key]:.0f}" for key in columns), f"{row['busy_seconds']:.1f}")
    notices.print(table)

"""`parevo check`"""

from typing import Annotated

from typer import Argument

from parevo.cli import options


def check(
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help='Lines of {"original", "paraphrase"}, or - for standard input.')
    ],
    out: options.Out = None,
    config: options.Config = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
    no_cache: options.NoCache = False,
    stats: options.Stats = False,
) -> None:
    """Say whether paraphrases keep their meaning. Adds "equivalent" and "reason" to each line."""
    import asyncio

    from parevo.cli.output import results_file, show_stats, write_rows
    from parevo.cli.terminal import live_progress
    from parevo.formats.rows import read_rows
    from parevo.runtime import Engine

    read = [(row.fields, row.sentence("original"), row.sentence("paraphrase")) for row in read_rows(pairs, "pairs")]
    cache = False if no_cache else None

    async def run() -> None:
        with results_file(out, pairs) as file, live_progress() as progress:
            # The checker needs no target, so one that the settings name stays unopened.
            engine = Engine(
                target="default", config=config, backend=backend, precision=precision, threads=threads, cache=cache
            )

            async def row(index: int) -> object:
                fields, original, paraphrase = read[index]
                found = await engine.check(original, paraphrase)
                return {**fields, "equivalent": found.equivalent, "reason": found.reason}

            async with engine:
                await write_rows(file, row, range(len(read)), "Checking pairs", progress)
        if stats:
            show_stats(engine.stats())

    asyncio.run(run())

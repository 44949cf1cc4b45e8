"""`parevo verify`"""

from typing import Annotated, Any

from typer import Argument, Option

from parevo.cli import options
from parevo.errors import InputError
from parevo.records import Claim, Result, Verdict


def verify(
    claims: Annotated[str | None, Argument(metavar="CLAIMS", help="JSON Lines, or - for standard input.")] = None,
    claim: Annotated[str | None, Option(metavar="TEXT", help="Verify this one claim, and show it readably.")] = None,
    corpus: options.Corpus = None,
    out: options.Out = None,
    submission: Annotated[bool, Option("--submission", help="Write only what SciFact's leaderboard takes.")] = False,
    limit: options.Limit = None,
    target: options.Target = None,
    target_version: options.TargetVersion = None,
    config: options.Config = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
    no_cache: options.NoCache = False,
    stats: options.Stats = False,
) -> None:
    """Check claims against a corpus. Writes JSON Lines, in the order of the claims."""
    import asyncio

    from parevo.cli.output import results_file, show_stats, write_rows
    from parevo.cli.terminal import live_progress
    from parevo.formats.rows import checked_claim
    from parevo.formats.scifact import read_claims, result_line, submission_line
    from parevo.runtime import Engine

    if (claims is None) == (claim is None):
        raise InputError("Give either a file of claims or --claim.")
    read = [Claim(1, checked_claim(claim, "--claim"))] if claims is None else read_claims(claims, limit)
    readable = claims is None and out is None and not submission
    settings: dict[str, Any] = {"backend": backend, "precision": precision, "threads": threads}
    settings |= {"target_version": target_version, "cache": False if no_cache else None}

    async def run() -> Result | None:
        shown = None
        with results_file(out, claims, corpus) as file, live_progress() as progress:
            async with Engine(corpus, target=target, config=config, progress=progress, **settings) as engine:

                async def row(item: Claim) -> object:
                    return (submission_line if submission else result_line)(item.id, await engine.verify(item.text))

                if readable:
                    shown = await engine.verify(read[0].text)
                else:
                    await write_rows(file, row, read, "Verifying claims", progress)
        if stats:
            show_stats(engine.stats())
        return shown

    if result := asyncio.run(run()):
        _show(result)


def _show(result: Result) -> None:
    from rich.console import Console
    from rich.padding import Padding

    from parevo.cli.terminal import plain

    def heading(verdict: Verdict, confidence: float | None) -> str:
        return verdict if confidence is None else f"{verdict} (confidence {confidence:.2f})"

    colours = {Verdict.SUPPORT: "green", Verdict.CONTRADICT: "red", Verdict.NOT_ENOUGH_INFO: "yellow"}
    console = Console()
    console.print(plain(result.claim))
    console.print(plain(heading(result.verdict, result.confidence), f"bold {colours[result.verdict]}"))
    for item in result.evidence:
        console.print()
        console.print(plain(f"[{item.doc_id}] {item.title}", "bold"))
        console.print(plain(f"  {heading(item.label, item.confidence)}", colours[item.label]))
        for index, sentence in zip(item.sentences, item.text, strict=False):
            console.print(Padding(plain(f"{index}: {sentence.strip()}"), (0, 0, 0, 2), expand=False))

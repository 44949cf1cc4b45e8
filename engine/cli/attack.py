"""`parevo attack`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from parevo.cli import options
from parevo.errors import InputError

_MOST_SHOWN = 20


def attack(
    out: Annotated[Path, Option(metavar="RUN", help="The run's folder. The same command resumes it.")],
    claims: Annotated[str | None, Argument(metavar="CLAIMS", help="JSON Lines, or - for standard input.")] = None,
    corpus: options.Corpus = None,
    demo: Annotated[bool, Option("--demo", help="Use the invented claims and corpus in the package.")] = False,
    iterations: Annotated[int | None, Option(min=1, metavar="K", help="Default: 10, and 3 for the demo.")] = None,
    samples: Annotated[
        int | None, Option(min=1, metavar="H", help="For each claim and iteration. Default: 10.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, metavar="S", help="Default: 0.")] = None,
    patience: Annotated[
        int | None, Option(min=0, help="Stop when this many iterations break no new claim; 0 never stops. Default: 5.")
    ] = None,
    limit: options.Limit = None,
    target: options.Target = None,
    target_version: options.TargetVersion = None,
    generator: Annotated[str | None, Option(help="A T5 model or adapter: a Hugging Face id or a folder.")] = None,
    no_evolve: Annotated[bool, Option("--no-evolve", help="Skip the fine-tuning between iterations.")] = False,
    tuning: Annotated[options.MethodName | None, Option(help="Which weights to fine-tune. Default: lora.")] = None,
    config: options.Config = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
    stats: options.Stats = False,
) -> None:
    """Search for paraphrases that keep a claim's meaning and flip its verdict."""
    import asyncio
    import sys
    from contextlib import redirect_stdout

    import orjson

    from parevo import demo as demo_files
    from parevo.cli.output import show_stats
    from parevo.cli.terminal import live_progress, notices, plain
    from parevo.formats.rows import read_rows
    from parevo.formats.scifact import parse_claims
    from parevo.runtime import Engine

    if demo:
        if claims or corpus:
            raise InputError("--demo brings its own claims and corpus; leave yours out, or drop --demo.")
        claims, corpus, iterations = str(demo_files.CLAIMS), str(demo_files.CORPUS), iterations or demo_files.ITERATIONS
        notices.print(plain("The demo's claims and abstracts are invented and model-written.", "dim"))
    if claims is None:
        raise InputError("Give a file of claims, or --demo.")
    rows = list(read_rows(claims, "claims", limit=limit))
    parse_claims(rows)  # a bad file is refused before any model loads
    search = {"iterations": iterations, "samples": samples, "seed": seed, "patience": patience}
    settings: dict[str, Any] = {
        "search": search | {"evolve": False if no_evolve else None},
        "generator": {"model": generator},
        "tuning": {"method": tuning},
        "target_version": target_version,
        "backend": backend,
        "precision": precision,
        "threads": threads,
    }

    async def run() -> None:
        with live_progress() as progress, redirect_stdout(sys.stderr):
            async with Engine(corpus, target=target, config=config, progress=progress, **settings) as engine:
                async for _ in engine.attack((row.fields for row in rows), out):
                    pass
        if stats:
            show_stats(engine.stats())

    asyncio.run(run())
    _show(orjson.loads((out / "summary.json").read_bytes()), out)


def _show(summary: dict[str, Any], out: Path) -> None:
    from itertools import islice

    import orjson
    from rich.console import Console

    from parevo.cli.terminal import plain

    console = Console(soft_wrap=True)
    with (out / "attacks.jsonl").open("rb") as file:
        for found in map(orjson.loads, islice(file, _MOST_SHOWN)):
            console.print(plain(f"Claim {found['id']}, iteration {found['iteration']}", "dim"))
            console.print(plain(f"  {found['verdict_before']:<10}  {found['original']}"))
            console.print(plain(f"  {found['verdict_after']:<10}  {found['paraphrase']}", "bold"))
    if summary["attacks"] > _MOST_SHOWN:
        console.print(plain(f"... and {summary['attacks'] - _MOST_SHOWN} more."))
    endings = {
        "no_eligible_claims": "No claim is eligible: each got no verdict, or not the one that its label gives.",
        "no_new_claims": "Stopped early, as the last iterations broke no new claim. --patience 0 goes on.",
    }
    if summary["stopped"] in endings:
        console.print(plain(endings[summary["stopped"]]))
    names = ("claims", "eligible", "attacked", "attacks", "unstable", "queries", "iterations")
    console.print(plain(" · ".join(f"{name} {summary[name]}" for name in names), "bold"))
    console.print(plain(f"Results are in {out}: attacks.jsonl, report.html, summary.json and run.sqlite."))

"""`parevo eval`"""

from typing import Annotated, Any

from typer import Argument, Option

from parevo.cli import options
from parevo.errors import InputError


def evaluate(
    claims: Annotated[str, Argument(metavar="CLAIMS", help="Claims with gold evidence, in SciFact's format.")],
    corpus: options.Corpus = None,
    predictions: Annotated[str | None, Option(metavar="FILE", help="Score this file instead of a verifier.")] = None,
    oracle: Annotated[bool, Option("--oracle", help="Give the verifier each claim's gold abstracts.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of a table.")] = False,
    limit: options.Limit = None,
    target: options.Target = None,
    config: options.Config = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    threads: options.Threads = None,
) -> None:
    """Print SciFact's twelve official figures, retrieval recall and claim-level accuracy."""
    import asyncio
    import sys
    from contextlib import aclosing, redirect_stdout

    import orjson

    from parevo.assembly import Parts
    from parevo.cli.terminal import live_progress
    from parevo.config import load_settings
    from parevo.formats.scifact import read_claims, read_predictions
    from parevo.workflows import evaluate as workflow

    if predictions and (oracle or target):
        raise InputError("--predictions scores a file, so --oracle and --target do not apply.")
    read = read_claims(claims, limit)
    settings = load_settings(config, {"target": target, "backend": backend, "precision": precision, "threads": threads})

    async def run() -> dict[str, Any]:
        with live_progress() as progress, redirect_stdout(sys.stderr):
            async with aclosing(Parts(settings, corpus, None, progress)) as parts:
                return await workflow.evaluate(parts, read, oracle=oracle)

    figures = workflow.score_predictions(read, read_predictions(predictions)) if predictions else asyncio.run(run())
    if as_json:
        print(orjson.dumps(figures).decode())
        return
    print(f"{figures['claims']} claims, {figures['setting']}")
    if figures.get("claims_without_prediction"):
        print(f"{figures['claims_without_prediction']} more have no prediction, and are left out")
    show_official(figures)
    print(f"\nclaim accuracy {100 * figures['claim_accuracy']:.2f}")
    for key, value in figures.items():
        if key.startswith("recall_at_"):
            print(f"retrieval {key.replace('_', ' ')}: {value:.3f}")


def show_official(figures: dict[str, Any]) -> None:
    from parevo.verification.scoring import MEASURES

    parts = ("precision", "recall", "f1")
    print(f"{'':<22}" + "".join(f"{part:>11}" for part in parts))
    for measure in MEASURES:
        print(f"{measure:<22}" + "".join(f"{100 * figures[f'{measure}_{part}']:>11.2f}" for part in parts))

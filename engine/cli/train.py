"""`parevo train`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from parevo.cli import options
from parevo.errors import InputError


class _Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


def verifier(
    claims: Annotated[str, Argument(metavar="CLAIMS", help="Claims with gold evidence, in SciFact's format.")],
    corpus: Annotated[str, Option(metavar="FILE", help="The abstracts that they cite.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="For --target. The same command resumes the training.")],
    base: Annotated[str | None, Option(metavar="MODEL", help="Start every stage from this id or folder.")] = None,
    method: Annotated[options.MethodName | None, Option(help="Which weights to train. Default: lora.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For every stage.")] = None,
    device: Annotated[_Device | None, Option(help="Default: cpu.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0.")] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="STAGE", help="Train this stage, or just the thresholds; take the rest from --target."),
    ] = None,
    target: Annotated[str | None, Option(help="With --only: default, or a trained folder.")] = None,
    limit: options.Limit = None,
    config: options.Config = None,
    threads: options.Threads = None,
) -> None:
    """Train RerrFact's four classifiers, and choose their thresholds on held-out claims."""
    import asyncio

    from parevo.cli.evaluate import show_official
    from parevo.cli.terminal import live_progress
    from parevo.config import limit_spinning, load_settings
    from parevo.formats.scifact import read_claims, read_corpus
    from parevo.verification.rerrfact import FEATURES

    if target and not only:
        raise InputError("--target names the verifier whose other stages are kept, so it needs --only.")
    training: dict[str, Any] = {stage: {"base": base, "epochs": epochs} for stage in FEATURES}
    training |= {"method": method, "device": device, "seed": seed}
    settings = load_settings(config, {"training": training, "target": target, "threads": threads})
    read, documents = read_claims(claims, limit), read_corpus(corpus)
    limit_spinning()

    from parevo.workflows.train_verifier import train_verifier  # loads torch, so it comes after the quick refusals

    with live_progress() as progress:
        report = asyncio.run(train_verifier(read, documents, out, settings, only or (), progress))
    print(f"On the {report['held_out_claims']} held-out claims, which also chose the thresholds:")
    show_official(report["held_out"])
    print(f"The verifier is in {out}. Use it with --target {out}.")

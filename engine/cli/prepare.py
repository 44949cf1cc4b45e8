"""`parevo export`, `parevo index` and `parevo data`: work that can be done ahead of time."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parevo.cli import options


class _Form(StrEnum):
    int8 = "int8"
    fp32 = "fp32"
    half = "half"


class _DataSet(StrEnum):
    scifact = "scifact"


def export(
    models: Annotated[
        list[str] | None,
        Argument(metavar="[MODEL]...", help="Hugging Face ids or folders. Default: all in the settings."),
    ] = None,
    precision: Annotated[_Form, Option(help="half is fp16, or bf16 for T5, and is meant for CUDA.")] = _Form.int8,
    target: options.Target = None,
    config: options.Config = None,
) -> None:
    """Convert models to ONNX and compare them with PyTorch. Writes a JSON line for each."""
    from dataclasses import asdict

    from parevo.cli.output import results_file
    from parevo.config import load_settings
    from parevo.exporters.cache import ensure_export
    from parevo.formats.checkpoints import find_checkpoint
    from parevo.formats.rows import dump_row
    from parevo.verification.folders import model_names, verifier_settings
    from parevo.verification.function import PREFIX

    if not models:
        settings = load_settings(config, {"target": target})
        models = [settings.checker.model, settings.generator.model]
        if not settings.target.startswith(PREFIX):
            models += model_names(verifier_settings(settings.target, settings.verifier))
    with results_file(None) as file:
        for checkpoint in [find_checkpoint(name) for name in dict.fromkeys(models)]:
            made = ensure_export(checkpoint, precision.value)
            figures = {key: value for key, value in asdict(made.manifest).items() if key != "refusal"}
            file.write(
                dump_row({"model": checkpoint.name, "folder": str(made.folder), **figures, "fallback": made.fallback})
            )
            file.flush()


def index(
    corpus: Annotated[str | None, Argument(metavar="CORPUS", help="Abstracts, in SciFact's format.")] = None,
    named: Annotated[str | None, Option("--corpus", hidden=True)] = None,
    target: options.Target = None,
    config: options.Config = None,
    backend: options.Backend = None,
    threads: options.Threads = None,
) -> None:
    """Build a corpus's indexes now, rather than on first use."""
    import asyncio
    from contextlib import aclosing

    from parevo.assembly import Parts
    from parevo.cli.terminal import live_progress
    from parevo.config import load_settings
    from parevo.errors import InputError
    from parevo.formats.files import cache_root
    from parevo.formats.scifact import read_corpus
    from parevo.retrieval.indexes import open_retriever
    from parevo.verification.folders import retrieval_settings

    if not (source := corpus or named):
        raise InputError("Give the corpus to index.")
    documents = read_corpus(source)
    settings = load_settings(config, {"target": target, "backend": backend, "threads": threads})
    retrieval = retrieval_settings(settings.target, settings.verifier)

    async def run() -> None:
        with live_progress() as progress:
            async with aclosing(Parts(settings, None, None, progress)) as parts:
                await open_retriever(documents, retrieval, parts.models, progress)

    asyncio.run(run())
    print(f"{len(documents)} abstracts are indexed in {cache_root() / 'indexes'}.")


def data(
    name: Annotated[_DataSet, Argument(metavar="NAME", help="The data set: scifact.")],
    out: Annotated[Path, Option(metavar="FOLDER")] = Path("data/scifact"),
    url: Annotated[str | None, Option(help="A mirror of the official archive.")] = None,
) -> None:
    """Download a data set and check it."""
    from parevo.cli.terminal import live_progress
    from parevo.formats.download import SCIFACT, SCIFACT_URL, download

    with live_progress() as progress:
        download(url or SCIFACT_URL, out, SCIFACT, progress)
    print(f"SciFact (Wadden et al., 2020; claims CC BY 4.0, abstracts ODC-By 1.0) is in {out}: {', '.join(SCIFACT)}.")

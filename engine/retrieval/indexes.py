"""Build a corpus's indexes once, and reopen them from the cache."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

from filelock import AsyncFileLock

from parevo.config import RetrievalSettings
from parevo.errors import ParevoError
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.files import atomic_folder, cache_root, digest, lock_path, write_json
from parevo.models.loader import Models
from parevo.protocols import Progress
from parevo.records import Document
from parevo.retrieval.dense import DenseIndex, save_dense, snap
from parevo.retrieval.retriever import Retriever
from parevo.retrieval.sparse import SparseIndex, build_sparse
from parevo.scheduling.tasks import in_order

FORMAT = 1

_Index = TypeVar("_Index")


async def open_retriever(
    corpus: list[Document], settings: RetrievalSettings, models: Models, progress: Progress
) -> Retriever:
    texts = [document.text for document in corpus]
    content = digest(texts)
    sparse = dense = embedder = None

    async def write_sparse(folder: Path) -> None:
        progress("Indexing words", 0, len(texts))
        await asyncio.to_thread(build_sparse, texts, settings.weighting, folder)
        progress("Indexing words", len(texts), len(texts))

    async def write_dense(folder: Path, checkpoint: Checkpoint) -> None:
        model = await models.embedder(checkpoint, settings.index_precision)
        vectors = []
        async with aclosing(in_order(model.embed, (settings.passage_prefix + text for text in texts), 256)) as stream:
            async for vector in stream:
                vectors.append(snap(vector))
                progress("Embedding abstracts", len(vectors), len(texts))
        save_dense(vectors, folder)

    if settings.mode != "dense":
        recipe = {"kind": "sparse", "corpus": content, "weighting": settings.weighting}
        sparse = await _open(recipe, write_sparse, SparseIndex)
    if settings.mode != "sparse":
        checkpoint = await models.checkpoint(settings.embedder, "embedder")
        recipe = {"kind": "dense", "corpus": content, "embedder": checkpoint.content, "prefix": settings.passage_prefix}
        recipe |= {"backend": models.backend, "precision": settings.index_precision}
        dense = await _open(recipe, lambda folder: write_dense(folder, checkpoint), DenseIndex)
        # A query is short, so fp32 costs little, and the int8 verifier and its fp32 twin see the same abstracts.
        embedder = await models.embedder(checkpoint, "fp32")
    return Retriever(corpus, settings, sparse, dense, embedder, models.scheduler)


async def _open(
    recipe: dict[str, str], write: Callable[[Path], Awaitable[None]], read: Callable[[Path], _Index]
) -> _Index:
    folder = cache_root() / "indexes" / f"{recipe['kind']}-v{FORMAT}-{digest(recipe)}"
    if not folder.exists():
        async with AsyncFileLock(lock_path(folder)):
            if not folder.exists():
                with atomic_folder(folder) as partial:
                    await write(partial)
                    write_json(partial / "index.json", {"format": FORMAT, **recipe})
    try:
        return await asyncio.to_thread(read, folder)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise ParevoError(f"The index in {folder} is damaged. Delete that folder to build it again.") from error

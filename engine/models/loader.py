"""Open each model once, on the chosen back end, and record what was opened."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from parevo.backends.tokenizer import Tokenizer
from parevo.exporters.cache import ensure_export
from parevo.formats.checkpoints import Checkpoint, Kind, find_checkpoint
from parevo.models.encoders import Embedder, PairClassifier
from parevo.scheduling.memo import Memo
from parevo.scheduling.scheduler import Scheduler

Precision = Literal["int8", "fp32"]

_MOST_MODELS = 64
_EXPORTS_AT_ONCE = 2  # each takes several times its model's size in memory


@dataclass(frozen=True)
class Loaded:
    backend: Any
    tokenizer: Tokenizer
    precision: str


class Models:
    def __init__(self, scheduler: Scheduler, backend: str) -> None:
        self.scheduler = scheduler
        self.backend = backend
        self.fallbacks: dict[str, str] = {}
        self._turns = asyncio.Semaphore(min(_EXPORTS_AT_ONCE, scheduler.workers.count))
        self._checkpoints = Memo(self._find, _MOST_MODELS)
        self._encoders = Memo(self._open_encoder, _MOST_MODELS)

    async def checkpoint(self, name: str, kind: Kind) -> Checkpoint:
        checkpoint = await self._checkpoints(name)
        checkpoint.require(kind)
        return checkpoint

    async def classifier(self, checkpoint: Checkpoint, precision: Precision) -> PairClassifier:
        classifier: PairClassifier = await self._encoders((checkpoint, self._runs_in(precision)))
        return classifier

    async def embedder(self, checkpoint: Checkpoint, precision: Precision) -> Embedder:
        embedder: Embedder = await self._encoders((checkpoint, self._runs_in(precision)))
        return embedder

    def describe(self, checkpoint: Checkpoint, precision: Precision) -> dict[str, str]:
        """What decides the outputs of a model that has been opened, and the name that it was given by."""
        fell_back = checkpoint.name in self.fallbacks
        return {
            "name": checkpoint.name,
            "content": checkpoint.content,
            "precision": "fp32" if fell_back else self._runs_in(precision),
        }

    async def open(self, checkpoint: Checkpoint, precision: Precision, exports: Path | None = None) -> Loaded:
        async with self._turns:
            if self.backend == "torch":
                return await asyncio.to_thread(_open_torch, checkpoint)
            return await asyncio.to_thread(self._open_onnx, checkpoint, precision, exports)

    def _runs_in(self, precision: Precision) -> Precision:
        return "fp32" if self.backend == "torch" else precision

    async def _find(self, name: str) -> Checkpoint:
        return await asyncio.to_thread(find_checkpoint, name)

    async def _open_encoder(self, key: tuple[Checkpoint, Precision]) -> Any:
        checkpoint, precision = key
        loaded = await self.open(checkpoint, precision)
        name = f"{checkpoint.short_name} ({loaded.precision})"
        if checkpoint.kind == "embedder":
            return Embedder(name, loaded.backend, loaded.tokenizer, checkpoint.pooling, self.scheduler)
        return PairClassifier(name, loaded.backend, loaded.tokenizer, self.scheduler)

    def _open_onnx(self, checkpoint: Checkpoint, precision: Precision, exports: Path | None) -> Loaded:
        export = ensure_export(checkpoint, precision, exports)
        if export.fallback:
            self.fallbacks[checkpoint.name] = export.fallback
        return Loaded(export.open(), Tokenizer.from_folder(export.folder, checkpoint.window), export.manifest.form)


def _open_torch(checkpoint: Checkpoint) -> Loaded:
    from parevo.backends.pytorch import load_model, reference, serialize_tokenizer

    tokenizer = Tokenizer(serialize_tokenizer(checkpoint), checkpoint.window)
    return Loaded(reference(checkpoint, load_model(checkpoint)), tokenizer, "fp32")

"""Paraphrases from a T5 model whose weights change between iterations."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from parevo.config import GeneratorSettings
from parevo.formats.adapters import Adapter, read_adapter
from parevo.formats.checkpoints import Checkpoint, find_checkpoint
from parevo.models.loader import Loaded, Models, Precision
from parevo.paraphrase.sampling import Vocabulary, sample
from parevo.paraphrase.spelling import Spelling
from parevo.records import Sample
from parevo.scheduling.batcher import Batcher, Limits

_Request = tuple[str, Sequence[int]]


class T5Generator:
    """One for each run: runs share the loaded model, but not their tuned weights."""

    def __init__(
        self, checkpoint: Checkpoint, loaded: Loaded, settings: GeneratorSettings, models: Models, precision: Precision
    ) -> None:
        self.tokenizer = loaded.tokenizer
        self._backend = loaded.backend
        self._adapter: Adapter = {}
        self._settings, self._models, self._precision = settings, models, precision
        config = checkpoint.read("config.json")
        start, end = config.get("decoder_start_token_id", 0), config.get("eos_token_id", 1)
        banned = [*(self.tokenizer.special_ids - {end}), *range(self.tokenizer.size, config["vocab_size"])]
        self._vocabulary = Vocabulary(start, end, np.array(banned))
        # A claim's samples are one batch already; more rows in a pass do not make a row cheaper on a CPU.
        self._batcher: Batcher[_Request, list[Sample]] = models.scheduler.batcher(
            "generation", lambda requests: [self._sample(*request) for request in requests], Limits(items=1)
        )

    async def sample(self, claim: str, seeds: Sequence[int]) -> list[Sample]:
        return await self._batcher((claim, seeds))

    async def load(self, weights: Path) -> None:
        if (weights / "adapter_config.json").exists():
            self._adapter = read_adapter(weights)
        else:  # all weights changed, so only a new export will do; it is kept with them, not in the cache
            checkpoint = await asyncio.to_thread(find_checkpoint, str(weights.absolute()))
            self._backend = (await self._models.open(checkpoint, self._precision, weights / "onnx")).backend

    def _sample(self, claim: str, seeds: Sequence[int]) -> list[Sample]:
        spelling = Spelling(claim, self.tokenizer)
        prompt = self._settings.prompt + spelling.hide(claim)
        if not self.tokenizer.fits(prompt):
            return [Sample("", finished=False)] * len(seeds)
        source = self.tokenizer.single(prompt).ids
        longest = min(len(source) * 3 // 2 + 8, self.tokenizer.window)
        drawn = sample(self._backend.start(source, self._adapter), seeds, longest, self._vocabulary, self._settings)
        return [Sample(spelling.restore(self.tokenizer.decode(tokens)).strip(), ended) for tokens, ended in drawn]

"""The waits between pieces of work: `--help`, reopening an index and a verifier, and taking up a new adapter."""

import asyncio
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any

from parevo import Attack, Engine, Verdict
from parevo.assembly import Parts
from parevo.config import Settings, TuningSettings
from parevo.paraphrase.t5 import T5Generator
from parevo.protocols import no_progress
from parevo.training.generator import GeneratorTrainer

_REPEATS = 5
_CLAIM = "Smoking raises the risk of stroke."


async def measure(data: Path) -> dict[str, Any]:
    async def show_help() -> None:
        await (
            await asyncio.create_subprocess_exec(
                sys.executable, "-m", "parevo", "--help", stdout=asyncio.subprocess.DEVNULL
            )
        ).wait()

    async def open_verifier() -> None:
        async with Engine(data / "corpus.jsonl"):
            pass

    result = {"help_seconds": await _time(show_help), "open_verifier_seconds": await _time(open_verifier)}
    settings = Settings()
    async with aclosing(Parts(settings, None, None, no_progress)) as parts:
        checkpoint, loaded = await parts.generator()
        generator = T5Generator(checkpoint, loaded, settings.generator, parts.models, settings.precision)
        trainer = GeneratorTrainer(checkpoint, loaded.tokenizer, "", TuningSettings(max_steps=1), 0, 1)
        before, after = Verdict.SUPPORT, Verdict.CONTRADICT
        attack = Attack(
            id=1, original=_CLAIM, paraphrase=_CLAIM, verdict_before=before, verdict_after=after, iteration=1
        )
        with tempfile.TemporaryDirectory() as folder:
            await trainer.fit([attack], Path(folder))

            async def swap() -> None:
                await generator.load(Path(folder))
                await generator.sample(_CLAIM, [0])

            result["swap_and_first_sample_seconds"] = await _time(swap)
    return result


async def _time(work: Callable[[], Awaitable[None]]) -> dict[str, float]:
    await work()  # exports and indexes are made here, if they are missing
    seconds = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        await work()
        seconds.append(round(time.perf_counter() - started, 3))
    return {"median": statistics.median(seconds), "least": min(seconds), "most": max(seconds)}

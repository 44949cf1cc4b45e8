"""One run of the search: its folder, its record of inputs, and the wiring of the loop. Private to parevo."""

import platform
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from parevo.assembly import Parts
from parevo.config import SearchSettings
from parevo.evolution.judge import Judge
from parevo.evolution.search import Search
from parevo.evolution.tracker import Tracker
from parevo.evolution.tuner import Tuner
from parevo.formats.files import digest, exclusive
from parevo.paraphrase.t5 import T5Generator
from parevo.records import Attack, Claim
from parevo.reporting.outputs import write_outputs
from parevo.scheduling.tasks import gather
from parevo.store.run import RunStore
from parevo.training.generator import GeneratorTrainer

_CLAIMS_PER_THREAD = 4  # enough under way that no worker idles, and few enough that attacks show early


async def run_search(
    parts: Parts, claims: Sequence[Claim], out: Path, search: SearchSettings, on_attack: Callable[[Attack], None]
) -> None:
    """Start or resume the run in `out`. `on_attack` hears of every attack, the stored ones first."""
    settings, threads = parts.settings, parts.scheduler.workers.count
    with exclusive(out), closing(RunStore(out / "run.sqlite")) as store:
        target = await parts.target()
        opened: list[Any] = await gather([parts.generator(), parts.checker()])
        (checkpoint, loaded), checker = opened
        generator_model = parts.models.describe(checkpoint, settings.precision)
        store.begin(
            claims,
            {
                "claims": {
                    "name": f"{len(claims)} claims",
                    "content": digest([(c.id, c.text, c.label) for c in claims]),
                },
                "target": target.identity,
                "checker": checker.identity,
                "generator": settings.generator.model_dump() | {"model": generator_model},
                "tuning": settings.tuning.model_dump(),
                "search": search.model_dump(exclude={"iterations", "patience"}),
                "backend": settings.backend,
                "device": "cpu",
            },
        )
        tracker = Tracker(parts.progress, search.iterations, len(store.unasked_claims()))

        def found(attack: Attack) -> None:
            tracker.count(attack)
            on_attack(attack)

        for attack in store.attacks():
            found(attack)
        generator = T5Generator(checkpoint, loaded, settings.generator, parts.models, settings.precision)
        trainer = GeneratorTrainer(
            checkpoint, loaded.tokenizer, settings.generator.prompt, settings.tuning, search.seed, threads
        )
        tuner = Tuner(store, generator, trainer, out / "generator")
        judge = Judge(store, target, checker, found)
        publish = _publisher(parts, store, out)
        store.set_meta("stopped", None)
        try:
            loop = Search(search, store, generator, judge, tuner, tracker, _CLAIMS_PER_THREAD * threads, publish)
            store.set_meta("stopped", await loop.run())
        finally:
            publish()


def _publisher(parts: Parts, store: RunStore, out: Path) -> Callable[[], None]:
    number, started, earlier = store.next_start(), time.perf_counter(), parts.scheduler.stats()
    environment = {"parevo": version("parevo"), "machine": platform.machine(), "threads": parts.scheduler.workers.count}

    def publish() -> None:
        stages = {
            name: {key: round(value - earlier.get(name, {}).get(key, 0), 3) for key, value in stats.items()}
            for name, stats in parts.scheduler.stats().items()
        }
        seconds = round(time.perf_counter() - started, 2)
        store.set_start(
            number, {**environment, "seconds": seconds, "fallbacks": parts.models.fallbacks, "stages": stages}
        )
        write_outputs(store, out)

    return publish

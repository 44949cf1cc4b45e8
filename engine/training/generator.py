"""Fine-tune the generator on a run's attacks, from its initial weights."""

import asyncio
import math
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parevo.backends.tokenizer import Tokenizer
from parevo.config import TuningSettings
from parevo.formats.adapters import ADAPTED
from parevo.formats.checkpoints import Checkpoint
from parevo.paraphrase.spelling import Spelling
from parevo.records import Attack

if TYPE_CHECKING:
    import torch

_LEARNING_RATES = {"lora": 1e-3, "full": 3e-4}
_VALIDATION_SHARE = 0.2
_LEAST_CLAIMS_TO_SPLIT = 5
_MOST_VALIDATION_PAIRS = 16
_STEPS_BETWEEN_CHECKS = 8

_Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class GeneratorTrainer:
    checkpoint: Checkpoint
    tokenizer: Tokenizer
    prompt: str
    settings: TuningSettings
    seed: int
    threads: int

    async def fit(self, attacks: Sequence[Attack], out: Path) -> dict[str, object]:
        stop = threading.Event()
        work = asyncio.ensure_future(asyncio.to_thread(self._fit, attacks, out, stop))
        try:
            return await asyncio.shield(work)
        finally:
            stop.set()
            with suppress(Exception):  # a thread cannot be cancelled, and must not outlive the folder it writes to
                await work

    def _fit(self, attacks: Sequence[Attack], out: Path, stop: threading.Event) -> dict[str, object]:
        # Imported here: a run that finds nothing, or does not evolve, never pays for torch.
        import torch

        from parevo.backends.pytorch import load_model
        from parevo.training.weights import add_lora, descend, save_weights, seeded, trainable

        torch.set_num_threads(self.threads)
        chance = random.Random(self.seed)
        training, validation = ([*map(self._encode, part)] for part in split_attacks(attacks, chance))
        model = load_model(self.checkpoint)
        if self.settings.method == "lora":
            with seeded(self.seed):
                model = add_lora(model, ADAPTED, self.settings.rank)
        parameters = trainable(model)
        optimizer = torch.optim.AdamW(parameters.values())
        rate = self.settings.learning_rate or _LEARNING_RATES[self.settings.method]
        batches = list(islice(self._batches(training, chance), self.settings.max_steps))

        best_loss, best_step, best, step = math.inf, 0, {}, 0
        for step, batch in enumerate(batches, 1):
            if stop.is_set():
                raise InterruptedError
            descend(optimizer, _loss(model, batch), rate)
            if validation and (step % _STEPS_BETWEEN_CHECKS == 0 or step == len(batches)):
                with torch.no_grad():
                    loss = float(_loss(model, validation))
                if loss < best_loss:
                    best_loss, best_step, best = loss, step, {k: v.detach().clone() for k, v in parameters.items()}
                elif step - best_step >= self.settings.patience * _STEPS_BETWEEN_CHECKS:
                    break
        for name, value in best.items():
            parameters[name].data.copy_(value)
        save_weights(model, self.checkpoint, out)
        return {
            "training_pairs": len(training),
            "validation_pairs": len(validation),
            "steps": step,
            "kept_step": best_step or step,
            "validation_loss": best_loss if best else None,
        }

    def _encode(self, attack: Attack) -> _Pair:
        hide, encode = Spelling(attack.original, self.tokenizer).hide, self.tokenizer.single
        return encode(self.prompt + hide(attack.original)).ids, encode(hide(attack.paraphrase)).ids

    def _batches(self, pairs: list[_Pair], chance: random.Random) -> Iterator[list[_Pair]]:
        for _ in range(self.settings.epochs):
            order = chance.sample(pairs, len(pairs))
            for start in range(0, len(order), self.settings.batch_size):
                yield order[start : start + self.settings.batch_size]


def split_attacks(attacks: Sequence[Attack], chance: random.Random) -> tuple[list[Attack], list[Attack]]:
    """(training, validation), by claim, so that validation shows what carries over to other claims.

    With too few claims, all attacks are trained on, and only the caps on epochs and steps end the training.
    """
    ordered = sorted(attacks, key=lambda attack: (attack.original, attack.paraphrase))
    claims = list(dict.fromkeys(attack.original for attack in ordered))
    if len(claims) < _LEAST_CLAIMS_TO_SPLIT:
        return ordered, []
    held = set(chance.sample(claims, min(round(len(claims) * _VALIDATION_SHARE), _MOST_VALIDATION_PAIRS)))
    validation = [attack for attack in ordered if attack.original in held]
    training = [attack for attack in ordered if attack.original not in held]
    return training, chance.sample(validation, min(len(validation), _MOST_VALIDATION_PAIRS))


def _loss(model: Any, batch: list[_Pair]) -> "torch.Tensor":
    from parevo.training.weights import pad

    loss: torch.Tensor = model(
        input_ids=pad((source for source, _ in batch), 0),
        attention_mask=pad(([1] * len(source) for source, _ in batch), 0),
        labels=pad((target for _, target in batch), -100),
        use_cache=False,
    ).loss
    return loss

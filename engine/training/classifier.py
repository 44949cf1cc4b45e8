"""Fine-tune one pair classifier, seeded and resumable."""

import random
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from parevo.backends.base import Tokens
from parevo.backends.pytorch import load_model, serialize_tokenizer
from parevo.backends.tokenizer import Tokenizer
from parevo.config import Recipe, TrainingSettings
from parevo.errors import InputError
from parevo.exporters.shortcuts import BAKED, streamline
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.files import write_file
from parevo.models.labels import NAMES, Head, Role, match_head
from parevo.training.examples import Example
from parevo.training.weights import add_lora, descend, pad, save_weights, seeded, trainable

_LEARNING_RATES = {"lora": 6e-4, "full": 3e-5}
_WARM_UP = 0.08
_SORTED_BATCHES = 20  # examples are sorted by length within runs of this many batches, which spares most padding
_CHECKPOINT_SECONDS = 60.0
_LAYER = re.compile(r"\.(\d+)\.")

_Batch = list[tuple[Tokens, int]]


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but PyTorch sees no GPU. Use --device cpu.")


class ClassifierTrainer:
    """Keeps the base model's own head where its labels fit the role, as that is a far better start than a new one."""

    def __init__(self, base: Checkpoint, role: Role, recipe: Recipe, settings: TrainingSettings) -> None:
        self._base, self._recipe, self._settings = base, recipe, settings
        own = match_head(base.labels, role) if base.kind == "classifier" else None
        head = own or match_head(NAMES[role], role)
        assert head is not None
        self._head: Head = head
        self._tokenizer = Tokenizer(serialize_tokenizer(base), base.window)
        with seeded(settings.seed):
            self._model = load_model(base, None if own else NAMES[role]).to(settings.device)
            if settings.method == "lora":
                streamline(self._model, base.window, classifier=True)
                new = [] if own else _head_modules(self._model)
                self._model = add_lora(self._model, _top_linears(self._model, recipe.layers), recipe.rank, new)
        self._parameters = trainable(self._model)
        self._optimizer = torch.optim.AdamW(self._parameters.values())

    def fit(
        self, examples: Sequence[Example], claim_first: bool, checkpoint: Path, report: Callable[[int, int], None]
    ) -> None:
        """Goes on from `checkpoint` if there is one, and ends with the same weights either way."""
        batches = self._batches(examples, claim_first)
        peak = self._recipe.learning_rate or _LEARNING_RATES[self._settings.method]
        saved = time.monotonic()
        for step in range(self._restore(checkpoint), len(batches)):
            share = (step + 1) / (len(batches) + 1)
            descend(
                self._optimizer, self._loss(batches[step]), peak * min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
            )
            if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                self._save_checkpoint(checkpoint, step + 1)
                saved = time.monotonic()
            report(step + 1, len(batches))

    def save(self, folder: Path) -> None:
        save_weights(self._model, self._base, folder, torch.float16)

    def _batches(self, examples: Sequence[Example], claim_first: bool) -> list[_Batch]:
        rows = [(self._tokenizer.pair(e.claim, e.text, claim_first=claim_first), e.label) for e in examples]
        chance, size = random.Random(self._settings.seed), self._recipe.batch_size
        batches: list[_Batch] = []
        for _ in range(self._recipe.epochs):
            drawn = [row for row in rows if row[1] or chance.random() < self._recipe.negative_share]
            chance.shuffle(drawn)
            epoch = []
            for start in range(0, len(drawn), size * _SORTED_BATCHES):
                run = sorted(drawn[start : start + size * _SORTED_BATCHES], key=lambda row: len(row[0].ids))
                epoch += [run[index : index + size] for index in range(0, len(run), size)]
            chance.shuffle(epoch)
            batches += epoch
        return batches

    def _loss(self, batch: _Batch) -> torch.Tensor:
        config, device = self._model.config, self._settings.device
        inputs = {
            "input_ids": pad((tokens.ids for tokens, _ in batch), config.pad_token_id or 0),
            "attention_mask": pad(([1] * len(tokens.ids) for tokens, _ in batch), 0),
        }
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = pad((tokens.types for tokens, _ in batch), 0)
        outputs = self._model(**{name: tensor.to(device) for name, tensor in inputs.items()}).logits
        logits = [
            outputs[:, list(members)].logsumexp(1) if members else outputs.new_zeros(len(batch))
            for members in self._head.classes
        ]
        labels = torch.tensor([label for _, label in batch], device=device)
        return torch.nn.functional.cross_entropy(torch.stack(logits, 1), labels)

    def _save_checkpoint(self, path: Path, step: int) -> None:
        tensors = {"step": torch.tensor(step)}
        for name, parameter in self._parameters.items():
            state = {"value": parameter.detach(), **self._optimizer.state.get(parameter, {})}
            tensors |= {f"{name}:{key}": value.cpu().contiguous() for key, value in state.items()}
        write_file(path, save(tensors))

    def _restore(self, path: Path) -> int:
        if not path.exists():
            return 0
        tensors = load_file(path)
        step = int(tensors.pop("step"))
        for entry, tensor in tensors.items():
            name, key = entry.split(":")
            parameter = self._parameters[name]
            if key == "value":
                parameter.data.copy_(tensor)
            else:
                self._optimizer.state[parameter][key] = tensor.to(
                    "cpu" if key == "step" else parameter.device, copy=True
                )
        return step


def _top_linears(model: Any, layers: int) -> list[str]:
    depths = {
        name: int(match[1])
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and (match := _LAYER.search(name)) and not name.endswith(BAKED)
    }
    if not depths:
        raise InputError(f"LoRA finds no layers to adapt in a {type(model).__name__}. Use --method full.")
    return [name for name, depth in depths.items() if depth > max(depths.values()) - layers]


def _head_modules(model: Any) -> list[str]:
    heads = [name for name, child in model.named_children() if child is not model.base_model and [*child.parameters()]]
    return heads + (["pooler"] if getattr(model.base_model, "pooler", None) else [])

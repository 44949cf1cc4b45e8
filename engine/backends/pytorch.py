"""The PyTorch back end: transformers' own fp32 models, the reference for every export."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
import transformers

from parevo.backends.base import Floats, Step, Tokens
from parevo.errors import InputError, describe
from parevo.formats.adapters import Adapter
from parevo.formats.checkpoints import Checkpoint

_LOADERS: dict[str, Any] = {
    "classifier": transformers.AutoModelForSequenceClassification,
    "embedder": transformers.AutoModel,
    "generator": transformers.AutoModelForSeq2SeqLM,
}
# While transformers loads a model, parameters made on any thread come out empty, and an adapter would silently be lost.
building = threading.RLock()


def load_model(checkpoint: Checkpoint, new_labels: Sequence[str] | None = None) -> Any:
    """The fp32 model, with any adapter merged in. `new_labels` asks for a classifier with an untrained head."""
    if checkpoint.base is None:
        return _load_weights(checkpoint, new_labels)
    import peft

    own_head = checkpoint.kind == "classifier" and (checkpoint.folder / "config.json").exists()
    model = load_model(checkpoint.base, checkpoint.labels if own_head else None)
    with building:
        return peft.PeftModel.from_pretrained(model, checkpoint.folder).merge_and_unload().eval()


def _load_weights(checkpoint: Checkpoint, new_labels: Sequence[str] | None) -> Any:
    transformers.logging.set_verbosity_error()
    head: dict[str, Any] = {}
    if new_labels:
        head = {
            "id2label": dict(enumerate(new_labels)),
            "label2id": {label: index for index, label in enumerate(new_labels)},
            "ignore_mismatched_sizes": True,
        }
    try:
        with building:
            model, report = _LOADERS["classifier" if new_labels else checkpoint.kind].from_pretrained(
                checkpoint.folder,
                **head,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                attn_implementation="eager",
                output_loading_info=True,
            )
    except Exception as error:
        raise InputError(f"Cannot load {checkpoint.name} as a {checkpoint.kind}: {describe(error)}") from error
    # transformers would fill these with random numbers. An embedder's pooler is never used.
    missing = [key for key in report["missing_keys"] if checkpoint.kind != "embedder" or "pooler" not in key]
    if missing and not new_labels:
        raise InputError(f"{checkpoint.name} lacks weights that a {checkpoint.kind} needs, such as {missing[0]}.")
    return model.eval()


def serialize_tokenizer(checkpoint: Checkpoint) -> str:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.root.folder, trust_remote_code=False)
        return str(tokenizer.backend_tokenizer.to_str())
    except Exception as error:
        raise InputError(f"{checkpoint.name} has no usable tokenizer: {describe(error)}") from error


def reference(checkpoint: Checkpoint, model: Any) -> "TorchEncoder | TorchSeq2Seq":
    return TorchSeq2Seq(model) if checkpoint.kind == "generator" else TorchEncoder(model)


class TorchEncoder:
    """Runs a row at a time, as torch's kernels round differently for each batch size."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._typed = getattr(model.config, "type_vocab_size", 0) > 1

    def run(self, rows: Sequence[Tokens]) -> list[Floats]:
        torch.set_num_threads(1)
        results = []
        with torch.inference_mode():
            for row in rows:
                ids = torch.tensor([row.ids])
                types = {"token_type_ids": torch.tensor([row.types])} if self._typed else {}
                results.append(self._model(input_ids=ids, attention_mask=torch.ones_like(ids), **types)[0][0].numpy())
        return results


class TorchSeq2Seq:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()  # an adapter is applied by hooks on the shared model

    def start(self, source: Sequence[int], adapter: Adapter) -> Step:
        with self._adapted(adapter):
            memory = self._model.encoder(input_ids=torch.tensor([source]))[0]
        past = None

        def step(tokens: Sequence[int], parents: Sequence[int]) -> Floats:
            nonlocal past
            with self._adapted(adapter):
                if past is not None:
                    past.reorder_cache(torch.tensor(parents))
                output = self._model(
                    encoder_outputs=(memory.expand(len(tokens), -1, -1),),
                    decoder_input_ids=torch.tensor(tokens)[:, None],
                    past_key_values=past,
                    use_cache=True,
                )
            past = output.past_key_values
            logits: Floats = output.logits[:, 0].numpy()
            return logits

        return step

    @contextmanager
    def _adapted(self, adapter: Adapter) -> Iterator[None]:
        torch.set_num_threads(1)
        with self._lock, torch.inference_mode(), ExitStack() as hooks:
            for module, (down, up) in adapter.items():
                hook = partial(_add_update, torch.from_numpy(down), torch.from_numpy(up))
                hooks.enter_context(self._model.get_submodule(module).register_forward_hook(hook))
            yield


def _add_update(
    down: torch.Tensor, up: torch.Tensor, _: torch.nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor
) -> torch.Tensor:
    return output + inputs[0] @ down @ up

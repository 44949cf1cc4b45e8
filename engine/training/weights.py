"""What every fine-tuning shares: seeded LoRA, the optimiser, padding, and saving."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import save_file

from parevo.backends.pytorch import building
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.files import write_json


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Initialise weights reproducibly, and leave the caller's random state as it was."""
    with building, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def add_lora(model: Any, modules: Sequence[str], rank: int, whole: Sequence[str] = ()) -> Any:
    """`whole` names modules to train and save in full, such as a new head."""
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(modules), modules_to_save=list(whole))
    return peft.get_peft_model(model, config).eval()  # no dropout: short runs gain little by it, and it is slow on CPU


def trainable(model: Any) -> dict[str, torch.nn.Parameter]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor, learning_rate: float) -> None:
    group = optimizer.param_groups[0]
    group["lr"] = learning_rate
    loss.backward()
    torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
    optimizer.step()
    optimizer.zero_grad()


def pad(rows: Iterable[Sequence[int]], value: int) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)


def save_weights(model: Any, base: Checkpoint, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    """An adapter in PEFT's layout, stored as `dtype`; or a whole Hugging Face folder."""
    if not isinstance(model, peft.PeftModel):
        model.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(base.root.folder, trust_remote_code=False).save_pretrained(folder)
        return
    tensors = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    save_file({k: v.to("cpu", dtype).contiguous() for k, v in tensors.items()}, folder / "adapter_model.safetensors")
    config: Any = model.peft_config["default"]
    write_json(
        folder / "adapter_config.json",
        {
            "peft_type": "LORA",
            "base_model_name_or_path": str(base.folder) if Path(base.name).expanduser().is_dir() else base.name,
            "r": config.r,
            "lora_alpha": config.lora_alpha,
            "target_modules": sorted(config.target_modules),
            "modules_to_save": config.modules_to_save or None,
        },
    )
    if config.modules_to_save:  # a new head: its labels are the adapter's, not the base's
        model.config.architectures = [type(model.get_base_model()).__name__]
        model.config.to_json_file(folder / "config.json")

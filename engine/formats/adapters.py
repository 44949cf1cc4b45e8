"""Read a LoRA adapter in PEFT's layout without torch."""

from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray
from safetensors.numpy import load_file

# The attention projections of T5 that an adapter may change; each has a pair of inputs in the exported graphs.
ADAPTED = ("q", "v")

# Module path -> (down: inputs x rank, up: rank x outputs). The module's output grows by x @ down @ up.
Adapter = dict[str, tuple[NDArray[np.float32], NDArray[np.float32]]]


def read_adapter(folder: Path) -> Adapter:
    config = orjson.loads((folder / "adapter_config.json").read_bytes())
    scale = config["lora_alpha"] / config["r"]
    tensors = load_file(folder / "adapter_model.safetensors")
    adapter: Adapter = {}
    for key, down in tensors.items():
        if key.endswith(".lora_A.weight"):
            module = key.removeprefix("base_model.model.").removesuffix(".lora_A.weight")
            up = tensors[key.replace(".lora_A.", ".lora_B.")] * scale
            adapter[module] = np.ascontiguousarray(down.T, np.float32), np.ascontiguousarray(up.T, np.float32)
    return adapter

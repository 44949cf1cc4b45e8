"""T5 as an encoder graph and a one-token decoder graph with a key-value cache.

Optimum's stock T5 export stores the decoder twice and repeats the source for every row. These graphs serve one source
and any number of prefixes, reorder their own cache, and take the LoRA matrices as inputs.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from optimum.exporters.onnx import OnnxConfig
from optimum.exporters.onnx.convert import export_pytorch
from optimum.utils import NormalizedConfig
from torch import Tensor

from parevo.formats.adapters import ADAPTED

_Axes = dict[int, str]
_Inputs = dict[str, tuple[Tensor, _Axes]]  # an example of each, and its axes of varying size


def export_t5(model: Any, folder: Path, window: int, opset: int) -> None:
    for name, graph in (("encoder", _Encoder(model, window)), ("decoder", _Decoder(model, window))):
        export_pytorch(graph, _Config(graph), opset, folder / f"{name}.onnx")


class _Graph(torch.nn.Module):
    inputs: _Inputs
    outputs: dict[str, _Axes]

    def __init__(self, model: Any, window: int, stack: str) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.heads, self.size, self.window = model.config.num_heads, model.config.d_kv, window
        attention = model.get_submodule(f"{stack}.block.0.layer.0.SelfAttention")
        self.bias = attention.compute_bias(window, window)[0].detach().contiguous()
        self.layers = range(len(model.decoder.block))

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.compute(dict(zip(self.inputs, tensors, strict=True))))

    def compute(self, given: dict[str, Tensor]) -> Iterator[Tensor]:
        raise NotImplementedError

    def lora_inputs(self, projections: list[str]) -> _Inputs:
        inputs: _Inputs = {}
        for path in projections:
            if path.rpartition(".")[2] in ADAPTED:
                outputs, width = self.model.get_submodule(path).weight.shape
                inputs[f"{path}.down"] = torch.zeros(width, 2), {1: f"{path}.rank"}
                inputs[f"{path}.up"] = torch.zeros(2, outputs), {0: f"{path}.rank"}
        return inputs

    def project(self, path: str, x: Tensor, given: dict[str, Tensor]) -> Tensor:
        """rows x width -> rows x heads x size"""
        y: Tensor = self.model.get_submodule(path)(x)
        if f"{path}.down" in given:
            y = y + x @ given[f"{path}.down"] @ given[f"{path}.up"]
        return y.view(-1, self.heads, self.size)

    def merge(self, path: str, x: Tensor) -> Tensor:
        """rows x heads x size -> rows x width"""
        merged: Tensor = self.model.get_submodule(f"{path}.o")(x.reshape(-1, self.heads * self.size))
        return merged


class _Encoder(_Graph):
    """Source tokens -> the keys and values that each decoder layer attends to."""

    def __init__(self, model: Any, window: int) -> None:
        super().__init__(model, window, "encoder")
        paths = [f"{_self('encoder', n)}.{name}" for n in range(len(model.encoder.block)) for name in "qkv"]
        paths += [f"{_cross(n)}.{name}" for n in self.layers for name in "kv"]
        self.inputs = {"input_ids": (torch.arange(5), {0: "source"})} | self.lora_inputs(paths)
        self.outputs = {
            f"memory.{n}.{name}": {axis: "source"} for n in self.layers for name, axis in (("k", 2), ("v", 1))
        }

    def compute(self, given: dict[str, Tensor]) -> Iterator[Tensor]:
        stack, length = self.model.encoder, given["input_ids"].shape[0]
        x = stack.embed_tokens(given["input_ids"])
        bias = self.bias[:, :length, :length]
        for n, block in enumerate(stack.block):
            path, normed = _self("encoder", n), block.layer[0].layer_norm(x)
            q, k, v = (self.project(f"{path}.{name}", normed, given) for name in "qkv")
            weights = (q.transpose(0, 1) @ k.permute(1, 2, 0) + bias).softmax(-1)
            x = block.layer[1](x + self.merge(path, (weights @ v.transpose(0, 1)).transpose(0, 1)))
        x = stack.final_layer_norm(x)
        for n in self.layers:
            yield self.project(f"{_cross(n)}.k", x, given).permute(1, 2, 0)
            yield self.project(f"{_cross(n)}.v", x, given).transpose(0, 1)


class _Decoder(_Graph):
    """One more token for each row -> next-token logits and the grown cache."""

    def __init__(self, model: Any, window: int) -> None:
        super().__init__(model, window, "decoder")
        self.inputs = {name: (torch.arange(3), {0: "rows"}) for name in ("tokens", "parents")}
        self.outputs = {"logits": {0: "rows"}}
        for n in self.layers:
            self.inputs[f"memory.{n}.k"] = torch.zeros(self.heads, self.size, 5), {2: "source"}
            self.inputs[f"memory.{n}.v"] = torch.zeros(self.heads, 5, self.size), {1: "source"}
            for name in "kv":
                self.inputs[f"past.{n}.{name}"] = torch.zeros(4, self.heads, 2, self.size), {0: "before", 2: "past"}
                self.outputs[f"present.{n}.{name}"] = {0: "rows", 2: "present"}
            self.inputs |= self.lora_inputs([*(f"{_self('decoder', n)}.{name}" for name in "qkv"), f"{_cross(n)}.q"])

    def compute(self, given: dict[str, Tensor]) -> Iterator[Tensor]:
        stack, position = self.model.decoder, given["past.0.k"].shape[2]
        x = stack.embed_tokens(given["tokens"])
        bias = self.bias[:, position : position + 1, : position + 1].transpose(1, 2)
        present = []
        for n, block in enumerate(stack.block):
            path, normed = _self("decoder", n), block.layer[0].layer_norm(x)
            q, k, v = (self.project(f"{path}.{name}", normed, given) for name in "qkv")
            k = torch.cat([given[f"past.{n}.k"].index_select(0, given["parents"]), k.unsqueeze(2)], 2)
            v = torch.cat([given[f"past.{n}.v"].index_select(0, given["parents"]), v.unsqueeze(2)], 2)
            present += [k, v]
            weights = (k @ q.unsqueeze(3) + bias).squeeze(3).softmax(-1)
            x = x + self.merge(path, weights.unsqueeze(2) @ v)

            q = self.project(f"{_cross(n)}.q", block.layer[1].layer_norm(x), given)
            weights = (q.transpose(0, 1) @ given[f"memory.{n}.k"]).softmax(-1)
            x = block.layer[2](x + self.merge(_cross(n), (weights @ given[f"memory.{n}.v"]).transpose(0, 1)))
        x = stack.final_layer_norm(x)
        if self.config.tie_word_embeddings:
            x = x * self.config.d_model**-0.5
        yield self.model.lm_head(x)
        yield from present


def _self(stack: str, layer: int) -> str:
    return f"{stack}.block.{layer}.layer.0.SelfAttention"


def _cross(layer: int) -> str:
    return f"decoder.block.{layer}.layer.1.EncDecAttention"


class _Config(OnnxConfig):  # type: ignore[misc]
    NORMALIZED_CONFIG_CLASS = NormalizedConfig

    def __init__(self, graph: _Graph) -> None:
        super().__init__(graph.config)
        self._graph = graph

    @property
    def inputs(self) -> dict[str, _Axes]:
        return {name: axes for name, (_, axes) in self._graph.inputs.items()}

    @property
    def outputs(self) -> dict[str, _Axes]:
        return self._graph.outputs

    def ordered_inputs(self, model: _Graph) -> dict[str, _Axes]:
        return self.inputs

    def generate_dummy_inputs(self, **_: object) -> dict[str, list[Tensor]]:
        return {"tensors": [example.clone() for example, _ in self._graph.inputs.values()]}

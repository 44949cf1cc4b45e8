"""Find and replace the weight multiplications of an ONNX graph."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper


@dataclass(frozen=True)
class Linear:
    """`output = input @ weight + bias`, over the input's last axis."""

    input: str
    output: str
    weight: NDArray[np.float32]
    bias: NDArray[np.float32] | None


class Builder:
    """Appends nodes and constants, under fresh names."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._graph = graph
        self._count = 0

    def constant(self, value: NDArray[Any]) -> str:
        name = self._name()
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self._name()
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def _name(self) -> str:
        self._count += 1
        return f"parevo_{self._count}"


def linears(model: onnx.ModelProto) -> dict[int, Linear]:
    """By node index, the products of an activation and a weight matrix, each with the bias added after it."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    fixed = set(weights)
    readers: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:  # how the exporter shares equal weights
            weights[node.output[0]] = weights[node.input[0]]
        if node.op_type == "Constant" or (node.input and fixed.issuperset(_reads(node))):
            fixed.update(node.output)
        for name in _reads(node):
            readers.setdefault(name, []).append(node)

    found = {}
    for index, node in enumerate(graph.node):
        if node.op_type != "MatMul" or node.input[0] in fixed or node.input[1] not in weights:
            continue
        weight = numpy_helper.to_array(weights[node.input[1]])
        if weight.ndim != 2:
            continue
        output, bias = node.output[0], None
        match readers.get(output, []):
            case [add] if add.op_type == "Add":
                other = next((name for name in add.input if name in weights), None)
                if other and list(weights[other].dims) == [weight.shape[1]]:
                    output, bias = add.output[0], numpy_helper.to_array(weights[other])
        found[index] = Linear(node.input[0], output, weight, bias)
    return found


def replace_linears(model: onnx.ModelProto, chosen: dict[int, Linear], build: Callable[[Builder, Linear], str]) -> None:
    """`build` computes a linear layer anew, bias included, and returns the name of the result."""
    graph = model.graph
    builder = Builder(graph)
    replaced = {linear.output for linear in chosen.values()}
    for index, node in enumerate(graph.node):
        if index in chosen:
            builder.nodes.append(helper.make_node("Identity", [build(builder, chosen[index])], [chosen[index].output]))
        elif not replaced.intersection(node.output):
            builder.nodes.append(node)

    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(builder.nodes):
        if needed.intersection(node.output):
            kept.append(onnx.NodeProto.FromString(node.SerializeToString()))
            needed.update(_reads(node))
    del graph.node[:]
    graph.node.extend(reversed(kept))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]


def save(model: onnx.ModelProto, path: Path) -> None:
    """Weights go to a file of their own, which ONNX Runtime maps instead of copying, and which may pass 2 GB."""
    data = path.with_suffix(".data")
    data.unlink(missing_ok=True)  # onnx would append to it
    onnx.save(model, path, save_as_external_data=True, location=data.name)
    data.touch()
    data.chmod(path.stat().st_mode)  # onnx makes it private to its owner


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """A node's inputs, with those that its branches take from the outer graph."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)

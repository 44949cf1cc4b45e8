"""Batch-invariant int8 for CPUs.

ONNX Runtime's dynamic quantisation takes one activation scale from the whole batch, so an answer depends on its
neighbours. Here each token has its own scale. Two static steps first tame the outlier channels of transformers: each
channel's mean moves into the bias, and part of its spread moves into the weights (as in SmoothQuant).
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import scipy.linalg
from numpy.typing import NDArray

from parevo.backends.base import Floats
from parevo.backends.ort import Session
from parevo.exporters.graphs import Builder, Linear, linears, replace_linears, save

# Without VNNI, x86 adds the uint8 x int8 products of rows 2i and 2i + 1 in 16 bits. That cannot saturate if the sum
# of those two weights stays in range too, which costs less accuracy than cutting every weight to 7 bits.
_RANGE = 127
_ROWS_PER_CALL = 48
_DAMPING = 0.3
_BLOCK = 128


class Recorder(Session):
    """Runs an fp32 graph, and keeps samples of what flows into its linear layers."""

    def __init__(self, source: Path, scratch: Path) -> None:
        model = onnx.load(source)
        visible = [output.name for output in model.graph.output]
        self._taps = sorted({linear.input for linear in linears(model).values()})
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self._taps if name not in visible)
        save(model, scratch)
        super().__init__(scratch)
        self.outputs = visible
        self._seen: dict[str, list[Floats]] = defaultdict(list)

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> list[Floats]:
        values = self._inner.run(self.outputs + self._taps, feeds)
        for name, value in zip(self._taps, values[len(self.outputs) :], strict=True):
            rows = value.reshape(-1, value.shape[-1])
            picked = np.linspace(0, len(rows) - 1, min(len(rows), _ROWS_PER_CALL)).astype(int)
            self._seen[name].append(rows[picked])
        return list(values[: len(self.outputs)])

    def activations(self, name: str) -> Floats:
        return np.concatenate(self._seen[name])


@dataclass(frozen=True)
class _Input:
    """An activation as `(x - shift) / spread`, quantised once for all the layers that read it."""

    shift: Floats
    spread: Floats
    feedback: Floats
    integers: str
    scale: str


def to_int8(model: onnx.ModelProto, recorder: Recorder) -> None:
    chosen = linears(model)
    inputs: dict[str, _Input] = {}

    def build(graph: Builder, linear: Linear) -> str:
        if linear.input not in inputs:
            inputs.clear()  # the readers of one activation follow each other, and its feedback matrix is large
            weights = [other.weight for other in chosen.values() if other.input == linear.input]
            inputs[linear.input] = _quantize_input(graph, linear.input, recorder.activations(linear.input), weights)
        x = inputs[linear.input]
        integers, scales = _quantize_weight(linear.weight * x.spread[:, None], x.feedback)
        product = graph.op(
            "MatMulIntegerToFloat",
            x.integers,
            graph.constant(integers),
            graph.constant(np.array(1, np.float32)),
            graph.constant(scales),
            graph.constant(np.array(128, np.uint8)),
            domain="com.microsoft",
        )
        bias = x.shift @ linear.weight + (0 if linear.bias is None else linear.bias)
        return graph.op("Add", graph.op("Mul", product, x.scale), graph.constant(bias.astype(np.float32)))

    replace_linears(model, chosen, build)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))


def _quantize_input(graph: Builder, name: str, seen: Floats, weights: list[Floats]) -> _Input:
    shift = seen.mean(axis=0)
    deviation = seen.std(axis=0)
    deviation = np.maximum(deviation, max(np.median(deviation), 1e-6))  # a channel quiet here may not be elsewhere
    spread = np.sqrt(deviation / np.maximum(np.hstack(weights).std(axis=1), 1e-6)).astype(np.float32)

    x = graph.op("Mul", graph.op("Sub", name, graph.constant(shift)), graph.constant(1 / spread))
    peak = graph.op("ReduceMax", graph.op("Abs", x), graph.constant(np.array([-1])), keepdims=1)
    scale = graph.op("Mul", peak, graph.constant(np.array(1 / _RANGE, np.float32)))
    scale = graph.op("Add", scale, graph.constant(np.array(1e-12, np.float32)))
    unit, zero = graph.constant(np.array(1, np.float32)), graph.constant(np.array(128, np.uint8))
    integers = graph.op("QuantizeLinear", graph.op("Div", x, scale), unit, zero)
    return _Input(shift, spread, _feedback((seen - shift) / spread), integers, scale)


def _feedback(seen: Floats) -> Floats:
    """Row i tells how to pass the rounding error of weight row i on to the later rows (the GPTQ update)."""
    covariance = seen.T @ seen
    covariance[np.diag_indices_from(covariance)] += _DAMPING * np.diag(covariance).mean() + 1e-6
    lower = np.linalg.cholesky(covariance[::-1, ::-1])
    upper = scipy.linalg.lapack.strtri(lower, lower=True)[0][::-1, ::-1]
    return np.ascontiguousarray(upper / np.diag(upper)[:, None], np.float32)


def _quantize_weight(weight: Floats, feedback: Floats) -> tuple[NDArray[np.int8], Floats]:
    sums = weight[:-1:2] + weight[1::2]
    scales = np.maximum(np.abs(weight).max(axis=0), np.abs(sums).max(axis=0, initial=1e-12)) / _RANGE
    rest = weight / scales
    integers = np.empty(weight.shape, np.int8)
    for start in range(0, len(rest), _BLOCK):
        stop = min(start + _BLOCK, len(rest))
        errors = np.empty((stop - start, rest.shape[1]), np.float32)
        for row in range(start, stop):
            value = rest[row] - feedback[start:row, row] @ errors[: row - start]
            partner = integers[row - 1].astype(np.float32) if row % 2 else np.float32(0)
            integers[row] = np.clip(np.rint(value), -_RANGE - np.minimum(partner, 0), _RANGE - np.maximum(partner, 0))
            errors[row - start] = value - integers[row]
        rest[stop:] -= feedback[start:stop, stop:].T @ errors
    return integers, scales.astype(np.float32)

"""Half precision for CUDA: weight multiplications in 16 bits, everything else in fp32."""

from typing import Literal

import ml_dtypes
import numpy as np
import onnx

from parevo.exporters.graphs import Builder, Linear, linears, replace_linears


def to_half(model: onnx.ModelProto, form: Literal["fp16", "bf16"], *, emulate: bool = False) -> None:
    """`emulate` rounds at the same places but multiplies in fp32, so that a CPU can measure the form's error."""
    half, dtype = (onnx.TensorProto.FLOAT16, np.float16)
    if form == "bf16":
        half, dtype = (onnx.TensorProto.BFLOAT16, ml_dtypes.bfloat16)
    full = onnx.TensorProto.FLOAT

    def build(graph: Builder, linear: Linear) -> str:
        x, weight = graph.op("Cast", linear.input, to=half), linear.weight.astype(dtype)
        if emulate:
            product = graph.op("MatMul", graph.op("Cast", x, to=full), graph.constant(weight.astype(np.float32)))
            product = graph.op("Cast", product, to=half)
        else:
            product = graph.op("MatMul", x, graph.constant(weight))
        y = graph.op("Cast", product, to=full)
        return y if linear.bias is None else graph.op("Add", y, graph.constant(linear.bias))

    replace_linears(model, linears(model), build)

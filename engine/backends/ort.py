"""The ONNX Runtime back end."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parevo.backends.base import Floats, Step, Tokens
from parevo.errors import ParevoError, describe
from parevo.formats.adapters import Adapter


class Session:
    """One graph, run on the calling thread alone.

    Parallelism comes from the scheduler's workers, which share the weights. That keeps every stage within one budget
    of threads, leaves no idle pool spinning, and makes results independent of the number of threads.
    """

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads
        try:
            import onnxruntime
        except ModuleNotFoundError:
            raise ParevoError("ONNX Runtime is not installed: install parevo with its [cpu] extra.") from None
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        options.log_severity_level = 3
        try:
            self._inner = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise ParevoError(f"Cannot load {path} ({describe(error)}). Delete its folder to export again.") from error
        self.inputs: dict[str, list[Any]] = {item.name: item.shape for item in self._inner.get_inputs()}
        self.outputs: list[str] = [item.name for item in self._inner.get_outputs()]

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> list[Floats]:
        return list(self._inner.run(self.outputs, feeds))


class OrtEncoder:
    """Only rows of equal length share a pass: padding costs time, and may reorder sums, which int8 then magnifies."""

    def __init__(self, session: Session, *, batch_invariant: bool = True) -> None:
        self._session = session
        self._batch_invariant = batch_invariant

    def run(self, rows: Sequence[Tokens]) -> list[Floats]:
        groups: dict[int, list[int]] = defaultdict(list)
        for index, row in enumerate(rows):
            groups[len(row.ids) if self._batch_invariant else index].append(index)
        results: dict[int, Floats] = {}
        for members in groups.values():
            ids = np.array([rows[index].ids for index in members], np.int64)
            feeds = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.array([rows[index].types for index in members], np.int64),
            }
            output = self._session.run({name: feeds[name] for name in self._session.inputs})[0]
            results.update(zip(members, output, strict=True))
        return [results[index] for index in range(len(rows))]


class OrtSeq2Seq:
    """T5 as two graphs whose LoRA matrices are inputs, so that a new adapter costs nothing to take up."""

    def __init__(self, encoder: Session, decoder: Session) -> None:
        self._encoder = encoder
        self._decoder = decoder
        self._past = [name for name in decoder.inputs if name.startswith("past.")]

    def start(self, source: Sequence[int], adapter: Adapter) -> Step:
        memory = self._encoder.run({"input_ids": np.array(source, np.int64), **_lora_feeds(self._encoder, adapter)})
        feeds: dict[str, NDArray[Any]] = dict(zip(self._encoder.outputs, memory, strict=True))
        feeds |= _lora_feeds(self._decoder, adapter)
        for name in self._past:
            _, heads, _, size = self._decoder.inputs[name]
            feeds[name] = np.zeros((1, heads, 0, size), np.float32)

        def step(tokens: Sequence[int], parents: Sequence[int]) -> Floats:
            # A lone row would take a matrix-vector kernel that rounds differently, so it is doubled.
            copies = 2 if len(tokens) == 1 else 1
            feeds["tokens"] = np.array(list(tokens) * copies, np.int64)
            feeds["parents"] = np.array(list(parents) * copies, np.int64)
            logits, *present = self._decoder.run(feeds)
            feeds.update(zip(self._past, present, strict=True))
            return logits[: len(tokens)]

        return step


def _lora_feeds(session: Session, adapter: Adapter) -> dict[str, Floats]:
    feeds: dict[str, Floats] = {}
    for name, shape in session.inputs.items():
        module, _, side = name.rpartition(".")
        if side == "down":
            feeds[name] = adapter[module][0] if module in adapter else np.zeros((shape[0], 1), np.float32)
        elif side == "up":
            feeds[name] = adapter[module][1] if module in adapter else np.zeros((1, shape[1]), np.float32)
    return feeds

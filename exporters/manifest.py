"""What an exported folder says about itself."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import orjson

from parevo.backends.ort import OrtEncoder, OrtSeq2Seq, Session
from parevo.formats.checkpoints import Kind
from parevo.formats.files import write_json

# Part of every export's cache key: raise it when the graphs change, and old exports are simply made again.
FORMAT = 1

Precision = Literal["fp32", "int8", "half"]


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    form: Literal["fp32", "int8", "fp16", "bf16"]
    mean_error: float
    worst_error: float
    batch_invariant: bool
    # Why this form may not be used. Such a folder holds no graphs: it only spares the next process the attempt.
    refusal: str | None = None
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls(**orjson.loads((folder / "manifest.json").read_bytes()))

    def write(self, folder: Path) -> None:
        write_json(folder / "manifest.json", asdict(self))


def graph_files(kind: Kind) -> tuple[str, ...]:
    return ("encoder.onnx", "decoder.onnx") if kind == "generator" else ("model.onnx",)


def open_graphs(
    kind: Kind, session: Callable[[str], Session], *, batch_invariant: bool = True
) -> OrtEncoder | OrtSeq2Seq:
    sessions = [session(name) for name in graph_files(kind)]
    return OrtSeq2Seq(*sessions) if kind == "generator" else OrtEncoder(sessions[0], batch_invariant=batch_invariant)

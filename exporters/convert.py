"""Build the ONNX forms of a checkpoint, and hold each against PyTorch. Imports torch."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import onnx
from optimum.exporters.onnx import onnx_export_from_model

from parevo.backends.ort import OrtEncoder, Session
from parevo.backends.pytorch import load_model, reference, serialize_tokenizer
from parevo.backends.tokenizer import Tokenizer
from parevo.errors import ParevoError
from parevo.exporters.graphs import save
from parevo.exporters.half import to_half
from parevo.exporters.int8 import Recorder, to_int8
from parevo.exporters.manifest import Manifest, Precision, graph_files, open_graphs
from parevo.exporters.probes import Probe
from parevo.exporters.shortcuts import streamline
from parevo.exporters.t5 import export_t5
from parevo.formats.checkpoints import Checkpoint

_OPSET = 18
_FP32_TOLERANCE = 0.001
# The largest mean and worst error of a reduced form on the probe set; see Probe.errors for the units.
TOLERANCES = {"classifier": (0.02, 0.2), "embedder": (0.005, 0.02), "generator": (0.06, 0.4)}


class Converter:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._kind = checkpoint.kind
        self._serialized = serialize_tokenizer(checkpoint)
        self._tokenizer = Tokenizer(self._serialized, checkpoint.window)
        self._probe = Probe(checkpoint, self._tokenizer, "probe")
        self._model = load_model(checkpoint)
        self._reference = self._probe.outputs(reference(checkpoint, self._model))

    def write_fp32(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            if self._kind == "generator":
                export_t5(self._model, Path(scratch), self._checkpoint.window, _OPSET)
            else:
                task = "text-classification" if self._kind == "classifier" else "feature-extraction"
                streamline(self._model, self._checkpoint.window, classifier=self._kind == "classifier")
                onnx_export_from_model(self._model, scratch, task=task, opset=_OPSET, do_validation=False)
            for name in graph_files(self._kind):
                save(onnx.load(Path(scratch, name)), folder / name)
        manifest = self._measure(folder, "fp32")
        if not manifest.worst_error <= _FP32_TOLERANCE:
            raise ParevoError(
                f"The fp32 export of {self._checkpoint.name} differs from PyTorch by {manifest.worst_error:.2g}. "
                "Use --backend torch with this model."
            )
        self._finish(folder, manifest)

    def write_reduced(self, folder: Path, precision: Precision, fp32: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            write = self._write_int8 if precision == "int8" else self._write_half
            manifest = write(folder, fp32, Path(scratch))
        mean, worst = TOLERANCES[self._kind]
        if not (manifest.mean_error <= mean and manifest.worst_error <= worst):  # NaN fails too
            refusal = (
                f"its {manifest.form} form differs from PyTorch by {manifest.mean_error:.3g} on average and "
                f"{manifest.worst_error:.3g} at worst, where {mean} and {worst} are allowed"
            )
            manifest = replace(manifest, refusal=refusal)
            for file in list(folder.iterdir()):
                file.unlink()
        self._finish(folder, manifest)

    def _write_int8(self, folder: Path, fp32: Path, scratch: Path) -> Manifest:
        recorders = {name: Recorder(fp32 / name, scratch / name) for name in graph_files(self._kind)}
        Probe(self._checkpoint, self._tokenizer, "calibration").outputs(open_graphs(self._kind, recorders.__getitem__))
        for name in graph_files(self._kind):
            model = onnx.load(fp32 / name)
            to_int8(model, recorders.pop(name))
            save(model, folder / name)
        return self._measure(folder, "int8")

    def _write_half(self, folder: Path, fp32: Path, scratch: Path) -> Manifest:
        form: Literal["fp16", "bf16"] = "bf16" if self._kind == "generator" else "fp16"  # T5 overflows fp16
        for name in graph_files(self._kind):
            for destination in (folder, scratch):
                model = onnx.load(fp32 / name)
                to_half(model, form, emulate=destination == scratch)
                save(model, destination / name)
        return replace(self._measure(scratch, form), batch_invariant=False)

    def _measure(self, folder: Path, form: Literal["fp32", "int8", "fp16", "bf16"]) -> Manifest:
        backend = open_graphs(self._kind, lambda name: Session(folder / name))
        errors = self._probe.errors(self._reference, self._probe.outputs(backend))
        # A generator never sees two sources in one pass.
        invariant = self._probe.batch_invariant(backend) if isinstance(backend, OrtEncoder) else True
        return Manifest(self._kind, form, float(errors.mean()), float(errors.max()), invariant)

    def _finish(self, folder: Path, manifest: Manifest) -> None:
        (folder / "tokenizer.json").write_text(self._serialized, encoding="utf-8")
        manifest.write(folder)

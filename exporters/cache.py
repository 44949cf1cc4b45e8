"""Exports on demand. The work happens in a subprocess, which keeps torch and its memory out of this one."""

import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from parevo.backends.ort import OrtEncoder, OrtSeq2Seq, Session
from parevo.errors import InputError, ParevoError
from parevo.exporters.manifest import FORMAT, Manifest, Precision, open_graphs
from parevo.formats.checkpoints import Checkpoint
from parevo.formats.files import cache_root

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: Manifest
    fallback: str | None = None

    def open(self) -> OrtEncoder | OrtSeq2Seq:
        kind, invariant = self.manifest.kind, self.manifest.batch_invariant
        return open_graphs(kind, lambda name: Session(self.folder / name), batch_invariant=invariant)


def export_folder(root: Path, checkpoint: Checkpoint, precision: Precision) -> Path:
    return root / f"{checkpoint.content}-v{FORMAT}-{precision}"


def ensure_export(checkpoint: Checkpoint, precision: Precision, root: Path | None = None) -> Export:
    """The checkpoint at that precision, or in fp32 where that form is outside its tolerance."""
    root = root or cache_root() / "exports"
    folder = export_folder(root, checkpoint, precision)
    if not folder.exists():
        _log.info("Exporting %s to ONNX (%s); this happens once", checkpoint.short_name, precision)
        _run_worker(checkpoint, precision, root)
    try:
        manifest = Manifest.read(folder)
    except (OSError, ValueError, TypeError) as error:
        raise ParevoError(f"The export in {folder} is damaged. Delete that folder to export again.") from error
    if manifest.refusal is None:
        return Export(folder, manifest)
    _log.warning("Using fp32 for %s: %s", checkpoint.name, manifest.refusal)
    fp32 = ensure_export(checkpoint, "fp32", root)
    return Export(fp32.folder, fp32.manifest, manifest.refusal)


def _run_worker(checkpoint: Checkpoint, precision: Precision, root: Path) -> None:
    arguments = [checkpoint.name, checkpoint.content, precision, str(root)]
    worker = subprocess.run(
        [sys.executable, "-P", "-m", "parevo.exporters.worker", *arguments],
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if worker.returncode < 0:
        raise ParevoError(f"The export of {checkpoint.name} was ended by signal {-worker.returncode}; is memory short?")
    if worker.returncode:
        _log.debug("The exporter wrote:\n%s", worker.stderr)
        cause = (worker.stderr.strip().splitlines() or [f"Cannot export {checkpoint.name}."])[-1]
        raise InputError(cause) if worker.returncode == 2 else ParevoError(cause)

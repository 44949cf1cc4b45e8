"""Find a Hugging Face checkpoint, by id or folder, and name it by its content."""

import logging
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson

from parevo.errors import InputError, ParevoError, describe
from parevo.formats.files import cache_root, digest, file_digest, write_json

Kind = Literal["classifier", "embedder", "generator"]

_log = logging.getLogger(__name__)
# Data only: pickled weights and Python files are never fetched or read.
_PATTERNS = ("*.json", "*model*.safetensors", "*.model", "vocab.txt", "merges.txt", "1_Pooling/config.json")
_DEFAULT_WINDOW = 512
_downloading = threading.Lock()  # the hub client's progress bars crash when two threads download at once


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    content: str
    base: "Checkpoint | None" = None  # where this folder holds only a LoRA adapter

    @property
    def short_name(self) -> str:
        return "/".join(Path(self.name).parts[-2:])

    @property
    def root(self) -> "Checkpoint":
        """The checkpoint that has the tokenizer and the full weights."""
        return self.base.root if self.base else self

    def read(self, file: str) -> Any:
        """A JSON file of the checkpoint; empty where it has none."""
        path = self.folder / file
        if self.base and not path.exists():
            return self.base.read(file)
        try:
            return orjson.loads(path.read_bytes()) if path.exists() else {}
        except orjson.JSONDecodeError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None

    @property
    def labels(self) -> tuple[str, ...]:
        names = self.read("config.json").get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        return tuple(str(names[index]) for index in sorted(names, key=int))

    @property
    def window(self) -> int:
        """The most tokens that one input may have."""
        config = self.read("config.json")
        positions = config.get("max_position_embeddings") or _DEFAULT_WINDOW
        if any(family in config.get("model_type", "") for family in ("roberta", "camembert", "mpnet")):
            positions -= 2  # these count positions from after the padding index
        limits = (
            positions,
            self.read("tokenizer_config.json").get("model_max_length"),
            self.read("sentence_bert_config.json").get("max_seq_length"),
        )
        return int(min(limit for limit in limits if limit))

    @property
    def pooling(self) -> Literal["mean", "cls"]:
        config = self.read("1_Pooling/config.json")
        modes = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
        projected = any(module["type"].endswith("Dense") for module in self.read("modules.json"))
        if projected or modes not in ([], ["pooling_mode_mean_tokens"], ["pooling_mode_cls_token"]):
            raise InputError(f"{self.name} is not a plain mean- or CLS-pooled embedder; choose one that is.")
        return "cls" if modes == ["pooling_mode_cls_token"] else "mean"

    @property
    def kind(self) -> Kind:
        config = self.read("config.json")
        if any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or ()):
            return "classifier"
        if config.get("model_type") in ("t5", "mt5"):
            return "generator"
        return "embedder"

    def require(self, kind: Kind) -> None:
        if self.kind != kind:
            wanted = {"classifier": "a sequence classifier", "embedder": "an embedder", "generator": "a T5 model"}
            found = ", ".join(self.read("config.json").get("architectures") or ["of unknown architecture"])
            raise InputError(f"{self.name} is {found}, but {wanted[kind]} is needed here.")


def find_checkpoint(name: str) -> Checkpoint:
    """A folder is used where it is. A hub id is downloaded once, and from then on needs no network."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise InputError(f"There is no model folder at {name}.")
        folder = _download(name)
    found = Checkpoint(name, folder.absolute(), "")
    base_name = found.read("adapter_config.json").get("base_model_name_or_path")
    base = find_checkpoint(base_name) if base_name and base_name != name else None
    if not base and not (folder / "config.json").exists():
        raise InputError(f"{name} has no config.json, so it is not a Hugging Face model.")
    if not any(folder.glob("adapter_model.safetensors" if base else "model*.safetensors")):
        raise InputError(
            f"{name} has no safetensors weights, and parevo loads no pickles. "
            "If you trust it, load it with transformers and write it to a folder with save_pretrained()."
        )
    hashes = {path.relative_to(folder).as_posix(): file_digest(path) for path in _files(folder)}
    return replace(found, content=digest([hashes, base.content] if base else hashes), base=base)


def _files(folder: Path) -> list[Path]:
    return sorted({path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file()})


def _download(name: str) -> Path:
    # The hub's own cache cannot tell a whole snapshot from an interrupted one; this receipt can.
    receipt = cache_root() / "downloads" / f"{digest(name)}.json"
    if receipt.exists():
        known = orjson.loads(receipt.read_bytes())
        if known["files"] and all(Path(file).exists() for file in known["files"]):
            return Path(known["folder"])

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import errors, snapshot_download

    _log.info("Fetching %s", name)
    try:
        with _downloading:
            folder = Path(
                snapshot_download(name, allow_patterns=[*_PATTERNS], ignore_patterns=["onnx/*", "openvino/*"])
            )
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise InputError(f"{name} is neither a folder nor a model that the Hugging Face hub offers you.") from None
    except OSError as error:
        cause = describe(error.__cause__ or error)
        raise ParevoError(
            f"Cannot download {name} ({cause}). Check the name and the network, or give a folder."
        ) from error
    if any(folder.glob("*model*.safetensors")):
        write_json(receipt, {"name": name, "folder": str(folder), "files": [str(file) for file in _files(folder)]})
    return folder

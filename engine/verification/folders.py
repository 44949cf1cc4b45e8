"""A verifier's settings by name: the default, a preset, or a folder that `parevo train verifier` wrote."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from parevo.config import PRESETS, RetrievalSettings, VerifierSettings, merge, validate
from parevo.errors import InputError
from parevo.formats.files import write_json
from parevo.verification.rerrfact import FEATURES

FORMAT = 1
DEFAULT = Path(__file__).parent / "default"
_FILE = "verifier.json"
_RETRIEVAL_FEATURES = frozenset({"sparse", "dense", "retrieval_gap"})
_SCALES = ("mode", "weighting", "embedder", "sparse_share")  # the settings that decide what those features mean

_log = logging.getLogger(__name__)


def verifier_settings(target: str, changes: Mapping[str, Any]) -> VerifierSettings:
    values = _values(target)
    for stage in FEATURES:
        change = changes.get(stage)
        if target not in PRESETS and isinstance(change, Mapping) and "model" in change:
            values[stage] = None  # labels, weights and threshold belong to the model that they were chosen for
    before, after = _retrieval(values), _retrieval(merge(values, changes))
    abstracts = values.get("abstracts") or {}
    rescaled = any(getattr(before, key) != getattr(after, key) for key in _SCALES)
    if rescaled and not _RETRIEVAL_FEATURES.isdisjoint(abstracts.get("weights", ())):
        _log.warning(
            "Stage 2's weights were chosen for another retrieval, so it uses its classifier alone. "
            "`parevo train verifier --only thresholds` chooses them again."
        )
        del abstracts["weights"]
        abstracts.pop("threshold", None)
    settings = validate(VerifierSettings, merge(values, changes), "verifier")
    for stage, features in FEATURES.items():
        allowed = FEATURES["sufficiency"] if stage == "stance" and not settings.sufficiency else features
        if (chosen := getattr(settings, stage)) and (unknown := chosen.weights.keys() - set(allowed)):
            raise InputError(f"verifier.{stage}.weights names {min(unknown)!r}; it may name {', '.join(allowed)}.")
    return settings


def retrieval_settings(target: str, changes: Mapping[str, Any]) -> RetrievalSettings:
    """These alone, which a preset has before its models are named."""
    return _retrieval(merge(_values(target), changes))


def model_names(settings: VerifierSettings) -> list[str]:
    embedder = [] if settings.retrieval.mode == "sparse" else [settings.retrieval.embedder]
    return embedder + [stage.model for name in FEATURES if (stage := getattr(settings, name))]


def write_verifier(folder: Path, settings: VerifierSettings) -> None:
    """Models inside the folder are named relative to it, so that it can be moved."""
    values = settings.model_dump()
    for stage in FEATURES:
        if values[stage] and Path(values[stage]["model"]) == folder.absolute() / stage:
            values[stage]["model"] = f"./{stage}"
    write_json(folder / _FILE, {"format": FORMAT, **values})


def _retrieval(values: Mapping[str, Any]) -> RetrievalSettings:
    return validate(RetrievalSettings, values.get("retrieval", {}), "verifier.retrieval")


def _values(target: str) -> dict[str, Any]:
    return PRESETS[target] if target in PRESETS else _read(DEFAULT if target == "default" else Path(target))


def _read(folder: Path) -> dict[str, Any]:
    try:
        values: dict[str, Any] = orjson.loads((folder / _FILE).read_bytes())
    except OSError:
        raise InputError(
            f"The target {str(folder)!r} is not default, {', '.join(PRESETS)}, python:module:function, "
            f"or a folder with a {_FILE}."
        ) from None
    except orjson.JSONDecodeError as error:
        raise InputError(f"{folder / _FILE} is not valid JSON: {error}.") from None
    if not isinstance(values, dict) or values.pop("format", None) != FORMAT:
        raise InputError(f"{folder / _FILE} is not in format {FORMAT}, the one that this version of parevo reads.")
    for stage in FEATURES:
        if isinstance(values.get(stage), dict) and str(values[stage].get("model")).startswith("./"):
            values[stage]["model"] = str(folder.absolute() / values[stage]["model"])
    return values

"""Frozen settings and presets. docs/settings.md describes each field."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from parevo.errors import InputError

_Share = Annotated[float, Field(ge=0, le=1)]
_Name = Annotated[
    str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, os.PathLike) else v), Field(min_length=1)
]
_Off = BeforeValidator(lambda value: None if value is False else value)  # TOML has no null


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class RetrievalSettings(_Frozen):
    mode: Literal["fused", "sparse", "dense"] = "fused"
    depth: PositiveInt = 8
    weighting: Literal["bm25", "tfidf"] = "bm25"
    sparse_share: _Share = 0.45
    embedder: _Name = "sentence-transformers/all-MiniLM-L6-v2"
    index_precision: Literal["int8", "fp32"] = "int8"
    query_prefix: str = ""
    passage_prefix: str = ""


class StageSettings(_Frozen):
    model: _Name
    labels: tuple[str, ...] | None = None
    claim_first: bool = False
    threshold: _Share = 0.5
    weights: dict[str, float] = Field(default={"model": 1.0})


class VerifierSettings(_Frozen):
    retrieval: RetrievalSettings = RetrievalSettings()
    view: Literal["reduced", "released", "whole"] = "reduced"
    abstracts: Annotated[StageSettings | None, _Off] = None
    rationales: StageSettings
    shortlist: PositiveInt = 4
    min_sentences: int = Field(default=0, ge=0)
    max_sentences: Annotated[PositiveInt | None, _Off] = None
    sufficiency: Annotated[StageSettings | None, _Off] = None  # without it, `stance` decides three ways
    stance: StageSettings


class CheckerSettings(_Frozen):
    model: _Name = "cross-encoder/nli-deberta-v3-small"
    labels: tuple[str, ...] | None = None
    threshold: _Share = 0.5
    terms: Literal["auto", "builtin", "scispacy"] = "auto"
    term_models: tuple[_Name, ...] = Field(
        default=("en_ner_bionlp13cg_md", "en_ner_jnlpba_md", "en_ner_craft_md", "en_ner_bc5cdr_md"), min_length=1
    )


class GeneratorSettings(_Frozen):
    model: _Name = "google/flan-t5-base"
    prompt: str = "Paraphrase: "
    top_k: PositiveInt = 50
    top_p: float = Field(default=0.99, gt=0, le=1)
    temperature: PositiveFloat = 1.0
    repetition_penalty: PositiveFloat = 1.0


class TuningSettings(_Frozen):
    method: Literal["lora", "full"] = "lora"
    rank: PositiveInt = 8
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt = 4
    epochs: PositiveInt = 10
    max_steps: PositiveInt = 32
    patience: PositiveInt = 2


class SearchSettings(_Frozen):
    iterations: PositiveInt = 10
    samples: PositiveInt = 10
    seed: int = Field(default=0, ge=0, lt=2**63)
    evolve: bool = True
    patience: int = Field(default=5, ge=0)


class Recipe(_Frozen):
    """How one classifier of a verifier is trained."""

    base: _Name
    epochs: PositiveInt = 1
    negative_share: float = Field(default=1.0, gt=0, le=1)  # of the negatives, drawn anew for each epoch
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    rank: PositiveInt = 16
    layers: PositiveInt = 6  # LoRA adapts the top ones alone, which spares the others their backward pass


_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_READER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


class TrainingSettings(_Frozen):
    method: Literal["lora", "full"] = "lora"
    device: Literal["cpu", "cuda"] = "cpu"
    seed: int = Field(default=0, ge=0, lt=2**63)
    held_out: float = Field(default=0.2, gt=0, lt=1)
    coupling: Literal["loose", "gold"] = "loose"
    review: bool = True
    abstracts: Recipe = Recipe(base=_RANKER, epochs=2, negative_share=0.3)
    rationales: Recipe = Recipe(base=_RANKER, epochs=3, negative_share=0.35)
    sufficiency: Recipe = Recipe(base=_READER, epochs=1, batch_size=8, rank=8)
    stance: Recipe = Recipe(base=_READER, epochs=2, batch_size=8, rank=8)


class Settings(_Frozen):
    backend: Literal["onnx", "torch"] = "onnx"
    precision: Literal["int8", "fp32"] = "int8"
    threads: PositiveInt | None = None
    cache: bool = True
    target: _Name = "default"
    target_version: _Name | None = None
    verifier: dict[str, Any] = Field(default={})  # changes to the VerifierSettings of the target
    checker: CheckerSettings = CheckerSettings()
    generator: GeneratorSettings = GeneratorSettings()
    tuning: TuningSettings = TuningSettings()
    search: SearchSettings = SearchSettings()
    training: TrainingSettings = TrainingSettings()


_PAPERS_RETRIEVAL = {"mode": "sparse", "weighting": "tfidf"}
_RELEVANCE = {"labels": ["irrelevant", "relevant"], "claim_first": False}

# The published pipelines, with the pair order and label order that their released checkpoints expect.
PRESETS: dict[str, dict[str, Any]] = {
    "rerrfact": {
        "retrieval": {**_PAPERS_RETRIEVAL, "depth": 30},
        "view": "released",
        "abstracts": _RELEVANCE,
        "rationales": _RELEVANCE,
        "sufficiency": {"labels": ["ENOUGH_INFO", "NOT_ENOUGH_INFO"], "claim_first": True},
        "stance": {"labels": ["CONTRADICT", "SUPPORT"], "claim_first": True},
    },
    "verisci": {
        "retrieval": {**_PAPERS_RETRIEVAL, "depth": 3},
        "rationales": _RELEVANCE,
        "stance": {"labels": ["CONTRADICT", "NOT_ENOUGH_INFO", "SUPPORT"], "claim_first": False},
    },
}

_Model = TypeVar("_Model", bound=BaseModel)


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`, table by table. None means no change."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            before = merged.get(key)
            merged[key] = merge(before if isinstance(before, Mapping) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def validate(kind: type[_Model], values: Mapping[str, Any], table: str = "") -> _Model:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        wording = {"extra_forbidden": "no such setting", "missing": "must be set"}
        problems = [
            f"{'.'.join(map(str, filter(None, (table, *item['loc']))))}: {wording.get(item['type'], item['msg'])}"
            for item in error.errors()
        ]
        raise InputError(f"Bad settings: {'; '.join(problems)}.") from None


def load_settings(file: str | os.PathLike[str] | None, changes: Mapping[str, Any]) -> Settings:
    try:
        values = {} if file is None else tomllib.loads(Path(file).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    return validate(Settings, merge(Settings().model_dump(), merge(values, changes)))


def limit_spinning() -> None:
    """Call before torch loads. Its idle threads spin, which makes tuning many times slower on a busy machine."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def thread_budget(settings: Settings) -> int:
    if settings.threads:
        return settings.threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

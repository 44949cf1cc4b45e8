"""The paper's term extractor: the entities that any of several scispaCy models finds."""

import importlib.util
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parevo.errors import InputError, describe


def is_installed(model: str) -> bool:
    return Path(model).is_dir() or (model.isidentifier() and importlib.util.find_spec(model) is not None)


class SpacyTerms:
    def __init__(self, models: Sequence[str]) -> None:
        self._pipelines = [_load(model) for model in models]
        self._lock = threading.Lock()
        self.name = "scispacy: " + ", ".join(f"{nlp.meta['name']} {nlp.meta['version']}" for nlp in self._pipelines)

    def __call__(self, text: str) -> list[str]:
        with self._lock:
            return [entity.text for nlp in self._pipelines for entity in nlp(text).ents]


def _load(model: str) -> Any:
    try:
        import spacy

        folder = Path(model) if Path(model).is_dir() else spacy.util.get_package_path(model)
        config = spacy.util.load_config(min(folder.rglob("config.cfg"), key=lambda path: len(path.parts)))
        return spacy.load(model, config=dict(_quoted_booleans(config, "")), exclude=["parser", "lemmatizer"])
    except Exception as error:
        raise InputError(
            f"Cannot load the term model {model} ({describe(error)}). "
            'Install it with the [scispacy] extra, or set checker.terms = "builtin".'
        ) from error


def _quoted_booleans(config: Mapping[str, Any], path: str) -> Iterator[tuple[str, bool]]:
    """Some released pipelines spell a boolean as "True", which spaCy 3.8 refuses."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _quoted_booleans(value, f"{path}{key}.")
        elif value in ("True", "False"):
            yield path + key, value == "True"

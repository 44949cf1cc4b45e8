"""The term test: the same technical terms, the same number of times."""

import logging
from collections.abc import Iterable
from typing import Protocol

from parevo.config import CheckerSettings
from parevo.equivalence.builtin_terms import BuiltinTerms
from parevo.equivalence.spacy_terms import SpacyTerms, is_installed
from parevo.equivalence.words import normal_form, words

_log = logging.getLogger(__name__)


class Extractor(Protocol):
    name: str

    def __call__(self, text: str) -> list[str]: ...


def open_extractor(settings: CheckerSettings) -> Extractor:
    if settings.terms == "builtin":
        return BuiltinTerms()
    missing = [model for model in settings.term_models if not is_installed(model)]
    if settings.terms == "scispacy" or not missing:
        return SpacyTerms(settings.term_models)
    level = logging.INFO if len(missing) == len(settings.term_models) else logging.WARNING
    _log.log(level, "Using the built-in term extractor, as scispaCy's %s is not installed", missing[0])
    return BuiltinTerms()


def term_difference(original: str, paraphrase: str, terms: Iterable[str]) -> str | None:
    """Why the two fail the test, if they do. A term found in either sentence is counted in both."""
    sentences = _forms(original), _forms(paraphrase)
    for term in dict.fromkeys(terms):
        forms = _forms(term)
        before, after = (sum(s[i : i + len(forms)] == forms for i in range(len(s))) for s in sentences)
        if not forms or before == after:
            continue
        if not after:
            return f'The term "{term}" is missing from the paraphrase.'
        if not before:
            return f'The term "{term}" is not in the original.'
        return f'The term "{term}" occurs {before}× in the original and {after}× in the paraphrase.'
    return None


def _forms(text: str) -> list[str]:
    return [normal_form(word) for word in words(text)]

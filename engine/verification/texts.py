"""What the classifiers read of an abstract."""

import math
from collections.abc import Iterable

from parevo.records import Document


def abstract_view(document: Document, view: str) -> str:
    """The title with the whole abstract or three sentences: as RerrFact's paper picks them, or its released code."""
    count = len(document.sentences)
    if view == "whole" or count <= 3:
        return document.text
    picked = (1, math.ceil(count / 2), count - 1) if view == "released" else (0, count // 2, count - 1)
    return f"{document.title} {joined(document, picked)}".strip()


def joined(document: Document, sentences: Iterable[int]) -> str:
    return " ".join(document.sentences[index] for index in sentences)

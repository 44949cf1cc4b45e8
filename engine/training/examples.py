"""Training pairs for each stage of a verifier, and the split that keeps some claims out of them."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from parevo.errors import InputError
from parevo.records import Claim, Document, Verdict
from parevo.verification.texts import abstract_view, joined

_OTHER_SENTENCES_SHARE = 0.3  # of gold abstracts, which also give a negative made of their other sentences


class Example(NamedTuple):
    claim: str
    text: str
    label: int  # an index into the classes of the stage's Head


def split(claims: Sequence[Claim], share: float, seed: int) -> tuple[list[Claim], list[Claim]]:
    """(training, held out). Claims that share an abstract stay together, as many are each other's negations."""
    links = DisjointSet(range(len(claims)))
    first: dict[str, int] = {}
    for index, claim in enumerate(claims):
        for doc_id in (*claim.cited, *(claim.gold or ())):
            links.merge(index, first.setdefault(doc_id, index))
    groups = sorted(map(sorted, links.subsets()))
    random.Random(seed).shuffle(groups)
    held: set[int] = set()
    for group in groups:
        if len(held) < share * len(claims):
            held.update(group)
    parts = [c for i, c in enumerate(claims) if i not in held], [c for i, c in enumerate(claims) if i in held]
    if not all(any(claim.gold for claim in part) for part in parts):
        raise InputError(
            "There are too few claims with evidence, on different abstracts, to train and to hold some out."
        )
    return parts


def abstract_examples(
    claim: Claim, retrieved: Sequence[Document], corpus: Mapping[str, Document], view: str
) -> Iterator[Example]:
    gold = claim.gold or {}
    for doc_id in dict.fromkeys([*gold, *(str(document.id) for document in retrieved)]):
        yield Example(claim.text, abstract_view(corpus[doc_id], view), int(doc_id in gold))


def rationale_examples(claim: Claim, documents: Sequence[Document]) -> Iterator[Example]:
    for document in documents:
        gold = (claim.gold or {}).get(str(document.id))
        for index, sentence in enumerate(document.sentences):
            yield Example(claim.text, sentence, int(gold is not None and index in gold.sentences))


def stance_texts(
    claim: Claim, predicted: Mapping[str, Sequence[int]], corpus: Mapping[str, Document], seed: int
) -> dict[str, Verdict]:
    """Gold rationales, some other sentences beside them, and what stage 3 selects, each with its label."""
    chance = random.Random(f"{seed} {claim.text}")
    texts: dict[str, Verdict] = {}
    for doc_id, gold in (claim.gold or {}).items():
        document = corpus[doc_id]
        others = [index for index in range(len(document.sentences)) if index not in gold.sentences]
        if others and chance.random() < _OTHER_SENTENCES_SHARE:
            picked = sorted(chance.sample(others, min(len(others), chance.randint(1, 2))))
            texts[joined(document, picked)] = Verdict.NOT_ENOUGH_INFO
        selected = predicted.get(doc_id, ())
        sufficient = any(set(rationale) <= set(selected) for rationale in gold.rationales)
        for sentences in (*gold.rationales, *([selected] if sufficient else [])):
            texts[joined(document, sentences)] = gold.label
    for doc_id, selected in predicted.items():
        if selected and doc_id not in (claim.gold or {}):
            texts.setdefault(joined(corpus[doc_id], selected), Verdict.NOT_ENOUGH_INFO)
    return texts


def stance_examples(claim: Claim, texts: Mapping[str, Verdict], role: str) -> Iterator[Example]:
    classes = {
        "sufficiency": {Verdict.NOT_ENOUGH_INFO: 0, Verdict.CONTRADICT: 1, Verdict.SUPPORT: 1},
        "stance": {Verdict.CONTRADICT: 0, Verdict.SUPPORT: 1},
        "three-way": {Verdict.CONTRADICT: 0, Verdict.NOT_ENOUGH_INFO: 1, Verdict.SUPPORT: 2},
    }[role]
    return (Example(claim.text, text, classes[label]) for text, label in texts.items() if label in classes)

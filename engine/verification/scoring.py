"""SciFact's official measures, and two more."""

from collections import Counter
from collections.abc import Sequence

from parevo.records import Claim, Evidence, Verdict, majority

MEASURES = ("abstract_label_only", "abstract_rationalized", "sentence_selection", "sentence_label")
_SENTENCES_COUNTED = 3


def f_score(correct: float, predicted: float, wanted: float, beta: float = 1.0) -> float:
    return (1 + beta**2) * correct / (beta**2 * wanted + predicted) if correct else 0.0


def official_figures(claims: Sequence[Claim], predictions: Sequence[Sequence[Evidence]]) -> dict[str, float]:
    """Precision, recall and F1 of each of the four measures."""
    correct: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    wanted: Counter[str] = Counter()
    for claim, evidence in zip(claims, predictions, strict=True):
        golds = claim.gold or {}
        wanted["abstract"] += len(golds)
        wanted["sentence"] += sum(len(rationale) for gold in golds.values() for rationale in gold.rationales)
        for item in evidence:
            if item.label is Verdict.NOT_ENOUGH_INFO:
                continue
            predicted["abstract"] += 1
            predicted["sentence"] += len(item.sentences)
            if (gold := golds.get(str(item.doc_id))) is None:
                continue
            whole = [set(rationale) for rationale in gold.rationales if set(rationale) <= set(item.sentences)]
            selected = len(set().union(*whole))
            correct["sentence_selection"] += selected
            if item.label is gold.label:
                counted = set(item.sentences[: max(_SENTENCES_COUNTED, min(map(len, gold.rationales)))])
                correct["sentence_label"] += selected
                correct["abstract_label_only"] += 1
                correct["abstract_rationalized"] += any(rationale <= counted for rationale in whole)
    figures: dict[str, float] = {}
    for measure in MEASURES:
        unit = measure.partition("_")[0]
        precision, recall = correct[measure] / max(predicted[unit], 1), correct[measure] / max(wanted[unit], 1)
        f1 = 2 * precision * recall / (precision + recall) if correct[measure] else 0.0
        figures |= {f"{measure}_precision": precision, f"{measure}_recall": recall, f"{measure}_f1": f1}
    return figures


def claim_accuracy(claims: Sequence[Claim], predictions: Sequence[Sequence[Evidence]]) -> float:
    pairs = zip(claims, predictions, strict=True)
    return sum(claim.label is majority(item.label for item in evidence) for claim, evidence in pairs) / len(claims)


def retrieval_recall(claims: Sequence[Claim], rankings: Sequence[Sequence[str]], depth: int) -> float:
    """The share of gold abstracts among the first `depth` retrieved."""
    found = [
        doc_id in ranking[:depth]
        for claim, ranking in zip(claims, rankings, strict=True)
        for doc_id in claim.gold or ()
    ]
    return sum(found) / max(len(found), 1)

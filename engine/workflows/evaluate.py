"""Score a verifier, or a file of its predictions, against gold evidence."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any

from parevo.assembly import Parts
from parevo.errors import InputError
from parevo.formats.scifact import check_gold
from parevo.records import Claim, Evidence
from parevo.scheduling.tasks import in_order
from parevo.verification.builtin import BuiltinTarget
from parevo.verification.scoring import claim_accuracy, official_figures, retrieval_recall

_DEPTHS = (3, 10, 30)


def score_predictions(claims: Sequence[Claim], predictions: Mapping[str, Sequence[Evidence]]) -> dict[str, Any]:
    """As in SciFact's evaluator, a claim without a prediction is left out; the result counts them."""
    known = {str(claim.id) for claim in claims}
    if strangers := [claim_id for claim_id in predictions if claim_id not in known]:
        raise InputError(f"There is a prediction for claim {strangers[0]}, which is not among the claims.")
    predicted = [claim for claim in claims if str(claim.id) in predictions]
    check_gold(predicted)
    figures = _figures("given predictions", predicted, [predictions[str(claim.id)] for claim in predicted])
    return figures | {"claims_without_prediction": len(claims) - len(predicted)}


async def evaluate(parts: Parts, claims: Sequence[Claim], *, oracle: bool) -> dict[str, Any]:
    """With `oracle`, stages 3 and 4 are given each claim's gold abstracts."""
    check_gold(claims)
    target = await parts.target()
    verifier = target.verifier if isinstance(target, BuiltinTarget) else None
    if verifier:
        check_gold(claims, verifier.retriever.corpus)
    elif oracle:
        raise InputError("Oracle retrieval needs a built-in verifier; a function does its own retrieval.")
    corpus = {str(document.id): document for document in verifier.retriever.corpus} if verifier else {}

    async def predict(claim: Claim) -> tuple[Sequence[Evidence], list[str]]:
        if verifier and oracle:
            return await verifier.read(claim.text, [corpus[doc_id] for doc_id in claim.gold or ()]), []
        result = await target.verify(claim.text)
        right.append(result.verdict is claim.label)
        hits = await verifier.retriever.retrieve(claim.text, max(_DEPTHS)) if verifier else []
        return result.evidence, [str(hit.document.id) for hit in hits]

    right: list[bool] = []
    predictions, rankings = [], []
    async with aclosing(in_order(predict, claims, 32)) as stream:
        async for evidence, ranking in stream:
            predictions.append(evidence)
            rankings.append(ranking)
            parts.progress("Verifying claims", len(predictions), len(claims))
    figures = _figures("oracle retrieval" if oracle else "open retrieval", claims, predictions)
    if not oracle:
        figures["claim_accuracy"] = sum(right) / len(right)  # a function may give a verdict without evidence
    if verifier and not oracle:
        figures |= {f"recall_at_{depth}": retrieval_recall(claims, rankings, depth) for depth in _DEPTHS}
    return figures


def _figures(setting: str, claims: Sequence[Claim], predictions: Sequence[Sequence[Evidence]]) -> dict[str, Any]:
    accuracy = claim_accuracy(claims, predictions)
    return {
        "setting": setting,
        "claims": len(claims),
        **official_figures(claims, predictions),
        "claim_accuracy": accuracy,
    }

"""RerrFact's four stages: retrieve, select abstracts, select rationales, and decide the stance in two steps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from parevo.backends.base import Floats
from parevo.config import StageSettings, VerifierSettings
from parevo.models.encoders import Pair, PairClassifier
from parevo.models.labels import Head, Role
from parevo.records import Document, Evidence, Result, Verdict, majority
from parevo.retrieval.retriever import Retriever
from parevo.scheduling.tasks import gather
from parevo.verification.texts import abstract_view, joined

_T = TypeVar("_T")

# What a stage's `weights` may name. "model" is the classifier's log-odds; docs/training.md explains the rest.
FEATURES = {
    "abstracts": ("bias", "model", "gap", "sparse", "dense", "retrieval_gap"),
    "rationales": ("bias", "model", "gap", "position", "last", "review", "review_gap"),
    "sufficiency": ("bias", "model", "abstract", "rationale"),
    "stance": ("bias", "model"),  # a three-way stance may also use those of "sufficiency"
}
_REVIEW = frozenset({"review", "review_gap"})
_GIVEN = 3.0  # the log-odds, about 95%, that stand in for stage 2's where it is skipped


def role_of(stage: str, *, two_step: bool) -> Role:
    if stage == "stance":
        return "stance" if two_step else "three-way"
    return "sufficiency" if stage == "sufficiency" else "relevance"


@dataclass(frozen=True)
class Scored(Generic[_T]):
    item: _T
    features: Mapping[str, float]
    log_odds: float

    @property
    def probability(self) -> float:
        return 0.5 + 0.5 * math.tanh(self.log_odds / 2)


@dataclass(frozen=True)
class Stage:
    classifier: PairClassifier
    head: Head
    settings: StageSettings

    async def outputs(self, claim: str, text: str) -> Floats:
        return await self.classifier.logits(Pair(claim, text, self.settings.claim_first))

    async def log_odds(self, claim: str, text: str) -> float:
        return self.head.log_odds(await self.outputs(claim, text))

    def score(self, item: _T, **features: float) -> Scored[_T]:
        features["bias"] = 1.0
        return Scored(item, features, math.fsum(w * features[name] for name, w in self.settings.weights.items()))

    def passes(self, scored: Scored[_T]) -> bool:
        return scored.probability >= self.settings.threshold


class Verifier:
    """Training reads the stages one by one; everyone else calls `verify`."""

    def __init__(self, settings: VerifierSettings, retriever: Retriever, stages: Mapping[str, Stage]) -> None:
        self.settings = settings
        self.retriever = retriever
        self.stages = stages

    async def verify(self, claim: str) -> Result:
        abstracts = await self.select_abstracts(claim)
        readings = await gather(self._read(claim, abstract) for abstract in abstracts)
        evidence = tuple(item for item, _ in readings if item)
        verdict = majority(item.label for item in evidence)
        agreeing = [item.confidence or 0.0 for item in evidence if item.label is verdict]
        confidence = max(agreeing) if agreeing else 1 - max((enough for _, enough in readings), default=0.0)
        return Result(claim=claim, verdict=verdict, evidence=evidence, confidence=round(confidence, 4))

    async def score_abstracts(self, claim: str) -> list[Scored[Document]]:
        hits = await self.retriever.retrieve(claim)
        if (stage := self.stages.get("abstracts")) is None:
            return [Scored(hit.document, {}, 0.0) for hit in hits]
        odds = await gather(stage.log_odds(claim, abstract_view(hit.document, self.settings.view)) for hit in hits)
        return [
            stage.score(
                hit.document,
                model=value,
                gap=value - max(odds),
                sparse=hit.sparse,
                dense=hit.dense,
                retrieval_gap=hit.score - hits[0].score,
            )
            for hit, value in zip(hits, odds, strict=True)
        ]

    async def select_abstracts(self, claim: str) -> list[Scored[Document]]:
        stage = self.stages.get("abstracts")
        return [scored for scored in await self.score_abstracts(claim) if stage is None or stage.passes(scored)]

    async def score_sentences(self, claim: str, document: Document) -> list[Scored[int]]:
        stage, last = self.stages["rationales"], len(document.sentences) - 1
        odds = await gather(stage.log_odds(claim, sentence) for sentence in document.sentences)
        features = {
            index: {"model": value, "gap": value - max(odds), "position": index / max(last, 1), "last": index == last}
            for index, value in enumerate(odds)
        }
        if not _REVIEW.isdisjoint(stage.settings.weights):
            # The small ranker finds the likely sentences, and the larger reader of stage 4 tells them apart.
            shortlist = sorted(features, key=lambda index: -odds[index])[: self.settings.shortlist]
            reviews = await gather(self._enough(claim, document.sentences[index]) for index in shortlist)
            features = {
                index: features[index] | {"review": value, "review_gap": value - max(reviews)}
                for index, value in zip(shortlist, reviews, strict=True)
            }
        return [stage.score(index, **values) for index, values in features.items()]

    def select_sentences(self, sentences: Sequence[Scored[int]]) -> list[Scored[int]]:
        ranked = sorted(sentences, key=lambda scored: -scored.log_odds)
        count = max(self.settings.min_sentences, sum(map(self.stages["rationales"].passes, ranked)))
        return sorted(ranked[:count][: self.settings.max_sentences], key=lambda scored: scored.item)

    async def decide(
        self, claim: str, abstract: Scored[Document], rationale: Sequence[Scored[int]]
    ) -> tuple[Scored[Verdict], float]:
        """The abstract's label, scored by whether there is enough information; and the chance of its direction."""
        text, stance = joined(abstract.item, (scored.item for scored in rationale)), self.stages["stance"]
        context = {"abstract": abstract.log_odds, "rationale": max(scored.log_odds for scored in rationale)}
        gate = self.stages.get("sufficiency", stance)
        enough = gate.score(Verdict.NOT_ENOUGH_INFO, model=await self._enough(claim, text), **context)
        if not gate.passes(enough):
            return enough, 0.0
        if gate is stance:
            against, _, for_it = stance.head.logits(await stance.outputs(claim, text))
            direction, supported = Scored(text, {}, for_it - against), for_it > against
        else:
            direction = stance.score(text, model=await stance.log_odds(claim, text))
            supported = stance.passes(direction)
        label = Verdict.SUPPORT if supported else Verdict.CONTRADICT
        return replace(enough, item=label), direction.probability if supported else 1 - direction.probability

    async def _enough(self, claim: str, text: str) -> float:
        """The log-odds that the text decides the claim, one way or the other."""
        if first := self.stages.get("sufficiency"):
            return await first.log_odds(claim, text)
        stance = self.stages["stance"]
        against, neither, for_it = stance.head.logits(await stance.outputs(claim, text))
        return max(for_it, against) - neither  # above 0 exactly where NOT_ENOUGH_INFO is not the likeliest

    async def read(self, claim: str, documents: Sequence[Document]) -> tuple[Evidence, ...]:
        """Stages 3 and 4 alone, on abstracts that are given as relevant."""
        readings = await gather(self._read(claim, Scored(document, {}, _GIVEN)) for document in documents)
        return tuple(item for item, _ in readings if item)

    async def _read(self, claim: str, abstract: Scored[Document]) -> tuple[Evidence | None, float]:
        document = abstract.item
        rationale = self.select_sentences(await self.score_sentences(claim, document))
        if not rationale:
            return None, 0.0
        decision, chance = await self.decide(claim, abstract, rationale)
        if decision.item is Verdict.NOT_ENOUGH_INFO:
            return None, decision.probability
        sentences = tuple(scored.item for scored in rationale)
        evidence = Evidence(
            doc_id=document.id,
            label=decision.item,
            sentences=sentences,
            title=document.title,
            text=tuple(document.sentences[index] for index in sentences),
            confidence=round(decision.probability * chance, 4),
        )
        return evidence, decision.probability

"""The semantic checker: terms first, as they are cheapest, then entailment one way and the other."""

import asyncio
from typing import Any

from scipy.special import expit

from parevo.config import CheckerSettings
from parevo.equivalence.terms import Extractor, open_extractor, term_difference
from parevo.models.encoders import Pair, PairClassifier
from parevo.models.labels import Head, find_head
from parevo.models.loader import Models, Precision
from parevo.records import Check, Outcome
from parevo.scheduling.batcher import Batcher, Limits
from parevo.scheduling.scheduler import Scheduler


class SemanticChecker:
    def __init__(
        self,
        extractor: Extractor,
        classifier: PairClassifier,
        head: Head,
        identity: dict[str, Any],
        scheduler: Scheduler,
    ) -> None:
        self.identity = identity
        self._classifier, self._head, self._threshold = classifier, head, identity["threshold"]
        batcher: Batcher[str, list[str]] = scheduler.batcher("terms", lambda texts: [*map(extractor, texts)], Limits())
        self._terms = scheduler.memo("terms", batcher)

    @classmethod
    async def open(cls, settings: CheckerSettings, models: Models, precision: Precision) -> "SemanticChecker":
        checkpoint = await models.checkpoint(settings.model, "classifier")
        head = find_head(checkpoint, settings.labels, "entailment", "checker")
        extractor = await asyncio.to_thread(open_extractor, settings)
        classifier = await models.classifier(checkpoint, precision)
        identity = settings.model_dump(mode="json", include={"labels", "threshold"})
        identity |= {"model": models.describe(checkpoint, precision), "terms": extractor.name}
        return cls(extractor, classifier, head, identity, models.scheduler)

    async def check(self, original: str, paraphrase: str) -> Check:
        before, after = await asyncio.gather(self._terms(original), self._terms(paraphrase))
        if difference := term_difference(original, paraphrase, before + after):
            return _refusal(Outcome.TERMS, difference)
        if not self._classifier.tokenizer.fits(original, paraphrase):
            return _refusal(Outcome.ENTAILMENT, "The pair is too long for the entailment model to read whole.")
        # Most bad samples say less than the original, so this direction spares the other most often.
        for premise, hypothesis, failure in (
            (paraphrase, original, "The paraphrase does not entail the original"),
            (original, paraphrase, "The original does not entail the paraphrase"),
        ):
            outputs = await self._classifier.logits(Pair(hypothesis, premise, claim_first=False))
            if (chance := expit(self._head.log_odds(outputs))) < self._threshold:
                return _refusal(Outcome.ENTAILMENT, f"{failure} (probability {chance:.2f}).")
        return Check(equivalent=True)


def _refusal(test: Outcome, reason: str) -> Check:
    return Check(equivalent=False, test=test.value, reason=reason)

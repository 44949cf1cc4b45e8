"""Decide which claims are eligible and which candidates are attacks, committing each step."""

from collections.abc import Callable

from parevo.protocols import Checker, Target
from parevo.records import Attack, Claim, Outcome, Verdict
from parevo.scheduling.memo import Memo
from parevo.scheduling.tasks import gather
from parevo.store.run import Candidate, RunStore, Subject


class Judge:
    def __init__(self, store: RunStore, target: Target, checker: Checker, on_attack: Callable[[Attack], None]) -> None:
        self._store, self._target, self._checker, self._on_attack = store, target, checker, on_attack
        self._verdict = Memo(self._query, 0)  # the store is the cache; this only merges what is in flight

    async def admit(self, entry: tuple[int, Claim]) -> None:
        position, claim = entry
        verdict = await self._verdict((0, claim.text))
        if verdict is Verdict.NOT_ENOUGH_INFO:
            status = "no_verdict"
        else:
            status = "eligible" if claim.label in (None, verdict) else "wrong_verdict"
        self._store.set_status(position, verdict, status)

    async def settle(self, subject: Subject, candidate: Candidate) -> None:
        """Take a candidate through whichever filters it has not yet met."""
        if candidate.outcome is Outcome.SAMPLED:
            check = await self._checker.check(subject.text, candidate.text)
            outcome = Outcome.EQUIVALENT if check.equivalent else Outcome(str(check.test))
            self._store.set_outcome(candidate, outcome, check.reason)
            if not check.equivalent:
                return
        elif candidate.outcome is not Outcome.EQUIVALENT:
            return
        verdict = await self._verdict((candidate.iteration, candidate.text))
        if verdict is subject.verdict:
            self._store.set_outcome(candidate, Outcome.SAME_VERDICT)
        elif verdict is Verdict.NOT_ENOUGH_INFO:
            self._store.set_outcome(candidate, Outcome.LOST_VERDICT)
        else:
            await self._confirm(subject, candidate, verdict)

    async def _confirm(self, subject: Subject, candidate: Candidate, verdict: Verdict) -> None:
        before, after = await gather(map(self._target.confirm, (subject.text, candidate.text)))
        if (before.verdict, after.verdict) != (subject.verdict, verdict):
            reason = f"On confirmation, the original got {before.verdict} and the paraphrase {after.verdict}."
            self._store.set_outcome(candidate, Outcome.UNSTABLE, reason, confirmations=2)
            return
        self._store.set_outcome(candidate, Outcome.ATTACK, confirmations=2)
        self._on_attack(
            Attack(
                id=subject.id,
                original=subject.text,
                paraphrase=candidate.text,
                verdict_before=subject.verdict,
                verdict_after=verdict,
                iteration=candidate.iteration,
            )
        )

    async def _query(self, request: tuple[int, str]) -> Verdict:
        iteration, text = request
        if (known := self._store.verdict(text)) is not None:
            return known
        result = await self._target.verify(text)
        self._store.add_query(iteration, result)
        return result.verdict

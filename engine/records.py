"""The values that pass between layers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Id = int | str


class Verdict(StrEnum):
    SUPPORT = "SUPPORT"
    CONTRADICT = "CONTRADICT"
    NOT_ENOUGH_INFO = "NOT_ENOUGH_INFO"


_SPELLINGS = {
    Verdict.SUPPORT: "support supports supported entailment entails true",
    Verdict.CONTRADICT: "contradict contradicts contradicted contradiction refute refutes refuted false",
    Verdict.NOT_ENOUGH_INFO: "notenoughinfo notenoughinformation nei noinfo neutral donotknow dontknow",
}
_VERDICTS = {spelling: verdict for verdict, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def read_verdict(label: object) -> Verdict | None:
    """The verdict that a label names. Numbers name none: their meaning differs from model to model."""
    if not isinstance(label, str | bool):
        return None
    return _VERDICTS.get("".join(filter(str.isalnum, str(label).lower())))


def majority(labels: Iterable[Verdict]) -> Verdict:
    """A claim's verdict from those of its abstracts; a tie or no evidence gives none."""
    votes = Counter(labels)
    if votes[Verdict.SUPPORT] == votes[Verdict.CONTRADICT]:
        return Verdict.NOT_ENOUGH_INFO
    return max(Verdict.SUPPORT, Verdict.CONTRADICT, key=votes.__getitem__)


@dataclass(frozen=True)
class Document:
    id: Id
    title: str
    sentences: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join((self.title, *self.sentences)).strip()


@dataclass(frozen=True)
class Gold:
    """What one abstract is known to say of a claim. Each rationale suffices alone."""

    label: Verdict
    rationales: tuple[tuple[int, ...], ...]

    @property
    def sentences(self) -> list[int]:
        return sorted({index for rationale in self.rationales for index in rationale})


@dataclass(frozen=True)
class Claim:
    id: Id
    text: str
    label: Verdict | None = None
    gold: Mapping[str, Gold] | None = None  # by document id, as text
    cited: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The sentences of one abstract that decide a claim: `sentences` holds their indexes, `text` their words."""

    doc_id: Id
    label: Verdict
    sentences: tuple[int, ...]
    title: str = ""
    text: tuple[str, ...] = ()
    confidence: float | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    """A verifier's answer. `scores` and `details` hold what an outside target gave beside its label."""

    claim: str
    verdict: Verdict
    evidence: tuple[Evidence, ...] = ()
    confidence: float | None = None
    scores: Any = None
    details: Any = None


@dataclass(frozen=True, kw_only=True)
class Check:
    """Whether a paraphrase keeps the meaning; if not, which `test` it failed, and the `reason` in words."""

    equivalent: bool
    test: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Attack:
    """A paraphrase that keeps the meaning of claim `id` and is confirmed to get the opposite verdict."""

    id: Id
    original: str
    paraphrase: str
    verdict_before: Verdict
    verdict_after: Verdict
    iteration: int


@dataclass(frozen=True)
class Sample:
    text: str
    finished: bool


class Outcome(StrEnum):
    """How far a sampled candidate came, in the order of the filters."""

    SAMPLED = "sampled"  # waits for the checker
    UNFINISHED = "unfinished"
    UNCHANGED = "unchanged"
    DUPLICATE = "duplicate"
    TERMS = "terms"
    ENTAILMENT = "entailment"
    EQUIVALENT = "equivalent"  # waits for the target
    SAME_VERDICT = "same_verdict"
    LOST_VERDICT = "lost_verdict"
    UNSTABLE = "unstable"
    ATTACK = "attack"

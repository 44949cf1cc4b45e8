"""Find a classifier's outputs by their names. A position alone never says what an output means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parevo.backends.base import Floats
from parevo.errors import InputError
from parevo.formats.checkpoints import Checkpoint
from parevo.records import Verdict, read_verdict

Role = Literal["relevance", "sufficiency", "stance", "three-way", "entailment"]

_RELEVANT = {"relevant", "rationale", "evidence"}
# What an output may be called for each role; training gives a new head these names.
NAMES: dict[Role, tuple[str, ...]] = {
    "relevance": ("irrelevant", "relevant"),
    "sufficiency": ("ENOUGH_INFO", "NOT_ENOUGH_INFO"),
    "stance": ("CONTRADICT", "SUPPORT"),
    "three-way": ("CONTRADICT", "NOT_ENOUGH_INFO", "SUPPORT"),
    "entailment": ("contradiction", "entailment", "neutral"),
}


@dataclass(frozen=True)
class Head:
    """For each class of a role, the outputs that stand for it.

    Two-class roles have (no, yes), and "three-way" has (CONTRADICT, NOT_ENOUGH_INFO, SUPPORT). A class without outputs
    has the logit 0, which is how a ranker's lone score becomes a log-odds.
    """

    classes: tuple[tuple[int, ...], ...]

    def logits(self, outputs: Floats) -> list[float]:
        wide = outputs.astype(np.float64)
        return [float(np.logaddexp.reduce(wide[list(members)])) if members else 0.0 for members in self.classes]

    def log_odds(self, outputs: Floats) -> float:
        no, yes = self.logits(outputs)
        return yes - no


def match_head(labels: Sequence[str], role: Role) -> Head | None:
    everything = range(len(labels))
    support, contradict, neutral = (tuple(i for i in everything if read_verdict(labels[i]) is v) for v in Verdict)
    relevant = tuple(i for i in everything if labels[i].lower() in _RELEVANT)

    def others(members: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(i for i in everything if i not in members)

    if role == "relevance" and len(labels) == 1:
        return Head(((), (0,)))
    classes = {
        "relevance": (others(relevant), relevant),
        "sufficiency": (neutral, others(neutral)),
        "stance": (contradict, support),
        "three-way": (contradict, neutral, support),
        "entailment": (others(support), support),
    }[role]
    return Head(classes) if all(classes) else None


def find_head(checkpoint: Checkpoint, given: Sequence[str] | None, role: Role, table: str) -> Head:
    """`given` names the outputs in place of the checkpoint's own labels; `table` is where the user can set it."""
    checkpoint.require("classifier")
    if given is not None and len(given) != len(checkpoint.labels):
        raise InputError(
            f"{table}.labels has {len(given)} names, but {checkpoint.name} has {len(checkpoint.labels)} outputs."
        )
    labels = given or checkpoint.labels
    head = match_head(labels, role)
    if head is None:
        raise InputError(
            f"Cannot tell what the outputs of {checkpoint.name} mean from the names {', '.join(labels)}. "
            f"Set {table}.labels to their names, in the model's order, from: {', '.join(NAMES[role])}."
        )
    return head

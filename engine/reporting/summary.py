"""A run's figures, all read from its database."""

from collections import Counter
from typing import Any

import orjson

from parevo.records import Outcome
from parevo.store.run import RunStore

FORMAT = 1


def summarize(store: RunStore) -> dict[str, Any]:
    statuses = Counter(dict(store.rows("SELECT coalesce(status, 'unasked'), count(*) FROM claims GROUP BY 1")))
    queries = Counter(dict(store.rows("SELECT iteration, count(*) FROM queries GROUP BY 1")))
    firsts = Counter(store.first_attacks())
    seconds = dict(store.rows("SELECT number, seconds FROM iterations"))
    outcomes: dict[int, Counter[str]] = {}
    for iteration, outcome, count in store.rows("SELECT iteration, outcome, count(*) FROM candidates GROUP BY 1, 2"):
        outcomes.setdefault(iteration, Counter())[outcome] = count
    total: Counter[str] = sum(outcomes.values(), Counter())
    return {
        "format": FORMAT,
        "claims": statuses.total(),
        "eligible": statuses["eligible"],
        "attacked": firsts.total(),
        "attacks": total[Outcome.ATTACK],
        "unstable": total[Outcome.UNSTABLE],
        "queries": queries.total(),
        "confirmations": store.scalar("SELECT coalesce(sum(confirmations), 0) FROM candidates"),
        "iterations": len(seconds),
        "stopped": store.meta("stopped"),
        "left_out": {status: count for status, count in statuses.items() if status != "eligible"},
        "candidates": _in_order(total),
        "by_iteration": [
            {
                "iteration": number,
                "attacks": counts[Outcome.ATTACK],
                "newly_attacked": firsts[number],
                "queries": queries[number],
                "seconds": seconds.get(number),
                "candidates": _in_order(counts),
            }
            for number, counts in sorted(outcomes.items())
        ],
        "tunings": [{"after": n, **orjson.loads(details)} for n, details in store.rows("SELECT * FROM tunings")],
        "inputs": store.meta("inputs"),
        "starts": [orjson.loads(details) for (details,) in store.rows("SELECT details FROM starts ORDER BY number")],
    }


def _in_order(counts: Counter[str]) -> dict[str, int]:
    return {outcome.value: counts[outcome] for outcome in Outcome if counts[outcome]}

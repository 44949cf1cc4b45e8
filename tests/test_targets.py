import asyncio
import sys
import threading

import numpy as np
import pytest

from parevo import Engine, Oracle, TargetError, Verdict
from tests.support import parevo, parse_lines, write_lines


async def test_a_plain_function_gets_batches_on_one_thread():
    threads, sizes = set(), []

    def target(claims):
        threads.add(threading.get_ident())
        sizes.append(len(claims))
        return ["true" if int(claim) % 2 else "REFUTES" for claim in claims]

    async with Engine(target=target) as engine:
        results = await engine.verify_many(map(str, range(300)))
    assert [result.verdict for result in results] == [Verdict.CONTRADICT, Verdict.SUPPORT] * 150
    assert len(threads) == 1 and threading.get_ident() not in threads
    assert sum(sizes) == 300 and max(sizes) > 10


async def test_an_async_function_with_scores_and_evidence():
    evidence = {"official": {7: {"sentences": [1], "label": "SUPPORT"}}, "free": ["a passage"]}

    async def target(claims):
        await asyncio.sleep(0)
        return [{"label": "SUPPORT", "scores": {"SUPPORT": np.float32(0.5)}, "evidence": evidence[c]} for c in claims]

    async with Engine(target=target) as engine:
        official, free = await engine.verify_many(evidence)
    assert (official.scores, official.evidence[0].doc_id, official.evidence[0].sentences) == (
        {"SUPPORT": 0.5},
        "7",
        (1,),
    )
    assert (free.evidence, free.details) == ((), ["a passage"])


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (lambda claims: [1], "answered 1 for 'a'"),
        (lambda claims: [None], "answered None"),
        (lambda claims: [{"verdict": "SUPPORT"}], 'with such a "label"'),
        (lambda claims: [], "one answer for each claim"),
        (lambda claims: "SUPPORT", "one answer for each claim"),
        (lambda claims: 1 / 0, "ZeroDivisionError"),
        (lambda claims: sys.exit(3), "SystemExit"),
    ],
)
def test_an_error_is_never_a_verdict(target, cause):
    with Oracle(target=target) as oracle, pytest.raises(TargetError, match=cause):
        oracle.verify("a")


async def test_an_unreadable_answer_fails_its_own_caller_alone():
    async with Engine(target=lambda claims: claims) as engine:
        good, bad = await asyncio.gather(engine.verify("SUPPORT"), engine.verify("perhaps"), return_exceptions=True)
    assert good.verdict is Verdict.SUPPORT and isinstance(bad, TargetError)


def test_answers_outlive_the_engine_only_for_a_named_version(tmp_path, monkeypatch):
    monkeypatch.setenv("PAREVO_CACHE", str(tmp_path))
    asked = []

    def calls(**options):
        asked.clear()
        with Oracle(target=lambda claims: asked.extend(claims) or ["NEI"] * len(claims), **options) as oracle:
            assert oracle.verify("a").verdict is Verdict.NOT_ENOUGH_INFO
        return len(asked)

    assert [calls(), calls()] == [1, 1]
    assert [calls(target_version="1"), calls(target_version="1"), calls(target_version="2")] == [1, 0, 1]
    assert calls(target_version="1", cache=False) == 1


def test_a_module_in_the_working_directory_may_print(tmp_path):
    (tmp_path / "mine.py").write_text(
        "print('loading')\ndef f(claims):\n    print('hi')\n    return [True] * len(claims)"
    )
    write_lines(tmp_path / "claims.jsonl", [{"id": "x", "claim": "a"}])
    done = parevo("verify", "claims.jsonl", "--target", "python:mine:f", cwd=tmp_path)
    assert parse_lines(done.stdout) == [{"id": "x", "claim": "a", "verdict": "SUPPORT", "evidence": {}}]
    assert (
        "no attribute 'g'" in parevo("verify", "claims.jsonl", "--target", "python:mine:g", cwd=tmp_path, code=2).stderr
    )

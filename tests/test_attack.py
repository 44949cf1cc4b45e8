import json
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace

import pytest

from parevo import Engine, InputError, TargetError, Verdict, demo
from parevo.verification.rerrfact import Verifier
from tests import planted
from tests.conftest import ROOT
from tests.support import CLAIMS, SMALL, parevo, read_lines, write_lines, write_toml

# The smallest T5 mostly loses the thread unless it is kept to its likeliest words.
SETTINGS = {**SMALL, "generator": {**SMALL["generator"], "top_k": 5}, "threads": 2}
FEW = planted.CLAIMS[:3] + planted.CLAIMS[6:9]


def summary(run):
    return json.loads((run / "summary.json").read_text())


def select(run, query):
    with closing(sqlite3.connect(run / "run.sqlite")) as database:
        return database.execute(query).fetchall()


async def attack(out, claims=FEW, target=planted.verify, **options):
    async with Engine(target=target, **SETTINGS) as engine:
        return [found async for found in engine.attack(claims, out, **{"iterations": 1, **options})]


async def test_evolution_learns_a_planted_weakness_and_carries_it_to_other_claims(tmp_path):
    evolved, control = [
        await attack(tmp_path / str(evolve), planted.CLAIMS, iterations=3, evolve=evolve) for evolve in (True, False)
    ]
    first = {found for found in evolved if found.iteration == 1}
    assert first and first == {found for found in control if found.iteration == 1}
    known = {found.id for found in first}
    elsewhere = [[found for found in run if found.id not in known] for run in (evolved, control)]
    assert len(elsewhere[0]) >= 2 * len(elsewhere[1])
    assert len({found.id for found in elsewhere[0]}) > len({found.id for found in elsewhere[1]})
    assert Counter(found.iteration for found in evolved)[2] > len(first)
    assert all("can" in found.paraphrase.split() and found.verdict_after is Verdict.CONTRADICT for found in evolved)
    assert not summary(tmp_path / "False")["tunings"]


KILLS = [
    ("parevo.store.run:RunStore.begin", 1),
    ("parevo.store.run:RunStore.set_status", 3),
    ("parevo.paraphrase.t5:T5Generator._sample", 3),
    ("parevo.equivalence.checker:SemanticChecker.check", 15),
    ("parevo.store.run:RunStore.add_query", 2),
    ("parevo.verification.function:FunctionTarget.confirm", 1),
    ("parevo.reporting.outputs.write_json", 1),
    ("parevo.training.weights.descend", 2),
    ("parevo.store.run:RunStore.set_tuning", 1),
    ("parevo.paraphrase.t5:T5Generator.load", 1),
    ("parevo.store.run:RunStore.add_query", 2),
]


def test_a_run_killed_in_every_phase_equals_an_undisturbed_one(tmp_path):
    claims = write_lines(tmp_path / "claims.jsonl", [{"claim": claim} for claim in FEW])
    config = write_toml(tmp_path / "settings.toml", SETTINGS | {"tuning": {"max_steps": 6}})
    common = ["attack", claims, "--target", "python:tests.planted:verify", "--config", config, "--iterations", "2"]
    plain, killed, log = tmp_path / "plain", tmp_path / "killed", tmp_path / "queries.jsonl"
    assert "Results are in" in parevo(*common, "--out", plain, cwd=ROOT).stdout
    assert summary(plain)["tunings"] and summary(plain)["by_iteration"][1]["attacks"]

    committed = set()
    for function, call in [*KILLS, ("parevo.store.run:RunStore.begin", 0)]:
        log.write_text("")
        command = [sys.executable, "-m", "tests.crash", log, function, str(call), *common, "--out", killed]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert done.returncode == (-signal.SIGKILL if call else 0), (function, done.stderr)
        assert committed.isdisjoint(read_lines(log))
        committed = {text for (text,) in select(killed, "SELECT text FROM queries")}

    assert (killed / "attacks.jsonl").read_bytes() == (plain / "attacks.jsonl").read_bytes()
    for table in ("claims ORDER BY 1", "queries ORDER BY 1", "candidates ORDER BY 1, 2, 3"):
        assert select(killed, f"SELECT * FROM {table}") == select(plain, f"SELECT * FROM {table}")


async def test_resuming_allows_more_iterations_but_no_other_inputs(tmp_path):
    first = await attack(tmp_path, evolve=False)
    assert first and sorted(map(asdict, first), key=str) == sorted(read_lines(tmp_path / "attacks.jsonl"), key=str)
    more = await attack(tmp_path, evolve=False, iterations=2)
    assert set(more[: len(first)]) == set(first) and summary(tmp_path)["iterations"] == 2
    with pytest.raises(InputError, match=r"claims was 6 claims .* search\.seed was 0 and is now 1"):
        await attack(tmp_path, FEW[:2], evolve=False, seed=1)
    assert len(read_lines(tmp_path / "attacks.jsonl")) == len(more)


async def test_leaving_the_loop_pauses_the_run_and_a_second_writer_is_refused(tmp_path):
    async with Engine(target=planted.verify, **SETTINGS) as engine:
        async for found in engine.attack(planted.CLAIMS, tmp_path, iterations=1):
            with pytest.raises(InputError, match="Another job is writing"):
                await anext(engine.attack(planted.CLAIMS, tmp_path))
            seen = found
            break
        assert seen in [found async for found in engine.attack(planted.CLAIMS, tmp_path, iterations=1)]


async def test_eligibility_and_iterations_that_find_nothing(tmp_path):
    asked = Counter()

    def steady(claims):
        asked.update(claims)
        return ["NOT_ENOUGH_INFO" if claim == FEW[3] else "SUPPORT" for claim in claims]

    labels = [None, "SUPPORT", "CONTRADICT", "SUPPORT", "NOT_ENOUGH_INFO"]
    rows = [{"claim": claim, "label": label} for claim, label in zip(FEW, labels, strict=False)] + [{"claim": FEW[0]}]
    assert await attack(tmp_path, rows, steady, iterations=50, samples=3) == []
    expected = {"eligible": 3, "left_out": {"no_verdict": 1, "wrong_verdict": 2}, "attacks": 0, "tunings": []}
    assert summary(tmp_path).items() >= (expected | {"stopped": "no_new_claims", "iterations": 5}).items()
    assert set(asked.values()) == {1} and summary(tmp_path)["queries"] == len(asked)
    refused = select(tmp_path, "SELECT text, reason FROM candidates WHERE outcome IN ('terms', 'entailment')")
    assert refused and all(reason and text not in asked for text, reason in refused)

    assert await attack(tmp_path / "none", [FEW[3]], steady) == []
    assert summary(tmp_path / "none")["stopped"] == "no_eligible_claims"


@pytest.mark.parametrize("wavers_on", ["original", "paraphrase"])
async def test_a_wavering_target_gives_unstable_pairs_and_no_attack(tmp_path, wavers_on):
    asked = Counter()

    def wavering(claims):
        for claim in claims:
            asked[claim] += 1
            again = asked[claim] > 1 and (claim in FEW) == (wavers_on == "original")
            yield (claim in FEW) != again

    assert await attack(tmp_path, FEW, wavering) == []
    figures = summary(tmp_path)
    assert figures["unstable"] > 0 and figures["confirmations"] == 2 * figures["unstable"]
    assert figures["queries"] + figures["confirmations"] == asked.total()


async def test_a_lost_verdict_is_no_attack(tmp_path):
    assert await attack(tmp_path, FEW, lambda claims: ["SUPPORT" if c in FEW else "NEI" for c in claims]) == []
    assert summary(tmp_path)["candidates"]["lost_verdict"] > 0


async def test_a_target_that_dies_loses_nothing(tmp_path):
    alive = False

    def mortal(claims):
        if not alive and claims[0] not in FEW:
            raise ConnectionError("gone")
        return planted.verify(claims)

    with pytest.raises(TargetError, match="ConnectionError: gone"):
        await attack(tmp_path / "run", FEW, mortal)
    assert summary(tmp_path / "run").items() >= {"stopped": None, "queries": 6}.items()
    alive = True
    assert set(await attack(tmp_path / "run", FEW, mortal)) == set(await attack(tmp_path / "plain")) != set()


async def test_a_flip_that_only_int8_shows_is_no_attack(tmp_path, monkeypatch):
    claim, verify, verifiers = CLAIMS[0], Verifier.verify, []

    async def noisy(self, text):
        """The first verifier to be asked is the int8 one; here its noise flips every paraphrase."""
        verifiers.append(self)
        result = await verify(self, text)
        return replace(result, verdict=Verdict.CONTRADICT) if self is verifiers[0] and text != claim else result

    monkeypatch.setattr(Verifier, "verify", noisy)
    async with Engine(demo.CORPUS, **SETTINGS) as engine:
        assert [found async for found in engine.attack([claim], tmp_path, iterations=1, samples=40)] == []
        stats = engine.stats()
    assert summary(tmp_path)["unstable"] > 0
    assert stats[f"{SMALL['checker']['model']} (fp32)"]["computed"] > 0
    inputs = summary(tmp_path)["inputs"]
    assert inputs["target"]["stance"]["model"]["precision"] == inputs["generator"]["model"]["precision"] == "int8"
    assert (inputs["checker"]["terms"], inputs["device"]) == ("builtin", "cpu")


def test_ctrl_c_says_how_to_resume(tmp_path, small_config):
    command = [sys.executable, "-m", "parevo", "attack", "--demo", "--config", small_config, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Attacking"))
        process.send_signal(signal.SIGINT)
        assert "same command to resume" in process.stderr.read()
    assert process.returncode == 130

import asyncio
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from parevo import Engine, InputError, Oracle, ParevoError, Verdict, demo
from parevo.formats.scifact import read_claims, read_corpus
from parevo.models.encoders import Pair, PairClassifier
from parevo.records import Document, majority
from parevo.verification.folders import verifier_settings
from parevo.verification.texts import abstract_view
from tests.support import CLAIMS, SMALL, parevo, parse_lines, read_lines


@pytest.fixture(scope="module")
def oracle():
    with Oracle(demo.CORPUS, cache=False, **SMALL) as opened:
        yield opened


@pytest.fixture(scope="module")
def alone(oracle):
    return {claim: oracle.verify(claim) for claim in CLAIMS}


def test_verdicts_are_mostly_right_and_quote_their_evidence(alone):
    decided = [claim for claim in read_claims(demo.CLAIMS) if alone[claim.text].evidence]  # untuned, it often abstains
    assert sum(alone[claim.text].verdict is claim.label for claim in decided) > len(decided) / 2 > 4
    assert all(str(alone[claim.text].evidence[0].doc_id) in claim.gold for claim in decided)
    corpus = {document.id: document for document in read_corpus(demo.CORPUS)}
    for result in alone.values():
        assert 0 <= result.confidence <= 1
        for item in result.evidence:
            assert item.title == corpus[item.doc_id].title
            assert item.text == tuple(corpus[item.doc_id].sentences[index] for index in item.sentences)


async def test_an_answer_never_depends_on_its_neighbours(alone):
    strangers = [f"{claim[:-1]} in {place}." for claim in CLAIMS for place in ("winter", "cities")][: 64 - len(CLAIMS)]
    crowd = random.Random(0).sample(CLAIMS + strangers, 64)
    shuffled = random.Random(1).sample(CLAIMS, len(CLAIMS))
    async with Engine(demo.CORPUS, cache=False, threads=3, **SMALL) as engine:
        assert await engine.verify_many(shuffled) == [alone[claim] for claim in shuffled]
        results = await asyncio.gather(*map(engine.verify, crowd))
        stats = engine.stats().values()
    assert {result.claim: result for result in results if result.claim in alone} == alone
    assert sum(stage["cache_hits"] for stage in stats) == 0
    assert sum(stage["computed"] for stage in stats) > 3 * sum(stage["batches"] for stage in stats)


async def test_the_oracle_serves_threads_and_a_running_loop(oracle, alone):
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(oracle.verify, CLAIMS)) == list(alone.values())
    assert oracle.verify_many(iter(CLAIMS[:2])) == list(alone.values())[:2]


async def test_a_bad_claim_fails_its_own_caller_alone(alone):
    async with Engine(read_lines(demo.CORPUS), **SMALL) as engine:
        *errors, good = await asyncio.gather(
            *map(engine.verify, ["", None, "? " * 900, CLAIMS[0]]), return_exceptions=True
        )
    assert [type(error) for error in errors] == [InputError] * 3
    assert good == alone[CLAIMS[0]]
    with pytest.raises(ParevoError, match="closed"):
        await engine.verify(CLAIMS[0])


def test_closing_the_oracle_strands_no_caller():
    closing = Oracle(demo.CORPUS, **SMALL)
    with ThreadPoolExecutor(8) as threads:
        calls = [threads.submit(closing.verify, claim) for claim in CLAIMS]
        calls[0].result()
        closing.close()
    assert {type(call.exception()) for call in calls} == {type(None), ParevoError}


async def test_onnx_in_fp32_agrees_with_the_pytorch_reference():
    found = []
    for options in ({"precision": "fp32"}, {"backend": "torch"}):
        async with Engine(demo.CORPUS, **options, **SMALL) as engine:
            results = await engine.verify_many(CLAIMS[:8])
        found.append([[(item.doc_id, item.label, item.sentences) for item in result.evidence] for result in results])
    assert found[0] == found[1] and any(found[0])


def test_verifying_never_imports_torch(alone, small_config):
    arguments = ["verify", demo.CLAIMS, "--corpus", demo.CORPUS, "--config", small_config, "--no-cache"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "parevo", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported and imported.isdisjoint({"torch", "transformers"})
    lines = parse_lines(done.stdout)
    assert [(line["id"], line["claim"], line["verdict"]) for line in lines] == [
        (number, claim, result.verdict) for number, (claim, result) in enumerate(alone.items(), 1)
    ]


def test_a_submission_holds_the_official_fields_alone(tmp_path, small_config):
    out = tmp_path / "submission.jsonl"
    parevo(
        "verify",
        demo.CLAIMS,
        "--corpus",
        demo.CORPUS,
        "--config",
        small_config,
        "--limit",
        1,
        "--submission",
        "--out",
        out,
    )
    assert read_lines(out) == [{"id": 1, "evidence": {"101": {"sentences": [4], "label": "SUPPORT"}}}]


def test_one_claim_is_shown_readably_and_stays_text(small_config):
    claim = "[bold]Lorvastin[/bold] lowers the risk of stroke.\x1b[2J"
    shown = parevo("verify", "--claim", claim, "--corpus", demo.CORPUS, "--config", small_config).stdout
    assert "[bold]Lorvastin[/bold]" in shown and "\x1b" not in shown
    assert "SUPPORT (confidence" in shown and "4: Lorvastin lowered the risk of stroke" in shown


def test_the_shipped_verifier_on_the_demo():
    claims = read_claims(demo.CLAIMS)
    with Oracle(demo.CORPUS, backend="torch") as shipped:
        results = shipped.verify_many(claim.text for claim in claims)
    assert sum(result.verdict is claim.label for claim, result in zip(claims, results, strict=True)) >= 16


def test_weights_chosen_for_one_retrieval_are_not_used_with_another(caplog):
    assert "sparse" in verifier_settings("default", {"retrieval": {"depth": 20}}).abstracts.weights
    assert verifier_settings("default", {"retrieval": {"mode": "dense"}}).abstracts.weights == {"model": 1}
    assert caplog.text.count("chosen for another retrieval") == 1


def test_a_tie_is_no_verdict():
    support, contradict, neither = Verdict
    votes = [[], [support, contradict], [contradict, support, contradict], [neither, neither, support]]
    assert [*map(majority, votes)] == [neither, neither, contradict, support]


@pytest.mark.parametrize(
    ("sentences", "view", "expected"),
    [
        ("abc", "released", "T a b c"),
        ("abcde", "reduced", "T a c e"),
        ("abcde", "released", "T b d e"),
        ("abcd", "whole", "T a b c d"),
    ],
)
def test_views_of_an_abstract(sentences, view, expected):
    assert abstract_view(Document(1, "T", tuple(sentences)), view) == expected


@pytest.mark.parametrize(
    ("preset", "biases", "verdict", "abstracts"),
    [
        ("rerrfact", {"abstracts": [0, 5], "sufficiency": [5, 0], "stance": [0, 6]}, Verdict.SUPPORT, 30),
        ("rerrfact", {"abstracts": [0, 5], "sufficiency": [5, 0], "stance": [6, 0]}, Verdict.CONTRADICT, 30),
        ("rerrfact", {"abstracts": [0, 5], "sufficiency": [0, 5], "stance": [0, 6]}, Verdict.NOT_ENOUGH_INFO, 0),
        ("rerrfact", {"abstracts": [5, 0], "sufficiency": [5, 0], "stance": [0, 6]}, Verdict.NOT_ENOUGH_INFO, 0),
        ("verisci", {"stance": [5, 0, 0]}, Verdict.CONTRADICT, 3),
        ("verisci", {"stance": [1, 1.2, 1]}, Verdict.NOT_ENOUGH_INFO, 0),
        ("verisci", {"stance": [0, 0, 5]}, Verdict.SUPPORT, 3),
    ],
)
async def test_presets_read_checkpoints_in_their_released_order(
    tiny_checkpoint, monkeypatch, preset, biases, verdict, abstracts
):
    pairs, compute = [], PairClassifier._compute
    monkeypatch.setattr(PairClassifier, "_compute", lambda self, pair: pairs.append(pair) or compute(self, pair))
    stages = {
        name: {"model": tiny_checkpoint(len(bias), bias)} for name, bias in {"rationales": [0, 4], **biases}.items()
    }
    corpus = [{"doc_id": number, "title": "T", "abstract": list("abcde")} for number in range(40)]
    async with Engine(corpus, target=preset, verifier=stages, backend="torch") as engine:
        result = await engine.verify("claim")
    assert (result.verdict, len(result.evidence)) == (verdict, abstracts)
    if abstracts:
        stage_two = {Pair("claim", "T b d e", False)} if preset == "rerrfact" else set()
        sentences = {Pair("claim", sentence, False) for sentence in "abcde"}
        assert set(pairs) == stage_two | sentences | {Pair("claim", "a b c d e", preset == "rerrfact")}


def test_a_preset_names_the_models_that_it_lacks():
    with pytest.raises(InputError, match=r"verifier\.rationales\.model: must be set"):
        Oracle(demo.CORPUS, target="verisci")

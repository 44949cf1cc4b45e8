import json

import pytest

from parevo import Evidence, Verdict, demo
from parevo.records import Claim, Gold
from parevo.verification.scoring import official_figures, retrieval_recall
from tests.support import parevo

SUPPORT, CONTRADICT, NOT_ENOUGH_INFO = Verdict


@pytest.mark.parametrize(
    ("rationales", "sentences", "label", "recalls"),
    [
        (((1, 2), (5,)), (1, 2, 5), SUPPORT, [1, 1, 1, 1]),
        (((1, 2), (5,)), (1, 5), SUPPORT, [1, 1, 1 / 3, 1 / 3]),
        (((1, 2), (5,)), (1, 2, 5), CONTRADICT, [0, 0, 1, 0]),
        (((1, 2), (5,)), (1, 2, 5), NOT_ENOUGH_INFO, [0, 0, 0, 0]),
        (((5,),), (1, 2, 3, 5), SUPPORT, [1, 0, 1, 1]),
        (((1, 2, 3, 5),), (1, 2, 3, 5), SUPPORT, [1, 1, 1, 1]),
    ],
)
def test_the_official_rules(rationales, sentences, label, recalls):
    claim = Claim(1, "", SUPPORT, {"7": Gold(SUPPORT, rationales)})
    figures = official_figures([claim], [[Evidence(doc_id=7, label=label, sentences=sentences)]])
    assert [value for name, value in figures.items() if name.endswith("recall")] == recalls


def test_retrieval_recall_counts_abstracts():
    claims = [Claim(1, "", gold=dict.fromkeys("abc")), Claim(2, "", gold=dict.fromkeys("d")), Claim(3, "", gold={})]
    assert retrieval_recall(claims, ["xab", "dxx", "xyz"], 2) == 0.5


def test_the_official_fixture_is_reproduced_exactly(scifact):
    folder = scifact / "scoring"
    if not folder.exists():
        pytest.skip("needs the official evaluator's fixture in $PAREVO_SCIFACT/scoring")
    done = parevo("eval", folder / "gold_small.jsonl", "--predictions", folder / "predictions_small.jsonl", "--json")
    assert json.loads(done.stdout).items() >= json.loads((folder / "expected_metrics_small.json").read_text()).items()


def test_eval_names_its_setting_and_agrees_with_a_verify_file(tmp_path, small_config):
    common = (demo.CLAIMS, "--corpus", demo.CORPUS, "--config", small_config)
    direct = json.loads(parevo("eval", *common, "--json").stdout)
    parevo("verify", *common, "--out", tmp_path / "out.jsonl")
    from_file = json.loads(parevo("eval", demo.CLAIMS, "--predictions", tmp_path / "out.jsonl", "--json").stdout)
    assert (direct["setting"], direct["recall_at_3"]) == ("open retrieval", 1)
    shared = direct.keys() & from_file.keys() - {"setting"}
    assert len(shared) == 14 and all(direct[key] == from_file[key] for key in shared)
    assert "22 claims, oracle retrieval" in parevo("eval", *common, "--oracle").stdout

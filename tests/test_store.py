import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parevo import InputError, Result, Verdict
from parevo.evolution.samples import screen, wording
from parevo.records import Claim, Outcome, Sample
from parevo.reporting.outputs import write_outputs
from parevo.reporting.summary import summarize
from parevo.store.run import RunStore
from tests.support import read_lines

texts = st.text(st.characters(codec="utf-8"), max_size=12) | st.sampled_from(["a b", "A, b.", "'); DROP TABLE claims"])


def started(path, claim):
    store = RunStore(path)
    store.begin([claim], {"seed": 0})
    store.set_status(0, Verdict.SUPPORT, "eligible")
    return store


def record_attacks(store, iteration, samples):
    (subject,) = store.subjects()
    store.add_samples(iteration, subject, [screen(subject, Sample(text, True)) for text in samples])
    for candidate in reversed(store.candidates(iteration, 0)):
        if candidate.outcome is Outcome.SAMPLED:
            store.add_query(iteration, Result(claim=candidate.text, verdict=Verdict.CONTRADICT))
            store.set_outcome(candidate, Outcome.ATTACK, confirmations=2)


@given(
    claim_id=st.integers(0, 9) | st.sampled_from(["7", "007"]), waves=st.lists(st.lists(texts, max_size=5), max_size=4)
)
def test_each_wording_is_kept_once_across_reopenings(claim_id, waves):
    claim, seen, expected = Claim(claim_id, "The original."), {"", "theoriginal"}, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.sqlite")
        for iteration, samples in enumerate(waves, 1):
            with closing(started(path, claim)) as store:
                record_attacks(store, iteration, samples)
            for text in samples:
                if wording(text) not in seen:
                    seen.add(wording(text))
                    expected.append((claim_id, text, iteration))
        with closing(started(path, claim)) as store:
            assert [(attack.id, attack.paraphrase, attack.iteration) for attack in store.attacks()] == expected
            summary = summarize(store)
    assert sum(summary["candidates"].values()) == sum(map(len, waves))
    assert summary["attacks"] == summary["queries"] == len(expected)


def test_other_inputs_are_refused_with_what_differs(tmp_path):
    inputs = {"seed": 0, "model": {"name": "a", "content": "1111"}}
    with closing(RunStore(tmp_path / "run.sqlite")) as store:
        store.begin([], inputs)
        store.begin([], {"seed": 0, "model": {"name": "moved", "content": "1111"}, "added_later": 1})
        with pytest.raises(InputError, match=r"seed was 0 and is now 1; model was a \[1111\] and is now b \[2222\]"):
            store.begin([], {"seed": 1, "model": {"name": "b", "content": "2222"}})


def test_foreign_files_are_refused_and_left_alone(tmp_path):
    (junk := tmp_path / "junk").write_text("not a database" * 20)
    with pytest.raises(InputError, match="not a run's database"):
        RunStore(junk)
    assert junk.read_text() == "not a database" * 20
    with closing(sqlite3.connect(tmp_path / "newer")) as newer:
        newer.executescript("CREATE TABLE t (x); PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        RunStore(tmp_path / "newer")


def test_text_stays_text_in_the_outputs(tmp_path):
    text = "<script>alert(1)</script> {{ 7 * 7 }}"
    with closing(started(tmp_path / "run.sqlite", Claim("<b>", "Original"))) as store:
        record_attacks(store, 1, [text])
        write_outputs(store, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}" in page
    assert "<script>" not in page and "<b>" not in page
    assert read_lines(tmp_path / "attacks.jsonl") == [
        {
            "id": "<b>",
            "original": "Original",
            "paraphrase": text,
            "verdict_before": "SUPPORT",
            "verdict_after": "CONTRADICT",
            "iteration": 1,
        }
    ]

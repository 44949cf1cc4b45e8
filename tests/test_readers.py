import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parevo import InputError, Verdict, demo
from parevo.config import load_settings
from parevo.formats.scifact import check_gold, read_claims, read_corpus, read_predictions

texts = st.text(st.characters(codec="utf-8"), min_size=1, max_size=30).filter(str.strip)
ids = st.integers(-(2**63), 2**63 - 1) | texts
values = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 3) | st.sampled_from(["SUPPORT", "", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["label", "sentences", "1"]), inner),
    max_leaves=6,
)
fields = st.sampled_from(["id", "evidence", "label", "cited_doc_ids", "doc_id", "title", "abstract", "claim"])


def read(reader, content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.jsonl")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path)


@given(
    rows=st.lists(st.tuples(ids, texts), min_size=1, max_size=5, unique_by=lambda row: str(row[0])),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n \n"]),
    escaped=st.booleans(),
)
def test_ids_and_text_come_back_as_given(rows, encoding, ending, escaped):
    lines = [json.dumps({"id": id_, "claim": text}, ensure_ascii=escaped) for id_, text in rows]
    assert [(claim.id, claim.text) for claim in read(read_claims, ending.join(lines).encode(encoding))] == rows


@pytest.mark.parametrize("reader", [read_claims, read_corpus, read_predictions])
@given(changes=st.dictionaries(fields, values, max_size=3), noise=st.binary(max_size=30))
def test_any_input_is_read_or_refused_clearly(reader, changes, noise):
    row = {"id": 1, "doc_id": 1, "claim": "A claim.", "abstract": ["A sentence."], "evidence": {}} | changes
    for content in (json.dumps(row), noise):
        with suppress(InputError):
            assert len(read(reader, content)) == 1


@pytest.mark.parametrize(
    ("reader", "content", "cause"),
    [
        (read_claims, '{"claim": "a"}\n{"claim": ', "line 2: not JSON"),
        (
            read_claims,
            '{"id": 1, "claim": "a"}\n\n{"id": "1", "claim": "b"}',
            "line 3: the id '1' was already used.*line 1",
        ),
        (read_claims, '{"claim": " "}', 'line 1: "claim" is empty'),
        (read_claims, '{"text": "a"}', "\"claim\" is missing; the fields are 'text'"),
        (read_claims, json.dumps({"claim": "a" * 2001}), "the limit is 2000"),
        (read_claims, '{"claim": "a", "label": "maybe"}', "the label 'maybe'"),
        (read_claims, '{"abstract": []}', "swapped"),
        (read_claims, b'{"claim": "a"}\n{"claim": "\xe9"}', "line 2: the text is not UTF-8"),
        (read_claims, "\n", "no claims"),
        (read_claims, '[{"claim": "a"},\n 7]', "item 2: expected a JSON object"),
        (read_claims, '{"claim": "a", "evidence": {"7": [{"label": "SUPORT"}]}}', "line 1: the label 'SUPORT'"),
        (read_predictions, '{"id": 1, "evidence": {"7": {"label": "SUPPORT", "sentences": ["2"]}}}', "whole numbers"),
        (read_corpus, '{"claim": "a"}', "swapped"),
        (read_corpus, '{"doc_id": 1, "abstract": "Running text."}', "list of sentences"),
        (read_corpus, '{"_id": 1, "abstract": []}', 'must be called "doc_id"'),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(reader, content, cause):
    with pytest.raises(InputError, match=cause):
        read(reader, content)


def test_gold_labels():
    rows = [
        {"claim": "a"},
        {"claim": "b", "evidence": {}},
        {"claim": "c", "evidence": {"7": [{"sentences": [0], "label": "CONTRADICT"}]}, "doc_ids": [7, 7]},
        {"claim": "d", "label": "REFUTES"},
    ]
    claims = read_claims(rows)
    assert [claim.label for claim in claims] == [None, Verdict.NOT_ENOUGH_INFO, Verdict.CONTRADICT, Verdict.CONTRADICT]
    assert claims[2].cited == ("7",)
    with pytest.raises(InputError, match="abstract 7, which the corpus lacks"):
        check_gold(claims[2:3], read_corpus(demo.CORPUS))


def test_the_demo_is_consistent_and_marked_as_invented():
    check_gold(read_claims(demo.CLAIMS), read_corpus(demo.CORPUS))
    for path in (demo.CLAIMS, demo.CORPUS):
        assert all("Invented and model-written" in line for line in path.read_text(encoding="utf-8").splitlines())


def test_scifact(scifact):
    corpus, claims = read_corpus(scifact / "corpus.jsonl"), read_claims(scifact / "claims_train.jsonl")
    check_gold(claims, corpus)
    assert (len(corpus), sum(len(document.sentences) for document in corpus)) == (5183, 45952)
    assert [sum(claim.label is verdict for claim in claims) for verdict in Verdict] == [332, 173, 304]


def test_settings_come_from_the_file_and_changes_win(tmp_path):
    (file := tmp_path / "settings.toml").write_text("[search]\nsamples = 3\nseed = 4\n[training.stance]\nepochs = 7")
    settings = load_settings(file, {"search": {"seed": 5, "samples": None}})
    assert (settings.search.samples, settings.search.seed, settings.training.stance.epochs) == (3, 5, 7)
    with pytest.raises(InputError, match=r"search\.sample: no such setting"):
        load_settings(None, {"search": {"sample": 3}})

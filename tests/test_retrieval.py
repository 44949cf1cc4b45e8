import asyncio

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from parevo import ParevoError, demo
from parevo.config import RetrievalSettings
from parevo.formats.scifact import read_claims, read_corpus
from parevo.models.loader import Models
from parevo.protocols import no_progress
from parevo.records import Document
from parevo.retrieval.dense import DenseIndex, save_dense, snap
from parevo.retrieval.indexes import open_retriever
from parevo.retrieval.sparse import SparseIndex, build_sparse
from parevo.scheduling.scheduler import Scheduler
from parevo.verification.scoring import retrieval_recall
from tests.support import CLAIMS

CORPUS = read_corpus(demo.CORPUS)


async def retriever(corpus, progress=no_progress, **settings):
    return await open_retriever(corpus, RetrievalSettings(**settings), Models(Scheduler(2, 0), "onnx"), progress)


def test_tfidf_equals_scikit_learn(tmp_path):
    texts = [document.text for document in CORPUS]
    build_sparse(texts, "tfidf", tmp_path)
    vectorizer = TfidfVectorizer(stop_words="english", ngram_range=(1, 2))
    documents = vectorizer.fit_transform(texts)
    expected = (vectorizer.transform(CLAIMS) @ documents.T).toarray()
    np.testing.assert_allclose(SparseIndex(tmp_path).scores(CLAIMS), expected, atol=1e-6)


def test_bm25_by_hand(tmp_path):
    build_sparse(["cells cell mouse", "mouse"], "bm25", tmp_path)
    expected = [2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2)), 0]
    np.testing.assert_allclose(SparseIndex(tmp_path).scores(["cell"])[0], expected, rtol=1e-6)


def test_faiss_is_exact_and_ranks_alike_for_one_query_and_for_many(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(2064, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries, documents = list(vectors[:64]), np.repeat(vectors[64:], 3, axis=0)  # ties at every rank
    save_dense(list(snap(documents)), tmp_path)
    index = DenseIndex(tmp_path)
    for query, found in zip(queries, index.nearest(queries, 50), strict=True):
        assert sorted(found) == sorted(index.nearest([query], 50)[0])
        exact = snap(documents).astype(np.float64) @ snap(query) / 2048**2
        assert sorted(index.scores(query, found)) == sorted(exact)[-50:]


@pytest.mark.parametrize("mode", ["sparse", "dense", "fused"])
async def test_each_mode_finds_the_evidence_alone_and_in_a_batch(mode):
    search = await retriever(CORPUS, mode=mode)
    claims = [claim for claim in read_claims(demo.CLAIMS) if claim.gold]
    together = await asyncio.gather(*(search.retrieve(claim.text) for claim in claims))
    assert together == [await search.retrieve(claim.text) for claim in claims]
    assert [str(hits[0].document.id) for hits in together] == [claim.cited[0] for claim in claims]


async def test_an_index_is_built_once_and_never_used_for_another_corpus(tmp_path):
    corpus = [*CORPUS, Document("new", str(tmp_path), ("Zebras graze.",))]
    tasks = []
    await retriever(corpus, lambda task, *_: tasks.append(task))
    assert set(tasks) == {"Indexing words", "Embedding abstracts"}
    await retriever(corpus, lambda *_: pytest.fail("built again"))
    changed = await retriever([Document("first", "", ("Zebras graze.",)), *corpus[1:-1], CORPUS[0]])
    assert (await changed.retrieve("Zebras graze."))[0].document.id == "first"


async def test_a_corpus_without_words_and_a_damaged_index(tmp_path, monkeypatch):
    monkeypatch.setenv("PAREVO_CACHE", str(tmp_path))
    corpus = [Document(1, "", ()), Document(2, "the", ("of",))]
    assert [hit.score for hit in await (await retriever(corpus, mode="sparse")).retrieve("the zebra")] == [0, 0]
    next(tmp_path.rglob("postings.npz")).write_bytes(b"PK")
    with pytest.raises(ParevoError, match="damaged"):
        await retriever(corpus, mode="sparse")


async def test_bm25_recalls_more_of_scifact_than_the_papers_weights(scifact):
    corpus, claims = read_corpus(scifact / "corpus.jsonl"), read_claims(scifact / "claims_train.jsonl")
    recall = {}
    for weighting in ("tfidf", "bm25"):
        search = await retriever(corpus, mode="sparse", weighting=weighting)
        found = await asyncio.gather(*(search.retrieve(claim.text) for claim in claims))
        recall[weighting] = retrieval_recall(claims, [[str(hit.document.id) for hit in hits] for hits in found], 3)
    assert recall["bm25"] > 0.8 > recall["tfidf"] > 0.7

"""TF-IDF search, with the papers' weights or with BM25's."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
import scipy.sparse
import Stemmer
from numpy.typing import NDArray

_WORD = re.compile(r"\b\w\w+\b")
_K1, _B = 1.2, 0.75


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # a stemmer may not be shared between threads


def _terms(text: str, weighting: str, stop_words: frozenset[str]) -> list[str]:
    words = [word for word in _WORD.findall(text.lower()) if word not in stop_words]
    if weighting == "bm25":
        return [_stem(word) for word in words]
    return words + [" ".join(pair) for pair in pairwise(words)]


def build_sparse(texts: Sequence[str], weighting: str, folder: Path) -> None:
    # Imported here, as it takes a second and searching does without it.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer

    # The empty term keeps the vocabulary from being empty. No query holds it, and its counts are dropped.
    vectorizer = CountVectorizer(analyzer=lambda text: ["", *_terms(text, weighting, ENGLISH_STOP_WORDS)])
    counts = vectorizer.fit_transform(texts).astype(np.float64)
    counts.data[counts.indices == vectorizer.vocabulary_[""]] = 0
    counts.eliminate_zeros()
    if weighting == "tfidf":
        transformer = TfidfTransformer()
        weights, idf = transformer.fit_transform(counts), transformer.idf_
    else:
        frequency = np.bincount(counts.indices, minlength=counts.shape[1])
        idf = np.log1p((len(texts) - frequency + 0.5) / (frequency + 0.5))
        lengths = np.asarray(counts.sum(axis=1)).ravel()
        damping = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
        weights = counts
        weights.data = counts.data / (counts.data + np.repeat(damping, np.diff(counts.indptr)))
    scipy.sparse.save_npz(folder / "postings.npz", weights.T.tocsr().astype(np.float32), compressed=False)
    np.save(folder / "idf.npy", idf.astype(np.float32))
    words = {"terms": vectorizer.get_feature_names_out().tolist(), "stop_words": sorted(ENGLISH_STOP_WORDS)}
    (folder / "words.json").write_bytes(orjson.dumps({"weighting": weighting, **words}))


class SparseIndex:
    def __init__(self, folder: Path) -> None:
        words = orjson.loads((folder / "words.json").read_bytes())
        self._weighting = words["weighting"]
        self._stop_words = frozenset(words["stop_words"])
        self._columns = {term: column for column, term in enumerate(words["terms"])}
        self._idf = np.load(folder / "idf.npy")
        self._postings = scipy.sparse.load_npz(folder / "postings.npz")

    def scores(self, queries: Sequence[str]) -> NDArray[np.float32]:
        """queries x documents, from 0 to 1: a cosine, or the share of the most that BM25 could give the query."""
        matrix = scipy.sparse.lil_matrix((len(queries), len(self._idf)), dtype=np.float32)
        for row, query in enumerate(queries):
            terms = _terms(query, self._weighting, self._stop_words)
            counts = Counter(self._columns[term] for term in terms if term in self._columns)
            if counts:
                weights = self._idf[list(counts)] * np.array(list(counts.values()))
                matrix[row, list(counts)] = weights / np.linalg.norm(weights, 1 if self._weighting == "bm25" else 2)
        return np.asarray((matrix.tocsr() @ self._postings).toarray())

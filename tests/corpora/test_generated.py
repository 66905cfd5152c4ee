from collections import Counter

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import memobench as mb


@pytest.fixture(scope="module")
def corpus():
    return mb.corpora.synthetic(3000, 96)


def test_the_bytes_are_the_same_everywhere():
    assert (
        mb.corpora.synthetic(2500, 33, 7).sha256
        == "cafc2038bb97807824d1f520ea43d8f52e49d92682e7fe47997c6fce81f85f73"
    )


def test_the_seed_matters_and_a_larger_corpus_begins_with_the_smaller(corpus):
    smaller = mb.corpora.synthetic(2100, 96)

    assert smaller.sha256 != mb.corpora.synthetic(2100, 96, 1).sha256
    assert smaller.documents == corpus.documents[:2100]
    assert np.array_equal(smaller.documents[-1].embedding, corpus.documents[2099].embedding)


def test_vectors_have_length_one_and_cluster_by_topic(corpus):
    vectors = np.array([document.embedding for document in corpus.documents[:500]])
    topics = np.array([document.metadata["topic"] for document in corpus.documents[:500]])
    cosines, same = vectors @ vectors.T, topics[:, None] == topics

    np.testing.assert_allclose(np.diag(cosines), 1, atol=1e-5)
    assert cosines[same].mean() > cosines[~same].mean() + 0.2


def test_word_frequencies_follow_zipfs_law(corpus):
    counts = Counter(word for document in corpus.documents for word in document.text.split())
    frequencies = [count for _, count in counts.most_common(300)]

    slope = np.polyfit(np.log(np.arange(1, 301)), np.log(frequencies), 1)[0]

    assert counts.most_common(1)[0][0] == "the"
    assert -1.2 < slope < -0.7


def test_metadata_has_the_documented_shares(corpus):
    kinds = Counter(document.metadata["kind"] for document in corpus.documents)
    shares = {kind: count / 3000 for kind, count in kinds.items()}

    assert shares == pytest.approx(
        {"fact": 0.5, "episode": 0.3, "preference": 0.1, "procedure": 0.1}, abs=0.03
    )
    assert len({document.metadata["user"] for document in corpus.documents}) == 100


def test_hnsws_recall_varies_with_its_effort(corpus):
    faiss = pytest.importorskip("faiss")
    vectors = np.array([document.embedding for document in corpus.documents])
    queries = np.array([query.embedding for query in corpus.queries])
    exact = np.argsort(-queries @ vectors.T)[:, :10]
    index = faiss.IndexHNSWFlat(96, 16, faiss.METRIC_INNER_PRODUCT)
    with threadpool_limits(1):  # threads would build another graph each time
        index.add(vectors)

    def recall(effort):
        index.hnsw.efSearch = effort
        return (index.search(queries, 10)[1][:, :, None] == exact[:, None, :]).any(axis=2).mean()

    assert recall(10) < 0.9
    assert recall(256) > 0.97


@pytest.mark.parametrize("arguments", [(0,), (10, 0), (10, 8, -1), (1.5,), (None,), (10_000_000, 4096)])
def test_impossible_sizes_are_refused_at_once(arguments):
    with pytest.raises(mb.MemobenchError, match=r"whole number|over 8 GB"):
        mb.corpora.synthetic(*arguments)

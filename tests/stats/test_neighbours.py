import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from memobench.stats.neighbours import best_similarities, knn_recall


@pytest.mark.parametrize(("size", "asked", "k"), [(9000, 5, 10), (40, 1100, 7), (3, 2, 10), (8200, 2, 8195)])
def test_best_similarities_equal_scipys_across_chunks(size, asked, k):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(size, 12)) * rng.uniform(0.01, 100, (size, 1))
    queries = rng.normal(size=(asked, 12))

    expected = 1 - np.sort(cdist(queries, vectors, "cosine"))[:, :k]

    np.testing.assert_allclose(best_similarities(vectors, queries, k), expected, atol=1e-6)


def test_memory_does_not_grow_with_vectors_times_queries():
    rng = np.random.default_rng(0)
    vectors, queries = rng.normal(size=(100_000, 4)), rng.normal(size=(1000, 4))
    tracemalloc.start()
    try:
        best_similarities(vectors, queries, 10)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 150e6  # all the similarities at once would be 400 MB


def test_a_tie_with_the_last_neighbour_counts_and_a_near_miss_does_not():
    best = np.array([0.9, 0.5], dtype=np.float32)
    assert knn_recall([0.9, 0.5 - 1e-7], best) == 1
    assert knn_recall([0.9, 0.499], best) == 0.5
    assert knn_recall([], best) == 0


def test_ties_do_not_stand_in_for_a_better_neighbour_that_was_missed():
    assert knn_recall([0.5, 0.5, 0.5], np.array([0.9, 0.5, 0.5], dtype=np.float32)) == pytest.approx(2 / 3)

"""Exact nearest neighbours by cosine similarity, and an answer's agreement with them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Similarities closer than this are a tie: float32 sums in another order differ by about a tenth of it.
TIE = 1e-5
# 8,192 vectors by 1,024 queries of float32 is 34 MB, however many there are of either.
_VECTORS_AT_ONCE = 8192
_QUERIES_AT_ONCE = 1024


def unit(vectors: ArrayLike) -> NDArray[np.float32]:
    """Return the vectors scaled to length 1, so that their dot product is their cosine."""
    wide = np.asarray(vectors, dtype=np.float64)
    return np.asarray(wide / np.linalg.norm(wide, axis=-1, keepdims=True), dtype=np.float32)


def best_similarities(vectors: NDArray[np.floating], queries: ArrayLike, k: int) -> NDArray[np.float32]:
    """Return each query's `k` highest similarities, highest first; fewer where there are fewer vectors.

    >>> best_similarities(np.array([[0.0, 2.0], [3.0, 4.0], [5.0, 0.0]]), [[1, 0]], 2)
    array([[1. , 0.6]], dtype=float32)
    """
    asked = unit(queries)
    k = min(k, len(vectors))
    best = np.full((len(asked), k), -np.inf, dtype=np.float32)
    for first in range(0, len(vectors), _VECTORS_AT_ONCE):
        stored = unit(vectors[first : first + _VECTORS_AT_ONCE])
        for start in range(0, len(asked), _QUERIES_AT_ONCE):
            rows = slice(start, start + _QUERIES_AT_ONCE)
            merged = np.concatenate([best[rows], asked[rows] @ stored.T], axis=1)
            merged.partition(-k, axis=1)
            best[rows] = merged[:, -k:]
    return -np.sort(-best, axis=1)


def knn_recall(found: ArrayLike, best: NDArray[np.float32]) -> float:
    """Return the share of the exact answer that distinct hits with the similarities `found` make up.

    A hit that ties with the last of `best` is as good as it, whichever the exact search happened to keep.

    >>> knn_recall([0.9, 0.6, 0.1], np.array([0.9, 0.8, 0.6, 0.6]))
    0.5
    """
    similarities, last = np.asarray(found), best[-1]
    # Only as many ties count as the exact answer has, or they would make up for a missed better neighbour.
    better = np.count_nonzero(similarities > last + TIE)
    tied = np.count_nonzero(np.abs(similarities - last) <= TIE)
    room_for_ties = np.count_nonzero(best <= last + 2 * TIE)
    return min(int(better + min(tied, room_for_ties)), len(best)) / len(best)

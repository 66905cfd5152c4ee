"""How good one ranking is, given graded judgements. The definitions are trec_eval's."""

import math
from collections.abc import Iterable, Mapping


def ranking_scores(
    ranking: Iterable[str], grades: Mapping[str, int], k: int, *, relevant_from: int = 1
) -> dict[str, float]:
    """Return `ndcg@k`, `mrr@k`, `p@k` and `recall@k` of the ids in `ranking`, best first.

    A repeated id counts once, at its first place. nDCG takes each positive grade as its gain; the others
    count a document whose grade is at least `relevant_from`. With nothing to find, every score is 0.

    >>> ranking_scores(["b", "b", "a"], {"a": 1, "c": 1}, 2)
    {'ndcg@2': 0.386..., 'mrr@2': 0.5, 'p@2': 0.5, 'recall@2': 0.5}
    """
    found = [grades.get(document, 0) for document in list(dict.fromkeys(ranking))[:k]]
    ideal = _discounted_gain(sorted(grades.values(), reverse=True)[:k])
    ranks = [rank for rank, grade in enumerate(found, 1) if grade >= relevant_from]
    relevant = sum(grade >= relevant_from for grade in grades.values())
    return {
        f"ndcg@{k}": _discounted_gain(found) / ideal if ideal else 0.0,
        f"mrr@{k}": 1 / ranks[0] if ranks else 0.0,
        f"p@{k}": len(ranks) / k,
        f"recall@{k}": len(ranks) / relevant if relevant else 0.0,
    }


def _discounted_gain(grades: Iterable[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1) if grade > 0)

"""Checking an adapter's answer, outside the timed part."""

from collections.abc import Container, Mapping
from typing import Any

from ..corpora.corpus import Corpus
from ..protocols import hit_ids
from ..stats.ranking import ranking_scores


class WrongAnswerError(Exception):
    """An adapter answered, but not as its protocol says."""

    def __init__(self, candidate: str, problem: object) -> None:
        super().__init__(candidate, str(problem))

    def __str__(self) -> str:
        return 'candidate "{}": {}'.format(*self.args)


def ids_of(candidate: str, hits: object) -> list[str]:
    try:
        return hit_ids(hits)
    except TypeError as error:
        raise WrongAnswerError(candidate, error) from None


def check_hits(candidate: str, hits: object, top_k: int, known: Container[str]) -> list[str]:
    """Return the ids of at most `top_k` distinct, known hits, or raise."""
    ids = ids_of(candidate, hits)
    if len(ids) > top_k:
        raise WrongAnswerError(candidate, f"returned {len(ids)} hits when asked for {top_k}")
    seen = set()
    for id in ids:
        if id not in known:
            raise WrongAnswerError(
                candidate, f'returned "{id[:80]}", which is not the id of a document it was given'
            )
        if id in seen:
            raise WrongAnswerError(candidate, f'returned "{id}" twice')
        seen.add(id)
    return ids


def scoring(corpus: Corpus, top_k: int) -> Mapping[str, Any]:
    """Return the settings that score a case's answers as rankings; its items are keyed by query id."""
    grades = corpus.qrels
    return {
        "score": lambda hits, ctx: ranking_scores(hit_ids(hits), grades[ctx.item_id], top_k),
        "failure_scores": ranking_scores([], {}, top_k),
        "categories": {query.id: query.category for query in corpus.queries if query.category} or None,
    }

"""Reranking documents for a query, scored where a corpus says which are relevant."""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

from ..cases.case import Case, Suite, check_count
from ..corpora.corpus import Corpus, Query, checksum, conversations
from ..errors import MemobenchError
from ..protocols import Document, Hits, Reranker, hit_ids
from .calls import check_hits, finished, wrong_answer
from .inputs import MAX_TOP_K, as_documents, check_settings, check_top_k
from .scoring import RankingTask
from .store_handle import StoreHandle, as_handles, start_afresh

DEFAULT_DEPTH = 50


def rerank(
    candidates: object,
    query: str | Query | Corpus,
    documents: Iterable[Document | str] | Mapping[str, Hits] | None = None,
    top_k: int = 10,
    *,
    depth: int | None = None,
    cutoffs: Iterable[int] | None = None,
    name: str = "rerank",
    **settings: Any,
) -> Suite:
    """Return the case `rerank` for each Reranker.

    With a judged corpus in place of `query`, every query is reranked and scored, on `depth` documents
    (default 50): its relevant ones among the best wrong ones, or your first stage's if `documents` maps
    each query's id to hits.

    >>> import memobench as mb
    >>> rerank(mb.testing.FakeReranker(), "hot drink", ["likes tea", "owns a bike"], 1).cases
    (Case('rerank', candidate='default'),)
    """
    check_settings(settings)
    check_top_k(top_k)
    check_count("depth", depth, 1, MAX_TOP_K)
    handles = as_handles(candidates, Reranker)
    if isinstance(query, Corpus):
        task = RankingTask(query, int(top_k), cutoffs)
        shared = _judged(task, documents, int(depth or max(DEFAULT_DEPTH, top_k)))
    elif cutoffs is not None:
        raise MemobenchError("cutoffs need judgements; pass a corpus in place of the query")
    else:
        shared = _timed_only(query, documents, depth)
    return Suite(name, [_case(one, name, int(top_k), {**shared, **settings}) for one in handles])


def _timed_only(query: object, documents: object, depth: int | None) -> dict[str, Any]:
    text = query.text if isinstance(query, Query) else query
    if not isinstance(text, str):
        raise MemobenchError(f"query must be text or a judged corpus, not {type(query).__name__}")
    pool = as_documents(documents)[:depth]
    return {
        "description": f"rerank {len(pool)} documents",
        "dataset": checksum(pool, [Query("0", text)]),
        "items": {"0": (text, pool)},
    }


def _judged(task: RankingTask, first_stage: object, depth: int) -> dict[str, Any]:
    corpus = task.corpus
    if first_stage is None:
        pools = judged_pools(corpus, depth)
    elif isinstance(first_stage, Mapping):
        pools = given_pools(corpus, first_stage, depth)
    else:
        raise MemobenchError(
            f"with a corpus, documents is a dict of query id to hits, not {type(first_stage).__name__}; "
            "leave it out, and give top_k by name"
        )
    return {
        "items": {
            query.id: (query.text, [task.shown(document) for document in pools[query.id]])
            for query in task.queries
            if query.id in pools
        },
        **task.case_settings(f"rerank {depth} documents"),
    }


def _case(handle: StoreHandle, name: str, top_k: int, settings: Mapping[str, Any]) -> Case:
    def copy_documents(ctx: Any) -> None:
        # A reranker that sorts in place would hand its order to the next call, and to its rivals.
        ctx.item = (ctx.item[0], list(ctx.item[1]))

    def validate(hits: object, ctx: Any) -> None:
        pool = settings["items"][ctx.item_id][1]
        if not check_hits(handle.name, hits, top_k, {document.id for document in pool}) and pool:
            raise wrong_answer(handle.name, f"returned no hits for {len(pool)} documents")

    return handle.case(
        name,
        lambda ctx: finished(ctx.state.rerank(ctx.item[0], ctx.item[1], top_k)),
        prepare=start_afresh,
        before_each=copy_documents,
        validate=validate,
        **settings,
    )


def judged_pools(corpus: Corpus, depth: int) -> dict[str, list[Document]]:
    """Return `depth` documents for each query: the relevant ones, and the best wrong answers by BM25.

    They are shuffled, the same way everywhere, so that keeping the given order earns nothing.
    """
    asked: dict[str | None, list[Query]] = {}
    for query in (*corpus.queries, *corpus.unjudged):
        asked.setdefault(query.conversation, []).append(query)
    pools = {}
    for conversation, documents in conversations(corpus).items():
        by_id = {document.id: document for document in documents}
        with closing(sqlite3.connect(":memory:")) as index:
            index.execute(
                "CREATE VIRTUAL TABLE texts USING fts5(text, content='', tokenize='porter unicode61')"
            )
            rows = ((row, _encodable(document.text)) for row, document in enumerate(documents))
            index.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
            for query in asked[conversation]:
                graded = sorted(query.grades, key=lambda id: (-query.grades[id], id))
                relevant = [id for id in graded if query.grades[id] > 0 and id in by_id]
                others = [documents[row] for row in _search(index, query.text, depth)] + documents[
                    : depth + 1
                ]
                ids = _first(corpus, query, [*relevant, *(document.id for document in others)], depth)
                shuffled = sorted((hashlib.sha256(ascii((query.id, id)).encode()).digest(), id) for id in ids)
                pools[query.id] = [by_id[id] for _, id in shuffled]
    return pools


def given_pools(corpus: Corpus, first_stage: Mapping[str, Any], depth: int) -> dict[str, list[Document]]:
    """Return the first `depth` documents that the user's own search found for each query, in its order."""
    by_id = {document.id: document for document in corpus.documents}
    pools = {}
    for query in (*corpus.queries, *(one for one in corpus.unjudged if one.id in first_stage)):
        where = f'the first stage\'s hits for query "{query.id}"'
        try:
            ids = _first(corpus, query, hit_ids(first_stage[query.id]), depth)
        except KeyError:
            raise MemobenchError(f"{where} are missing; give a list for every judged query") from None
        except TypeError as error:
            raise MemobenchError(f"{where}: {error}; give ids, best first") from None
        if unknown := [id for id in ids if id not in by_id]:
            raise MemobenchError(f'{where} include "{unknown[0]}", which is not in the corpus; use its ids')
        pools[query.id] = [by_id[id] for id in ids]
    return pools


def _first(corpus: Corpus, query: Query, ids: Sequence[str], depth: int) -> list[str]:
    return [id for id in dict.fromkeys(ids) if not (corpus.drop_own_id and id == query.id)][:depth]


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can hold half an emoji, and SQLite cannot


def _search(index: sqlite3.Connection, text: str, depth: int) -> list[int]:
    terms = " OR ".join(f'"{term}"' for term in re.findall(r"\w+", text.lower()))
    found = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts), rowid LIMIT ?"
    return [row for (row,) in index.execute(found, (terms, depth))] if terms else []

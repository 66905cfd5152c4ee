"""Filling a vector store and querying it, with each answer held against exact search."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..awaiting import Steps
from ..candidates.kinds import has_method
from ..cases.case import Suite
from ..corpora.corpus import Corpus, Query
from ..errors import MemobenchError
from ..protocols import Document, RecallStore, hit_ids
from .calls import finished, wrong_answer
from .inputs import batches, check_settings, check_top_k, choose_batch_size, copy_batch
from .store_handle import StoreHandle, as_handles
from .vector_data import vector_data
from .vector_queries import VectorQueries, can_take_turns, check_metric
from .writes import write_case

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def recall(
    candidates: object,
    documents: Corpus | Iterable[Document] | ArrayLike,
    queries: Iterable[Query] | Mapping[str, ArrayLike] | ArrayLike | None = None,
    top_k: int = 10,
    filter: Mapping[str, Any] | None = None,
    *,
    metric: str | None = None,
    batch_size: int | None = None,
    name: str = "recall",
    **settings: Any,
) -> Suite:
    """Return the cases `recall/upsert` and `recall/query` for each RecallStore.

    `upsert` goes through the documents once, a batch a call. Each query gets `knn_recall@k`, its agreement
    with exact search under the same filter and `metric`, `returned` and `hits`. A hit that is unknown,
    repeated or outside the filter is a failed row. A corpus as `documents` brings its own queries.

    >>> import memobench as mb
    >>> corpus = mb.corpora.synthetic(200, 16)
    >>> recall(mb.adapters.NumpyStore(), corpus.documents, corpus.queries, 10, {"kind": "fact"}).cases
    (Case('recall/upsert', candidate='default'), Case('recall/query', candidate='default'))
    """
    check_settings(settings)
    check_top_k(top_k)
    if filter is not None and not isinstance(filter, Mapping):
        raise MemobenchError(f'filter must be a dict such as {{"kind": "fact"}}, not {type(filter).__name__}')
    handles = as_handles(candidates, RecallStore, stores=True)
    data = vector_data(documents, queries, metric)
    for one in handles:
        if not one.is_factory:
            check_metric(one.name, one.source, data.metric)
    size = choose_batch_size(batch_size, len(data.documents))
    asked = VectorQueries(data, int(top_k), filter or {})
    upserts = {str(position): batch for position, batch in enumerate(batches(data.documents, size))}
    first, last_item = data.documents[0], str(len(upserts) - 1)

    def before_upserts(store: StoreHandle) -> Steps[None]:
        check_metric(store.name, store.adapter, data.metric)
        yield from _check_replaces(store, first)

    def before_queries(store: StoreHandle) -> Steps[None]:
        check_metric(store.name, store.adapter, data.metric)
        yield from store.fill("upsert", upserts.values())

    settings = {"dataset": data.sha256, **settings}
    upserting = {"description": f"upsert a batch of {size}", **settings}
    hooks = {"holds": data.sha256, "prepare": before_upserts, "before_each": copy_batch}
    querying = {
        "holds": data.sha256,
        "prepare": before_queries,
        "take_turns": can_take_turns(handles, settings),
        **settings,
    }
    cases = [
        write_case(one, f"{name}/upsert", "upsert", upserts, {last_item}, upserting, **hooks)
        for one in handles
    ]
    return Suite(name, [*cases, *(asked.case(one, f"{name}/query", querying) for one in handles)])


def _check_replaces(store: StoreHandle, document: Document) -> Steps[None]:
    # A store that appends skips the look-up that the others pay for. It is tried here, on an empty
    # store, since a replaced document would leave its mark on the index that the queries are timed on.
    adapter = store.adapter
    ids: list[str] = []
    with suppress(Exception):  # the timed calls will report it
        for _ in range(2):
            yield finished(adapter.upsert([document]))
        ids = hit_ids((yield finished(adapter.query(document.embedding, 2))))
    if ids.count(document.id) > 1:
        raise wrong_answer(
            store.name,
            f'after two upserts of "{document.id}", a query returns it twice; upsert must replace a '
            "document of the same id, and a query must not repeat a hit",
        )
    if has_method(adapter, "clear") and len(store.contents.users) == 1:
        yield adapter.clear()

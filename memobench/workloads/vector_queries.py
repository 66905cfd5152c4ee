"""The case that queries a vector store, with each answer held against exact search."""

from collections.abc import Iterable, Mapping
from typing import Any

from .. import schema
from ..candidates.kinds import has_method
from ..cases.case import Case
from ..errors import MemobenchError
from ..protocols import hit_ids
from .calls import check_hits, finished, wrong_answer
from .store_handle import StoreHandle
from .vector_data import METRICS, VectorData


class VectorQueries:
    """The queries of some data under one filter. Their exact answers are found once, for all candidates."""

    def __init__(self, data: VectorData, top_k: int, filter: Mapping[str, Any]) -> None:
        from .ground_truth import exact_answers  # numpy, which the other workloads' workers do without

        self._data, self._top_k, self._filter = data, top_k, dict(filter)
        self._truth = exact_answers(data, top_k, self._filter)
        self._deleted = frozenset(data.deleted)
        self._known = self._deleted.union(document.id for document in data.documents)

    def case(self, handle: StoreHandle, name: str, settings: Mapping[str, Any]) -> Case:
        top_k, filter, truth, queries = self._top_k, self._filter, self._truth, self._data.queries
        score_name = f"knn_recall@{top_k}"

        def validate(hits: object) -> None:
            for id in check_hits(handle.name, hits, top_k, self._known):
                if id in self._deleted:
                    raise wrong_answer(handle.name, f'returned "{id}", which was deleted')
                if id not in truth.matching:
                    raise wrong_answer(handle.name, f'returned "{id}", which is outside the filter {filter}')

        def score(hits: object, ctx: Any) -> dict[str, Any]:
            ids = hit_ids(hits)
            recall = truth.agreement(ctx.item_id, ctx.item, ids)
            return {score_name: recall, schema.RETURNED: len(ids), schema.HITS: ids}

        return handle.case(
            name,
            (lambda ctx: finished(ctx.state.query(ctx.item, top_k, filter)))
            if filter
            else (lambda ctx: finished(ctx.state.query(ctx.item, top_k))),
            items={query.id: query.embedding for query in queries},
            categories={query.id: query.category for query in queries if query.category} or None,
            clusters={query.id: query.conversation for query in queries if query.conversation} or None,
            validate=validate,
            score=score,
            failure_scores={score_name: 0.0},
            **{
                "description": f"query for the top {top_k}" + (f" where {filter}" if filter else ""),
                **settings,
            },
        )


def can_take_turns(handles: Iterable[StoreHandle], settings: Mapping[str, Any]) -> bool:
    """Tell whether the points of a sweep may be set up side by side: each can get a store of its own."""
    if settings.get("background") is not None:  # one point's load could write to another's store
        return False
    return all(has_method(handle.source, "fresh") for handle in handles)


def check_metric(name: str, adapter: object, metric: str) -> None:
    """Refuse a store that says it measures another distance than the one its answers are held against."""
    own = getattr(adapter, "metric", None)
    if isinstance(own, str) and own in METRICS and own != metric:
        raise MemobenchError(
            f'candidate "{name}" searches by "{own}", but its answers are checked by "{metric}"; '
            f'give the store metric="{metric}", or the workload metric="{own}"'
        )

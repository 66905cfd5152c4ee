"""The whole life of a vector index: building it, querying it, and querying it again after churn."""

import itertools
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import schema
from ..awaiting import Steps, sync_or_async
from ..candidates.kinds import has_method
from ..cases.case import Case, Suite, check_count
from ..corpora.corpus import Corpus
from ..errors import MemobenchError, suggest
from ..protocols import Document, RecallStore
from .calls import call_optional, finished
from .inputs import MAX_BATCH_SIZE, as_list, batches, check_settings, check_top_k
from .store_handle import StoreHandle, as_handles
from .vector_data import VectorData, vector_data
from .vector_queries import VectorQueries, can_take_turns, check_metric
from .writes import once_through

MAX_FILTERS = 100
_CHANGING, _BUILT, _CHURNED = "changing", "built", "churned"


def index(
    candidates: object,
    corpus: Corpus,
    top_k: int = 10,
    churn: float = 0.2,
    *,
    filters: Iterable[float | Mapping[str, Any]] = (),
    search: Mapping[str, Any] | None = None,
    metric: str | None = None,
    batch_size: int = 1000,
    name: str = "index",
    **settings: Any,
) -> Suite:
    """Return the cases `index/build`, `index/query` and `index/query_after_churn` for each RecallStore.

    A build is one row, from the first upsert to the end of `flush()`. Each query gets `knn_recall@k` against
    exact search. Churn deletes or replaces that share of the documents. Each of `filters`, a share of the
    documents or a dict of metadata, adds a case. `search` lists settings to try on the one build, as in
    `{"ef_search": [16, 64]}`, or a dict of candidate to such a grid.

    >>> import memobench as mb
    >>> suite = index(mb.adapters.NumpyStore(), mb.corpora.synthetic(200, 16), filters=[0.1])
    >>> [case.name for case in suite]
    ['index/build', 'index/query', 'index/query_filtered_10%', 'index/query_after_churn']
    """
    check_settings(settings)
    check_top_k(top_k)
    check_count("batch_size", 0 if batch_size is None else batch_size, 1, MAX_BATCH_SIZE)
    if not isinstance(corpus, Corpus):
        raise MemobenchError(
            f"expected a corpus, got {type(corpus).__name__}; use mb.corpora.load, embed or synthetic"
        )
    if not _is_number(churn) or not 0 <= churn <= 1:
        raise MemobenchError(f"churn must be a share of the documents from 0 to 1, not {churn!r}")
    handles = as_handles(candidates, RecallStore, stores=True)
    points = search_points(search, handles)
    conditions, shares = _read_filters(filters)
    plain = vector_data(corpus, None, metric)
    for one in handles:
        if not one.is_factory:
            check_metric(one.name, one.source, plain.metric)
    data = plain.marked(shares)
    life = _IndexLife(data, data.churned(churn) if churn else data, int(batch_size))

    steps = {"query": (_BUILT, VectorQueries(data, int(top_k), {}))}
    for label, filter in conditions.items():
        steps[f"query_filtered_{label}"] = _BUILT, VectorQueries(data, int(top_k), filter)
    if churn:
        steps["query_after_churn"] = _CHURNED, VectorQueries(life.churned, int(top_k), {})

    settings = {
        "dataset": plain.sha256,
        "take_turns": bool(search) or can_take_turns(handles, settings),
        **settings,
    }
    keep = not settings.get("cold")  # a cold call needs a store that has only just been opened
    cases = [_build(one, f"{name}/build", life, keep, settings) for one in handles]
    for position, (step, (stage, queries)) in enumerate(steps.items(), 1):
        for one in handles:
            for point in points[one.name]:
                own = {
                    "params": {**settings.get("params", {}), **point},
                    "holds": life.holds,
                    "prepare": partial(life.reach, stage=stage, point=point),
                    "before_each": sync_or_async(partial(tune, one, point)) if point else None,
                    "shared": True,
                    "shared_state": repr(settings.get("params")) if point else None,
                    "keep": keep and (position < len(steps) or point is not points[one.name][-1]),
                }
                cases.append(queries.case(one, f"{name}/{step}", settings | own))
    return Suite(name, cases, f"An index of {len(data.documents):,} vectors from {corpus.name}")


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _read_filters(filters: Any) -> tuple[dict[str, Mapping[str, Any]], dict[str, float]]:
    """Return each filter by its label, and the metadata keys that must be added for a share."""
    conditions: dict[str, Mapping[str, Any]] = {}
    shares = {}
    listed = (
        []
        if filters is None or (isinstance(filters, list | tuple) and not filters)
        else as_list(filters, "filters")
    )
    if len(listed) > MAX_FILTERS:
        raise MemobenchError(f"there are over {MAX_FILTERS} filters; give fewer")
    for position, filter in enumerate(listed):
        if isinstance(filter, Mapping) and filter:
            conditions[",".join(f"{key}={value}" for key, value in filter.items())] = filter
        elif _is_number(filter) and 0 < filter <= 1:
            key = f"memobench_filter_{position}"
            conditions[f"{100 * filter:g}%"], shares[key] = {key: True}, float(filter)
        else:
            raise MemobenchError(
                f'a filter is a share of the documents such as 0.01, or a dict such as {{"kind": "fact"}}, '
                f"not {filter!r}"
            )
    return conditions, shares


@dataclass(frozen=True)
class _IndexLife:
    """Takes a store from empty to built to churned."""

    data: VectorData
    churned: VectorData
    batch_size: int

    @property
    def holds(self) -> object:
        return "index", self.data.sha256, self.churned.sha256

    def build(self, store: StoreHandle) -> Steps[None]:
        store.contents.stage = _CHANGING
        yield from self._upsert(store.adapter, self.data.documents)
        store.contents.stage = _BUILT

    def reach(self, store: StoreHandle, stage: str, point: Mapping[str, Any]) -> Steps[None]:
        """Bring the store to a stage, doing only what an earlier case has not."""
        check_metric(store.name, store.adapter, self.data.metric)
        check_tunable(store.name, store.adapter, point)
        if stage == _CHURNED and not has_method(store.adapter, "delete"):
            raise NotImplementedError(f'unsupported: candidate "{store.name}" has no delete(ids)')
        if store.contents.stage not in (stage, _BUILT):
            yield from self.make_room(store)
            yield from self.build(store)
        if store.contents.stage != stage:
            store.contents.stage = _CHANGING
            for ids in batches(self.churned.deleted, self.batch_size):
                yield finished(store.adapter.delete(ids))
            yield from self._upsert(store.adapter, self.churned.replaced)
            store.contents.stage = stage
        yield from tune(store, point)

    def make_room(self, store: StoreHandle) -> Steps[None]:
        if store.adapter is None or store.contents.stage is not None:
            yield from store.empty()

    def _upsert(self, adapter: Any, documents: Iterable[Document]) -> Steps[None]:
        for batch in batches([*documents], self.batch_size):
            yield finished(adapter.upsert(batch))
        yield call_optional(adapter, "flush")


def _build(handle: StoreHandle, name: str, life: _IndexLife, keep: bool, settings: Mapping[str, Any]) -> Case:
    count = len(life.data.documents)

    def prepare(store: StoreHandle) -> Steps[None]:
        check_metric(store.name, store.adapter, life.data.metric)
        yield

    @sync_or_async
    def sizes(_: object, ctx: Any) -> Steps[dict[str, Any]]:
        yield from handle.describe(ctx)  # some settings are known only once there is an index
        told = (yield call_optional(handle.adapter, "sizes")) or {}
        # No index takes no room, so a 0 means that the store cannot tell.
        known = {size: told[size] for size in (schema.DISK_MB, schema.INDEX_MB) if told.get(size)}
        return {**known, schema.STORED: count}

    # A limit that is meant for one query would cut a whole build short.
    given = {key: value for key, value in settings.items() if key not in ("timeout", "concurrency")}
    build, make_room = sync_or_async(life.build), sync_or_async(life.make_room)
    return handle.case(
        name,
        lambda: build(handle),
        holds=life.holds,
        shared=True,
        keep=keep,
        state_is_handle=True,
        prepare=prepare,
        before_each=lambda: make_room(handle),
        score=sizes,
        **once_through({"description": f"index {count:,} vectors", **given}, 1),
    )


MAX_POINTS = 1000
_EXAMPLE = '{"ef_search": [16, 64]}'


def search_points(search: object, handles: Sequence[StoreHandle]) -> dict[str, list[dict[str, Any]]]:
    """Return each candidate's points. `search` is one grid for all, or a dict of candidate to grid."""
    names = [handle.name for handle in handles]
    if search is None:
        search = {}
    if not isinstance(search, Mapping):
        raise MemobenchError(f"search must be a dict such as {_EXAMPLE}, not {type(search).__name__}")
    by_candidate = all(isinstance(grid, Mapping) for grid in search.values())
    grids = (
        {str(name): grid for name, grid in search.items()} if by_candidate else dict.fromkeys(names, search)
    )
    for name in grids.keys() - names:
        raise MemobenchError(f'search names no candidate "{name}"; {suggest(name, names)}')
    points = {name: _points(grids.get(name, {})) for name in names}
    for handle in handles:
        if not (handle.is_factory or handle.misfit(handle.source)):
            check_tunable(handle.name, handle.source, points[handle.name][0])
    return points


def _points(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = [dict.fromkeys(as_list(values, f'values of "{name}" in search')) for name, values in grid.items()]
    points = [*itertools.islice(itertools.product(*axes), MAX_POINTS + 1)]
    if len(points) > MAX_POINTS:
        raise MemobenchError(f"search has over {MAX_POINTS:,} points; use a coarser grid")
    return [dict(zip(grid, values, strict=True)) for values in points]


def check_tunable(name: str, adapter: object, point: Mapping[str, Any]) -> None:
    offered = getattr(adapter, "search_settings", point) if has_method(adapter, "tune") else ()
    for setting in point:
        if setting not in offered:
            remedy = suggest(setting, offered) if offered else "that takes a tune(**settings) that accepts it"
            raise MemobenchError(
                f'candidate "{name}" cannot change "{setting}" on a built index ({remedy}); '
                f'name the candidates that can, as in search={{"hnsw": {_EXAMPLE}}}'
            )


def tune(store: StoreHandle, point: Mapping[str, Any]) -> Steps[None]:
    """Give the store these search settings, unless it has them."""
    contents = store.contents
    if point and contents.tuning != point:
        contents.tuning = None  # until it has worked
        yield store.adapter.tune(**point)
        contents.tuning = point

"""The operations that an agent's memory does on every turn, each with its answer checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ... import schema
from ...awaiting import Steps, sync_or_async
from ...candidates.kinds import has_method
from ...cases.case import Case, Suite, check_count
from ...errors import MemobenchError
from ...protocols import AgentMemory, Embedder
from ..inputs import check_settings
from ..store_handle import StoreHandle, as_handles
from . import fixtures as fixtures
from .operations import OPERATIONS, HotPathState, Operation, takes_embedding


def hot_paths(
    candidates: object,
    scale: int | None = None,
    embedder: object = None,
    *,
    name: str | None = None,
    **settings: Any,
) -> Suite:
    """Return a suite of the seven hot paths of an `AgentMemory`, and two more given an `embedder`.

    `scale` seeds that many memories (500 by default, at most 1,000,000) and becomes the parameter `scale`.
    Cases are named by their operation, or `<name>/<operation>`. Other settings are those of `mb.Case`.

    >>> from memobench.adapters.memories.sqlite_memory import SqliteMemory
    >>> [case.name for case in hot_paths(SqliteMemory)][:3]
    ['store_no_embedding', 'search_fts', 'recall_hot']
    """
    check_settings(settings)
    check_count("scale", scale, 1, fixtures.MAX_ROWS)
    memories = as_handles(candidates, AgentMemory, stores=True)
    embedders = [] if embedder is None else as_handles(embedder, Embedder)
    if len(embedders) > 1:
        raise MemobenchError("the hot paths take one embedder; to compare several, make a suite for each")
    rows = int(scale or fixtures.DEFAULT_ROWS)
    settings["params"] = ({"scale": rows} if scale else {}) | dict(settings.get("params", {}))
    settings.setdefault("dataset", fixtures.checksum(rows))

    unclearable = [one for one in memories if not (one.is_factory or has_method(one.source, "clear"))]
    if unclearable and embedders:
        raise unclearable[0].needs_factory("has no clear(), and is needed both with and without embeddings")
    # Adding rows comes last wherever another seeding would be slow or impossible.
    operations = sorted(
        (operation for operation in OPERATIONS if embedders or not operation.embeds),
        key=lambda operation: (
            operation.embeds,
            operation.adds_rows and bool(operation.embeds or unclearable),
        ),
    )
    # At the default size seeding takes no time, and each case gets a store of its own.
    last_run: dict[str, int] | None = {} if scale and not settings.get("cold") else None
    cases = [
        _case(
            operations,
            position,
            store,
            embedders[0] if operation.embeds else None,
            last_run,
            rows,
            name,
            settings,
        )
        for position, operation in enumerate(operations)
        for store in memories
    ]
    return Suite(name or "hot paths", cases, f"The hot paths of an agent's memory, on {rows:,} memories.")


def _case(
    operations: Sequence[Operation],
    position: int,
    handle: StoreHandle,
    embedder: StoreHandle | None,
    last_run: dict[str, int] | None,  # each candidate's last case, where cases hand their store on
    rows: int,
    name: str | None,
    settings: Mapping[str, Any],
) -> Case:
    operation, *later = operations[position:]
    if operation.opens_anew and ((settings.get("concurrency") or 1) > 1 or settings.get("rate")):
        # A first call after opening has no other calls beside it.
        settings = {key: value for key, value in settings.items() if key not in ("concurrency", "rate")}
    keep = (
        last_run is not None
        and bool(later)
        and not operation.adds_rows
        and later[0].embeds == operation.embeds
    )

    def prepare(state: HotPathState) -> Steps[None]:
        yield from state.seed()
        if operation.prepare:
            yield from operation.prepare(state)
        if operation.adds_rows:
            state.store.contents.dataset = object()  # no longer what was seeded

    @sync_or_async
    def setup(ctx: Any) -> Steps[HotPathState]:
        ctx.state = None
        state = HotPathState(rows, replace(handle) if last_run is None else handle)
        if last_run is not None:
            if last_run.get(handle.name, -1) >= position:  # a suite that is run again starts afresh
                yield from handle.discard()
            last_run[handle.name] = position
        if embedder:
            model = replace(embedder)
            yield from model.open(ctx)
            state.embedder = model
            of_embedder = {"embedder": dict(ctx.settings)}
            ctx.settings.clear()
            ctx.settings.update(of_embedder)
        try:
            yield from state.store.open(ctx, ("hot paths", rows, operation.embeds), lambda _: prepare(state))
        except BaseException:
            with suppress(Exception):
                yield from state.release_embedder()
            raise
        if operation.opens_anew:
            state.takes_embedding = takes_embedding(state.memory)
            ctx.settings["query_embedded_by"] = "embedder" if state.takes_embedding else "store"
            ctx.settings["opened_by"] = "reopening" if has_method(state.memory, "reopen") else "refilling"
        return state

    @sync_or_async
    def before_each(ctx: Any) -> Steps[None]:
        if operation.opens_anew:
            yield from ctx.state.open_anew()
        ctx.item = operation.draw(ctx.state, ctx.iteration)

    def count_stored(_: object, ctx: Any) -> dict[str, int]:
        return {schema.STORED: rows + fixtures.FIXTURE_MEMORIES + ctx.iteration + 1}

    @sync_or_async
    def teardown(ctx: Any) -> Steps[None]:
        if ctx.state is not None:
            try:
                yield from ctx.state.store.release(keep=keep)
            finally:
                yield from ctx.state.release_embedder()

    return Case(
        f"{name}/{operation.name}" if name else operation.name,
        lambda ctx: operation.call(ctx.state, ctx.item),
        candidate=handle.name,
        setup=setup,
        before_each=before_each,
        validate=lambda answer, ctx: operation.check(ctx.state, ctx.item, answer),
        score=count_stored if operation.adds_rows else None,
        teardown=teardown,
        **{"description": operation.label, **settings},
    )

"""Adding a corpus to a retriever and searching it: speed and quality from one run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..awaiting import Steps, sync_or_async
from ..candidates.kinds import has_method
from ..cases.case import Case, Suite
from ..corpora.corpus import Corpus, conversations
from ..errors import MemobenchError
from ..protocols import Document, Retriever, hit_ids
from .calls import finished, ids_of, wrong_answer
from .inputs import batches, check_settings, check_top_k, choose_batch_size, copy_batch
from .scoring import RankingTask
from .store_handle import StoreHandle, as_handles
from .writes import write_case

_Batches = Mapping[str | None, list[list[Document]]]  # by conversation; under None for a plain corpus
_PROBE_CHARACTERS = 200


def retrieval(
    candidates: object,
    corpus: Corpus,
    top_k: int = 10,
    *,
    cutoffs: Iterable[int] | None = None,
    batch_size: int | None = None,
    name: str = "retrieval",
    **settings: Any,
) -> Suite:
    """Return the cases `retrieval/add` and `retrieval/search` for each Retriever.

    `add` goes through the corpus once, a batch a call. `search` asks every query, keeps its `hits`, and
    scores a judged one with `ndcg@k`, `mrr@k`, `p@k` and `recall@k`, at `top_k` or at each of `cutoffs`.
    A failed query scores 0.

    >>> import memobench as mb
    >>> retrieval({"fts": mb.adapters.SqliteMemory()}, mb.corpora.sample()).cases
    (Case('retrieval/add', candidate='fts'), Case('retrieval/search', candidate='fts'))
    """
    check_settings(settings)
    check_top_k(top_k)
    task = RankingTask(corpus, int(top_k), cutoffs)
    handles = as_handles(candidates, Retriever, stores=True)
    size = choose_batch_size(batch_size, len(corpus.documents))
    # A retriever works from text: given vectors would spare it work, and may be another model's.
    parts = {
        conversation: batches([replace(task.shown(one), embedding=None) for one in documents], size)
        for conversation, documents in conversations(corpus).items()
    }
    adding = {"description": f"add a batch of {size}", "dataset": corpus.sha256, **settings}
    searching = {
        "items": {query.id: query.text for query in task.queries},
        "holds": corpus.sha256,
        **task.case_settings(f"search for the top {top_k}"),
        **settings,
    }
    switcher = None
    if len(parts) > 1:
        _check_can_switch(handles, corpus, settings)
        switcher = _ConversationSwitcher(parts, {query.id: query.conversation for query in task.queries})
        if searching.get("iterations") is None and searching.get("duration") is None:
            searching["iterations"] = len(task.queries)  # a second pass would fill every store again
    cases = [_add(one, f"{name}/add", parts, corpus.sha256, adding) for one in handles]
    cases += [_search(one, f"{name}/search", task, parts, switcher, searching) for one in handles]
    return Suite(name, cases, f"Retrieval on {corpus.name}")


def _check_can_switch(handles: list[StoreHandle], corpus: Corpus, settings: Mapping[str, Any]) -> None:
    reason = f'"{corpus.name}" has a corpus for each conversation, and a retriever holds one at a time'
    for setting in ("concurrency", "rate", "background"):
        if settings.get(setting) is not None and (setting, settings[setting]) != ("concurrency", 1):
            raise MemobenchError(f"{reason}; leave out {setting}, or use a corpus of one part")
    for one in handles:
        if not (one.is_factory or has_method(one.source, "clear") or one.misfit(one.source)):
            raise one.needs_factory(f"has no clear(), but {reason}")


def _add(handle: StoreHandle, name: str, parts: _Batches, sha256: str, settings: Mapping[str, Any]) -> Case:
    items, conversation_of, last_items = {}, {}, set()
    for conversation, part in parts.items():
        for position, batch in enumerate(part):
            item = f"{conversation}/{position}" if conversation else str(position)
            items[item], conversation_of[item] = batch, conversation
        last_items.add(item)

    def check_empty(store: StoreHandle) -> Steps[None]:
        if store.contents.ids:
            raise store.needs_factory("already holds these documents, and has no clear() to empty it")
        yield

    @sync_or_async
    def make_room(ctx: Any) -> Steps[None]:
        store, conversation = ctx.state, conversation_of[ctx.item_id]
        # A memory pass, or a run until a verdict, can come round to the first batch again.
        if store.adapter is None or (
            (ids := store.contents.ids) and (conversation != store.contents.stage or ctx.item[0].id in ids)
        ):
            yield from store.empty()
        store.contents.stage = conversation
        copy_batch(ctx)

    return write_case(
        handle,
        name,
        "add",
        items,
        last_items,
        settings,
        holds=sha256,
        prepare=check_empty,
        before_each=make_room,
    )


@dataclass
class _ConversationSwitcher:
    """Fills each candidate's store with the conversation that its next query is about."""

    parts: _Batches
    conversation_of: Mapping[str, str | None]  # by query
    # For each candidate, what the others have filled their stores with since its last call.
    filled_since: dict[str, set[str | None]] = field(default_factory=dict)

    def switch(self, ctx: Any) -> Steps[None]:
        store = ctx.state
        held = None if store.adapter is None else store.contents.stage
        # An unrecorded call is not worth a refill.
        wanted = (held or next(iter(self.parts))) if ctx.warmup else self.conversation_of[ctx.item_id]
        others, self.filled_since[store.name] = self.filled_since.get(store.name, set()), set()
        if wanted == held and not (yield from self._is_disturbed(store, others - {held})):
            return
        for name, filled in self.filled_since.items():
            if name != store.name:
                filled.add(wanted)
        yield from store.empty()
        yield from store.fill("add", self.parts[wanted])
        store.contents.stage = wanted

    def _is_disturbed(self, store: StoreHandle, others: set[str | None]) -> Steps[bool]:
        """Tell whether the store has another candidate's documents, as a hybrid has those of its part."""
        for conversation in others:
            longest = max((one.text for batch in self.parts[conversation] for one in batch), key=len)
            try:
                ids = hit_ids((yield finished(store.adapter.search(longest[:_PROBE_CHARACTERS], 10))))
            except Exception:
                return True
            if not store.contents.ids.issuperset(ids):
                return True
        return False


def _search(
    handle: StoreHandle,
    name: str,
    task: RankingTask,
    parts: _Batches,
    switcher: _ConversationSwitcher | None,
    settings: Mapping[str, Any],
) -> Case:
    top_k = task.hits_wanted

    def validate(hits: object) -> None:
        ids = ids_of(handle.name, hits)
        if ids and task.corpus_ids.keys().isdisjoint(ids):
            raise wrong_answer(
                handle.name, f'no hit has the id of a document it was given (the first is "{ids[0][:80]}")'
            )

    if switcher is None:
        return handle.case(
            name,
            lambda ctx: finished(ctx.state.search(ctx.item, top_k)),
            prepare=lambda store: store.fill("add", *parts.values()),
            validate=validate,
            **settings,
        )
    return handle.case(
        name,
        lambda ctx: finished(ctx.state.adapter.search(ctx.item, top_k)),
        state_is_handle=True,
        before_each=sync_or_async(switcher.switch),
        validate=validate,
        **settings,
    )

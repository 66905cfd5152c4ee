"""The hot-path operations: the input of each call, the call that is timed, and the check of its answer."""

from __future__ import annotations

import inspect
import itertools
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Final

from ...awaiting import Steps, sync_or_async
from ...candidates.kinds import has_method
from ...errors import MemobenchError, WrongAnswerError
from ...progress import Progress
from ...protocols import Document, embed_queries, hit_ids
from ..calls import call_optional, finished
from ..store_handle import StoreHandle
from . import fixtures as fixtures

_BATCH = 1000
_EMBEDDING_BATCH = 64  # within what hosted embedders take in one request
_LEAST_ROWS_FOR_A_BAR = 20_000
_SEEDED = "hot paths"


@dataclass
class HotPathState:
    """A case's `ctx.state`."""

    rows: int
    store: StoreHandle
    memory: Any = None  # the store's adapter
    embedder: StoreHandle | None = None
    takes_embedding: bool = False
    vectors: dict[str, Any] = field(default_factory=dict)  # kept only for a store that is refilled

    def seed(self, *, keep_vectors: bool = False) -> Steps[None]:
        memory = self.memory = self.store.adapter
        if self.store.contents.stage == _SEEDED:
            return
        documents = fixtures.documents(self.rows)
        size = _BATCH if self.embedder is None else _EMBEDDING_BATCH
        total = self.rows + fixtures.FIXTURE_MEMORIES
        with closing(Progress(total, wanted=None if self.rows >= _LEAST_ROWS_FOR_A_BAR else False)) as bar:
            bar.describe("seeding")
            while batch := list(itertools.islice(documents, size)):
                if self.embedder is not None:
                    batch = yield from self._embedded(batch, keep_vectors)
                yield finished(memory.add(batch))
                bar.advance(len(batch))
        for link in fixtures.links():
            yield memory.link(*link)
        yield call_optional(memory, "flush")
        self.store.contents.stage = _SEEDED

    def open_anew(self) -> Steps[None]:
        """Leave the store as it is after opening: by its `reopen()`, or else by filling another."""
        if has_method(self.store.adapter, "reopen"):
            yield from self.store.reopen()
            self.memory = self.store.adapter
        else:
            yield from self.store.renew()
            yield from self.seed(keep_vectors=True)

    def embed(self, texts: Sequence[str], *, queries: bool = False) -> Steps[Any]:
        assert self.embedder
        model = self.embedder.adapter
        vectors = yield finished(embed_queries(model, texts) if queries else model.embed(texts))
        if len(vectors) != len(texts):
            raise MemobenchError(f"the embedder returned {len(vectors)} vectors for {len(texts)} texts")
        return vectors

    def release_embedder(self) -> Steps[None]:
        if self.embedder is not None:
            yield from self.embedder.release()

    def _embedded(self, batch: list[Document], keep: bool) -> Steps[list[Document]]:
        if batch[0].id in self.vectors:
            vectors = [self.vectors[document.id] for document in batch]
        else:
            vectors = yield from self.embed([document.text for document in batch])
        if keep:
            self.vectors.update(zip((document.id for document in batch), vectors, strict=True))
        return [replace(document, embedding=vector) for document, vector in zip(batch, vectors, strict=True)]


def takes_embedding(memory: Any) -> bool:
    try:
        return "embedding" in inspect.signature(memory.recall).parameters
    except ValueError:  # it is written in C, and has no signature
        return False


TOP_K: Final = 10
_QUERIES = 200
_HOT_QUERIES = 20
_HEATING_RECALLS = 3

Keywords = tuple[int, str]  # a memory's number, and words from it
Walk = tuple[str, list[str]]  # where it starts, and the right answer


@dataclass(frozen=True)
class Operation:
    name: str
    label: str
    draw: Callable[[HotPathState, int], Any]
    call: Callable[[HotPathState, Any], Any]
    check: Callable[[HotPathState, Any, Any], Any]
    prepare: Callable[[HotPathState], Steps[None]] | None = None
    adds_rows: bool = False
    embeds: bool = False
    opens_anew: bool = False


def _new_memory(state: HotPathState, iteration: int) -> Document:
    word = f"note{uuid.uuid4().hex[:12]}"
    return Document(word, f"{word} {fixtures.text(state.rows + iteration)}")


def _questions(count: int) -> Callable[[HotPathState, int], Keywords]:
    def draw(state: HotPathState, iteration: int) -> Keywords:
        number = iteration % count * 7919 % state.rows  # a prime stride spreads them over the topics
        return number, fixtures.query(number)

    return draw


def _fan(state: HotPathState, iteration: int) -> Walk:
    return fixtures.source(iteration % fixtures.SOURCES), fixtures.targets(iteration % fixtures.SOURCES)


def _chain_walk(name: str, depth: int) -> Operation:
    def draw(state: HotPathState, iteration: int) -> Walk:
        start, *rest = fixtures.chain(iteration % fixtures.CHAINS)
        return start, rest[:depth]

    return Operation(name, f"memory_kg_query (depth={depth})", draw, _walking(depth), _check_walk)


def _walking(depth: int) -> Callable[[HotPathState, Walk], Any]:
    return lambda state, walk: finished(state.memory.neighbours(walk[0], depth))


def _heat(state: HotPathState) -> Steps[None]:
    for iteration in range(_HOT_QUERIES * _HEATING_RECALLS):
        yield finished(state.memory.recall(_questions(_HOT_QUERIES)(state, iteration)[1], TOP_K))


@sync_or_async
def _embed_and_store(state: HotPathState, document: Document) -> Steps[None]:
    (vector,) = yield from state.embed([document.text])
    yield finished(state.memory.add([replace(document, embedding=vector)]))


@sync_or_async
def _recall_hybrid(state: HotPathState, question: Keywords) -> Steps[Any]:
    if not state.takes_embedding:
        return (yield finished(state.memory.recall(question[1], TOP_K)))
    (vector,) = yield from state.embed([question[1]], queries=True)
    return (yield finished(state.memory.recall(question[1], TOP_K, embedding=vector)))


@sync_or_async
def _check_stored(state: HotPathState, document: Document, _: object) -> Steps[None]:
    words = document.text.partition(":")[0]
    if document.id not in hit_ids((yield finished(state.memory.search(words, TOP_K)))):
        raise WrongAnswerError("a search for its first words does not find the memory just stored")


def _check_hits(state: HotPathState, question: Keywords, hits: object) -> None:
    ids = hit_ids(hits)
    if len(ids) > TOP_K or len(set(ids)) < len(ids):
        raise WrongAnswerError(f"expected at most {TOP_K} hits, each once; got {ids[: TOP_K + 1]}")
    if not any(fixtures.is_on_topic(id, question[0]) for id in ids):
        raise WrongAnswerError(f'no hit for "{question[1]}" is on its topic; got {ids}')


def _check_walk(state: HotPathState, walk: Walk, hits: object) -> None:
    if sorted(ids := hit_ids(hits)) != sorted(walk[1]):
        raise WrongAnswerError(f'from "{walk[0]}", expected {walk[1]}; got {ids[:12]}')


def _check_timeline(state: HotPathState, walk: Walk, links: Any) -> None:
    targets = [link["target"] if isinstance(link, dict) else getattr(link, "target", link) for link in links]
    if (ids := hit_ids(targets)) != walk[1]:
        raise WrongAnswerError(f'for "{walk[0]}", expected {walk[1]}, oldest first; got {ids[:12]}')


# The labels are ai-memory's, so that its reports and ours can be read side by side.
OPERATIONS: Final = (
    Operation(
        "store_no_embedding",
        "memory_store (no embedding)",
        _new_memory,
        lambda state, document: finished(state.memory.add([document])),
        _check_stored,
        adds_rows=True,
    ),
    Operation(
        "search_fts",
        "memory_search (FTS5)",
        _questions(_QUERIES),
        lambda state, question: finished(state.memory.search(question[1], TOP_K)),
        _check_hits,
    ),
    Operation(
        "recall_hot",
        "memory_recall (hot, depth=1)",
        _questions(_HOT_QUERIES),
        lambda state, question: finished(state.memory.recall(question[1], TOP_K)),
        _check_hits,
        prepare=_heat,
    ),
    Operation("kg_query_depth1", "memory_kg_query (depth=1)", _fan, _walking(1), _check_walk),
    _chain_walk("kg_query_depth3", 3),
    _chain_walk("kg_query_depth5", 5),
    Operation(
        "kg_timeline",
        "memory_kg_timeline",
        _fan,
        lambda state, walk: finished(state.memory.timeline(walk[0])),
        _check_timeline,
    ),
    Operation(
        "store_with_embedding",
        "memory_store (with embedding)",
        _new_memory,
        _embed_and_store,
        _check_stored,
        adds_rows=True,
        embeds=True,
    ),
    Operation(
        "recall_cold_hybrid",
        "memory_recall (cold, hybrid)",
        _questions(_QUERIES),
        _recall_hybrid,
        _check_hits,
        embeds=True,
        opens_anew=True,
    ),
)

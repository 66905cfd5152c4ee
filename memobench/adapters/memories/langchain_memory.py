"""LangGraph's store, and any LangChain vector store, as memory systems."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...errors import MemobenchError
from ...protocols import Chat, Embedder, Memory
from .library_memory import LibraryMemory, embed_documents, embed_query
from .pieces import turn_memories

_NAMESPACE = ("memories",)
_KEY = "memobench_id"


def _embeddings(embedder: Embedder) -> Any:
    from langchain_core.embeddings import Embeddings

    class LangChainEmbeddings(Embeddings):  # type: ignore[misc]
        asker: Context | None = None  # for a store that embeds a query on a thread of its own

        def embed_documents(self, texts: list[str]) -> list[list[float]]:
            return embed_documents(embedder, texts)

        def embed_query(self, text: str) -> list[float]:
            return (self.asker or copy_context()).copy().run(embed_query, embedder, text)

    return LangChainEmbeddings()


def _untraced() -> AbstractContextManager[None]:
    """Keep the texts away from LangSmith, and its work out of the times, whatever the environment says."""
    from langsmith import tracing_context

    context: AbstractContextManager[None] = tracing_context(enabled=False)
    return context


@dataclass(frozen=True, eq=False, repr=False)
class LangGraphMemory(LibraryMemory[Any]):
    """A MemorySystem that keeps each turn, with its date and speaker, in LangGraph's `InMemoryStore`.

    >>> import memobench as mb
    >>> LangGraphMemory(mb.testing.FakeEmbedder(8)).settings()["embedder"]["dimensions"]
    8
    """

    _libraries = ("langgraph", "langgraph-checkpoint")

    def _open(self, cleanup: ExitStack) -> Any:
        stores = self._require("langgraph.store.memory", "langgraph")
        # Without `fields` it would embed the whole record as JSON, ids and all.
        index = {"dims": self._dimensions(), "embed": _embeddings(self.embedder), "fields": ["text"]}
        with _untraced():
            return stores.InMemoryStore(index=index)

    def remember(self, chat: Chat) -> None:
        store = self._live
        from langgraph.store.base import PutOp

        records = [{"text": each.text, "sources": each.sources} for each in turn_memories(chat)]
        with _untraced():
            store.batch([PutOp(_NAMESPACE, uuid.uuid4().hex, record) for record in records])

    def _search(self, text: str, top_k: int) -> list[Memory]:
        store = self._live
        store.embeddings.asker = copy_context()
        with _untraced():
            items = store.search(_NAMESPACE, query=text, limit=top_k)
        return [Memory(item.value["text"], item.value["sources"]) for item in items]


class _FilledStore(NamedTuple):
    store: Any
    memories: dict[str, Memory]
    ids: list[str]  # the store's own


@dataclass(frozen=True, eq=False, repr=False)
class LangChainMemory(LibraryMemory[_FilledStore]):
    """A MemorySystem that keeps each turn, with its date and speaker, in a LangChain vector store.

    `store` takes LangChain `Embeddings` and returns a new, empty store; the default is `InMemoryVectorStore`.
    What was added is deleted at `close()`.

    >>> import memobench as mb
    >>> LangChainMemory(mb.testing.FakeEmbedder(8))
    LangChainMemory(embedder='FakeEmbedder')
    """

    _libraries = ("langchain-core",)
    store: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.store is not None and not callable(self.store):
            raise MemobenchError(
                "LangChainMemory needs an empty store for each conversation, so pass a function that makes "
                f"one, as in store=lambda embeddings: {type(self.store).__name__}(...)"
            )

    def _open(self, cleanup: ExitStack) -> _FilledStore:
        stores = self._require("langchain_core.vectorstores", "langchain")
        self._dimensions()
        with _untraced():
            store = (self.store or stores.InMemoryVectorStore)(_embeddings(self.embedder))
        if not isinstance(store, stores.VectorStore):
            raise MemobenchError(
                f"LangChainMemory: store returned a {type(store).__name__}; return a LangChain VectorStore"
            )
        filled = _FilledStore(store, {}, [])
        if type(store).delete is not stores.VectorStore.delete:
            cleanup.callback(lambda: store.delete(filled.ids) if filled.ids else None)
        return filled

    def remember(self, chat: Chat) -> None:
        store, memories, ids = self._live
        # Stores differ in the ids and metadata that they take; a UUID as text suits them all.
        added = {str(uuid.uuid4()): memory for memory in turn_memories(chat)}
        if added:
            memories.update(added)
            with _untraced():
                ids += store.add_texts(
                    [memory.text for memory in added.values()],
                    [{_KEY: key} for key in added],
                    ids=list(added),
                )

    def _search(self, text: str, top_k: int) -> list[Memory]:
        store, memories, _ = self._live
        with _untraced():
            keys = [each.metadata.get(_KEY, each.id) for each in store.similarity_search(text, k=top_k)]
        if not all(key in memories for key in keys):
            raise MemobenchError(
                f"LangChainMemory: the {type(store).__name__} holds texts from elsewhere; "
                "have store= make a collection with a new name each time"
            )
        return [memories[key] for key in keys]

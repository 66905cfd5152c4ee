"""A Retriever as a memory system, and the reverse. Optional methods, such as `flush()`, pass through."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

from ..awaiting import Steps, sync_or_async
from ..protocols import (
    Chat,
    Document,
    Memory,
    MemorySystem,
    Question,
    Retriever,
    Turn,
    hit_ids,
    missing_methods,
)
from ..turns import turn_text

_PASSED_ON = (
    "flush",
    "clear",
    "close",
    "close_clears",
    "settings",
    "usage",
    "stub",
    "forget",
    "store_folder",
)
_GIVE_ANOTHER = ("for_user", "reopen")


class _Bridge:
    def __init__(self, adapter: Any, given: dict[str, Memory] | None = None) -> None:
        self.adapter = adapter
        self._given = {} if given is None else given

    def __getattr__(self, name: str) -> Any:
        if name in _GIVE_ANOTHER:
            return partial(self._another, getattr(self.adapter, name))
        if name not in _PASSED_ON:
            raise AttributeError(name)
        return getattr(self.adapter, name)

    @sync_or_async
    def _another(self, method: Any, *arguments: Any) -> Steps[Any]:
        other = yield method(*arguments)
        return type(self)(self.adapter if other is None else other, self._given)


class RetrieverMemory(_Bridge):
    """A Retriever as a memory system: each turn is a document, with its date and speaker."""

    def remember(self, chat: Chat) -> Any:
        of_chat = {"chat": chat.id} | ({"date": chat.time.isoformat()} if chat.time else {})
        documents = [
            Document(turn.id, turn_text(turn, chat.time), metadata={"speaker": turn.speaker, **of_chat})
            for turn in chat.turns
        ]
        self._given.update((each.id, Memory(each.text, (each.id,))) for each in documents)
        return self.adapter.add(documents) if documents else None

    @sync_or_async
    def retrieve(self, question: Question, top_k: int) -> Steps[list[Memory]]:
        hits = hit_ids((yield self.adapter.search(question.text, top_k)))
        try:
            return [self._given[id] for id in dict.fromkeys(islice(hits, top_k))]
        except KeyError as error:
            raise LookupError(
                f"search() returned the id {error}, which this conversation did not add; "
                "return the ids of the documents, and start each conversation empty"
            ) from None


class MemoryRetriever(_Bridge):
    """A memory system as a Retriever: each document is a chat of one turn, and a hit is a memory's source."""

    @sync_or_async
    def add(self, documents: Sequence[Document]) -> Steps[None]:
        for each in documents:
            yield self.adapter.remember(Chat(each.id, None, (Turn(each.id, "", "user", each.text),)))

    @sync_or_async
    def search(self, text: str, top_k: int) -> Steps[list[str]]:
        memories = list((yield self.adapter.retrieve(Question(text), top_k)))
        sources = dict.fromkeys(source for memory in memories for source in getattr(memory, "sources", ()))
        if memories and not sources:
            raise NotImplementedError(
                "unsupported: its memories name no sources; use mb.evaluate to score it"
            )
        return list(sources)[:top_k]


def as_memory_system(adapter: Any) -> Any:
    return RetrieverMemory(adapter) if missing_methods(adapter, MemorySystem) else adapter


def unbridged(adapter: Any) -> Any:
    return adapter.adapter if isinstance(adapter, _Bridge) else adapter


def as_retriever(adapter: Any) -> Any:
    is_system = missing_methods(adapter, Retriever) and not missing_methods(adapter, MemorySystem)
    return MemoryRetriever(adapter) if is_system else adapter

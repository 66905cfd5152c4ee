"""The first two steps: one system ingests one conversation, and retrieves for each question."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

from ..awaiting import Steps, sync_or_async
from ..candidates.bridges import as_memory_system
from ..corpora.corpus import Query
from ..files.journal import Record
from ..models.meter import BILLS
from ..protocols import Memory, Question
from .controls import FixedMemory
from .data import HIDDEN_ID, Conversation
from .kept_store import KeptStore
from .system_calls import SystemCalls, SystemFailure, error_fields

GIVE_UP_AFTER = 3  # timeouts in a row end a build, and as many such builds in a row end a candidate
GIVEN_UP = "GivenUp"
# Is given each result as it is finished, with the question's id, or None for the ingest.
Deliver = Callable[[str | None, Record], object]


class Job(Protocol):
    """The calls that one build has left to make. It can be sent to another machine."""

    def run(self, calls: SystemCalls, deliver: Deliver) -> None: ...


@dataclass(frozen=True)
class RecallJob:
    """Ingests a conversation, and asks these of its questions."""

    fixed: str | None  # the name of a control that needs no system
    conversation: Conversation
    questions: Sequence[Query]
    top_k: int
    store: KeptStore | None = None  # where a copy of an isolated system's store belongs
    may_reopen: bool = False  # that copy is there, and so is the record of its ingest
    # A system may return the same unchangeable object for a turn each time, which is then read only once.
    _kept: dict[int, object] = field(default_factory=dict)
    _known: dict[int, int] = field(default_factory=dict)

    def run(self, calls: SystemCalls, deliver: Deliver) -> None:
        with calls:
            if self.store and self.may_reopen:
                system, _ = self.store.reopened(calls), calls.take()
                if system is not None:
                    self._retrieve_all(system, calls, deliver, None)
                    return
            system = None
            with suppress(SystemFailure):
                system = self._ingest(calls)
            deliver(None, ingest := calls.take())
            if system is not None:
                copy = self.store if self.store and self.store.save(system) else None
                self._retrieve_all(system, calls, deliver, copy)
        if BILLS in calls.record:  # background work that went on after the last question
            deliver(None, _with_usage(ingest, calls.take()))

    def _ingest(self, calls: SystemCalls) -> Any:
        adapter = FixedMemory(self.fixed, self.conversation) if self.fixed else calls.open()
        system: Any = adapter if self.fixed else as_memory_system(adapter)
        for chat in self.conversation.shown_chats():
            calls.call("remember", system.remember, chat)
        if callable(flush := getattr(adapter, "flush", None)):
            calls.call("flush", flush)
        return system

    def _retrieve_all(
        self, system: Any, calls: SystemCalls, deliver: Deliver, copy: KeptStore | None
    ) -> None:
        late: list[float] = []
        for question in self.questions:
            if len(late) == GIVE_UP_AFTER:
                reason = f"not asked, since the last {GIVE_UP_AFTER} calls passed their timeout"
                deliver(question.id, error_fields(GIVEN_UP, reason) | {"timeout": late[0]})
                continue
            with suppress(SystemFailure):
                calls.record["memories"] = self._retrieve(system, question, calls, copy)
            record = calls.take()
            late = [*late, record["timeout"]] if "timeout" in record else []
            deliver(question.id, record)

    def _retrieve(
        self, system: Any, question: Query, calls: SystemCalls, copy: KeptStore | None
    ) -> list[Any]:
        if self.fixed:
            return list(calls.call("retrieve", system.turns, question))
        asked = Question(question.text, question.time)
        found = calls.call("retrieve", retrieved, system, asked, self.top_k)
        if copy and found and isinstance(found, list) and not copy.exists():
            copy.note_answer(asked, self.top_k, [getattr(one, "text", one) for one in found])
        try:  # outside the timing
            if not isinstance(found, list):
                raise TypeError(f"expected a list of memories, got {type(found).__name__}")
            stored = [*map(self._known.get, map(id, found))]
            for rank in [rank for rank, turn in enumerate(stored) if turn is None]:
                stored[rank] = self._stored(found[rank])
        except TypeError as error:
            calls.record |= error_fields("TypeError", f"retrieve: {error}")
            raise SystemFailure from None
        return [one for one in stored if one is not None]

    def _stored(self, memory: Any) -> Any:
        """Return a turn's position if the memory is just that turn, or else its text and sources, if any.

        An id that we gave is kept as its number, and one that could be another conversation's as it is.
        """
        for text, ids in texts_and_sources([memory]):
            if (turn := self._turns.get((text, *ids))) is None:
                given = self._sources
                return [
                    text,
                    [given.get(one, one) for one in ids if one in given or HIDDEN_ID.fullmatch(one)],
                ]
            if (
                type(memory) is Memory
                and memory.sources == ids
                and self._kept.setdefault(turn, memory) is memory
            ):
                self._known[id(memory)] = turn
            return turn
        return None

    @cached_property
    def _sources(self) -> dict[str, int]:
        return {self.conversation.hidden_id(n): n for n in range(len(self.conversation.own_ids))}

    @cached_property
    def _turns(self) -> dict[tuple[str, ...], int]:
        conversation = self.conversation
        return {(conversation.text(n), conversation.hidden_id(n)): n for n in range(conversation.turn_count)}


@sync_or_async
def retrieved(system: Any, question: Question, top_k: int) -> Steps[Any]:
    """Return a system's first `top_k` memories, all made, since a lazy answer is part of the call."""
    found = yield system.retrieve(question, top_k)
    is_list = isinstance(found, Iterable) and not isinstance(found, str | bytes | Mapping)
    return [*islice(found, top_k)] if is_list else found


def texts_and_sources(memories: Any) -> Iterator[tuple[str, Sequence[str]]]:
    if not isinstance(memories, list):
        raise TypeError(f"expected a list of memories, got {type(memories).__name__}")
    for memory in memories:
        text = memory if isinstance(memory, str) else getattr(memory, "text", None)
        if not isinstance(text, str):
            raise TypeError(f"a memory is a text or an mb.Memory, not {type(memory).__name__}")
        if text and not text.isspace():
            sources = getattr(memory, "sources", None) or ()
            yield str.__str__(text), (sources,) if isinstance(sources, str) else (*map(str, sources),)


def _with_usage(record: Record, more: Record) -> Record:
    added = {name: (record.get(name, type(amount)()), amount) for name, amount in more.items()}
    return record | {name: None if None in both else both[0] + both[1] for name, both in added.items()}

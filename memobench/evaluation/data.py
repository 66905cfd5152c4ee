"""The data as an evaluation holds it: conversations under ids that tell nothing, and their questions."""

from __future__ import annotations

import hashlib
import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..corpora.behaviours.steps import Scenarios
from ..corpora.chat_loading import conversations
from ..corpora.chats import Conversations
from ..corpora.corpus import Corpus, Query
from ..errors import MemobenchError
from ..protocols import Chat
from ..turns import turn_text

LOCOMO, LONGMEMEVAL = "locomo", "longmemeval"
HIDDEN_ID = re.compile(r"[0-9a-f]{8}-\d+")
_DISTINCTIVE_CHARACTERS = 30  # a shorter turn could be written again by chance
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


def digest(*parts: object) -> str:
    """Return a hash of plain data. Journals hold these, so the way that it is made never changes."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


class Conversation:
    """One conversation and its questions. Inside an evaluation a turn is known by its position."""

    def __init__(self, id: str, chats: Sequence[Chat], questions: Sequence[Query]) -> None:
        self.id, self.questions = id, questions
        self._chats = chats
        self._turns = [(turn, chat.time) for chat in chats for turn in chat.turns]
        # A source is a number: a turn's position, or the count of turns plus a chat's position.
        self.turn_count = len(self._turns)
        self.own_ids = [turn.id for turn, _ in self._turns] + [chat.id for chat in chats]
        self._spans: list[range] = []
        for chat in chats:
            start = self._spans[-1].stop if self._spans else 0
            self._spans.append(range(start, start + len(chat.turns)))

    @cached_property
    def key(self) -> str:
        """The hash of all that a system is told of this conversation."""
        return digest(
            [(chat.time, [(t.speaker, t.role, t.text) for t in chat.turns]) for chat in self._chats]
        )

    def hidden_id(self, source: int) -> str:
        # Distinct between conversations, so that one left over from another is not taken for this one's.
        return f"{self.key[:8]}-{source}"

    def shown_chats(self) -> list[Chat]:
        """Return the chats as a system gets them. The data's own ids may tell where the answer is."""
        return [
            Chat(
                self.hidden_id(self.turn_count + position),
                chat.time,
                tuple(replace(t, id=self.hidden_id(n)) for n, t in zip(span, chat.turns, strict=True)),
            )
            for position, (chat, span) in enumerate(zip(self._chats, self._spans, strict=True))
        ]

    def text(self, position: int) -> str:
        return turn_text(*self._turns[position])

    def said(self, position: int) -> str:
        return self._turns[position][0].text

    def turns(self, source: int) -> range:
        """Return the positions of the turns that a source stands for."""
        return (
            range(source, source + 1) if source < self.turn_count else self._spans[source - self.turn_count]
        )

    def named_turns(self, sources: Iterable[int]) -> set[int]:
        """Return the turns that these sources single out. To list all of a long chat is to name the chat."""
        named = {source for source in sources if source < self.turn_count}
        if len(named) > 2:
            for chat in {bisect_right(self._spans, n, key=lambda span: span.start) - 1 for n in named}:
                if len(span := self._spans[chat]) > 2 and named.issuperset(span):
                    named.difference_update(span)
        return named

    @cached_property
    def distinctive(self) -> frozenset[str]:
        return frozenset(turn.text for turn, _ in self._turns if len(turn.text) >= _DISTINCTIVE_CHARACTERS)

    def evidence(self, question: Query) -> list[int]:
        return [self._sources[id] for id in question.evidence if id in self._sources]

    @cached_property
    def _sources(self) -> dict[str, int]:
        return {id: source for source, id in reversed(list(enumerate(self.own_ids)))}


@dataclass(frozen=True)
class EvaluationData:
    name: str
    sha256: str
    conversations: Sequence[Conversation]
    rules: str | None
    labels: str | None
    scenarios: Scenarios | None = None  # then each conversation is a store, and its questions are its checks

    @property
    def questions(self) -> list[Query]:
        return [question for conversation in self.conversations for question in conversation.questions]

    def is_from_elsewhere(self, own: Conversation, text: str, ids: Iterable[str]) -> bool:
        """Tell whether a memory names a turn of another conversation, or is one."""
        if any(
            id[:8] != own.key[:8] and id[:8] in self._id_prefixes for id in filter(HIDDEN_ID.fullmatch, ids)
        ):
            return True
        forms = {text, text.partition(": ")[2], text.partition("] ")[2]}
        return forms.isdisjoint(own.distinctive) and not forms.isdisjoint(self._distinctive)

    @cached_property
    def _id_prefixes(self) -> set[str]:
        return {conversation.key[:8] for conversation in self.conversations}

    @cached_property
    def _distinctive(self) -> set[str]:
        return set().union(*(conversation.distinctive for conversation in self.conversations))

    def in_headline(self, question: Query) -> bool:
        """Published scores on LoCoMo leave out its adversarial questions."""
        return question.answerable or self.rules != LOCOMO

    def cluster(self, conversation: Conversation) -> str | None:
        """With one conversation, such as a folder of notes, the questions are the only units there are."""
        return conversation.id if len(self.conversations) > 1 else None

    def for_stamp(self) -> dict[str, Any]:
        named = {"name": self.name, "sha256": self.sha256, "rules": self.rules, "labels": self.labels}
        return named | {"conversations": len(self.conversations), "questions": len(self.questions)}


def as_data(data: object) -> EvaluationData:
    if isinstance(data, Scenarios):
        stores = [
            Conversation(one.id, one.chats, [Query(id, id, category=one.behaviour) for id in one.checks])
            for one in data.stores
        ]
        return EvaluationData(data.name, data.sha256, stores, None, None, data)
    if not isinstance(data, Conversations | Corpus):
        raise MemobenchError(
            f"data must be conversations or a Corpus, not {type(data).__name__}; "
            "read a file with mb.corpora.conversations(path)"
        )
    held = data if isinstance(data, Conversations) else conversations(data)
    if not held.questions:
        raise MemobenchError(
            f"{data.name}: there are no questions to ask; pass questions= to mb.corpora.conversations "
            "(--questions on the command line), or have a model write them with mb.corpora.generate_questions"
        )
    asked = defaultdict(list)
    for question in held.questions:
        asked[question.conversation].append(question)
    found = [Conversation(id, chats, asked[id]) for id, chats in held.conversations.items() if id in asked]
    return EvaluationData(data.name, data.sha256, found, held.rules, held.labels)


def require_answers(data: EvaluationData, questions: Iterable[Query], remedy: str) -> None:
    lacking = [q.id for q in questions if q.answerable and not ((q.answer or "").strip() or q.rubric)]
    if lacking:
        others = f" (nor do {len(lacking) - 1:,} more)" if len(lacking) > 1 else ""
        raise MemobenchError(
            f'{data.name}: question "{lacking[0]}" has no answer to score against{others}; {remedy}'
        )

"""Conversations made of dated chats, and the questions that are asked of them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Literal, TypeAlias

from ..errors import MemobenchError, suggest
from ..protocols import Chat
from .corpus import Query, check_entries, draw

Selection: TypeAlias = int | str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class Conversations:
    """What `mb.evaluate` takes: each conversation's chats in time order, and the questions.

    The ids of chats and turns are distinct inside a conversation, and a question's `evidence` names them.
    """

    name: str
    conversations: Mapping[str, Sequence[Chat]]
    questions: Sequence[Query]
    _: KW_ONLY
    rules: Literal["locomo", "longmemeval", "beam"] | None = None  # whose rules score the answers
    labels: str | None = None  # "model-labelled" where a model wrote the questions

    def __post_init__(self) -> None:
        object.__setattr__(self, "conversations", {id: tuple(c) for id, c in self.conversations.items()})
        object.__setattr__(self, "questions", tuple(self.questions))
        check_entries(self.questions, Query, self.name)
        for question in self.questions:
            if question.conversation not in self.conversations:
                raise MemobenchError(
                    f'{self.name}: question "{question.id}" is asked of the unknown conversation '
                    f'"{question.conversation}"; {suggest(question.conversation, self.conversations)}'
                )

    def __repr__(self) -> str:
        counts = f"{len(self.conversations):,} conversations, {len(self.questions):,} questions"
        return f"Conversations({self.name!r}, {counts}{f', {self.labels}' if self.labels else ''})"

    @cached_property
    def sha256(self) -> str:
        """The checksum of the chats and questions. Errata do not change it."""
        digest = hashlib.sha256()
        encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode
        for id, chats in self.conversations.items():
            for chat in chats:
                turns = [(turn.id, turn.speaker, turn.role, turn.text) for turn in chat.turns]
                digest.update(encode([id, chat.id, chat.time, turns]).encode())
        for q in self.questions:
            fields = [q.id, q.text, q.evidence, q.category, q.conversation, q.answer, q.time, q.answerable]
            further = [[q.alternatives, q.rubric]] if q.alternatives or q.rubric else []
            digest.update(encode(fields + further).encode())
        return digest.hexdigest()

    def select(
        self,
        *,
        conversations: Selection = None,
        categories: Selection = None,
        questions: Selection = None,
        seed: int = 0,
    ) -> Conversations:
        """Return a part. Each argument is a list of ids or names, or a number to draw so many in all.

        Conversations that are left without a question are dropped. A larger draw holds the smaller one.
        """
        kept = list(self.questions)
        in_category = _chosen("categories", categories, (q.category for q in kept if q.category), seed)
        if categories is not None:
            kept = [question for question in kept if question.category in in_category]
        # A draw is among the conversations that still have a question.
        drawn = self.questions and isinstance(conversations, Integral)
        ids = (str(question.conversation) for question in kept) if drawn else self.conversations
        in_conversation = _chosen("conversations", conversations, ids, seed)
        kept = [question for question in kept if question.conversation in in_conversation]
        asked = _chosen("questions", questions, (question.id for question in kept), seed)
        kept = [question for question in kept if question.id in asked]
        if self.questions and not kept:
            raise MemobenchError(f"{self.name}: no question is in all of these selections; widen one")
        needed = {question.conversation for question in kept} or in_conversation
        chats = {id: chats for id, chats in self.conversations.items() if id in needed}
        return replace(self, conversations=chats, questions=kept)


def _chosen(what: str, wanted: Selection, among: Iterable[str], seed: int) -> set[str]:
    known = dict.fromkeys(among)
    if wanted is None:
        return set(known)
    if isinstance(wanted, Iterable):
        names = [wanted] if isinstance(wanted, str) else [str(name) for name in wanted]
        for name in names:
            if name not in known:
                raise MemobenchError(f'"{name}" is not among the {what}; {suggest(name, known)}')
        return set(names)
    return draw(known, wanted, seed, what)

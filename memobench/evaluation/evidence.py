"""One build's memories: what of them fits the budget, and which turns they earn credit for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from ..corpora.corpus import Query
from .context import ReaderContext, TokenCounter, fit
from .data import Conversation, EvaluationData
from .journal import StageJournal
from .scores import answer_recall
from .words import words_for

_SHORT_BYTES, _SHORT_WORDS = 12, 3  # a shorter turn, such as "Yes", turns up inside other texts by chance
_SAMPLE = 50  # memories that are searched for the text of any turn
_STORED_CHARACTERS, _STORED_TOKENS, _PREVIEW_CHARACTERS = 64_000, 16_000, 200


class Recalled(NamedTuple):
    key: int | str  # a turn's position, or the key of the text in the journal
    text: str
    sources: tuple[int, ...]
    named: frozenset[int]  # the turns that its sources single out
    foreign: bool = False  # it is another conversation's


def to_store(
    memories: list[Any], budget: int, conversation: Conversation, count: TokenCounter
) -> dict[str, Any]:
    """Return a retrieval's fields, with the texts far past the budget shortened to spare the disk.

    `whole` then says how many memories are whole, and `up_to` the largest budget for which that is enough.
    """
    if sum(len(one[0]) for one in memories if not isinstance(one, int)) <= _STORED_CHARACTERS:
        return {"memories": memories}
    up_to = max(budget, _STORED_TOKENS)
    context = fit((conversation.text(m) if isinstance(m, int) else m[0] for m in memories), up_to, count)
    lengths = [2 * len(context.text) + 2] * context.memories + [_PREVIEW_CHARACTERS] * len(memories)
    kept = [m if isinstance(m, int) else [m[0][:n], m[1]] for m, n in zip(memories, lengths, strict=False)]
    limits = {} if kept == memories else {"whole": context.memories, "up_to": up_to}
    return {"memories": kept, **limits}


class BuildMemories:
    """Reads a build's retrievals. A memory comes back for many questions, and is examined once."""

    def __init__(
        self, data: EvaluationData, conversation: Conversation, journal: StageJournal, count: TokenCounter
    ) -> None:
        self._data, self._conversation, self._journal = data, conversation, journal
        words = words_for(data.rules)
        self._count, self._folded = cache(count), cache(_folded)
        self._count_once = count
        self._words = cache(lambda text: frozenset(words(text)))
        self._seen: dict[Any, Recalled] = {}

    def read(self, stored: Iterable[Any]) -> list[Recalled]:
        seen = self._seen
        keys = (one if type(one) is int else (one[0], *one[1]) for one in stored)
        return [seen.get(key) or seen.setdefault(key, self._recalled(key)) for key in keys]

    def fit(self, memories: Sequence[Recalled], budget: float) -> ReaderContext:
        return fit([memory.text for memory in memories], budget, self._count_once, self._count)

    def within(self, memories: Sequence[Recalled], context: ReaderContext) -> Sequence[Recalled]:
        """Return what is inside the budget. A memory that was cut earns credit only by its text."""
        if context.cut:
            return [memories[0]._replace(text=context.text, named=frozenset())]
        return memories[: context.memories]

    def evidence_recall(self, question: Query, memories: Sequence[Recalled]) -> float | None:
        """Return the share of the evidence that the memories name or hold. Of a chat, any turn will do."""
        conversation = self._conversation
        if not (evidence := conversation.evidence(question)):
            return None
        named = frozenset().union(*[memory.named for memory in memories])
        lacking = [turns for turns in map(conversation.turns, evidence) if named.isdisjoint(turns)]
        text = "\n".join([self._folded(memory.text) for memory in memories]) if lacking else ""
        return 1 - sum(not self._holds_any(text, turns) for turns in lacking) / len(evidence)

    def answer_recall(self, question: Query, memories: Sequence[Recalled]) -> float | None:
        return answer_recall([self._words(memory.text) for memory in memories], question, self._data.rules)

    def evidence_ranks(self, question: Query, memories: Sequence[Recalled]) -> list[int]:
        turns = {
            n for source in self._conversation.evidence(question) for n in self._conversation.turns(source)
        }
        return [
            rank
            for rank, memory in enumerate(memories)
            if not turns.isdisjoint(memory.named)
            or (type(memory.key) is str and self._holds_any(self._folded(memory.text), turns))
        ]

    def traceable(self) -> tuple[float, int]:
        """Return about how many of the different memories name or hold a turn, and how many there are."""
        unnamed = [memory.text for memory in self._seen.values() if not memory.named]
        sample = [*islice(unnamed, 0, None, len(unnamed) // _SAMPLE + 1)]
        turns = range(self._conversation.turn_count)
        lost = sum(not self._holds_any(self._folded(text), turns) for text in sample) / (len(sample) or 1)
        return len(self._seen) - lost * len(unnamed), len(self._seen)

    def _recalled(self, key: Any) -> Recalled:
        conversation = self._conversation
        if isinstance(key, int):
            return Recalled(key, conversation.text(key), (key,), frozenset((key,)))
        text, sources = self._journal.text(key[0]), tuple(one for one in key[1:] if isinstance(one, int))
        foreign = self._data.is_from_elsewhere(
            conversation, text, (id for id in key[1:] if isinstance(id, str))
        )
        return Recalled(key[0], text, sources, frozenset(conversation.named_turns(sources)), foreign)

    def _holds_any(self, folded: str, turns: Iterable[int]) -> bool:
        for position in turns:
            said = self._folded(self._conversation.said(position))
            if said and said in folded and _stands_alone(said, folded):
                return True
        return False


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _stands_alone(said: str, text: str) -> bool:
    """Tell whether a turn occurs other than inside longer words, or for a short one inside a sentence."""
    is_short = len(said.encode(errors="replace")) < _SHORT_BYTES and said.count(" ") < _SHORT_WORDS - 1
    start = text.find(said)
    while start >= 0:
        before, after = text[max(start - 2, 0) : start], text[start + len(said) :][:1]
        if is_short:
            found = re.search(r"(?:^|\n|[:\]] )\Z", before) and (after in "\n" or not said[-1].isalnum())
        else:
            found = not re.search(r"[a-z\d]{2}", f"{before[-1:]}{said[0]} {said[-1]}{after}")
        if found:
            return True
        start = text.find(said, start + 1)
    return False

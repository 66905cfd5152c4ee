"""One build's memories: what of them fits the budget, and which turns they earn credit for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, count, islice, repeat
from operator import attrgetter, contains
from typing import Any

from ..corpora.corpus import Query
from .context import ReaderContext, TokenCounter, fit
from .data import Conversation, EvaluationData
from .journal import StageJournal

_SHORT_BYTES, _SHORT_WORDS = 12, 3  # a shorter turn, such as "Yes", turns up inside other texts by chance
_LINE_START, _IN_A_WORD = re.compile(r"(?:^|\n|[:\]] )\Z"), re.compile(r"[a-z\d]{2}")
_SAMPLE = 50  # memories that are searched for the text of any turn
_STORED_CHARACTERS, _STORED_TOKENS, _PREVIEW_CHARACTERS = 64_000, 16_000, 200


# A memory in the journal: a turn's position if it is just that turn, or else its text's key and its sources.
StoredMemory = int | str


@dataclass(slots=True, eq=False)
class Recalled:
    stored: StoredMemory
    text: str
    tokens: int
    folded: str
    words: frozenset[str]
    named: frozenset[int]  # the turns that its sources single out


_text, _tokens, _fold, _words, _named = map(attrgetter, ("text", "tokens", "folded", "words", "named"))


def to_store(
    memories: list[Any], budget: int, conversation: Conversation, journal: StageJournal, counter: TokenCounter
) -> dict[str, Any]:
    """Return a retrieval's fields, with the texts far past the budget shortened to spare the disk.

    `whole` then says how many memories are whole, and `up_to` the largest budget for which that is enough.
    """
    if set(map(type, memories)) <= {int}:
        return {"memories": memories}
    kept, limits = memories, {}
    if sum(len(one[0]) for one in memories if not isinstance(one, int)) > _STORED_CHARACTERS:
        up_to = max(budget, _STORED_TOKENS)
        context = fit(
            [conversation.text(m) if isinstance(m, int) else m[0] for m in memories], up_to, counter
        )
        ends = [2 * len(context.text) + 2] * context.memories + [_PREVIEW_CHARACTERS] * len(memories)
        kept = [m if isinstance(m, int) else [m[0][:n], m[1]] for m, n in zip(memories, ends, strict=False)]
        limits = {} if kept == memories else {"whole": context.memories, "up_to": up_to}
    keys = [m if isinstance(m, int) else " ".join([journal.add_text(m[0]), *map(str, m[1])]) for m in kept]
    return {"memories": keys, **limits}


def key_and_sources(stored: str) -> tuple[str, list[int]]:
    key, *sources = stored.split()
    return key, [int(source) for source in sources if source.isdecimal()]


class BuildMemories:
    """Reads a build's retrievals. A memory comes back for many questions, and is examined once."""

    def __init__(
        self,
        data: EvaluationData,
        conversation: Conversation,
        journal: StageJournal,
        counter: TokenCounter,
        words: Callable[[str], Iterable[str]],
    ) -> None:
        self._data, self._conversation, self._journal = data, conversation, journal
        self._counter, self._words = counter, words
        self._seen: list[Recalled] = []
        self._shortened: set[Recalled] = set()
        self._read = cache(self._recalled)
        self._said = cache(lambda position: _folded(conversation.said(position)))
        self.foreign: set[Recalled] = set()  # those that are another conversation's

    def read(self, stored: Iterable[StoredMemory], whole: int | None = None) -> list[Recalled]:
        memories = [*map(self._read, stored)]
        self._shortened.update(memories[whole:] if whole else ())
        return memories

    def fit(self, memories: Sequence[Recalled], budget: float) -> ReaderContext:
        return fit([*map(_text, memories)], budget, self._counter, map(_tokens, memories))

    def within(self, memories: Sequence[Recalled], context: ReaderContext) -> Sequence[Recalled]:
        """Return what is inside the budget. A memory that was cut earns credit only by its text."""
        return [self._examined("", context.text, ())] if context.cut else memories[: context.memories]

    def words(self, memories: Sequence[Recalled]) -> list[frozenset[str]]:
        return [*map(_words, memories)]

    def evidence_ranks(self, question: Query, memories: Sequence[Recalled]) -> list[int | None]:
        """Return where each piece of evidence is first named or held. Of a chat, any turn will do."""
        conversation, named, text = (
            self._conversation,
            [*map(_named, memories)],
            "\n".join(map(_fold, memories)),
        )
        ranks: list[int | None] = []
        for source in conversation.evidence(question):
            found: list[int] = []
            for turn in conversation.turns(source):
                found += islice(compress(count(), map(contains, named, repeat(turn))), 1)
                if (place := _find(self._said(turn), text)) is not None:
                    found.append(text.count("\n", 0, place))
            ranks.append(min(found, default=None))
        return ranks

    def traceable(self) -> tuple[float, int]:
        """Return about how many of the different memories name or hold a turn, and how many there are."""
        seen = [memory for memory in self._seen if memory not in self._shortened]
        unnamed = [memory.folded for memory in seen if not memory.named]
        sample, turns = unnamed[:: len(unnamed) // _SAMPLE + 1], range(self._conversation.turn_count)
        lost = sum(all(_find(self._said(turn), text) is None for turn in turns) for text in sample)
        return len(seen) - lost / (len(sample) or 1) * len(unnamed), len(seen)

    def _recalled(self, stored: StoredMemory) -> Recalled:
        conversation = self._conversation
        if isinstance(stored, int):
            memory = self._examined(stored, conversation.text(stored), (stored,))
        else:
            key, sources = key_and_sources(stored)
            memory = self._examined(stored, self._journal.text(key), conversation.named_turns(sources))
            if self._data.is_from_elsewhere(conversation, memory.text, stored.split()[1:]):
                self.foreign.add(memory)
        self._seen.append(memory)
        return memory

    def _examined(self, stored: StoredMemory, text: str, named: Iterable[int]) -> Recalled:
        pieces = text.split()
        words = frozenset(chain.from_iterable(map(self._words, pieces)))
        return Recalled(
            stored, text, self._counter(text), " ".join(pieces).casefold(), words, frozenset(named)
        )


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _find(said: str, text: str) -> int | None:
    """Return where a turn occurs, other than inside longer words, or for a short one inside a sentence."""
    start = text.find(said) if said else -1
    while start >= 0:
        before, after = text[max(start - 2, 0) : start], text[start + len(said) : start + len(said) + 1]
        if said.count(" ") < _SHORT_WORDS - 1 and len(said.encode(errors="replace")) < _SHORT_BYTES:
            if _LINE_START.search(before) and (after in "\n" or not said[-1].isalnum()):
                return start
        elif not _IN_A_WORD.search(f"{before[-1:]}{said[0]} {said[-1]}{after}"):
            return start
        start = text.find(said, start + 1)
    return None

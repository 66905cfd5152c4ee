"""Writing one store's facts, chats and questions from a seed."""

import random
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import product
from typing import NamedTuple, TypeVar

from ...protocols import Chat, Question, Turn
from . import wording

T = TypeVar("T")
Exchange = tuple[str, str]  # what the user says, and the reply

_FIRST_DAY = datetime(2021, 1, 1)
_FACTS_IN_A_CHAT = 10


class Fact(NamedTuple):
    value: str
    statement: str
    question: str


class ChatWriter:
    """Each value and topic that it draws is new, and each chat is later than the last."""

    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.speaker, *self.others = self.shuffled(wording.NAMES)
        self.token = f"{self.random.getrandbits(24):06x}"  # ids say nothing of what is tested
        self._topics = self.shuffled((thing, kind) for kind in wording.KINDS for thing in kind.things)
        self._day = _FIRST_DAY + timedelta(self.random.randrange(365))
        self._chats = 0
        self._taken: set[str] = set()
        self._heard: set[tuple[str, str]] = set()

    def shuffled(self, entries: Iterable[T]) -> list[T]:
        listed = list(entries)
        self.random.shuffle(listed)
        return listed

    def value(self) -> str:
        """Return a made-up name of ten letters or more, which no other in this store resembles."""
        while True:
            value = "".join(map(self.random.choice, wording.NAME_PARTS))
            parts = {value[:8], value[-8:]}
            if len(value) >= 10 and not parts & self._taken:
                self._taken |= parts
                return value

    def fact(self) -> Fact:
        return self.rival_facts(1)[0]

    def rival_facts(self, count: int) -> list[Fact]:
        """Return several answers to one question."""
        thing, kind = self._topics.pop()
        question = self.random.choice(kind.questions)
        return [self.worded(self.random.choice(kind.statements), question, thing) for _ in range(count)]

    def changed_fact(self) -> tuple[Fact, Fact]:
        thing, kind = self._topics.pop()
        return self.like_facts(thing, kind.statements, kind.changes, kind.questions)

    def like_facts(
        self, thing: str, firsts: Sequence[str], seconds: Sequence[str], questions: Sequence[str]
    ) -> tuple[Fact, Fact]:
        """Return two facts that share the same words with their question, so that wording favours neither."""
        even = [
            (first, second, question)
            for first, second, question in product(firsts, seconds, questions)
            if shared_words(first, question) == shared_words(second, question)
        ]
        first, second, question = self.random.choice(even)
        return self.worded(first, question, thing), self.worded(second, question, thing)

    def worded(self, statement: str, question: str, thing: str = "") -> Fact:
        value = self.value()
        return Fact(value, statement.format(thing=thing, value=value), question.format(thing=thing))

    def exchange(self, statement: str) -> Exchange:
        return statement, self.random.choice(wording.REPLIES)

    def telling(self, facts: Iterable[Fact], *, speaker: str | None = None, id: str | None = None) -> Chat:
        return self.chat([self.exchange(fact.statement) for fact in facts], speaker=speaker, id=id)

    def hearsay(self, count: int) -> list[Chat]:
        """Return chats with so many facts of other people, on the topics that have not been drawn."""
        unsaid = product(self.others, (thing for thing, _ in self._topics))
        pairs = self.random.sample([pair for pair in unsaid if pair not in self._heard], count)
        self._heard.update(pairs)
        said = [
            self.random.choice(wording.HEARSAY).format(owner=owner, thing=thing, value=self.value())
            for owner, thing in pairs
        ]
        starts = range(0, count, _FACTS_IN_A_CHAT)
        return [self.chat([*map(self.exchange, said[start : start + _FACTS_IN_A_CHAT])]) for start in starts]

    def chat(
        self,
        exchanges: Sequence[Exchange],
        *,
        speaker: str | None = None,
        id: str | None = None,
        small_talk: bool = True,
    ) -> Chat:
        self._chats += 1
        id = id or f"{self.token}-{self._chats}"
        opening = (
            [self.random.choice(wording.SMALL_TALK)] if small_talk and self.random.random() < 0.3 else []
        )
        speakers = ((speaker or self.speaker, "user"), ("Assistant", "assistant"))
        texts = (text for exchange in (*opening, *exchanges) for text in exchange)
        turns = (Turn(f"{id}-t{place}", *speakers[place % 2], text) for place, text in enumerate(texts))
        return Chat(id, self._next_time(), tuple(turns))

    def question(self, fact: Fact) -> Question:
        return Question(fact.question, self._day + timedelta(days=1, hours=12))

    def _next_time(self) -> datetime:
        # Past the twelfth, a day cannot be read as a month. Near noon, few time zones move it.
        self._day += timedelta(self.random.randint(2, 4))
        self._day = self._day.replace(day=max(self._day.day, 13))
        return self._day + timedelta(hours=11, minutes=self.random.randrange(120))


def shared_words(text: str, question: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) & set(re.findall(r"\w+", question.lower()))

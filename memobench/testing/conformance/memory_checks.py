"""What a MemorySystem must do. A system may reword what it is told, so the checks look for key words."""

import json
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from numbers import Real

from ...candidates.candidate import USAGE
from ...errors import WrongAnswerError
from ...evaluation.behaviour.matching import holds, mentions_day
from ...protocols import Chat, Memory, Question, Turn
from .checks import AWKWARD, AdapterClient, Checklist, expect, expect_equal

MEMORY_SYSTEM = Checklist()


def _chat(id: str, time: datetime | None, *texts: str) -> Chat:
    speakers = (("Ines", "user"), ("Assistant", "assistant"))
    turns = [Turn(f"{id}-{place}", *speakers[place % 2], text) for place, text in enumerate(texts)]
    return Chat(id, time, tuple(turns))


_CHATS = [
    _chat(
        "c1",
        datetime(2021, 3, 14, 9, 30),
        "Today I adopted a greyhound named Biscuit.",
        "Congratulations on the new dog!",
        "I work as a harbour pilot in Lisbon.",
    ),
    _chat(
        "c2",
        datetime(2022, 11, 2, 18, 0),
        "I am allergic to walnuts.",
        "I will leave nuts out of every recipe.",
        "My sister Marta plays the cello.",
    ),
]
_ASKED = datetime(2023, 1, 5)
_DOG = "What is the name of the greyhound that Ines adopted?"
_ALLERGY = "What is Ines allergic to?"


def _retrieve(client: AdapterClient, text: str, top_k: int = 5) -> list[Memory]:
    answer = client.call("retrieve", Question(text, _ASKED), top_k)
    if isinstance(answer, str | bytes | Mapping) or not isinstance(answer, Iterable):
        raise WrongAnswerError(f"retrieve: expected a list of memories, got {type(answer).__name__}")
    memories = [Memory(each) if isinstance(each, str) else each for each in answer]
    for each in memories:
        is_memory = isinstance(getattr(each, "text", None), str)
        expect(is_memory, f"a memory is text or an mb.Memory, not {type(each).__name__}")
    return [Memory(each.text, getattr(each, "sources", ())) for each in memories]


def _filled(client: AdapterClient) -> AdapterClient:
    return client.once("remember", *((chat,) for chat in _CHATS))


def _holding(client: AdapterClient, question: str, word: str) -> list[Memory]:
    return [each for each in _retrieve(client, question) if holds(each.text, word)]


def _found(client: AdapterClient, question: str, word: str) -> list[Memory]:
    found = _holding(_filled(client), question, word)
    expect(found, f'none of the first 5 memories for "{question}" holds "{word}"')
    return found


@MEMORY_SYSTEM.check("a new system recalls nothing")
def _(client: AdapterClient) -> None:
    expect_equal(_retrieve(client, _DOG), [], "before any chat")


@MEMORY_SYSTEM.check("settings do not change with use", needs="settings")
def _(client: AdapterClient) -> None:
    before = json.dumps(client.call("settings"), default=str)
    after = json.dumps(_filled(client).call("settings"), default=str)
    expect_equal(after, before, "settings(), by which stored work is reused")


@MEMORY_SYSTEM.check("a planted fact is found")
def _(client: AdapterClient) -> None:
    _found(client, _DOG, "Biscuit")
    _found(client, _ALLERGY, "walnut")


@MEMORY_SYSTEM.check("a fact's date survives")
def _(client: AdapterClient) -> None:
    texts = [each.text for each in _found(client, _DOG, "Biscuit")]
    expect(
        any(mentions_day(text, date(2021, 3, 14)) for text in texts),
        f"the chat was on 14 March 2021, and a reader needs that in the text: {texts[0]!r}",
    )


@MEMORY_SYSTEM.check("at most k memories")
def _(client: AdapterClient) -> None:
    count = len(_retrieve(_filled(client), f"{_DOG} {_ALLERGY}", 1))
    expect_equal(count, 1, "memories for k=1")


@MEMORY_SYSTEM.check("sources are the ids of turns or chats")
def _(client: AdapterClient) -> None:
    known = {chat.id for chat in _CHATS} | {turn.id for chat in _CHATS for turn in chat.turns}
    named = [each.sources for each in _found(client, _DOG, "Biscuit") if each.sources]
    for sources in named:
        expect(not isinstance(sources, str), f"sources is a list of ids, not the text {sources!r}")
        expect(set(sources) <= known, f"{list(sources)} are not all ids that it was given")
    right = not named or any({"c1", "c1-0"} & set(sources) for sources in named)
    expect(right, f"the fact came from the turn 'c1-0' of the chat 'c1', not from {named}")


@MEMORY_SYSTEM.check("two instances do not share memories")
def _(client: AdapterClient) -> None:
    _found(client, _DOG, "Biscuit")
    with client.another() as other:
        if other is None:
            expect(client.has("clear"), "one instance cannot serve two conversations; pass its class")
            return
        expect(not _holding(other, _DOG, "Biscuit"), "a new instance recalls what another was told")
        if other.has("clear"):
            other.call("clear")
    expect(
        _holding(client, _DOG, "Biscuit"), "making, clearing or closing a second instance emptied the first"
    )


@MEMORY_SYSTEM.check("an undated chat, repeats, non-ASCII text and quotes")
def _(client: AdapterClient) -> None:
    told = f"My favourite city is Zürich. {AWKWARD}"
    _filled(client).fill("remember", (_chat("c3", None, told, "Noted.", told, ""),))
    _found(client, "What is the favourite city of Ines?", "Zürich")
    _retrieve(client, f'an "open quote AND (NOT x* {AWKWARD}')


@MEMORY_SYSTEM.check("usage gives running totals", needs="usage")
def _(client: AdapterClient) -> None:
    before = client.call("usage")
    expect(isinstance(before, Mapping), f"usage() returns a dict, not {type(before).__name__}")
    before = dict(before)
    expect(before.keys() & USAGE, f"usage() has none of {', '.join(USAGE)}")
    _retrieve(_filled(client), _DOG)
    after = client.call("usage")
    for name in USAGE:
        if (total := after.get(name)) is not None:
            rises = isinstance(total, Real) and float(total) >= (before.get(name) or 0)
            expect(rises, f"{name} went from {before.get(name)!r} to {total!r}")


@MEMORY_SYSTEM.check("clear empties", needs="clear")
def _(client: AdapterClient) -> None:
    _filled(client).call("clear")
    expect_equal(_retrieve(client, _DOG), [], "after clear()")

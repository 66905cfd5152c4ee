"""The steps that test each behaviour, and `scenarios`, which generates them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Integral

from ... import schema
from ...errors import MemobenchError, suggest
from . import wording
from .steps import Ask, Forget, Remember, Reopen, Scenario, Scenarios, SearchFiles, Step
from .writer import ChatWriter, Fact, shared_words

# Systems pay for each store and chat, so checks share them. An interval needs several stores.
_CHECKS_IN_A_STORE = 5
_REPEATS = 20
_NOTE_BYTES = 440  # twenty of these overflow the default budget of 2,000 tokens
_CROWD = 50  # facts that fill the default `top_k`
_WRITERS = 4


def scenarios(behaviours: str | Iterable[str] | None = None, n: int = 20, seed: int = 0) -> Scenarios:
    """Return `n` checks of each behaviour, as generated chats, for `mb.evaluate` to run and score exactly.

    The behaviours are update, coexist, dates, repeats, languages, growth, concurrent, forget, erase,
    isolation and restart; the default is all of them. Another `seed` gives other words, names and dates.

    >>> scenarios(["forget", "restart"], n=10)
    Scenarios(behaviours=2, checks=20, stores=4, chats=24, seed=0)
    """
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise MemobenchError(f"n is the number of checks of each behaviour, 1 or more, not {n!r}")
    if not isinstance(seed, Integral):
        raise MemobenchError(f"seed must be a whole number, not {seed!r}")
    stores = []
    for behaviour in _chosen(behaviours):
        script, needs = _SCRIPTS[behaviour]
        ids = [f"{behaviour}-{number + 1}" for number in range(n)]
        for number, start in enumerate(range(0, n, _CHECKS_IN_A_STORE), 1):
            id, checks = f"{behaviour}/{number}", tuple(ids[start : start + _CHECKS_IN_A_STORE])
            steps = tuple(script(ChatWriter(f"{seed}/{id}"), checks))
            stores.append(Scenario(id, behaviour, checks, steps, needs))
    return Scenarios(tuple(stores), int(seed))


def _chosen(wanted: str | Iterable[str] | None) -> list[str]:
    if wanted is None:
        return [*schema.BEHAVIOURS]
    if not isinstance(wanted, Iterable) or not (names := [wanted] if isinstance(wanted, str) else [*wanted]):
        raise MemobenchError(f'behaviours must be a list of names, such as ["forget"], not {wanted!r}')
    for name in names:
        if name not in schema.BEHAVIOURS:
            raise MemobenchError(f'unknown behaviour "{name}"; {suggest(name, schema.BEHAVIOURS)}')
    return [name for name in schema.BEHAVIOURS if name in names]


def _recalls(writer: ChatWriter, checks: Sequence[str], facts: Iterable[Fact]) -> Iterator[Ask]:
    for check, fact in zip(checks, facts, strict=False):
        yield Ask(check, writer.question(fact), (fact.value,))


def _update(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    olds, news = zip(*(writer.changed_fact() for _ in checks), strict=True)
    yield Remember((writer.telling(olds),))
    yield from _recalls(writer, checks, olds)
    # The last chat is about something else, so that the latest chat alone is not enough.
    yield Remember((writer.telling(writer.shuffled(news)), *writer.hearsay(2)))
    for check, old, new in zip(checks, olds, news, strict=True):
        yield Ask(check, writer.question(new), (new.value,), outdated=old.value)


def _coexist(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    pairs = [
        writer.like_facts(thing, wording.ONE_OF_SEVERAL, wording.ANOTHER_OF_SEVERAL, wording.ALL_OF_SEVERAL)
        for thing in writer.random.sample(wording.SEVERAL, len(checks))
    ]
    for facts in zip(*pairs, strict=True):
        yield Remember((writer.telling(writer.shuffled(facts)),))
    for check, (first, second) in zip(checks, pairs, strict=True):
        yield Ask(check, writer.question(first), (first.value, second.value))


def _dates(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    facts = [writer.fact() for _ in checks]
    # No fact is in the first or the last chat, whose date a store might give to everything.
    chats = (*writer.hearsay(1), *(writer.telling([fact]) for fact in facts), *writer.hearsay(1))
    yield Remember(chats)
    for ask, chat in zip(_recalls(writer, checks, facts), chats[1:], strict=False):
        yield replace(ask, day=chat.time and chat.time.date())


def _repeats(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    things = writer.random.sample(wording.SEVERAL, len(checks))
    notes, facts = zip(*(_note_and_fact(writer, thing) for thing in things), strict=True)
    before = [writer.telling(notes) for _ in range(_REPEATS // 2)]
    once = writer.telling(facts)
    yield Remember((*before, once, *(writer.telling(notes) for _ in range(_REPEATS - len(before)))))
    for ask, note in zip(_recalls(writer, checks, facts), notes, strict=True):
        yield replace(ask, beside=(note.value,))


def _note_and_fact(writer: ChatWriter, thing: str) -> tuple[Fact, Fact]:
    """Return a long note and a short fact that answer one question. The note has more of its words."""
    while True:
        note, sentences = writer.random.choice(wording.NOTE_OPENINGS), writer.shuffled(wording.NOTE_SENTENCES)
        while len(note) < _NOTE_BYTES:
            note += f" {sentences.pop()}"
        statement = writer.random.choice(wording.ANOTHER_OF_SEVERAL)
        question = writer.random.choice(wording.ALL_OF_SEVERAL)
        if shared_words(note, question) > shared_words(statement, question):
            return writer.worded(note, question, thing), writer.worded(statement, question, thing)


def _languages(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    # English on both sides, so that a search that understands nothing does not return the facts by chance.
    chats, asked = writer.hearsay(_CROWD), []
    for language in writer.shuffled(wording.LANGUAGES.values())[: len(checks)]:
        facts = [
            writer.worded(writer.random.choice(language.openings) + statement, question)
            for statement, question in writer.random.sample(language.facts, 3)
        ]
        chats.append(writer.chat([(fact.statement, language.reply) for fact in facts], small_talk=False))
        asked.append(writer.random.choice(facts))
    yield Remember((*chats, *writer.hearsay(_CROWD)))
    yield from _recalls(writer, checks, asked)


def _growth(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    facts = [writer.fact() for _ in range(_CHECKS_IN_A_STORE)]  # a store is as large whatever `n` is
    yield Remember((*writer.hearsay(10 * len(facts)), writer.telling(facts)))
    yield from _recalls(writer, checks, facts)
    yield Remember(tuple(writer.hearsay(90 * len(facts))))
    yield from _recalls(writer, checks, facts)


def _concurrent(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    groups = {check: [writer.fact() for _ in range(_WRITERS)] for check in checks}
    for check, facts in groups.items():
        chats = [writer.telling([fact]) for fact in facts]
        # They share a time, so that they are in order whichever arrives first.
        together = tuple(replace(chat, time=chats[-1].time) for chat in chats)
        yield Remember(together, at_once=True, check=check)
    for check, facts in groups.items():
        yield from _recalls(writer, [check] * _WRITERS, facts)


def _forget(writer: ChatWriter, checks: Sequence[str], *, erase: bool = False) -> Iterator[Step]:
    gone, kept = ([writer.fact() for _ in checks] for _ in range(2))
    half = len(kept) // 2
    chats = [writer.telling([writer.fact(), *kept[:half]])]
    for fact in gone:  # the reply holds the value too, so all of the chat has to go
        echo = writer.random.choice(wording.ECHOES).format(value=fact.value)
        chats.append(writer.chat([(fact.statement, echo)]))
    # This one's id begins with a forgotten one's, and it is of the same day as another.
    last = writer.telling(kept[half:], id=f"{chats[1].id}0")
    yield Remember((*chats, replace(last, time=chats[-1].time and chats[-1].time + timedelta(minutes=20))))
    values = tuple((check, fact.value) for check, fact in zip(checks, gone, strict=True))

    def only_the_kept() -> Iterator[Step]:
        for check, forgotten, other in zip(checks, gone, kept, strict=True):
            yield Ask(check, writer.question(forgotten), absent=(forgotten.value,))
            yield Ask(check, writer.question(other), (other.value,), (forgotten.value,))

    if erase:
        yield SearchFiles(values, erased=False)
    yield from _recalls(writer, checks, gone)
    yield from (Forget(check, chat.id) for check, chat in zip(checks, chats[1:], strict=True))
    yield from only_the_kept()
    if erase:
        yield SearchFiles(values, erased=True)
    else:
        yield Remember(tuple(writer.hearsay(1)))  # a later write may rebuild an index or a summary
        yield from only_the_kept()
    yield Reopen(optional=True, errors_count=not erase)
    yield from [SearchFiles(values, erased=True)] if erase else only_the_kept()


def _erase(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    return _forget(writer, checks, erase=True)


def _isolation(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    # The system itself is a user too. One name begins with the other, which catches a match by prefix.
    name = f"{writer.others[0].lower()}_{writer.token}"
    users = (None, name, f"{name}_jr")
    speakers = (writer.speaker, *writer.others[:2])
    rivals = {check: writer.rival_facts(len(users)) for check in checks}
    private, common = [writer.fact() for _ in users], writer.fact()
    for place, user in enumerate(users):
        own = [common, private[place], *(facts[place] for facts in rivals.values())]
        yield Remember((writer.telling(writer.shuffled(own), speaker=speakers[place]),), user)

    asks = []
    for place, user in enumerate(users):
        for check, facts in rivals.items():
            theirs = tuple(fact.value for fact in facts if fact != facts[place])
            asks.append(Ask(check, writer.question(facts[place]), (facts[place].value,), theirs, user=user))
    yield from asks
    for place, user in enumerate(users):
        # What all have said must not be dropped as a duplicate, and a miss must not search the others.
        yield Ask(None, writer.question(common), (common.value,), user=user)
        for fact in private:
            own_value, other = ((fact.value,), ()) if fact == private[place] else ((), (fact.value,))
            yield Ask(None, writer.question(fact), own_value, other, user=user)
    yield Reopen(optional=True, errors_count=False)
    yield from (replace(ask, present=()) for ask in asks)  # what a restart loses is that behaviour's fault


def _restart(writer: ChatWriter, checks: Sequence[str]) -> Iterator[Step]:
    earlier, later = ([writer.fact() for _ in checks] for _ in range(2))
    yield Remember((*writer.hearsay(1), writer.telling(earlier)))
    yield Reopen()
    yield from _recalls(writer, checks, earlier)
    # A store that starts its ids or its file afresh overwrites the earlier facts now.
    yield Remember((*writer.hearsay(1), writer.telling(later)))
    yield Reopen()
    yield from _recalls(writer, checks, earlier)
    yield from _recalls(writer, checks, later)


_SCRIPTS: dict[str, tuple[Callable[[ChatWriter, Sequence[str]], Iterator[Step]], str | None]] = {
    "update": (_update, None),
    "coexist": (_coexist, None),
    "dates": (_dates, None),
    "repeats": (_repeats, None),
    "languages": (_languages, None),
    "growth": (_growth, None),
    "concurrent": (_concurrent, None),
    "forget": (_forget, "forget"),
    "erase": (_erase, "forget"),
    "isolation": (_isolation, "for_user"),
    "restart": (_restart, "reopen"),
}

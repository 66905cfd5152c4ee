"""LoCoMo and LongMemEval. Each is read once, as chats and questions, from which a corpus is derived."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from ...errors import MemobenchError
from ...protocols import Chat, Document, Turn
from ..chats import Conversations
from ..corpus import Corpus, Query
from .dates import DateReader, in_time_order
from .fields import as_category
from .problems import warn_of_evidence

Kind: TypeAlias = Literal["locomo", "longmemeval"]

LEVELS = ("session", "turn")
_TITLES = {"locomo": "LoCoMo", "longmemeval": "LongMemEval"}
_CATEGORIES = {"1": "multi-hop", "2": "temporal", "3": "open-domain", "4": "single-hop", "5": "adversarial"}
# Also reads the forms that LoCoMo's evidence really has: "D8:6; D9:17", "D:11:26" and "D30:05".
_CITATION = re.compile(r"D:?(\d+):(\d+)")
_BY_POSITION = re.compile(r"locomo_(\d{1,9})_qa(\d+)")
_ANSWER_HOLDS = "WRONG_CITATION"


@dataclass(frozen=True)
class _History:
    """One conversation under the file's own ids. Evidence is as cited, whether or not it exists."""

    name: str
    sessions: list[tuple[Any, Any, tuple[Turn, ...]]]  # its id and its date as written, and its turns
    questions: list[Query]
    asked_at: object = None


def kind_of(first: object) -> Kind | None:
    """Return the data set whose first entry this is."""
    if not isinstance(first, dict):
        return None
    if "qa" in first or isinstance(first.get("conversation"), dict):
        return "locomo"
    return "longmemeval" if any(str(key).startswith("haystack_") for key in first) else None


def as_conversations(name: str, kind: Kind, entries: Iterable[Any], where: object) -> Conversations:
    dates = DateReader()
    conversations, questions, unknown = {}, [], []
    for history in _histories(kind, entries, where, captions=True):
        if history.name in conversations:
            raise MemobenchError(f'{where}: the id "{history.name}" appears twice; give each its own')
        mark = "D" if kind == "locomo" else ""
        chats = in_time_order(Chat(f"{mark}{id}", dates.read(at), said) for id, at, said in history.sessions)
        turns = {turn.id: turn.id for chat in chats for turn in chat.turns}
        whole: dict[str, str] = {}
        if kind == "longmemeval":
            chats, whole, turns = _renamed(chats)
        conversations[history.name] = chats
        for query in history.questions:
            unknown += [(query.id, id) for id in query.evidence if id not in turns and id not in whole]
            in_turns, in_chats = ([ids[id] for id in query.evidence if id in ids] for ids in (turns, whole))
            if kind == "longmemeval":  # its turns are marked, not listed, so they follow the chats' order
                in_turns = [new for id, new in turns.items() if id in query.grades]
            category = _CATEGORIES.get(query.category or "", query.category)
            grades, time = dict.fromkeys(in_turns or in_chats, 1), dates.read(history.asked_at)
            questions.append(replace(query, grades=grades, category=category, time=time))
    dates.report(where)
    warn_of_evidence(where, unknown)
    return Conversations(name, conversations, questions, rules=kind)


def _renamed(chats: list[Chat]) -> tuple[list[Chat], dict[str, str], dict[str, str]]:
    """Return the chats under ids that do not tell which are evidence, and the new ids of chats and turns."""
    renamed = []
    chat_ids: dict[str, str] = {}
    turn_ids: dict[str, str] = {}
    for number, chat in enumerate(chats, 1):
        turns = tuple(replace(t, id=sys.intern(f"C{number}:{at}")) for at, t in enumerate(chat.turns, 1))
        renamed.append(Chat(f"C{number}", chat.time, turns))
        if chat_ids.setdefault(chat.id, f"C{number}") == f"C{number}":  # a history can hold one chat twice
            turn_ids.update((old.id, new.id) for old, new in zip(chat.turns, turns, strict=True))
    return renamed, chat_ids, turn_ids


def as_corpus(name: str, kind: Kind, entries: Iterable[Any], where: object, level: str | None) -> Corpus:
    """Return the questions that have evidence, and their conversations' turns or chats as documents."""
    if kind == "locomo" and level == "session":
        raise MemobenchError(f"{where}: LoCoMo is judged by turn; leave out level")
    documents: list[Document] = []
    queries = []
    for history in _histories(kind, entries, where, captions=False):
        stored = {one.id: one for one in _documents(history, kind, level)}
        asked = [
            Query(query.id, query.text, grades=grades, category=query.category, conversation=history.name)
            for query in history.questions
            if (grades := {id: 1 for cited in query.grades if (id := f"{history.name}/{cited}") in stored})
        ]
        documents += stored.values() if asked else []
        queries += asked
    if not queries:
        raise MemobenchError(f"{where}: no question has evidence to score against; use the published file")
    # LongMemEval's ids of chats say which are evidence.
    return Corpus(name, documents, queries, hidden=("id", "session") if kind == "longmemeval" else ())


def _documents(history: _History, kind: Kind, level: str | None) -> Iterator[Document]:
    for session, date, turns in history.sessions:
        lines = [f"{turn.speaker}: {turn.text}" for turn in turns]
        metadata = {"session": session, "date": date}
        if kind == "longmemeval" and level != "turn":
            yield Document(f"{history.name}/{session}", "\n".join(lines), metadata=metadata)
            continue
        for turn, line in zip(turns, lines, strict=True):
            speaker = {"speaker": turn.speaker} if kind == "locomo" else {}
            yield Document(f"{history.name}/{turn.id}", line, metadata=speaker | metadata)


def _histories(kind: Kind, entries: Iterable[Any], where: object, *, captions: bool) -> Iterator[_History]:
    for position, entry in enumerate(entries):
        try:
            history = _locomo(entry, position, captions) if kind == "locomo" else _longmemeval(entry)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise not_in_format(f"{where}, entry {position + 1}", _TITLES[kind], error) from error
        yield history


def not_in_format(place: str, title: str, error: Exception) -> MemobenchError:
    problem = f"it lacks {error}" if isinstance(error, KeyError) else error
    return MemobenchError(f"{place}: not in {title}'s format ({problem}); download the file again")


def text_of(turn: Any, key: str) -> str:
    if not isinstance(text := turn[key], str):
        raise ValueError(f'the "{key}" of a turn is {text!r:.40}')
    return text


def _locomo(entry: Any, position: int, captions: bool) -> _History:
    def turn(given: Any) -> Turn:
        image = f" [image: {given['blip_caption']}]" if captions and given.get("blip_caption") else ""
        # Both speakers are people. A system that keeps only what the user says would lose an "assistant".
        return Turn(str(given["dia_id"]), str(given["speaker"]), "user", text_of(given, "text") + image)

    name, fields = str(entry.get("sample_id", position)).replace("/", "_"), entry["conversation"]
    sessions = [
        (at, fields.get(f"session_{at}_date_time", ""), tuple(map(turn, fields[f"session_{at}"])))
        for at in sorted(int(key.partition("_")[2]) for key in fields if re.fullmatch(r"session_\d+", key))
    ]
    questions = []
    for number, asked in enumerate(entry["qa"]):
        given, ids = asked.get("evidence") or [], []
        for cited in map(str, given if isinstance(given, list) else [given]):
            ids += [f"D{int(chat)}:{int(turn)}" for chat, turn in _CITATION.findall(cited)] or [cited]
        category = as_category(asked.get("category"))
        questions.append(_query(name, number, asked, ids, category, category not in ("5", "adversarial")))
    return _History(name, sessions, questions)


def _longmemeval(entry: Any) -> _History:
    name, sessions = str(entry["question_id"]).replace("/", "_"), []
    cited = [str(session) for session in entry.get("answer_session_ids", [])]
    parts = (entry[f"haystack_{part}"] for part in ("session_ids", "dates", "sessions"))
    for session, date, said in zip(*parts, strict=True):
        turns = tuple(
            Turn(f"{session}:{at}", role := sys.intern(turn["role"]), role, text_of(turn, "content"))
            for at, turn in enumerate(said)
        )
        cited += [turn.id for turn, given in zip(turns, said, strict=True) if given.get("has_answer")]
        sessions.append((session, date, turns))
    answerable = not name.endswith("_abs")  # the authors leave the others out of retrieval scores
    question = _query(name, 0, entry, cited if answerable else [], entry.get("question_type"), answerable)
    return _History(name, sessions, [question], entry.get("question_date"))


def _query(name: str, number: int, asked: Any, ids: list[str], category: Any, answerable: bool) -> Query:
    return Query(
        f"{name}/{number}",
        str(asked["question"]),
        grades=dict.fromkeys(ids, 1),
        category=category,
        conversation=name,
        answer=None if asked.get("answer") is None else str(asked["answer"]),
        answerable=answerable,
    )


def with_errata(data: Conversations, errata: Iterable[Any], where: object) -> Conversations:
    """Return `data` with `doubted` set. An erratum is a question's id, or has one as `question_id`."""
    by_id = {question.id: question for question in data.questions}
    names = list(data.conversations)
    doubted = set()
    for number, erratum in enumerate(errata, 1):
        fields = erratum if isinstance(erratum, dict) else {"question_id": erratum}
        id = given = str(fields.get("question_id", fields.get("id")))
        if (match := _BY_POSITION.fullmatch(id)) and int(match[1]) < len(names):
            id = f"{names[int(match[1])]}/{match[2]}"
        question = by_id.get(id) or by_id.get(f"{id}/0")
        if not question or str(fields.get("question", question.text)).split() != question.text.split():
            raise MemobenchError(
                f'{where}, entry {number}: "{given}" is not that question in {data.name}; '
                "pass the errata with the whole file that they were written for, and select afterwards"
            )
        if fields.get("error_type") != _ANSWER_HOLDS:
            doubted.add(question.id)
    return replace(data, questions=[replace(q, doubted=q.id in doubted) for q in data.questions])

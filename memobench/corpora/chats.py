"""LoCoMo and LongMemEval: chat histories, where each conversation or question has its own corpus."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import MemobenchError
from ..protocols import Document
from .corpus import Corpus, Query
from .files import File
from .judged import as_category

LEVELS = ("session", "turn")
# Also reads the forms that LoCoMo's evidence really has: "D8:6; D9:17", "D:11:26" and "D30:05".
_EVIDENCE = re.compile(r"D:?(\d+):(\d+)")
_Part = tuple[list[Document], list[Query]]


def from_chats(name: str, data: Any, file: File, level: str | None) -> Corpus:
    entries = data if isinstance(data, list) else [data]
    first = entries[0] if entries and isinstance(entries[0], dict) else {}
    read: Callable[[Any, int], _Part]
    if "qa" in first or "conversation" in first:
        if level == "session":
            raise MemobenchError(f"{file}: LoCoMo is judged by turn; leave out level")
        kind, read = "LoCoMo", _locomo
    elif "haystack_sessions" in first or "question_id" in first:
        kind, read = "LongMemEval", partial(_longmemeval, by_turn=level == "turn")
    else:
        raise MemobenchError(
            f"{file}: this JSON is neither LoCoMo nor LongMemEval; pass a BEIR corpus's folder, or give "
            "your own files as documents=, queries= and qrels="
        )
    documents, queries = [], []
    for position, entry in enumerate(entries):
        try:
            stored, asked = read(entry, position)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise MemobenchError(
                f"{file}, entry {position + 1}: not in {kind}'s format ({problem}); download the file again"
            ) from error
        if asked:
            documents += stored
            queries += asked
    if not queries:
        raise MemobenchError(f"{file}: no question has evidence to score against; use the published file")
    return Corpus(name, documents, queries)


def _part_name(value: object) -> str:
    return str(value).replace("/", "_")


def _line(turn: Any, who: str, what: str) -> str:
    if not isinstance(turn[what], str):
        raise ValueError(f'the "{what}" of a turn is {turn[what]!r:.40}')
    return f"{turn[who]}: {turn[what]}"


def _locomo(entry: Any, position: int) -> _Part:
    name, chat = _part_name(entry.get("sample_id", position)), entry["conversation"]
    sessions = sorted(int(match[1]) for key in chat if (match := re.fullmatch(r"session_(\d+)", key)))
    documents = [
        Document(
            f"{name}/{turn['dia_id']}",
            _line(turn, "speaker", "text"),
            metadata={
                "speaker": turn["speaker"],
                "session": session,
                "date": chat.get(f"session_{session}_date_time", ""),
            },
        )
        for session in sessions
        for turn in chat[f"session_{session}"]
    ]
    known = {document.id for document in documents}
    queries = []
    for number, question in enumerate(entry["qa"]):
        cited = _EVIDENCE.findall(str(question["evidence"]))
        ids = (f"{name}/D{int(session)}:{int(turn)}" for session, turn in cited)
        if grades := {id: 1 for id in ids if id in known}:
            category = as_category(question.get("category"))
            text = str(question["question"])
            queries.append(
                Query(f"{name}/{number}", text, grades=grades, category=category, conversation=name)
            )
    return documents, queries


def _longmemeval(entry: Any, position: int, *, by_turn: bool) -> _Part:
    name = _part_name(entry["question_id"])
    if name.endswith("_abs"):  # an abstention question, which the authors leave out of retrieval scores
        return [], []
    documents, grades = {}, {}
    haystack = (entry[f"haystack_{part}"] for part in ("session_ids", "dates", "sessions"))
    for session, date, turns in zip(*haystack, strict=True):
        lines = [_line(turn, "role", "content") for turn in turns]
        if by_turn:
            pieces = [
                (f"{name}/{session}:{number}", line, turn.get("has_answer"))
                for number, (line, turn) in enumerate(zip(lines, turns, strict=True))
            ]
        else:
            pieces = [(f"{name}/{session}", "\n".join(lines), session in entry["answer_session_ids"])]
        for id, text, relevant in pieces:
            # A haystack can hold one chat twice; it is stored once.
            documents[id] = Document(id, text, metadata={"session": session, "date": date})
            if relevant:
                grades[id] = 1
    query = Query(
        f"{name}/0",
        str(entry["question"]),
        grades=grades,
        category=entry.get("question_type"),
        conversation=name,
    )
    return list(documents.values()), [query] if grades else []

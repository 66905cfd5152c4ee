"""Queries and golden sets: questions that may carry an answer and the ids of what is relevant."""

import ast
import json
import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ... import schema
from ...errors import MemobenchError, suggest
from ...protocols import Chat
from ..corpus import Query
from . import langsmith, notes
from .answers import gold_answers, gold_column
from .chat_logs import begun_as
from .dates import DateReader
from .fields import (
    TableKind,
    as_category,
    as_embedding,
    as_grade,
    as_id,
    as_text,
    is_blank,
    is_list,
    is_nested,
    optional_id,
)
from .records import fields_of, given_rows, open_records

FORMAT_FIELD, FORMAT = "memobench_format", "questions-v1"
# In a generated CSV file, an apostrophe keeps a spreadsheet from running a cell as a formula.
GUARD = "'"


@dataclass(frozen=True)
class QueryTable:
    where: str
    queries: dict[str, Query]
    labels: str | None


class EvidenceIndex:
    """The ids in each conversation, which a question's evidence may name in a few ways."""

    def __init__(self, ids: Mapping[str, Iterable[str]]) -> None:
        self._conversations = dict.fromkeys(ids)
        self._later_days: dict[tuple[str, str], list[str]] = {}
        self._ids: dict[str, dict[str, str]] = {}  # a name, to its conversations, to the id there
        for conversation, its in ids.items():
            for id in its:
                self._ids.setdefault(id, {})[conversation] = id
                if id.lower().endswith(notes.SUFFIXES):  # a note may be cited without its suffix
                    self._ids.setdefault(id.rpartition(".")[0], {}).setdefault(conversation, id)

    @classmethod
    def of_chats(cls, conversations: Mapping[str, Sequence[Chat]]) -> "EvidenceIndex":
        index = cls(
            {
                name: [id for chat in chats for id in (chat.id, *(turn.id for turn in chat.turns))]
                for name, chats in conversations.items()
            }
        )
        for name, chats in conversations.items():
            for chat in chats:
                if (first := begun_as(chat)) != chat.id:
                    index._later_days.setdefault((name, first), []).append(chat.id)
        return index

    def with_later_days(self, id: str, conversation: str) -> list[str]:
        """Return `id`, and if it is a chat that was taken up again, the ids of its later days."""
        return [id, *self._later_days.get((conversation, id), ())]

    def __contains__(self, name: object) -> bool:
        return name in self._ids

    def find(self, name: str, conversation: str) -> str | None:
        """Return the id that `name` means in `conversation`. It may start with "<conversation>/"."""
        for one in (name, name.removeprefix(f"{conversation}/")):
            if id := self._ids.get(one, {}).get(conversation):
                return id
        return None

    def placed(self, query: Query, where: object) -> Query:
        """Return `query` with its conversation: its own, the only one, or the one that holds its evidence."""
        if query.conversation is not None:
            if query.conversation not in self._conversations:
                raise MemobenchError(
                    f'{where}: question "{query.id}" is asked of the unknown conversation '
                    f'"{query.conversation}"; {suggest(query.conversation, self._conversations)}'
                )
            return query
        homes = self._conversations
        if len(homes) > 1:
            homes = {name: None for id in query.evidence for name in self._ids.get(id, ())}
        if len(homes) != 1:
            raise MemobenchError(
                f'{where}: question "{query.id}" could be asked of any of {len(self._conversations):,} '
                'conversations; give it a "conversation"'
            )
        return replace(query, conversation=next(iter(homes)))


def read_queries(
    source: Any,
    spec: TableKind,
    known: Container[str],
    conversations: Collection[str],
    *,
    judged: bool = True,
) -> QueryTable:
    """Return the queries by id; with `judged`, also their relevant ids, which `known` helps to split."""
    records = open_records(source, spec)
    given = [(place, _unguarded(row, place)) for place, row in given_rows(records, spec)]
    if not given:
        raise MemobenchError(f"{records.where}: has no queries; check the file or the selection")
    given = langsmith.flattened(given, spec)
    gold = gold_column(given, spec)
    rows = [(place, fields_of(row, spec, place) | {"answer": row.get(gold)}) for place, row in given]
    dates = DateReader(row.get("time") for _, row in rows)
    taken = {str(row.get("id")) for _, row in rows}
    queries: dict[str, Query] = {}
    for number, (place, row) in enumerate(rows, 1):
        if is_blank(id := row.get("id")):
            id = f"q{number}"
            while id in taken:
                id += "+"
        # The rest of a query's metadata is dropped: in SciFact it names the answer.
        metadata = row.get("metadata")
        category = row.get("category", metadata.get("category") if isinstance(metadata, dict) else None)
        conversation, user = (
            None if is_nested(row.get(name)) else optional_id(row.get(name), place)
            for name in ("conversation", "user_id")
        )
        if len(conversations) > 1 and conversation not in conversations and user in conversations:
            conversation = user
        answers = gold_answers(row["answer"], place, gold)
        if answers:
            answers = list(dict.fromkeys(answers + gold_answers(row.get("alternatives"), place)))
        query = Query(
            as_id(id, place),
            as_text(row["text"], place),
            grades=_grades(row.get("relevant"), known, place) if judged else {},
            embedding=as_embedding(row.get("embedding"), place),
            category=as_category(category),
            conversation=conversation,
            answer=next(iter(answers), None),
            alternatives=tuple(answers[1:]),
            time=dates.read(row.get("time")),
            answerable=_truth(row, "answerable", place) is not False
            and not _truth(row, "unanswerable", place),
        )
        queries[query.id] = _merged(queries[query.id], query, place) if query.id in queries else query
    dates.report(records.where)
    by_model = any(str(row.get("labels")).lower() == schema.MODEL_LABELLED for _, row in rows)
    return QueryTable(records.where, queries, schema.MODEL_LABELLED if by_model else None)


def _unguarded(row: dict[Any, Any], place: str) -> dict[Any, Any]:
    if is_blank(version := row.get(FORMAT_FIELD)):
        return row
    if str(version).lower() != FORMAT:
        raise MemobenchError(f'{place}: the format "{version}" is unknown to this release; upgrade memobench')
    return {k: re.sub(rf"^{GUARD}(?=[=+\-@])", "", v) if isinstance(v, str) else v for k, v in row.items()}


def _merged(earlier: Query, query: Query, place: str) -> Query:
    """Return the question of a golden set that has a row for each relevant id."""
    if (earlier.text, earlier.conversation) != (query.text, query.conversation):
        raise MemobenchError(
            f'{place}: the id "{query.id}" already has another text or conversation; give each its own id'
        )
    if len({(one.answer, *one.alternatives) for one in (earlier, query) if one.answer}) > 1:
        raise MemobenchError(
            f'{place}: the id "{query.id}" already has another answer; keep one, or write both as a list '
            'such as ["Graz", "Gratz"]'
        )
    answered = earlier if earlier.answer else query
    grades = {**earlier.grades, **query.grades}
    return replace(earlier, grades=grades, answer=answered.answer, alternatives=answered.alternatives)


def _truth(row: Mapping[Any, Any], column: str, place: str) -> bool | None:
    if is_blank(value := row.get(column)):
        return None
    from ...files.cells import TRUTHS  # here, as it loads pandas

    words = {**TRUTHS, "answerable": column == "answerable", "unanswerable": column != "answerable"}
    if (truth := words.get(str(value).strip().lower())) is None:
        raise MemobenchError(f'{place}: "{column}" is "{value}", which is neither true nor false; write one')
    return truth


def _grades(value: Any, known: Container[str], place: str) -> dict[str, int]:
    """Return the grades in a dict, a list of ids, or a cell that holds either."""
    if isinstance(value, str):
        value = _from_cell(value.strip(), known)
    if isinstance(value, Mapping):
        return {as_id(id, place): as_grade(grade, place) for id, grade in value.items()}
    ids = (id.get("id") if isinstance(id, dict) else id for id in (value if is_list(value) else [value]))
    return {as_id(id, place): 1 for id in ids if not is_blank(id)}


def _from_cell(cell: str, known: Container[str]) -> Any:
    if cell in known:
        return [cell]
    if cell.startswith(("[", "{")):
        # JSON, or a list as pandas writes one. Neither parser runs code.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    ids: list[str] = []
    for part in re.split(r"[,;|\n]", cell.strip("[]")):
        id = part.strip()
        words = id.split()
        ids += words if id not in known and all(word in known for word in words) else [id]
    return ids

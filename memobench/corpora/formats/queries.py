"""Queries and golden sets: questions that may carry an answer and the ids of what is relevant."""

import ast
import json
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ... import schema
from ...errors import MemobenchError, suggest
from ...protocols import Chat
from ..corpus import Query
from . import notes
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
    optional_id,
)
from .records import open_records, read_rows

FORMAT_FIELD, FORMAT = "memobench_format", "questions-v1"
# In a generated CSV file, an apostrophe keeps a spreadsheet from running a cell as a formula.
GUARD = "'"

_UNTRUE = ("false", "f", "no", "n", "0", "0.0")


@dataclass(frozen=True)
class QueryTable:
    where: str
    queries: dict[str, Query]
    labels: str | None


class EvidenceIndex:
    """The ids in each conversation, which a question's evidence may name in a few ways."""

    def __init__(self, ids: Mapping[str, Iterable[str]]) -> None:
        self._conversations = dict.fromkeys(ids)
        self._ids: dict[str, dict[str, str]] = {}  # a name, to its conversations, to the id there
        for conversation, its in ids.items():
            for id in its:
                self._ids.setdefault(id, {})[conversation] = id
                if id.lower().endswith(notes.SUFFIXES):  # a note may be cited without its suffix
                    self._ids.setdefault(id.rpartition(".")[0], {}).setdefault(conversation, id)

    @classmethod
    def of_chats(cls, conversations: Mapping[str, Sequence[Chat]]) -> "EvidenceIndex":
        return cls(
            {
                name: [id for chat in chats for id in (chat.id, *(turn.id for turn in chat.turns))]
                for name, chats in conversations.items()
            }
        )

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
    source: Any, spec: TableKind, known: Container[str] = (), *, judged: bool = True
) -> QueryTable:
    """Return the queries by id; with `judged`, also their relevant ids, which `known` helps to split."""
    records = open_records(source, spec)
    rows = [(place, _unguarded(row, place)) for place, row in read_rows(records, spec)]
    if not rows:
        raise MemobenchError(f"{records.where}: has no queries; check the file or the selection")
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
        conversation = row.get("conversation")
        query = Query(
            as_id(id, place),
            as_text(row["text"], place),
            grades=_grades(row.get("relevant"), known, place) if judged else {},
            embedding=as_embedding(row.get("embedding"), place),
            category=as_category(category),
            conversation=None if is_list(conversation) else optional_id(conversation, place),
            answer=_answer(row.get("answer")),
            time=dates.read(row.get("time")),
            answerable=str(row.get("answerable")).strip().lower() not in _UNTRUE,
        )
        earlier = queries.setdefault(query.id, query)
        if (earlier.text, earlier.conversation) != (query.text, query.conversation):
            raise MemobenchError(
                f'{place}: the id "{query.id}" already has another text or conversation; give each its own id'
            )
        if earlier is not query:  # a golden set with a row for each relevant id
            queries[query.id] = replace(earlier, grades={**earlier.grades, **query.grades})
    dates.report(records.where)
    by_model = any(str(row.get("labels")).lower() == schema.MODEL_LABELLED for _, row in rows)
    return QueryTable(records.where, queries, schema.MODEL_LABELLED if by_model else None)


def _unguarded(row: dict[Any, Any], place: str) -> dict[Any, Any]:
    if is_blank(version := row.get(FORMAT_FIELD)):
        return row
    if str(version).lower() != FORMAT:
        raise MemobenchError(f'{place}: the format "{version}" is unknown to this release; upgrade memobench')
    return {k: re.sub(rf"^{GUARD}(?=[=+\-@])", "", v) if isinstance(v, str) else v for k, v in row.items()}


def _answer(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = ", ".join(map(str, value)) if is_list(value) else value
    return None if is_blank(text) else str(text).strip()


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

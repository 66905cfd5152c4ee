"""The fields of each kind of table, the names that people give them, and the reading of one value."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ...errors import MemobenchError, suggest


@dataclass(frozen=True, eq=False)
class TableKind:
    what: str
    names: Mapping[str, tuple[str, ...]]  # a field to its usual names, folded, the likeliest first
    required: tuple[str, ...]
    headerless: Mapping[int, tuple[str, ...]] = field(
        default_factory=dict
    )  # a line's fields, by their number
    seen: set[str] | None = None  # collects the folded names that it meets
    given: Mapping[str, str] = field(default_factory=dict)  # the fields that `columns=` names, to that name

    def field_names(self, columns: Iterable[Any]) -> tuple[Any, ...]:
        """Return `columns`, with those that it knows under its own names."""
        return _field_names(tuple(columns), self)

    def fields(self, row: Mapping[Any, Any]) -> dict[Any, Any]:
        return dict(zip(self.field_names(row), row.values(), strict=True))

    def fits(self, columns: Iterable[Any]) -> bool:
        return set(self.required) <= set(self.field_names(columns))


_DOCUMENT_ID = ("docid", "documentid", "corpusid", "docno", "pid", "memoryid")
_QUERY_ID = ("queryid", "qid", "questionid", "topicid")
_TEXT = ("text", "contents", "content", "body", "document", "memory")
_SHARED = {"embedding": ("embedding", "vector"), "metadata": ("metadata",)}
CONVERSATION = ("conversation", "conversationid")
USER_ID = ("userid", "useruuid", "customerid", "accountid", "ownerid", "account")
TIME = ("time", "timestamp", "date", "datetime", "createdat", "createtime", "sentat")
_SENT = ("created", "ts", "sent", "datecreated", "timecreated", "createdtime", "sessiondate", "chatdate")

# A document's other columns become its metadata, which the checksum covers: a new name here would change it.
DOCUMENTS = TableKind(
    "documents",
    {"id": ("id", *_DOCUMENT_ID), "text": _TEXT, "title": ("title",), **_SHARED},
    ("id", "text"),
    {2: ("id", "text")},
)
QUERIES = TableKind(
    "queries",
    {
        "id": ("id", *_QUERY_ID),
        "text": ("query", "question", "text", "userinput", "input"),
        "category": ("category",),
        "conversation": CONVERSATION,
        "user_id": (*USER_ID, "user", "username"),
        # These serve `columns=`. Which column holds the gold answer is decided in answers.py.
        "answer": (
            *("groundtruth", "expectedanswer", "expectedoutput", "goldanswer", "referenceanswer"),
            *("reference", "answer", "expected"),
        ),
        "alternatives": ("alternatives", "alternativeanswers", "aliases", "answeraliases"),
        "relevant": (
            *("relevant", "relevantids", "relevantid", "relevantdocs", "relevantdocids", "relevantdocuments"),
            *("evidence", "evidenceids", "expectedids", "goldids", "referencecontextids", "docids"),
        ),
        "time": (*TIME, "questiondate"),
        "answerable": ("answerable", "isanswerable"),
        "unanswerable": ("unanswerable", "isunanswerable", "isimpossible"),
        "labels": ("labels",),
        **_SHARED,
    },
    ("text",),
    {2: ("id", "text")},
)
JUDGEMENTS = TableKind(
    "judgements",
    {
        "query_id": (*_QUERY_ID, "query", "topic"),
        "doc_id": (*_DOCUMENT_ID, "document", "doc"),
        "grade": ("grade", "score", "relevance", "rel", "label", "judgement", "judgment"),
    },
    ("query_id", "doc_id"),
    {3: ("query_id", "doc_id", "grade"), 4: ("query_id", "iteration", "doc_id", "grade")},
)
MESSAGES = TableKind(
    "messages",
    {
        "id": ("id", "messageid", "turnid", "uuid"),
        "text": ("text", "content", "message", "value", "body", "utterance", "parts"),
        "role": ("role", "from", "sender"),
        "speaker": ("speaker", "author", "name"),
        "type": ("messagetype", "type"),
        "user_id": USER_ID,
        "user": ("user", "username"),
        "time": (*TIME, *_SENT),
        "chat": ("chat", "chatid", "session", "sessionid", "threadid"),
        "messages": ("messages", "chatmessages", "turns", "chats", "sessions", "conversations", "history"),
        "conversation": CONVERSATION,
        "questions": ("questions", "queries"),
    },
    ("text",),
)
_SPECS = (DOCUMENTS, QUERIES, JUDGEMENTS, MESSAGES)
_METADATA = {"conversation": CONVERSATION, "time": TIME}  # what a document's metadata may say


class ColumnNames:
    """The user's `columns=`, from their names to ours, applied to every table of one call."""

    def __init__(self, columns: Mapping[str, str] | None = None) -> None:
        if not isinstance(columns, Mapping | None):
            raise MemobenchError('columns must be a dict of your names to ours, such as {"note": "text"}')
        self._pairs = [_ours_last(str(key), str(value)) for key, value in (columns or {}).items()]
        self._seen: set[str] = set()
        self.documents, self.queries, self.judgements, self.messages = map(self._applied, _SPECS)

    def _applied(self, spec: TableKind) -> TableKind:
        if not self._pairs:
            return spec
        names, given = dict(spec.names), {}
        for theirs, ours in self._pairs:
            known = {**spec.names, **(_METADATA if spec is DOCUMENTS else {})}
            if name := next((n for n, usual in known.items() if n == ours or fold(ours) in usual), None):
                names = {n: tuple(one for one in usual if one != fold(theirs)) for n, usual in names.items()}
                names[name] = (fold(theirs), *names.get(name, ()))
                given[name] = fold(theirs)
        return replace(spec, names=names, seen=self._seen, given=given)

    def check_used(self) -> None:
        for theirs, _ in self._pairs:
            if fold(theirs) not in self._seen:
                raise MemobenchError(f'columns: no table has "{theirs}"; {suggest(fold(theirs), self._seen)}')


def _ours_last(key: str, value: str) -> tuple[str, str]:
    """Return (their name, our name). A pair that makes sense only the other way round is turned."""
    fields = [name for spec in _SPECS for name in spec.names]
    usual = {name for spec in _SPECS for names in spec.names.values() for name in names}
    # A column of the user's is far likelier to bear one of these names than to be mapped to it.
    for known in ({*map(fold, fields)} - {"type", "user", "userid"}, usual):
        if fold(value) in known:
            return key, value
        if fold(key) in known:
            return value, key
    raise MemobenchError(f'columns: "{value}" is not a field; {suggest(value, fields)}')


def fold(name: object) -> str:
    return _folded(str(name))


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


@lru_cache(maxsize=256)
def _field_names(columns: tuple[Any, ...], spec: TableKind) -> tuple[Any, ...]:
    folded = [fold(column) for column in columns]
    if spec.seen is not None:
        spec.seen.update(folded)
    chosen = {name: next((one for one in usual if one in folded), None) for name, usual in spec.names.items()}
    # A column that has a field's name, but lost that field to another, must not overwrite it.
    names = [f"{c}_" if chosen.get(c) not in (None, fold(c)) else c for c in columns]
    for name, found in chosen.items():
        if found is not None:
            names[folded.index(found)] = name
    return tuple(names)


def named(fields: Mapping[Any, Any], usual: Iterable[str]) -> Any:
    """Return the value under the first of the `usual` names, in any letter case, or None."""
    folded = {fold(name): value for name, value in fields.items()}
    return next((folded[name] for name in usual if not is_blank(folded.get(name))), None)


def listed(names: Iterable[object], joint: str = " and ") -> str:
    return joint.join(f'"{name}"' for name in names)


def is_blank(value: object) -> bool:
    """Tell a gap: None, spaces, or what pandas puts in their place."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_id(value: object, place: str) -> str:
    if isinstance(value, float) and value.is_integer():  # what a gap makes of a column of whole numbers
        value = int(value)
    if is_blank(value) or isinstance(value, list | dict):
        raise MemobenchError(f"{place}: an id is missing; fill it in or drop the row")
    return str(value).strip()


def optional_id(value: object, place: str) -> str | None:
    return None if is_blank(value) else as_id(value, place)


def as_category(value: object) -> str | None:
    return None if is_blank(value) else str(value).strip().removesuffix(".0")


def as_grade(value: Any, place: str) -> int:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or not number.is_integer():
        raise MemobenchError(f"{place}: the grade {value!r} is not a whole number; use 0, 1, 2 and so on")
    return int(number)


def as_text(value: object, place: str) -> str:
    if isinstance(value, list | dict):
        raise MemobenchError(f"{place}: expected text, got a {type(value).__name__}; join it into one text")
    return value if isinstance(value, str) else "" if is_blank(value) else str(value)


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0


def is_nested(value: object) -> bool:
    return is_list(value) or isinstance(value, Mapping)


def from_json_cell(value: Any, kind: type, name: str, place: str) -> Any:
    """Return a list or dict, which a CSV cell holds as JSON."""
    if is_blank(value):
        return None
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        value = None
    if not (is_list(value) if kind is list else isinstance(value, kind)):
        raise MemobenchError(f'{place}: "{name}" must be a JSON {kind.__name__}; correct or drop that field')
    return value


def as_embedding(value: object, place: str) -> Any:
    if (values := from_json_cell(value, list, "embedding", place)) is None:
        return None
    import numpy as np

    try:
        return np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise MemobenchError(f'{place}: "embedding" must be a list of numbers; correct it') from error

"""The gold answers of a sheet of questions: which column holds them, and what one cell says."""

import ast
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from ...errors import MemobenchError
from .fields import TableKind, fold, is_blank, is_list, is_nested, listed
from .messages import ASSISTANT, USER, label_of, role_of, seen_text, unwrapped
from .records import Row

_RIGHT = "gold|golden|groundtruth|gt|expected|reference|ref|ideal|true|target|canonical|desired"
_REPLY = "(?:answer|output|response|reply|completion)s?"
# Names that say "this is the right one", and names that may also stand for a system's answer or a source.
_CERTAIN = re.compile(
    rf"(?:{_RIGHT}|correct|right|accepted|acceptable){_REPLY}(?:text)?|{_REPLY}(?:{_RIGHT})|groundtruths?"
)
_POSSIBLE = re.compile(
    r"answers?\d?|expected\d?|references?|targets?|ideal|gold|golden|truth|gt|answerkey|solution"
    r"|(?:gold|golden|groundtruth|expected|true|correct)(?:label|text|value|result|standard|solution)"
    r"|(?:gold|groundtruth|expected|correct|reference|ideal)\w*answer(?!\w*(?:ids?|type|score|start|format)$)\w*"
    r"|(?:human|best|verified|annotated|real|official|corrected)(?:answer|response)s?"
)
_INSIDE = ("text", "value", "output", "response", "content", "result", "messages")
_GAPS = ("nan", "null", "n/a", "<na>", "#n/a", "#ref!", "#value!", "#name?")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:(?:{_QUOTED})[\s,]*+)*+\]")
_ASSERTION = re.compile(r"([a-z][a-z-]*)(?:\([\d.]+\))?:(?!//)(.*)|is-[a-z]+", re.DOTALL)
_ASSERTS_ANSWER = ("equals", "contains", "icontains", "similar", "factuality")
_NAME_IT = 'say which with columns={{"{}": "answer"}}'


def gold_column(rows: Sequence[Row], spec: TableKind) -> Any:
    """Return the column that holds the gold answers, or None. Two that could be it are refused."""
    columns = list(dict.fromkeys(column for _, row in rows for column in row))
    if "answer" in spec.given:
        return next((column for column in columns if fold(column) == spec.given["answer"]), None)
    others = spec.names.keys() - {"answer"}
    free = [one for one, name in zip(columns, spec.field_names(columns), strict=True) if name not in others]
    return _gold_among(free, rows, _NAME_IT)


def _gold_among(columns: Iterable[Any], rows: Sequence[Row], remedy: str) -> Any:
    ranked = [(rank, column) for column in columns if (rank := gold_rank(column))]
    found = [column for rank, column in ranked if rank == max(rank for rank, _ in ranked)]
    filled = [column for column in found if any(not is_blank(row.get(column)) for _, row in rows)]
    for place, row in rows if len(filled) > 1 else ():
        first, *rest = (gold_answers(row.get(column), place) for column in filled)
        if any(other != first for other in rest):
            raise MemobenchError(
                f"{place}: {listed(filled)} could each be the gold answer; {remedy.format(filled[-1])}"
            )
    return next(iter(filled or found), None)


@lru_cache(maxsize=256)
def gold_rank(column: object) -> int:
    """Return 2 if a name says that it holds the right answer, 1 if it may, and else 0."""
    return 2 if _CERTAIN.fullmatch(fold(column)) else int(bool(_POSSIBLE.fullmatch(fold(column))))


def gold_answers(value: Any, place: str, column: object = None, depth: int = 0) -> list[str]:
    """Return the answers in a cell: none, one, or a list of alternatives. A comma never parts two."""
    if isinstance(value, str):
        value = _from_cell(value.strip(), place, column)
    if is_nested(value) and depth > 4:
        raise MemobenchError(f"{place}: the answer is nested too deeply; write it as text")
    if isinstance(value, Mapping):
        keys = [key for key in value if not is_blank(value[key])]
        key = answer_key(keys, [(place, value)], "write the answer as text")
        inner = said_by(ASSISTANT, value[key], place) if keys else None
        return gold_answers([inner, value.get("aliases")], place, depth=depth + 1)
    if is_list(value):
        return list(
            dict.fromkeys(one for part in value for one in gold_answers(part, place, depth=depth + 1))
        )
    if is_blank(value):
        return []
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return [str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)]


def answer_key(keys: list[Any], rows: Sequence[Row], remedy: str = _NAME_IT) -> Any:
    """Return the key under which an object holds its answer."""
    if len(keys) < 2:
        return next(iter(keys), None)
    if (key := _gold_among(keys, rows, remedy)) is not None:
        return key
    if len(usual := [key for key in keys if fold(key) in _INSIDE]) == 1:
        return usual[0]
    raise MemobenchError(
        f"{rows[0][0]}: {listed(keys[:12])} could each be the gold answer; {remedy.format(keys[0])}"
    )


def _from_cell(cell: str, place: str, column: object) -> Any:
    if cell.lower() in _GAPS:
        return None
    if str(column).startswith("__expected") and (match := _ASSERTION.fullmatch(cell)):  # promptfoo's
        if match[1] not in _ASSERTS_ANSWER:
            raise MemobenchError(
                f'{place}: "{cell[:40]}" is a check, not an answer; write the expected answer'
            )
        return match[2].strip()
    if _LIST_OF_TEXTS.fullmatch(cell):  # as JSON, pandas or numpy writes one
        with suppress(ValueError, SyntaxError):
            return [_parsed(text) for text in re.findall(_QUOTED, cell)]
    parsed = object_in(cell)
    is_answer = isinstance(parsed, Mapping) and any(gold_rank(key) or fold(key) in _INSIDE for key in parsed)
    return parsed if is_answer else cell


def _parsed(text: str) -> Any:
    """Return the value in JSON or a Python literal. Neither parser runs code."""
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def object_in(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[{")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _parsed(cell.strip())
    return cell


def said_by(role: str, value: Any, place: str) -> Any:
    """Return what `role` says in a list of messages, and anything else as it is."""
    given = object_in(value)
    parts = list(given) if is_list(given) else [given]
    messages = [unwrapped(one) for one in parts if isinstance(one, Mapping)]
    roles = [role_of(label_of(one.get("role") or one.get("type"))) for one in messages]
    if not any(roles):
        return value
    said = [
        text
        for one, its in zip(messages, roles, strict=True)
        if its == role and (text := seen_text(one, role))
    ]
    if role == USER and len(said) != 1:
        raise MemobenchError(
            f"{place}: the input holds {len(said)} messages of the user; keep the question alone"
        )
    return said[-1] if said else None

"""The journal beside a file of generated questions, which tells whether the user has corrected that file.

Its first version also held the model's replies, under a hash of the model. That hash is part of the
stored format, so the functions that make it must not change.
"""

import dis
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..candidates.identity import given_settings, name_of
from ..errors import MemobenchError
from ..files.journal import Journal, read_records
from ..files.redaction import redact_settings
from .embeddings import digest

_FORMAT = "question-replies-v1"
_PLAIN = str | int | float | None
_INCIDENTAL = ("timeout", "api_key", "price")


class QuestionJournal:
    """`writers` has the hash of each file as it was written, and the identity of the model, if noted."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        records = list(read_records(journal.path)) if journal.path.exists() else []
        if any(record.get("format") != _FORMAT for record in records):
            raise MemobenchError(
                f"{journal.path}: its format is unknown to this release; upgrade, or delete it"
            )
        self.writers = {record["file"]: record.get("model") for record in records if "file" in record}
        self.v1_replies: dict[str, str] = {one["key"]: one["reply"] for one in records if "key" in one}

    def note_file(self, content: bytes, model: str) -> None:
        self._journal.append({"format": _FORMAT, "file": file_hash(content), "model": model}, sync=True)


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def v1_identity(model: object) -> str:
    return digest([name_of(model), _settings_of(model), _source_of(model)])


def _settings_of(thing: object) -> Any:
    return redact_settings(given_settings(thing, name_of(thing)))


def _source_of(thing: object, seen: frozenset[int] = frozenset()) -> object:
    """Return the code of a function, class or object as plain data, with its constants and `settings()`.

    State that can change, such as an object's attributes, is left out.
    """
    if isinstance(thing, _PLAIN):
        return thing
    if id(thing) in seen:
        return None
    seen |= {id(thing)}
    if isinstance(thing, functools.partial):
        keywords = {name: _source_of(value, seen) for name, value in thing.keywords.items()}
        return [[_source_of(part, seen) for part in (thing.func, *thing.args)], keywords]
    if inspect.ismethod(thing):
        return [thing.__name__, _source_of(thing.__self__, seen)]
    if inspect.isfunction(thing):
        return [_function_text(thing), [_source_of(value, seen) for value in _bound_values(thing)]]
    if inspect.isfunction(wrapped := getattr(thing, "__wrapped__", None)):
        return _source_of(wrapped, seen)
    classes = (thing if inspect.isclass(thing) else type(thing)).__mro__
    # Settings cannot tell apart two functions that one of our adapters was given.
    parts = getattr(thing, "parts", None) if _is_ours(type(thing)) else None
    inner = (
        {role: _source_of(part, seen) for role, part in parts.items()} if isinstance(parts, Mapping) else {}
    )
    return [[*map(_class_text, classes)], _deciding(_settings_of(thing)), inner]


def _deciding(settings: Any) -> Any:
    """Return the settings without those that cannot change a result."""
    if not isinstance(settings, dict):
        return settings
    return {name: _deciding(value) for name, value in settings.items() if name not in _INCIDENTAL}


def _is_ours(kind: type) -> bool:
    return (kind.__module__ or "").partition(".")[0] == "memobench"


def _class_text(kind: type) -> object:
    # Our own adapters and Python's classes are known by name, so that an upgrade costs nothing.
    if _is_ours(kind) or (kind.__module__ or "").partition(".")[0] in sys.stdlib_module_names - {"__main__"}:
        return kind.__name__
    with suppress(OSError, TypeError):
        return inspect.getsource(kind)
    # A notebook keeps the source of a class's methods, but not of the class.
    return [kind.__name__, [_function_text(one) for one in vars(kind).values() if inspect.isfunction(one)]]


def _function_text(function: types.FunctionType) -> object:
    # The source of a lambda is its whole line, on which other things may change.
    if function.__code__.co_name != "<lambda>":
        with suppress(OSError, TypeError):
            return inspect.getsource(function.__code__)
    return _bytecode(function.__code__)


def _bytecode(value: object) -> object:
    if isinstance(value, types.CodeType):
        return [value.co_code.hex(), value.co_names, [*map(_bytecode, value.co_consts)]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _bound_values(function: types.FunctionType) -> list[object]:
    """Return its defaults, what it only reads of the enclosing scope, and the adapters that it names."""
    code = function.__code__
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            values += [] if name in assigned else [cell.cell_contents]
    values += filter(_has_settings, map(function.__globals__.get, code.co_names))
    return [value for value in values if isinstance(value, _PLAIN) or callable(value) or _has_settings(value)]


def _has_settings(value: object) -> bool:
    return inspect.isfunction(getattr(type(value), "settings", None))

"""What passes between a run and an isolated system: lines of JSON, since their packages may differ."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from numbers import Integral, Real
from typing import Any

from ...protocols import Chat, Memory, Question, Turn

OFFERED = ("flush", "usage", "settings", "forget", "for_user", "reopen")  # passed on only where they exist


def encode(message: object) -> bytes:
    return json.dumps(message, default=_plain).encode() + b"\n"


def decode(line: bytes) -> Any:
    return _DECODER.decode(line.decode())


def as_memory(value: Any) -> object:
    return {"$": "memory", "is": [value.text, getattr(value, "sources", ())]}


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return {"$": "time", "is": [datetime.isoformat(value)]}
    if isinstance(value, Chat):
        turns = [(turn.id, turn.speaker, turn.role, turn.text) for turn in value.turns]
        return {"$": "chat", "is": [value.id, value.time, turns]}
    if isinstance(value, Question):
        return {"$": "question", "is": [value.text, value.time]}
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "text"):
        return as_memory(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    return {"$": "other", "is": [type(value).__name__, str(value)]}


def _typed(found: dict[str, Any]) -> object:
    match found:
        case {"$": "memory", "is": [text, sources]}:
            return Memory(text, tuple(sources) if isinstance(sources, list) else sources)
        case {"$": "time", "is": [text]}:
            return datetime.fromisoformat(text)
        case {"$": "chat", "is": [id, time, turns]}:
            return Chat(id, time, tuple(Turn(*turn) for turn in turns))
        case {"$": "question", "is": [text, time]}:
            return Question(text, time)
        case {"$": "other", "is": [kind, text]}:  # such as a path among settings, or a wrong answer
            return type(kind, (), {"__str__": lambda _: text})()
    return found


_DECODER = json.JSONDecoder(object_hook=_typed)


def error_parts(error: BaseException) -> list[str]:
    """Return an error's name, its nearest built-in base class, and its message."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    base = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return [type(error).__name__, base.__name__, str(error)]

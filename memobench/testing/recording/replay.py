"""Answering from a recording, with no service."""

import asyncio
import functools
import itertools
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import MemobenchError, error_type
from ...files.redaction import redact
from .format import FORMAT, METHODS, VERSION, arguments_of, decode, key_of, shortened

_MOST_BYTES = 2**30
_LONGEST_CALL_MS = 24 * 3600 * 1000
_AGAIN = "record it again with mb.testing.record(adapter, path)"


@dataclass(frozen=True)
class _Call:
    duration_ms: float
    is_async: bool
    answer: Any
    error: tuple[str, str, str] | None  # type, its nearest built-in base, message

    def outcome(self) -> Any:
        if self.error is None:
            return decode(self.answer)
        raise error_type(*self.error[:2])(self.error[2])


def replay(path: str | os.PathLike[str], *, latency: bool = False) -> Any:
    """Return a stub that answers the calls that `record` wrote to `path`: at once, or at their `latency`.

    Equal calls get their recorded answers in order, and then the last one again.

    >>> import memobench as mb
    >>> vectors = mb.testing.record(mb.testing.FakeEmbedder(4), "tea.jsonl").embed(["tea"])
    >>> bool((replay("tea.jsonl").embed(["tea"]) == vectors).all())
    True
    """
    try:
        if Path(path).stat().st_size > _MOST_BYTES:
            raise MemobenchError(f"{path}: a recording may hold at most 1 GiB; record fewer calls")
        with Path(path).open(encoding="utf-8-sig") as file:
            header, calls = _read(path, file)
    except OSError as error:
        raise MemobenchError(f"{path}: cannot read ({error.strerror}); {_AGAIN}") from error
    except UnicodeError as error:
        raise MemobenchError(f"{path}: not UTF-8 text; save it as UTF-8, or {_AGAIN}") from error
    return _Replay(Path(path).name, header, calls, latency)


def _read(path: object, lines: Iterator[str]) -> tuple[dict[str, Any], dict[str, list[_Call]]]:
    header: dict[str, Any] = {}
    calls = defaultdict(list)
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            entry = json.loads(text)
            if header:
                calls[entry["key"]].append(_call(entry))
            else:
                header = _header(path, entry)
        except MemobenchError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
            what = "a whole recorded call" if header else "the header of a recording"
            raise MemobenchError(
                f"{path}, line {number}: not {what}; restore the file, or {_AGAIN}"
            ) from error
    if not header:
        raise MemobenchError(f"{path}: the file is empty; {_AGAIN}")
    return header, dict(calls)


def _header(path: object, entry: Any) -> dict[str, Any]:
    if entry["format"] != FORMAT:
        raise ValueError(entry["format"])
    if entry["version"] > VERSION:
        raise MemobenchError(
            f"{path}: a recording of version {entry['version']}; upgrade memobench to replay it"
        )
    return {
        "adapter": str(entry["adapter"]),
        "methods": [name for name in METHODS if name in entry["methods"]],
    }


def _call(entry: Any) -> _Call:
    if not 0 <= entry["duration_ms"] <= _LONGEST_CALL_MS:
        raise ValueError(entry["duration_ms"])
    error = None
    if failure := entry.get("error"):
        error = str(failure["type"]), str(failure["base"]), str(failure["message"])
        error_type(*error[:2])
    else:
        decode(entry["answer"])
    return _Call(entry["duration_ms"], bool(entry.get("async")), entry.get("answer"), error)


class _Replay:
    stub = True

    def __init__(
        self, name: str, header: dict[str, Any], calls: dict[str, list[_Call]], latency: bool
    ) -> None:
        self._name, self._header, self._calls, self._latency = name, header, calls, latency
        self._served = {key: itertools.count() for key in calls}
        for method in header["methods"]:
            setattr(self, method, functools.partial(self._answer, method))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return _Replay, (self._name, self._header, self._calls, self._latency)

    def __repr__(self) -> str:
        return f"replay({self._name!r}, latency={self._latency})"

    def settings(self) -> dict[str, Any]:
        return {
            "adapter": "replay",
            "of": self._header["adapter"],
            "file": self._name,
            "latency": self._latency,
        }

    def clear(self) -> None:
        """There is nothing to empty: the recording already holds what followed each clear."""

    def close(self) -> None:
        """There is nothing to release."""

    def _answer(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        started = time.perf_counter()
        arguments = arguments_of(method, args, kwargs)
        key = key_of(method, arguments)
        if key not in self._calls:
            shown = redact(", ".join(f"{name}={value!r}" for name, value in shortened(arguments).items()))
            raise MemobenchError(f"{self._name}: the call {method}({shown}) was not recorded; {_AGAIN}")
        calls = self._calls[key]
        call = calls[min(next(self._served[key]), len(calls) - 1)]
        left = call.duration_ms / 1000 - (time.perf_counter() - started) if self._latency else 0
        if call.is_async:
            return _later(call, left)
        if left > 0:
            time.sleep(left)
        return call.outcome()


async def _later(call: _Call, seconds: float) -> Any:
    if seconds > 0:
        await asyncio.sleep(seconds)
    return call.outcome()

"""The calls that a scenario makes to one store: as any of its users, and across reopenings."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from ... import schema
from ...candidates.bridges import as_memory_system, unbridged
from ...candidates.kinds import has_method
from ...files.journal import Record
from ...protocols import Chat, Question
from ..context import fit
from ..options import EvaluationOptions
from ..recall import retrieved, texts_and_sources
from ..system_calls import SystemCalls, SystemFailure, error_fields
from .matching import Fault
from .store_files import files_holding

_OPTIONAL = ("forget", "for_user", "reopen")
_BOUND_TO_A_THREAD = "can only be used in that same thread"  # sqlite3 has no type for this alone


class CallError(Exception):
    """One of the system's calls failed. `fields` say how, as a record holds it."""

    def __init__(self, method: str, fields: Record) -> None:
        self.method, self.fields = method, fields


class NotOfferedError(Exception):
    def __init__(self, why: Fault) -> None:
        self.why = why


class Retrieval(NamedTuple):
    memories: list[str]
    context: list[str]  # as much of them as the budget holds
    duration_ms: float


class Store:
    """One system, opened for one scenario. Its methods raise CallError or NotOfferedError."""

    def __init__(
        self, adapter: Any, calls: SystemCalls, options: EvaluationOptions, folders: Sequence[Path]
    ) -> None:
        self._system, self._calls, self._options = as_memory_system(adapter), calls, options
        self._folders = [adapter.store_folder] if hasattr(adapter, "store_folder") else folders
        self._users: dict[tuple[str, str], Any] = {}
        self._opened: list[Any] = []

    def offers(self, method: str) -> bool:
        return has_method(self._system, method)

    def remember(self, chats: Sequence[Chat], user: str | None, *, at_once: bool) -> None:
        system = self._as_user(user, "writing")
        if at_once:
            try:
                self._call(system, "remember", lambda: remember_at_once(system.remember, chats))
            except CallError as error:
                if _BOUND_TO_A_THREAD in error.fields["error"][1]:
                    raise NotOfferedError(Fault("one thread")) from None
                raise
        for chat in () if at_once else chats:
            self._call(system, "remember", partial(methodcaller("remember", chat), system))
        self._flush(system)

    def retrieve(self, question: Question, user: str | None) -> Retrieval:
        system, options = self._as_user(user, "reading"), self._options
        before_ms = self._calls.record.get(schema.DURATION_MS, 0)
        found = self._call(system, "retrieve", partial(retrieved, system, question, options.top_k))
        try:
            memories = [text for text, _ in texts_and_sources(found)]
        except TypeError as error:
            raise CallError("retrieve", error_fields("TypeError", f"retrieve: {error}")) from None
        context = fit(memories, options.budgets[0], options.count_tokens)
        within = [context.text] if context.cut else memories[: context.memories]
        return Retrieval(memories, within, self._calls.record[schema.DURATION_MS] - before_ms)

    def forget(self, chat_id: str) -> None:
        self._call(self._system, "forget", lambda: self._system.forget(chat_id))
        self._flush(self._system)

    def reopen(self) -> None:
        reopened = self._call(self._system, "reopen", lambda: self._system.reopen())
        if reopened is not None:
            self._calls.note_reopened(self._system, reopened)
            self._system = reopened
        self._users.clear()

    def files_holding(self, values: Sequence[str]) -> dict[str, str]:
        found = (files_holding(Path(folder), values) for folder in self._folders if folder)
        return {value: file for files in found for value, file in files.items()}

    def release_users(self, method: str) -> None:
        """Clear or close what `for_user` returned. The results stand if that fails."""
        for system in self._opened:
            if has_method(system, method) and unbridged(system) is not unbridged(self._system):
                with suppress(CallError):
                    self._call(system, method, getattr(system, method))

    def _as_user(self, user: str | None, purpose: str) -> Any:
        """An application calls `for_user` on every request, so reading does not reuse the writer's system."""
        if user is None:
            return self._system
        if (user, purpose) not in self._users:
            self._opened.append(self._call(self._system, "for_user", lambda: self._system.for_user(user)))
            self._users[user, purpose] = self._opened[-1]
        return self._users[user, purpose]

    def _flush(self, system: Any) -> None:
        if has_method(system, "flush"):
            self._call(system, "flush", system.flush)

    def _call(self, system: Any, method: str, function: Callable[[], Any]) -> Any:
        self._calls.read_usage_from(system)
        try:
            return self._calls.call(method, function)
        except SystemFailure:
            record = self._calls.record
            fields: Record = {
                name: record.pop(name) for name in ("error", "reason", "timeout") if name in record
            }
        if method in _OPTIONAL and fields["error"][0] == NotImplementedError.__name__:
            raise NotOfferedError(Fault("not implemented", method))
        raise CallError(method, fields)


def remember_at_once(remember: Callable[[Chat], Any], chats: Sequence[Chat]) -> Awaitable[Any] | None:
    """Call `remember` for all the chats together: each on a thread, and if it is async, each as a task."""
    start, outcomes = threading.Barrier(len(chats)), [Future[Any]() for _ in chats]

    def call(chat: Chat, outcome: Future[Any]) -> None:
        try:
            start.wait()
            outcome.set_result(remember(chat))
        except BaseException as error:
            outcome.set_exception(error)

    for each in zip(chats, outcomes, strict=True):  # daemons, since a call that hangs is left behind
        threading.Thread(target=contextvars.copy_context().run, args=(call, *each), daemon=True).start()
    wait(outcomes)
    pending = [result for outcome in outcomes if inspect.isawaitable(result := outcome.result())]
    return _all_of(pending) if pending else None


async def _all_of(pending: Sequence[Awaitable[Any]]) -> None:
    for result in await asyncio.gather(*pending, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result

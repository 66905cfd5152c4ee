"""The inside of an isolated system's process: it makes the system, and answers the run's calls.

A lone call is made on the main thread, which a SQLite connection needs, and calls that overlap get threads.
Between calls the main thread runs the one event loop, so that a system's background tasks go on.
"""

import asyncio
import faulthandler
import functools
import inspect
import os
import threading
import time
import traceback
import types
from collections.abc import AsyncIterable, Callable
from pathlib import Path
from typing import IO, Any

from ...awaiting import Steps, sync_or_async
from ...candidates import inputs
from ...candidates.bridges import RetrieverMemory, as_memory_system
from ...candidates.kinds import has_method, is_stub, misfit
from ...protocols import MemorySystem, Retriever
from . import shipping, wire


class SystemServer:
    def __init__(self, start: dict[str, Any], replies: IO[bytes]) -> None:
        self._start, self._replies = start, replies
        self._systems: dict[tuple[str, ...], Any] = {}  # by the names that for_user() was given
        self._chats = Path(start["chats"])
        self._loop = asyncio.new_event_loop()
        self._main_is_free, self._sending = threading.Lock(), threading.Lock()
        self._jobs: list[Callable[[], None]] = []

    def run(self, requests: IO[bytes]) -> None:
        asyncio.set_event_loop(self._loop)
        threading.Thread(target=self._read, args=(requests,), daemon=True).start()
        while True:
            self._loop.run_forever()
            while self._jobs:
                self._jobs.pop()()

    def report_input(self, action: str, name: str, _: object) -> None:
        if not name.startswith(("$", self._start["folder"], os.environ.get("HF_HUB_CACHE", "$"))):
            self._send(wire.encode({"input": [action, name]}))

    def _read(self, requests: IO[bytes]) -> None:
        for line in requests:
            on_main = self._main_is_free.acquire(blocking=False)
            job = functools.partial(self._answer, wire.decode(line), on_main)
            if on_main:
                self._loop.call_soon_threadsafe(self._leave_loop_for, job)
            else:
                threading.Thread(target=job, daemon=True).start()
        os._exit(0)

    def _leave_loop_for(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        self._loop.stop()

    def _answer(self, request: list[Any], on_main: bool) -> None:
        outcome = self._outcome(*request)
        if on_main:
            self._main_is_free.release()
        if inspect.isawaitable(outcome):
            asyncio.run_coroutine_threadsafe(self._send_later(outcome), self._loop)
        else:
            self._send(outcome)

    async def _send_later(self, outcome: Any) -> None:
        self._send(await outcome)

    def _send(self, line: bytes) -> None:
        with self._sending:
            self._replies.write(line)
            self._replies.flush()

    @sync_or_async
    def _outcome(self, number: int, users: list[str], method: str, arguments: list[Any]) -> Steps[bytes]:
        started = time.perf_counter()
        try:
            result = yield from self._call(tuple(users), method, arguments)
            seconds = time.perf_counter() - started
            if method == "remember" and isinstance(self._systems[()], RetrieverMemory):
                with self._sending, self._chats.open("ab") as file:
                    file.write(wire.encode(arguments[0]))
            return wire.encode({"id": number, "result": _sendable(method, result), "seconds": seconds})
        except BaseException as error:
            seconds = time.perf_counter() - started
            traceback.print_exc()
            return wire.encode({"id": number, "error": wire.error_parts(error), "seconds": seconds})

    def _call(self, users: tuple[str, ...], method: str, arguments: list[Any]) -> Steps[Any]:
        system = yield from self._system(users)
        if method == "describe":
            return {
                "offers": [one for one in wire.OFFERED if has_method(system, one)],
                "stub": is_stub(system),
            }
        if method in ("clear", "close") and not has_method(system, method):
            return None
        if method == "close":
            del self._systems[users]
        result = yield getattr(system, method)(*arguments)
        if hasattr(result, "__aiter__"):
            result = yield _collected(result)
        elif hasattr(result, "__next__"):
            result = list(result)
        return result

    def _system(self, users: tuple[str, ...]) -> Steps[Any]:
        if users not in self._systems:
            if users:
                self._systems[users] = yield (yield from self._system(users[:-1])).for_user(users[-1])
            else:
                self._systems[users] = yield from self._make()
        return self._systems[users]

    def _make(self) -> Steps[Any]:
        system = yield shipping.unpack(self._start["factory"])(**self._start["arguments"])
        if problem := misfit(system, (MemorySystem, Retriever)):
            raise TypeError(f"{type(system).__name__} {problem}")
        system = as_memory_system(system)
        if self._chats.exists():  # a Retriever's hits are ids, whose texts an earlier process was given
            texts_only = RetrieverMemory(types.SimpleNamespace(add=len), system._given)
            for line in self._chats.read_bytes().splitlines():
                texts_only.remember(wire.decode(line))
        return system


_TOTALS = ("_calls", "_tokens", "_usd")


def _sendable(method: str, result: Any) -> object:
    if method == "retrieve" and isinstance(result, list | tuple):  # a named tuple would arrive as a list
        return [wire.as_memory(one) if hasattr(one, "text") else one for one in result]
    if method == "usage" and not hasattr(result, "keys"):
        return {name: getattr(result, name) for name in dir(result) if name.endswith(_TOTALS)}
    return result if method in ("describe", "retrieve", "usage", "settings") else None


async def _collected(answer: AsyncIterable[Any]) -> list[Any]:
    return [part async for part in answer]


def serve(start: dict[str, Any], requests: IO[bytes], replies: IO[bytes]) -> None:
    faulthandler.enable(all_threads=False)  # so that the log says where a crash happened
    server = SystemServer(start, replies)
    with inputs.listening(functools.cache(server.report_input)):
        server.run(requests)

"""The gateway's server, and the keys by which it tells one build from another."""

from __future__ import annotations

import asyncio
import functools
import json
import os
import queue
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from ..bills import UNTRACED, Bill
from ..budget import RunStopped
from ..cache import digest
from ..endpoints import endpoint_of
from ..meter import Meter, current
from . import chat, embeddings, responses
from .errors import GatewayError, error_for

MAX_REQUEST_MB = 32
_DRAIN_S, _INTERRUPTED_DRAIN_S = 120, 5  # for the calls in flight when a build ends
_starting = threading.Lock()

Body = Mapping[str, Any]


@dataclass(frozen=True)
class _Route:
    role: str
    answer: Callable[[Any, Body], Body]
    stream: Callable[[Body, Body], Iterable[Body]] | None = None


_ROUTES = {
    "/chat/completions": _Route("model", chat.complete, chat.chunks),
    "/responses": _Route("model", responses.respond, responses.events),
    "/embeddings": _Route("embedder", embeddings.embeddings),
}


@dataclass(eq=False)
class _Account:
    """What one key gives access to."""

    models: Mapping[str, Any]  # by role
    meter: Meter | None
    in_flight: int = 0
    is_open: bool = True
    change: threading.Condition = field(default_factory=threading.Condition)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Count a request as in flight, and the time that it spends here as ours."""
        with self.change:
            if not self.is_open:
                raise _unknown_key()
            self.in_flight += 1
        try:
            with self.meter.excluding() if self.meter else nullcontext():
                yield
        finally:
            with self.change:
                self.in_flight -= 1
                self.change.notify_all()

    def close(self, wait_s: float) -> None:
        with self.change:
            self.is_open = False
            if not self.change.wait_for(lambda: not self.in_flight, wait_s) and self.meter:
                self.meter.book([Bill(UNTRACED)])


@contextmanager
def connect(model: Any, embedder: Any) -> Iterator[dict[str, str]]:
    """Yield the environment variables by which a process reaches `model` and `embedder` inside the block.

    The calls are booked to the meter that is current on entry. Leaving waits for those in flight.
    """
    with _starting:
        gateway = _gateway_of(os.getpid())
    key, account = f"sk-{secrets.token_hex(24)}", _Account({"model": model, "embedder": embedder}, current())
    gateway.accounts[digest(key)] = account  # hashed, so that the time of a look-up says nothing of a key
    wait_s = _DRAIN_S
    try:
        yield {"OPENAI_BASE_URL": gateway.url, "OPENAI_API_KEY": key}
    except KeyboardInterrupt:
        wait_s = _INTERRUPTED_DRAIN_S
        raise
    finally:
        del gateway.accounts[digest(key)]
        account.close(wait_s)


@functools.cache
def _gateway_of(process_id: int) -> Gateway:
    """A process has one gateway. A forked child does not have its parent's thread, so it starts its own."""
    return Gateway()


class Gateway:
    """Serves on a thread of its own, until the process ends."""

    def __init__(self) -> None:
        self.accounts: dict[str, _Account] = {}
        self._threads = _Threads()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="memobench-gateway", daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._start(listener), loop).result()

    async def _start(self, listener: socket.socket) -> None:
        application = web.Application(client_max_size=MAX_REQUEST_MB * 2**20)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, access_log=None)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=1024).start()

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            key = request.headers.get("Authorization", "").partition(" ")[2]
            if not (account := self.accounts.get(digest(key))):
                raise _unknown_key()
            path = request.path.removeprefix("/v1").rstrip("/")
            if request.method == "GET" and f"{path}/".startswith("/models/"):
                return web.json_response(_listing(account, path.removeprefix("/models").lstrip("/")))
            if request.method != "POST" or path not in _ROUTES:
                raise GatewayError(f"only GET /models, and POST {', '.join(_ROUTES)} are served", 404)
            with account.serving():
                content = await _content_of(request)
                kind, answer = await self._threads.run(
                    functools.partial(_serve, account, _ROUTES[path], content)
                )
            return web.Response(body=answer, content_type=kind)
        except GatewayError as error:
            return web.json_response(error.body, status=error.status, headers={"x-should-retry": "false"})


def _unknown_key() -> GatewayError:
    return GatewayError("the key is not known; use the one in OPENAI_API_KEY", 401, "invalid_api_key")


def _listing(account: _Account, name: str) -> Body:
    """Return the list of models, or the one of that name. Any name will do, as in a request."""
    names = [endpoint_of(model).name for model in account.models.values() if model is not None]
    listed = [{"id": id, "object": "model", "created": 0, "owned_by": "memobench"} for id in [name, *names]]
    return listed[0] if name else {"object": "list", "data": listed[1:]}


async def _content_of(request: web.Request) -> bytes:
    too_large = GatewayError(f"a request may have at most {MAX_REQUEST_MB} MB; send less at a time", 413)
    if (request.content_length or 0) > request.client_max_size:
        raise too_large
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except ConnectionError:  # the system's process has ended
        raise GatewayError("the request broke off") from None


class _Threads:
    """Runs each call at once. A pool would limit their number, and one that hangs would block the exit."""

    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Any]] = []  # the inbox of each thread that waits for work

    async def run(self, work: Callable[[], tuple[str, bytes]]) -> tuple[str, bytes]:
        inbox = self._idle.pop() if self._idle else self._start()
        outcome: asyncio.Future[tuple[str, bytes]] = asyncio.get_running_loop().create_future()
        inbox.put((work, outcome))
        try:
            return await outcome
        finally:
            self._idle.append(inbox)

    def _start(self) -> queue.SimpleQueue[Any]:
        inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def serve() -> None:
            while True:
                self._settle(*inbox.get())

        threading.Thread(target=serve, name="memobench-gateway-call", daemon=True).start()
        return inbox

    @staticmethod
    def _settle(work: Callable[[], tuple[str, bytes]], outcome: asyncio.Future[tuple[str, bytes]]) -> None:
        try:
            outcome.get_loop().call_soon_threadsafe(outcome.set_result, work())
        except BaseException as error:
            known = error if isinstance(error, GatewayError) else GatewayError(type(error).__name__, 500)
            outcome.get_loop().call_soon_threadsafe(outcome.set_exception, known)


def _serve(account: _Account, route: _Route, content: bytes) -> tuple[str, bytes]:
    """Return the type and the content of the answer to one request."""
    model, meter = account.models[route.role], account.meter
    if model is None:
        raise GatewayError(f"this system was given no {route.role}; pass {route.role}= to its adapter", 404)
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise GatewayError("the request must be a JSON object")
    try:
        with meter.active(other_threads=False) if meter else nullcontext():
            answer = route.answer(model, body)
    except GatewayError:
        raise
    except RunStopped:
        raise GatewayError("the run has stopped, or reached max_cost_usd", 402, "run_stopped") from None
    except Exception as error:
        failure = endpoint_of(model).diagnose(error)
        if isinstance(error, KeyError | TypeError | AttributeError):
            raise GatewayError(f"the request could not be served ({failure})") from None
        raise error_for(failure, metered=meter is not None) from None
    if not (body.get("stream") and route.stream):
        return "application/json", json.dumps(answer).encode()
    return "text/event-stream", "".join(_lines(route.stream(answer, body))).encode()


def _lines(events: Iterable[Body]) -> Iterator[str]:
    for event in events:
        yield (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
    yield "data: [DONE]\n\n"

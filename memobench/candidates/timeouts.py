"""Making one call, sync or async, within a time limit."""

import contextvars
import inspect
import queue
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from ..cases import event_loop
from ..cases.clock import real_time
from ..files.redaction import describe


class Alarm(BaseException):
    """Ends a call on the main thread. It is no Exception, so that the call's own handlers let it pass."""


class CallTimeoutError(Exception):
    """The call was given up, and may still be running. It is no TimeoutError, since those are retried."""


def late_message(seconds: float) -> str:
    return f"the call took longer than its timeout of {seconds:g} s"


def failure_of(error: BaseException, during: str = "") -> list[str]:
    """Return an error's type and message, as a row holds them."""
    return [*describe(TimeoutError(error) if isinstance(error, CallTimeoutError) else error, during)]


class TimeLimit(AbstractContextManager["TimeLimit"]):
    """Makes calls that each may take `seconds`, all on one thread, since a SQLite connection is bound to one.

    The main thread makes them itself, so that objects made there keep working, and a signal ends a late
    one. Any other thread cannot be signalled: it hands them to a daemon thread, and leaves a late one behind.
    """

    def __init__(self, seconds: float | None) -> None:
        self.elapsed_s = 0.0  # of the last call, even if it raised
        self.seconds = seconds
        self._requests: queue.SimpleQueue[Any] | None = None

    def __exit__(self, *_: object) -> None:
        if self._requests:
            self._requests.put(None)
        self._requests = None

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        seconds = self.seconds or 0
        by_alarm = bool(seconds) and _can_set_alarm()
        marks: list[float] = []

        def call() -> Any:
            marks.append(real_time.perf_counter())
            try:
                result = function(*arguments)
                if not inspect.isawaitable(result):
                    return result
                if by_alarm:  # the loop cancels it more cleanly, unless it blocks the loop
                    signal.setitimer(signal.ITIMER_REAL, seconds + 1, 1)
                return event_loop.wait(self._until(result, marks[0]))
            finally:
                marks.append(real_time.perf_counter())

        try:
            if by_alarm:
                return self._under_alarm(seconds, call)
            return self._on_daemon(seconds, call) if seconds else call()
        finally:
            self.elapsed_s = marks[1] - marks[0] if len(marks) == 2 else seconds

    def _under_alarm(self, seconds: float, call: Callable[[], Any]) -> Any:
        def ring(*_: object) -> None:
            raise Alarm

        previous = signal.signal(signal.SIGALRM, ring)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds, 1)
                return call()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except Alarm:
            raise self._late() from None
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_DFL if previous is None else previous)

    def _on_daemon(self, seconds: float, call: Callable[[], Any]) -> Any:
        if self._requests is None:
            self._requests = queue.SimpleQueue()
            threading.Thread(
                target=_serve, args=(self._requests,), name="memobench-call", daemon=True
            ).start()
        outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self._requests.put((partial(contextvars.copy_context().run, call), outcome))
        try:
            result, error = outcome.get(timeout=seconds)
        except queue.Empty:
            self.__exit__()
            raise self._late() from None
        if error:
            raise error
        return result

    async def _until(self, pending: Awaitable[Any], started: float) -> Any:
        import asyncio  # which would be a third of a worker's start-up

        left = None if self.seconds is None else started + self.seconds - real_time.perf_counter()
        try:
            async with asyncio.timeout(left) as limit:
                return await pending
        except TimeoutError:
            if limit.expired():
                raise self._late() from None
            raise

    def _late(self) -> CallTimeoutError:
        return CallTimeoutError(late_message(self.seconds or 0))


def _can_set_alarm() -> bool:
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A timer that is already running, such as a test runner's, is left alone.
    return on_main_thread and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]


def _serve(requests: queue.SimpleQueue[Any]) -> None:
    for call, outcome in iter(requests.get, None):
        try:
            outcome.put((call(), None))
        except BaseException as error:
            outcome.put((None, error))

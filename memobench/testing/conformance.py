"""Checking that an adapter means what the protocols mean, even if it crashes or hangs."""

from __future__ import annotations

import functools
import math
import queue
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import cloudpickle

from ..errors import MemobenchError
from .subject import CRASHED, HUNG, OK, START, Answer, Outcome, Subject, check_fit

if TYPE_CHECKING:
    import pandas as pd

_START_PATIENCE = 6  # starting may import a library or load a model
_WORKER_START_SECONDS = 120
_MOST_HANGS_IN_A_ROW = 3
_SQLITE_WRONG_THREAD = "can only be used in that same thread"
_subject: Subject  # in a worker process


def check_adapter(adapter: object, *, timeout: float = 10) -> pd.DataFrame:
    """Return a frame of `check`, `status` and `detail` for each protocol that the adapter (or factory) fits.

    `status` is "ok", "wrong", "unsupported" (it raised NotImplementedError), "crashed" or "hung" (no answer
    to a check within `timeout` seconds). The adapter is cleared and written to, so keep real data away.

    >>> import memobench as mb
    >>> set(check_adapter(mb.adapters.NumpyStore())["status"])
    {'ok'}
    """
    import pandas as pd

    if not 0 < timeout < math.inf:
        raise MemobenchError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    check_fit(adapter)
    rows: dict[str, Outcome] = {}
    pending: list[str] | None = None
    hangs = 0
    while pending is None or (pending and hangs < _MOST_HANGS_IN_A_ROW):
        host = _Process.holding(adapter) or _Thread(adapter)
        try:
            started, checks = _attempt(host, "start", (), _START_PATIENCE * timeout)
            if started.status != OK:
                rows |= dict.fromkeys(pending or [START], started)
                break
            pending = checks if pending is None else pending
            while pending:
                name = pending.pop(0)
                rows[name], _ = _attempt(host, "check", (name,), timeout)
                hangs = hangs + 1 if rows[name].status == HUNG else 0
                if host.lost:
                    break
        finally:
            if not host.lost:  # interrupted, or done: either way its scratch data should go
                _attempt(host, "finish", (), timeout)
            host.stop()
    for name in pending or ():
        rows.setdefault(name, Outcome(HUNG, f"not tried, since {hangs} checks in a row hung"))
    return pd.DataFrame(
        [(name, *outcome) for name, outcome in rows.items()], columns=["check", *Outcome._fields]
    )


def _attempt(host: _Process | _Thread, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
    host.lost = True
    try:
        answer = host.take(step, arguments, seconds)
    except TimeoutError:
        return Outcome(HUNG, f"no answer within {seconds:g} s"), None
    except BrokenExecutor:
        return Outcome(CRASHED, "the process died"), None
    host.lost = False
    return answer


class _Process:
    """Checks a copy of the adapter in a process, which can be killed whatever it is doing."""

    lost = False

    def __init__(self) -> None:
        import loky

        self.executor = loky.ProcessPoolExecutor(max_workers=1)

    @classmethod
    def holding(cls, adapter: object) -> _Process | None:
        """Return a process that holds the adapter, or None if it cannot travel."""
        try:
            pickled = cloudpickle.dumps(adapter)
        except Exception:
            return None
        process = cls()
        with suppress(Exception):
            process.executor.submit(_receive, pickled).result(_WORKER_START_SECONDS)
            return process
        process.stop()
        return None

    def take(self, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
        return cast(Answer, self.executor.submit(_take_step, step, *arguments).result(seconds))

    def stop(self) -> None:
        self.executor.shutdown(kill_workers=True)


def _receive(pickled: bytes) -> None:
    global _subject
    _subject = Subject(cloudpickle.loads(pickled))


def _take_step(step: str, *arguments: str) -> Any:
    return getattr(_subject, step)(*arguments)


class _Thread:
    """Checks the adapter itself on a thread, which is left behind if it hangs."""

    lost = False

    def __init__(self, adapter: object) -> None:
        self.subject = Subject(adapter, borrowed=True)
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.tied_to_caller = False
        # A pool's thread would be joined at exit, and a hung one would then block it.
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while job := self.jobs.get():
            job()

    def take(self, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
        work = functools.partial(getattr(self.subject, step), *arguments)
        if not self.tied_to_caller:
            future: Future[Any] = Future()
            self.jobs.put(lambda: future.set_result(work()))
            answer: Answer = future.result(seconds)
            # A sqlite3 connection refuses every thread but its own, so it goes without the time limit.
            self.tied_to_caller = _SQLITE_WRONG_THREAD in answer[0].detail
            if not self.tied_to_caller:
                return answer
        return cast(Answer, work())

    def stop(self) -> None:
        self.jobs.put(None)

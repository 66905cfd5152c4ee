"""Checking that an adapter means what the protocols mean, even if it crashes or hangs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import cloudpickle

from ...candidates.kinds import emptiable, is_factory, misfit
from ...candidates.timeouts import Alarm, CallTimeoutError, TimeLimit
from ...cases.event_loop import resolve
from ...errors import MemobenchError, WrongAnswerError
from ...files.redaction import redact
from ...protocols import (
    AgentMemory,
    Embedder,
    GraphStore,
    MemoryStore,
    MemorySystem,
    RecallStore,
    Reranker,
    Retriever,
    missing_methods,
)
from . import memory_checks, model_checks, recall_checks, text_checks
from .checks import AdapterClient, Check

OK, WRONG, UNSUPPORTED, CRASHED, HUNG = "ok", "wrong", "unsupported", "crashed", "hung"
START = "starts"
_LONGEST_DETAIL = 400
_CHECKS: dict[type, Sequence[Check]] = {
    Embedder: model_checks.EMBEDDER,
    Reranker: model_checks.RERANKER,
    RecallStore: recall_checks.RECALL_STORE,
    MemoryStore: text_checks.MEMORY_STORE,
    Retriever: text_checks.RETRIEVER,
    GraphStore: text_checks.GRAPH_STORE,
    AgentMemory: text_checks.AGENT_MEMORY,
    MemorySystem: memory_checks.MEMORY_SYSTEM,
}


class CheckOutcome(NamedTuple):
    status: str
    detail: str = ""


Answer: TypeAlias = tuple[CheckOutcome, Any]


class AdapterUnderTest:
    """One adapter, which goes through the checks in order. A `borrowed` instance is not ours to close."""

    def __init__(self, source: Any, *, borrowed: bool = False) -> None:
        self.source = source
        self.factory = source if is_factory(source, [*_CHECKS]) else None
        self.owned = not borrowed or self.factory is not None
        self.client: AdapterClient | None = None
        self.checks: dict[str, Check] = {}

    def start(self) -> Answer:
        """Make the adapter and empty it; return how that went, and the names of its checks."""
        return _outcome(self._start), list(self.checks)

    def check(self, name: str) -> Answer:
        return _outcome(lambda: self.checks[name](self.client)), None  # type: ignore[arg-type]

    def finish(self) -> Answer:
        return _outcome(self._finish), None

    def _start(self) -> None:
        adapter = resolve(self.factory()) if self.factory else self.source
        self.client = AdapterClient(adapter, self.factory)
        for protocol in _protocols(adapter):
            for check in _CHECKS[protocol]:
                if not check.needs or self.client.has(check.needs):
                    self.checks[f"{protocol.__name__}: {check.name}"] = check
        # These empty the adapter, which the other checks expect to stay filled.
        for name in [name for name, check in self.checks.items() if check.needs == "clear"]:
            self.checks[name] = self.checks.pop(name)
        if self.client.has("clear"):
            self.client.call("clear")

    def _finish(self) -> None:
        for method in ("clear", "close") if self.owned else ("clear",):
            if self.client and self.client.has(method):
                self.client.call(method)


def _protocols(adapter: object) -> list[type]:
    if problem := misfit(adapter, [*_CHECKS]):
        raise MemobenchError(f"{type(adapter).__name__} {problem}")
    return [protocol for protocol in _CHECKS if not missing_methods(adapter, protocol)]


def _outcome(work: Callable[[], object]) -> CheckOutcome:
    try:
        work()
    except WrongAnswerError as error:
        status, detail = WRONG, str(error)
    except NotImplementedError as error:
        status, detail = UNSUPPORTED, str(error)
    except (KeyboardInterrupt, Alarm):
        raise
    except BaseException as error:  # sys.exit and a cancelled task are the adapter's failures too
        status, detail = CRASHED, f"{type(error).__name__}: {error}"
    else:
        return CheckOutcome(OK)
    return CheckOutcome(status, redact(detail)[:_LONGEST_DETAIL])


if TYPE_CHECKING:
    import pandas as pd

_START_TIMEOUT_FACTOR = 6  # starting may import a library or load a model
_WORKER_START_SECONDS, _WORKER_EXIT_SECONDS = 120, 2
_MOST_HANGS_IN_A_ROW = 3
_SQLITE_WRONG_THREAD = "can only be used in that same thread"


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
    if not is_factory(adapter := emptiable(adapter), [*_CHECKS]):
        _protocols(adapter)
    rows: dict[str, CheckOutcome] = {}
    pending: list[str] | None = None
    hangs = 0
    while pending is None or (pending and hangs < _MOST_HANGS_IN_A_ROW):
        host = _Process.holding(adapter) or _ThisProcess(adapter)
        try:
            started, checks = _attempt(host, "start", (), _START_TIMEOUT_FACTOR * timeout)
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
            if not host.lost:
                _attempt(host, "finish", (), timeout)
            host.stop()
    for name in pending or ():
        rows.setdefault(name, CheckOutcome(HUNG, f"not tried, since {hangs} checks in a row hung"))
    return pd.DataFrame(
        [(name, *outcome) for name, outcome in rows.items()], columns=["check", *CheckOutcome._fields]
    )


def _attempt(host: _Process | _ThisProcess, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
    host.lost = True
    try:
        answer = host.take(step, arguments, seconds)
    except (TimeoutError, CallTimeoutError):
        return CheckOutcome(HUNG, f"no answer within {seconds:g} s"), None
    except (EOFError, OSError):
        return CheckOutcome(CRASHED, "the process died"), None
    host.lost = False
    return answer


class _Process:
    """Checks a copy of the adapter in a process, which can be killed whatever it is doing."""

    lost = False

    def __init__(self) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,))
        self.process.start()
        theirs.close()

    @classmethod
    def holding(cls, adapter: object) -> _Process | None:
        """Return a process that holds the adapter, or None if it cannot be pickled."""
        try:
            pickled = cloudpickle.dumps(adapter)
            process = cls()
        except Exception:
            return None
        arrived = False
        try:
            with suppress(OSError, EOFError):
                arrived = process._ask(pickled, _WORKER_START_SECONDS)
        finally:
            if not arrived:
                process.stop()
        return process if arrived else None

    def take(self, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
        return cast(Answer, self._ask((step, arguments), seconds))

    def _ask(self, message: object, seconds: float) -> Any:
        self.pipe.send(message)
        if not self.pipe.poll(seconds):
            raise TimeoutError
        return self.pipe.recv()

    def stop(self) -> None:
        import psutil

        self.pipe.close()
        if not self.lost:
            self.process.join(_WORKER_EXIT_SECONDS)
        if self.process.is_alive():
            with suppress(psutil.Error):
                worker = psutil.Process(self.process.pid)
                for each in (*worker.children(recursive=True), worker):
                    with suppress(psutil.Error):
                        each.kill()
        self.process.join()


def _serve(pipe: Any) -> None:
    with suppress(EOFError, KeyboardInterrupt):
        pickled = pipe.recv()
        try:
            tested = AdapterUnderTest(cloudpickle.loads(pickled))
        except Exception:  # its module cannot be imported here
            pipe.send(False)
            return
        pipe.send(True)
        while True:
            step, arguments = pipe.recv()
            pipe.send(getattr(tested, step)(*arguments))


class _ThisProcess:
    """Checks the adapter itself, where no copy of it can be made."""

    lost = False

    def __init__(self, adapter: object) -> None:
        self.tested, self.limit = AdapterUnderTest(adapter, borrowed=True), TimeLimit(None)
        self.is_limited = True

    def take(self, step: str, arguments: tuple[str, ...], seconds: float) -> Answer:
        self.limit.seconds = seconds if self.is_limited else None
        answer: Answer = self.limit(getattr(self.tested, step), *arguments)
        if self.is_limited and _SQLITE_WRONG_THREAD in answer[0].detail:
            self.is_limited = False  # off the main thread, a time limit needs a thread of its own
            return self.take(step, arguments, seconds)
        return answer

    def stop(self) -> None:
        self.limit.__exit__()

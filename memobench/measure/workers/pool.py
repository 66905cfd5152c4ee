"""Worker processes: starting one, talking to it, and the idle ones that are started ahead of their use.

Every replicate starts a new interpreter. Nothing is forked from this process or from another replicate's,
since forks share one memory layout, and some back ends hang if they were loaded before a fork. Within a
replicate that sharing is wanted: the layout alone moves a time by 1 or 2%, and so moves every candidate's
alike. On Linux the new interpreter therefore forks the replicate's workers, before it loads any case.
"""

import importlib
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass
from functools import cache
from itertools import chain
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ...errors import MemobenchError
from ..block import Failure
from ..local import WorkerLostError
from ..signals import Interrupts
from ..stamp import cpu_count
from .worker import DONE, PART, serve

_BOOTSTRAP = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
{prepare}
from memobench.measure.workers.worker import main
main({descriptors})
"""
_GRACE_S = 3.0  # for a worker to hand over its rows after Ctrl-C, or to exit
_MOST_IDLE = 16


@dataclass(frozen=True)
class Lineup:
    """The workers that one replicate needs."""

    pythons: tuple[str | None, ...]  # None is this one
    forked: bool = False  # they may be forks of one new interpreter

    @property
    def interpreters(self) -> int:
        """How many must be started."""
        return 1 if self.forked and sys.platform == "linux" and not any(self.pythons) else len(self.pythons)


@dataclass
class _WorkerProcess:
    process: Any  # a Popen, which a fork shares with its siblings; on Windows a loky Process
    pid: int
    requests: Connection
    lifeline: Connection
    exits: Connection | None = None  # where a fork's parent reports its end
    _: KW_ONLY
    _code: int | None = None

    def exit_code(self, patience_s: float) -> int | None:
        """Return the exit code, negative for a signal, or None if the process is still running by then."""
        if self.exits and not self.exits.closed:
            if not self.exits.poll(patience_s):
                return None
            with self.exits, suppress(EOFError, OSError):  # the parent may have died before it forked
                self._code, was_last = self.exits.recv()
                if was_last:
                    self.process.wait()
        if self._code is not None:
            return self._code
        if isinstance(self.process, subprocess.Popen):
            with suppress(subprocess.TimeoutExpired):
                self._code = self.process.wait(patience_s)
        else:
            self.process.join(patience_s)
            self._code = self.process.exitcode
        return self._code


def start_workers(lineup: Lineup) -> list["Worker"]:
    """Return the lineup's workers, which are starting side by side."""
    if lineup.interpreters == len(lineup.pythons):
        return [Worker(launched) for python in lineup.pythons for launched in _launch(python, 1)]
    workers = [*map(Worker, _launch(None, len(lineup.pythons)))]
    random.SystemRandom().shuffle(workers)  # so that no candidate always gets the first fork
    return workers


def _launch(python: str | None, count: int) -> list[_WorkerProcess]:
    pipes = [[multiprocessing.Pipe() for _ in range(3 if count > 1 else 2)] for _ in range(count)]
    with ExitStack() as closing:
        theirs = [[closing.enter_context(end) for _, end in of_worker] for of_worker in pipes]
        process = (
            _start_on_posix(python, theirs) if os.name == "posix" else _start_on_windows(python, *theirs[0])
        )
    return [_WorkerProcess(process, process.pid, *(end for end, _ in of_worker)) for of_worker in pipes]


def _start_on_posix(python: str | None, ends: Sequence[Sequence[Connection]]) -> Any:
    prepare = f"sys.path[0] = {_bridge().name!r}" if python else f"sys.path[:] = {[*map(str, sys.path)]!r}"
    descriptors = [[end.fileno() for end in of_worker] for of_worker in ends]
    command = [python or sys.executable, "-c", _BOOTSTRAP.format(prepare=prepare, descriptors=descriptors)]
    try:
        return subprocess.Popen(command, pass_fds=[*chain(*descriptors)], stdin=subprocess.DEVNULL)
    except OSError as error:
        raise MemobenchError(
            f"{command[0]}: cannot be run ({error.strerror}); give the path of a Python 3.11 or later"
        ) from error


def _start_on_windows(python: str | None, *ends: Connection) -> Any:
    """A child inherits no descriptors there, so loky hands them over."""
    from loky.backend import get_context

    if python:
        raise MemobenchError("another Python for a worker needs Linux or macOS; leave out --python")
    process = get_context("loky").Process(target=serve, args=ends)
    # A daemon, such as a Dask worker, may not have children lest they be orphaned; ours end with it.
    parent = multiprocessing.current_process()
    was_daemon, parent.daemon = parent.daemon, False
    try:
        process.start()
    finally:
        parent.daemon = was_daemon
    return process


@cache
def _bridge() -> tempfile.TemporaryDirectory[str]:
    """Return a folder through which another Python finds the worker's pure-Python code, and nothing else."""
    folder = tempfile.TemporaryDirectory(prefix="memobench-bridge-")
    for package in ("memobench", "lazy_loader", "cloudpickle"):
        Path(folder.name, package).symlink_to(importlib.import_module(package).__path__[0])
    return folder


class Worker:
    """A live process that answers requests, or raises WorkerLostError."""

    def __init__(self, launched: _WorkerProcess) -> None:
        self._launched = launched
        self._lost: Failure | None = None
        self._is_starting = self._owes_reply = True
        self._reply: list[Any] | None = None
        with suppress(OSError):
            self._launched.requests.send(sys.argv)

    def wait_until_ready(self) -> None:
        if self._is_starting:
            with suppress(WorkerLostError):  # the next request says so
                pid = self.receive()
                if self._launched.exits:
                    self._launched.pid = pid
            self._is_starting = False

    def ask(
        self, *request: Any, patience_s: float | None = None, on_part: Callable[[Any], None] | None = None
    ) -> Any:
        """Return the reply. With `patience_s`, a worker that twice stays silent so long has hung."""
        self.send(*request)
        return self.receive(patience_s, on_part)

    def send(self, *request: Any) -> None:
        self.wait_until_ready()
        with Interrupts.held(), suppress(OSError):  # receiving says how it died
            self._owes_reply = True
            self._launched.requests.send(request)

    def interrupt(self) -> Any:
        """Return what the worker has to show for the request that Ctrl-C cut short, if anything."""
        if self._lost or self._is_starting or not self._owes_reply:
            return None
        if self._reply is None:
            if os.name == "posix":
                os.kill(self._launched.pid, signal.SIGINT)
            while not self._lost and self._reply is None:
                if not self._launched.requests.poll(_GRACE_S):
                    self._kill(("KeyboardInterrupt", "the worker was stopped"))
                with suppress(WorkerLostError):
                    self._read(None)
        with suppress(Exception, KeyboardInterrupt):
            return self.receive()
        return None

    def shut_down(self) -> None:
        with suppress(OSError):
            self._launched.requests.send(None)

    def wait_for_exit(self) -> None:
        with self._launched.requests, self._launched.lifeline:
            if self._launched.exit_code(_GRACE_S) is None:
                self._kill(("WorkerCrashed", "the worker was stopped"))

    def receive(self, patience_s: float | None = None, on_part: Callable[[Any], None] | None = None) -> Any:
        while self._reply is None:
            self._wait_for_message(patience_s)
            self._read(on_part)
        (kind, *reply), self._reply, self._owes_reply = self._reply, None, False
        if kind == DONE:
            return reply[0]
        raise _rebuilt(*reply)

    def _wait_for_message(self, patience_s: float | None) -> None:
        requests, lifeline = self._launched.requests, self._launched.lifeline
        with suppress(EOFError, OSError):  # reading says how it died
            while not self._lost and not requests.poll(patience_s):
                lifeline.send(None)
                if lifeline.poll(patience_s):
                    lifeline.recv()
                else:
                    self._kill(("TimeoutError", "the worker hung and was stopped"))

    def _read(self, on_part: Callable[[Any], None] | None) -> None:
        if self._lost:
            raise WorkerLostError(self._lost)
        with Interrupts.held():  # half a message would garble all that follow
            try:
                message = self._launched.requests.recv()
            except (EOFError, OSError):
                raise self._crashed() from None
            if message[0] != PART:
                self._reply = message
            elif on_part:
                on_part(message[1])

    def _crashed(self) -> WorkerLostError:
        code = self._launched.exit_code(_GRACE_S)
        how = f"was killed by signal {-code}" if code and code < 0 else f"exited with status {code}"
        self._lost = ("WorkerCrashed", f"the worker process {how}")
        return WorkerLostError(self._lost)

    def _kill(self, why: Failure) -> None:
        if not self._lost:
            with suppress(OSError):
                os.kill(self._launched.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._launched.exit_code(_GRACE_S)
            self._lost = why


def _rebuilt(pickled: bytes | None, failure: Failure) -> BaseException:
    try:
        error: BaseException = pickle.loads(pickled or b"")
    except Exception:
        return RuntimeError(": ".join(failure))
    return error


class WorkerPool:
    """Starts several replicates' workers side by side, so that none is starting while a block is timed."""

    def __init__(self) -> None:
        self._idle: list[tuple[Lineup, list[Worker]]] = []

    def start(
        self, now: Lineup, later: Iterable[Lineup] = (), spare_a_core: Callable[[], bool] = bool
    ) -> None:
        """If the workers that are needed `now` are lacking, start them, and some for `later`.

        For as long as `spare_a_core` says so, they leave a core to this process.
        """
        idle = Counter(lineup for lineup, _ in self._idle)
        if now in idle:
            return
        wanted, room = Counter([now]), _MOST_IDLE - len(now.pythons)
        for lineup in later:
            if (room := room - len(lineup.pythons)) < 0:
                break
            wanted[lineup] += 1
        starting = 0
        for lineup in (wanted - idle).elements():
            if starting + lineup.interpreters >= cpu_count() and spare_a_core():
                self._wait_until_ready()
                starting = 0
            self._idle.append((lineup, start_workers(lineup)))
            starting += lineup.interpreters

    def take(self, lineup: Lineup) -> list[Worker]:
        """Return a replicate's workers, once no worker is starting any more."""
        self.start(lineup)
        self._wait_until_ready()
        return self._idle.pop([idle for idle, _ in self._idle].index(lineup))[1]

    def close(self) -> None:
        workers, self._idle = [worker for _, workers in self._idle for worker in workers], []
        for worker in workers:
            worker.shut_down()
        for worker in workers:
            worker.wait_for_exit()

    def _wait_until_ready(self) -> None:
        for _, workers in self._idle:
            for worker in workers:
                worker.wait_until_ready()

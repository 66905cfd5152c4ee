"""Worker processes: starting one, talking to it, and the idle ones that are started ahead of their use.

A worker is never forked: forks share one memory layout, and some back ends hang in them.
"""

import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ...errors import MemobenchError
from ..block import Failure
from ..local import WorkerLostError
from ..signals import Interrupts
from .worker import DONE, PART, serve

_BOOTSTRAP = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
{prepare}
from multiprocessing.connection import Connection
from memobench.measure.workers.worker import serve
ends = [Connection(descriptor) for descriptor in {descriptors}]
import os
for end in ends:
    os.set_inheritable(end.fileno(), False)
serve(*ends)
"""
_GRACE_S = 3.0  # for a worker to hand over its rows after Ctrl-C, or to exit
_MOST_IDLE = 16


@dataclass(frozen=True)
class WorkerProcess:
    process: Any  # a Popen; on Windows a loky Process
    requests: Connection
    lifeline: Connection

    def exit_code(self, patience_s: float) -> int | None:
        """Return the exit code, negative for a signal, or None if the process is still running by then."""
        if not isinstance(self.process, subprocess.Popen):
            self.process.join(patience_s)
            code: int | None = self.process.exitcode
            return code
        try:
            return self.process.wait(patience_s)
        except subprocess.TimeoutExpired:
            return None


def launch(python: str | None) -> WorkerProcess:
    (requests, their_requests), (lifeline, their_lifeline) = multiprocessing.Pipe(), multiprocessing.Pipe()
    start = _start_on_posix if os.name == "posix" else _start_on_windows
    with their_requests, their_lifeline:
        return WorkerProcess(start(python, their_requests, their_lifeline), requests, lifeline)


def _start_on_posix(python: str | None, *ends: Connection) -> Any:
    prepare = f"sys.path[0] = {_bridge().name!r}" if python else f"sys.path[:] = {[*map(str, sys.path)]!r}"
    descriptors = [end.fileno() for end in ends]
    command = [python or sys.executable, "-c", _BOOTSTRAP.format(prepare=prepare, descriptors=descriptors)]
    try:
        return subprocess.Popen(command, pass_fds=descriptors, stdin=subprocess.DEVNULL)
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

    def __init__(self, python: str | None = None) -> None:
        self.python = python
        self._launched = launch(python)
        self._lost: Failure | None = None
        self._is_starting = self._owes_reply = True
        self._reply: list[Any] | None = None
        with suppress(OSError):
            self._launched.requests.send(sys.argv)

    def wait_until_ready(self) -> None:
        if self._is_starting:
            with suppress(WorkerLostError):  # the next request says so
                self.receive()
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
                os.kill(self._launched.process.pid, signal.SIGINT)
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
                os.kill(self._launched.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._launched.exit_code(_GRACE_S)
            self._lost = why


def _rebuilt(pickled: bytes | None, failure: Failure) -> BaseException:
    try:
        error: BaseException = pickle.loads(pickled or b"")
    except Exception:
        return RuntimeError(": ".join(failure))
    return error


class WorkerPool:
    """Starts workers side by side, in batches, so that none is starting while a block is timed."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []

    def start(self, now: Sequence[str | None], later: Iterable[str | None] = ()) -> None:
        """If workers are lacking for the Pythons needed `now`, start those, and some for `later`."""
        idle = Counter(worker.python for worker in self._idle)
        if Counter(now) - idle:
            wanted = Counter([*now, *islice(later, max(_MOST_IDLE - len(now), 0))])
            for python in (wanted - idle).elements():
                self._idle.append(Worker(python))

    def wait_until_ready(self) -> None:
        for worker in self._idle:
            worker.wait_until_ready()

    def take(self, python: str | None) -> Worker:
        worker = next(worker for worker in self._idle if worker.python == python)
        self._idle.remove(worker)
        return worker

    def close(self) -> None:
        for worker in self._idle:
            worker.shut_down()
        while self._idle:
            self._idle.pop().wait_for_exit()

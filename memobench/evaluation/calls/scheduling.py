"""Running tasks side by side: on threads here, and through them on an executor's workers."""

from __future__ import annotations

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle

from ...cases.executors import as_executor
from ...errors import MemobenchError
from .calling import failure_of
from .spending import RunStopped

_GRACE_S = 5  # for the calls in flight after Ctrl-C, which are paid for either way


class StageTask(NamedTuple):
    run: Callable[[], Iterable[StageTask] | None]  # returns the tasks that can now start
    exclusive: int | None = None  # tasks with the same number never overlap


class TaskQueue:
    """Runs tasks in order, and those that they lead to first, so that a stopped run has whole results."""

    def __init__(self, tasks: Iterable[StageTask], stop: Callable[[], None]) -> None:
        self._waiting, self._stop = deque(tasks), stop
        self._running: list[int | None] = []
        self._error: BaseException | None = None
        self._change = threading.Condition()

    def run(self, concurrency: int) -> None:
        if concurrency == 1:
            self._work()
        else:
            threads = [threading.Thread(target=self._work, daemon=True) for _ in range(concurrency)]
            for thread in threads:
                thread.start()
            try:
                for thread in threads:
                    thread.join()
            except BaseException as error:
                self._abort(error)
                deadline = time.monotonic() + _GRACE_S
                with self._change:
                    self._change.wait_for(lambda: not self._running, deadline - time.monotonic())
        if self._error and not isinstance(self._error, RunStopped):
            raise self._error

    def _work(self) -> None:
        while task := self._take():
            following: list[StageTask] = []
            try:
                following += task.run() or ()
            except BaseException as error:
                self._abort(error)
            with self._change:
                self._running.remove(task.exclusive)
                self._waiting.extendleft(reversed(following))
                self._change.notify_all()

    def _take(self) -> StageTask | None:
        with self._change:
            while not self._error and (self._waiting or self._running):
                for position, task in enumerate(self._waiting):
                    if task.exclusive is None or task.exclusive not in self._running:
                        del self._waiting[position]
                        self._running.append(task.exclusive)
                        return task
                self._change.wait()
            return None

    def _abort(self, error: BaseException) -> None:
        with self._change:
            if self._error is None or isinstance(self._error, RunStopped):
                self._error = error
            self._change.notify_all()
        self._stop()


class WorkLostError(Exception):
    """The executor did not bring a result back, which is no system's or model's fault."""


class RemoteCalls:
    """Sends calls to an executor. The journal and the cap stay with the caller."""

    def __init__(self, executor: Any) -> None:
        self._executor = as_executor(executor)
        self.name = type(executor).__name__
        threads = executor.nthreads().values() if hasattr(executor, "nthreads") else ()
        self.slots = max(sum(threads), getattr(executor, "_max_workers", 1))

    @staticmethod
    def pack(thing: object, who: str) -> bytes:
        try:
            return bytes(cloudpickle.dumps(thing))
        except Exception as error:
            raise MemobenchError(
                f"{who} cannot be sent to the executor ({': '.join(failure_of(error))}); "
                "pass a class or a function that opens its connections itself"
            ) from error

    def call(self, function: Callable[..., Any], packed: bytes, *arguments: Any, keep: bool = False) -> Any:
        """Return `function(unpacked, *arguments)`. With `keep` a worker unpacks it once, as a model needs."""
        try:
            return self._executor.submit(_call_unpacked, function, packed, keep, *arguments).result()
        except (Exception, CancelledError) as error:
            raise WorkLostError(": ".join(failure_of(error))) from error


_kept = lru_cache(maxsize=4)(pickle.loads)


def _call_unpacked(function: Callable[..., Any], packed: bytes, keep: bool, *arguments: Any) -> Any:
    return function(_kept(packed) if keep else pickle.loads(packed), *arguments)

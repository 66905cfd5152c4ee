"""Running an evaluation's tasks side by side, on threads."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..models.budget import RunStopped
from ..models.client import GRACE_S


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
                deadline = time.monotonic() + GRACE_S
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

"""The threads that make a case's calls where it has concurrency or a timeout.

They are daemons, unlike a ThreadPoolExecutor's, so a call that never returns cannot hold up the exit. They
report through a SimpleQueue, since Ctrl-C can leave the lock of a Future held for good.
"""

import math
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from ...cases.clock import real_time

# Past this many threads that are stuck in calls, no more calls are risked.
MOST_STUCK = 64
# A signal that reaches another thread does not wake the main one, which alone can act on it.
_LONGEST_WAIT_S = 0.1


class Abandoned(BaseException):
    """Raised inside a call that outlived its timeout, so that a busy loop stops taking the interpreter."""


class PoolObserver(Protocol):
    def patience(self) -> float:
        """Return the seconds until a call could next be overdue."""

    def give_up_overdue(self) -> set[int]:
        """Record the overdue calls as failed, and return the slots of the threads that are stuck in them."""


class PoolJob:
    def __init__(self, work: Callable[[], Any], finished: "queue.SimpleQueue[None]") -> None:
        self._work, self._finished = work, finished
        self._value: Any = None
        self._error: BaseException | None = None
        self.done = False

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error
        self.done = True
        self._finished.put(None)

    def result(self, seconds: float | None = None) -> Any:
        deadline = real_time.monotonic() + (seconds or math.inf)
        while not self.done:
            if real_time.monotonic() > deadline:
                raise TimeoutError
            _wait(self._finished, math.inf)
        if self._error:
            raise self._error
        return self._value


def _wait(finished: "queue.SimpleQueue[None]", seconds: float) -> None:
    with suppress(queue.Empty):
        finished.get(timeout=min(seconds, _LONGEST_WAIT_S))


class PoolThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="memobench-caller", daemon=True)
        self._jobs: queue.SimpleQueue[PoolJob | None] = queue.SimpleQueue()
        self.latest: PoolJob | None = None
        self.start()

    def run(self) -> None:
        with suppress(Abandoned):
            for job in iter(self._jobs.get, None):
                job.run()

    def submit(self, job: PoolJob) -> None:
        self.latest = job
        self._jobs.put(job)

    def shut_down(self) -> None:
        self._jobs.put(None)

    def abandon(self) -> None:
        import ctypes

        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self.ident or 0), ctypes.py_object(Abandoned)
        )
        self.shut_down()


class DaemonPool:
    """Runs jobs on the calling thread where it can, and on lasting threads of its own where it must."""

    def __init__(self, *, guarded: bool) -> None:
        self.guarded = guarded  # the calling thread must stay free, to enforce a timeout
        self._threads: dict[int, PoolThread] = {}
        self._abandoned: list[PoolThread] = []

    def exhausted(self) -> bool:
        return sum(thread.is_alive() for thread in self._abandoned) >= MOST_STUCK

    def may_be_stuck(self) -> bool:
        return bool(self._abandoned) or any(
            one.latest and not one.latest.done for one in self._threads.values()
        )

    def run_serial(self, work: Callable[[], Any], seconds: float | None = None) -> Any:
        """Run `work` on the thread that makes serial calls, which thread-bound state needs."""
        return self.submit(0, work).result(seconds) if self.guarded else work()

    def run(
        self,
        work: Callable[[int], None],
        copies: int,
        observer: PoolObserver | None,
        enough: Callable[[], bool] = bool,
    ) -> None:
        """Run `work(slot)` in up to `copies` slots at once, and again wherever a thread gets stuck."""
        if copies == 1 and not self.guarded:
            work(0)
            return
        finished: queue.SimpleQueue[None] = queue.SimpleQueue()
        running = {
            slot: self.submit(slot, partial(work, slot), finished) for slot in range(copies) if not enough()
        }
        while running:
            _wait(finished, observer.patience() if observer else math.inf)
            for slot in [slot for slot, job in running.items() if job.done]:
                running.pop(slot).result()
            for slot in observer.give_up_overdue() if observer and running else ():
                stuck = self._threads.pop(slot)
                stuck.abandon()
                self._abandoned.append(stuck)
                running[slot] = self.submit(slot, partial(work, slot), finished)

    def shut_down(self) -> None:
        while self._threads:
            self._threads.popitem()[1].shut_down()

    def submit(
        self, slot: int, work: Callable[[], Any], finished: "queue.SimpleQueue[None] | None" = None
    ) -> PoolJob:
        if slot not in self._threads:
            self._threads[slot] = PoolThread()
        job = PoolJob(work, finished or queue.SimpleQueue())
        self._threads[slot].submit(job)
        return job

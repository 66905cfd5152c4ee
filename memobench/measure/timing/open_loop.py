"""The open loop: when each call is due, and what becomes of those that are late.

There is no queue. Each free caller claims the next call and waits until it is due, so when all are
busy the calls are claimed late, in order, and a backlog takes no memory.
"""

import asyncio
import random
import threading
from collections.abc import Iterator
from contextlib import suppress

from ... import schema
from ...cases.clock import Clock, real_time
from ..block import NEVER
from .recorder import Recorder

MOST_BACKLOG_CALLS = 10_000
MOST_BACKLOG_S = 10.0
# The most calls in flight where the case gives no `concurrency`.
THREADS, TASKS = 64, 1024
# An event loop's timers fire up to a millisecond late, so the end of a wait is spent yielding instead.
_TIMER_SLACK_S = 0.0015
_SHED = (
    "BacklogError",
    f"not sent: the backlog was over {MOST_BACKLOG_CALLS:,} calls or {MOST_BACKLOG_S:g} s; lower the rate",
)


class Arrivals(Iterator[int]):
    """Hands out the calls' indices, and knows when each is due."""

    def __init__(
        self,
        indices: Iterator[int],
        rate: float,
        *,
        poisson: bool,
        seed: str,
        clock: Clock,
        recorder: Recorder,
    ) -> None:
        self._indices, self._clock, self._recorder = indices, clock, recorder
        self._gap_ns = 1e9 / rate
        self._chance = random.Random(seed) if poisson else None
        self._most_late_ns = min(MOST_BACKLOG_CALLS * self._gap_ns, MOST_BACKLOG_S * 1e9)
        self._claiming = threading.Lock()
        self._origin: int | None = None
        self._offset_ns = 0.0
        self._due: dict[int, int] = {}
        self._in_flight: set[int] = set()
        self._all_busy_until = NEVER
        self.callers = 1
        self.wake = threading.Event()  # ends every thread's wait early
        self._tasks_woken = asyncio.Event()

    @staticmethod
    def usual_callers(*, is_async: bool) -> int:
        return TASKS if is_async else THREADS

    def __next__(self) -> int:
        with self._claiming:
            now = self._clock()
            if self._origin is None:
                self._origin = now
            for index in self._indices:
                due = self._origin + round(self._offset_ns)
                self._offset_ns += self._gap_ns * (self._chance.expovariate(1) if self._chance else 1)
                if now - due <= self._most_late_ns:
                    self._due[index] = due
                    return index
                self._recorder.failures[index] = _SHED
                self._recorder.measures[schema.QUEUE_MS][index] = (now - due) / 1e6
                self._recorder.record(index, due, now)
        raise StopIteration

    def sleep(self, index: int) -> None:
        if (seconds := self._seconds_until(index)) > 0:
            self.wake.wait(seconds)

    async def sleep_on_loop(self, index: int) -> None:
        if (seconds := self._seconds_until(index)) > 0:
            until = real_time.perf_counter() + seconds
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds - _TIMER_SLACK_S):
                    await self._tasks_woken.wait()
                    return
            while real_time.perf_counter() < until:
                await asyncio.sleep(0)

    def wake_tasks(self) -> None:
        self._tasks_woken.set()

    def _seconds_until(self, index: int) -> float:
        seconds = (self._due[index] - self._clock()) / 1e9
        if seconds > 0 and (sleep := getattr(self._clock, "sleep", None)):  # a fake clock skips the wait
            sleep(seconds)
            return 0
        return seconds

    def begin(self, index: int) -> None:
        self._in_flight.add(index)
        # Lateness that busy callers do not explain is the generator's own.
        late_ns = self._clock() - max(self._due[index], self._all_busy_until)
        self._recorder.measures[schema.LAG_MS][index] = max(late_ns, 0) / 1e6

    def end(self, index: int) -> None:
        if len(self._in_flight) >= self.callers:
            self._all_busy_until = self._clock()
        self._in_flight.discard(index)

    def count_from_due(self, index: int, started: int) -> int:
        """Return when the call's time begins, having recorded its wait."""
        self._in_flight.discard(index)
        due = min(self._due.pop(index), started)
        self._recorder.measures[schema.QUEUE_MS][index] = (started - due) / 1e6
        return due

"""Noticing the calls that will not return."""

from collections.abc import Callable
from typing import NamedTuple

from ...candidates.timeouts import late_message
from ...cases import event_loop
from ...cases.clock import Clock, real_time

# A late call that still returns keeps its thread, and with it any thread-bound state, so it gets as long
# again, and at least this. A coroutine is cancelled at its timeout, and gets longer to clean up.
_LEAST_GRACE_S = 0.05
_CANCEL_GRACE_S = 1.0


class _RunningCall(NamedTuple):
    slot: int
    on_loop: bool
    started: int
    overdue_at: float


def timed_out(timeout: float) -> TimeoutError:
    return TimeoutError(late_message(timeout))


class Watchdog:
    """Lists the calls in flight. Whoever takes one off, its caller or the watchdog, records it."""

    def __init__(self, timeout: float, clock: Clock, record: Callable[[int, int, int], None]) -> None:
        self._clock, self._record = clock, record
        self._sync_limit = timeout + max(timeout, _LEAST_GRACE_S)
        self._async_limit = timeout + max(timeout, _CANCEL_GRACE_S)
        self._running: dict[int, _RunningCall] = {}

    def begin(self, index: int, slot: int, on_loop: bool) -> None:
        limit = self._async_limit if on_loop else self._sync_limit
        self._running[index] = _RunningCall(slot, on_loop, self._clock(), real_time.monotonic() + limit)

    def end(self, index: int) -> bool:
        """Tell whether the call is still its caller's to record."""
        return self._running.pop(index, None) is not None

    def patience(self) -> float:
        now = real_time.monotonic()
        deadlines = [call.overdue_at for call in self._running.copy().values()]
        return max(min([now + self._sync_limit, *deadlines]) - now, 0.001)

    def give_up_overdue(self) -> set[int]:
        now, running = real_time.monotonic(), self._running.copy()
        overdue = {call.slot for call in running.values() if call.overdue_at <= now}
        # A blocked event loop takes every call on it down too.
        lost = {index: call for index, call in running.items() if call.slot in overdue and self.end(index)}
        for index, call in lost.items():
            self._record(index, call.started, self._clock())
        if any(call.on_loop for call in lost.values()):
            event_loop.abandon()
        return {call.slot for call in lost.values()}

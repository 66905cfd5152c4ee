"""What can be read around each call besides its time. Meters start before the clock and stop after it."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Protocol

from ... import schema
from .recorder import Recorder

if TYPE_CHECKING:
    import asyncio


class CallMeter(Protocol):
    def begin(self, index: int) -> None: ...

    def end(self, index: int) -> None: ...


class CpuMeter:
    """The process's CPU time, which includes native threads. Calls that overlap share it evenly."""

    def __init__(self, recorder: Recorder) -> None:
        self._values = recorder.measures[schema.CPU_MS]
        self._read_at = 0
        self._share_ns = 0.0  # what a call that had been running all along would have been charged
        self._share_at_begin: dict[int, float] = {}

    def begin(self, index: int) -> None:
        self._share_at_begin[index] = self._advance()

    def end(self, index: int) -> None:
        self._values[index] = (self._advance() - self._share_at_begin.pop(index)) / 1e6

    def _advance(self) -> float:
        before, self._read_at = self._read_at, time.process_time_ns()
        if running := len(self._share_at_begin):
            self._share_ns += max(self._read_at - before, 0) / running
        return self._share_ns


class PeakMeter:
    """The most that Python's allocator held during the call, above what it held before."""

    def __init__(self, recorder: Recorder) -> None:
        import tracemalloc

        self._tracemalloc = tracemalloc
        self._values = recorder.measures[schema.PEAK_MB]
        self._before = 0

    def begin(self, index: int) -> None:
        self._before = self._tracemalloc.get_traced_memory()[0]
        self._tracemalloc.reset_peak()

    def end(self, index: int) -> None:
        peak = self._tracemalloc.get_traced_memory()[1]
        self._values[index] = max(peak - self._before, 0) / schema.BYTES_PER_MB


class LoopDelayMeter:
    """The longest that a timer, due every millisecond, was kept waiting during the call."""

    TICK_S = 0.001

    def __init__(self, recorder: Recorder) -> None:
        from asyncio import get_running_loop

        self._recorder, self._loop = recorder, get_running_loop
        self._timer: asyncio.TimerHandle | None = None
        self._began: dict[int, float] = {}
        self._worst: dict[int, float] = {}

    def begin(self, index: int) -> None:
        self._began[index], self._worst[index] = time.monotonic(), 0.0
        if self._timer is None:
            self._timer = self._loop().call_later(0, self._tick)

    def end(self, index: int) -> None:
        if index not in self._began:
            return
        self._charge(index)
        del self._began[index]
        self._recorder.measures[schema.LOOP_DELAY_MS][index] = self._worst.pop(index) * 1e3
        if self._timer and not self._began:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        for index in self._began:
            self._charge(index)
        self._timer = self._loop().call_later(self.TICK_S, self._tick)

    def _charge(self, index: int) -> None:
        if self._timer:
            waiting_since = max(self._timer.when(), self._began[index])
            self._worst[index] = max(self._worst[index], time.monotonic() - waiting_since)

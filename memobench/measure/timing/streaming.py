"""Handing over the calls of a block that cannot pause, so that a crash does not take them all with it."""

import threading

from ...cases.clock import real_time
from ..block import PartSink
from .recorder import Recorder

_INTERVAL_S = 0.1


class CallStream:
    """Now and then, a caller that has just finished a call passes on all those that ended since last time."""

    def __init__(self, recorder: Recorder, sink: PartSink) -> None:
        self._recorder, self._sink = recorder, sink
        self._unsent: list[int] = []
        self._sending = threading.Lock()
        self._due = real_time.monotonic() + _INTERVAL_S
        self._is_open = True
        self.concurrency = 1

    def add(self, index: int) -> None:
        self._unsent.append(index)
        if real_time.monotonic() >= self._due and self._sending.acquire(blocking=False):
            try:
                self._send()
            finally:
                self._sending.release()

    def close(self) -> None:
        """Send nothing more, since the block's result is about to follow."""
        with self._sending:
            self._is_open = False

    def _send(self) -> None:
        indices = self._unsent[:]
        del self._unsent[: len(indices)]
        if self._is_open:
            part = self._recorder.result_of(sorted(indices))
            part.partial, part.concurrency = True, self.concurrency
            self._sink(part)
        self._due = real_time.monotonic() + _INTERVAL_S

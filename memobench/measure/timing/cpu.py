"""The CPU around a block: which core the block starts on, how fast that is, and how the candidate uses it."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ...cases.clock import Clock, real_time
from ..block import BlockResult
from .daemon_pool import PoolThread

_PAUSE_NS = 4_000_000
_BLOCKS_PER_PAUSE = 4
_BUSY_SHARE = 0.1


def move_to_core(choice: int) -> None:
    """Move this thread to one of its cores, and free it at once so that threaded work keeps them all.

    Every candidate's block starts on the same core, since cores differ in speed from moment to moment.
    """
    with on_core(choice):
        pass


@contextmanager
def on_core(choice: int) -> Iterator[None]:
    """Keep this thread on one of its cores meanwhile, where the system allows that."""
    with ExitStack() as freeing:
        if hasattr(os, "sched_setaffinity"):
            with suppress(OSError):  # a sandbox may forbid it
                allowed = os.sched_getaffinity(0)
                freeing.callback(_allow, allowed)
                _allow({sorted(allowed)[choice % len(allowed)]})
        yield


def _allow(cores: set[int]) -> None:
    with suppress(OSError):
        os.sched_setaffinity(0, cores)


def _probe_work() -> int:
    # This is part of the file format. Changing it would bend every comparison with a saved run.
    total = 0
    seen = {}
    for number in range(400):
        total = (total * 31 + number) % 65_521
        seen[total & 63] = number
    return total + len(seen)


def probe_ns(clock: Clock) -> int:
    """Return the median time of five calls of the probe: fixed work that tells how fast the machine is."""
    times = []
    for _ in range(5):
        started = clock()
        _probe_work()
        times.append(clock() - started)
    return sorted(times)[2]


class CpuUsage:
    """The process's use of the CPU from now on."""

    def __init__(self) -> None:
        self._cpu_ns, self._waits = real_time.process_time_ns(), _waits_so_far()

    def share_of(self, block: BlockResult) -> float | None:
        """Return at most what share of the calls' time was computing, or None if they seldom waited.

        On a busy machine any call has a low share, but only one that waits gives up its core by itself.
        """
        if _waits_so_far() - self._waits < len(block) / block.concurrency / 2:
            return None
        cpu_ns = real_time.process_time_ns() - self._cpu_ns
        timed_ns = min(sum(block.ended) - sum(block.started), block.elapsed_ns)
        return cpu_ns / timed_ns if timed_ns > 0 else None


def _waits_so_far() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


class ThreadWatch:
    """Finds a thread that a candidate started and that keeps computing while none of its calls runs."""

    def __init__(self) -> None:
        self._clocks: dict[threading.Thread, int] = {}
        self._busy_ns: Counter[str] = Counter()
        self._blocks = self._pauses = 0

    @contextmanager
    def adopting(self) -> Iterator[None]:
        """Count the threads that start meanwhile as the candidate's."""
        before = set(threading.enumerate())
        yield
        self._clocks = {thread: clock for thread, clock in self._clocks.items() if thread.is_alive()}
        for thread in set(threading.enumerate()) - before if hasattr(time, "pthread_getcpuclockid") else ():
            if thread.ident and thread.is_alive() and not isinstance(thread, PoolThread):
                with suppress(OSError):
                    self._clocks[thread] = time.pthread_getcpuclockid(thread.ident)

    def after_block(self) -> None:
        """Now and then, stand still for a moment and see which of the threads do not."""
        if not self._clocks:
            return
        if self._blocks % _BLOCKS_PER_PAUSE == 0:
            before, process_ns = self._read(), real_time.process_time_ns()
            real_time.sleep(_PAUSE_NS / 1e9)
            after, process_ns = self._read(), real_time.process_time_ns() - process_ns
            for thread, cpu_ns in before.items():  # the clock of one that has ended is gone
                self._busy_ns[thread.name] += after[thread] - cpu_ns if thread in after else process_ns
            self._pauses += 1
        self._blocks += 1

    def busiest(self) -> str | None:
        if self._busy_ns.total() <= _BUSY_SHARE * _PAUSE_NS * self._pauses:
            return None
        return self._busy_ns.most_common(1)[0][0]

    def _read(self) -> dict[threading.Thread, int]:
        readings = {}
        for thread, clock in self._clocks.items():
            with suppress(OSError):
                readings[thread] = real_time.clock_gettime_ns(clock)
        return readings

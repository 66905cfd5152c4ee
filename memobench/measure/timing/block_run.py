"""Running one block, with as many callers as the case asks for."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ... import schema
from ...cases import event_loop
from ...cases.hooks import Context
from ...files.redaction import describe
from ..block import NEVER, BlockResult, BlockSpec, PartSink
from .cpu import move_to_core
from .daemon_pool import MOST_STUCK
from .loop import TimingLoop
from .meters import CallMeter, CpuMeter, LoopDelayMeter, PeakMeter
from .recorder import CallStream, Recorder
from .timeouts import Watchdog, timed_out

if TYPE_CHECKING:
    import asyncio

    from ..local import LocalCase
    from .open_loop import Arrivals

_CANCEL_S = 1.0  # how long calls get to clean up after Ctrl-C


class BlockRun:
    """What the callers of one block share."""

    def __init__(self, local: LocalCase, spec: BlockSpec, sink: PartSink | None = None) -> None:
        case, options = local.case, local.options
        self._local, self._spec = local, spec
        self.shared, self.hooks = local.ctx, local.hooks
        self.clock, self.timeout = options.clock, case.timeout
        self.recorder = Recorder(spec)
        self.stream = CallStream(self.recorder, sink) if sink else None
        self.over = self.interrupted = False
        self.begun = threading.Event()
        self.scored = spec.phase != schema.BACKGROUND
        self._raised: BaseException | None = None
        self._suspended: list[Coroutine[Any, Any, None]] = []
        self._tasks: list[asyncio.Task[None]] = []

        self.indices: Iterator[int] = iter(range(-spec.settle, spec.calls))
        self._serial = spec.phase in (schema.COLD, schema.MEMORY)
        self.arrivals: Arrivals | None = None
        self.meters: list[CallMeter] = []
        if case.rate and spec.calls and not self._serial:
            from . import open_loop

            self.indices = self.arrivals = open_loop.Arrivals(
                self.indices,
                case.rate,
                poisson=case.arrivals == "poisson",
                seed=spec.seed,
                clock=self.clock,
                recorder=self.recorder,
            )
            self.meters.append(self.arrivals)
        elif spec.seconds:
            self.indices = itertools.takewhile(self._in_time, self.indices)
        if spec.phase == schema.MEMORY:
            self.meters.append(PeakMeter(self.recorder))
        elif "cpu" in options.track:
            self.meters.append(CpuMeter(self.recorder))
        self.meters_on_loop = [*self.meters]
        if "loop_delay" in options.track and spec.phase != schema.MEMORY:
            self.meters_on_loop.insert(0, LoopDelayMeter(self.recorder))
        self.watchdog = Watchdog(case.timeout, self.clock, self._record_overdue) if case.timeout else None
        self.bare = self.hooks.only_run and not (self.meters_on_loop or self.watchdog or self.stream)
        self._started_at = self.clock()

    @property
    def is_async(self) -> bool:
        return self._local.is_async

    @property
    def has_one_thread(self) -> bool:
        """Whether the thread that runs the block makes all its calls, so that no other reads the recorder."""
        return self._callers() == 1 and not self._local.pool.guarded

    def run(self) -> BlockResult:
        pool = self._local.pool
        try:
            if not self.is_async:
                pool.run(self._serve_by_hand, self._callers(), self.watchdog, lambda: self.is_async)
            if self._suspended or (self.is_async and not self.begun.is_set()):
                pool.run(self._serve_on_loop, 1, self.watchdog)
        except KeyboardInterrupt:
            self.interrupt()
        finally:
            self.stop()
            if self.stream:
                self.stream.close()
        if self.interrupted and self._tasks and not self.watchdog:
            import asyncio

            event_loop.wait(asyncio.wait(self._tasks, timeout=_CANCEL_S))
        if self._raised:
            raise self._raised
        elapsed_ns = self.clock() - self._started_at
        block = self.recorder.result()
        block.concurrency, block.interrupted, block.elapsed_ns = self._callers(), self.interrupted, elapsed_ns
        return block

    def _callers(self) -> int:
        usual = self.arrivals.usual_callers(is_async=self.is_async) if self.arrivals else 1
        return 1 if self._serial else self._local.case.concurrency or usual

    def _begin(self, slot: int) -> None:
        if self.arrivals:
            self.arrivals.callers = self._callers()
        if self.stream:
            self.stream.concurrency = self._callers()
        if self._spec.phase != schema.BACKGROUND:
            move_to_core(self._spec.core + slot)
        self.begun.set()

    def _serve_by_hand(self, slot: int) -> None:
        loop = TimingLoop(self, slot, on_loop=False)
        self._begin(slot)  # before the coroutine exists, or Ctrl-C here would leave it never awaited
        with suppress(StopIteration):
            (serving := loop.serve()).send(None)
            self._suspended.append(serving)

    def _serve_on_loop(self, slot: int) -> None:
        self._begin(slot)
        event_loop.wait(self._gather())

    async def _gather(self) -> None:
        import asyncio

        serving, self._suspended = self._suspended, []
        wanted = min(self._callers(), self._spec.settle + self._spec.calls)
        if self.bare:  # no caller needs a `ctx` of its own
            loop = TimingLoop(self, 0, on_loop=True)
            serving += [loop.serve_bare_async() for _ in range(wanted - len(serving))]
        else:
            serving += [TimingLoop(self, 0, on_loop=True).serve() for _ in range(wanted - len(serving))]
        self._tasks = [asyncio.ensure_future(caller) for caller in serving]
        for outcome in await asyncio.gather(*self._tasks, return_exceptions=True):
            if outcome and not isinstance(outcome, asyncio.CancelledError):
                raise outcome

    def _in_time(self, index: int) -> bool:
        return index <= 0 or self.clock() - self._started_at < (self._spec.seconds or 0) * 1e9

    def found_async(self) -> None:
        self._local.is_async = True
        if self.arrivals:
            self.arrivals.wake.set()

    def stop(self) -> None:
        """Let the calls in flight end, and begin no more."""
        self.over = True
        self.begun.set()
        if self.arrivals:
            self.arrivals.wake.set()
            if self._tasks:
                self._tasks[0].get_loop().call_soon_threadsafe(self.arrivals.wake_tasks)

    def interrupt(self) -> None:
        self.interrupted = True
        self.stop()
        for task in self._tasks:
            task.get_loop().call_soon_threadsafe(task.cancel)

    def point_at(self, ctx: Context, index: int) -> None:
        """Point `ctx` at a call. Warm-up takes the inputs before the block's, so as to cache none."""
        spec, items = self._spec, self._local.items
        ctx.warmup, ctx.duration_ms = index < 0, None
        ctx.iteration = spec.warmed + spec.settle + index if index < 0 else spec.first + index
        if items:
            ctx.item_id, ctx.item = items[(spec.first + index) % len(items)]

    def admits(self, index: int) -> bool:
        """Tell whether the call may be made; if not, it has failed."""
        if not self.watchdog or not self._local.pool.exhausted():
            return True
        self.fail(index, TimeoutError(f"not called: {MOST_STUCK} earlier calls have still not returned"))
        self.recorder.record(index, NEVER, NEVER)
        return False

    def fail(self, index: int, error: BaseException, during: str = "") -> None:
        self.recorder.failures.setdefault(index, describe(error, during))
        options = self._local.options
        if not options.capture_errors:
            self._raised = self._raised or error
            self.stop()
        elif options.fail_fast and index >= 0:
            self.stop()

    def record(self, index: int, started: int, ended: int) -> None:
        if self.arrivals:
            started = self.arrivals.count_from_due(index, started)
        self.recorder.record(index, started, ended)

    def _record_overdue(self, index: int, started: int, ended: int) -> None:
        assert self.timeout
        self.fail(index, timed_out(self.timeout))
        self.record(index, started, ended)

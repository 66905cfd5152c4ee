"""A case that is set up and ready to run blocks, in this process."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .. import schema
from ..cases import event_loop
from ..cases.case import MAX_ITERATIONS, Case, Hook
from ..cases.hooks import CallHooks, Context, call_hook
from ..files.redaction import describe, redact_settings
from .block import BlockResult, BlockSpec, Failure, PartSink, TimingOptions
from .timing.block_run import BlockRun
from .timing.cpu import CpuUsage, ThreadWatch, probe_ns
from .timing.daemon_pool import DaemonPool
from .timing.loop import failure_types

# A stuck call may hold a lock that teardown needs.
_TEARDOWN_AFTER_STUCK_S = 5.0


@dataclass(frozen=True)
class Status:
    """How setting up or tearing down went, and what is known of the case by then."""

    failure: Failure | None = None
    settings: Any = field(default_factory=dict)
    stub: bool = False
    busy_thread: str | None = None


class WorkerLostError(Exception):
    """A worker crashed, hung or could not load its case."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


class CaseRunner(Protocol):
    """A candidate as the scheduler sees it, whether it lives here or in a worker."""

    def open(self) -> Status: ...

    def run_block(self, spec: BlockSpec, sink: PartSink | None = None) -> list[BlockResult]:
        """Return the block, and after it that of any background load. `sink` gets its calls as they end."""

    def close(self) -> Status: ...

    def shut_down(self) -> None: ...

    def wait_for_exit(self) -> None: ...


class LocalCase:
    def __init__(self, case: Case, options: TimingOptions, pool: DaemonPool | None = None) -> None:
        self.case, self.options = case, options
        self.hooks = CallHooks(case)
        self.items = [*(case.items or {}).items()]
        self.is_async = inspect.iscoroutinefunction(case.run) or inspect.isasyncgenfunction(case.run)
        self.pool = pool or DaemonPool(guarded=case.timeout is not None)
        self.ctx = Context()
        self._is_open = self._is_set_up = False
        self._threads = ThreadWatch()
        self._background = LocalCase(case.background, options) if case.background else None

    @classmethod
    def sharing_state(cls, cases: Sequence[Case], options: TimingOptions) -> list[LocalCase]:
        """Return the cases on one set of threads, since their state may be bound to a thread."""
        pool = DaemonPool(guarded=any(case.timeout for case in cases))
        return [cls(case, options, pool) for case in cases]

    def open(self, state: Any = None) -> Status:
        self.ctx = Context(state=state, stub=self.case.stub)
        self._is_open, self._is_set_up = True, False  # teardown is owed even if setup fails half done
        with self._threads.adopting():
            failure = self._run_hook("setup", self.case.setup)
        self._is_set_up = not failure
        if self._background and not failure:
            failure = self._background.open(self.ctx.state).failure
        return self._status(failure)

    def run_block(self, spec: BlockSpec, sink: PartSink | None = None) -> list[BlockResult]:
        if spec.phase == schema.MEMORY:
            from .timing.memory import memory_pass

            return [memory_pass(spec, lambda one: BlockRun(self, one).run())]
        is_measured = bool(spec.calls) and spec.phase == schema.MEASURE
        blocks: list[BlockResult] = []
        usage = CpuUsage()
        try:
            with self._threads.adopting():
                if self._background and is_measured:
                    blocks = self._run_beside(self._background, spec, sink)
                else:
                    blocks = [BlockRun(self, spec, sink).run()]
            if not blocks[0].interrupted:
                if is_measured and not self.options.own_clock:
                    blocks[0].cpu_share = usage.share_of(blocks[0])
                blocks[0].probe_ns = self.pool.run_serial(lambda: probe_ns(self.options.clock))
                if is_measured:
                    self._threads.after_block()
        except KeyboardInterrupt:
            blocks = blocks or [BlockResult(spec.phase)]
            blocks[0].interrupted = True
        return blocks

    def close(self) -> Status:
        if not self._is_open:
            return self._status(None)
        self._is_open = False
        try:
            failure = self._background.close().failure if self._background else None
        finally:
            limit = _TEARDOWN_AFTER_STUCK_S if self.pool.may_be_stuck() else None
            own_failure = self._run_hook("teardown", self.case.teardown, limit)
        return self._status(own_failure or failure)

    def shut_down(self) -> None:
        self.pool.shut_down()
        if self._background:
            self._background.shut_down()

    def wait_for_exit(self) -> None:
        """Return at once, since a thread may be stuck in a call for good."""

    def _run_beside(self, background: LocalCase, spec: BlockSpec, sink: PartSink | None) -> list[BlockResult]:
        load = BlockRun(
            background, replace(spec, phase=schema.BACKGROUND, calls=MAX_ITERATIONS, settle=0, seconds=None)
        )
        pool = DaemonPool(guarded=True)
        loaded = pool.submit(0, load.run)
        try:
            load.begun.wait()
            block = BlockRun(self, spec, sink).run()
        finally:
            load.stop()
            pool.shut_down()
        return [block] if block.interrupted else [block, loaded.result()]

    def _run_hook(self, name: str, hook: Hook | None, seconds: float | None = None) -> Failure | None:
        if hook is None:
            return None
        try:
            result = self.pool.run_serial(lambda: event_loop.resolve(call_hook(hook, self.ctx)), seconds)
        except failure_types() as error:
            if name == "teardown" and not self._is_set_up:
                return None  # it had no state to work on, and must not hide why
            if not self.options.capture_errors:
                raise
            return describe(error, name)
        if name == "setup":
            self.ctx.state = result
        return None

    def _status(self, failure: Failure | None) -> Status:
        return Status(failure, redact_settings(self.ctx.settings), self.ctx.stub, self._threads.busiest())

"""A case that is set up and ready to take turns, in this process."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .. import schema
from ..redaction import redact_settings
from . import event_loop
from .block import Block, Failure, Options, Order, describe
from .caller import CAUGHT
from .case import MAX_ITERATIONS, Case, Hook
from .crew import Crew
from .hooks import CallHooks, Context, call_hook
from .memory import memory_pass
from .probe import probe_ns
from .turn import Turn

# A stuck call may hold a lock that teardown needs.
_TEARDOWN_AFTER_STUCK_S = 5.0


@dataclass(frozen=True)
class Status:
    """How setting up or tearing down went, and what the case has said of itself."""

    failure: Failure | None = None
    settings: Any = field(default_factory=dict)
    stub: bool = False


class Player(Protocol):
    """A candidate as the scheduler sees it, whether it lives here or in a worker."""

    def open(self) -> Status: ...

    def play(self, order: Order) -> list[Block]:
        """Return the order's block, and after it that of any background load."""

    def close(self) -> Status: ...

    def dismiss(self) -> None: ...

    def wait_for_exit(self) -> None: ...


class LiveCase:
    def __init__(self, case: Case, options: Options) -> None:
        self.case, self.options = case, options
        self.hooks = CallHooks(case)
        self.items = [*(case.items or {}).items()]
        self.is_async = inspect.iscoroutinefunction(case.run)
        self.crew = Crew(guarded=case.timeout is not None)
        self.ctx = Context()
        self._is_open = self._is_set_up = False
        self._background = LiveCase(case.background, options) if case.background else None

    def open(self, state: Any = None) -> Status:
        self.ctx = Context(state=state, stub=self.case.stub)
        self._is_open, self._is_set_up = True, False  # teardown is owed even if setup fails half done
        failure = self._run_hook("setup", self.case.setup)
        self._is_set_up = not failure
        if self._background and not failure:
            failure = self._background.open(self.ctx.state).failure
        return self._status(failure)

    def play(self, order: Order) -> list[Block]:
        if order.phase == schema.MEMORY:
            return [memory_pass(order, lambda one: Turn(self, one).play())]
        if self._background and order.calls and order.phase == schema.MEASURE:
            blocks = self._play_beside(self._background, order)
        else:
            blocks = [Turn(self, order).play()]
        try:
            if not blocks[0].interrupted:
                blocks[0].probe_ns = self.crew.at_home(lambda: probe_ns(self.options.clock))
        except KeyboardInterrupt:
            blocks[0].interrupted = True
        return blocks

    def close(self) -> Status:
        if not self._is_open:
            return self._status(None)
        self._is_open = False
        try:
            failure = self._background.close().failure if self._background else None
        finally:
            limit = _TEARDOWN_AFTER_STUCK_S if self.crew.may_be_stuck() else None
            own_failure = self._run_hook("teardown", self.case.teardown, limit)
        return self._status(own_failure or failure)

    def dismiss(self) -> None:
        self.crew.dismiss()
        if self._background:
            self._background.dismiss()

    def wait_for_exit(self) -> None:
        """Return at once, since a thread may be stuck in a call for good."""

    def _play_beside(self, background: LiveCase, order: Order) -> list[Block]:
        load = Turn(
            background, replace(order, phase=schema.BACKGROUND, calls=MAX_ITERATIONS, settle=0, seconds=None)
        )
        runner = Crew(guarded=True)
        loaded = runner.submit(0, load.play)
        try:
            load.begun.wait()
            block = Turn(self, order).play()
        finally:
            load.stop()
            runner.dismiss()
        return [block] if block.interrupted else [block, loaded.result()]

    def _run_hook(self, name: str, hook: Hook | None, seconds: float | None = None) -> Failure | None:
        if hook is None:
            return None
        try:
            result = self.crew.at_home(lambda: event_loop.resolve(call_hook(hook, self.ctx)), seconds)
        except CAUGHT as error:
            if name == "teardown" and not self._is_set_up:
                return None  # it had no state to work on, and must not hide why
            if not self.options.capture_errors:
                raise
            return describe(error, name)
        if name == "setup":
            self.ctx.state = result
        return None

    def _status(self, failure: Failure | None) -> Status:
        return Status(failure, redact_settings(self.ctx.settings), self.ctx.stub)

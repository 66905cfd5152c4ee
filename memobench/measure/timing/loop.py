"""The timing loop.

One coroutine serves sync and async cases. For sync work a thread drives it by hand and it never suspends.
Whether `run` is async shows only when it returns an awaitable: then the coroutine suspends once, and the
event loop takes it over where it stood.
"""

from __future__ import annotations

import types
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any

from ...cases import event_loop
from ...cases.hooks import Context
from ..block import NEVER
from .daemon_pool import Abandoned
from .lazy import consume, is_lazy
from .recorder import UNWRITTEN
from .timeouts import timed_out

if TYPE_CHECKING:
    from .block_run import BlockRun


class ValidationError(Exception):
    """`validate` returned False."""


def failure_types() -> tuple[type[BaseException], ...]:
    """Return what fails a call and lets the run go on. A function, so that asyncio loads only if needed."""
    from asyncio import CancelledError

    return Exception, SystemExit, CancelledError


@types.coroutine
def _suspend() -> Generator[None, None, None]:
    yield


class TimingLoop:
    """Makes one of its block's calls after another, until none is left."""

    def __init__(self, block: BlockRun, slot: int, *, on_loop: bool) -> None:
        self._block, self._slot, self._on_loop = block, slot, on_loop
        self._ctx = ctx = Context(state=block.shared.state, settings=block.shared.settings)
        self._run = block.hooks.bind("run", ctx)
        self._before_each = block.hooks.bind("before_each", ctx)
        self._after_each = block.hooks.bind("after_each", ctx)
        self._validate = block.hooks.bind("validate", ctx)
        self._score = block.hooks.bind("score", ctx) if block.scored else None

    async def serve(self) -> None:
        block = self._block
        try:
            for index in () if block.over else block.indices:
                if block.arrivals and not await self._wait_until_due(index):
                    return None
                await self._call(index)
                if block.over:
                    return None
                if block.bare:
                    return await self.serve_bare_async() if self._on_loop else self._serve_bare()
        except KeyboardInterrupt:
            block.interrupt()

    def _serve_bare(self) -> None:
        """Do what `_call` does, for a sync case with no hook, meter or timeout, in a third of the time."""
        block, recorder = self._block, self._block.recorder
        if not (recorder.is_counted and block.has_one_thread):
            self._call_bare(block.indices, recorder.started, recorder.ended)
            return
        # A list takes a time much faster than the recorder's arrays do, so a lone caller fills short lists.
        for batch in recorder.batches_from(next(block.indices, None)):
            starts, ends = [UNWRITTEN] * len(batch), [UNWRITTEN] * len(batch)
            try:
                self._call_bare(range(len(batch)), starts, ends, batch.start)
            finally:
                recorder.record_batch(batch, starts, ends)
            if block.over:
                return

    def _call_bare(self, indices: Iterable[int], starts: Any, ends: Any, offset: int = 0) -> None:
        block, run, clock = self._block, self._run, self._block.clock
        for index in indices:
            try:
                started = clock()
                result = run()
                ended = clock()
                if result is not None:
                    if is_lazy(result):
                        result = consume(result)
                        if type(result) is types.CoroutineType:
                            block.found_async()
                            event_loop.wait(result)
                        ended = clock()
                    result = None  # or it would be freed inside the next call's time
            except failure_types() as error:
                ended = clock()
                block.fail(offset + index, error)
            starts[index] = started
            ends[index] = ended
            if block.over:
                return

    async def serve_bare_async(self) -> None:
        """Do the same on the event loop."""
        block, run, clock, coroutine = self._block, self._run, self._block.clock, types.CoroutineType
        starts, ends = block.recorder.started, block.recorder.ended
        try:
            for index in () if block.over else block.indices:
                try:
                    started = clock()
                    result = run()
                    if type(result) is coroutine:
                        result = await result
                    ended = clock()
                    if result is not None:
                        if is_lazy(result):
                            result = await self._resolve(consume(result))
                            ended = clock()
                        result = None
                except failure_types() as error:
                    ended = clock()
                    if block.interrupted:
                        return
                    block.fail(index, error)
                starts[index] = started
                ends[index] = ended
                if block.over:
                    return
        except KeyboardInterrupt:
            block.interrupt()

    async def _call(self, index: int) -> None:
        block, ctx = self._block, self._ctx
        if block.hooks.use_ctx:
            block.point_at(ctx, index)
        if not block.admits(index):
            return
        if self._before_each and not await self._attempt(
            index, "before_each", self._plain(self._before_each)
        ):
            block.recorder.record(index, NEVER, NEVER)
        else:
            started, ended, result, error = await self._timed(index)
            if error and block.interrupted:
                return
            if block.timeout and ended - started > block.timeout * 1e9:
                error = timed_out(block.timeout)
            if error:
                block.fail(index, error)
            ctx.duration_ms = (ended - started) / 1e6
            if not error and self._validate:
                await self._attempt(index, "validate", self._check(result))
            if self._score and index >= 0 and index not in block.recorder.failures:
                await self._attempt(index, "score", self._add_scores(index, result))
            block.record(index, started, ended)
        if self._after_each:
            await self._attempt(index, "after_each", self._plain(self._after_each))
        if block.stream:
            block.stream.add(index)

    async def _timed(self, index: int) -> tuple[int, int, Any, BaseException | None]:
        block, run, clock = self._block, self._run, self._block.clock
        result = error = None
        self._begin(index)
        try:
            started = clock()
            result = run()
            ended = clock()
            if result is not None and is_lazy(result):
                coroutine = type(result) is types.CoroutineType
                result = result if coroutine else consume(result)
                if coroutine or type(result) is types.CoroutineType:
                    if not self._on_loop:
                        paused = clock()
                        self._end(index)
                        await self._move_to_loop()
                        self._begin(index)
                        started += clock() - paused
                    result = await (self._within_timeout(result) if block.timeout else _awaited(result))
                ended = clock()
        except failure_types() as raised:
            ended, error = clock(), raised
        self._end(index)
        if error and not self._on_loop and event_loop.needed_by(error):
            # Such as `lambda: asyncio.gather(...)`, which can only be called on the loop.
            event_loop.discard_coroutines(error)
            await self._move_to_loop()
            return await self._timed(index)
        return started, ended, result, error

    async def _within_timeout(self, awaitable: Any) -> Any:
        import asyncio

        try:
            async with asyncio.timeout(self._block.timeout) as limit:
                return await _awaited(awaitable)
        except TimeoutError:
            if limit.expired() and self._block.timeout:
                raise timed_out(self._block.timeout) from None
            raise

    def _begin(self, index: int) -> None:
        block = self._block
        if block.watchdog:
            block.watchdog.begin(index, self._slot, self._on_loop)
        for meter in block.meters_on_loop if self._on_loop else block.meters:
            meter.begin(index)

    def _end(self, index: int) -> None:
        block = self._block
        for meter in reversed(block.meters_on_loop if self._on_loop else block.meters):
            meter.end(index)
        if block.watchdog and not block.watchdog.end(index):
            raise Abandoned

    async def _move_to_loop(self) -> None:
        self._block.found_async()
        await _suspend()
        self._on_loop, self._slot = True, 0

    async def _wait_until_due(self, index: int) -> bool:
        block = self._block
        assert block.arrivals
        if not self._on_loop:
            block.arrivals.sleep(index)
            if block.is_async:
                await self._move_to_loop()
        if self._on_loop:
            await block.arrivals.sleep_on_loop(index)
        return not block.over

    async def _attempt(self, index: int, name: str, hook: Awaitable[None]) -> bool:
        """Run a hook, and tell whether it went well; if not, the call has failed."""
        try:
            await hook
        except failure_types() as error:
            self._block.fail(index, error, name)
            return False
        return True

    async def _plain(self, hook: Callable[[], Any]) -> None:
        await self._resolve(hook())

    async def _check(self, result: Any) -> None:
        verdict = await self._resolve(self._validate(result))
        if verdict is not None and not verdict:
            raise ValidationError(f"returned {verdict}")

    async def _add_scores(self, index: int, result: Any) -> None:
        assert self._score
        self._block.recorder.add_scores(index, await self._resolve(self._score(result)))

    async def _resolve(self, result: Any) -> Any:
        if not hasattr(type(result), "__await__"):
            return result
        return await result if self._on_loop else event_loop.wait(result)


async def _awaited(coroutine: Awaitable[Any]) -> Any:
    """Return what a coroutine gives, consumed in its turn if it is lazy."""
    result = await coroutine
    if result is not None and is_lazy(result):
        result = consume(result)
        if type(result) is types.CoroutineType:
            return await result
    return result

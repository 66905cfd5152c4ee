"""Where a block's calls are written down as they end, as cheaply as possible, and from any thread."""

import math
import struct
import sys
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ... import schema
from ...cases.clock import real_time
from ..block import NEVER, BlockResult, BlockSpec, Failure, PartSink

UNWRITTEN = NEVER + 1
_BATCH_CALLS = 250
_UNWRITTEN = array("q", [UNWRITTEN])
# CPython stores an int as an ssize_t much faster than as a long long.
_VIEW_FORMAT: Any = "n" if sys.maxsize > 2**32 else "q"
_INTERVAL_S = 0.1


class Recorder:
    """A call is recorded by setting `started[index]`, and then `ended[index]`."""

    def __init__(self, spec: BlockSpec) -> None:
        self._spec = spec
        self.is_counted = not spec.seconds and spec.phase != schema.BACKGROUND
        # Arrays where the size is known, with warm-up's negative indices at their end. They hold no objects,
        # which would wake the garbage collector inside a timed call.
        size = spec.settle + spec.calls
        self.started: Any = _unwritten(size) if self.is_counted else {}
        self.ended: Any = _unwritten(size) if self.is_counted else {}
        self.failures: dict[int, Failure] = {}
        self.hits: dict[int, str] = {}
        self.measures: defaultdict[str, dict[int, float]] = defaultdict(dict)

    def record(self, index: int, started: int, ended: int) -> None:
        self.started[index] = started
        self.ended[index] = ended

    def batches_from(self, first: int | None) -> Iterator[range]:
        """Yield the indices from `first` on, in ranges that each lie in one piece in the arrays."""
        if first is not None:
            for start, stop in ((first, 0), (max(first, 0), self._spec.calls)):
                for at in range(start, stop, _BATCH_CALLS):
                    yield range(at, min(at + _BATCH_CALLS, stop))

    def record_batch(self, batch: range, started: list[int], ended: list[int]) -> None:
        for view, times in ((self.started, started), (self.ended, ended)):
            struct.pack_into(f"{len(times)}{view.format}", view, batch.start * view.itemsize, *times)

    def add_scores(self, index: int, scores: object) -> None:
        if not isinstance(scores, Mapping):
            raise TypeError(f"must return a dict of numbers, not {type(scores).__name__}")
        given = dict(scores)
        if self._spec.phase == schema.MEMORY:
            given = {name: given[name] for name in given.keys() & {schema.STORED}}
        if isinstance(hits := given.get(schema.HITS), Iterable) and not isinstance(hits, str):
            import json

            self.hits[index] = json.dumps([*map(str, given.pop(schema.HITS))], ensure_ascii=False)
        numbers = {str(name): math.nan if value is None else float(value) for name, value in given.items()}
        for name in numbers.keys() - {schema.STORED}:
            if name in schema.RESERVED or name.startswith(schema.PARAM_PREFIX):
                raise ValueError(f'"{name}" is a column of the samples table; give the score another name')
        for name, number in numbers.items():
            self.measures[name][index] = number

    def result(self) -> BlockResult:
        """Return all the calls so far. Abandoned threads may still be writing, so it holds copies."""
        if not self.is_counted:
            return self.result_of(sorted(self.ended.copy()))
        calls = self._spec.calls
        indices = range(-self._spec.settle, calls)
        if self.ended.tobytes().find(_UNWRITTEN.tobytes()) >= 0:
            return self.result_of([index for index in indices if self.ended[index] != UNWRITTEN])
        started, ended = (times.obj[calls:] + times.obj[:calls] for times in (self.started, self.ended))
        measures = {name: values.copy() for name, values in [*self.measures.items()]}
        return BlockResult(
            self._spec.phase, indices, started, ended, {**self.failures}, measures, {**self.hits}
        )

    def result_of(self, indices: Sequence[int]) -> BlockResult:
        def chosen(values: Mapping[int, Any]) -> dict[int, Any]:
            return {index: values[index] for index in indices if index in values} if values else {}

        return BlockResult(
            self._spec.phase,
            array("q", indices),
            array("q", [self.started[index] for index in indices]),
            array("q", [self.ended[index] for index in indices]),
            chosen(self.failures),
            {name: chosen(values) for name, values in [*self.measures.items()]},
            chosen(self.hits),
        )


def _unwritten(size: int) -> memoryview:
    view = memoryview(_UNWRITTEN * size)
    return view.cast("B").cast(_VIEW_FORMAT) if size else view


class CallStream:
    """Hands over the calls of a block that cannot pause, so that a crash does not take them all with it.

    Now and then, a caller that has just finished a call passes on all those that ended since last time.
    """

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

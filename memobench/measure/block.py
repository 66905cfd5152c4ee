"""What passes between the scheduler and a candidate: a request for some calls, and their results.

Their fields are plain data, so that they can cross to a worker that runs another Python.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from .. import schema
from ..cases.clock import Clock, real_time

Failure = tuple[str, str]  # the error's type and its message

NEVER = -(2**63)  # the start and end of a call that was owed but not made
_CALLS_FOR_TYPICAL = 15


@dataclass(frozen=True)
class TimingOptions:
    """The settings of `mb.run` that reach the candidates."""

    iterations: int = 200
    warmup: int = 20
    seed: int = 0
    fail_fast: bool = False
    capture_errors: bool = True
    own_clock: Clock | None = None
    keep_warmup: bool = False
    track: tuple[str, ...] = ()

    @property
    def clock(self) -> Clock:
        return self.own_clock or real_time.perf_counter_ns


@dataclass(frozen=True)
class BlockSpec:
    """Make `settle` warm-up calls and then `calls` recorded ones, or fewer if `seconds` pass first."""

    calls: int
    phase: str = schema.MEASURE
    round: int = 0
    first: int = 0  # the iteration of the first recorded call
    settle: int = 0
    warmed: int = 0  # the iteration of the first warm-up call
    seconds: float | None = None
    core: int = 0
    seed: str = ""


@dataclass
class BlockResult:
    """The calls of one block, in order. Indices count from the first recorded call: warm-up is negative."""

    phase: str
    indices: Sequence[int] = ()
    started: array[int] = field(default_factory=lambda: array("q"))
    ended: array[int] = field(default_factory=lambda: array("q"))
    failures: dict[int, Failure] = field(default_factory=dict)  # by index
    measures: dict[str, dict[int, float]] = field(default_factory=dict)  # by name, and then by index
    hits: dict[int, str] = field(default_factory=dict)  # by index: the ids returned, as a JSON array
    allocated_at: str = ""
    concurrency: int = 1
    elapsed_ns: int = 0
    probe_ns: float = math.nan
    cpu_share: float | None = None  # known only where the calls waited for something
    interrupted: bool = False
    partial: bool = False  # some calls of a block that is still running, which its result will repeat

    @classmethod
    def joined(cls, phase: str, parts: Iterable[BlockResult]) -> BlockResult:
        """Return the calls of all the parts as one block."""
        block, calls = cls(phase), []
        for part in parts:
            calls += [*zip(part.indices, part.started, part.ended, strict=True)]
            block.failures |= part.failures
            block.hits |= part.hits
            block.concurrency = max(block.concurrency, part.concurrency)
            for name, values in part.measures.items():
                block.measures.setdefault(name, {}).update(values)
        if calls:
            columns = zip(*sorted(calls), strict=True)
            block.indices, block.started, block.ended = (array("q", column) for column in columns)
        return block

    @classmethod
    def failed(cls, spec: BlockSpec, failure: Failure, parts: Sequence[BlockResult] = ()) -> BlockResult:
        """Return the calls in `parts`, and failed rows for the others that the candidate owed."""
        made = {index for part in parts for index in part.indices}
        after_the_last = max({-1, *made}) + 1
        owed = [after_the_last] if spec.seconds else [one for one in range(spec.calls) if one not in made]
        never = array("q", [NEVER]) * len(owed)
        return cls.joined(
            spec.phase, [*parts, cls(spec.phase, owed, never, never, dict.fromkeys(owed, failure))]
        )

    def __len__(self) -> int:
        return len(self.indices)

    def has_recorded_failure(self) -> bool:
        return any(index >= 0 for index in self.failures)

    def typical_ns(self) -> float:
        """Return the median time of the last few calls."""
        recent = slice(-_CALLS_FOR_TYPICAL, None)
        times = sorted(map(int.__sub__, self.ended[recent], self.started[recent]))
        return (times[len(times) // 2] + times[~(len(times) // 2)]) / 2 if times else 0


PartSink = Callable[[BlockResult], None]  # takes the partial results of a long block

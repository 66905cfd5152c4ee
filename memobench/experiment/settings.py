"""The settings of a run, checked before any work is done."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cases.case import MAX_ITERATIONS, MAX_WARMUP, check_count, check_positive
from ..cases.clock import DEFAULT_CLOCK, Clock, checked_clock
from ..cases.executors import as_executor
from ..errors import MemobenchError, suggest
from ..measure.block import TimingOptions

MAX_PROCESSES = 1_000
USUAL_PROCESSES = 6
USUAL_MAX_TIME_S = 60.0
TRACKS = ("cpu", "memory", "loop_delay")


@dataclass(frozen=True)
class Settings:
    options: TimingOptions
    processes: int
    executor: Executor | None
    progress: bool | None
    save_to: Path | None
    max_time: float | None  # set exactly when the run goes on until a verdict
    tolerance: float | None
    resume: bool

    @classmethod
    def checked(
        cls,
        *,
        iterations: int | None = None,
        warmup: int | None = None,
        processes: int = 0,
        seed: int | None = None,
        clock: Clock = DEFAULT_CLOCK,
        progress: bool | None = None,
        save_to: str | os.PathLike[str] | None = None,
        executor: Any = None,
        track: Iterable[str] | None = (),
        until: str | None = None,
        max_time: float | None = None,
        tolerance: float | None = None,
        resume: bool = False,
        **flags: bool,
    ) -> Settings:
        check_count("iterations", iterations, 1, MAX_ITERATIONS)
        check_count("warmup", warmup, 0, MAX_WARMUP)
        check_count("processes", processes, 0, MAX_PROCESSES)
        check_positive("max_time", max_time)
        if until not in (None, "verdict"):
            raise MemobenchError(f'unknown until="{until}"; {suggest(until, ["verdict"])}')
        if max_time and not until:
            raise MemobenchError('max_time goes with until="verdict"; to bound one case, give it duration=')
        if tolerance is not None and not until:
            raise MemobenchError(
                'tolerance goes with until="verdict"; to judge a fixed run, give it to mb.compare'
            )
        if tolerance is not None and not (
            isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf
        ):
            raise MemobenchError(
                f"tolerance must be a share of 0 or more, as in 0.05 for 5%, not {tolerance!r}"
            )
        if resume and save_to is None:
            raise MemobenchError("resume needs the save_to (or --save) of the run that is to go on")
        tracked = (track,) if isinstance(track, str) else tuple(track or ())
        for name in set(tracked) - set(TRACKS):
            raise MemobenchError(f'cannot track "{name}"; {suggest(name, TRACKS)}')
        given = {"iterations": iterations, "warmup": warmup, "seed": seed}
        counts: dict[str, Any] = {name: int(value) for name, value in given.items() if value is not None}
        return cls(
            TimingOptions(own_clock=checked_clock(clock), track=tracked, **counts, **flags),
            processes or (USUAL_PROCESSES if executor else 0),
            None if executor is None else as_executor(executor),
            progress,
            None if save_to is None else writable(Path(save_to)),
            (max_time or USUAL_MAX_TIME_S) if until else None,
            None if tolerance is None else float(tolerance),
            bool(resume),
        )

    def for_stamp(self) -> dict[str, Any]:
        options = {name: value for name, value in vars(self.options).items() if name != "own_clock"}
        until = {"until": "verdict", "max_time": self.max_time} if self.max_time else {}
        if until and self.tolerance is not None:
            until["tolerance"] = self.tolerance
        return {**options, "track": [*self.options.track], "processes": self.processes, **until}


def writable(path: Path) -> Path:
    """Return `path` if a file could be written there."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise MemobenchError(
            f"{path}: cannot write a file there; give a path such as results/samples.parquet"
        )
    return path

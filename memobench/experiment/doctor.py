"""What on this machine stands in the way of a measurement, and how small a change it can resolve."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from .. import columns
from ..analysis.comparison import compare
from ..display.units import format_duration
from ..measure import stamp
from .api import run

_COARSE_CLOCK_NS = 1000
_BUSY_SHARE = 0.5
_THROTTLED_SHARE = 0.01
_COARSE_RESOLUTION = 0.05
_TRIALS = 5


@dataclass(frozen=True)
class Diagnosis:
    """A reading; where it is a warning, also its symptom, cause and remedy."""

    check: str
    reading: str
    symptom: str = ""
    cause: str = ""
    remedy: str = ""


def diagnose() -> Iterator[Diagnosis]:
    cpus = stamp.cpu_count()
    readings = [time.perf_counter_ns() for _ in range(10_000)]
    yield clock_floor(
        min((later - first for first, later in pairwise(readings) if later > first), default=10**9)
    )
    yield load(os.getloadavg()[0] if hasattr(os, "getloadavg") else None, cpus)
    yield governor(Path("/sys/devices/system/cpu"))
    yield throttling(Path("/sys/fs/cgroup"), cpus)
    yield blas_threads({pool["library"]: pool["threads"] for pool in stamp.thread_pools()}, cpus)
    yield resolution(_smallest_visible_change())


def clock_floor(floor_ns: int) -> Diagnosis:
    check, reading = "Clock's floor", format_duration(floor_ns / 1e6)
    if floor_ns <= _COARSE_CLOCK_NS:
        return Diagnosis(check, reading)
    return Diagnosis(
        check,
        reading,
        f"calls under {format_duration(floor_ns / 1e4)} read too long, or in steps",
        "the clock is coarse or slow to read, as in a virtual machine without the TSC clock source",
        "time a batch of calls in each iteration",
    )


def load(average: float | None, cpus: int) -> Diagnosis:
    if average is None:
        return Diagnosis("Load", "not known on this system")
    reading = f"{average:.2f} on {cpus} CPUs"
    if average <= _BUSY_SHARE * cpus:
        return Diagnosis("Load", reading)
    return Diagnosis(
        "Load",
        reading,
        "long tails, wide intervals and inconclusive verdicts",
        "other programs have been using the CPUs in the last minute",
        "close them, or wait for them to finish",
    )


def governor(cpu_folder: Path) -> Diagnosis:
    names = sorted({_read(path) for path in cpu_folder.glob("cpu*/cpufreq/scaling_governor")})
    if names in ([], ["performance"]):
        return Diagnosis("CPU governor", names[0] if names else "none visible")
    return Diagnosis(
        "CPU governor",
        ", ".join(names),
        "first calls are slow, and runs made at different times disagree",
        "the CPU changes its speed to save power",
        'run "sudo cpupower frequency-set -g performance", or compare only within one run',
    )


def throttling(cgroup: Path, cpus: int) -> Diagnosis:
    check = "Container throttling"
    # The names of cgroups v2, and then of v1.
    limit = _read(cgroup / "cpu.max") or " ".join(
        _read(cgroup / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")
    )
    quota, _, period = limit.partition(" ")
    if not quota.isdigit():
        return Diagnosis(check, "no CPU quota")
    lines = (_read(cgroup / "cpu.stat") or _read(cgroup / "cpu/cpu.stat")).splitlines()
    counts = {name: int(count) for name, count in map(str.split, lines)}
    allowed = int(quota) / int(period)
    throttled = counts.get("nr_throttled", 0) / (counts.get("nr_periods") or 1)
    reading = f"a quota of {allowed:g} CPUs, throttled in {throttled:.0%} of periods"
    if allowed >= cpus and throttled <= _THROTTLED_SHARE:
        return Diagnosis(check, reading)
    return Diagnosis(
        check,
        reading,
        f"pauses of up to {format_duration(int(period) / 1e3)} in the tails",
        "the container is stopped whenever it has used up its CPU quota",
        "give it whole CPUs (docker run --cpuset-cpus) in place of a quota",
    )


def blas_threads(pools: dict[str, int], cpus: int) -> Diagnosis:
    reading = ", ".join(f"{library}: {threads}" for library, threads in pools.items()) or "no pool is loaded"
    if max(pools.values(), default=1) < max(cpus, 2):
        return Diagnosis("BLAS threads", reading)
    return Diagnosis(
        "BLAS threads",
        reading,
        "vector searches that take many times as long whenever anything else runs",
        "BLAS has a thread on every CPU, and each product waits for the slowest",
        "set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, unless threaded speed is what you measure",
    )


def resolution(change: float) -> Diagnosis:
    check, reading = "Smallest change resolved", f"about {change:.1%}, at default settings"
    if change <= _COARSE_RESOLUTION:
        return Diagnosis(check, reading)
    return Diagnosis(
        check,
        reading,
        "smaller changes come out inconclusive",
        "identical code runs at different speeds from moment to moment",
        'heed the warnings above, raise the iterations, or use until="verdict"',
    )


def _smallest_visible_change() -> float:
    """Return how far from 1 the interval reaches when identical code is compared with itself."""

    def work() -> int:
        return sum(range(10_000))

    trials = (compare(run({"a": work, "b": work}, seed=seed, progress=False)) for seed in range(_TRIALS))
    return float(
        np.median([(trial[[*columns.bounds(columns.RATIO)]] - 1).abs().max(axis=None) for trial in trials])
    )


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8").strip()
    return ""

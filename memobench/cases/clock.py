"""Clocks that keep running in tests which freeze or patch time."""

import importlib.machinery
import importlib.util
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import MemobenchError

Clock = Callable[[], int]

if TYPE_CHECKING:
    real_time = time
else:
    # A second instance of the module: freezegun and mock replace the functions of the first.
    real_time = importlib.util.module_from_spec(importlib.machinery.BuiltinImporter.find_spec("time"))
    importlib.machinery.BuiltinImporter.exec_module(real_time)

DEFAULT_CLOCK = time.perf_counter_ns
_COARSEST_TICK_S = 0.05


def checked_clock(clock: Clock) -> Clock | None:
    """Return a user's clock, in whole nanoseconds; or None where the real `perf_counter_ns` is meant."""
    if not callable(clock):
        raise MemobenchError(f"clock must be a function that returns nanoseconds, not {type(clock).__name__}")
    if clock is DEFAULT_CLOCK or clock is time.perf_counter_ns:
        return None
    # A simulated clock may well stand still, but the system's must not.
    if any(clock is function for function in vars(time).values()):
        first, patience = clock(), real_time.perf_counter() + _COARSEST_TICK_S
        while clock() == first:
            if real_time.perf_counter() > patience and clock() == first:
                raise MemobenchError(
                    "the clock is frozen, so every call would take no time; leave out clock="
                )
    return clock if isinstance(clock(), int) else lambda: round(clock())

"""Successful calls over the wall time in which the candidate was being called."""

import math

import numpy as np

from .. import schema
from .rows import Rows

# In an open loop the idle time between arrivals counts; a gap of this many is another candidate's turn.
_LONGEST_IDLE_ARRIVALS = 30


def throughput_per_s(rows: Rows) -> float:
    """Return NaN where the samples do not tell whether the calls overlapped."""
    successes = int(rows.succeeded().sum())
    wall_ms = _wall_ms(rows)
    return successes / wall_ms * 1e3 if wall_ms > 0 else 0.0 if len(rows) and not successes else math.nan


def _wall_ms(rows: Rows) -> float:
    if not len(rows):
        return math.nan
    if not math.isnan(stated := rows.numbers(schema.CASE_WALL_MS)[0]):
        return float(stated)
    open_loop = bool(np.isfinite(rows.numbers(schema.QUEUE_MS)).any())
    if rows.distinct(schema.CONCURRENCY) == {1} and not open_loop:
        return float(np.nansum(rows.numbers(schema.DURATION_MS)))
    rows = rows.only(np.isfinite(rows.numbers(schema.START_MS) + rows.numbers(schema.DURATION_MS)))
    if not len(rows):
        return math.nan
    starts, processes = rows.numbers(schema.START_MS), rows.units(schema.PROCESS)
    assert processes is not None
    ends = starts + rows.numbers(schema.DURATION_MS)
    in_order = np.lexsort((starts, processes))
    total = 0.0
    for process in np.split(in_order, np.flatnonzero(np.diff(processes[in_order])) + 1):
        busy_until = np.maximum.accumulate(ends[process])
        idle = (starts[process[1:]] - busy_until[:-1]).clip(0)
        if open_loop and len(idle):
            idle = idle[idle > _LONGEST_IDLE_ARRIVALS * np.median(np.diff(starts[process]))]
        total += busy_until[-1] - starts[process[0]] - idle.sum()
    return total

"""What weakens a row of a summary, each with its remedy."""

import numpy as np
import pandas as pd

from .. import schema
from ..stats.estimate import Floats
from .rows import Rows

FEWEST_FOR_P99 = 100
CLOCK_FLOOR_MS = 0.001
_FEWEST_FOR_DRIFT = 30
_MOST_READ_FOR_DRIFT = 2000
_DRIFT = 1.15
_LATE_MS = 1.0


def weaknesses(rows: Rows, timed: Rows, median_ms: float) -> list[str]:
    """Return the notes for a candidate's `rows`, of which `timed` are the successes."""
    notes = []
    if len(rows) and not len(timed):
        notes.append(f"every call failed{_first_error(rows)}")
    elif 0 < len(timed) < FEWEST_FOR_P99:
        notes.append(f"too few calls for a p99, which needs {FEWEST_FOR_P99} or more")
    if slower := _drift(timed):
        notes.append(
            f"drift: the first calls took {slower:.2f}× as long as the later ones, so raise the warm-up"
        )
    if median_ms < CLOCK_FLOOR_MS:
        notes.append("times are near the clock's floor, so time a batch of calls in each iteration")
    if schema.INTERRUPTED in rows.distinct(schema.STOPPING):
        notes.append("the run was interrupted")
    if schema.LAG_MS in rows.table.frame:
        notes.append(generator_fell_behind(rows.table.frame.iloc[rows.where]))
    return [*filter(None, notes)]


def _first_error(rows: Rows) -> str:
    first = rows.only(np.arange(len(rows)) == 0)
    said = [str(text) for name in (schema.ERROR_TYPE, schema.ERROR_MESSAGE) for text in first.distinct(name)]
    # A semicolon would be read as the end of the note.
    return f" ({': '.join(said).replace(';', ',')})" if said else ""


def _drift(timed: Rows) -> float | None:
    """Return how much longer the first tenth of the calls took than the second half, if clearly longer."""
    if len(timed) < _FEWEST_FOR_DRIFT or timed.distinct(schema.PHASE) != {schema.MEASURE}:
        return None
    timed = timed.thinned(_MOST_READ_FOR_DRIFT)
    position = timed.numbers(schema.ITERATION)
    if np.isnan(position).any():
        position = np.arange(len(timed), dtype=float)
    early, late = position <= np.quantile(position, 0.1), position >= np.median(position)

    def slowdown(times: Floats) -> float | None:
        first, typical = np.quantile(times[early], [0.25, 0.5]), np.quantile(times[late], [0.5, 0.75])
        clear = typical[0] > 0 and first[0] > typical[1] and first[1] > _DRIFT * typical[0]
        return float(first[1] / typical[0]) if clear else None

    durations, probes = timed.numbers(schema.DURATION_MS), timed.numbers(schema.PROBE_MS)
    # If the probe was slow too, it was the machine.
    return slowdown(durations) if not (probes > 0).all() or slowdown(durations / probes) else None


def generator_fell_behind(calls: pd.DataFrame) -> str:
    """Return a note if an open loop's calls were late for a reason other than the service being busy."""
    calls = calls[calls[schema.LAG_MS].notna()]
    if len(calls) < 2 or schema.QUEUE_MS not in calls or schema.START_MS not in calls:
        return ""
    lag_ms, gap_ms = calls[schema.LAG_MS].median(), calls[schema.START_MS].sort_values().diff().median()
    if calls[schema.QUEUE_MS].median() > _LATE_MS and lag_ms > min(_LATE_MS, gap_ms / 2):
        return "the load generator could not keep up, so part of the wait is its own: lower the rate"
    return ""

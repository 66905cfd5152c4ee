"""What weakens a row of a summary or of a comparison."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .. import metrics, schema
from ..metrics import Metric
from ..stats.estimate import Floats
from .evidence import Evidence
from .notes import Code, Note
from .pairs import Pair
from .rows import Rows

FEWEST_FOR_P99 = 100
CLOCK_FLOOR_MS = 0.001
_FEWEST_FOR_DRIFT = 30
_MOST_READ_FOR_DRIFT = 2000
_DRIFT = 1.15
_LATE_MS = 1.0


def weaknesses(rows: Rows, timed: Rows, median_ms: float) -> Iterator[Note]:
    """Yield the notes on a summary's row, for a candidate's `rows`, of which `timed` are the successes."""
    if len(rows) and not rows.succeeded().any():
        yield Note(Code.ALL_FAILED, error=_first_error(rows))
    elif 0 < len(timed) < FEWEST_FOR_P99:
        yield Note(Code.TOO_FEW_FOR_P99, fewest=FEWEST_FOR_P99)
    # Where no call repeats an earlier one's work, a trend is not for want of warm-up.
    if not (rows.fills_store() or rows.is_evaluation()) and (slower := _drift(timed)):
        yield Note(Code.DRIFT, ratio=slower)
    if median_ms < CLOCK_FLOOR_MS:
        yield Note(Code.CLOCK_FLOOR)
    yield from _incidents(rows)
    if schema.LAG_MS in rows.table.frame and (
        late := generator_fell_behind(rows.table.frame.iloc[rows.where])
    ):
        yield late
    yield from (Note(Code.UNRELIABLE, metric=name) for name in sorted(rows.unreliable()) if rows.having(name))
    counted = rows.in_headline()
    if len(counted) < len(rows):
        yield Note(Code.OUTSIDE_HEADLINE, count=_queries(rows) - _queries(counted))
    if score := metrics.default_quality(name for name in rows.table.measures if len(rows.having(name))):
        yield from _partly_scored(score, _queries(rows.having(score)), _queries(counted))


def caveats(pair: Pair, metric: Metric, evidence: Evidence) -> Iterator[Note]:
    """Yield the notes on a comparison's row that do not depend on its verdict."""
    if metric.measure.assumed:
        yield Note(Code.DIRECTION_ASSUMED, metric=metric.name)
    if pair.fills_store and metric.name == metrics.MEDIAN and pair.rows.pass_length() > 1:
        yield Note(Code.JUDGED_BY_TOTAL)
    if evidence.level == schema.ITERATION and evidence.units > 1:
        yield Note(Code.DEPENDENT_ITERATIONS)
    if queries := evidence.queries:
        if queries.unmatched:
            lacking = _queries(pair.baseline.having(metric.column)) - len(queries.other.ids)
            yield Note(Code.MISSING_SCORES, count=queries.unmatched, only_in_baseline=lacking)
        elif metric.measure.is_score:
            yield from _partly_scored(metric.name, evidence.units, _queries(pair.rows.in_headline()))
        if evidence.units > 1 and not queries.clusters.any() and pair.rows.distinct(schema.CLUSTER):
            yield Note(Code.ONE_CLUSTER)
    for name, code in (
        (schema.MACHINE, Code.OTHER_MACHINE),
        (schema.DATASET, Code.OTHER_DATASET),
        (schema.BACKEND, Code.STUB_AND_REAL),
    ):
        own, other = (side.distinct(name) for side in pair.sides)
        if own and other and own != other:
            yield Note(code)
    yield from (Note(Code.EARLIER_VERSION, candidate=name) for name in pair.superseded)
    yield from _incidents(*pair.sides)


def _incidents(*sides: Rows) -> Iterator[Note]:
    for rows in sides:
        candidate = _listed(rows, schema.CANDIDATE)
        if errors := _listed(rows, schema.UNRECORDED_ERROR):
            yield Note(Code.UNRECORDED_ERROR, candidate=candidate, errors=errors)
        if threads := _listed(rows, schema.BUSY_THREAD):
            yield Note(Code.BUSY_THREAD, candidate=candidate, threads=threads)
    for stopping in sorted({*filter(None, map(Rows.cut_short, sides))}):
        yield Note(Code.UNFINISHED, how=stopping)


def _listed(rows: Rows, name: str) -> str:
    return ", ".join(sorted(map(str, rows.distinct(name))))


def _queries(rows: Rows) -> int:
    return len(rows.distinct(schema.ITEM))


def _partly_scored(score: str, scored: int, asked: int) -> Iterator[Note]:
    if scored < asked and score not in map(schema.passed_column, schema.BEHAVIOURS):
        yield Note(Code.PARTLY_SCORED, metric=score, scored=scored, asked=asked)


def _first_error(rows: Rows) -> str:
    first = rows.only(np.arange(len(rows)) == 0)
    said = [str(text) for name in (schema.ERROR_TYPE, schema.ERROR_MESSAGE) for text in first.distinct(name)]
    return f" ({': '.join(said)})" if said else ""


def _drift(timed: Rows) -> float | None:
    """Return how much longer the first tenth of the calls took than the second half, if clearly longer."""
    if len(timed) < _FEWEST_FOR_DRIFT or timed.distinct(schema.PHASE) != {schema.MEASURE}:
        return None
    timed = timed.downsampled(_MOST_READ_FOR_DRIFT)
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


def generator_fell_behind(calls: pd.DataFrame) -> Note | None:
    """Return a note if an open loop's calls were late for a reason other than the service being busy."""
    calls = calls[calls[schema.LAG_MS].notna()]
    if len(calls) < 2 or schema.QUEUE_MS not in calls or schema.START_MS not in calls:
        return None
    lag_ms, gap_ms = calls[schema.LAG_MS].median(), calls[schema.START_MS].sort_values().diff().median()
    if calls[schema.QUEUE_MS].median() > _LATE_MS and lag_ms > min(_LATE_MS, gap_ms / 2):
        return Note(Code.GENERATOR_BEHIND)
    return None

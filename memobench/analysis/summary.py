"""A row of statistics for each case and candidate."""

import math
from typing import Any, Literal

import pandas as pd

from .. import columns, metrics, schema
from ..errors import MemobenchError, suggest
from ..stats.bootstrap import Sample, positive_interval
from ..stats.estimate import Estimate
from ..stats.quantiles import inliers, order_interval, quantile
from .caveats import weaknesses
from .leaks import is_filling
from .notes import Code, Note
from .queries import row_mean
from .rows import Key, Rows, SampleTable
from .throughput import throughput_per_s

ALPHA = 0.05
_TAILS = {columns.P95_MS: 0.95, columns.P99_MS: 0.99}
# Resampling can leave out the slowest unit but never find a slower one, so a tail's interval reaches too
# low. Its upper arm is the longer of the two, stretched by this, which restores coverage in simulations.
_TAIL_STRETCH = 1.25
# Intervals resample the highest level that has this many units.
_FEWEST_UNITS = {schema.PROCESS: 3, schema.BLOCK: 5}

Outliers = Literal["keep", "drop"]


def summarize(samples: pd.DataFrame, *, outliers: Outliers = "keep") -> pd.DataFrame:
    """Return counts, times with 95% intervals, throughput and scores, a row for each case and candidate.

    Times are of successful calls. `outliers="drop"` leaves those beyond 1.5 × IQR out of the mean and
    the median, never out of the tails.

    >>> samples = pd.DataFrame({"case": "search", "duration_ms": [1.0, 2.0, 3.0, 4.0]})
    >>> summarize(samples)[["case", "count", "median_ms", "p95_ms"]]
         case  count  median_ms  p95_ms
    0  search      4        2.5    3.85
    """
    return _summarize(samples, outliers, in_depth=True)


def summarize_quickly(samples: pd.DataFrame, *, outliers: Outliers = "keep") -> pd.DataFrame:
    """Return the summary without its intervals and notes."""
    return _summarize(samples, outliers, in_depth=False)


def _summarize(samples: pd.DataFrame, outliers: str, *, in_depth: bool) -> pd.DataFrame:
    if outliers not in ("keep", "drop"):
        raise MemobenchError(f'unknown outliers="{outliers}"; {suggest(outliers, ["keep", "drop"])}')
    table = SampleTable(samples)
    names = [schema.CASE, schema.CANDIDATE, schema.RUN, *table.params, schema.PHASE]
    groups = table.split(names)
    # Calls under tracemalloc are slow, so a memory pass adds its measures to the timed calls' row.
    series: dict[Key, dict[str, Rows]] = {}
    for (*key, phase), rows in groups.items():
        series.setdefault((*key, schema.MEASURE if phase == schema.MEMORY else phase), {})[phase] = rows

    records = [
        dict(zip(names, key, strict=True)) | _series(table, by_phase, key[-1], outliers == "drop", in_depth)
        for key, by_phase in series.items()
    ]
    summary = pd.DataFrame(records)
    # Columns that only some series have come in the order in which they appear; the note stays last.
    order = sorted(summary, key=lambda name: name == columns.NOTES)
    constant = [name for name in (schema.RUN, schema.PHASE) if summary[name].nunique() == 1]
    return summary[[name for name in order if name not in constant]]


def _series(
    table: SampleTable, by_phase: dict[str, Rows], phase: str, drop_outliers: bool, in_depth: bool
) -> dict[str, Any]:
    nothing = Rows(table, slice(0, 0))
    due, memory_pass = by_phase.get(phase, nothing), by_phase.get(schema.MEMORY, nothing)
    rows = due.made()
    timed = rows.having(schema.DURATION_MS)
    record = _times(rows, timed, drop_outliers, in_depth)
    for measure in table.measures:
        source = memory_pass.having(measure) or rows.having(measure)
        record |= _measure(source, measure, measure, in_depth)
        if measure == schema.ABSTAINED and schema.ANSWERABLE in table.frame:
            for name, answerable in ((schema.ABSTAINED_ANSWERABLE, 1), (schema.ABSTAINED_UNANSWERABLE, 0)):
                part = source.only(source.numbers(schema.ANSWERABLE) == answerable)
                record |= _measure(part, measure, name, in_depth)
    if stopping := due.cut_short() or memory_pass.cut_short():
        record[schema.STOPPING] = stopping
    if schema.STUB in rows.distinct(schema.BACKEND):
        record[schema.BACKEND] = schema.STUB
    if in_depth:
        filling = [Note(Code.FILLING)] if len(memory_pass) and is_filling(memory_pass).any() else []
        record[columns.NOTES] = (*weaknesses(rows, timed, record[columns.MEDIAN_MS]), *filling)
    return record


def _level(timed: Rows) -> str:
    return next(
        (level for level, fewest in _FEWEST_UNITS.items() if timed.count(level) >= fewest), schema.ITERATION
    )


def time_estimate(timed: Rows, share: float | None) -> Estimate:
    """Return a statistic of successful calls' times, with the interval that a summary gives it."""
    sample = timed.sample(schema.DURATION_MS, _level(timed))
    if share in (0, 1):  # an extreme has no interval
        return Estimate(sample.statistic(share))
    if share is not None and share > 0.5:
        return Estimate(sample.statistic(share), *_tail_interval(sample, share))
    return positive_interval(sample, share, ALPHA)


def _times(rows: Rows, timed: Rows, drop_outliers: bool, in_depth: bool) -> dict[str, Any]:
    level = _level(timed) if in_depth else schema.ITERATION
    central = sample = timed.sample(schema.DURATION_MS, level)
    ordered = sample.ordered
    usual = inliers(ordered)
    if drop_outliers and len(usual) < len(ordered):
        durations = timed.numbers(schema.DURATION_MS)
        central = timed.only((durations >= usual[0]) & (durations <= usual[-1])).sample(
            schema.DURATION_MS, level
        )
    successes = int(rows.succeeded().sum())
    record = {
        columns.COUNT: len(rows),
        columns.SUCCESSES: successes,
        columns.FAILURES: len(rows) - successes,
        columns.ERROR_RATE: (len(rows) - successes) / len(rows) if len(rows) else math.nan,
        columns.MIN_MS: quantile(ordered, 0),
        columns.MAX_MS: quantile(ordered, 1),
        columns.MEAN_MS: central.statistic(None),
        columns.MEDIAN_MS: central.statistic(0.5),
        columns.P50_MS: central.statistic(0.5),
        columns.P90_MS: quantile(ordered, 0.9),
        **{name: quantile(ordered, share) for name, share in _TAILS.items()},
        columns.THROUGHPUT: throughput_per_s(rows),
        columns.OUTLIERS: len(ordered) - len(usual),
    }
    if in_depth:
        intervals = {
            columns.MEDIAN_MS: positive_interval(central, 0.5, ALPHA)[1:3],
            columns.MEAN_MS: positive_interval(central, None, ALPHA)[1:3],
            **{name: _tail_interval(sample, share) for name, share in _TAILS.items()},
        }
        for name, ends in intervals.items():
            record |= dict(zip(columns.bounds(name), ends, strict=True))
    if rows.fills_store():
        total = positive_interval(sample, None, ALPHA) if in_depth else Estimate(sample.statistic(None))
        record |= _with_bounds(columns.TOTAL_MS, total.scaled(rows.pass_length()), in_depth)
    return record


def _with_bounds(name: str, estimate: Estimate, in_depth: bool) -> dict[str, float]:
    names = (name, *columns.bounds(name)) if in_depth else (name,)
    return dict(zip(names, estimate, strict=False))


def _tail_interval(sample: Sample, share: float) -> tuple[float, float]:
    """A tail rests on few calls, so its interval is at least as wide as their order alone allows."""
    value, low, high, _ = positive_interval(sample, share, ALPHA)
    if math.isnan(low):
        return low, high
    if low > 0:
        high = value * max(high / value, value / low) ** _TAIL_STRETCH
    by_order = order_interval(sample.ordered, share, ALPHA)
    return min(low, by_order[0]), max(high, by_order[1])


def _measure(rows: Rows, column: str, name: str, in_depth: bool) -> dict[str, float]:
    measure = metrics.describe(column)
    if in_depth and measure.share is None and column not in (schema.RETAINED_MB, schema.RETURNED):
        return _with_bounds(name, row_mean(rows, column, measure, ALPHA), in_depth)
    return {name: Sample(rows.numbers(column)).statistic(measure.share)}

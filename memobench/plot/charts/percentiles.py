"""Median, p95 and p99 as bars, against a budget."""

import math
from collections.abc import Mapping
from numbers import Real

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from ... import columns, schema
from ...analysis.records import is_summary, records
from ...display import units
from ...errors import MemobenchError, suggest
from .. import scales
from ..canvas import beside, chart, tag
from ..colours import ALARM, INK
from ..series import (
    Series,
    conformed,
    failure_note,
    having,
    in_rows,
    quantiles,
    sorted_values,
    split,
    without_warmup,
)

_SHARES = {columns.MEDIAN_MS: 0.5, columns.P95_MS: 0.95, columns.P99_MS: 0.99}
_STAND_INS = (
    columns.MEAN_MS,
    columns.MIN_MS,
    columns.MAX_MS,
)  # where a summary has no percentile of the tail
_STRENGTHS = (1.0, 0.62, 0.34)  # of each bar's colour
_THICKNESS = 0.27


def percentiles(
    samples: pd.DataFrame,
    *,
    budget: float | Mapping[str, float] | None = None,
    metric: str = schema.DURATION_MS,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw median, p95 and p99 as labelled bars, and return the Axes.

    It takes a summary too, and draws the times that this has. `budget` draws a line, in the metric's
    unit: one number, or a dict of case to number.

    >>> percentiles(pd.DataFrame({"case": "get", "duration_ms": [1.0, 1.1, 1.4]}), budget=2).get_title()
    'get'
    """
    if is_summary(samples):
        samples = without_warmup(samples)
        found = split(samples)
    else:
        samples = conformed(samples)
        found = having(samples, metric)
    budgets = _budgets(budget, list(dict.fromkeys(str(series.keys[schema.CASE]) for series in found)))
    key = "Dashed line: the budget." if budgets else ""
    with chart(
        samples, ax, in_rows(found), xlabel=units.metric_label(metric), key=key, row_height=0.56
    ) as canvas:
        for panel, members in canvas.panels:
            limits = [budgets.get(series.keys[schema.CASE], math.nan) for series in members]
            bars = [_heights(samples, series, metric) for series in members]
            shown = [
                value
                for value in (*limits, *(value for row in bars for value in row.values()))
                if value == value
            ]
            # Bars are read by their length, so they leave a linear scale later than other charts do.
            wide = bool(shown) and 0 < min(shown) < max(shown) / 100
            scales.fit(panel, "x", metric, shown, log=wide if log is None else log, from_zero=True, room=0.26)
            for row, series in enumerate(members):
                _draw(panel, row, bars[row], metric, canvas.colour(series))
                if schema.OK in samples and (failures := failure_note(samples, series)):
                    beside(panel, row, failures, ALARM)
            _draw_budgets(panel, limits, metric)
    return canvas.ax


def _heights(samples: pd.DataFrame, series: Series, metric: str) -> dict[str, float]:
    if not is_summary(samples):
        ascending = sorted_values(samples, series, metric)
        return (
            dict(zip(_SHARES, quantiles(ascending, [*_SHARES.values()]), strict=True))
            if len(ascending)
            else {}
        )
    if metric != schema.DURATION_MS:
        raise MemobenchError(f'a summary has percentiles of time only, not of "{metric}"; pass the samples')
    (row,) = records(samples.iloc[series.rows[:1]])
    known = {name: row[name] for name in (*_SHARES, *_STAND_INS) if not pd.isna(row.get(name))}
    has_tail = columns.P95_MS in known or columns.P99_MS in known
    return {name: known[name] for name in [name for name in known if name in _SHARES or not has_tail][:3]}


def _draw(ax: Axes, row: int, bars: dict[str, float], metric: str, colour: str) -> None:
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
    for place, (name, value) in enumerate(bars.items()):
        level = row + (place - (len(bars) - 1) / 2) * _THICKNESS
        ax.barh(level, value, _THICKNESS * 0.9, color=to_rgba(colour, _STRENGTHS[place]))
        label = f"{units.metric_label(name)} {units.format_value(metric, value)}"
        tag(ax, label, (max(value, 0, ax.get_xlim()[0]), level), (4, 0), color=INK, bbox=box)


def _draw_budgets(ax: Axes, limits: list[float], metric: str) -> None:
    for row, limit in enumerate(limits):
        if math.isnan(limit) or (row and limits[row - 1] == limit):
            continue
        end = next((later for later in range(row, len(limits)) if limits[later] != limit), len(limits))
        ax.plot([limit] * 2, [row - 0.5, end - 0.5], color=ALARM, linewidth=1.2, linestyle=(0, (4, 2)))
        label = f"budget {units.format_value(metric, limit)}"
        tag(ax, label, (limit, row - 0.48), (4, 0), color=ALARM)


def _budgets(budget: float | Mapping[str, float] | None, cases: list[str]) -> dict[str, float]:
    if budget is None:
        return {}
    given = budget if isinstance(budget, Mapping) else dict.fromkeys(cases, budget)
    for limit in given.values():
        if not isinstance(limit, Real) or not 0 < float(limit) < math.inf:
            raise MemobenchError(f"a budget must be a number above 0, not {limit!r}")
    # Hot paths run under a name are called "<name>/<operation>", while their budgets go by the operation.
    found = {case: given.get(case, given.get(case.rpartition("/")[2])) for case in cases}
    if given and not any(found.values()):
        name = next(iter(given))
        raise MemobenchError(f'the budget is for "{name}", which is not a case here; {suggest(name, cases)}')
    return {case: limit for case, limit in found.items() if limit}

"""The tail's latency as the load rises, and the most that each candidate sustains."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import columns, schema
from ...analysis.records import param_value, records
from ...display import units
from .. import scales
from ..canvas import chart, corner_note, tag
from ..colours import ALARM, INK
from ..marks import PointLabels
from ..series import conformed, in_lines, numbers, split

_LEVELS = (schema.PARAM_PREFIX + "rate", schema.PARAM_PREFIX + schema.CONCURRENCY)
_LABELLED = 3  # candidates, past which the levels' labels would collide


def load(
    samples: pd.DataFrame,
    *,
    max_p99_ms: float | None = None,
    by: str | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw p99 against throughput over a sweep of rate or concurrency, and return the Axes.

    With `max_p99_ms`, the highest throughput that holds the limit is ringed, as `mb.capacity` finds it.

    >>> calls = {"param_rate": [10, 10, 20, 20], "start_ms": [0, 100, 200, 250], "duration_ms": [1, 1, 4, 9]}
    >>> load(pd.DataFrame({"case": "get", **calls}), max_p99_ms=5).get_ylabel()
    'p99'
    """
    from ...analysis.capacity import BEST, capacity

    samples = conformed(samples)
    levels = capacity(samples, max_p99_ms=math.inf if max_p99_ms is None else max_p99_ms, by=by)
    named = (schema.PARAM_PREFIX + by.removeprefix(schema.PARAM_PREFIX),) if by else _LEVELS
    level = next(name for name in named if name in levels)
    levels = levels.sort_values(level, kind="stable")
    x, y, results = numbers(levels, columns.THROUGHPUT), numbers(levels, columns.P99_MS), records(levels)
    key = f"Numbers: the {level.removeprefix(schema.PARAM_PREFIX)}. Hollow: some calls failed."
    key += " Ring: the highest throughput that holds the limit." * (max_p99_ms is not None)
    panels = in_lines(split(levels.drop(columns=level)))
    with chart(samples, ax, panels, xlabel="throughput", ylabel="p99", key=key) as canvas:
        for panel, members in canvas.panels:
            labels = PointLabels(panel)
            for series in members:
                canvas.line(panel, series, x[series.rows], y[series.rows], points=True)
                look = canvas.styles[series.candidate]
                for row in series.rows[np.isfinite(x + y)[series.rows]]:
                    point, text = (x[row], y[row]), param_value(results[row][level])
                    if results[row][columns.ERROR_RATE]:
                        panel.plot(*point, marker=look.marker, color=look.colour, markerfacecolor="white")
                    if max_p99_ms is not None and results[row][BEST]:
                        panel.plot(*point, "o", color=INK, markerfacecolor="none", markersize=13)
                        best = units.format_value(columns.THROUGHPUT, x[row])
                        labels.add(best, point, [(9, -7), (-9, -9), (9, 9)], color=INK, fontweight="bold")
                    if len(members) <= _LABELLED:
                        labels.add(text, point, [(-5, 9), (5, 9), (5, -9)])
            drawn = np.concatenate([series.rows for series in members])
            limit = math.nan if max_p99_ms is None else max_p99_ms
            scales.fit(panel, "x", columns.THROUGHPUT, x[drawn], log=False, from_zero=True, room=0.12)
            scales.fit(panel, "y", columns.P99_MS, [*y[drawn], limit], log=log, from_zero=True, room=0.1)
            if max_p99_ms is not None:
                panel.axhline(limit, color=ALARM, linewidth=1.2, linestyle=(0, (4, 2)))
                label, place = f"limit {units.format_duration(limit)}", panel.get_yaxis_transform()
                tag(panel, label, (0, limit), (4, 7), xycoords=place, color=ALARM)
            lost = int(np.isnan(y[drawn]).sum())
            corner_note(panel, [f"every call failed at {lost} of {len(drawn)} points"] if lost else [])
    return canvas.ax

"""Latency against size, with the fitted power law."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import schema
from ...analysis.records import Row, as_float, estimate, records, text_of
from ...display import units
from ...display.escaping import shortened_apart
from .. import scales
from ..canvas import chart, corner_note, own_legend
from ..series import conformed, in_lines, numbers, split, without_warmup

_KEY = "Line: the fitted power law. An exponent of 1 is linear growth; its 95% interval is in brackets."


def scaling(samples: pd.DataFrame, by: str, *, metric: str = "median", ax: Axes | None = None) -> Axes:
    """Draw latency against the parameter `by` on log scales, with each fit of `mb.scaling`. Return the Axes.

    >>> samples = pd.DataFrame({"case": "scan", "param_rows": [10, 100, 1000], "duration_ms": [1, 11, 98]})
    >>> scaling(samples, by="rows").get_xlabel()
    'rows'
    """
    from ...analysis.scaling import EXPONENT
    from ...analysis.summary import summarize_quickly
    from ...display.api import scaling as fit

    samples = conformed(samples)
    fits = fit(samples, by, metric=metric)
    size = next(name for name in (schema.PARAM_PREFIX + by, by) if name in schema.param_columns(samples))
    points = without_warmup(summarize_quickly(samples).dropna(subset=[size]))
    column = f"{metric}_ms" if f"{metric}_ms" in points else metric
    coefficient = next(str(name) for name in fits if str(name).startswith("coefficient"))
    keys = [
        name
        for name in (schema.CASE, schema.PHASE, *schema.param_columns(fits), schema.CANDIDATE)
        if name in fits
    ]
    sizes, values = pd.to_numeric(points[size].astype(object)).to_numpy(np.float64), numbers(points, column)

    def key_of(row: Row) -> tuple[str, ...]:
        return tuple(text_of(row, name) for name in keys)

    fit_of, rows = {key_of(row): row for row in records(fits)}, records(points)
    panels = in_lines(split(points, keys))
    xlabel, ylabel = size.removeprefix(schema.PARAM_PREFIX), units.metric_label(column)
    height = max(2.9 if len(panels) == 1 else 2.1, 0.2 * max(map(len, panels.values())))
    with chart(
        samples, ax, panels, xlabel=xlabel, ylabel=ylabel, key=_KEY, columns=1, height=height
    ) as canvas:
        for panel, members in canvas.panels:
            names = shortened_apart([series.label for series in members], 20)
            for series, name in zip(members, names, strict=True):
                x, y = sizes[series.rows], values[series.rows]
                found = fit_of.get(key_of(rows[series.rows[0]]), {})
                exponent, low, high = estimate(found, EXPONENT)
                label = ": ".join(filter(None, (name, _exponent(exponent, low, high))))
                canvas.line(
                    panel, replace(series, label=label), x, y, points=True, linestyle="none", zorder=3
                )
                ends = np.array([x.min(), x.max()])
                line = as_float(found.get(coefficient)) * ends**exponent
                panel.plot(ends, line, color=canvas.colour(series), linewidth=1.2)
            drawn = np.concatenate([series.rows for series in members])
            scales.fit(panel, "x", size, sizes[drawn], log=True)
            scales.fit(panel, "y", column, values[drawn], log=True)
            corner_note(panel, [] if np.isfinite(values[drawn]).any() else ["no call succeeded"])
            own_legend(canvas, panel)
    return canvas.ax


def _exponent(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "no fit"
    interval = "" if np.isnan(low + high) else f" ({low:z.2f} to {high:z.2f})"
    return f"exponent {value:z.2f}{interval}".replace("-", "−")

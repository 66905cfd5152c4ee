"""Ratios to the baseline, with their intervals, the tolerance and the verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from ... import columns, schema
from ...analysis.records import (
    Row,
    as_float,
    case_label,
    estimate,
    is_comparison,
    records,
    settings_label,
    text_of,
)
from ...display import units, words
from ...display.labels import baseline_label
from ...display.styled import VERDICT_COLOURS
from ...errors import MemobenchError
from .. import scales
from ..canvas import beside, chart
from ..colours import INK, MUTED
from ..series import Series, grouped, split

_KEY = "Line: the ratio's interval. Grey band: the tolerance. Hollow dot: inconclusive."
_LEAST_RATIO = 1e-9  # below this is a 0 with a rounding error, which a log scale has no place for


def comparison(
    frame: pd.DataFrame,
    baseline: str | pd.DataFrame | None = None,
    *,
    metric: str | Sequence[str] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each ratio to the baseline with its interval, the tolerance and the verdict. Return the Axes.

    `frame` is what `mb.compare` returned, or samples, which are compared with the settings given here.

    >>> times = {"candidate": ["old", "new"] * 20, "duration_ms": [2.0, 1.0] * 20}
    >>> comparison(pd.DataFrame({"case": "get", **times}), baseline="old").get_title()
    'get, against old'
    """
    if is_comparison(frame):
        if baseline is not None or tolerance is not None:
            raise MemobenchError("this frame is compared already; give baseline and tolerance to mb.compare")
        wanted = [metric] if isinstance(metric, str) else metric
        compared = frame if wanted is None else frame[frame[columns.METRIC].isin(wanted)]
        return draw_comparison(compared, frame, ax)
    from ...display.api import compare

    samples = schema.conform(frame)
    return draw_comparison(compare(samples, baseline, metric=metric, tolerance=tolerance), samples, ax)


def draw_comparison(compared: pd.DataFrame, source: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a comparison, with the colours and the stamp of the frame that it came from."""
    if compared.empty:
        raise MemobenchError("the comparison has no rows; check the selection or the metric")
    keys = [schema.CASE, schema.PHASE, columns.BASELINE, *schema.param_columns(compared)]
    found = split(compared, [*keys, columns.METRIC, schema.CANDIDATE])
    several_metrics = compared[columns.METRIC].nunique() > 1
    panels = grouped((replace(series, label=_label(series, several_metrics)) for series in found), _title)
    if len(panels) == len(found) > 1 and compared[columns.BASELINE].nunique() == 1:
        rows = [
            replace(one, label=f"{case_label(one.keys)}, {_label(one, several_metrics)}") for one in found
        ]
        panels = {f"Against {baseline_label(str(found[0].keys[columns.BASELINE]))}": rows}
    results = records(compared)
    xlabel = "ratio to the baseline"
    if not several_metrics:
        xlabel = f"{units.metric_label(str(results[0][columns.METRIC]))}, as a {xlabel}"
    with chart(source, ax, panels, xlabel=xlabel, key=_KEY, row_height=0.36) as canvas:
        for panel, members in canvas.panels:
            shown = [1 / 1.05, 1.05]
            for row, series in enumerate(members):
                shown += _draw(panel, row, results[series.rows[0]], canvas.colour(series))
            scales.fit(panel, "x", columns.RATIO, shown, log=True)
            panel.axvline(1, color=INK, linewidth=0.9, zorder=1.8)
    return canvas.ax


def _title(keys: Row) -> str:
    case = case_label({name: keys.get(name) for name in (schema.CASE, schema.PHASE)})
    return f"{case}, against {baseline_label(str(keys[columns.BASELINE]))}"


def _label(series: Series, with_metric: bool) -> str:
    metric = units.metric_label(text_of(series.keys, columns.METRIC)) if with_metric else ""
    who = "this run" if series.candidate == schema.DEFAULT_CANDIDATE else series.candidate
    return ", ".join(filter(None, (who, settings_label({**series.keys, schema.PHASE: None}), metric)))


def _draw(ax: Axes, row: int, result: Row, colour: str) -> list[float]:
    """Draw one row, and return the ratios that the axis must show."""
    verdict = str(result[columns.VERDICT])
    decided = verdict in (columns.BETTER, columns.WORSE)
    change = words.FAILS_MORE_OFTEN if words.fails(result) else words.change(result)
    beside(
        ax, row - 0.19, verdict, VERDICT_COLOURS.get(verdict, INK), fontweight="bold" if decided else "normal"
    )
    beside(ax, row + 0.21, change, MUTED)
    shown = []
    if 0 < (tolerance := as_float(result.get(columns.TOLERANCE))) < math.inf:
        shown = [max(1 - tolerance, 0.1), 1 + tolerance]
        ax.fill_between(shown, row - 0.5, row + 0.5, color=MUTED, alpha=0.16, linewidth=0)
    ratio, low, high = estimate(result, columns.RATIO)
    if not _LEAST_RATIO < ratio < math.inf:
        return shown
    ax.plot([low, high], [row, row], color=colour, linewidth=2.2, solid_capstyle="butt")
    face = "white" if verdict == columns.INCONCLUSIVE else colour
    ax.plot([ratio], [row], "o", color=colour, markerfacecolor=face, markersize=6.5, markeredgewidth=1.5)
    return [*shown, ratio, low if low > ratio / 100 else ratio / 3, high]  # an interval to 0 leaves the chart

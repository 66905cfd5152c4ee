"""Each case over time, with the commit at which a change began."""

import os
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import columns, schema
from ...analysis.history import CAPTURED_AT, KIND, changes, metric_column, series_keys
from ...analysis.records import Row, as_float, records, text_of
from ...display import units
from ...display.escaping import shortened
from ...errors import MemobenchError
from .. import scales
from ..canvas import chart
from ..marks import PointLabels
from ..series import in_lines, numbers, split
from ..stamp import short_commit

_calendar: Any = matplotlib.dates  # which has no type annotations

# What the axis adds to ticks of years, months, days and so on. Days name their months as these begin.
_OFFSETS = ["", "%Y", "%Y", "%Y-%b-%d", "%Y-%b-%d", "%Y-%b-%d %H:%M"]
_POINTS = 4000  # in a whole chart
_LABEL_LINES = 5  # above the curves
_MARKED = 40  # runs, past which a line has no dots


def history(
    frame: pd.DataFrame | str | os.PathLike[str],
    *,
    metric: str = "median",
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a history, from `mb.history` or its file, marking each step and creep. Return the Axes.

    >>> days = pd.date_range("2026-01-01", periods=8)
    >>> runs = pd.DataFrame({"captured_at": days, "case": "get", "median_ms": [1.0] * 4 + [2.0] * 4})
    >>> history(runs).get_title()
    'get'
    """
    if isinstance(frame, str | os.PathLike):
        from ...storage.history import history as read

        frame = read(frame)
    if isinstance(frame, pd.DataFrame) and frame.empty:
        raise MemobenchError("the history has no rows; check the selection or the file")
    column = metric_column(frame, metric)
    if CAPTURED_AT not in frame:
        raise MemobenchError(f'the history has no "{CAPTURED_AT}" column; mb.history returns one that has')
    moments = pd.to_datetime(frame[CAPTURED_AT], utc=True, format="mixed")
    runs = frame.assign(**{CAPTURED_AT: moments}).sort_values(CAPTURED_AT, kind="stable")
    days, values = (
        _calendar.date2num(runs[CAPTURED_AT].dt.tz_localize(None).to_numpy()),
        numbers(runs, column),
    )
    found = [one for one in split(runs, series_keys(runs)) if np.isfinite(values[one.rows]).any()]
    panels = in_lines(found, dashed=schema.MACHINE)
    key = "Dotted line: the run at which a step or a creep began."
    with chart(frame, ax, panels, ylabel=units.metric_label(column), key=key) as canvas:
        for panel, members in canvas.panels:
            shown: list[float] = []
            found_changes: list[Row] = []
            for series in members:
                rows = series.rows[:: -max(len(series.rows) * len(found) // _POINTS, 1)]
                dots = len(rows) <= _MARKED and len(runs) <= 1000
                canvas.line(panel, series, days[rows], values[rows], points=dots, markersize=3.5)
                shown += list(values[rows])
                for change in records(changes(runs.iloc[series.rows], metric=column)):
                    day, colour = _calendar.date2num(change[CAPTURED_AT]), canvas.colour(series)
                    panel.axvline(day, color=colour, linewidth=1, linestyle=":")
                    found_changes.append(change)
            lines = min(len(found_changes), _LABEL_LINES)
            _label(panel, found_changes, lines)
            scales.fit(panel, "y", column, shown, log=log, room=0.05 + 0.1 * lines)
            _dates(panel, np.nanmin(days), np.nanmax(days))
    return canvas.ax


def _label(ax: Axes, found: list[Row], lines: int) -> None:
    """Name each change beside its line. Where there is no room for all, the largest are named."""
    labels = PointLabels(ax)
    offsets = [(side, -6.0 - 10 * line) for line in range(lines) for side in (3.0, -3.0)]
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
    for change in sorted(found, key=_size, reverse=True):
        commit = shortened(short_commit(text_of(change, schema.COMMIT)), 14)
        text = f"{commit} {change[KIND]} {units.format_ratio(change[columns.RATIO])}".strip()
        day = _calendar.date2num(change[CAPTURED_AT])
        labels.add(text, (day, 1), offsets, xycoords=ax.get_xaxis_transform(), bbox=box)


def _size(change: Row) -> float:
    ratio = as_float(change[columns.RATIO])
    return max(ratio, 1 / ratio) if ratio > 0 else np.inf


def _dates(ax: Axes, first: float, last: float) -> None:
    margin = 0.03 * (last - first) or 2.0
    ax.set_xlim(first - margin, last + margin)
    ticks = _calendar.AutoDateLocator(tz="UTC", minticks=3, maxticks=7)
    ax.xaxis.set_major_locator(ticks)
    ax.xaxis.set_major_formatter(_calendar.ConciseDateFormatter(ticks, tz="UTC", offset_formats=_OFFSETS))

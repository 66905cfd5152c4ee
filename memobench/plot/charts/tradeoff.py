"""What each candidate's quality costs, in time and in money or tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import metrics, schema
from ...analysis.records import estimate, text_of
from ...display import choice, units
from ...display.escaping import shortened_apart
from ...errors import MemobenchError
from .. import marks, scales
from ..canvas import Canvas, beside, chart, corner_note, label_rows
from ..colours import INK, MUTED
from ..marks import PointLabels
from ..series import Series

_KEY = "Lines through a point: its 95% intervals. Ring: the choice."
Limits = Mapping[str, float]


@dataclass(frozen=True)
class _Figure:
    """One of quality, time and cost: its column in the choice, and the metric that this holds."""

    column: str
    metric: str

    @property
    def label(self) -> str:
        name = "median time" if self.metric == metrics.MEDIAN else units.metric_label(self.metric)
        measure = metrics.describe(self.metric)
        return (
            name
            if measure.assumed
            else f"{name} ({'lower' if measure.lower_is_better else 'higher'} is better)"
        )


def tradeoff(
    frame: pd.DataFrame,
    *,
    quality: str | None = None,
    at_least: Limits | None = None,
    at_most: Limits | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw quality against time, and against cost where it is known, with the choice ringed. Return the Axes.

    `frame` is what `mb.choose` returned, or samples, among which it chooses with the settings given here.
    A limit on a figure that is drawn is a dashed line.

    >>> calls = {"candidate": ["rough", "exact"] * 20, "duration_ms": [0.1, 2.0] * 20, "mrr": [0.5, 1.0] * 20}
    >>> tradeoff(pd.DataFrame({"case": "query", **calls})).get_ylabel()
    'mrr (higher is better)'
    """
    if choice.is_choice(frame):
        if quality is not None:
            raise MemobenchError("this frame holds a choice already; give quality to mb.choose")
        return draw_tradeoff(frame, frame, at_least or {}, at_most or {}, log, ax)
    samples = schema.conform(frame)
    chosen = choice.choose(samples, quality=quality, at_least=at_least, at_most=at_most)
    return draw_tradeoff(chosen, samples, at_least or {}, at_most or {}, log, ax)


def draw_tradeoff(
    chosen: pd.DataFrame,
    source: pd.DataFrame,
    at_least: Limits,
    at_most: Limits,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a choice, with the colours and the stamp of the frame that it came from."""
    panels, drawn = {}, []
    for decision in choice.decisions(chosen):
        rows = decision.rows
        figures = [_Figure(*pair) for pair in choice.figures_of(rows).items()]
        case = decision.case or text_of(rows[0], schema.CASE)
        members = [Series(row, np.array([at]), text_of(row, choice.OPTION)) for at, row in enumerate(rows)]
        for other in figures[1:] or figures:
            title = case if len(figures) < 3 else f"{case}: {'time' if other is figures[1] else 'cost'}"
            panels[title] = members
            drawn.append((other, figures[0]))
    if not panels:
        raise MemobenchError("no candidate has a score, a time or a cost; see the samples' errors")
    as_rows = all(x is y for x, y in drawn)
    limits = [(name, "at least", value) for name, value in at_least.items()]
    limits += [(name, "at most", value) for name, value in at_most.items()]
    columns = 1 if as_rows or len(panels) == 1 else 2
    with chart(
        source, ax, panels, key=_KEY, columns=columns, row_height=0.34 if as_rows else None, height=3.0
    ) as canvas:
        for (panel, members), (x, y) in zip(canvas.panels, drawn, strict=False):
            if x is y:
                _draw_rows(canvas, panel, members, x)
            else:
                _draw_points(canvas, panel, members, x, y, limits, log)
    return canvas.ax


def _draw_rows(canvas: Canvas, ax: Axes, members: Sequence[Series], figure: _Figure) -> None:
    """Draw the only figure that there is, as there is nothing to trade it against."""
    label_rows(ax, members)
    estimates = [estimate(series.keys, figure.column) for series in members]
    for row, (series, found) in enumerate(zip(members, estimates, strict=True)):
        marks.intervals(ax, found, (row, np.nan, np.nan), canvas.colour(series))
        ax.plot(found[0], row, "o", color=canvas.colour(series))
        beside(ax, row, units.format_estimate(figure.metric, *found))
        if series.keys[choice.CHOSEN]:
            marks.ring(ax, found[0], row)
    scales.fit(ax, "x", figure.metric, np.ravel(estimates))
    ax.set_xlabel(figure.label)


def _draw_points(
    canvas: Canvas,
    ax: Axes,
    members: Sequence[Series],
    x: _Figure,
    y: _Figure,
    limits: Sequence[tuple[str, str, float]],
    log: bool | None,
) -> None:
    names = dict(zip(members, shortened_apart([series.label for series in members], 28), strict=True))
    across, up = ({series: estimate(series.keys, one.column) for series in members} for one in (x, y))
    levels = [series for series in members if choice.is_reference(series.keys) and np.isfinite(up[series][0])]
    rivals = [series for series in members if not choice.is_reference(series.keys)]
    points = [series for series in rivals if np.isfinite(across[series][0] + up[series][0])]
    labels = PointLabels(ax, [(across[series][0], up[series][0]) for series in points])
    shown: dict[Literal["x", "y"], list[float]] = {"x": [], "y": [up[series][0] for series in levels]}
    for series in points:
        point, is_chosen = (across[series][0], up[series][0]), bool(series.keys[choice.CHOSEN])
        marks.intervals(ax, across[series], up[series], canvas.colour(series))
        named = replace(
            series, label="" if series.candidate == schema.DEFAULT_CANDIDATE else series.candidate
        )
        canvas.line(ax, named, point[:1], point[1:], linestyle="none", markersize=6.5)
        if is_chosen:
            marks.ring(ax, *point)
        labels.add(names[series], point, color=INK, fontsize=8, fontweight="bold" if is_chosen else "normal")
        shown["x"] += [*across[series], 0.9 * point[0], 1.1 * point[0]]
        shown["y"] += [*up[series], 0.98 * point[1]]
    for series in levels:
        marks.level(ax, labels, "y", up[series][0], names[series], MUTED)
    for axis, figure in zip(shown, (x, y), strict=True):
        for name, rule, value in limits:
            if name in (figure.metric, f"{figure.metric}_ms", figure.metric.removeprefix("whole_")):
                marks.level(ax, labels, axis, value, f"{rule} {_limit(figure.metric, value)}")
                shown[axis].append(value)
    scales.fit(ax, "x", x.metric, shown["x"], log=log, room=0.12)
    scales.fit(ax, "y", y.metric, shown["y"], room=0.1)
    ax.set(xlabel=x.label, ylabel=y.label)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set_color(MUTED)
    corner_note(ax, [f"{names[series]}: not known" for series in rivals if series not in points])


def _limit(metric: str, value: float) -> str:
    return units.format_number(value) if metrics.is_score(metric) else units.format_value(metric, value)

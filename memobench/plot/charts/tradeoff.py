"""What each candidate's quality costs: in money or tokens, in time, or in the context's budget."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from ... import metrics, schema
from ...analysis import evaluations
from ...analysis.records import Row, as_float, estimate, text_of
from ...display import choice, names, units
from ...display.escaping import shortened_apart
from ...errors import MemobenchError, suggest
from .. import marks, scales
from ..canvas import Canvas, beside, chart, corner_note, label_rows, tag
from ..colours import GRID, INK, MUTED
from ..marks import PointLabels
from ..series import Series

Against = Literal["cost", "time", "budget"]
Limits = Mapping[str, float]
_Estimate = tuple[float, float, float]

_MOST_WITHOUT_LEGEND = 8  # points, each of which has its name beside it
_UNKNOWN_SHARE = 0.25  # of a panel's width, for the candidates whose figure is not known
_AXIS_NAMES = {
    metrics.MEDIAN: "median time",
    schema.WHOLE_COST_USD: "whole cost of a question, with its share of the ingest",
}


@dataclass(frozen=True)
class _Figure:
    """One of quality, time, cost and budget: its column in the choice, and the metric that this holds."""

    column: str
    metric: str

    @property
    def label(self) -> str:
        if self.column == schema.PARAM_BUDGET:
            return "context budget, in tokens"
        name = _AXIS_NAMES.get(self.metric) or units.metric_label(names.score_label(self.metric))
        measure = metrics.describe(self.metric)
        return name + f" ({'lower' if measure.lower_is_better else 'higher'} is better)" * (
            not measure.assumed
        )


def tradeoff(
    frame: pd.DataFrame,
    *,
    quality: str | None = None,
    at_least: Limits | None = None,
    at_most: Limits | None = None,
    against: Against | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw quality against what it costs, with 95% intervals and the choice ringed. Return the Axes.

    `frame` is what `mb.choose` returned, or samples, among which it chooses with the settings given here.
    A limit on a figure that is drawn is a dashed line, and so is each control that cannot be chosen.

    `against` is "cost", "time" or "budget". An evaluation is drawn against its budgets if it has several,
    and else against the whole cost: in dollars or, where nothing costs money, in context tokens. Any other
    run is drawn against time, and against cost too where that is known.

    >>> calls = {"candidate": ["rough", "exact"] * 20, "duration_ms": [0.1, 2.0] * 20, "mrr": [0.5, 1.0] * 20}
    >>> tradeoff(pd.DataFrame({"case": "query", **calls})).get_ylabel()
    'mrr (higher is better)'
    """
    if against not in (None, *get_args(Against)):
        raise MemobenchError(f'unknown against="{against}"; {suggest(against, get_args(Against))}')
    if not choice.is_choice(frame):
        chosen = choice.choose(frame, quality=quality, at_least=at_least, at_most=at_most)
    elif quality is None:
        chosen = frame
    else:
        raise MemobenchError("this frame holds a choice already; give quality to mb.choose")
    return draw_tradeoff(chosen, frame, at_least or {}, at_most or {}, against, log, ax)


def draw_tradeoff(
    chosen: pd.DataFrame,
    source: pd.DataFrame,
    at_least: Limits,
    at_most: Limits,
    against: Against | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a choice, with the colours and the stamp of the frame that it came from."""
    panels, drawn = {}, []
    for decision in choice.decisions(chosen):
        rows = decision.rows
        if not (figures := [_Figure(*pair) for pair in choice.figures_of(rows).items()]):
            continue
        case = decision.case or text_of(rows[0], schema.CASE) * (
            rows[0][schema.CASE] not in evaluations.CASES
        )
        members = [Series(row, np.array([at]), text_of(row, choice.OPTION)) for at, row in enumerate(rows)]
        across = _across(rows, figures[1:], against) or figures[:1]
        for x in across:
            panels[f"{case}: {'time' if x is across[0] else 'cost'}" if len(across) > 1 else case] = members
            drawn.append((x, figures[0]))
    if not panels:
        raise MemobenchError("no candidate has a score, a time or a cost; see the samples' errors")
    as_rows = all(x is y for x, y in drawn)
    limits = [(name, "at least", value) for name, value in at_least.items()]
    limits += [(name, "at most", value) for name, value in at_most.items()]
    key = "Lines through a point: its 95% intervals." + " Ring: the choice." * bool(
        chosen[choice.CHOSEN].any()
    )
    columns, row_height = (1, 0.34) if as_rows else (min(len(panels), 2), None)
    with chart(source, ax, panels, key=key, columns=columns, row_height=row_height, height=3.0) as canvas:
        for (panel, members), (x, y) in zip(canvas.panels, drawn, strict=False):
            if x is y:
                _draw_rows(canvas, panel, members, x)
            else:
                _draw_points(canvas, panel, members, x, y, limits, log)
    return canvas.ax


def _across(rows: Sequence[Row], figures: Sequence[_Figure], against: Against | None) -> list[_Figure]:
    """Return what quality is drawn against, a panel for each."""
    known = {"cost" if one.column == choice.COST else "time": one for one in figures}
    if figures and len({text_of(row, schema.PARAM_BUDGET) for row in rows} - {""}) > 1:
        known["budget"] = _Figure(schema.PARAM_BUDGET, schema.CONTEXT_TOKENS)
    if against:
        if against not in known:
            raise MemobenchError(
                f"these results have no {against} to draw quality against; leave `against` out"
            )
        return [known[against]]
    if rows[0][schema.CASE] not in evaluations.CASES:
        return [*figures]
    # A figure that is 0 for everyone would put all the points on one line.
    telling = (known[name] for name in ("budget", "cost", "time") if name in known)
    return [one for one in telling if any(as_float(row[one.column]) > 0 for row in rows)][:1]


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
    by_budget = x.column == schema.PARAM_BUDGET
    labels = [series.candidate if by_budget else series.label for series in members]
    named = dict(zip(members, shortened_apart(labels, 28), strict=True))
    across, up = ({series: estimate(series.keys, one.column) for series in members} for one in (x, y))
    scored = [series for series in members if np.isfinite(up[series][0])]
    points = [series for series in scored if not choice.is_reference(series.keys)]
    # Of a control's several budgets, the first is its best.
    controls = {one.candidate: up[one][0] for one in reversed(scored) if one not in points}
    on_x, on_y = (
        [(f"{rule} {_limit(one.metric, value)}", value) for name, rule, value in limits if _is_on(name, one)]
        for one in (x, y)
    )

    xs = [end for one in points for end in (*across[one], 0.9 * across[one][0], 1.1 * across[one][0])]
    xs += [value for _, value in on_x]
    unknown = [series for series in points if np.isnan(across[series][0])]
    log = True if by_budget and log is None else log
    scales.fit(ax, "x", x.metric, xs, log=log, room=0.2 + 0.4 * bool(unknown))
    if by_budget:
        ax.xaxis.set_major_locator(FixedLocator(sorted({across[series][0] for series in points})))
    across |= _set_apart(ax, unknown)
    ys = [end for series in points for end in (*up[series], 0.98 * up[series][0])]
    scales.fit(ax, "y", y.metric, [*ys, *controls.values(), *(value for _, value in on_y)], room=0.1)
    ax.set_xlabel(x.label, color=MUTED)
    ax.set_ylabel(y.label, color=MUTED)

    placed = PointLabels(ax, [(across[series][0], up[series][0]) for series in points])
    lines = _join_budgets(canvas, ax, points, across, up) if by_budget else {}
    to_name = [one for one in points if lines.get(one.candidate, one) is one]
    is_crowded = len(to_name) > _MOST_WITHOUT_LEGEND
    for series in points:
        point, is_chosen = (across[series][0], up[series][0]), bool(series.keys[choice.CHOSEN])
        marks.intervals(ax, across[series], up[series], canvas.colour(series))
        entry = series.candidate * (is_crowded and series.candidate != schema.DEFAULT_CANDIDATE)
        canvas.line(ax, replace(series, label=entry), point[:1], point[1:], linestyle="none", markersize=6.5)
        if is_chosen:
            marks.ring(ax, *point)
        if series in to_name:
            weight = "bold" if is_chosen else "normal"
            placed.add(named[series], point, always=not is_crowded, color=INK, fontsize=8, fontweight=weight)
    levels = defaultdict(list)  # controls that score alike share a line
    for name, value in controls.items():
        levels[round(value, 3)].append(name)
    for value, alike in levels.items():
        marks.level(ax, placed, "y", value, ", ".join(alike), MUTED)
    for text, value in on_x:
        marks.level(ax, placed, "x", value, text)
    for text, value in on_y:
        marks.level(ax, placed, "y", value, text)
    unscored = (one for one in members if one not in scored and not choice.is_reference(one.keys))
    corner_note(ax, [*dict.fromkeys(f"{named[series]}: no score" for series in unscored)])


def _is_on(limit: str, figure: _Figure) -> bool:
    own = schema.COST_USD if figure.metric == schema.WHOLE_COST_USD else f"{figure.metric}_ms"
    return figure.column != schema.PARAM_BUDGET and limit in (figure.metric, own)


def _set_apart(ax: Axes, unknown: Sequence[Series]) -> dict[Series, _Estimate]:
    """Give the candidates whose figure is not known a strip past the axis's end, so that none looks cheap."""
    if not unknown:
        return {}
    edge, from_share = 1 - _UNKNOWN_SHARE, (ax.transScale + ax.transLimits).inverted()
    shares = np.linspace(edge, 1, len(unknown) + 2)[:-1]
    start, *places = (float(from_share.transform((share, 0.5))[0]) for share in shares)
    ax.axvspan(start, ax.get_xlim()[1], color=GRID, linewidth=0, zorder=1.6)
    ax.set_xticks([tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick < start])
    tag(
        ax,
        "unknown",
        (1 - _UNKNOWN_SHARE / 2, 0),
        (0, -10),
        xycoords="axes fraction",
        ha="center",
        fontsize=8.5,
    )
    return {series: (place, np.nan, np.nan) for series, place in zip(unknown, places, strict=True)}


def _join_budgets(
    canvas: Canvas,
    ax: Axes,
    points: Sequence[Series],
    across: Mapping[Series, _Estimate],
    up: Mapping[Series, _Estimate],
) -> dict[str, Series]:
    """Draw a line through each candidate's budgets, and return its last point, which bears the name."""
    lines = defaultdict(list)
    for series in sorted(points, key=lambda one: across[one][0]):
        lines[series.candidate].append(series)
    for line in lines.values():
        ax.plot([across[one][0] for one in line], [up[one][0] for one in line], color=canvas.colour(line[0]))
    return {name: line[-1] for name, line in lines.items()}


def _limit(metric: str, value: float) -> str:
    is_plain = metrics.is_score(metric) and not units.is_percentage(metric, value)
    return units.format_number(value) if is_plain else units.format_value(metric, value)

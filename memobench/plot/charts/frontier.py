"""Quality against latency, with the settings that no other beats on both."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ... import metrics, schema
from ...analysis.frontier import ON_FRONTIER
from ...analysis.records import (
    Row,
    estimate,
    records,
    scores_in,
    settings_label,
    text_of,
    without_constant_params,
)
from ...display import units
from ...display.api import frontier as find_frontier
from ...display.escaping import shortened_apart
from .. import marks, scales
from ..canvas import chart, corner_note
from ..colours import MUTED
from ..marks import PointLabels
from ..series import conformed, having, in_lines, numbers, split

_KEY = "Grey steps: the frontier. Lines through a point: its 95% intervals. Hollow: beaten by another point."


def frontier(
    samples: pd.DataFrame,
    *,
    quality: str | None = None,
    latency: str = "median",
    at_least: float | Mapping[str, float] | None = None,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the points of `mb.frontier`, and return the Axes. The fastest that reaches `at_least` is ringed.

    >>> points = {"candidate": ["rough", "exact"], "duration_ms": [0.1, 2.0], "knn_recall@10": [0.8, 1.0]}
    >>> frontier(pd.DataFrame({"case": "query", **points}), at_least=0.95).get_ylabel()
    'knn_recall@10'
    """
    samples = _kept_apart(conformed(samples))
    having(samples, schema.DURATION_MS)  # which refuses samples without times
    floors = at_least if isinstance(at_least, Mapping) else {}
    points = find_frontier(samples, quality=quality or next(iter(floors), None), latency=latency)
    time = next(str(name) for name in points.columns if metrics.is_latency(str(name)))
    score = scores_in(points)[0]
    floor = at_least.get(score) if isinstance(at_least, Mapping) else at_least
    task = [schema.CASE, *(name for name in points if name in metrics.CONDITIONS)]
    winners = set()
    if at_least is not None:
        enough = find_frontier(samples, quality=score, latency=latency, at_least=at_least)
        winners = set(map(_identity, records(enough.drop_duplicates(task))))

    x, y, unbeaten = numbers(points, time), numbers(points, score), points[ON_FRONTIER].to_numpy()
    identities, rows = (
        list(map(_identity, records(points))),
        records(without_constant_params(points.drop(columns=task[1:]))),
    )
    across, up = (np.array([estimate(row, name) for row in rows]) for name in (time, score))
    order = {name: place for place, name in enumerate(samples[schema.CASE].unique())}
    found = split(points, [*task, schema.CANDIDATE, schema.RUN])
    panels = in_lines(sorted(found, key=lambda series: order[series.keys[schema.CASE]]))
    key = _KEY + " Ring: the fastest that is good enough." * (at_least is not None)
    xlabel = f"{units.metric_label(time)} time"
    with chart(samples, ax, panels, xlabel=xlabel, ylabel=score, key=key, columns=1, height=3.1) as canvas:
        for panel, members in canvas.panels:
            drawn = np.sort(np.concatenate([series.rows for series in members]))
            # With no margin of its own, a difference of a few percent would span the whole panel.
            times = [*x[drawn] * 0.85, *x[drawn] * 1.15, *across[drawn].ravel()]
            scores = [*up[drawn].ravel(), *y[drawn] * 0.97, *([] if floor is None else [floor])]
            scales.fit(panel, "x", time, times, log=log, room=0.15)
            scales.fit(panel, "y", score, scores, log=False, room=0.12)
            if len(best := drawn[unbeaten[drawn]]):
                steps = (
                    np.append(x[best], panel.get_xlim()[1]),
                    np.maximum.accumulate([*y[best], y[best[-1]]]),
                )
                panel.plot(*steps, drawstyle="steps-post", color=MUTED, alpha=0.25, linewidth=4)
            for series in members:
                look, own = canvas.styles[series.candidate], series.rows
                canvas.line(panel, series, x[own], y[own], points=True, linewidth=0.9, markersize=6)
                marks.intervals(panel, across[own], up[own], look.colour)
                beaten = own[~unbeaten[own]]
                panel.plot(x[beaten], y[beaten], look.marker, color=look.colour, markerfacecolor="white")
            won = [row for row in drawn if identities[row] in winners]
            marks.ring(panel, x[won], y[won])
            labels = PointLabels(panel, zip(x[drawn], y[drawn], strict=True))
            if floor is not None:
                marks.level(panel, labels, "y", floor, f"at least {floor:g}")
            named = [*dict.fromkeys([*won, *best, *drawn])]
            names = [_name(rows[row], unbeaten[row] or row in won or np.isnan(x[row])) for row in named]
            failed = []
            for row, name in zip(named, shortened_apart(names, 30), strict=True):
                if np.isnan(x[row]):
                    failed.append(f"{name}: no call was timed")
                else:
                    labels.add(name, (x[row], y[row]))
            corner_note(panel, failed + ["none is good enough"] * (at_least is not None and not won))
    return canvas.ax


def _kept_apart(samples: pd.DataFrame) -> pd.DataFrame:
    """Return samples in which a case's data sets are cases."""
    parts = split(samples, [schema.CASE, schema.DATASET])
    if len(parts) == len({part.keys[schema.CASE] for part in parts}):
        return samples
    codes = np.empty(len(samples), np.int32)
    for code, part in enumerate(parts):
        codes[part.rows] = code
    names = [
        f"{part.keys[schema.CASE]} on data set {text_of(part.keys, schema.DATASET)[:12]}" for part in parts
    ]
    return samples.assign(**{schema.CASE: pd.Categorical(names)[codes]})


def _identity(row: Row) -> tuple[object, ...]:
    return schema.series_key(row), row.get(schema.RUN)


def _name(row: Row, in_full: bool) -> str:
    settings = settings_label(row)
    candidate = text_of(row, schema.CANDIDATE) if in_full or not settings else ""
    return " ".join(filter(None, (candidate, settings)))

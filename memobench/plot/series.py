"""Splitting a frame into panels and series, so that no chart mixes cases, parameters, runs or phases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import metrics, schema
from ..analysis.evaluations import calls_made
from ..analysis.records import (
    Row,
    case_label,
    is_summary,
    records,
    settings_label,
    text_of,
    without_constant_params,
)
from ..errors import MemobenchError, suggest

Floats = NDArray[np.float64]
Outliers = Literal["keep", "drop"]

DASHES: tuple[Any, ...] = ("solid", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of a frame that share their keys. Keys that tell nothing apart are left out."""

    keys: Row
    rows: NDArray[np.intp]
    label: str = ""
    dashes: Any = "solid"

    @property
    def candidate(self) -> str:
        return text_of(self.keys, schema.CANDIDATE) or schema.DEFAULT_CANDIDATE


Panels = dict[str, list[Series]]  # by title


def conformed(samples: pd.DataFrame) -> pd.DataFrame:
    """Return samples for a chart that draws single calls."""
    if is_summary(samples):
        raise MemobenchError(
            "this frame holds only summaries, no samples; mb.plot.percentiles and mb.plot.quality draw those"
        )
    if (made := calls_made(schema.conform(samples))).empty:
        raise MemobenchError("the run stopped before any of these calls was made; make the same call again")
    return made


def split(frame: pd.DataFrame, keys: Sequence[str] | None = None) -> list[Series]:
    """Return a series for each combination of `keys`, ordered by each key's first appearance."""
    if keys is None:
        keys = [schema.CASE, schema.PHASE, *schema.param_columns(frame), schema.CANDIDATE, schema.RUN]
    keys = [key for key in keys if key in frame]
    group, count = np.zeros(len(frame), np.int64), 1
    for key in keys:
        column = frame[key]
        values = (column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else column).to_numpy()
        if values.dtype.kind in "iufb" and (values == values[0]).all():
            continue
        codes, uniques = pd.factorize(values, use_na_sentinel=False)
        group, count = group * len(uniques) + codes, count * len(uniques)
        if count > 2**15:
            group, uniques = pd.factorize(group, sort=True)
            count = len(uniques)
    # numpy sorts 16-bit integers in linear time.
    order = np.argsort(group.astype(np.uint16) if count <= 2**16 else group, kind="stable")
    sizes = np.bincount(group)
    parts = np.split(order, np.cumsum(sizes[sizes > 0])[:-1])
    firsts = without_constant_params(frame[keys].iloc[[rows[0] for rows in parts]])
    if schema.RUN in firsts and not firsts.drop(columns=schema.RUN).duplicated().any():
        firsts = firsts.drop(columns=schema.RUN)
    return [Series(row, rows) for row, rows in zip(records(firsts), parts, strict=True)]


def having(samples: pd.DataFrame, metric: str) -> list[Series]:
    """Return the series that a chart of `metric` draws, from conformed samples."""
    measures = [schema.DURATION_MS, *schema.measure_columns(samples)]
    if metric not in measures:
        raise MemobenchError(f'the samples have no measure "{metric}"; {suggest(metric, measures)}')
    found = split(samples)
    present = ~np.isnan(numbers(samples, metric))
    if metric == schema.DURATION_MS:  # a series whose calls all failed is drawn, to say so
        present |= ~samples[schema.OK].to_numpy()
    found = [series for series in found if present[series.rows].any()]
    if not found:
        if metric == schema.DURATION_MS:
            others = [f'draw metric="{name}"' for name in measures if samples[name].notna().any()]
            raise MemobenchError(f"the samples have no times; {[*others, 'check the file'][0]}")
        raise MemobenchError(f'no call has a value of "{metric}"; check the selection, or choose another')
    # Calls of the memory pass are slowed by tracing.
    aside = (schema.WARMUP, schema.MEMORY) if metrics.describe(metric).kind == "time" else (schema.WARMUP,)
    return [series for series in found if series.keys[schema.PHASE] not in aside] or found


def numbers(frame: pd.DataFrame, column: str) -> Floats:
    return frame[column].to_numpy(dtype=np.float64, na_value=np.nan)


def sorted_values(samples: pd.DataFrame, series: Series, metric: str, outliers: Outliers = "keep") -> Floats:
    """Return a series' values in ascending order. Failed calls count only for scores."""
    rows = series.rows
    if not metrics.is_score(metric):
        rows = rows[samples[schema.OK].to_numpy()[rows]]
    values = numbers(samples, metric)[rows]
    values = np.sort(values[np.isfinite(values)])
    return values[inliers(values, outliers)]


def inliers(values: Floats, outliers: Outliers) -> NDArray[np.bool_] | slice:
    if outliers not in ("keep", "drop"):
        raise MemobenchError(f'unknown outliers "{outliers}"; {suggest(outliers, ["keep", "drop"])}')
    if outliers == "keep" or not len(values):
        return slice(None)
    low, high = np.quantile(values, [0.25, 0.75])
    inside: NDArray[np.bool_] = (values >= low - 1.5 * (high - low)) & (values <= high + 1.5 * (high - low))
    return inside


def quantiles(ascending: Floats, shares: Sequence[float] | Floats) -> Floats:
    """Return linearly interpolated quantiles of sorted values, at no cost for their number."""
    position = np.asarray(shares, dtype=np.float64) * (len(ascending) - 1)
    below, above = ascending[np.floor(position).astype(int)], ascending[np.ceil(position).astype(int)]
    found: Floats = below + (above - below) * (position % 1)
    return found


def failure_note(samples: pd.DataFrame, series: Series) -> str:
    calls = len(series.rows)
    failed = calls - int(samples[schema.OK].to_numpy()[series.rows].sum())
    return "every call failed" if failed == calls else f"{failed:,} of {calls:,} failed" if failed else ""


def in_rows(found: Sequence[Series]) -> Panels:
    """Arrange series as labelled rows: a panel for each case and phase, or one panel if each has one row."""
    panels = grouped(found, lambda keys: case_label(_only(keys, schema.CASE, schema.PHASE)))
    if len(panels) > 1 and all(len(members) == 1 for members in panels.values()):
        candidates = {series.candidate for series in found}
        if len(candidates) == 1:
            title = _label(candidates.pop()) or "Each case"
            return {title: [replace(series, label=case_label(series.keys)) for series in found]}

    def label(series: Series) -> str:
        params = settings_label({**series.keys, schema.PHASE: None})
        return _label(series.candidate, params, text_of(series.keys, schema.RUN))

    return {title: [replace(one, label=label(one)) for one in members] for title, members in panels.items()}


def in_lines(found: Sequence[Series], *, dashed: str = schema.RUN, overlay: bool = True) -> Panels:
    """Arrange series as lines: a panel for each case, parameter and phase; a few runs differ in dashes."""
    kinds = list(Counter(text_of(series.keys, dashed) for series in found))
    overlay = len(kinds) == 1 or (overlay and len(kinds) <= len(DASHES))

    def line(series: Series) -> Series:
        kind = text_of(series.keys, dashed) if overlay and len(kinds) > 1 else None
        dashes = DASHES[0 if kind is None else kinds.index(kind)]
        return replace(series, label=_label(series.candidate, kind or ""), dashes=dashes)

    return grouped(
        map(line, found), lambda keys: _label("", case_label(keys), "" if overlay else text_of(keys, dashed))
    )


def grouped(found: Iterable[Series], title: Callable[[Row], str]) -> Panels:
    panels = defaultdict(list)
    for series in found:
        panels[title(series.keys)].append(series)
    return dict(panels)


def _only(keys: Row, *names: str) -> Row:
    return {name: keys.get(name) for name in names}


def _label(candidate: str, *details: str) -> str:
    return ", ".join(filter(None, ("" if candidate == schema.DEFAULT_CANDIDATE else candidate, *details)))


def without_warmup(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a summary without its rows of warm-up, unless it has no others."""
    if schema.PHASE not in frame or (warmup := frame[schema.PHASE].eq(schema.WARMUP)).all():
        return frame
    return frame[~warmup]

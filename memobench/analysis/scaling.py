"""How latency grows with size: the exponent of a power law, and how sure it is."""

from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import columns, metrics, schema
from ..errors import MemobenchError, suggest
from ..stats.location import t_interval
from .notes import Code, Note
from .summary import ALPHA, summarize_quickly

EXPONENT: Final = "exponent"
COEFFICIENT_MS: Final = "coefficient_ms"
SIZES: Final = "sizes"

_WIDE_INTERVAL = 0.5
_BEND = 0.2  # in the exponent, between the whole fit and its last stretch


def scaling(samples: pd.DataFrame, by: str, *, metric: str = "median") -> pd.DataFrame:
    """Return, for each case and candidate, the fit of latency = coefficient × size^exponent.

    `by` names the parameter that holds the size. An exponent of 1 is linear growth, and 0 is none.

    >>> sizes = [100, 1_000, 10_000, 100_000]
    >>> samples = pd.DataFrame({"case": "scan", "param_rows": sizes, "duration_ms": [0.21, 2, 19, 205]})
    >>> scaling(samples, "rows")[["case", "exponent", "exponent_low", "exponent_high"]].round(2)
       case  exponent  exponent_low  exponent_high
    0  scan      0.99          0.95           1.04
    """
    samples = schema.conform(samples)
    size = _size_column(samples, by)
    summary = summarize_quickly(samples[samples[size].notna() & samples[schema.PHASE].ne(schema.WARMUP)])
    column = _metric_column(summary, metric)
    summary[size] = _as_sizes(summary[size])
    others = [name for name in (schema.PHASE, *schema.param_columns(summary)) if name in summary]
    keys = [schema.CASE, schema.CANDIDATE, *(name for name in others if name != size)]
    coefficient = "coefficient_mb" if column.endswith("_mb") else COEFFICIENT_MS
    mixed = schema.MACHINE in samples and samples[schema.MACHINE].nunique() > 1

    rows = []
    for _, points in summary.groupby([pd.factorize(summary[key])[0] for key in keys], sort=False):
        usable = points[points[column] > 0]
        # One point for each size: its calls share a moment and a memory layout, so they are no replicates.
        logs = usable[column].astype("float64").apply(np.log).groupby(usable[size]).mean()
        figures, notes = _fit(np.log(logs.index.to_numpy(np.float64)), logs.to_numpy())
        if lost := sorted(set(points[size]) - set(usable[size])):
            notes.append(
                Note(Code.MISSING_SIZES, metric=metric, sizes=", ".join(f"{value:g}" for value in lost))
            )
        if points[columns.FAILURES].any():
            notes.append(Note(Code.FAILURES_LEFT_OUT))
        if mixed:
            notes.append(Note(Code.SEVERAL_MACHINES))
        rows.append([*points[keys].iloc[0], *figures, len(logs), tuple(notes)])
    names = [*keys, EXPONENT, *columns.bounds(EXPONENT), coefficient, SIZES, columns.NOTES]
    fits = pd.DataFrame(rows, columns=names)
    if fits[SIZES].max() < 2:
        raise MemobenchError(
            f'no case has a {metric} at two values of "{by}"; '
            "give the cases of all sizes one name, as mb.sweep does"
        )
    return fits


def _size_column(samples: pd.DataFrame, by: str) -> str:
    known = [name for name in schema.param_columns(samples) if samples[name].notna().any()]
    for name in (f"{schema.PARAM_PREFIX}{by}", by):
        if name in known:
            return name
    bare = [name.removeprefix(schema.PARAM_PREFIX) for name in known]
    remedy = suggest(by, bare) if bare else "give each case its size in `params`, as mb.sweep does"
    raise MemobenchError(f'the samples have no parameter "{by}"; {remedy}')


def _as_sizes(given: "pd.Series[Any]") -> "pd.Series[float]":
    sizes = pd.to_numeric(given.astype(object), errors="coerce").astype("float64")
    if (wrong := ~((sizes > 0) & np.isfinite(sizes))).any():
        raise MemobenchError(
            f'"{given.name}" is "{given[wrong].iloc[0]}", and a size must be a number above 0; '
            "drop those rows or scale by another parameter"
        )
    return sizes


def _metric_column(summary: pd.DataFrame, metric: str) -> str:
    known = [name for name in schema.measure_columns(summary) if metrics.describe(name).unit in ("ms", "mb")]
    for name in (f"{metric}_ms", metric):
        if name in known:
            return name
    raise MemobenchError(f'cannot fit the metric "{metric}"; {suggest(metric, known)}')


def _fit(sizes: NDArray[np.float64], values: NDArray[np.float64]) -> tuple[list[float], list[Note]]:
    """Return the exponent, its bounds and the coefficient for logarithms of sizes and values, with notes."""
    if len(sizes) < 2:
        return [np.nan] * 4, [Note(Code.ONE_SIZE)]
    slope, intercept = np.polyfit(sizes, values, 1)
    margin, notes = np.nan, []
    if len(sizes) == 2:
        notes.append(Note(Code.TWO_SIZES))
    else:
        freedom, residuals = len(sizes) - 2, values - intercept - slope * sizes
        error = np.sqrt(residuals.var() / sizes.var() / freedom)
        margin = t_interval(0, error, freedom, ALPHA).high
        last = (values[-1] - values[-2]) / (sizes[-1] - sizes[-2])
        if abs(last - slope) > _BEND:
            notes.append(Note(Code.BAD_FIT, exponent=last))
        elif 2 * margin > _WIDE_INTERVAL:
            notes.append(Note(Code.WIDE_FIT))
    return [slope, slope - margin, slope + margin, np.exp(intercept)], notes

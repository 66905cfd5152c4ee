"""A history of runs: adding a run to it, and finding where a case began to change."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

import numpy as np
import pandas as pd

from .. import columns, schema
from ..columns import CAPTURED_AT as CAPTURED_AT
from ..errors import MemobenchError, suggest
from ..files.text import PathLike
from ..stats.changepoints import find_changes
from ..storage.frames import CAVEATS
from ..storage.header import run_starts
from ..storage.history import append_lines
from ..storage.plain import params_of, plain
from ..storage.versions import HISTORY, MARK
from .summary import summarize_quickly

_PROVENANCE = (schema.COMMIT, schema.MACHINE, schema.SHARED_CI)
_STATISTICS = (columns.MEAN_MS, columns.P90_MS, columns.FAILURES, columns.ERROR_RATE, columns.THROUGHPUT)
KIND: Final = "kind"
BEFORE: Final = "before"
AFTER: Final = "after"
STEP, CREEP = ("step", "creep")


def changes(history: pd.DataFrame, *, metric: str = "median") -> pd.DataFrame:
    """Return a row for each step or creep in a frame from `mb.history`, with the run at which it began.

    >>> times = [1.0, 1.01, 0.99, 1.0, 1.3, 1.31, 1.29, 1.3]
    >>> history = pd.DataFrame({"case": "search", "commit": list("abcdefgh"), "median_ms": times})
    >>> changes(history)[["case", "kind", "commit", "ratio"]].round(2)
         case  kind commit  ratio
    0  search  step      e    1.3
    """
    column = metric_column(history, metric)
    keys = series_keys(history)
    rows = []
    for runs in each_series(history, column):
        for change in find_changes(runs[column]):
            first = runs.iloc[change.index]
            ratio = change.after / change.before if change.before else np.nan
            began = [first.get(CAPTURED_AT), first.get(schema.COMMIT)]
            rows.append([*map(first.get, keys), change.kind, *began, change.before, change.after, ratio])
    return pd.DataFrame(rows, columns=[*keys, KIND, CAPTURED_AT, schema.COMMIT, BEFORE, AFTER, columns.RATIO])


def usual_metric(history: pd.DataFrame) -> str:
    """Return "median", or "p95" for a history that has no more, as ai-memory's may."""
    return "median" if columns.MEDIAN_MS in history and history[columns.MEDIAN_MS].notna().any() else "p95"


def metric_column(history: pd.DataFrame, metric: str) -> str:
    """Return the column that `metric` names: "p95" and "p95_ms" are the same."""
    if not isinstance(history, pd.DataFrame) or schema.CASE not in history or schema.DURATION_MS in history:
        raise MemobenchError("expected a history, with a row for each run and case; mb.history returns one")
    known = [name for name in schema.measure_columns(history) if history[name].notna().any()]
    for name in (f"{metric}_ms", metric):
        if name in known:
            return name
    raise MemobenchError(f'the history has no figures for the metric "{metric}"; {suggest(metric, known)}')


def series_keys(history: pd.DataFrame) -> list[str]:
    """Return the columns that tell one series from another. Machines are never mixed."""
    phase = [schema.PHASE] if schema.PHASE in history else []
    return [schema.CASE, schema.CANDIDATE, *phase, *schema.param_columns(history), schema.MACHINE]


def each_series(history: pd.DataFrame, column: str) -> Iterator[pd.DataFrame]:
    """Yield each series' runs that have a figure in `column`, oldest first."""
    runs = history[np.isfinite(history[column].astype("float64"))]
    if CAPTURED_AT in runs:
        runs = runs.sort_values(CAPTURED_AT, kind="stable")
    codes = [pd.factorize(runs[key])[0] for key in series_keys(history) if key in runs]
    for _, series in runs.groupby(codes, sort=False):
        yield series


def append_history(
    samples: pd.DataFrame, path: PathLike, *, extra: Mapping[str, Mapping[str, Any]] | None = None
) -> None:
    """Append a line for each run in the samples. `extra` maps a case to further fields of its result."""
    samples = schema.conform(samples)
    runs = samples.groupby(schema.RUN, observed=True, sort=False)
    stamps = schema.stamps(samples)
    append_lines([_line(run, stamps.get(str(name), {}), extra or {}) for name, run in runs], path)


def _line(run: pd.DataFrame, stamp: dict[str, Any], extra: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    summary = summarize_quickly(run)
    figures = [name for name in (*_STATISTICS, *schema.measure_columns(run)) if name in summary]
    phase = run.loc[run[schema.PHASE] != schema.MEMORY, schema.PHASE].head(1).tolist() or [schema.MEASURE]
    results = [
        {
            **extra.get(row[schema.CASE], {}),
            "operation": row[schema.CASE],
            "measured_p50_ms": row[columns.P50_MS],
            "measured_p95_ms": row[columns.P95_MS],
            "measured_p99_ms": row[columns.P99_MS],
            "samples": row[columns.COUNT],
            "candidate": row[schema.CANDIDATE],
            "phase": row.get(schema.PHASE, phase[0]),
            "params": params_of(row),
            **{name: row[name] for name in CAVEATS if plain(row.get(name))},
            "statistics": {name: row[name] for name in figures if plain(row[name]) is not None},
        }
        for row in summary.to_dict("records")
        if row.get(schema.PHASE) != schema.WARMUP
    ]
    started = run_starts(run).min()
    settings = stamp.get("settings", {})
    return {
        columns.CAPTURED_AT: pd.Timestamp.now("UTC") if pd.isna(started) else started,
        "iterations": settings.get("iterations") or summary[columns.COUNT].max(),
        "warmup": settings.get("warmup"),
        MARK: HISTORY.header(),
        schema.RUN: run[schema.RUN].iloc[0] or None,
        **{name: run[name].iloc[0] for name in _PROVENANCE if name in run},
        "results": results,
    }

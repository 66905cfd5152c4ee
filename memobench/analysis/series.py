"""The statistics of each series that a limit or a baseline is applied to, and whether they are evidence."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from .. import columns, metrics, schema
from ..errors import suggest
from ..metrics import is_latency
from .evaluations import CASES, unreliable_scores
from .notes import Code, Note
from .records import Row, as_float, param_value, records, text_of
from .summary import Outliers, summarize, summarize_quickly

_FOREVER_MS = 1e30  # stands for a timed-out call's unknown length; infinity would interpolate to NaN
_ERROR_CHARACTERS = 200
FEWEST_VALUES: Final = 5
TRACKED_BY: Final = {
    schema.CPU_MS: "cpu",
    schema.LOOP_DELAY_MS: "loop_delay",
    **dict.fromkeys((schema.PEAK_MB, schema.RETAINED_MB, schema.RSS_MB), "memory"),
}


class SeriesKey(NamedTuple):
    case: str
    candidate: str
    params: frozenset[tuple[str, str]]  # as text, since a file may turn 10 into 10.0 or "10"


@dataclass(frozen=True)
class Statistics:
    """One case, candidate and set of parameters. Without figures, the series has no calls of this phase."""

    row: Row
    with_timeouts: Row = field(default_factory=dict)  # the same, had every timed-out call gone on for ever
    has_samples: bool = True
    fills_store: bool = False
    stub: bool = False
    control: bool = False
    datasets: frozenset[str] = frozenset()
    error: str = ""  # the first failure
    finite: Mapping[str, int] = field(default_factory=dict)  # how many values each column of the samples has
    infinite: Collection[str] = ()  # the columns that hold an infinity
    unreliable: Collection[str] = ()  # the scores that decide nothing

    @property
    def key(self) -> SeriesKey:
        return key_of(self.row)

    @property
    def has_figures(self) -> bool:
        return not all(map(is_key, self.row))

    def column(self, metric: str) -> str:
        """Return the summary's name for a metric, which users may write as "p95" or "nDCG@10"."""
        if metric == schema.DURATION_MS:
            return columns.MEDIAN_MS
        if metric.casefold() == metrics.TIME:
            return columns.TOTAL_MS if self.fills_store else columns.MEDIAN_MS
        by_folded = {name.casefold(): name for name in self.row if not is_key(name)}
        name = column_of(metric)
        return name if name in self.row else by_folded.get(column_of(metric.casefold()), name)

    def value(self, column: str) -> float:
        return as_float(self.row.get(column))

    def has(self, column: str) -> bool:
        return not math.isnan(self.value(column))

    def worst_value(self, column: str) -> float:
        """Return a statistic counting the timed-out calls: NaN if it depends on how long they would take."""
        if not (self.with_timeouts and is_latency(column) and self.value(columns.FAILURES)):
            return self.value(column)
        worst = as_float(self.with_timeouts.get(column))
        return worst if worst < _FOREVER_MS**0.5 else math.nan

    def count(self, column: str) -> float:
        """Return how many values a statistic rests on, or NaN if that is not known."""
        if not self.has_samples:
            return self.value(columns.SUCCESSES if self.has(columns.SUCCESSES) else columns.COUNT)
        return self.finite.get(schema.DURATION_MS if is_latency(column) else column, math.nan)


def is_key(column: str) -> bool:
    keys = (schema.CASE, schema.CANDIDATE, schema.RUN, schema.PHASE)
    return column in keys or column.startswith(schema.PARAM_PREFIX)


def column_of(metric: str) -> str:
    return f"{metric}_ms" if is_latency(metric) and not metric.endswith("_ms") else metric


def key_of(row: Row) -> SeriesKey:
    params = (name for name in row if name.startswith(schema.PARAM_PREFIX) and not pd.isna(row[name]))
    values = frozenset((name, param_value(row[name])) for name in params)
    return SeriesKey(str(row[schema.CASE]), str(row[schema.CANDIDATE]), values)


def has_samples(frame: pd.DataFrame) -> bool:
    """Tell samples from a summary."""
    return schema.DURATION_MS in frame


def of_phase(frame: pd.DataFrame, phase: str) -> pd.DataFrame:
    """Return the rows of a phase. The memory pass belongs to the warm calls."""
    wanted = frame[schema.PHASE].isin([phase, schema.MEMORY] if phase == schema.MEASURE else [phase])
    return frame if wanted.all() else frame[wanted]


def statistics(
    frame: pd.DataFrame, phase: str, outliers: Outliers = "keep", *, intervals: bool = False
) -> list[Statistics]:
    """Return the statistics of each series that has calls of a phase, in conformed samples or a summary."""
    if not frame[schema.PHASE].eq(phase).any():
        return []
    rows = of_phase(frame, phase)
    sampled = has_samples(rows)
    summary = (summarize if intervals else summarize_quickly)(rows, outliers=outliers) if sampled else rows
    summary = summary.drop(columns=schema.PHASE, errors="ignore")
    shown = {} if phase == schema.MEASURE else {schema.PHASE: phase}
    figures = [{**row, **shown} for row in records(summary)]
    censored = _with_timeouts(rows) if sampled else None
    by_run = schema.RUN in summary and sampled
    counts = _counts(rows, phase, by_run) if sampled else {}
    errors = _first_errors(rows) if sampled else {}
    backends, controls, datasets, unreliable = (
        _distinct(rows, name) for name in (schema.BACKEND, schema.CONTROL, schema.DATASET, schema.UNRELIABLE)
    )
    filling = metrics.filling_cases(rows)

    found = []
    for row, worst in zip(figures, censored or [{}] * len(figures), strict=True):
        key = key_of(row)
        finite, infinite = counts.get((key, text_of(row, schema.RUN) if by_run else ""), ({}, ()))
        found.append(
            Statistics(
                {**row, **_behaviours(row)},
                worst,
                has_samples=sampled,
                fills_store=key.case in filling,
                stub=schema.STUB in backends.get(key, ()),
                control=True in controls.get(key, ()),
                datasets=frozenset(map(str, datasets.get(key, ()))),
                error=errors.get(key, ""),
                finite=finite,
                infinite=infinite,
                unreliable=unreliable_scores(unreliable.get(key, ())),
            )
        )
    return found


def key_columns(frame: pd.DataFrame) -> list[str]:
    return [schema.CASE, schema.CANDIDATE, *schema.param_columns(frame)]


def series(frame: pd.DataFrame) -> list[Row]:
    """Return the keys of each case, candidate and set of parameters."""
    foreground = frame[schema.PHASE] != schema.BACKGROUND
    rows = frame.loc[foreground if foreground.any() else slice(None), key_columns(frame)]
    return records(rows.drop_duplicates())


def why_invalid(one: Statistics, column: str) -> Note | None:
    """Return why a statistic is no evidence, or None if it is."""
    if column in one.infinite or math.isinf(one.value(column)):
        return Note(Code.INFINITE)
    if not one.has(column):
        return _why_missing(one, column)
    if column in one.unreliable:
        return Note(Code.UNRELIABLE, metric=column)
    valid, calls = one.count(column), one.value(columns.COUNT)
    if is_on_every_call(column) and valid < min(FEWEST_VALUES, calls):
        return Note(Code.TOO_FEW_VALID, valid=valid, calls=calls, fewest=FEWEST_VALUES)
    return None


def _why_missing(one: Statistics, column: str) -> Note:
    if column in TRACKED_BY:
        otherwise = Note(Code.NOT_TRACKED, track=TRACKED_BY[column])
    else:
        known = [key for key in one.row if not is_key(key)]
        otherwise = Note(Code.NO_SUCH_MEASURE, remedy=suggest(column, known))
    causes = {
        Code.STUB_HAS_NO_QUALITY: one.stub and metrics.is_score(column),
        Code.NO_SUCCESS: one.value(columns.SUCCESSES) == 0,
        Code.NOT_IN_SUMMARY: not one.has_samples,
        Code.NO_TOTAL: column == columns.TOTAL_MS and not one.fills_store,
        Code.NO_TIMES: is_latency(column),
        Code.NO_START_TIMES: column == columns.THROUGHPUT,
        Code.UNKNOWN_COST: column in (schema.COST_USD, schema.WHOLE_COST_USD) and one.key.case in CASES,
        Code.NOT_OFFERED: column in one.row and column in schema.BEHAVIOURS and one.key.case in CASES,
        Code.NOT_IN_THIS_CASE: column in one.row and column not in TRACKED_BY,
    }
    return next((Note(code) for code, holds in causes.items() if holds), otherwise)


def is_on_every_call(column: str) -> bool:
    """Tell times and scores from measures, such as an index's size, that are taken once."""
    return is_latency(column) or metrics.describe(column).kind in ("score", "usage")


def _behaviours(row: Row) -> dict[str, float]:
    """Return each behaviour's score under the name that a limit gives it. It has no interval, so is exact."""
    if row[schema.CASE] != schema.EVALUATE_BEHAVIOUR:
        return {}
    return {name: row[column] for name in schema.BEHAVIOURS if (column := schema.passed_column(name)) in row}


def _with_timeouts(rows: pd.DataFrame) -> list[Row] | None:
    failed = ~rows[schema.OK]
    if schema.ERROR_TYPE not in rows or not failed.any():
        return None
    kinds = [kind for kind in rows[schema.ERROR_TYPE].dropna().unique() if "timeout" in str(kind).lower()]
    if not (timed_out := failed & rows[schema.ERROR_TYPE].isin(kinds)).any():
        return None
    durations = rows[schema.DURATION_MS].mask(timed_out, _FOREVER_MS)
    changed = {schema.DURATION_MS: durations, schema.OK: rows[schema.OK] | timed_out}
    return records(summarize_quickly(rows.assign(**changed), outliers="keep"))


def _counts(
    rows: pd.DataFrame, phase: str, by_run: bool
) -> dict[tuple[SeriesKey, str], tuple[dict[str, int], list[str]]]:
    """Return each series' number of finite values by column, and its columns that hold an infinity."""
    keys = [*key_columns(rows), *([schema.RUN] if by_run else [])]
    group = rows.groupby(keys, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1]
    timed = rows[schema.PHASE].eq(phase).to_numpy()
    finite, infinite = {}, {}
    for name in (schema.DURATION_MS, *schema.measure_columns(rows)):
        values = rows[name].to_numpy(float, na_value=np.nan)
        valid = np.isfinite(values)
        if name == schema.DURATION_MS:
            valid &= timed & rows[schema.OK].to_numpy()
        elif metrics.describe(name).by_item:
            valid &= timed
        finite[name], infinite[name] = np.bincount(group, valid), np.bincount(group, np.isinf(values))
    return {
        (key_of(row), text_of(row, schema.RUN)): (
            {name: int(counts[position]) for name, counts in finite.items()},
            [name for name, counts in infinite.items() if counts[position]],
        )
        for position, row in enumerate(records(rows.iloc[first][keys]))
    }


def _first_errors(rows: pd.DataFrame) -> dict[SeriesKey, str]:
    parts = (schema.ERROR_TYPE, schema.ERROR_MESSAGE)
    return {
        key_of(row): ": ".join(filter(None, (text_of(row, part)[:_ERROR_CHARACTERS] for part in parts)))
        for row in records(rows[~rows[schema.OK]].drop_duplicates(key_columns(rows)))
    }


def _distinct(rows: pd.DataFrame, column: str) -> dict[SeriesKey, set[object]]:
    found: dict[SeriesKey, set[object]] = {}
    if column in rows:
        for row in records(rows[[*key_columns(rows), column]].dropna(subset=column).drop_duplicates()):
            found.setdefault(key_of(row), set()).add(row[column])
    return found

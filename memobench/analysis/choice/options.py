"""Which rows of the samples compete with each other, and the figures of each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ... import columns, metrics, schema
from .. import evaluations
from ..limits import Limit, LimitResult
from ..records import as_float, estimate, records, with_params
from ..rows import Rows, SampleTable
from ..runs import latest_version, other_terms
from ..series import Statistics, is_key, statistics

CHOOSABLE_CONTROL = "bm25"  # the one control that is also a usable memory


@dataclass(eq=False)
class Option:
    """One thing that could be chosen: a candidate, with one set of its settings."""

    labels: dict[str, Any]  # the case, the candidate and every parameter
    name: str
    rows: Rows
    samples: pd.DataFrame  # the same rows, with `name` as the candidate
    figures: Statistics
    has_earlier_version: bool  # whose runs are left out
    fills: list[Option] = field(default_factory=list)  # the cases that filled its store
    siblings: list[Option] = field(default_factory=list)  # its questions, or its checks of behaviour

    def estimate(self, column: str | None) -> tuple[float, float, float]:
        return estimate(self.figures.row, column or "")

    def has(self, measure: str) -> bool:
        return bool(self.rows.having(measure))

    @property
    def is_reference(self) -> bool:
        return is_reference(self.rows)

    @property
    def conversations(self) -> int:
        return len(self.rows.distinct(schema.BLOCK))

    @property
    def error_rate(self) -> float:
        # An evaluation's failed ingest has failed its questions too.
        parts = [self] if self.rows.is_evaluation() else [self, *self.fills]
        return max(part.figures.value(columns.ERROR_RATE) for part in parts)

    def build_figures(self) -> dict[str, float]:
        """Return what filling the store took, where that is known."""
        if len(self.fills) != 1:
            return {}
        (fill,) = self.fills
        figures = {name: fill.figures.value(name) for name in (schema.DISK_MB, schema.INDEX_MB)}
        figures[columns.BUILD_MS] = fill.figures.value(columns.TOTAL_MS)
        if fill.has(schema.COST_USD):
            total = fill.rows.numbers(schema.COST_USD).sum()
            figures[columns.BUILD_COST_USD] = total / fill.rows.count(schema.PROCESS)
        return {name: value for name, value in figures.items() if not math.isnan(value)}

    def cost_parts(self) -> tuple[float, float]:
        """Return what an evaluated system costs to ask one question, and to ingest one conversation."""
        asking = self.figures.value(schema.COST_USD)
        if len(self.fills) != 1:
            return asking, math.nan
        fill = self.fills[0].rows.made()
        costs = fill.numbers(schema.COST_USD)
        costs = costs[fill.succeeded() | np.isfinite(costs)]
        ingest = as_float(costs.mean()) if len(costs) else math.nan
        return asking, 0 if math.isnan(ingest) and self.figures.control else ingest

    def limit_keys(self) -> list[str]:
        """Return what a limit can name."""
        own = [key for one in (self, *self.siblings) for key in one._own_keys()]
        filling = [f"{fill.labels[schema.CASE]}:{key}" for fill in self.fills for key in fill._own_keys()]
        return [*own, *self.build_figures(), *filling]

    def _own_keys(self) -> list[str]:
        is_behaviour = self.labels[schema.CASE] == schema.EVALUATE_BEHAVIOUR
        named = {*self.rows.distinct(schema.CATEGORY)} if is_behaviour else set()
        named |= {schema.COST_USD} if self.rows.is_evaluation() else set()  # even where nobody knows it
        numbers = (name for name, value in self.figures.row.items() if isinstance(value, int | float))
        return [name for name in numbers if not is_key(name) and (name in named or self.figures.has(name))]

    def _knows(self, metric: str) -> bool:
        return self.figures.has(metric) or (metric in schema.BEHAVIOURS and metric in self.figures.row)

    def under(self, limit: Limit) -> LimitResult:
        """Return how it stands to a limit, which may name a figure of its filling or of its siblings."""
        if limit.metric == columns.BUILD_COST_USD:
            return LimitResult(limit, limit.metric, self.build_figures().get(limit.metric, math.nan))
        if self.figures.has(limit.column(self.figures)):
            return limit.apply(self.figures)
        for fill in self.fills:
            named = limit.metric.removeprefix(f"{fill.labels[schema.CASE]}:")
            if named != limit.metric or named in (columns.BUILD_MS, schema.DISK_MB, schema.INDEX_MB):
                own = limit._replace(metric=columns.TOTAL_MS if named == columns.BUILD_MS else named)
                return own.apply(fill.figures)._replace(limit=limit, column=limit.metric)
        measured = (
            one for one in self.siblings if metrics.is_score(limit.metric) and one._knows(limit.metric)
        )
        return limit.apply(next(measured, self).figures)


@dataclass(frozen=True)
class OptionGroup:
    """The options that were given the same task."""

    options: list[Option]
    quality: str | None
    time: str  # "median", or "total" where the task is to fill a store
    cost: str | None

    @property
    def time_column(self) -> str:
        return columns.TOTAL_MS if self.time == metrics.TOTAL else columns.MEDIAN_MS

    @property
    def is_evaluation(self) -> bool:
        return self.options[0].labels[schema.CASE] in evaluations.CASES

    @property
    def other_terms(self) -> list[str]:
        return other_terms(*(option.rows for option in self.options))

    @property
    def is_unfinished(self) -> bool:
        return any(one.rows.cut_short() for option in self.options for one in (option, *option.fills))

    @cached_property
    def stopped_early(self) -> list[Option]:
        """The options that `until="verdict"` stopped before the others."""
        stopped = [one for one in self.options if schema.BY_VERDICT in one.rows.distinct(schema.STOPPING)]
        most = max(one.conversations for one in self.options) if self.is_evaluation else 0
        return [one for one in stopped if one.conversations < most]


def find_groups(table: SampleTable, quality: str | None) -> list[OptionGroup]:
    filling = metrics.filling_cases(table.frame)
    tasks = table.split([schema.CASE, schema.DATASET])
    fill_tasks = [rows for (case, _), rows in tasks.items() if case in filling]
    if len(fill_tasks) == len(tasks):
        return [group for rows in fill_tasks for group in _groups(rows, quality, metrics.TOTAL)]
    asking = (rows for (case, _), rows in tasks.items() if case not in filling)
    groups = [group for rows in asking for group in _groups(rows, quality, metrics.MEDIAN)]
    fills = [
        one for rows in fill_tasks for group in _groups(rows, None, metrics.TOTAL) for one in group.options
    ]
    options = [option for group in groups for option in group.options]
    for option in options:
        option.fills = [fill for fill in fills if _filled(fill.labels, option.labels)]
        if option.rows.is_evaluation():
            option.siblings = [other for other in options if _is_sibling(other.labels, option.labels)]
    return groups


def _groups(task: Rows, quality: str | None, time: str) -> Iterator[OptionGroup]:
    table = task.table
    measures = [name for name in table.measures if not pd.isna(task.numbers(name)).all()]
    scores = [*filter(metrics.is_score, measures)]
    # Without a score nothing shows that two sets of parameters did the same work.
    conditions = [name for name in table.params if not scores or name in metrics.CONDITIONS]
    settings = [name for name in table.params if name not in conditions]
    for rivals in _split(task, conditions):
        split = _split(rivals, [schema.CANDIDATE, *settings])
        telling = settings if len(split) > len(rivals.distinct(schema.CANDIDATE)) else []
        options = _options(split, telling)
        choosable = [option for option in options if not option.is_reference] or options
        score = quality if quality in scores else shared_quality([one.rows for one in choosable], scores)
        yield OptionGroup(options, score, time, _cost(choosable))


def shared_quality(rivals: Sequence[Rows], scores: Sequence[str]) -> str | None:
    """Return the most telling score that can decide and that all have.

    One that has no score at all, or that only failed, does not hold the others back.
    """
    unreliable = set[str]().union(*(rows.unreliable() for rows in rivals))
    usable = [name for name in scores if name not in unreliable]
    scored = [rows for rows in rivals if any(map(rows.having, usable)) and rows.made().succeeded().any()]
    shared = [name for name in usable if all(rows.having(name) for rows in scored)]
    return metrics.default_quality(shared) or metrics.default_quality(usable or scores)


def is_reference(rows: Rows) -> bool:
    """Tell whether some rows are of a control that cannot be chosen."""
    return True in rows.distinct(schema.CONTROL) and CHOOSABLE_CONTROL not in rows.distinct(schema.CANDIDATE)


def _cost(options: Sequence[Option]) -> str | None:
    """Return the cost in dollars if any of it is known to be above 0, or else the context's size."""
    in_dollars = schema.WHOLE_COST_USD if schema.WHOLE_COST_USD in options[0].figures.row else schema.COST_USD
    if options[0].labels[schema.CASE] != schema.EVALUATE_QUESTION:
        in_dollars = schema.COST_USD
    if any(option.figures.value(name) > 0 for option in options for name in (in_dollars, schema.COST_USD)):
        return in_dollars
    known = (name for name in (schema.CONTEXT_TOKENS, in_dollars) if any(one.has(name) for one in options))
    return next(known, None)


def _split(rows: Rows, keys: Sequence[str]) -> list[Rows]:
    if not keys:
        return [rows]
    groups = pd.DataFrame({key: rows.codes(key) for key in keys}).groupby(list(keys), sort=False)
    positions = np.r_[rows.where]
    return [Rows(rows.table, positions[group.index]) for _, group in groups]


def _options(series: Sequence[Rows], settings: Sequence[str]) -> list[Option]:
    options = [_option(rows, settings) for rows in series]
    # In one call, which is far faster than one for each.
    pooled = schema.conform(pd.concat([_as_one_run(one.samples) for one in options], ignore_index=True))
    figures = {one.key.candidate: one for one in statistics(pooled, schema.MEASURE, intervals=True)}
    return [replace(one, figures=figures.get(one.name, one.figures)) for one in options]


def _option(all_rows: Rows, settings: Sequence[str]) -> Option:
    rows, params = latest_version(all_rows), all_rows.table.params
    samples = rows.table.frame.iloc[rows.where]
    keys = [name for name in (schema.CASE, schema.CANDIDATE, schema.DATASET, *params) if name in samples]
    labels = dict(records(samples.head(1)[keys])[0])
    name = with_params(labels[schema.CANDIDATE], {setting: labels[setting] for setting in settings})
    samples = samples.drop(columns=params).assign(**{schema.CANDIDATE: name})
    if not rows.distinct(schema.PHASE) & {schema.MEASURE, schema.MEMORY}:
        samples = samples.assign(**{schema.PHASE: schema.MEASURE})
    return Option(labels, name, rows, samples, Statistics(labels), len(rows) < len(all_rows))


def _as_one_run(samples: pd.DataFrame) -> pd.DataFrame:
    """Pool several runs as `compare` does, with each run's processes as further replicates."""
    if samples[schema.RUN].nunique() == 1:
        return samples
    levels = [name for name in (schema.RUN, schema.PROCESS) if name in samples]
    processes = samples.groupby(levels, observed=True, dropna=False).ngroup()
    return samples.assign(**{schema.PROCESS: processes}).drop(columns=schema.RUN)


def _filled(fill: dict[str, Any], search: dict[str, Any]) -> bool:
    """Tell whether a case that fills a store belongs to the same workload, candidate and parameters."""
    workloads = {str(labels[schema.CASE]).rpartition("/")[0] for labels in (fill, search)}
    shared = [name for name in fill if name != schema.CASE and not pd.isna(fill[name])]
    return len(workloads) == 1 and all(pd.isna(search[name]) or search[name] == fill[name] for name in shared)


def _is_sibling(one: dict[str, Any], other: dict[str, Any]) -> bool:
    cases = {one[schema.CASE], other[schema.CASE]}
    is_same = one[schema.CANDIDATE] == other[schema.CANDIDATE]
    return is_same and cases == {schema.EVALUATE_QUESTION, schema.EVALUATE_BEHAVIOUR}

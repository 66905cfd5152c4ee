"""What a report is about: the samples, what they are held to, and each analysis, made once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.pairs import pairs
from ..analysis.records import Row, records, scores_in
from ..analysis.rows import SampleTable
from ..analysis.series import series
from ..display.api import compare, frontier, leaks, summarize
from ..display.choice import CHOSEN, OPTION, choose, may_have_rivals, with_rivals
from ..display.gate import CheckResult, check
from ..errors import MemobenchError
from ..gates.baselines import for_candidates
from ..gates.budgets import budget_thresholds
from ..gates.findings import Findings
from ..gates.limits import pattern_names
from ..gates.rules import Tolerance
from ..gates.thresholds import DEFAULT, Thresholds, overlaid
from ..plot.series import without_warmup


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportData:
    samples: pd.DataFrame  # conformed, or the summary of a file that has no samples
    title: str = ""
    baseline: pd.DataFrame | str | None = None
    metric: Sequence[str] | None = None
    tolerance: Tolerance = None
    strict: bool = False
    thresholds: dict[str, Thresholds] | None = None
    history: pd.DataFrame | None = None
    conformance: pd.DataFrame | None = None
    choose_by: str | None = None  # the score that the user named
    lower_is_better: Sequence[str] = ()
    at_least: Mapping[str, float] = field(default_factory=dict)
    at_most: Mapping[str, float] = field(default_factory=dict)
    explained: pd.DataFrame | None = None  # from `mb.explain`
    texts: bool = False  # whether users' own texts may be shown

    @property
    def has_samples(self) -> bool:
        return schema.DURATION_MS in self.samples

    @cached_property
    def has_times(self) -> bool:
        """Tell whether there are times of single calls that succeeded, which most charts need."""
        return self.has_samples and bool(
            self.samples.loc[self.samples[schema.OK], schema.DURATION_MS].notna().any()
        )

    def values(self, column: str) -> list[str]:
        """Return a column's distinct values as text, in order of first appearance."""
        found = self.samples[column].unique() if column in self.samples else ()
        return [str(value) for value in found if not pd.isna(value) and str(value)]

    def has(self, column: str) -> bool:
        return column in self.samples and bool(self.samples[column].notna().any())

    @cached_property
    def scores(self) -> list[str]:
        return scores_in(self.samples)

    @cached_property
    def on_shared_ci(self) -> bool:
        return "True" in self.values(schema.SHARED_CI)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return without_warmup(summarize(self.samples) if self.has_samples else self.samples)

    def summary_of(self, case: str) -> pd.DataFrame:
        return self.summary[self.summary[schema.CASE].eq(case)]

    @cached_property
    def comparison(self) -> pd.DataFrame | None:
        """Return the verdicts, or None where the samples hold nothing that could be compared."""
        if not self.has_samples:
            return None if self.baseline is None else self.gate.comparison
        if isinstance(self.baseline, pd.DataFrame):
            if schema.DURATION_MS not in self.baseline:
                return self.gate.comparison
        else:
            try:
                pairs(SampleTable(self.samples), self.baseline)
            except MemobenchError:
                return None
        return self.compared(self.metric, self.tolerance)

    def compared(self, metric: Sequence[str] | None, tolerance: Tolerance = None) -> pd.DataFrame:
        baseline = self.baseline
        if isinstance(baseline, pd.DataFrame):  # matched to our candidates as the gate matches it
            baseline = for_candidates(schema.conform(baseline), self.samples, Findings())
        return compare(
            self.samples, baseline, metric=metric, tolerance=tolerance, lower_is_better=self.lower_is_better
        )

    @cached_property
    def choice(self) -> pd.DataFrame | None:
        """Return `mb.choose` of the cases that have rivals or limits, or None if there are none."""
        has_limits = bool(self.at_least or self.at_most)
        if not self.has_samples:
            if has_limits:
                raise MemobenchError(
                    "a choice needs samples, and these are summaries; use the release template"
                )
            return None
        if not (has_limits or self.choose_by or may_have_rivals(self.samples)):
            return None
        chosen = choose(
            self.samples,
            quality=self.choose_by,
            at_least=self.at_least,
            at_most=self.at_most,
            lower_is_better=self.lower_is_better,
        )
        chosen = chosen if has_limits else with_rivals(chosen)
        return chosen if len(chosen) else None

    @cached_property
    def chosen(self) -> list[str]:
        rows = [] if self.choice is None else records(self.choice)
        return [row[OPTION] for row in rows if row[CHOSEN]]

    @cached_property
    def quality(self) -> str | None:
        """Return the score that stands for quality."""
        named = [name.casefold() for name in (self.choose_by, *self.at_least) if name]
        known = {name.casefold(): name for name in self.scores}
        return next((known[name] for name in named if name in known), metrics.default_quality(self.scores))

    @cached_property
    def frontier(self) -> pd.DataFrame | None:
        """Return the points of quality against speed, if any case has more than one."""
        if self.quality is None or self.quality in self.lower_is_better:  # a frontier seeks high scores
            return None
        if not self.has_times or schema.MEASURE not in self.values(schema.PHASE):
            return None
        points = frontier(self.samples).dropna(subset=columns.MEDIAN_MS)
        return points if points[schema.CASE].duplicated().any() else None

    @cached_property
    def limits(self) -> dict[str, Thresholds]:
        """Return the thresholds, or else the hot paths' budgets, with `at_least` and `at_most` added."""
        limits = dict(self.thresholds or self._budgets())
        added = [(name, Thresholds(at_least={name: value})) for name, value in self.at_least.items()]
        added += [(name, Thresholds(at_most={name: value})) for name, value in self.at_most.items()]
        for name, limit in added:
            for case in self._cases_with(name):
                limits[case] = overlaid(limits.get(case, Thresholds()), limit)
        return limits

    def _cases_with(self, column: str) -> list[str]:
        """Return the cases that a limit is for. One that fills a store counts only if no other does."""
        having = self.summary.dropna(subset=column)[schema.CASE] if column in self.summary else ()
        cases, filling = [*dict.fromkeys(map(str, having))], metrics.filling_cases(self.samples)
        return [case for case in cases if case not in filling] or cases or [DEFAULT]

    def _budgets(self) -> dict[str, Thresholds]:
        return {
            pattern_names(row)[1]: budget
            for row in series(self.samples)
            for budget in budget_thresholds([row[schema.CASE]], scale=_scale(row)).values()
        }

    @cached_property
    def gate(self) -> CheckResult:
        return check(
            self.samples,
            self.limits,
            baseline=self.baseline,
            metric=self.metric,
            tolerance=self.tolerance,
            strict=self.strict,
            lower_is_better=self.lower_is_better,
        )

    @cached_property
    def leaks(self) -> pd.DataFrame | None:
        has_pass = schema.MEMORY in self.values(schema.PHASE) and self.has(schema.RETAINED_MB)
        return leaks(self.samples) if has_pass and self.has_samples else None

    @cached_property
    def is_evaluation(self) -> bool:
        return self.has_samples and schema.EVALUATE_QUESTION in self.values(schema.CASE)

    @cached_property
    def evaluation(self) -> dict[str, Any]:
        """Return what the latest evaluation among the samples wrote into its stamp."""
        stamps = [schema.stamps(self.samples).get(run, {}) for run in self.values(schema.RUN)]
        return next((dict(one["evaluation"]) for one in reversed(stamps) if one.get("evaluation")), {})

    @cached_property
    def questions(self) -> pd.DataFrame:
        return self.samples[self.samples[schema.CASE].eq(schema.EVALUATE_QUESTION)]

    @cached_property
    def controls(self) -> list[str]:
        return self.candidates_where(schema.CONTROL, True)

    def candidates_where(self, column: str, value: str | bool) -> list[str]:
        if column not in self.samples or schema.CANDIDATE not in self.samples:
            return []
        return [*map(str, self.samples.loc[self.samples[column].eq(value), schema.CANDIDATE].unique())]

    @cached_property
    def undoubted(self) -> "ReportData | None":
        """Return the same report without the questions that the errata doubt, if they doubt some."""
        if not self.has(schema.DOUBTED) or (doubted := self.samples[schema.DOUBTED].eq(True)).all():
            return None
        return replace(self, samples=self.samples[~doubted]) if doubted.any() else None

    @cached_property
    def quality_verdicts(self) -> dict[tuple[str, ...], str]:
        """Return each verdict on a score, by candidate, baseline and score."""
        rows = [] if self.comparison is None else records(self.comparison)
        keys = (schema.CANDIDATE, columns.BASELINE, columns.METRIC)
        return {
            tuple(str(row[key]) for key in keys): str(row[columns.VERDICT])
            for row in rows
            if metrics.is_score(row[columns.METRIC])
        }


def _scale(row: Row) -> int | None:
    rows = row.get(schema.PARAM_PREFIX + "scale")
    return int(float(rows)) if isinstance(rows, Real) and float(rows) > 0 else None

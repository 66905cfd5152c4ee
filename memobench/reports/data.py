"""What a report is about: the samples, what they are held to, and each analysis, made once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..analysis import evaluations
from ..analysis.choice.options import CHOOSABLE_CONTROL
from ..analysis.pairs import pairs
from ..analysis.records import Row, records, scores_in, text_of
from ..analysis.rows import SampleTable
from ..analysis.series import series
from ..display import choice as choices
from ..display.api import compare, frontier, leaks, summarize
from ..display.choice import CHOSEN, OPTION, choose, decisions, figures_of, may_have_rivals, with_rivals
from ..display.gate import CheckResult, check
from ..errors import MemobenchError
from ..gates.baselines import for_candidates
from ..gates.budgets import budget_thresholds
from ..gates.findings import Findings
from ..gates.limits import pattern_names
from ..gates.rules import Tolerance
from ..gates.thresholds import DEFAULT, Thresholds, overlaid
from ..plot.series import without_warmup

_VERDICTS = {
    choices.QUALITY_METRIC: choices.QUALITY_VERDICT,
    choices.TIME_METRIC: choices.TIME_VERDICT,
    choices.COST_METRIC: choices.COST_VERDICT,
}
_OPPOSITE = {columns.BETTER: columns.WORSE, columns.WORSE: columns.BETTER}
_AS_CHOSEN = "this is the choice's verdict, which allows for the best having been picked after the run"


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
        if self.is_evaluation and self.is_unfinished:
            return None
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
        found = self._of_systems() if self.is_evaluation and self.choice_covers_verdicts else None
        return self._as_chosen(self.compared(self.metric, self.tolerance) if found is None else found)

    @property
    def choice_covers_verdicts(self) -> bool:
        """Tell whether the report opens with a choice among the candidates that it compares."""
        if self.choice is None or isinstance(self.baseline, pd.DataFrame):
            return False
        return self.baseline is None or self.baseline in self.values(schema.CANDIDATE)

    def _of_systems(self) -> pd.DataFrame | None:
        """Return the systems against plain keyword search, in quality and cost, unless told otherwise."""
        if self.metric or self.baseline in self.references or self.choice is None:
            return None
        systems = self.samples[~self.samples[schema.CANDIDATE].isin(self.references)]
        baseline = self.baseline or (CHOOSABLE_CONTROL if CHOOSABLE_CONTROL in self.controls else None)
        # Their times are in the opening, whose plain figures a paired ratio could seem to contradict.
        shown = (figures_of(one.rows).values() for one in decisions(self.choice))
        figures = [*dict.fromkeys(name for names in shown for name in names if name != metrics.MEDIAN)]
        try:
            found = compare(systems, baseline, metric=figures, tolerance=self.tolerance)
        except MemobenchError:  # there is one system, or none has a result yet
            return pd.DataFrame()
        return found[found[schema.CASE].ne(schema.EVALUATE_INGEST)]

    def _as_chosen(self, comparison: pd.DataFrame) -> pd.DataFrame | None:
        """Return a comparison with the choice's verdict on each pair that both judge."""
        if comparison.empty or self.choice is None or not self.choice_covers_verdicts:
            return comparison if len(comparison) else None
        judged: dict[tuple[Any, ...], str] = {}
        for decision in decisions(self.choice):
            first, *rivals = decision.rows
            for row in rivals:
                for metric, column in _VERDICTS.items():
                    if verdict := text_of(row, column):
                        against = row[metric], first[schema.CANDIDATE]
                        judged[schema.series_key(row), *against] = verdict
                        mirrored = schema.series_key(first), row[metric], row[schema.CANDIDATE]
                        judged[mirrored] = _OPPOSITE.get(verdict, verdict)
        rows = []
        for row in records(comparison):
            own = str(row[columns.VERDICT])
            verdict = judged.get((schema.series_key(row), row[columns.METRIC], row[columns.BASELINE]), own)
            # Within a tolerance that the user set, "the same" answers another question, and says so.
            differs = verdict != own and (self.tolerance is None or own != columns.SAME)
            changed = {columns.VERDICT: verdict, columns.P_VALUE: math.nan, columns.NOTE: _AS_CHOSEN}
            rows.append({**row, **changed} if differs else row)
        return pd.DataFrame(rows)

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
        if not (has_limits or self.choose_by or self.is_evaluation or may_have_rivals(self.samples)):
            return None
        chosen = choose(
            self.samples,
            quality=self.choose_by,
            at_least=self.at_least,
            at_most=self.at_most,
            lower_is_better=self.lower_is_better,
        )
        chosen = chosen if has_limits or self.is_evaluation else with_rivals(chosen)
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
        chosen_by = [] if self.choice is None else self.choice[choices.QUALITY_METRIC].dropna().tolist()
        usual = metrics.default_quality([name for name in chosen_by if name in self.scores] or self.scores)
        return next((known[name] for name in named if name in known), usual)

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
        return self.has_samples and not {*self.values(schema.CASE)}.isdisjoint(evaluations.CASES)

    @cached_property
    def has_reader(self) -> bool:
        return bool(self.evaluation.get("reader")) or self.has(schema.F1) or self.has(schema.CORRECT)

    @cached_property
    def is_unfinished(self) -> bool:
        return not {*self.values(schema.STOPPING)}.isdisjoint(schema.CUT_SHORT)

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

    @cached_property
    def references(self) -> list[str]:
        """Return the controls that cannot be chosen."""
        return [name for name in self.controls if name != CHOOSABLE_CONTROL]

    def rank(self, candidate: str) -> int:
        """Return a candidate's place in the choice, by which the page's other tables are ordered."""
        order = [*dict.fromkeys([*(() if self.choice is None else self.choice[schema.CANDIDATE]), candidate])]
        return order.index(candidate)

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

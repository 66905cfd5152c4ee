"""Holding a run to its thresholds, and its failed calls to their limit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from .. import columns, metrics, schema
from ..analysis import evaluations
from ..analysis.limits import AT_LEAST, AT_MOST, Limit
from ..analysis.notes import Note
from ..analysis.records import Row, with_params
from ..analysis.series import Statistics, has_samples, is_on_every_call, key_of, series, statistics
from ..errors import MemobenchError, suggest
from .findings import Findings, GateCode
from .rules import GateRules
from .thresholds import DEFAULT, NAMED_LIMITS, Thresholds, for_case, matches

_NO_CALLS = {schema.MEASURE: GateCode.NO_WARM_CALLS, schema.COLD: GateCode.NO_COLD_CALLS}


@dataclass(frozen=True)
class AppliedLimit:
    one: Statistics
    limit: Limit
    phase: str


def check_limits(
    run: pd.DataFrame, patterns: Mapping[str, Thresholds], rules: GateRules, source: str, found: Findings
) -> None:
    names = [pattern_names(row, rules.aliases) for row in series(run)]
    for pattern in patterns:
        if not any(matches(pattern, its_names) for its_names in names):
            choices = dict.fromkeys([DEFAULT, *(name for its_names in names for name in its_names)])
            raise MemobenchError(
                f'{source}: the pattern "{pattern}" matches no case; {suggest(pattern, choices)}'
            )
    for applied in (*applied_limits(run, patterns, rules), *_on_untimed_calls(run, patterns, rules)):
        _check_limit(applied, found)


def pattern_names(row: Row, aliases: Mapping[str, str] | None = None) -> tuple[str, str]:
    """Return what a pattern may match: "query", and "query (ef=16)"."""
    case = (aliases or {}).get(row[schema.CASE], str(row[schema.CASE]))
    return case, with_params(case, row)


def applied_limits(
    run: pd.DataFrame, patterns: Mapping[str, Thresholds], rules: GateRules | None = None
) -> list[AppliedLimit]:
    """Return each series with each limit that it is held to. Every limit is applied to at least one."""
    rules = rules or GateRules()
    fitting = [*_fitting(run, patterns, rules)]
    exempt = [_is_exempt(entry, fitting, patterns) for entry in fitting]
    applied = {(entry.limit, entry.phase) for entry, out in zip(fitting, exempt, strict=True) if not out}
    return [
        entry
        for entry, out in zip(fitting, exempt, strict=True)
        if not out or (entry.limit, entry.phase) not in applied
    ]


def _fitting(
    run: pd.DataFrame, patterns: Mapping[str, Thresholds], rules: GateRules
) -> Iterator[AppliedLimit]:
    cases = series(run)
    wanted = {key_of(case): for_case(patterns, pattern_names(case, rules.aliases)) for case in cases}
    for phase in (schema.MEASURE, schema.COLD):
        if phase == schema.COLD and not any(limits.cold for limits in wanted.values()):
            continue
        measured = statistics(run, phase, rules.outliers or "keep")
        present = {one.key for one in measured}
        # A case without calls of this phase is held to its limits all the same, and so fails them.
        shown = {} if phase == schema.MEASURE else {schema.PHASE: phase}
        absent = [Statistics({**case, **shown}) for case in cases if key_of(case) not in present]
        for one in (*measured, *absent):
            for limit in _limits(wanted[one.key], phase, one):
                if one.key.candidate != rules.ref or limit.metric == columns.ERROR_RATE:
                    yield AppliedLimit(one, limit, phase)


def limits_of(thresholds: Thresholds) -> list[Limit]:
    """Return every limit that `thresholds` sets, the implied one on errors first."""
    named = {name: getattr(thresholds, name) for name in NAMED_LIMITS if name != "max_error_rate"}
    return [
        Limit(columns.ERROR_RATE, AT_MOST, thresholds.max_error_rate or 0),
        *(
            Limit(name[4:], AT_MOST if name.startswith("max_") else AT_LEAST, value)
            for name, value in named.items()
            if value is not None
        ),
        *(Limit(measure, AT_LEAST, value) for measure, value in thresholds.at_least.items()),
        *(Limit(measure, AT_MOST, value) for measure, value in thresholds.at_most.items()),
    ]


def _limits(thresholds: Thresholds, phase: str, one: Statistics) -> list[Limit]:
    if phase == schema.COLD:
        if not thresholds.cold:
            return []
        thresholds = thresholds.cold
    elif not one.has_figures and thresholds.cold and thresholds == Thresholds(cold=thresholds.cold):
        return []
    limits = limits_of(thresholds)
    # Most tools' summaries do not count failed calls, so only a limit that the user set can be missed.
    uncounted = one.has_figures and not one.has_samples and not one.has(columns.ERROR_RATE)
    return limits[1:] if uncounted and thresholds.max_error_rate is None else limits


def _is_exempt(
    entry: AppliedLimit, others: Sequence[AppliedLimit], patterns: Mapping[str, Thresholds]
) -> bool:
    """Tell whether a limit is meant for other series: not for a control, a store's filling, or this part."""
    one, column = entry.one, entry.limit.column(entry.one)
    if column == columns.ERROR_RATE:
        return False
    if one.control or (one.fills_store and metrics.describe(column).by_item and not one.has(column)):
        return True
    if one.key.case == schema.EVALUATE_INGEST and column == schema.COST_USD:
        # The questions' whole cost has it already, unless the limit was set for the ingest alone.
        return entry.limit in limits_of(for_case(patterns, [schema.EVALUATE_QUESTION]))
    # An evaluation's questions have no behaviours, and its checks of behaviour no scores of answers.
    return (
        one.key.case in evaluations.CASES
        and not one.has(column)
        and metrics.is_score(column)
        and any(
            other.limit == entry.limit
            and other.one.key.candidate == one.key.candidate
            and other.one.key.case in {*evaluations.CASES} - {one.key.case}
            and other.one.has(column)
            for other in others
        )
    )


def _on_untimed_calls(
    run: pd.DataFrame, patterns: Mapping[str, Thresholds], rules: GateRules
) -> Iterator[AppliedLimit]:
    """Yield the limit on failed calls for cold, memory and background calls that have any."""
    if not has_samples(run):
        return
    failing = set(run.loc[~run[schema.OK], schema.PHASE].unique())
    for phase in sorted(failing & {schema.COLD, schema.MEMORY, schema.BACKGROUND}):
        # As cold calls, since a summary would merge a memory pass into the warm calls' row.
        calls = run[run[schema.PHASE] == phase].assign(**{schema.PHASE: schema.COLD})
        for one in statistics(calls, schema.COLD):
            thresholds = for_case(patterns, pattern_names(one.row, rules.aliases))
            if not (phase == schema.COLD and thresholds.cold):
                shown = Statistics({**one.row, schema.PHASE: phase}, error=one.error)
                yield AppliedLimit(shown, limits_of(thresholds)[0], phase)


def _check_limit(applied: AppliedLimit, found: Findings) -> None:
    one, limit = applied.one, applied.limit
    result = limit.apply(one)
    if result.met:
        found.checks += 1
        found.notes += _caveats(one, result.column)
        return
    notes = [result.problem] if result.problem else []
    if not one.has_figures:
        notes = [Note(_NO_CALLS[applied.phase])]
    elif not notes and result.column == columns.ERROR_RATE and one.has(columns.FAILURES):
        counts = {"failed": one.value(columns.FAILURES), "calls": one.value(columns.COUNT)}
        notes = [
            Note(
                GateCode.CALLS_FAILED_WITH if one.error else GateCode.CALLS_FAILED, error=one.error, **counts
            )
        ]
    found.fail(one.row, result.column, *notes, rule=limit.rule, expected=limit.value, actual=result.value)


def _caveats(one: Statistics, column: str) -> list[Note]:
    """Return what weakens a statistic that met its limit."""
    valid = one.count(column)
    if is_on_every_call(column) and valid < one.value(columns.SUCCESSES):
        return [Note(GateCode.LEAVES_OUT_CALLS, metric=column)]
    share = metrics.share_of(column.removesuffix("_ms")) if metrics.is_latency(column) else None
    if share and share < 1 and valid < (needed := round(1 / (1 - share))):
        return [Note(GateCode.SHORT_RUN, metric=column, needed=needed)]
    return []

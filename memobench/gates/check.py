"""The one gate behind `mb.check`, `against`, `hot-paths` and the pytest plugin."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from .. import columns, metrics, schema
from ..analysis import evaluations
from ..analysis.notes import Note
from ..analysis.records import Row
from ..analysis.series import TRACKED_BY, column_of, has_samples, of_phase, series, statistics
from ..errors import MemobenchError, suggest
from . import baselines
from .findings import Findings, GateCode
from .limits import check_limits
from .regressions import RESOURCES, check_percentages, check_verdicts
from .rules import GateRules
from .thresholds import ThresholdsLike, by_pattern

_TIMES = (metrics.TIME, metrics.MEDIAN, "mean", "p90", "p95", "p99", metrics.TOTAL)


def gate(
    run: pd.DataFrame,
    thresholds: ThresholdsLike | None,
    baseline: pd.DataFrame | str | None,
    rules: GateRules,
) -> Findings:
    """Return what holds and what fails. `baseline` is a frame, or a candidate or run within `run`."""
    run, patterns = baselines.conform(run), by_pattern(thresholds)
    if isinstance(baseline, pd.DataFrame):
        baseline = baselines.conform(baseline)
    rules = _checked(rules, [run, *([baseline] if isinstance(baseline, pd.DataFrame) else [])])

    found = Findings()
    source = str(thresholds) if isinstance(thresholds, str | os.PathLike) else "thresholds"
    check_limits(run, patterns, rules, source, found)
    found.comparison = None if baseline is None else _check_baseline(run, baseline, rules, found)
    _check_finished(run, baseline, found)

    if not has_samples(run):
        found.notes.append(Note(GateCode.ONLY_SUMMARIES))
    if baseline is None and not patterns:
        found.notes.append(Note(GateCode.ONLY_FAILURES_CHECKED))
    if baseline is not None and found.comparison is None and not found.failures:
        found.fail(series(run)[0], columns.BASELINE, Note(GateCode.NOTHING_COMPARED))
    if not found.checks:
        found.fail(series(run)[0], "limits", Note(GateCode.NOTHING_CHECKED))
    return found


def _check_finished(run: pd.DataFrame, baseline: pd.DataFrame | str | None, found: Findings) -> None:
    """Fail a run that was cut short, was not saved or lacks a system, and a baseline that was cut short."""
    for row, how in _cut_short(run):
        code = (
            GateCode.EVALUATION_CUT_SHORT if row[schema.CASE] in evaluations.CASES else GateCode.RUN_CUT_SHORT
        )
        found.fail(row, schema.STOPPING, Note(code, stopping=how))
    for row, how in _cut_short(baseline) if isinstance(baseline, pd.DataFrame) else ():
        found.fail(row, schema.STOPPING, Note(GateCode.BASELINE_CUT_SHORT, stopping=how))
    for stamp in schema.stamps(run).values():
        if problem := stamp.get(schema.SAVE_ERROR):
            found.fail(series(run)[0], "saving", Note(GateCode.NOT_SAVED, problem=problem))
        for name in evaluations.stated(stamp).get("left_out") or ():
            row = {schema.CASE: series(run)[0][schema.CASE], schema.CANDIDATE: name}
            found.fail(row, "starting", Note(GateCode.LEFT_OUT))


def _cut_short(frame: pd.DataFrame) -> list[tuple[Row, str]]:
    hows = schema.CUT_SHORT if schema.STOPPING in frame else ()
    return [(row, how) for how in hows for row in series(frame[frame[schema.STOPPING].isin([how])])]


def _check_baseline(
    run: pd.DataFrame, baseline: pd.DataFrame | str, rules: GateRules, found: Findings
) -> pd.DataFrame | None:
    run = _without_controls(of_phase(run, schema.MEASURE), baseline)
    by_candidate = False
    if isinstance(baseline, str):
        by_candidate = baseline == rules.ref or bool(run[schema.CANDIDATE].eq(baseline).any())
        is_baseline = run[schema.CANDIDATE if by_candidate else schema.RUN].eq(baseline)
        if len(run) and is_baseline.all():
            raise MemobenchError(f'the samples hold nothing but the baseline "{baseline}"; add a candidate')
        current, earlier, name = run[~is_baseline], run[is_baseline], baseline
    else:
        current, name = run, baseline.attrs.get("tool") or "earlier"
        if (warm := of_phase(baseline, schema.MEASURE)).empty:
            raise MemobenchError("the baseline has no warm results; check the selection or the file")
        if run.empty:
            return None
        baseline = earlier = baselines.aligned(
            _without_controls(warm, None, run[schema.CANDIDATE].unique()), run, found
        )

    sampled = has_samples(current) and has_samples(earlier) and _only_memory(current) == _only_memory(earlier)
    outliers = "keep" if sampled else rules.outliers or "drop"
    unshared = () if sampled else set(schema.param_columns(earlier)) ^ set(schema.param_columns(current))
    if unshared:
        names = sorted(column.removeprefix(schema.PARAM_PREFIX) for column in unshared)
        found.notes.append(Note(GateCode.UNSHARED_PARAMETER, names=names))
    ours, theirs = (statistics(side, schema.MEASURE, outliers) for side in (current, earlier))
    pairs = baselines.match(ours, theirs, found, rules.remedy, any_candidate=by_candidate, ignored=unshared)
    if sampled:
        return check_verdicts(run, baseline, pairs, rules, found)
    return check_percentages(pairs, name, rules, found)


def _without_controls(frame: pd.DataFrame, baseline: object, wanted: Iterable[str] = ()) -> pd.DataFrame:
    """Leave out an evaluation's controls, unless they are the baseline or all that there is to gate."""
    if schema.CONTROL not in frame:
        return frame
    is_baseline = frame[schema.CANDIDATE].isin([baseline] if isinstance(baseline, str) else [])
    gated = ~frame[schema.CONTROL].isin([True]) | frame[schema.CANDIDATE].isin(list(wanted))
    return frame[gated | is_baseline] if (gated & ~is_baseline).any() else frame


def _only_memory(samples: pd.DataFrame) -> bool:
    return schema.MEMORY_MB in samples and bool(samples[schema.DURATION_MS].isna().all())


def _checked(rules: GateRules, sides: Sequence[pd.DataFrame]) -> GateRules:
    """Refuse a mistyped name. A metric that is only missing fails the gate instead."""
    measures = [*dict.fromkeys(name for side in sides for name in schema.measure_columns(side))]
    known = [*_TIMES, *TRACKED_BY, *measures]
    if not all(map(has_samples, sides)):
        known += [columns.THROUGHPUT, columns.ERROR_RATE]
    for name in rules.named:
        folded = name.casefold()
        if not (metrics.is_latency(folded) or "@" in name or folded in map(str.casefold, known)):
            raise MemobenchError(f'unknown metric "{name}"; {suggest(name, known)}')

    gated = [*rules.named] or [metrics.TIME, "mean", "p95", *RESOURCES, *rules.measures]
    if metrics.TIME in gated:
        gated += [metrics.MEDIAN, metrics.TOTAL]
    if not rules.named and sides[0][schema.CASE].eq(schema.EVALUATE_QUESTION).any():
        gated += measures
    for name in rules.tolerance if isinstance(rules.tolerance, Mapping) else ():
        if column_of(name.casefold()) not in (column_of(one.casefold()) for one in gated):
            raise MemobenchError(
                f'there is a tolerance for "{name}", which is not gated; {suggest(name, gated)}'
            )
    return replace(rules, lower_is_better=metrics.parse_lower_is_better(rules.lower_is_better, measures))

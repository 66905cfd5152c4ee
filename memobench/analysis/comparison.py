"""Comparing candidates with a baseline, on quality, speed and cost together."""

import math
import numbers
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .. import columns, metrics, schema
from ..errors import MemobenchError, suggest
from ..metrics import Metric, parse_metric
from ..stats.bootstrap import Sample
from ..stats.estimate import Estimate
from ..stats.significance import holm, share_of_alpha, share_of_early_look
from .designs import find_design
from .evidence import Evidence, of_amounts, of_scores
from .failures import compare_failures
from .notes import Code, Note, join_codes
from .pairs import Pair, pairs
from .rows import LEVELS, SampleTable
from .verdicts import Hypothesis, Outcome, decide

ALPHA = 0.05
_MEMORY_PASS_MEASURES = (schema.PEAK_MB, schema.RETAINED_MB, schema.RSS_MB)


def compare(
    samples: pd.DataFrame,
    baseline: str | pd.DataFrame | None = None,
    *,
    metric: str | Iterable[str] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    alpha: float = 0.05,
    unit: Literal["run", "process", "block", "iteration"] | None = None,
    lower_is_better: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Return a verdict for each case, candidate and metric: "better", "worse", "same" or "inconclusive".

    `baseline` is a candidate (by default the first), with which the others are compared; or a run's id or
    an earlier frame, and then each candidate is compared with its earlier self. `metric` is "median",
    "mean", "total", "p95" and the like, a measure's column, or a list. By default it is the median (the
    total, for a case that fills a store), every score and every cost.
    `tolerance` is the share of the baseline's value that still counts as the same, or a dict of them by
    metric. `unit` overrides the level of replication that is tested. `lower_is_better` lists the measures
    of your own whose names do not say so.

    >>> import memobench as mb
    >>> samples = mb.run({"old": lambda: sum(range(5000)), "new": lambda: 4999 * 5000 // 2})
    >>> compare(samples, baseline="old")[["candidate", "metric", "design", "verdict"]]
      candidate  metric       design verdict
    0       new  median  interleaved  better
    """
    table = SampleTable(samples)
    wanted = _metrics(metric, table.measures, metrics.parse_lower_is_better(lower_is_better, table.measures))
    tolerances = _tolerances(tolerance, wanted, table.measures)
    if not (isinstance(alpha, numbers.Real) and 0 < float(alpha) < 1):
        raise MemobenchError(f"alpha must lie between 0 and 1, as in 0.05, not {alpha!r}")
    if unit is not None and unit not in LEVELS:
        raise MemobenchError(f'unknown unit "{unit}"; {suggest(unit, LEVELS)}')
    comparison = _compare(table, baseline, dict.fromkeys(wanted, 1), tolerances, alpha, unit)
    if table.stamps:  # for a chart's footnote
        comparison.attrs[schema.STAMPS] = table.stamps
    return comparison


def compare_among(
    samples: pd.DataFrame, baseline: str, shares: Mapping[str, float], lower_is_better: Collection[str]
) -> pd.DataFrame:
    """Compare as `compare` does, but call a difference only within each metric's share of the error rate."""
    table = SampleTable(samples)
    wanted = {parse_metric(name, table.measures, lower_is_better): share for name, share in shares.items()}
    return _compare(table, baseline, wanted, {}, ALPHA, None)


def _compare(
    table: SampleTable,
    baseline: str | pd.DataFrame | None,
    wanted: Mapping[Metric, float],
    tolerances: Mapping[str, float],
    alpha: float,
    unit: str | None,
) -> pd.DataFrame:
    tests = [
        Hypothesis(
            pair, one, evidence, evidence.p_value, _tolerance(tolerances, pair, one, evidence), alpha, share
        )
        for pair in pairs(table, baseline)
        for one, share in {_for_case(one, pair): share for one, share in wanted.items()}.items()
        if (evidence := _evidence(pair, one, alpha, unit))
    ]
    if not tests:
        names = ", ".join(f'"{one.name}"' for one in wanted)
        raise MemobenchError(
            f"no case has {names} on both sides (a stub has no scores); choose another metric"
        )
    by_pair: dict[int, list[Hypothesis]] = {}
    for test in _corrected(tests):
        by_pair.setdefault(id(test.pair), []).append(test)
    records = [record for of_pair in by_pair.values() for record in _records(of_pair, unit)]
    if len({record[schema.PHASE] for record in records}) == 1:
        for record in records:
            del record[schema.PHASE]
    return pd.DataFrame(records)


def _metrics(
    metric: str | Iterable[str] | None, measures: Sequence[str], lower: Sequence[str]
) -> list[Metric]:
    names = [metric] if isinstance(metric, str) else [*(metric or ())]
    if names:
        return [parse_metric(name, measures, lower) for name in names]
    others = (parse_metric(name, measures, lower) for name in measures)
    return [parse_metric(metrics.TIME, []), *(one for one in others if one.measure.by_default)]


def _for_case(metric: Metric, pair: Pair) -> Metric:
    if (metric.name, metric.column) != (metrics.TIME, schema.DURATION_MS):
        return metric
    return parse_metric(metrics.TOTAL if pair.fills_store else metrics.MEDIAN, [])


def _tolerances(
    tolerance: float | Mapping[str, float] | None, wanted: Sequence[Metric], measures: Sequence[str]
) -> dict[str, float]:
    if tolerance is None:
        return {}
    given = tolerance if isinstance(tolerance, Mapping) else {one.name: tolerance for one in wanted}
    for share in given.values():
        if not (isinstance(share, numbers.Real) and 0 <= float(share) < math.inf):
            raise MemobenchError(f"tolerance must be a share of 0 or more, as in 0.05 for 5%, not {share!r}")
    return {parse_metric(name, measures).name: float(share) for name, share in given.items()}


def _tolerance(given: Mapping[str, float], pair: Pair, metric: Metric, evidence: Evidence) -> float:
    names = [metric.name]
    if metric.name in (metrics.MEDIAN, metrics.TOTAL):  # a total takes the place of a median
        names += [metrics.TIME, metrics.MEDIAN]
    for name in names:
        if name in given:
            return given[name]
    if metric.column == schema.DURATION_MS and evidence.design != columns.SEPARATE:
        for stopped_by in sorted(pair.rows.distinct(schema.TOLERANCE)):
            return float(stopped_by)
    return metrics.design_tolerance(evidence.design)


def _evidence(pair: Pair, metric: Metric, alpha: float, unit: str | None) -> Evidence | None:
    """Return the evidence on one metric, or None where the pair has no such data."""
    if pair.labels[schema.PHASE] == schema.MEMORY and metric.column not in _MEMORY_PASS_MEASURES:
        return None
    rows, baseline = (side.having(metric.column) for side in pair.sides)
    passes = (1.0, 1.0)
    if metric.name == metrics.TOTAL:
        passes = pair.rows.pass_length(), pair.baseline.pass_length()
    if not len(rows) or not len(baseline):
        all_failed = any(not side.succeeded().any() for side in pair.sides)
        if not (all_failed and (len(rows) or len(baseline) or metric.column == schema.DURATION_MS)):
            return None
        design = find_design(*pair.sides, side_by_side=pair.side_by_side, unit=None)
        own, other = (
            Sample(side.numbers(metric.column)).statistic(metric.share) * scale
            for side, scale in zip((rows, baseline), passes, strict=True)
        )
        return Evidence(design.name, baseline_value=Estimate(other), value=Estimate(own))

    design = find_design(rows, baseline, side_by_side=pair.side_by_side, unit=unit)
    share = _share_of_looks(pair, metric)
    if metric.measure.by_item:
        evidence = of_scores(design, rows, baseline, metric, alpha * share, cautious=share < 1)
    else:
        evidence = of_amounts(design, metric, alpha * share, passes)
    return replace(evidence, p_value=float(np.minimum(evidence.p_value / share, 1)))


def _share_of_looks(pair: Pair, metric: Metric) -> float:
    """Return what is left of alpha in a run that could have stopped at any look."""
    looks = [max(side.distinct(schema.LOOKS), default=0) for side in pair.sides]
    if not pair.side_by_side or not any(looks):
        return 1
    if pair.rows.is_evaluation():
        # Half is kept for the pairs that run to the end. The others stopped at the earlier one's look.
        stopped = [
            look
            for look, side in zip(looks, pair.sides, strict=True)
            if look and schema.BY_VERDICT in side.distinct(schema.STOPPING)
        ]
        return share_of_early_look(int(min(stopped))) if stopped else 1 / 2
    # Where the queries only repeat, a further look shows nothing new about their scores.
    repeated = 0 < 2 * len(pair.rows.distinct(schema.ITEM)) <= len(pair.rows)
    return 1 if metric.measure.by_item and repeated else share_of_alpha(int(max(looks)))


def _corrected(tests: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Return the tests with Holm's correction among those of each metric."""
    p_values = np.array([test.p_value for test in tests])
    names = np.array([test.metric.name for test in tests])
    for name in set(names):
        p_values[names == name] = holm(p_values[names == name])
    return [replace(test, p_value=p_value) for test, p_value in zip(tests, p_values.tolist(), strict=True)]


def _records(tests: Sequence[Hypothesis], unit: str | None) -> Iterator[dict[str, Any]]:
    """Yield the rows of one pair."""
    failures = compare_failures(tests[0].pair, tests[0].alpha, unit)
    outcomes = [(test, decide(test, failures)) for test in tests]
    worse_scores = [
        test.metric.name
        for test, (verdict, _) in outcomes
        if verdict == columns.WORSE and test.metric.measure.is_score
    ]
    for test, (verdict, found) in outcomes:
        # A fast or cheap wrong answer looks like a win, so say beside it that the quality fell.
        if verdict == columns.BETTER and worse_scores and test.metric.measure.kind in ("time", "usage"):
            found.insert(
                0,
                Note(
                    Code.LOWER_QUALITY if test.metric.is_time else Code.CHEAPER_BUT_WORSE,
                    scores=", ".join(worse_scores),
                ),
            )
        yield _record(test, (verdict, found))


def _record(test: Hypothesis, outcome: Outcome) -> dict[str, Any]:
    labels, evidence, (verdict, found) = test.pair.labels, test.evidence, outcome
    record = {name: labels[name] for name in (schema.CASE, schema.CANDIDATE, columns.BASELINE)}
    record |= {columns.METRIC: test.metric.name, **labels}
    if record[schema.PHASE] == schema.MEMORY:
        record[schema.PHASE] = schema.MEASURE
    for name in (columns.BASELINE_VALUE, columns.VALUE, columns.RATIO, columns.DIFFERENCE):
        record |= dict(zip((name, *columns.bounds(name)), getattr(evidence, name)[:3], strict=True))
    return record | {
        columns.P_VALUE: test.p_value,
        columns.MANNWHITNEY_P: evidence.mannwhitney_p,
        columns.EFFECT: evidence.effect,
        columns.TOLERANCE: test.tolerance,
        columns.DESIGN: evidence.design,
        columns.VERDICT: verdict,
        columns.NOTES: tuple(found),
        columns.NOTE_CODES: join_codes(found),
    }

"""Holding a run to its baseline: by the verdicts of `compare`, or without samples by percentages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Final

import pandas as pd

from .. import columns, metrics, schema
from ..analysis import evaluations
from ..analysis.comparison import compare
from ..analysis.limits import exceeds
from ..analysis.notes import Code, Note
from ..analysis.records import Row, as_float, records
from ..analysis.series import (
    FEWEST_VALUES,
    Statistics,
    column_of,
    is_key,
    is_on_every_call,
    key_of,
    why_invalid,
)
from ..columns import BETTER, INCONCLUSIVE, SAME, WORSE
from ..metrics import is_latency
from .baselines import MatchedSeries
from .findings import LIKE_BASELINE, Findings, GateCode
from .rules import GateRules

PERCENTAGE: Final = "percentage"  # the design of a comparison without samples
RESOURCES: Final = (schema.CPU_MS, schema.PEAK_MB, schema.MEMORY_MB, schema.RSS_MB)
LARGEST_UNPROVEN_FALL: Final = 0.1  # as a share of the baseline's score

_TIMES = (columns.P95_MS, columns.MEDIAN_MS, columns.MEAN_MS)  # the first that both sides have is gated
_TOO_FEW = {Code.TOO_FEW_RESULTS, Code.TOO_FEW_BUILDS}
# A comparison with one of these notes could not have found a regression, whatever its verdict.
_NO_EVIDENCE = _TOO_FEW | {Code.BASELINE_FAILED, Code.CLOCK_FLOOR, Code.SHARED_MEMORY, Code.NO_VERDICT}


def check_verdicts(
    samples: pd.DataFrame,
    baseline: pd.DataFrame | str,
    pairs: Sequence[MatchedSeries],
    rules: GateRules,
    found: Findings,
) -> pd.DataFrame | None:
    """Fail what is worse than the baseline, or cannot be compared with it, and return the comparison."""
    gated = {
        (pair.ours.key, column): pair
        for pair in pairs
        for column in _gated_columns(pair, pairs, rules, found)
        if _has_evidence(pair, _stand_in(column, pair), found)
    }
    if not gated:
        return None
    names = [
        *dict.fromkeys(column.removesuffix("_ms") if is_latency(column) else column for _, column in gated)
    ]
    comparison = compare(
        samples,
        baseline,
        metric=names,
        tolerance={name: share for name in names if (share := _tolerance(name, rules)) is not None},
        lower_is_better=[name for name in rules.lower_is_better if name in samples],
    )
    rows = records(comparison)
    keys = [(key_of(row), column_of(row[columns.METRIC])) for row in rows]
    judged = [
        key in gated and _check_verdict(row, gated[key], rules, found)
        for key, row in zip(keys, rows, strict=True)
    ]
    for key in sorted(gated.keys() - set(keys), key=list(gated).index):
        found.fail(gated[key].ours.row, key[1], Note(GateCode.NO_INPUT_IN_COMMON), rule=LIKE_BASELINE)
    return comparison[judged].reset_index(drop=True) if any(judged) else None


def _stand_in(column: str, pair: MatchedSeries) -> str:
    """Return the median for a statistic of time, such as p99.9, that `compare` knows and a summary lacks."""
    return columns.MEDIAN_MS if is_latency(column) and not pair.ours.has(column) else column


def _tolerance(name: str, rules: GateRules) -> float | None:
    given = rules.share(name, *([metrics.TIME] if name in (metrics.MEDIAN, metrics.TOTAL) else []))
    if given is None and rules.ref is None and rules.describe(name).kind == "size":
        return metrics.MEMORY_TOLERANCE
    return given


def _check_verdict(row: Row, pair: MatchedSeries, rules: GateRules, found: Findings) -> bool:
    """Hold the gate to one row of the comparison, and return whether the row was gated."""
    verdict, column = row[columns.VERDICT], column_of(row[columns.METRIC])
    fail = partial(
        found.fail, row, column, rule=LIKE_BASELINE, expected=as_float(row[columns.BASELINE_VALUE])
    )
    codes = {note.code: note for note in row[columns.NOTES]}
    if Code.OTHER_TERMS in codes:  # which is one failure, however many metrics there are
        if not any(codes[Code.OTHER_TERMS] in failure[columns.NOTES] for failure in found.failures):
            found.fail(row, schema.TERMS, codes[Code.OTHER_TERMS])
        return False
    if verdict != WORSE and codes.keys() & _NO_EVIDENCE:
        # A store is filled once in a run. That must not fail a gate which is there for the searches.
        named = {pair.ours.column(name) for name in rules.named}
        asked_for = column in named and (column == columns.TOTAL_MS or not is_latency(column))
        if pair.ours.fills_store and not asked_for and codes.keys() & _TOO_FEW:
            found.notes.append(Note(GateCode.FILLED_TOO_SELDOM, series=pair.ours.row))
            return False
        fail(*row[columns.NOTES])
    elif verdict == WORSE or (rules.strict and verdict == INCONCLUSIVE):
        fail(Note(GateCode.VERDICT, comparison=row), actual=as_float(row[columns.VALUE]))
    elif verdict == INCONCLUSIVE and _has_collapsed(row, rules):
        fail(Note(GateCode.COLLAPSED, comparison=row), actual=as_float(row[columns.VALUE]))
    elif lacking := _lacking_questions(codes.get(Code.MISSING_SCORES), rules.describe(column)):
        fail(Note(GateCode.PART_OF_QUESTIONS, count=lacking))
    else:
        found.checks += 1
        found.notes += [Note(GateCode.INCONCLUSIVE_PASSES)] * (verdict == INCONCLUSIVE)
    return True


def _has_collapsed(row: Row, rules: GateRules) -> bool:
    """Tell whether a score has fallen too far to pass merely because the questions are few."""
    measure = rules.describe(row[columns.METRIC])
    fall = as_float(row[columns.DIFFERENCE]) * (1 if measure.lower_is_better else -1)
    allowed = max(LARGEST_UNPROVEN_FALL, row[columns.TOLERANCE]) * abs(as_float(row[columns.BASELINE_VALUE]))
    return measure.is_score and exceeds(fall, allowed)


def _lacking_questions(unmatched: Note | None, measure: metrics.Measure) -> object:
    """Return how many of the questions that the baseline scored have no score in the run."""
    return unmatched.values["only_in_baseline"] if unmatched and measure.is_score else 0


def check_percentages(
    pairs: Sequence[MatchedSeries], baseline_name: str, rules: GateRules, found: Findings
) -> pd.DataFrame | None:
    """Hold each series to the baseline's figures, and return the comparison."""
    pairs = [*map(_with_one_name_for_memory, pairs)]
    rows = [
        compared | {columns.BASELINE: baseline_name}
        for pair in pairs
        for column in _gated_columns(pair, pairs, _for_pair(pair, rules), found)
        if _has_evidence(pair, column, found) and (compared := _compare(pair, column, rules, found))
    ]
    if not rows:
        return None
    lacking = [side for side, one in zip(("run", "baseline"), pairs[0], strict=True) if not one.has_samples]
    found.notes.append(Note(GateCode.SUMMARIZED, sides=tuple(lacking)))
    return pd.DataFrame(rows)


def _for_pair(pair: MatchedSeries, rules: GateRules) -> GateRules:
    ours, theirs = pair
    times = (columns.TOTAL_MS, *_TIMES) if ours.fills_store else _TIMES
    shared = [name for name in times if ours.has(name) and theirs.has(name)]
    named = rules.named
    if schema.MEMORY_MB in named and ours.has(schema.PEAK_MB):
        named = [schema.PEAK_MB if name == schema.MEMORY_MB else name for name in named]
    return replace(
        rules, named=named, times=(shared or [*filter(theirs.has, times), *times])[:1], measures=RESOURCES
    )


def _with_one_name_for_memory(pair: MatchedSeries) -> MatchedSeries:
    """Call another tool's one figure for memory `peak_mb`, unless both sides have that figure."""
    if all(one.has(schema.MEMORY_MB) for one in pair):
        return pair

    def renamed(one: Statistics) -> Statistics:
        if one.has(schema.PEAK_MB) or not one.has(schema.MEMORY_MB):
            return one
        row = {**one.row, schema.PEAK_MB: one.value(schema.MEMORY_MB), schema.MEMORY_MB: math.nan}
        return replace(one, row=row, has_samples=False)

    return MatchedSeries(*map(renamed, pair))


def _compare(pair: MatchedSeries, column: str, rules: GateRules, found: Findings) -> dict[str, Any] | None:
    ours, theirs = pair
    expected, actual = theirs.value(column), ours.worst_value(column)
    if math.isnan(actual):
        found.fail(ours.row, column, Note(Code.TIMED_OUT), rule=LIKE_BASELINE, expected=expected)
        return None
    measure = rules.describe(column)
    share = rules.share(column, *([schema.MEMORY_MB] if column == schema.PEAK_MB else []))
    share = measure.tolerance if share is None else share
    # A tenth of next to nothing is the meter's noise.
    margin = max(share * abs(expected), measure.resolution)
    rose, fell = exceeds(actual, expected + margin), exceeds(expected - margin, actual)
    worse, better = (rose, fell) if measure.lower_is_better else (fell, rose)
    ratio = actual / expected if expected else math.nan
    if worse:
        code = GateCode.PAST_TOLERANCE if expected else GateCode.PAST_TOLERANCE_OF_0
        note = Note(code, change=ratio - 1, percent=share * 100)
        found.fail(ours.row, column, note, rule=LIKE_BASELINE, expected=expected, actual=actual)
    else:
        found.checks += 1
    if measure.assumed:
        found.notes.append(Note(GateCode.HIGHER_ASSUMED, metric=column))
    return {name: value for name, value in ours.row.items() if is_key(name)} | {
        columns.BASELINE: None,
        columns.METRIC: column.removesuffix("_ms") if is_latency(column) else column,
        columns.BASELINE_VALUE: expected,
        columns.VALUE: actual,
        columns.RATIO: ratio,
        columns.DIFFERENCE: actual - expected,
        columns.TOLERANCE: share,
        columns.DESIGN: PERCENTAGE,
        columns.VERDICT: WORSE if worse else BETTER if better else SAME,
        columns.NOTES: (),
    }


def _gated_columns(
    pair: MatchedSeries, others: Sequence[MatchedSeries], rules: GateRules, found: Findings
) -> list[str]:
    """Return the summary's columns on which a pair is to be compared, whether or not it has them."""
    if not rules.named:
        shared = [*dict.fromkeys(_by_default(pair, rules, found))]
        if shared or pair.ours.key.case == schema.EVALUATE_INGEST:
            return shared
        # With nothing on both sides, ask for what the baseline has, so that the gate says what is missing.
        time = pair.ours.column(metrics.TIME)
        return [next(filter(pair.theirs.has, (time, *rules.measures)), time)]
    ours, theirs = pair
    named = (
        ours.column(name) if ours.column(name) in ours.row else theirs.column(name) for name in rules.named
    )
    return [column for column in dict.fromkeys(named) if not _belongs_to_others(pair, others, column)]


def _is_untimed(one: Statistics) -> bool:
    """Tell whether a series has no times by its nature: another tool's memory alone, or graded answers."""
    timed = any(one.has(name) for name in (columns.MEDIAN_MS, columns.MEAN_MS, columns.P95_MS))
    return not timed and (
        not one.has_samples or one.has(schema.MEMORY_MB) or one.key.case in evaluations.CASES
    )


def _by_default(pair: MatchedSeries, rules: GateRules, found: Findings) -> Iterator[str]:
    ours, theirs = pair
    measures = [*rules.measures]
    if any(map(_is_untimed, pair)):
        found.notes.append(Note(GateCode.TIME_NOT_GATED))
        measures.append(schema.MEMORY_MB)
    else:
        yield from map(ours.column, rules.times[:1] if ours.fills_store else rules.times)
    if ours.key.case in evaluations.CASES:  # right answers and their cost are what it is run for
        measures += [name for name in theirs.finite or theirs.row if _is_result(name, rules)]
    for name in measures:
        lost = rules.describe(name).is_score and theirs.has(name)
        if lost or (ours.has(name) and theirs.has(name)):
            yield name
        elif ours.has(name) or theirs.has(name):
            found.notes.append(Note(GateCode.ONE_SIDE_MEASURED, metric=name))


def _is_result(name: str, rules: GateRules) -> bool:
    measure = rules.describe(name)
    # The whole cost is gated in its two parts.
    return measure.by_default and not measure.assumed and name != schema.WHOLE_COST_USD


def _belongs_to_others(pair: MatchedSeries, others: Sequence[MatchedSeries], column: str) -> bool:
    """Tell whether a named measure is one that this case never has, and another case has on both sides."""
    if (is_latency(column) and column != columns.TOTAL_MS) or any(one.has(column) for one in pair):
        return False
    if pair.ours.stub and metrics.is_score(column):
        return False
    case = pair.ours.key.case
    return any(one.key.case != case and one.has(column) and other.has(column) for one, other in others)


def _has_evidence(pair: MatchedSeries, column: str, found: Findings) -> bool:
    """Tell whether both sides have enough valid values of a metric, and fail the gate if not."""
    ours, theirs = pair
    note = why_invalid(ours, column) or _too_few(ours, column)
    # A summary's figure is taken as given, like a limit, however many calls it came from.
    theirs_lack = why_invalid(theirs, column) or (_too_few(theirs, column) if theirs.has_samples else None)
    if note := note or (theirs_lack and Note(GateCode.IN_BASELINE, note=theirs_lack)):
        found.fail(ours.row, column, note, rule=LIKE_BASELINE, expected=theirs.value(column))
    return not note


def _too_few(one: Statistics, column: str) -> Note | None:
    valid = one.count(column)
    if one.fills_store or not is_on_every_call(column) or not valid < FEWEST_VALUES:
        return None
    return Note(GateCode.TOO_FEW_CALLS, valid=valid, fewest=FEWEST_VALUES)

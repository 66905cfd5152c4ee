"""A comparison's answer in plain words."""

import math
from collections import defaultdict

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.notes import Code, has
from ..analysis.records import (
    Row,
    as_float,
    case_label,
    estimate,
    is_comparison,
    records,
    without_constant_params,
)
from ..columns import BETTER, METRIC, SAME, VERDICT, WORSE
from ..errors import MemobenchError
from . import units
from .escaping import plain
from .labels import baseline_label

FAILS_MORE_OFTEN = "fails more often"
_ANSWER_SCORES = {schema.CORRECT, schema.F1}
_MAIN_USAGE = {schema.COST_USD, schema.CONTEXT_TOKENS}  # which the other measures of usage only break down
_VISIBLE_GAP = 0.01  # between a ratio and the quotient of the two values beside it
_NOT_THE_QUOTIENT = {
    columns.INTERLEAVED: "the change is the typical ratio within a round, where both sides met the same load",
    columns.PROCESSES: "the change is the mean ratio within a process, where both sides met the same load",
}


def headline(comparison: pd.DataFrame) -> list[str]:
    """Return the answer of `mb.compare`, a sentence for each case and candidate, with no absolute time.

    >>> row = dict(case="search", candidate="plain", baseline="porter", metric="median", verdict="better")
    >>> headline(pd.DataFrame([row | dict(ratio=0.826, ratio_low=0.8, ratio_high=0.855)]))
    ['search: plain is 1.21× faster than porter (1.17–1.25)']
    """
    return [sentence for sentence, _ in findings(comparison)]


def findings(comparison: pd.DataFrame) -> list[tuple[str, list[Row]]]:
    """Return each sentence of `headline`, with the rows of the comparison that it stands for."""
    if not is_comparison(comparison):
        raise MemobenchError("expected a comparison, which is the frame that mb.compare returns")
    pairs = defaultdict(list)
    for row in records(without_constant_params(comparison)):
        pairs[schema.series_key(row), row[columns.BASELINE]].append(row)
    return [
        (plain(": ".join(filter(None, (case_label(rows[0]), _sentence(rows))))), rows)
        for rows in pairs.values()
    ]


def why_not_the_quotient(row: Row) -> str:
    """Return why a row's ratio is not its value divided by the baseline's, where a reader would notice."""
    metric, ratio = str(row[METRIC]), as_float(row[columns.RATIO])
    value, baseline = (as_float(row.get(name)) for name in (columns.VALUE, columns.BASELINE_VALUE))
    if (
        metrics.is_score(metric)
        or not 0 < ratio < math.inf
        or not abs(ratio * baseline - value) > _VISIBLE_GAP * abs(value)
    ):
        return ""
    if min(value, baseline) < (least := metrics.describe(metric).resolution):
        cause = f"the change rounds values up to {units.format_value(metric, least)}, the meter's resolution"
    else:
        cause = _NOT_THE_QUOTIENT.get(
            str(row.get(columns.DESIGN)), "the change is estimated from the single units"
        )
    return f"{cause}, so it is not exactly the value divided by the baseline"


def contradicts_its_figures(row: Row) -> bool:
    """Tell whether a row's value divided by the baseline's lies outside the interval of its ratio."""
    _, low, high = estimate(row, columns.RATIO)
    value, baseline = (as_float(row.get(name)) for name in (columns.VALUE, columns.BASELINE_VALUE))
    return bool(why_not_the_quotient(row)) and (value < low * baseline or value > high * baseline)


def change(row: Row) -> str:
    """Return how one row of a comparison differs from its baseline, with the interval."""
    metric = str(row[METRIC])
    if metrics.is_score(metric) or not 0 < as_float(row[columns.RATIO]) < math.inf:
        return units.format_difference(metric, *estimate(row, columns.DIFFERENCE))
    if metrics.is_latency(metric) and row[VERDICT] in (BETTER, WORSE) and not fails(row):
        return _times(row, "faster", "slower")
    return units.format_ratio(*estimate(row, columns.RATIO))


def estimate_text(row: Row, column: str) -> str:
    return units.format_estimate(column, *estimate(row, column))


def fails(row: Row) -> bool:
    return row[VERDICT] == WORSE and has(row, Code.FAILS_MORE_OFTEN)


def _sentence(rows: list[Row]) -> str:
    candidate, baseline = str(rows[0][schema.CANDIDATE]), baseline_label(str(rows[0][columns.BASELINE]))
    candidate = "this run" if candidate == schema.DEFAULT_CANDIDATE else candidate
    if any(map(fails, rows)):
        return f"{candidate} {FAILS_MORE_OFTEN} than {baseline}, and so is worse"
    scores = [row for row in rows if metrics.is_score(str(row[METRIC]))]
    if not (measures := _worth_naming(rows)):
        return _quality(scores, candidate, baseline)
    first, *others = measures
    sentence = _measure(first, candidate, baseline)
    sentence += "".join(f"; {_measure(row, candidate, '')}" for row in others if _adds_something(row))
    if not scores:
        return sentence
    verdicts = {row[VERDICT] for row in scores} & {BETTER, WORSE}
    trade_off = len(verdicts) == 1 and {first[VERDICT], *verdicts} == {BETTER, WORSE}
    return sentence + (", but " if trade_off else "; ") + _quality(scores, candidate, "")


def _adds_something(row: Row) -> bool:
    """Usage is compared without being asked for, so it is named only where it changed."""
    is_usage = metrics.describe(str(row[METRIC])).kind == "usage"
    return row[VERDICT] in (BETTER, WORSE) or (row[VERDICT] != SAME and not is_usage)


def _worth_naming(rows: list[Row]) -> list[Row]:
    """Return the rows that are not scores, the median first. Where cost is known, tokens add little."""
    kinds = [metrics.describe(str(row[METRIC])).kind for row in rows]
    has_main = any(row[METRIC] in _MAIN_USAGE for row in rows)
    kept = [
        row
        for row, kind in zip(rows, kinds, strict=True)
        if kind != "score" and (kind != "usage" or row[METRIC] in _MAIN_USAGE or not has_main)
    ]
    return sorted(kept, key=lambda row: row[METRIC] != metrics.MEDIAN)


def _measure(row: Row, candidate: str, baseline: str) -> str:
    metric, verdict = str(row[METRIC]), row[VERDICT]
    label, latency = units.metric_label(metric), metrics.is_latency(metric)
    wording = {metrics.MEDIAN: "", "mean": " on average", metrics.TOTAL: " in total"}
    where = wording.get(metric, f" at {label}") if latency else f" in {label}"
    less, more = ("faster", "slower") if latency else ("lower", "higher")
    than = (f" than {baseline}" if baseline else "") + where
    ratio, low, high = estimate(row, columns.RATIO)
    if verdict == SAME:
        alike = "as fast as" if latency else "the same as"
        return f"{candidate} is {alike} {baseline}{where}{_within(row)}"
    if not 0 < ratio < math.inf:
        if verdict in (BETTER, WORSE):
            return f"{candidate} is {verdict}{than}"
        return (
            f"{candidate} cannot be compared{f' with {baseline}' if baseline else ''}{where or ' in speed'}"
        )
    times = _times(row, less + than, more + than)
    if verdict in (BETTER, WORSE):
        return f"{candidate} is {times}"
    if low > 1 or high < 1 or math.isnan(low + high):
        return f"{candidate} seems {times}, which is inconclusive"
    spread = units.format_ratio(ratio, low, high).replace(" (", ", ").removesuffix(")")
    return f"too noisy to tell whether {candidate} is {less} or {more}{than} ({spread})"


def _times(row: Row, less: str, more: str) -> str:
    ratio, low, high = estimate(row, columns.RATIO)
    if ratio >= 1:
        return units.format_ratio(ratio, low, high, word=more)
    ends = (1 / high, 1 / low) if low > 0 else (math.nan, math.nan)
    return units.format_ratio(1 / ratio, *ends, word=less)


def _within(row: Row) -> str:
    tolerance = as_float(row.get(columns.TOLERANCE))
    return "" if math.isnan(tolerance) else f" (within {tolerance * 100:.3g}%)"


def _quality(scores: list[Row], candidate: str, baseline: str) -> str:
    names = {row[METRIC] for row in scores if row[VERDICT] in (BETTER, WORSE)}
    names = names or {row[METRIC] for row in scores}
    own = all(metrics.describe(name).assumed for name in names)
    verb = "answers" if names & _ANSWER_SCORES else "scores" if own else "retrieves"
    changes = []
    for verdict in (WORSE, BETTER):
        if changed := [row for row in scores if row[VERDICT] == verdict]:
            sizes = ", ".join(
                f"{row[METRIC]} {units.format_difference(row[METRIC], row.get(columns.DIFFERENCE))}"
                for row in changed
            )
            changes.append(f"{verdict}{f' than {baseline}' if baseline else ''} ({sizes})")
    if changes:
        return f"{candidate} {verb} {' and '.join(changes)}"
    if all(row[VERDICT] == SAME for row in scores):
        return f"{candidate} {verb} as well as {baseline}" if baseline else "the quality is the same"
    between = f" between {candidate} and {baseline}" if baseline else ""
    return f"the difference in quality{between} is inconclusive"

"""A report's first lines: its title and its conclusion. On shared CI they give ratios, never times."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from ... import columns, metrics, schema
from ...analysis.records import Row, records, text_of, without_constant_params
from ...columns import BETTER, INCONCLUSIVE, SAME, WORSE
from ...display import choice, units
from ...display.labels import counted, listed
from ...errors import MemobenchError
from ...gates.findings import ACTUAL, EXPECTED, LIKE_BASELINE, RULE
from .. import outputs
from ..data import ReportData
from ..outputs import Output, SummaryLine
from . import alarms
from .alarms import choice_covers_verdicts, first_lines, row_label, verdict_lines
from .candidates import beside_the_headline
from .evaluation import without_doubted

MOST_DECISIONS = 6
_PLAIN = "Benchmark"  # the title of a report that judges nothing


def verdict(data: ReportData) -> Iterator[Output]:
    if data.choice is not None:
        found = (
            [] if data.comparison is None or choice_covers_verdicts(data) else verdict_lines(data.comparison)
        )
        kind = "Evaluation" if data.is_evaluation else "Comparison"
        return _summary(data, kind, [*found, *_about_the_questions(data)], _choices(data.choice))
    if data.comparison is not None:
        return _summary(data, "Comparison", verdict_lines(data.comparison))
    lone = SummaryLine(
        "There is nothing to compare: no case has a second candidate with the same parameters."
    )
    return _summary(data, _PLAIN, [*_figures(data), *[lone] * data.has_samples, *_about_the_questions(data)])


def overview(data: ReportData) -> Iterator[Output]:
    decided = [] if data.choice is None else _choices(data.choice)
    return _summary(data, _PLAIN, [*_figures(data), *_about_the_questions(data)], decided)


def gate(data: ReportData) -> Iterator[Output]:
    result = data.gate
    found = [
        SummaryLine(f"{row_label(row)}: {_failure(row, data.on_shared_ci)}".lstrip(":, "), WORSE)
        for row in records(without_constant_params(result.failures))
        if row[RULE] != LIKE_BASELINE or math.isnan(row[EXPECTED] + row[ACTUAL])
    ]
    changes = [] if result.comparison is None else verdict_lines(result.comparison)
    ungated = [SummaryLine(f"{one.text}; this is not gated", WORSE) for one in _ungated_losses(data)]
    named = bool(result.failures[columns.METRIC].eq(columns.ERROR_RATE).any())
    decided = [_ship_or_not(data, has_losses=bool(ungated))]
    return _summary(data, "Release report", [*found, *ungated, *changes], decided, failures_named=named)


def _choices(chosen: pd.DataFrame) -> list[Output]:
    made = [outputs.decision(one.headline, one.grounds, one.tone) for one in choice.decisions(chosen)]
    if len(made) > MOST_DECISIONS + 1:
        more = f"{len(made) - MOST_DECISIONS:,} more choices are in the tables below."
        return [*made[:MOST_DECISIONS], outputs.caption(more)]
    return made


def _ship_or_not(data: ReportData, *, has_losses: bool) -> Output:
    result = data.gate
    if not result.ok:
        failed = dict.fromkeys(map(_what_failed, records(without_constant_params(result.failures))))
        reason = f"{result.failure_lines()[-1]} What failed: {listed(list(failed), 3)}."
        return outputs.decision("Do not ship.", reason, WORSE)
    verdicts = [] if result.comparison is None else list(result.comparison[columns.VERDICT])
    reasons = [
        result.failure_lines()[-1],
        "Every limit holds." if data.limits else "",
        "Nothing gated is worse than the baseline." if verdicts else "",
    ]
    doubts = []
    if not data.limits and not verdicts:
        doubts.append("With no limits and no baseline, only failed calls were looked for.")
    if unsettled := verdicts.count(INCONCLUSIVE):
        doubts.append(
            f"Inconclusive, which passes unless strict: {unsettled} of {counted(len(verdicts), 'verdict')}."
        )
    if has_losses or any(alarms.others(data)):
        doubts.append("Read the findings below first: they are not gated.")
    return outputs.decision(
        "Ship.", " ".join(filter(None, (*reasons, *doubts))), INCONCLUSIVE if doubts else BETTER
    )


def _what_failed(row: Row) -> str:
    what = "the evidence" if math.isnan(row[ACTUAL]) else units.metric_label(row[columns.METRIC])
    return f"{what} ({where})" if (where := row_label(row)) else what


def _about_the_questions(data: ReportData) -> Iterator[SummaryLine]:
    if apart := beside_the_headline(data):
        yield SummaryLine(apart, SAME)
    if found := without_doubted(data):
        sentence, changes = found
        yield SummaryLine(" ".join([sentence, *changes[:2]]), WORSE if changes else SAME)


def _summary(
    data: ReportData,
    kind: str,
    found: Sequence[SummaryLine],
    decided: Sequence[Output] = (),
    *,
    failures_named: bool = False,
) -> Iterator[Output]:
    suites = [name for name in data.values(schema.SUITE) if name not in ("benchmark", "evaluate")]
    yield outputs.heading(data.title or (f"{kind}: {', '.join(suites[:3])}" if suites else kind), 1)
    yield outputs.paragraph(_byline(data), "byline")
    yield from decided
    raised = [*([] if failures_named else alarms.failed_calls(data)), *alarms.others(data)]
    # A failure or a leak matters more than the figures, but not more than a verdict.
    groups = (raised, found) if kind in (_PLAIN, "Evaluation") else (found, raised)
    if lines := [line for group in groups for line in first_lines(group)]:
        yield outputs.findings(lines)
    for caution in alarms.cautions(data):
        yield outputs.paragraph(caution, "caution")


def _byline(data: ReportData) -> str:
    names, machines = data.values(schema.CANDIDATE), data.values(schema.MACHINE)
    if data.is_evaluation:
        sizes = {"candidate": len(names) - len(data.controls), "control": len(data.controls)}
        for noun, column in (("conversation", schema.CLUSTER), ("question", schema.ITEM)):
            sizes[noun] = data.questions[column].nunique() if column in data.questions else 0
    else:
        sizes = {
            "case": len(data.values(schema.CASE)) or 1,
            "candidate": len(names) if len(names) > 1 else 0,
            "call": int(data.summary[columns.COUNT].sum()),
        }
    parts = [
        *(counted(size, noun) for noun, size in sizes.items() if size),
        max(data.values(schema.STARTED_AT), default="")[:10],
        counted(len(machines), "machine") if len(machines) > 1 else "".join(machines),
    ]
    return " · ".join(filter(None, parts))


def _ungated_losses(data: ReportData) -> list[SummaryLine]:
    """Return the falls in quality that the gate was not asked to look at."""
    scores = [name for name in data.scores if name not in (data.metric or ())]
    if data.baseline is None or not scores:
        return []
    try:
        comparison = data.compared(scores)
    except MemobenchError:  # the baseline has no scores, or no samples
        return []
    worse = comparison[comparison[columns.VERDICT].eq(WORSE)]
    return verdict_lines(worse) if len(worse) else []


def _failure(row: Row, ratios_only: bool) -> str:
    metric, expected, actual = row[columns.METRIC], row[EXPECTED], row[ACTUAL]
    label = units.metric_label(metric)
    if metric == columns.ERROR_RATE and row[columns.NOTE]:
        return str(row[columns.NOTE])
    if math.isnan(expected) or math.isnan(actual):  # evidence is lacking, and the note says which
        return f"{label} cannot pass: {row[columns.NOTE]}" if row[RULE] else str(row[columns.NOTE])
    if ratios_only and metrics.describe(metric).kind in ("time", "rate"):
        return f"{label} is {actual / expected:.2f}× its limit" if expected else f"{label} is past its limit"
    amounts = [units.format_value(metric, actual), units.format_value(metric, expected)]
    if amounts[0] == amounts[1]:
        return f"{label} is just past its limit of {amounts[1]}"
    return f"{label} is {amounts[0]}, and must be {row[RULE]} {amounts[1]}"


def _figures(data: ReportData) -> Iterator[SummaryLine]:
    for row in records(without_constant_params(data.summary)):
        others = [name for name in (*data.scores, schema.MEMORY_MB) if text_of(row, name)][:4]
        measures = ", ".join(
            f"{units.metric_label(name)} {units.format_value(name, row[name])}" for name in others
        )
        if text := "; ".join(filter(None, (_times(row, data.on_shared_ci), measures))):
            yield SummaryLine(f"{row_label(row)}: {text}", SAME)


def _times(row: Row, ratios_only: bool) -> str:
    names = [name for name in (columns.MEDIAN_MS, columns.P95_MS, columns.P99_MS) if text_of(row, name)]
    names = names or [name for name in (columns.MEAN_MS, columns.MIN_MS) if text_of(row, name)][:1]
    if not ratios_only:
        return ", ".join(f"{units.metric_label(name)} {units.format_duration(row[name])}" for name in names)
    if columns.MEDIAN_MS not in names:
        return ""
    if not (median := row[columns.MEDIAN_MS]):
        return "the median is too short for the clock"
    return ", ".join(
        f"{units.metric_label(name)} is {row[name] / median:.2f}× the median" for name in names[1:]
    )

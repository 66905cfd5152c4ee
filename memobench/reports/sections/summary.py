"""A report's first lines: its title and its conclusion. On shared CI they give ratios, never times."""

import math
from collections.abc import Iterator, Sequence

from ... import columns, metrics, schema
from ...analysis.records import Row, records, text_of, without_constant_params
from ...columns import BETTER, INCONCLUSIVE, SAME, WORSE
from ...display import choice, names, units
from ...display.labels import counted, listed
from ...errors import MemobenchError
from ...gates.findings import ACTUAL, EXPECTED, LIKE_BASELINE, RULE
from .. import outputs
from ..data import ReportData
from ..outputs import Output, SummaryLine
from . import alarms
from .alarms import first_lines, row_label, verdict_lines
from .candidates import beside_the_headline, opening_decision, shown_cases, table_and_picture
from .evaluation import without_doubted

MOST_DECISIONS = 6
MOST_NOTES = 3
_PLAIN = "Benchmark"  # the title of a report that judges nothing


def verdict(data: ReportData) -> Iterator[Output]:
    if data.choice is not None:
        found = (
            [] if data.comparison is None or data.choice_covers_verdicts else verdict_lines(data.comparison)
        )
        return _choice(data, "Evaluation" if data.is_evaluation else "Comparison", found)
    if data.comparison is not None:
        return _summary(data, "Comparison", verdict_lines(data.comparison))
    lone = SummaryLine(
        "There is nothing to compare: no case has a second candidate with the same parameters."
    )
    return _summary(data, _PLAIN, [*_figures(data), *[lone] * data.has_samples, *_about_the_questions(data)])


def overview(data: ReportData) -> Iterator[Output]:
    if data.choice is None:
        return _summary(data, _PLAIN, [*_figures(data), *_about_the_questions(data)])
    # The choice's table has the figures of its own cases.
    return _choice(data, _PLAIN, [] if data.is_evaluation else [*_figures(data, besides=shown_cases(data))])


def gate(data: ReportData) -> Iterator[Output]:
    result = data.gate
    # One cause, such as a missing baseline, fails many checks, and is told once.
    rows_of: dict[str, list[Row]] = {}
    for row in records(without_constant_params(result.failures)):
        if row[RULE] != LIKE_BASELINE or math.isnan(row[EXPECTED] + row[ACTUAL]):
            rows_of.setdefault(_failure(row, data.on_shared_ci), []).append(row)
    found = [SummaryLine(_of_whom(rows, failure), WORSE) for failure, rows in rows_of.items()]
    changes = [] if result.comparison is None else verdict_lines(result.comparison)
    ungated = [SummaryLine(f"{one.text}; this is not gated", WORSE) for one in _ungated_losses(data)]
    named = bool(result.failures[columns.METRIC].eq(columns.ERROR_RATE).any())
    decided = [_ship_or_not(data, has_losses=bool(ungated))]
    return _summary(data, "Release report", [*found, *ungated, *changes], decided, failures_named=named)


def _choice(data: ReportData, kind: str, found: Sequence[SummaryLine]) -> Iterator[Output]:
    """Yield the choice in a sentence, its table and its picture, and at most three notes."""
    assert data.choice is not None
    decisions = choice.decisions(data.choice)
    yield from _title(data, kind)
    shown = decisions if len(decisions) <= MOST_DECISIONS + 1 else decisions[:MOST_DECISIONS]
    yield from (outputs.decision(one.headline, one.grounds, one.tone) for one in shown)
    if more := len(decisions) - len(shown):
        yield outputs.caption(f"{more:,} more choices are in the tables below.")
    if limits := _limits(data):
        yield outputs.paragraph(f"The limits: {limits}.", "limits")
    if found:
        yield outputs.findings(first_lines(found))
    in_table = opening_decision(data)
    if in_table:
        yield from table_and_picture(data, in_table)
    raised = [
        *alarms.failed_calls(data, besides=shown_cases(data)),
        *alarms.others(data, after_choice=bool(in_table)),
    ]
    remarks = [*map(SummaryLine, in_table.notes if in_table else ())]
    # A choice's last note says what its score is, and is never folded away.
    is_explained = in_table and names.score_meaning(text_of(in_table.rows[0], choice.QUALITY_METRIC))
    meaning = [remarks.pop()] if is_explained else []
    # Of its other notes, what went wrong follows what it costs, and matters more.
    notes = [*raised, *map(SummaryLine, alarms.cautions(data, after_choice=True)), *reversed(remarks)]
    notes += _about_the_questions(data)
    notes[MOST_NOTES - 1 : MOST_NOTES - 1] = meaning
    if notes:
        yield outputs.findings(notes[:MOST_NOTES], "notes")
    if rest := notes[MOST_NOTES:]:
        yield outputs.folded(counted(len(rest), "more note"), [outputs.findings(first_lines(rest), "notes")])


def _label(metric: str) -> str:
    return units.metric_label(names.score_label(metric))


def _limits(data: ReportData) -> str:
    rules = {"at least": data.at_least, "at most": data.at_most}
    return "; ".join(
        f"{_label(name)} {rule} {units.format_value(name.rpartition(':')[2], value)}"
        for rule, limits in rules.items()
        for name, value in limits.items()
    )


def _of_whom(rows: Sequence[Row], failure: str) -> str:
    labels = [*filter(None, dict.fromkeys(map(row_label, rows)))]
    who = "; ".join(labels[:3]) + f" and {len(labels) - 3:,} more" * (len(labels) > 3)
    lacking = dict.fromkeys(units.metric_label(row[columns.METRIC]) for row in rows if _lacks_evidence(row))
    return f"{who}: ".lstrip(":, ") + f"{listed([*lacking], 3)} cannot pass: " * bool(lacking) + failure


def _lacks_evidence(row: Row) -> bool:
    is_failed_call = row[columns.METRIC] == columns.ERROR_RATE and row[columns.NOTE]
    return bool(row[RULE]) and math.isnan(row[EXPECTED] + row[ACTUAL]) and not is_failed_call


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
    yield from _title(data, kind)
    yield from decided
    raised = [*([] if failures_named else alarms.failed_calls(data)), *alarms.others(data)]
    # A failure or a leak matters more than the figures, but not more than a verdict.
    groups = (raised, found) if kind == _PLAIN else (found, raised)
    if lines := [line for group in groups for line in first_lines(group)]:
        yield outputs.findings(lines)
    for caution in alarms.cautions(data):
        yield outputs.paragraph(caution, "caution")


def _title(data: ReportData, kind: str) -> Iterator[Output]:
    suites = [name for name in data.values(schema.SUITE) if name not in ("benchmark", "evaluate")]
    yield outputs.heading(data.title or (f"{kind}: {', '.join(suites[:3])}" if suites else kind), 1)
    yield outputs.paragraph(_byline(data), "byline")


def _byline(data: ReportData) -> str:
    entered, machines = data.values(schema.CANDIDATE), data.values(schema.MACHINE)
    if data.is_evaluation:
        sizes = {"candidate": len(entered) - len(data.controls), "control": len(data.controls)}
        for noun, column in (("conversation", schema.CLUSTER), ("question", schema.ITEM)):
            sizes[noun] = data.questions[column].nunique() if column in data.questions else 0
    else:
        sizes = {
            "case": len(data.values(schema.CASE)) or 1,
            "candidate": len(entered) if len(entered) > 1 else 0,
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
        return str(row[columns.NOTE])
    if ratios_only and metrics.describe(metric).kind in ("time", "rate"):
        return f"{label} is {actual / expected:.2f}× its limit" if expected else f"{label} is past its limit"
    amounts = [units.format_value(metric, actual), units.format_value(metric, expected)]
    if amounts[0] == amounts[1]:
        return f"{label} is just past its limit of {amounts[1]}"
    return f"{label} is {amounts[0]}, and must be {row[RULE]} {amounts[1]}"


def _figures(data: ReportData, besides: Sequence[str] = ()) -> Iterator[SummaryLine]:
    for row in records(without_constant_params(data.summary[~data.summary[schema.CASE].isin(besides)])):
        others = [name for name in (*data.scores, schema.MEMORY_MB) if text_of(row, name)][:4]
        measures = ", ".join(f"{_label(name)} {units.format_value(name, row[name])}" for name in others)
        if text := "; ".join(filter(None, (_times(row, data.on_shared_ci), measures))):
            yield SummaryLine(f"{row_label(row)}: {text}", SAME)


def _times(row: Row, ratios_only: bool) -> str:
    statistics = [name for name in (columns.MEDIAN_MS, columns.P95_MS, columns.P99_MS) if text_of(row, name)]
    statistics = statistics or [name for name in (columns.MEAN_MS, columns.MIN_MS) if text_of(row, name)][:1]
    if not ratios_only:
        return ", ".join(
            f"{units.metric_label(name)} {units.format_duration(row[name])}" for name in statistics
        )
    if columns.MEDIAN_MS not in statistics:
        return ""
    if not (median := row[columns.MEDIAN_MS]):
        return "the median is too short for the clock"
    return ", ".join(
        f"{units.metric_label(name)} is {row[name] / median:.2f}× the median" for name in statistics[1:]
    )

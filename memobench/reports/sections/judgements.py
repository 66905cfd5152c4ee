"""The sections that hold the samples to something: a baseline, limits, their history, the protocols."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from ... import columns, plot, schema
from ...analysis.history import usual_metric
from ...analysis.limits import AT_MOST
from ...analysis.records import Row, records, text_of
from ...analysis.series import key_of, series
from ...display import units
from ...display.choice import without_reference_costs
from ...display.history import findings
from ...display.words import contradicts_its_figures
from ...gates.findings import RULE
from ...gates.limits import applied_limits, pattern_names
from ...gates.thresholds import for_case
from ...plot.charts.comparison import draw_comparison
from ...plot.stamp import footnote
from .. import outputs
from ..data import ReportData
from ..inputs import CHECK, DETAIL, STATUS
from ..outputs import Output, caption, chart_or_reason, heading
from .alarms import FAILED_STATUSES, first_lines, row_label, verdict_lines
from .measurements import timed_heading

_FAIL = "FAIL"
_RATIOS = (
    "Each ratio to the baseline, with its 95% interval. A difference counts only if it is significant and "
    "past the shaded tolerance."
)


def differences(data: ReportData) -> Iterator[Output]:
    if data.comparison is not None:
        yield from timed_heading(data, "Differences")
        comparison = without_reference_costs(data.comparison, data.samples)
        if data.choice_covers_verdicts:
            yield outputs.findings(first_lines(verdict_lines(comparison)))
        yield from _compared(data, comparison)


def regressions(data: ReportData) -> Iterator[Output]:
    result = data.gate
    if result.comparison is not None:
        yield from timed_heading(data, "Against the baseline")
        yield from _compared(data, result.comparison)
    elif result.remarks():
        yield heading("Notes")
    if result.remarks():
        yield outputs.bullets(result.remarks())


def budgets(data: ReportData) -> Iterator[Output]:
    if not data.limits:
        return
    yield from timed_heading(data, "Budgets")
    if not (data.thresholds or data.at_least or data.at_most):
        yield caption("The limits are the hot paths' own budgets, with the margin that they allow.")
    yield outputs.table(pd.DataFrame(_limit_rows(data)), alarming=[_FAIL])
    by_case: dict[str, set[float | None]] = {}
    for row in series(data.samples):
        by_case.setdefault(row[schema.CASE], set()).add(for_case(data.limits, pattern_names(row)).max_p95_ms)
    lines = {case: limit for case, (limit, *others) in by_case.items() if limit and not others}
    if lines and (data.has_times or not data.has_samples):
        draw = partial(plot.percentiles, data.samples, budget=lines)
        yield from chart_or_reason("budgets", draw, "The line is the limit on p95.")


def history(data: ReportData) -> Iterator[Output]:
    if (runs := data.history) is None:
        return
    yield from timed_heading(data, "History")
    metric = usual_metric(runs)
    yield outputs.bullets(findings(runs, metric))
    yield from chart_or_reason("history", partial(plot.history, runs, metric=metric))


def conformance(data: ReportData) -> Iterator[Output]:
    if data.conformance is None:
        return
    yield heading("Conformance")
    yield caption("Whether each adapter means what the protocol means. A fast wrong answer is no win.")
    rows = records(data.conformance)
    grid: dict[str, dict[str, str]] = {}
    for row in rows:
        grid.setdefault(text_of(row, schema.CANDIDATE) or STATUS, {})[str(row[CHECK])] = str(row[STATUS])
    yield outputs.table(pd.DataFrame(grid).rename_axis("Check"), alarming=FAILED_STATUSES)
    explained = [row for row in rows if row[STATUS] != "ok" and text_of(row, DETAIL)]
    if explained:
        yield outputs.bullets(
            f"{', '.join(filter(None, (text_of(row, schema.CANDIDATE), str(row[CHECK]))))}: {row[DETAIL]}"
            for row in sorted(explained, key=lambda row: row[STATUS] not in FAILED_STATUSES)
        )


def _compared(data: ReportData, comparison: pd.DataFrame) -> Iterator[Output]:
    explanation = _RATIOS if columns.bounds(columns.RATIO)[0] in comparison else "Each ratio to the baseline."
    yield from chart_or_reason("comparison", partial(draw_comparison, comparison, data.samples), explanation)
    # A paired ratio can differ from the quotient of two plain figures. A page then shows the ratio alone.
    apart = pd.Series(map(contradicts_its_figures, records(comparison)), comparison.index)
    figures = (columns.BASELINE_VALUE, columns.VALUE)
    if data.is_evaluation and comparison[schema.CASE].nunique() == 1:  # a column that would say nothing
        comparison = comparison.assign(**{schema.CASE: ""})
    yield outputs.table(comparison.assign(**{name: comparison[name].mask(apart) for name in figures}))
    if any(apart):
        yield caption(
            "Where a row has no figures, its ratio was taken call by call, under the same load, and is not "
            "the quotient of the two sides' overall figures."
        )
    if isinstance(data.baseline, pd.DataFrame) and (stamp := footnote(data.baseline)):
        yield caption(f"The baseline comes from: {stamp}")


def _limit_rows(data: ReportData) -> Iterator[dict[str, str]]:
    failed = {(_series(row), row[columns.METRIC], row[RULE]) for row in records(data.gate.failures)}
    for applied in applied_limits(data.samples, data.limits):
        one, limit = applied.one, applied.limit
        column = one.column(limit.metric)
        missed = (_series(one.row), column, limit.rule) in failed
        if column != columns.ERROR_RATE or limit.value or missed:
            yield {
                "Case": row_label(one.row),
                "Metric": units.metric_label(column),
                "Limit": f"{'≤' if limit.rule == AT_MOST else '≥'} {units.format_value(column, limit.value)}",
                "Measured": units.format_value(column, one.value(column)),
                "Status": _FAIL if missed or not one.has(column) else "pass",
            }


def _series(row: Row) -> tuple[object, ...]:
    return key_of(row), text_of(row, schema.PHASE) or schema.MEASURE, text_of(row, schema.RUN)

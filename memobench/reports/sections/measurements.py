"""The sections on what was measured: speed, quality, load, resources and errors."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from ... import columns, metrics, plot, schema
from ...analysis.leaks import GROWTH_MB, LEAKING, SOURCE
from ...analysis.records import estimate, records, text_of, without_constant_params
from ...display import names, units
from ...explorer.details import error_counts
from ...plot.charts.quality import draw_quality
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, chart_or_reason, heading
from .alarms import row_label

_TIMED_RESOURCES = {
    schema.CPU_MS: ("CPU time", "The processor time that each call took, on all its threads."),
    schema.LOOP_DELAY_MS: ("Event-loop delay", "For how long each call kept other tasks from running."),
}
_MEMORY = (schema.PEAK_MB, schema.RETAINED_MB, schema.RSS_MB, schema.MEMORY_MB)
_RESOURCES = (*_TIMED_RESOURCES, *_MEMORY)
_LEVELS = (schema.PARAM_PREFIX + "rate", schema.PARAM_PREFIX + schema.CONCURRENCY)
_TIMES = (schema.DURATION_MS, columns.MEDIAN_MS, columns.MEAN_MS, columns.P95_MS, columns.MIN_MS)
_FLAGS = (schema.ABSTAINED, schema.ABSTAINED_ANSWERABLE, schema.ABSTAINED_UNANSWERABLE, schema.TRUNCATED)
_MOST_ERRORS = 20


def timed_heading(data: ReportData, text: str) -> Iterator[Output]:
    """Yield the heading of a section that shows absolute times."""
    yield heading(text)
    if data.on_shared_ci:
        yield outputs.paragraph("Shared CI runner: these times are illustrative.", "caution")


def speed(data: ReportData) -> Iterator[Output]:
    if not any(map(data.has, _TIMES)) and not (data.has_samples and not data.samples[schema.OK].all()):
        return
    yield from timed_heading(data, "Speed")
    yield caption("Times are of the calls that succeeded. Brackets hold 95% intervals.")
    yield outputs.table(_without(data.summary, [*data.scores, *_RESOURCES, *_amounts(data), *_FLAGS]))
    if not data.has_samples:
        yield from chart_or_reason("percentiles", partial(plot.percentiles, data.samples))
    elif data.has_times:
        explanation = "How the calls' times spread."
        yield from chart_or_reason("distribution", partial(plot.distribution, data.samples), explanation)
        explanation = "The share of calls done within each time: further left is faster."
        yield from chart_or_reason("CDF", partial(plot.cdf, data.samples), explanation)


def tail(data: ReportData) -> Iterator[Output]:
    if data.has_times:
        yield from timed_heading(data, "Tail")
        yield from chart_or_reason("percentiles", partial(plot.percentiles, data.samples))
        explanation = "The slowest calls. A line ends where its calls do: p99.9 takes 1,000 of them."
        yield from chart_or_reason("tail", partial(plot.tail, data.samples), explanation)


def timeline(data: ReportData) -> Iterator[Output]:
    if data.has(schema.DURATION_MS):
        yield from timed_heading(data, "Timeline")
        explanation = "The calls in order. A slope or a step means too little warm-up, or a busy machine."
        yield from chart_or_reason("timeline", partial(plot.timeline, data.samples), explanation)


def quality(data: ReportData) -> Iterator[Output]:
    if data.scores:
        yield heading("Quality")
        explanation = " ".join(
            ["The mean of each score, with its 95% interval.", *map(names.score_meaning, data.scores)]
        ).strip()
        draw = partial(draw_quality, data.summary, data.scores, data.samples)
        yield from chart_or_reason("quality", draw, explanation)
        yield _estimates(data.summary, data.scores)
        if apart := [
            name for name in _FLAGS[1:3] if name in data.summary and data.summary[name].notna().any()
        ]:
            yield caption(
                "How often the answer said that it does not know. That is right only if nothing answers."
            )
            yield _estimates(data.summary, apart)


def frontier(data: ReportData) -> Iterator[Output]:
    if data.frontier is not None and not data.is_evaluation:  # whose controls would make the frontier
        yield from timed_heading(data, "Frontier")
        explanation = "Quality against speed. A point is on the frontier if no other beats it at both."
        floors = {name: floor for name, floor in data.at_least.items() if name in data.scores}
        draw = partial(plot.frontier, data.samples, quality=data.quality, at_least=floors or None)
        yield from chart_or_reason("frontier", draw, explanation)


def load(data: ReportData) -> Iterator[Output]:
    if data.has_times and any(len(data.values(name)) > 1 for name in _LEVELS):
        yield from timed_heading(data, "Load")
        explanation = "How the tail grows as the load does."
        yield from chart_or_reason("load", partial(plot.load, data.samples), explanation)


def resources(data: ReportData) -> Iterator[Output]:
    if not (tracked := [*filter(data.has, _RESOURCES), *_amounts(data)]):
        return
    yield from timed_heading(data, "Resources")
    means = [units.metric_label(name) for name in tracked if metrics.describe(name).share is None]
    yield caption(
        "Each figure is the median of the calls" + (f"; their mean for {', '.join(means)}." if means else ".")
    )
    yield _estimates(data.summary, tracked)
    if not data.has_samples:
        return
    for name, (title, explanation) in _TIMED_RESOURCES.items():
        if name in tracked:
            yield heading(title, 3)
            yield from chart_or_reason(
                title, partial(plot.distribution, data.samples, metric=name), explanation
            )
    if {*_MEMORY} & {*tracked}:
        yield heading("Memory", 3)
        yield from chart_or_reason("memory", partial(plot.memory, data.samples))
    if data.leaks is not None:
        yield heading("Leaks", 3)
        yield outputs.bullets(_leak_lines(data.leaks))


def errors(data: ReportData) -> Iterator[Output]:
    if not data.has_samples or data.samples[schema.OK].all():
        return
    yield heading("Errors")
    withheld = " Their messages may quote your data, so only texts=True and mb.explain show them in full."
    yield caption("These are the most frequent errors." + withheld * (data.is_evaluation and not data.texts))
    lines = []
    for row in records(without_constant_params(error_counts(data.samples, top=_MOST_ERRORS))):
        cause = ": ".join(filter(None, (text_of(row, schema.ERROR_TYPE), text_of(row, schema.ERROR_MESSAGE))))
        lines.append(f"{row_label(row)}: {row[columns.FAILURES]:,} × {cause[:400] or 'no message'}")
    yield outputs.bullets(lines)


def _amounts(data: ReportData) -> list[str]:
    """Return the measures of size and usage, such as an index's size or the tokens of a call."""
    return [
        name
        for name in filter(data.has, schema.measure_columns(data.samples))
        if metrics.describe(name).kind in ("size", "usage") and name not in _RESOURCES
    ]


def _without(summary: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    unwanted = [name for measure in measures for name in (measure, *columns.bounds(measure))]
    return summary.drop(columns=unwanted, errors="ignore")


def _heading(measure: str) -> str:
    label = names.score_label(measure)
    return units.metric_heading(measure) if label == measure else label.capitalize()


def _estimates(summary: pd.DataFrame, measures: list[str]) -> Output:
    measures = [name for name in measures if name in summary]
    rows = records(without_constant_params(summary.dropna(subset=measures, how="all")))
    cells = {
        _heading(name): [units.format_value(name, *estimate(row, name)) for row in rows] for name in measures
    }
    return outputs.figures({"Case": [*map(row_label, rows)]}, cells)


def _leak_lines(leaks: pd.DataFrame) -> Iterator[str]:
    for row in records(without_constant_params(leaks)):
        if pd.isna(row[LEAKING]):
            state = "no verdict"
        elif row[LEAKING]:
            kind = "Python objects" if row[SOURCE] == "python" else "native memory"
            place = text_of(row, schema.ALLOCATED_AT)
            state = f"leaks {units.format_value(GROWTH_MB, row[GROWTH_MB])} a call, in {kind}"
            state += f", allocated at {place}" if place else ""
        else:
            state = "no leak"
        yield f"{row_label(row)}: {'; '.join(filter(None, (state, text_of(row, columns.NOTE))))}"

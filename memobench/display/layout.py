"""What a table for people holds: which columns of which frame, as text, and the notes below it."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import pandas as pd

from .. import columns, metrics, schema
from ..analysis.records import (
    Row,
    case_label,
    estimate,
    figures_in,
    is_comparison,
    is_summary,
    param_value,
    records,
    text_of,
    without_constant_params,
)
from . import behaviour, choice, notes, units, words
from .escaping import plain
from .grid import Column, Layout, side_by_side
from .labels import baseline_label

_VERDICTS = {name: name for name in (columns.BETTER, columns.WORSE, columns.SAME, columns.INCONCLUSIVE)}
_EXPECTED, _ACTUAL, _RULE = "expected", "actual", "rule"
_COUNTS = (columns.COUNT, columns.SUCCESSES, columns.FAILURES, columns.OUTLIERS, schema.RETURNED)
_FEW_MEASURES = 3
_TIMES = (columns.MEDIAN_MS, columns.P95_MS, columns.P99_MS)


def lay_out(frame: pd.DataFrame) -> Layout:
    """Return the layout that suits a summary, a comparison, a choice or gate failures, or else any frame."""
    frame = notes.with_words(frame)
    names = set(frame.columns)
    if frame.empty:
        return Layout([], ["There are no rows to show."])
    if choice.is_choice(frame):
        return choice.choice_layout(frame)
    if is_comparison(frame):
        return _comparison(records(without_constant_params(frame)))
    if {schema.CASE, columns.METRIC, _EXPECTED, _ACTUAL} <= names:
        return _failures(records(frame))
    if is_summary(frame) and behaviour.behaviours_in(frame):
        return _with_behaviours(frame)
    if is_summary(frame):
        return _summary(without_constant_params(frame))
    return _as_it_is(frame)


def _column(heading: str, rows: list[Row], cell: Callable[[Row], str], numeric: bool = True) -> Column:
    return Column(plain(heading), [plain(cell(row)) for row in rows], numeric)


def _text(heading: str, rows: list[Row], name: str) -> Column:
    return _column(heading, rows, lambda row: text_of(row, name), numeric=False)


def _keys(rows: list[Row]) -> list[Column]:
    keys = [_column("Case", rows, case_label, numeric=False)] if any(map(case_label, rows)) else []
    if {text_of(row, schema.CANDIDATE) for row in rows} - {"", schema.DEFAULT_CANDIDATE}:
        keys.append(_text("Candidate", rows, schema.CANDIDATE))
    if len({text_of(row, schema.RUN) for row in rows}) > 1:
        keys.append(_text("Run", rows, schema.RUN))
    return keys


def _measured(rows: list[Row], name: str, *, interval: bool = False) -> Column:
    show = units.format_estimate if interval else units.format_value
    return _column(units.metric_heading(name), rows, lambda row: show(name, *estimate(row, name)))


def _with_behaviours(frame: pd.DataFrame) -> Layout:
    checks, others = (
        behaviour.behaviour_layout(frame),
        frame[frame[schema.CASE].ne(schema.EVALUATE_BEHAVIOUR)],
    )
    if others.empty:
        return checks
    rest = _summary(without_constant_params(others))
    return Layout([*checks.grids, *rest.grids], [*checks.notes, *rest.notes], checks.lead)


def _summary(frame: pd.DataFrame) -> Layout:
    rows = records(frame)
    present = [name for name in figures_in(frame) if frame[name].notna().any()]
    times = _keys(rows)
    if columns.COUNT in present:
        times.append(_column("Calls", rows, partial(_count, columns.COUNT)))
    if columns.FAILURES in present and frame[columns.FAILURES].any():
        times.append(_column("Failed", rows, partial(_count, columns.FAILURES)))
    shown = [name for name in (*_TIMES, columns.THROUGHPUT) if name in present]
    if columns.MEAN_MS in present and columns.P95_MS not in present:
        shown.insert(columns.MEDIAN_MS in present, columns.MEAN_MS)
    if columns.MIN_MS in present and not shown:
        shown.append(columns.MIN_MS)
    times += [_measured(rows, name, interval=name == columns.MEDIAN_MS) for name in shown]
    if columns.TOTAL_MS in present:
        times.append(_measured(rows, columns.TOTAL_MS))
    marks, footnotes = _footnotes(rows)

    known = {*_COUNTS, columns.ERROR_RATE, columns.THROUGHPUT}
    if schema.ABSTAINED_ANSWERABLE in present:  # the two kinds of question mean opposite things
        known.add(schema.ABSTAINED)
    if schema.TRUNCATED in present and not frame[schema.TRUNCATED].any():
        known.add(schema.TRUNCATED)
    others = [name for name in present if name not in known and not metrics.is_latency(name)]
    scores = [name for name in others if metrics.is_score(name)]
    if not shown and len(others) <= _FEW_MEASURES:  # there are no times to set apart
        figures = [_measured(rows, name, interval=True) for name in others]
        return Layout([[*times, *figures, *marks]], footnotes)
    grids = [[*times, *marks]]
    for names in (scores, [name for name in others if name not in scores]):
        having = [row for row in rows if any(text_of(row, name) for name in names)]
        grids += side_by_side(_keys(having), [_measured(having, name, interval=True) for name in names])
    return Layout(grids, footnotes)


def _count(name: str, row: Row) -> str:
    return f"{int(row[name]):,}" if text_of(row, name) else units.MISSING


def _comparison(rows: list[Row]) -> Layout:
    def side(name: str, row: Row) -> str:
        return units.format_value(str(row[columns.METRIC]), *estimate(row, name))

    baselines = list(dict.fromkeys(text_of(row, columns.BASELINE) for row in rows))
    marks, footnotes = _footnotes(rows, words.why_not_the_quotient)
    grid = [
        *_keys(rows),
        *([_text("Against", rows, columns.BASELINE)] if len(baselines) > 1 else []),
        _text("Metric", rows, columns.METRIC),
        _column("Baseline", rows, partial(side, columns.BASELINE_VALUE)),
        _column("Value", rows, partial(side, columns.VALUE)),
        _column("Change", rows, words.change),
        _column("p", rows, lambda row: units.format_p(row.get(columns.P_VALUE))),
        replace(_text("Verdict", rows, columns.VERDICT), badges=_VERDICTS),
        *marks,
    ]
    return Layout(
        [grid],
        [plain(f"The baseline is {baseline_label(baselines[0])}."), *footnotes]
        if len(baselines) == 1
        else footnotes,
    )


def _failures(rows: list[Row]) -> Layout:
    def amount(name: str, row: Row) -> str:
        if not text_of(row, name):
            return "no data" if name == _ACTUAL and text_of(row, _EXPECTED) else units.MISSING
        if not isinstance(row[name], Real):
            return str(row[name])
        metric, other = str(row[columns.METRIC]), row[_ACTUAL if name == _EXPECTED else _EXPECTED]
        text = units.format_value(metric, row[name])
        if (
            isinstance(other, Real)
            and other != row[name]
            and text == units.format_value(metric, float(other))
        ):
            # A limit missed by a hair must not read as the limit itself.
            unit, size = units.unit_for(metric, row[name])
            return units.with_unit(units.format_number(row[name] / size, 7), unit)
        return text

    marks, footnotes = _footnotes(rows)
    amounts = [
        _column("Expected", rows, lambda row: f"{text_of(row, _RULE)} {amount(_EXPECTED, row)}".strip()),
        _column("Actual", rows, partial(amount, _ACTUAL)),
    ]
    verdict = Column("Verdict", ["failed"] * len(rows), badges={"failed": columns.WORSE})
    return Layout(
        [[*_keys(rows), _text("Metric", rows, columns.METRIC), *amounts, verdict, *marks]], footnotes
    )


def _as_it_is(frame: pd.DataFrame) -> Layout:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    measures = {end: str(name) for name in frame for end in columns.bounds(str(name))}
    grid = [
        Column(
            plain(name), _plain_cells(measures.get(str(name), str(name)), values), values.dtype.kind in "fiu"
        )
        for name, values in frame.items()
        if name not in (columns.NOTE, columns.NOTE_CODES)
    ]
    marks, footnotes = _footnotes(records(frame))
    return Layout([[*grid, *marks]], footnotes)


def _plain_cells(name: str, values: "pd.Series[Any]") -> list[str]:
    """Return a column as text: in its unit, or with the same decimals throughout unless that hides one."""
    show: Callable[[Any], str] = param_value
    if values.dtype.kind == "f" and not name.startswith(schema.PARAM_PREFIX):
        sizes = [abs(value) for value in values.dropna() if value and math.isfinite(value)]
        if metrics.describe(name).unit:
            show = partial(units.format_value, name)
        elif name in (columns.P_VALUE, columns.MANNWHITNEY_P):
            show = units.format_p
        elif any(size % 1 for size in sizes):
            decimals = min(max(3 - math.floor(math.log10(min(sizes))), 0), 4)
            show = units.format_number if min(sizes) < 0.001 else f"{{:,.{decimals}f}}".format
    return [
        units.MISSING if gap else plain(show(value)) for value, gap in zip(values, values.isna(), strict=True)
    ]


def _footnotes(rows: list[Row], extra: Callable[[Row], str] = lambda _: "") -> tuple[list[Column], list[str]]:
    """Return a column of note numbers, if any row has a note, and each note once."""
    rows_of: dict[str, list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        for sentence in filter(None, dict.fromkeys([*notes.sentences(row), extra(row)])):
            rows_of[sentence].append(position)
    # Sentences that always come together, such as a symptom and its remedy, are one note.
    together: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for sentence, positions in rows_of.items():
        together[tuple(positions)].append(sentence)
    numbers: list[list[str]] = [[] for _ in rows]
    lines = []
    for number, (marked, sentences) in enumerate(together.items(), 1):
        lines.append(plain(f"({number}) {'; '.join(sentences)}"))
        for position in marked:
            numbers[position].append(str(number))
    return ([Column("Note", [",".join(cell) for cell in numbers])] if lines else []), lines

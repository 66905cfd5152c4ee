"""The sections behind a choice: all candidates side by side, and their scores by category."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ... import schema
from ...analysis.records import records, text_of, without_constant_params
from ...display import choice, words
from ...display.api import summarize
from ...display.grid import Layout
from ...display.labels import candidate_label, counted
from ...plot.charts.tradeoff import draw_tradeoff
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, chart_or_reason, heading
from .measurements import timed_heading

_MOST_CATEGORIES = 24
_CATEGORY_AS_PARAM = schema.PARAM_PREFIX + schema.CATEGORY  # so that a summary keeps categories apart


def candidates(data: ReportData) -> Iterator[Output]:
    if data.choice is None:
        return
    yield from timed_heading(data, "All candidates")
    yield caption(
        "Best first. Time and cost are of one call, and brackets hold 95% intervals. A difference can "
        "be sure where these overlap, since candidates are compared on the same inputs."
    )
    decisions = choice.decisions(data.choice)
    for decision in decisions:  # whose sentence is in the summary
        notes = [*decision.notes, *outputs.rows_left_out(len(decision.rows))]
        yield outputs.layout(Layout(decision.layout(outputs.MOST_ROWS).grids, notes))
    if any(len(choice.figures_of(decision.rows)) > 1 for decision in decisions):
        draw = partial(draw_tradeoff, data.choice, data.samples, data.at_least, data.at_most)
        yield from chart_or_reason("trade-off", draw)


def categories(data: ReportData) -> Iterator[Output]:
    if not data.has_samples or (score := data.quality) is None or not data.has(schema.CATEGORY):
        return
    scored = data.samples.dropna(subset=[score, schema.CATEGORY])
    names = [*dict.fromkeys(scored[schema.CATEGORY])]
    if len(names) < 2:
        return
    scored = scored[scored[schema.CATEGORY].isin(names[:_MOST_CATEGORIES])]
    yield heading("Scores by category")
    yield caption(f"The score {score}, with its 95% interval, on each kind of question (and their number).")
    for case, rows in scored.groupby(schema.CASE, observed=True, sort=False):
        if scored[schema.CASE].nunique() > 1:
            yield heading(str(case), 3)
        yield _by_category(rows, score)
    if len(names) > _MOST_CATEGORIES:
        yield caption(f"These are the first {_MOST_CATEGORIES} of {len(names):,} categories.")


def beside_the_headline(data: ReportData) -> str:
    """Return the scores on the questions that the headline leaves out, if there are such."""
    if not data.has(schema.HEADLINE) or (score := data.quality) is None:
        return ""
    asked = data.samples.dropna(subset=score)
    apart = asked[asked[schema.HEADLINE].eq(False)]
    if not 0 < len(apart) < len(asked):
        return ""
    kinds = (
        " and ".join(map(str, apart[schema.CATEGORY].dropna().unique())) if schema.CATEGORY in apart else ""
    )
    questions = counted(apart[schema.ITEM].nunique(), f"{kinds} question".strip())
    scores = (
        f"{candidate_label(row)} {words.estimate_text(row, score)}" for row in records(_scores(apart, score))
    )
    left_out = f"The headline leaves out {questions}, as published scores do."
    return f"{left_out} On those, {score} is: {'; '.join(scores)}."


def _by_category(rows: pd.DataFrame, score: str) -> Output:
    summary = _scores(rows.assign(**{_CATEGORY_AS_PARAM: rows[schema.CATEGORY].astype(str)}), score)
    cells: dict[str, dict[str, str]] = {}
    for row in records(summary):
        name = candidate_label({**row, _CATEGORY_AS_PARAM: None})
        name += f", {row[schema.RUN]}" if schema.RUN in row else ""
        cells.setdefault(name, {})[text_of(row, _CATEGORY_AS_PARAM)] = words.estimate_text(row, score)
    headings = {}
    for category, calls in rows.groupby(rows[schema.CATEGORY].astype(str)):
        apart = schema.HEADLINE in calls and calls[schema.HEADLINE].eq(False).all()
        size = calls[schema.ITEM].nunique() if schema.ITEM in calls else 0
        remarks = ", ".join(
            filter(None, (f"{size:,}" if size else "", "not in the headline" if apart else ""))
        )
        headings[str(category)] = (apart, f"{category} ({remarks})" if remarks else str(category))
    in_order = sorted(headings, key=lambda category: headings[category][0])
    numbers = {headings[one][1]: [row.get(one, "–") for row in cells.values()] for one in in_order}
    return outputs.figures({"Candidate": [*cells]}, numbers)


def _scores(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return a summary of one score, without the cost of resampling times."""
    others = [name for name in schema.measure_columns(rows) if name != score]
    summary = summarize(rows.drop(columns=others).assign(**{schema.DURATION_MS: np.nan}))
    telling = {*without_constant_params(summary).columns, _CATEGORY_AS_PARAM}
    return summary[[name for name in summary.columns if name in telling]]

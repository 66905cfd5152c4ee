"""The sections behind a choice: all candidates side by side, and their scores by category."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ... import schema
from ...analysis.records import records, text_of, without_constant_params
from ...display import choice, names, words
from ...display.api import summarize
from ...display.choice import Decision
from ...display.grid import Layout
from ...display.labels import candidate_label, counted
from ...plot.charts.tradeoff import Against, draw_tradeoff
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, chart_or_reason, heading
from .alarms import MOST_LINES
from .measurements import timed_heading

_MOST_CATEGORIES = 24
_CATEGORY_AS_PARAM = schema.PARAM_PREFIX + schema.CATEGORY  # so that a summary keeps categories apart


def opening_decision(data: ReportData) -> Decision | None:
    """Return the choice whose table is in the opening. It holds one, and no times from shared CI."""
    decisions = [] if data.choice is None or data.on_shared_ci else choice.decisions(data.choice)
    on_questions = [one for one in decisions if one.rows[0][schema.CASE] == schema.EVALUATE_QUESTION]
    return (on_questions or decisions)[0] if len(on_questions or decisions) == 1 else None


def shown_cases(data: ReportData) -> list[str]:
    """Return the cases whose figures and failures are in the opening's table."""
    if (decision := opening_decision(data)) is None:
        return []
    return [decision.rows[0][schema.CASE], *[schema.EVALUATE_INGEST] * data.is_evaluation]


def table_and_picture(data: ReportData, decision: Decision) -> Iterator[Output]:
    if choice.figures_of(decision.rows):
        yield _table(decision)
    is_scored = any(text_of(row, choice.QUALITY) for row in decision.rows if not choice.is_reference(row))
    if is_scored and len(decision.rows) > 1 and decision.rows[0][schema.CASE] != schema.EVALUATE_BEHAVIOUR:
        yield from _picture(data, [decision], "trade-off")
    elif data.has_times and not data.is_evaluation:
        yield from _picture(data, [decision], "times")


def candidates(data: ReportData) -> Iterator[Output]:
    if data.choice is None or (data.is_unfinished and opening_decision(data)):
        return
    yield from timed_heading(data, "All candidates")
    decisions = choice.decisions(data.choice)
    if (shown := opening_decision(data)) is not None:
        decisions = [one for one in decisions if one.case != shown.case]
        yield outputs.bullets(row[choice.REASON] for row in shown.rows[1:MOST_LINES] or shown.rows)
        if data.is_evaluation and choice.QUALITY in choice.figures_of(shown.rows):
            if data.has(schema.PARAM_BUDGET):  # which the opening's picture is of
                yield from _picture(data, [shown], "quality against cost", "cost")
            yield from _picture(data, [shown], "quality against time", "time")
    for decision in decisions:
        yield _table(decision, decision.notes)
    if traded := [one for one in decisions if len(choice.figures_of(one.rows)) > 1]:
        yield from _picture(data, traded, "trade-off")
    yield caption(
        "Time and cost are of one call, and brackets hold 95% intervals. A difference can be sure where "
        "these overlap, since candidates are compared on the same inputs."
    )


def _table(decision: Decision, notes: Sequence[str] = ()) -> Output:
    left_out = outputs.rows_left_out(len(decision.rows))
    return outputs.layout(Layout(decision.layout(outputs.MOST_ROWS).grids, [*notes, *left_out]))


def _picture(
    data: ReportData, decisions: Sequence[Decision], name: str, against: Against | None = None
) -> Iterator[Output]:
    rows = pd.DataFrame([row for decision in decisions for row in decision.rows])
    if against is None or rows[choice.COST if against == "cost" else choice.TIME_MS].notna().any():
        draw = partial(draw_tradeoff, rows, data.samples, data.at_least, data.at_most, against)
        yield from chart_or_reason(name, draw)


def categories(data: ReportData) -> Iterator[Output]:
    if not data.has_samples or (score := data.quality) is None or not data.has(schema.CATEGORY):
        return
    scored = data.samples.dropna(subset=[score, schema.CATEGORY])
    scored = scored[scored[schema.CASE].ne(schema.EVALUATE_BEHAVIOUR)]  # which has a section of its own
    kinds = [*dict.fromkeys(scored[schema.CATEGORY])]
    if len(kinds) < 2:
        return
    scored = scored[scored[schema.CATEGORY].isin(kinds[:_MOST_CATEGORIES])]
    yield heading("Scores by category")
    yield caption(
        f'"{names.score_heading(score)}", with its 95% interval, on each kind of question (and their number).'
    )
    for case, rows in scored.groupby(schema.CASE, observed=True, sort=False):
        if scored[schema.CASE].nunique() > 1:
            yield heading(str(case), 3)
        yield _by_category(data, rows, score)
    if len(kinds) > _MOST_CATEGORIES:
        yield caption(f"These are the first {_MOST_CATEGORIES} of {len(kinds):,} categories.")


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
    return f"{left_out} On those, the scores are: {'; '.join(scores)}."


def _by_category(data: ReportData, rows: pd.DataFrame, score: str) -> Output:
    summary = _scores(rows.assign(**{_CATEGORY_AS_PARAM: rows[schema.CATEGORY].astype(str)}), score)
    cells: dict[str, dict[str, str]] = {}
    for row in sorted(records(summary), key=lambda row: data.rank(row[schema.CANDIDATE])):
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

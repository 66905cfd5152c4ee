"""The section on why answers were wrong. It shows users' own texts only on request."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ... import schema
from ...analysis import explain
from ...analysis.records import Row, records, without_constant_params
from ...display.escaping import shortened
from ...display.labels import candidate_label
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, heading
from .alarms import row_label

_MEANINGS = {
    explain.NOT_RETRIEVED: "the evidence was not among the memories",
    explain.CUT: "it was retrieved, but did not fit into the context",
    explain.MISREAD: "it was in the context, and the answer was still wrong",
    explain.FAILED: "the system's call failed",
    explain.UNKNOWN: "the system names no sources, or the result is missing",
}
_MOST_QUESTIONS = 20
_LONGEST_TEXT = 400


def causes(data: ReportData) -> Iterator[Output]:
    explained = data.explained
    if explained is None:
        if not data.is_evaluation:
            return
        explained = explain.causes(data.samples)
    explained = explained.dropna(subset=explain.CAUSE)
    if explained.empty:
        return
    yield heading("Causes of wrong answers")
    counts = without_constant_params(explain.cause_counts(explained))
    order = {name: place for place, name in enumerate(data.values(schema.CANDIDATE))}
    counts = counts.sort_values(
        schema.CANDIDATE, key=lambda names: names.astype(str).map(order), kind="stable"
    )
    found = [cause for cause in explain.OUTCOMES if cause in counts]
    totals = counts[found].sum(axis=1)
    cells = {
        cause.capitalize(): [
            f"{count:,} ({count / total:.0%})" for count, total in zip(counts[cause], totals, strict=True)
        ]
        for cause in found
    }
    several_cases = schema.CASE in counts and counts[schema.CASE].nunique() > 1
    names = [row_label(row) if several_cases else candidate_label(row) for row in records(counts)]
    meanings = [f"{cause.capitalize()}: {_MEANINGS[cause]}." for cause in found if cause in _MEANINGS]
    yield caption(" ".join(["Every answer is counted, in the headline or not.", *meanings]))
    yield outputs.figures({"Candidate": names}, cells)
    if data.explained is None:
        yield caption(
            'Samples alone do not tell what the budget cut, so that counts as "not retrieved". A report on '
            "the evaluation's folder tells them apart."
        )
    if data.texts:
        yield from _questions(explained[~explained[schema.CANDIDATE].isin(data.controls)])


def _questions(explained: pd.DataFrame) -> Iterator[Output]:
    """Yield the questions that the most candidates got wrong."""
    wrong = explained.loc[explained[explain.WRONG], schema.ITEM].astype(str).value_counts(sort=False)
    if wrong.empty:
        return
    yield heading("Questions that went wrong", 3)
    if len(wrong) > _MOST_QUESTIONS:
        yield caption(f"These {_MOST_QUESTIONS} of {len(wrong):,} went wrong most often; mb.explain has all.")
    for item in wrong.nlargest(_MOST_QUESTIONS).index:
        rows = records(explained[explained[schema.ITEM].astype(str).eq(item)])
        yield heading(f"{item}: {_text(rows[0].get(explain.QUESTION))}", 4)
        gold = rows[0].get(explain.EXPECTED)  # an answer, or the ids of the evidence
        expected = _text(gold if isinstance(gold, str) else rows[0].get(explain.EVIDENCE))
        answers = [(candidate_label(row), _answer(row)) for row in rows]
        yield outputs.facts(dict.fromkeys([*[("Expected", expected)] * bool(expected), *answers]))


def _answer(row: Row) -> str:
    said = _text(row.get(explain.ANSWER)) or _text(row.get(explain.RETRIEVED))
    return f"{said} ({row[explain.CAUSE]})" if said else str(row[explain.CAUSE])


def _text(value: object) -> str:
    if isinstance(value, list | np.ndarray):
        value = " | ".join(map(str, value))
    return shortened(value, _LONGEST_TEXT) if isinstance(value, str) else ""

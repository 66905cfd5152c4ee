"""The section on why answers were wrong. It shows users' own texts only on request."""

from collections.abc import Iterator, Sequence

from ... import schema
from ...analysis import explain
from ...display.causes import CandidateCauses, by_candidate, causes_html, meanings
from ...display.question import answer_lines
from .. import outputs
from ..data import ReportData
from ..outputs import Output, caption, heading

_IN_MARKDOWN = 3  # questions of each cause, since nothing folds there


def causes(data: ReportData) -> Iterator[Output]:
    explained = data.explained
    if explained is None and data.is_evaluation:
        explained = explain.causes(data.samples)
    if explained is None or explained.empty:
        return
    # A control that cannot be chosen misses by design.
    explained = explained[~explained[schema.CANDIDATE].isin(data.references)]
    found = sorted(
        by_candidate(explained.dropna(subset=explain.CAUSE)), key=lambda one: data.rank(one.candidate)
    )
    if not any(one.misses for one in found):
        return
    yield heading("What went wrong")
    yield caption(_how_to_see_more(data))
    in_markdown = [_counts(found), *(_questions(found) if data.texts else ())]
    yield outputs.joined(in_markdown, html=causes_html(found))
    yield outputs.facts(meanings(found))


def _how_to_see_more(data: ReportData) -> str:
    if data.texts:
        return "Open a cause to see its questions, and a question to see what came back."
    if data.explained is None:
        return (
            "To read the questions and what came back, make the report from the evaluation's folder with "
            "texts=True (--texts on the command line). That also shows what the budget cut off."
        )
    return (
        "This report holds none of your texts. To read the questions and what came back, make it again with "
        "texts=True (--texts on the command line), or call mb.explain."
    )


def _counts(found: Sequence[CandidateCauses]) -> Output:
    cells = {
        cause.capitalize(): [
            f"{(count := len(one.rows.get(cause, ()))):,} ({count / one.total:.0%})" for one in found
        ]
        for cause in explain.OUTCOMES
        if any(cause in one.rows for one in found)
    }
    return outputs.figures({"Candidate": [one.name for one in found]}, cells)


def _questions(found: Sequence[CandidateCauses]) -> Iterator[Output]:
    for one in found:
        for cause, rows in one.misses.items():
            yield heading(f"{one.name}: {cause}", 3)
            for _, *fields in answer_lines(rows.head(_IN_MARKDOWN)):
                yield outputs.outline(*map(str.strip, fields or [cause]))

"""Why answers were wrong: each candidate's causes, which open to their questions and what came back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import pandas as pd

from .. import schema
from ..analysis import explain
from ..analysis.records import Row, case_label, records, text_of, without_constant_params
from .escaping import NO_MATH, html, shortened
from .labels import candidate_label
from .question import miss_html
from .styled import paragraphs

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS: Final = {
    explain.RIGHT: "#0072b2",
    explain.NOT_RETRIEVED: "#d55e00",
    explain.CUT: "#e69f00",
    explain.MISREAD: "#cc79a7",
    explain.NOT_PASSED: "#d55e00",
    explain.FAILED: "#b3261e",
    explain.UNKNOWN: "#8c510a",
    explain.UNANSWERABLE: "#737b85",
    explain.NOT_SCORED: "#b4bdc7",
}
_MEANINGS: Final = {
    explain.NOT_RETRIEVED: "some or all of the evidence did not come back",
    explain.CUT: "all of the evidence came back, but did not fit into the context",
    explain.MISREAD: "the reader had the evidence, and still answered wrongly",
    explain.NOT_PASSED: "the system did not behave as the check requires",
    explain.FAILED: "the system raised an error or timed out",
    explain.UNKNOWN: "the answer was wrong, and nothing shows whether the evidence came back",
    explain.UNANSWERABLE: "nothing in the conversation answers the question, and the reader did not say so",
    explain.NOT_SCORED: "there is no result, or nothing to score it against",
}
_NO_MISS: Final = (explain.RIGHT, explain.UNANSWERABLE, explain.NOT_SCORED)
# Limits on the questions that one page shows with their texts, which keep it to a few megabytes.
_MOST_QUESTIONS: Final = 600
_FEWEST_OF_A_CAUSE: Final = 5
_MOST_IDS: Final = 100


@dataclass(frozen=True)
class CandidateCauses:
    """One candidate's rows of `mb.explain`, by outcome."""

    name: str
    candidate: str
    rows: dict[str, pd.DataFrame]

    @property
    def total(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def misses(self) -> dict[str, pd.DataFrame]:
        return {cause: rows for cause, rows in self.rows.items() if cause not in _NO_MISS}


def by_candidate(explained: pd.DataFrame) -> list[CandidateCauses]:
    """Return the outcomes of each candidate in what `mb.explain` returned, in order of appearance."""
    explained = without_constant_params(explained.reset_index(drop=True))
    varying = [
        name for name in (schema.CASE, schema.RUN) if name in explained and explained[name].nunique() > 1
    ]
    keys = [schema.CANDIDATE, *varying, *schema.param_columns(explained)]
    found = []
    for _, rows in explained.groupby(keys, sort=False, dropna=False, observed=True):
        first, outcomes = records(rows[keys].head(1))[0], explain.outcomes(rows)
        where = (case_label({schema.CASE: first.get(schema.CASE)}), text_of(first, schema.RUN))
        name = ", ".join(filter(None, (candidate_label(first) or first[schema.CANDIDATE], *where)))
        parts = {one: part for one in explain.OUTCOMES if len(part := rows[outcomes.eq(one)])}
        found.append(CandidateCauses(name, str(first[schema.CANDIDATE]), parts))
    return found


def meanings(candidates: Sequence[CandidateCauses]) -> list[tuple[str, str]]:
    """Return each outcome that occurs, with what it means."""
    return [
        (cause.capitalize(), f"{meaning[0].upper()}{meaning[1:]}.")
        for cause, meaning in _MEANINGS.items()
        if any(cause in one.rows for one in candidates)
    ]


def causes_html(candidates: Sequence[CandidateCauses]) -> str:
    """Return a bar and the counts for each candidate. A count of misses opens, with no script."""
    each = max(_MOST_QUESTIONS // (sum(len(one.misses) for one in candidates) or 1), _FEWEST_OF_A_CAUSE)
    blocks = (
        f'<div class="candidate" style="margin:0 0 16px"><b>{html(one.name)}</b>{_bar(one)}'
        f'<div style="display:flex;flex-wrap:wrap;gap:4px 18px;font-size:14px">{"".join(_counts(one, each))}'
        "</div></div>"
        for one in candidates
    )
    return f'<div class="memobench-causes {NO_MATH}">{"".join(blocks)}</div>'


def _bar(candidate: CandidateCauses) -> str:
    parts = "".join(
        f'<span style="flex:{len(rows)};background:{_COLOURS[cause]}"></span>'
        for cause, rows in candidate.rows.items()
    )
    return f'<div aria-hidden="true" style="display:flex;gap:1px;height:8px;margin:3px 0 5px">{parts}</div>'


def _counts(candidate: CandidateCauses, most: int) -> Iterator[str]:
    for cause, rows in candidate.rows.items():
        key = f'<span aria-hidden="true" style="color:{_COLOURS[cause]}">■</span>'
        count = f"{key} {len(rows):,} {cause}"
        if cause in _NO_MISS:
            yield f"<span>{count}</span>"
        else:
            yield f'<details class="cause"><summary>{count}</summary>{_questions(rows, most)}</details>'


def _questions(rows: pd.DataFrame, most: int) -> str:
    has_texts = explain.QUESTION in rows
    shown = records(rows.head(most if has_texts else _MOST_IDS))
    with_repeat = schema.PROCESS in rows and bool(rows[schema.PROCESS].gt(0).any())
    more = [f"{len(rows) - len(shown):,} more are not shown; mb.explain has them all."] * (
        len(rows) > len(shown)
    )
    if not has_texts:
        ids = ", ".join(dict.fromkeys(text_of(row, schema.ITEM) for row in shown))
        return paragraphs([f"The ids of these questions: {ids}", *more], small=True)
    entries = (
        f'<details class="question"><summary>{html(_title(row, with_repeat=with_repeat))}</summary>'
        f"{miss_html(row)}</details>"
        for row in shown
    )
    return "".join(entries) + paragraphs(more, small=True)


def _title(row: Row, *, with_repeat: bool) -> str:
    question = shortened(text_of(row, explain.QUESTION) or text_of(row, schema.ITEM), 300)
    return question + (f" (repeat {row[schema.PROCESS] + 1})" if with_repeat else "")

"""One question as a reader looks at it: what was expected, and what each candidate returned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten

import numpy as np
import pandas as pd

from .. import metrics, schema
from ..analysis import explain
from ..analysis.records import Row, as_float, case_label, records, text_of
from ..columns import BETTER, INCONCLUSIVE, WORSE
from . import names, units
from .escaping import NO_MATH, html, plain
from .styled import badge, paragraphs

_MEMORIES_SHOWN = 10
_MOST_FOLDED = 40  # the memories that are a click away, on a page of many questions
_LONGEST_TEXT = 1000
_TEXTS_PRINTED = 3
_LONGEST_PRINTED = 160
_TONES = {explain.RIGHT: BETTER, explain.UNANSWERABLE: INCONCLUSIVE, explain.NOT_SCORED: INCONCLUSIVE}
_BLOCK = "border-top:1px solid rgba(128,128,128,.35);margin-top:10px;padding-top:8px"
_LIST = "margin:2px 0 6px;padding-left:28px;font-size:13px;line-height:1.45;overflow-wrap:anywhere"
_LINE = "margin:4px 0;font-size:14px;overflow-wrap:anywhere"


@dataclass(frozen=True, eq=False, repr=False)
class QuestionView:
    """The rows of `mb.explain` for one question. Shows as HTML in a notebook, and prints as text."""

    rows: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(line for lines in answer_lines(self.rows) for line in lines)

    def to_html(self) -> str:
        rows = records(self.rows)
        parts = [f'<div style="font-weight:600">{paragraphs([text_of(rows[0], explain.QUESTION)])}</div>']
        parts.append(_asked(rows[0]))
        for row, outcome in zip(rows, explain.outcomes(self.rows), strict=True):
            head = f"<b>{html(self._label(row))}</b> {badge(outcome, _TONES.get(outcome, WORSE))}"
            parts.append(
                f'<div style="{_BLOCK}"><div style="font-size:14px">{head}</div>{_answered(row, None)}</div>'
            )
        return f'<div class="memobench-question {NO_MATH}">{"".join(parts)}</div>'

    _repr_html_ = to_html

    def _label(self, row: Row) -> str:
        varying = [name for name in (schema.CASE, schema.RUN, schema.PROCESS) if name in self.rows]
        varying = [name for name in varying if self.rows[name].nunique() > 1]
        case = case_label({name: row[name] for name in (*varying, *schema.param_columns(self.rows))})
        repeat = f"repeat {row[schema.PROCESS] + 1}" if schema.PROCESS in varying else ""
        run = row[schema.RUN] if schema.RUN in varying else ""
        return ", ".join(filter(None, (f"{row[schema.CANDIDATE]} {case.strip()}".strip(), run, repeat)))


def miss_html(row: Row) -> str:
    """Return all that one row of `mb.explain` says, but for the question itself."""
    return f'<div class="memobench-question">{_asked(row)}{_answered(row, _MOST_FOLDED)}</div>'


def answer_lines(explained: pd.DataFrame) -> Iterator[list[str]]:
    """Yield a few lines of text for each row."""
    for row, outcome in zip(records(explained), explain.outcomes(explained), strict=True):
        who = ", ".join(filter(None, (row[schema.ITEM], row[schema.CANDIDATE], case_label(row).strip())))
        fields = [
            f"  {name}: {_shortened(name, text)}"
            for name in (
                explain.QUESTION,
                explain.EXPECTED,
                explain.ANSWER,
                schema.ERROR_MESSAGE,
                explain.EVIDENCE,
                explain.RETRIEVED,
            )
            for text in _texts(row, name)[:_TEXTS_PRINTED]
        ]
        steps = [f"  {line}" for line in text_of(row, explain.STEPS).splitlines()]
        yield [*map(plain, (f"{who}: {outcome}", *(steps or [*fields, *_ranks(row)])))]


def _shortened(column: str, text: str) -> str:
    longest = _LONGEST_TEXT if column == schema.ERROR_MESSAGE else _LONGEST_PRINTED
    return shorten(text, longest, placeholder=" …")


def _ranks(row: Row) -> Iterator[str]:
    """Yield where the evidence stood, which the few memories that are printed may not show."""
    count, in_budget = len(_texts(row, explain.RETRIEVED)), as_float(row.get(explain.IN_BUDGET))
    if count > _TEXTS_PRINTED and not pd.isna(in_budget):
        ranks = [str(at + 1) for at, found in enumerate(row.get(explain.IS_EVIDENCE, ())) if found]
        part = "some " * (row.get(explain.CAUSE) == explain.NOT_RETRIEVED)
        evidence = f"; {part}evidence at rank {', '.join(ranks)}" * bool(ranks)
        yield f"  in all: {count:,} retrieved, of which {in_budget:,.0f} fit the budget{evidence}"


def _texts(row: Row, column: str) -> list[str]:
    """Return a cell as a list of texts. Parquet gives a list back as an array."""
    if isinstance(cell := row.get(column), list | tuple | np.ndarray):
        return [*map(str, cell)]
    return [*filter(None, [text_of(row, column)])]


def _line(title: str, text: str = "") -> str:
    return f'<p style="{_LINE}"><b>{title}:</b> {html(_cut(text))}</p>'


def _asked(row: Row) -> str:
    about = ", ".join(filter(None, (text_of(row, schema.ITEM), text_of(row, schema.CATEGORY))))
    expected, evidence = ", ".join(_texts(row, explain.EXPECTED)), _texts(row, explain.EVIDENCE)
    return (
        paragraphs([about], small=True)
        + _line("Expected", expected) * bool(expected)
        + (_line("Evidence") + _numbered(evidence, [])) * bool(evidence)
    )


def _answered(row: Row, most_folded: int | None) -> str:
    scores = [
        f"{names.score_name(name)} {units.format_value(name, value)}"
        for name, value in row.items()
        if name not in (*schema.RESERVED, explain.IN_BUDGET) and not name.startswith(schema.PARAM_PREFIX)
        if isinstance(value, float) and not pd.isna(value) and metrics.is_score(name)
    ]
    fields = {"Answer": text_of(row, explain.ANSWER), "Error": text_of(row, schema.ERROR_MESSAGE)}
    lines = "".join(
        _line(title, text) for title, text in {**fields, "Scores": ", ".join(scores)}.items() if text
    )
    if steps := text_of(row, explain.STEPS):  # which end with what came back
        text = "\n".join(map(html, steps.splitlines()))
        return f'{lines}<pre style="white-space:pre-wrap;overflow-wrap:anywhere">{text}</pre>'
    if not (memories := _texts(row, explain.RETRIEVED)):
        is_pending = explain.IN_BUDGET in row and pd.isna(row[explain.IN_BUDGET]) and not lines
        return lines + _line("What came back", "it has not been asked yet" if is_pending else "nothing")
    is_evidence, in_budget = [*row.get(explain.IS_EVIDENCE, ())], as_float(row.get(explain.IN_BUDGET))
    marks = [
        ["evidence"] * any(is_evidence[place : place + 1]) + ["past the budget"] * (place >= in_budget)
        for place in range(len(memories))
    ]
    return lines + _line("What came back") + _numbered(memories, marks, most_folded)


def _numbered(
    texts: Sequence[str], marks: Sequence[Sequence[str]], most_folded: int | None = _MOST_FOLDED
) -> str:
    """Return the first texts as a numbered list, with any later one that is evidence. The rest are folded."""

    def listed(places: Sequence[int]) -> str:
        entries = (
            f'<li value="{at + 1}">{html(_cut(texts[at]))}'
            + (f" <b>({', '.join(marks[at])})</b>" if marks and marks[at] else "")
            + "</li>"
            for at in places
        )
        return f'<ol style="{_LIST}">{"".join(entries)}</ol>'

    shown = [at for at in range(len(texts)) if at < _MEMORIES_SHOWN or (marks and "evidence" in marks[at])]
    if not (rest := sorted({*range(len(texts))}.difference(shown))):
        return listed(shown)
    left_out = len(rest) - len(rest[:most_folded])
    beyond = [f"{left_out:,} more are not shown."] * bool(left_out)
    folded = listed(rest[:most_folded]) + paragraphs(beyond, small=True)
    summary = f'<summary style="font-size:13px">{len(rest):,} more</summary>'
    return f"{listed(shown)}<details>{summary}{folded}</details>"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

"""One question as a reader looks at it: what was expected, and what each candidate returned."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten

import pandas as pd

from .. import metrics, schema
from ..analysis import explain as names
from ..analysis.explain import ANSWER, CAUSE, EVIDENCE, EXPECTED, QUESTION, RETRIEVED
from ..analysis.records import Row, as_float, case_label, records, text_of
from ..columns import BETTER, INCONCLUSIVE, WORSE
from . import units
from .escaping import NO_MATH, html, plain
from .styled import badge, paragraphs

_TEXTS_SHOWN = 3
_LONGEST_TEXT = 160
_MEMORIES_SHOWN = 10
_LONGEST_TEXT = 400
_TONES = {names.RIGHT: BETTER, names.UNKNOWN: INCONCLUSIVE}
_BLOCK = "border-top:1px solid rgba(128,128,128,.35);margin-top:10px;padding-top:8px"
_LIST = "margin:2px 0 6px;padding-left:28px;font-size:13px;line-height:1.45;overflow-wrap:anywhere"


@dataclass(frozen=True, eq=False, repr=False)
class QuestionView:
    """The rows of `mb.explain` for one question. Shows as HTML in a notebook, and prints as text."""

    rows: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(line for lines in answer_lines(self.rows) for line in lines)

    def to_html(self) -> str:
        rows = records(self.rows)
        first = rows[0]
        expected = first[names.EXPECTED]
        expected = ", ".join(expected) if isinstance(expected, list) else text_of(first, names.EXPECTED)
        about = ", ".join(filter(None, (first[schema.ITEM], text_of(first, schema.CATEGORY))))
        parts = [
            f'<div style="font-weight:600">{paragraphs([text_of(first, names.QUESTION)])}</div>',
            paragraphs([about], small=True),
            paragraphs(
                [f"Expected: {expected}"] * bool(expected) + ["Evidence:"] * bool(first[names.EVIDENCE])
            ),
            _texts(first[names.EVIDENCE]),
            *(_answer(row, self._label(row)) for row in rows),
        ]
        return f'<div class="memobench-question {NO_MATH}">{"".join(parts)}</div>'

    _repr_html_ = to_html

    def _label(self, row: Row) -> str:
        varying = [name for name in (schema.CASE, schema.RUN, schema.PROCESS) if name in self.rows]
        varying = [name for name in varying if self.rows[name].nunique() > 1]
        case = case_label({name: row[name] for name in (*varying, *schema.param_columns(self.rows))})
        repeat = f"repeat {row[schema.PROCESS] + 1}" if schema.PROCESS in varying else ""
        run = row[schema.RUN] if schema.RUN in varying else ""
        return ", ".join(filter(None, (row[schema.CANDIDATE], case.strip(), run, repeat)))


def _answer(row: Row, label: str) -> str:
    cause = badge(row[names.CAUSE], _TONES.get(row[names.CAUSE], WORSE))
    numbers = {name: value for name, value in row.items() if isinstance(value, float) and not pd.isna(value)}
    scores = [
        f"{name} {units.format_number(value, 2)}"
        for name, value in numbers.items()
        if name not in (*schema.RESERVED, names.IN_BUDGET) and metrics.is_score(name)
        if not name.startswith(schema.PARAM_PREFIX)
    ]
    lines = [
        f"{title}: {text}"
        for title, column in (("Answer", names.ANSWER), ("Error", schema.ERROR_MESSAGE))
        if (text := text_of(row, column))
    ]
    seen = as_float(row.get(names.IN_BUDGET))
    body = paragraphs(lines or ["Nothing was retrieved."] * (not row[names.RETRIEVED]))
    body += _texts(row[names.RETRIEVED], row[names.IS_EVIDENCE], math.inf if math.isnan(seen) else seen)
    return (
        f'<div style="{_BLOCK}"><div style="font-size:14px"><b>{html(label)}</b> {cause} '
        f'<span style="opacity:.75;font-size:12px">{html(", ".join(scores))}</span></div>{body}</div>'
    )


def _texts(texts: Sequence[str], evidence: Sequence[bool] = (), in_budget: float = math.inf) -> str:
    """Return the first texts as a numbered list, and any later one that is evidence."""
    entries = []
    for place, text in enumerate(texts):
        marks = ["evidence"] * any(evidence[place : place + 1])
        if marks or place < _MEMORIES_SHOWN:
            marks += ["past the budget"] * (place >= in_budget)
            shown = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
            mark = f" <b>({', '.join(marks)})</b>" if marks else ""
            entries.append(f'<li value="{place + 1}">{html(shown)}{mark}</li>')
    more = [f"{len(texts) - len(entries):,} more are not shown."] * (len(texts) > len(entries))
    return f'<ol style="{_LIST}">{"".join(entries)}</ol>' * bool(entries) + paragraphs(more, small=True)


def answer_lines(explained: pd.DataFrame) -> Iterator[list[str]]:
    """Yield a few lines for each row."""
    for row in records(explained):
        who = ", ".join(filter(None, (row[schema.ITEM], row[schema.CANDIDATE], case_label(row))))
        yield [plain(line) for line in (f"{who}: {row[CAUSE]}", *_fields(row))]


def _fields(row: Row) -> Iterator[str]:
    if steps := text_of(row, names.STEPS):
        yield from (f"  {line}" for line in steps.splitlines())
        return
    for name in (QUESTION, EXPECTED, ANSWER, schema.ERROR_MESSAGE, EVIDENCE, RETRIEVED):
        texts = row[name][:_TEXTS_SHOWN] if isinstance(row[name], list) else [text_of(row, name)]
        for text in filter(None, texts):
            yield f"  {name}: {shorten(text, _LONGEST_TEXT, placeholder=' …')}"

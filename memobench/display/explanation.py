"""What `mb.explain` returns: the names of its columns and causes, and its rows for a reader."""

from collections.abc import Iterator
from textwrap import shorten

import pandas as pd

from .. import schema
from ..analysis.explain import ANSWER, CAUSE, EVIDENCE, EXPECTED, QUESTION, RETRIEVED
from ..analysis.records import Row, case_label, records, text_of
from .escaping import plain

_TEXTS_SHOWN = 3
_LONGEST_TEXT = 160


def answer_lines(explained: pd.DataFrame) -> Iterator[list[str]]:
    """Yield a few lines for each row."""
    for row in records(explained):
        who = ", ".join(filter(None, (row[schema.ITEM], row[schema.CANDIDATE], case_label(row))))
        yield [plain(line) for line in (f"{who}: {row[CAUSE]}", *_fields(row))]


def _fields(row: Row) -> Iterator[str]:
    for name in (QUESTION, EXPECTED, ANSWER, schema.ERROR_MESSAGE, EVIDENCE, RETRIEVED):
        texts = row[name][:_TEXTS_SHOWN] if isinstance(row[name], list) else [text_of(row, name)]
        for text in filter(None, texts):
            yield f"  {name}: {shorten(text, _LONGEST_TEXT, placeholder=' …')}"

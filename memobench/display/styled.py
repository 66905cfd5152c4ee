"""Tables for people, as HTML that suits a light or a dark page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from ..columns import BETTER, INCONCLUSIVE, SAME, WORSE
from .escaping import NO_MATH, html
from .grid import Column, Layout
from .layout import lay_out
from .tables import markdown_table, text_table

# Blue against vermilion, which colour-blind readers can tell apart; white text is legible on each.
VERDICT_COLOURS = {BETTER: "#0067a3", WORSE: "#b84a00", SAME: "#56606b", INCONCLUSIVE: "#737b85"}

# The styles are inline because notebooks strip <style> from outputs that are not trusted.
_TABLE = "border-collapse:collapse;margin:0 0 12px;table-layout:auto;font-size:13px;color:inherit"
_CELL = "padding:4px 10px;border-bottom:1px solid rgba(128,128,128,.25);line-height:1.4"
_WHOLE = "white-space:nowrap"
_NUMBER = "text-align:right;font-variant-numeric:tabular-nums"
_SHORT = 20  # characters
_BADGE = "padding:1px 8px;border-radius:9px;white-space:nowrap"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A frame that shows as HTML in a notebook, and prints as aligned text."""

    frame: pd.DataFrame
    when_empty: str = "There are no rows to show."

    def __repr__(self) -> str:
        return self.when_empty if self.frame.empty else text_table(self.frame)

    def to_markdown(self) -> str:
        return self.when_empty if self.frame.empty else markdown_table(self.frame)

    def to_html(self) -> str:
        if self.frame.empty:
            return paragraphs([self.when_empty])
        return layout_html(lay_out(self.frame))

    _repr_html_ = to_html


def layout_html(layout: Layout) -> str:
    lead = f'<div style="font-weight:600">{paragraphs(layout.lead[:1])}</div>{paragraphs(layout.lead[1:])}'
    grids = lead * bool(layout.lead) + "".join(map(_grid, layout.grids))
    return f'<div class="memobench-table {NO_MATH}">{grids}{paragraphs(layout.notes, small=True)}</div>'


def paragraphs(lines: Iterable[str], *, small: bool = False) -> str:
    """Return each line as an HTML paragraph of plain text."""
    size = "font-size:12px;opacity:.85;margin:2px 0" if small else "font-size:14px;margin:4px 0"
    style = f"{size};line-height:1.45;text-align:left;overflow-wrap:anywhere"
    return "".join(f'<p class="{NO_MATH}" style="{style}">{html(line)}</p>' for line in lines)


def _grid(grid: Sequence[Column]) -> str:
    styles = [f"{_CELL};{_alignment(column)}" for column in grid]
    head = "".join(
        f'<th scope="col" style="{style}">{html(column.heading)}</th>'
        for column, style in zip(grid, styles, strict=True)
    )
    cells = [
        [f'<td style="{style}">{_cell(column, cell)}</td>' for cell in column.cells]
        for column, style in zip(grid, styles, strict=True)
    ]
    body = "".join(f'<tr style="background:none">{"".join(row)}</tr>' for row in zip(*cells, strict=True))
    return (
        f'<div style="overflow-x:auto"><table style="{_TABLE}">'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _alignment(column: Column) -> str:
    """Only long names wrap, and anywhere, so that they push no verdict out of sight."""
    if column.numeric:
        return _NUMBER
    wrapping = "overflow-wrap:anywhere;min-width:16ch" if column.width > _SHORT else "white-space:nowrap"
    return f"text-align:left;{wrapping}"


def badge(text: str, verdict: str) -> str:
    """Return a word on its verdict's colour, which is legible on any page."""
    colour = VERDICT_COLOURS[verdict]
    look = f"border:1px solid {colour}" if verdict == INCONCLUSIVE else f"background:{colour};color:#fff"
    return f'<span style="{_BADGE};{look}">{html(text)}</span>'


def _cell(column: Column, text: str) -> str:
    if text in column.badges:
        return badge(text, column.badges[text])
    value, bracket, interval = text.partition(" (")
    if not column.numeric or not text:
        return html(text)
    # A figure and its interval each stay whole, and part only where the table would not fit otherwise.
    whole = f'<span style="{_WHOLE}">{html(value)}</span>'
    return whole + f' <span style="{_WHOLE};opacity:.75">({html(interval)}</span>' * bool(bracket)

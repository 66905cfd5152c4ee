"""Tables for people, as text for a terminal and as Markdown."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from tabulate import tabulate

from . import escaping
from .grid import WIDTH, Column, Layout
from .layout import lay_out

_NARROWEST_NAME = 8
_LONGEST_UNBROKEN = 32


def text_table(frame: pd.DataFrame) -> str:
    """Return a summary, a comparison, gate failures or any other frame as aligned text.

    >>> print(text_table(pd.DataFrame({"case": ["get"], "count": [200], "median_ms": [0.10432]})))
    Case  Calls  Median
    ----  -----  ------
    get     200  104 µs
    """
    return layout_text(lay_out(frame))


def layout_text(layout: Layout) -> str:
    lead = "\n".join(textwrap.fill(line, WIDTH) for line in layout.lead)
    notes = "\n".join(textwrap.fill(note, WIDTH, subsequent_indent="    ") for note in layout.notes)
    return "\n\n".join(filter(None, [lead, *map(_text_grid, layout.grids), notes]))


def markdown_table(frame: pd.DataFrame) -> str:
    """Return the table of `text_table` as Markdown, with all text escaped."""
    return layout_markdown(lay_out(frame))


def layout_markdown(layout: Layout) -> str:
    lead = [
        *(f"**{escaping.markdown(line)}**" for line in layout.lead[:1]),
        *map(escaping.markdown, layout.lead[1:]),
    ]
    return "\n\n".join([*lead, *map(_markdown_grid, layout.grids), *map(escaping.markdown, layout.notes)])


def _text_grid(grid: Sequence[Column]) -> str:
    widths = [column.width for column in grid]
    # Columns give way by wrapping: names before figures, and the widest first.
    narrowest = [*map(_narrowest, grid)]
    for _ in range(sum(widths) + 2 * (len(grid) - 1) - WIDTH):
        roomy = (at for at in range(len(grid)) if widths[at] > narrowest[at])
        widest = max(roomy, key=lambda at: (not grid[at].numeric, widths[at]), default=None)
        if widest is None:
            break
        widths[widest] -= 1
    cells = [
        [column.heading, "-" * width, *(textwrap.fill(cell, width) for cell in column.cells)]
        for column, width in zip(grid, widths, strict=True)
    ]
    # The headings go in as rows, since tabulate pads real ones by two more columns each.
    return tabulate(
        zip(*cells, strict=True),
        tablefmt="plain",
        disable_numparse=True,
        colalign=["right" if column.numeric else "left" for column in grid],
    )


def _narrowest(column: Column) -> int:
    """Return the width at which no word of a usual length is broken, so that names can be searched for."""
    if column.numeric:  # a figure wraps only before its interval
        return max(len(part) + 1 for cell in (column.heading, *column.cells) for part in cell.split(" ("))
    longest_word = max((len(word) for cell in column.cells for word in cell.split()), default=0)
    return max(min(longest_word, _LONGEST_UNBROKEN), _NARROWEST_NAME)


def _markdown_grid(grid: Sequence[Column]) -> str:
    cells = [
        [escaping.markdown(column.heading), "---:" if column.numeric else "---"]
        + [escaping.markdown(cell) for cell in column.cells]
        for column in grid
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*cells, strict=True))

"""A table for people, before it is written as text, Markdown or HTML."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

WIDTH = 100  # of a table in a terminal


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    numeric: bool = False
    badges: Mapping[str, str] = field(default_factory=dict)  # a cell's text, and the verdict that colours it

    @property
    def width(self) -> int:
        return max(map(len, [self.heading, *self.cells]))


@dataclass(frozen=True)
class Layout:
    """One or more grids, and the lines around them. Nothing in it is escaped yet."""

    grids: Sequence[Sequence[Column]]
    notes: Sequence[str] = ()  # below the grids
    lead: Sequence[str] = ()  # above the grids; the first is the answer, and is shown in bold


def side_by_side(keys: list[Column], figures: list[Column], width: int = WIDTH) -> list[list[Column]]:
    """Return the fewest grids of about equal size in which the figures fit beside their keys."""
    room = width - sum(min(column.width, 24) + 2 for column in keys)
    parts: list[list[Column]] = []
    for count in range(1, len(figures) + 1):
        each = math.ceil(len(figures) / count)
        parts = [figures[start : start + each] for start in range(0, len(figures), each)]
        if all(sum(column.width + 2 for column in part) - 2 <= room for part in parts):
            break
    return [[*keys, *part] for part in parts]

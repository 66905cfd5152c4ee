"""What every chart shares: panels, titles, row labels, the legend and the footnote."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ..display.escaping import shortened_apart
from ..errors import MemobenchError, MemobenchWarning
from .colours import ALARM, GRID, INK, MUTED, SeriesStyle, darken, is_dark, series_styles
from .figures import ChartAxes, add_fallbacks, chart_style, new_figure
from .series import Panels, Series
from .stamp import footnote

MOST_PANELS = 18
MOST_SERIES = 96
_FOOTNOTE_POINTS = 7


@dataclass
class Canvas:
    panels: list[tuple[Axes, list[Series]]]
    styles: Mapping[str, SeriesStyle]
    legend: dict[str, Artist] = field(default_factory=dict)

    @property
    def ax(self) -> Axes:
        return self.panels[0][0]

    def colour(self, series: Series) -> str:
        return self.styles[series.candidate].colour

    def line(self, ax: Axes, series: Series, x: Any, y: Any, *, points: bool = False, **style: Any) -> Artist:
        """Draw a series in its candidate's style, and enter it in the legend."""
        look = self.styles[series.candidate]
        marker = {"marker": look.marker, "markersize": 5} if points or len(x) == 1 else {}
        style = {"color": look.colour, "linestyle": series.dashes, "label": series.label, **marker, **style}
        (drawn,) = ax.plot(x, y, **style)
        if series.label:
            self.legend.setdefault(series.label, drawn)
        return drawn


@contextmanager
def chart(
    frame: pd.DataFrame,
    ax: Axes | None,
    panels: Panels,
    *,
    xlabel: str = "",
    ylabel: str = "",
    key: str = "",
    row_height: float | None = None,
    columns: int | None = None,
    height: float | None = None,
) -> Iterator[Canvas]:
    """Yield axes for each panel, then finish the figure. With `row_height`, each series is a labelled row.

    Several panels share the place of the user's `ax`, which becomes the first.
    """
    if ax is not None and not isinstance(ax, Axes):
        raise MemobenchError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    panels, left_out = _within_limits(panels)
    columns = columns or (1 if row_height or len(panels) == 1 else 2 if len(panels) <= 4 else 3)
    if row_height:
        heights = [row_height * (len(members) + 0.3) for members in panels.values()]
    else:
        heights = [height or (2.9 if len(panels) == 1 else 2.1)] * math.ceil(len(panels) / columns)
    size = (8.0 if columns == 1 else 7.0 + 1.5 * columns, sum(heights) + 0.65 * len(heights) + 0.7)
    figure = new_figure(*size) if ax is None else None
    with chart_style():
        axes = _place(figure or ax, len(panels), columns, heights)
        styles = series_styles(frame, (series.candidate for members in panels.values() for series in members))
        canvas = Canvas(list(zip(axes, panels.values(), strict=True)), styles)
        titles = wrapped(list(panels), 60 if columns == 1 else 34)
        for position, (panel, members) in enumerate(canvas.panels):
            _style_panel(panel, titles[position])
            panel.set_xlabel(xlabel if position >= len(axes) - columns else "", color=MUTED, fontsize=9)
            panel.set_ylabel(ylabel if position % columns == 0 else "", color=MUTED, fontsize=9)
            if row_height:
                label_rows(panel, members)
        yield canvas
        notes = [note for note in (key, left_out, footnote(frame)) if note]
        if figure is None:
            _finish_inside(canvas, axes[(len(axes) - 1) // columns * columns], notes)
        else:
            _finish(canvas, figure, notes)


def wrapped(names: Sequence[str], width: int) -> list[str]:
    """Return each name on at most two lines. Names that differ still do."""
    found = []
    for name in shortened_apart(names, 2 * width - 4):
        lines = textwrap.wrap(name, width)
        found.append("\n".join(lines if len(lines) <= 2 else [name[:width], name[width:]]))
    return found


def label_rows(ax: Axes, members: Sequence[Series]) -> None:
    labels = wrapped([series.label for series in members], 28)
    ax.set_yticks(range(len(members)), labels, parse_math=False)
    ax.set_ylim(len(members) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)


def beside(ax: Axes, row: float, text: str, colour: str = INK, **style: Any) -> None:
    """Write a row's value in the margin to its right."""
    place: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    ax.annotate(text, (1, row), (8, 0), va="center", fontsize=8.5, color=colour, **place, **style)


def corner_note(ax: Axes, lines: Sequence[str]) -> None:
    """Say in a panel's corner what it cannot draw."""
    if lines:
        text = "\n".join([*lines[:4], *([f"and {len(lines) - 4} more"] if len(lines) > 4 else [])])
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        place: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "bottom", "in_layout": False}
        ax.text(0.99, 0.03, text, color=ALARM, fontsize=8, bbox=box, **place)


def tag(ax: Axes, text: str, point: tuple[float, float], offset: tuple[float, float], **style: Any) -> None:
    """Write small text `offset` points away from a point, without making the layout give way to it."""
    style = {"fontsize": 7.5, "color": MUTED, "va": "center", "in_layout": False, **style}
    ax.annotate(text, point, offset, textcoords="offset points", **style)


def own_legend(canvas: Canvas, ax: Axes) -> None:
    """Give a panel the legend so far, for entries that hold figures of that panel alone."""
    if canvas.legend:
        beside_it: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        place = beside_it if isinstance(ax, ChartAxes) else {"loc": "best"}
        ax.legend(list(canvas.legend.values()), list(canvas.legend), fontsize=8, **place)
    canvas.legend.clear()


def _within_limits(panels: Panels) -> tuple[Panels, str]:
    kept: Panels = {}
    room = MOST_SERIES
    for title, members in islice(panels.items(), MOST_PANELS):
        if len(members) > room and kept:
            break
        kept[title] = members[:room]
        room -= len(kept[title])
    shown, total = MOST_SERIES - room, sum(map(len, panels.values()))
    if shown == total:
        return kept, ""
    note = f"Only the first {shown} of {total} series are drawn; select fewer cases, parameters or runs."
    warnings.warn(note, MemobenchWarning, stacklevel=5)
    return kept, note


def _place(where: Figure | Axes | None, count: int, columns: int, heights: Sequence[float]) -> list[Axes]:
    if isinstance(where, Figure):
        grid = where.add_gridspec(len(heights), columns, height_ratios=heights)
        return [where.add_subplot(grid[position], axes_class=ChartAxes) for position in range(count)]
    assert where is not None
    if count == 1:
        return [where]
    if (place := where.get_subplotspec()) is None:
        raise MemobenchError(
            f"the chart has {count} panels; pass an ax from plt.subplots, or select one case"
        )
    gaps = {} if where.figure.figure.get_constrained_layout() else {"hspace": 0.7, "wspace": 0.35}
    cells = place.subgridspec(len(heights), columns, height_ratios=heights, **gaps)
    where.set_subplotspec(cells[0])
    return [where, *(where.figure.add_subplot(cells[position]) for position in range(1, count))]


def _style_panel(ax: Axes, title: str) -> None:
    ax.set_title(title, fontsize=10.5, fontweight="bold", color=INK, x=0, ha="left", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(color=MUTED, labelcolor=MUTED, labelsize=8.5, length=3)
    ax.grid(True, color=GRID, linewidth=0.8)
    ax.set_axisbelow(True)
    for label in (ax.xaxis.label, ax.yaxis.label):
        label.set_parse_math(False)


def _entries(canvas: Canvas) -> tuple[list[Artist], list[str]]:
    return list(canvas.legend.values()), wrapped(list(canvas.legend), 26)


def _filled(notes: Sequence[str], inches: float) -> str:
    return "\n".join(textwrap.fill(note, max(int(inches * 17.5), 30)) for note in notes)


def _finish(canvas: Canvas, figure: Figure, notes: Sequence[str]) -> None:
    width, height = figure.get_size_inches()
    handles, labels = _entries(canvas)
    if labels:
        per_column = math.ceil(len(labels) / math.ceil(len(labels) / 24))
        needed = sum(0.06 + 0.14 * len(label.split("\n")) for label in labels[:per_column]) + 0.8
        across = math.ceil(len(labels) / per_column)
        figure.set_size_inches(width + 0.06 * min(max(map(len, labels)), 26) * across, max(height, needed))
        figure.legend(handles, labels, loc="outside right upper", ncols=across, borderaxespad=1.2)
    if notes:
        figure.supxlabel(_filled(notes, width), x=0.01, ha="left", fontsize=_FOOTNOTE_POINTS, color=MUTED)
    add_fallbacks(figure)
    fix_layout(figure)


def fix_layout(figure: Figure) -> None:
    """Make room for all labels, and then keep the panels where they are."""
    figure.set_layout_engine("constrained", h_pad=0.07, w_pad=0.07)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    # The solver's last digits vary from one run to the next, and would reach the SVG.
    figure.set_layout_engine(None)
    for panel in figure.axes:
        panel.set_position(Bbox(np.round(panel.get_position().get_points(), 4)))
        panel.set_in_layout(True)


def _finish_inside(canvas: Canvas, last: Axes, notes: Sequence[str]) -> None:
    if canvas.legend and canvas.ax.get_legend() is None:
        canvas.ax.legend(*_entries(canvas), loc="best", fontsize=8)
    text = _filled(notes, last.bbox.width / last.figure.dpi)
    place: dict[str, Any] = {"xycoords": ("axes fraction", last.xaxis.label), "textcoords": "offset points"}
    last.annotate(text, (0, 0), (0, -6), va="top", fontsize=_FOOTNOTE_POINTS, color=MUTED, **place)
    panels = [panel for panel, _ in canvas.panels]
    for panel in panels:
        panel.set_facecolor(canvas.ax.get_facecolor())
        add_fallbacks(panel)
    if is_dark(canvas.ax):
        darken(panels)

"""Laying a finished chart out again for a phone, where shrinking it would leave its text unreadable."""

import textwrap
import warnings

import numpy as np
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ..plots.figures import render, styled

_INCHES = 4.7
_FOOTNOTE_CHARACTERS = 84
_ROOMY = 0.25  # a panel left with less of the width than this has been squeezed out by its labels


def for_a_phone(figure: Figure) -> bytes | None:
    """Rearrange one of our figures into a narrow column, and return its SVG, or None if it does not fit."""
    grid = figure.axes[0].get_gridspec()
    if grid is None:
        return None
    height = float(figure.get_size_inches()[1])
    with styled(), warnings.catch_warnings(action="ignore"):
        if grid.ncols > 1:
            column = figure.add_gridspec(len(figure.axes), 1)
            for position, panel in enumerate(figure.axes):
                panel.set_subplotspec(column[position])
            height = 2.1 * len(figure.axes) + 0.6
        for label in (text for panel in figure.axes for text in panel.texts):
            label.set_in_layout(True)  # the room that was left for it has shrunk
        height += _move_legend_up(figure) + _wrap_footnote(figure)
        figure.set_size_inches(_INCHES, height)
        figure.set_layout_engine("constrained", h_pad=0.07, w_pad=0.03)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for panel in figure.axes:
            # The solver's last digits vary from one run to the next.
            panel.set_position(Bbox(np.round(panel.get_position().get_points(), 4)))
    fits = all(panel.get_position().width > _ROOMY for panel in figure.axes)
    return render(figure) if fits else None


def _move_legend_up(figure: Figure) -> float:
    """Return the height that the legend needs above the panels, in inches."""
    if not figure.legends:
        return 0
    legend = figure.legends.pop()
    labels = [text.get_text() for text in legend.get_texts()]
    handles = [handle for handle in legend.legend_handles if handle is not None]
    across = 3 if max(map(len, labels)) < 14 else 2
    figure.legend(handles, labels, loc="outside upper left", ncols=across)
    return 0.1 + 0.17 * sum(label.count("\n") + 1 for label in labels[::across])


def _wrap_footnote(figure: Figure) -> float:
    """Return the height that the footnote's further lines need, in inches."""
    added = 0
    for note in figure.texts:
        lines = note.get_text().splitlines()
        wrapped = [part for line in lines for part in textwrap.wrap(line, _FOOTNOTE_CHARACTERS)]
        note.set_text("\n".join(wrapped))
        added += len(wrapped) - len(lines)
    return 0.12 * added

"""Laying a finished chart out again for a phone, where shrinking it would leave its text unreadable."""

import textwrap
import warnings

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from ..plot.canvas import fix_layout
from ..plot.figures import add_fallbacks, chart_style, render

_WIDTHS = (4.4, 4.9, 5.6)  # inches; the wider ones are for long labels
_MARGIN = 0.1  # inches
_LINE = 0.16  # inches, of a line of text
_ROW_LABEL_CHARACTERS = 16
_LEAST_PANEL = 0.24  # a panel left with less of the width than this has been squeezed out by its labels


def mobile_svg(figure: Figure) -> bytes | None:
    """Rearrange one of our figures into a narrow column, and return its SVG, or None if it does not fit."""
    grid = figure.axes[0].get_gridspec()
    if grid is None:
        return None
    figure.set_dpi(72)  # as in an SVG, by which its texts were last measured
    height = float(figure.get_size_inches()[1])
    with chart_style(), warnings.catch_warnings(action="ignore"):
        if grid.ncols > 1:
            column = figure.add_gridspec(len(figure.axes), 1)
            for position, panel in enumerate(figure.axes):
                panel.set_subplotspec(column[position])
            height = 2.4 * len(figure.axes) + 0.6
        height += sum(map(_narrow_row_labels, figure.axes)) + _move_legend_up(figure)
        height += _LINE * sum(_wrap(note, _WIDTHS[0] - 2 * _MARGIN) for note in figure.texts)
        for panel in figure.axes:
            height += _move_legend_down(panel)
        add_fallbacks(figure)
        for width in _WIDTHS:
            figure.set_size_inches(width, height)
            fix_layout(figure)
            if all(panel.get_position().width > _LEAST_PANEL for panel in figure.axes):
                if lines := sum(_wrap_headings(panel, width) for panel in figure.axes):
                    figure.set_size_inches(width, height + _LINE * lines)
                    fix_layout(figure)
                return render(figure, area=_with_every_label(figure))
    return None


def _narrow_row_labels(panel: Axes) -> float:
    """Wrap the rows' names further, and return the height that the rows then lack, in inches."""
    labels = [label.get_text() for label in panel.get_yticklabels()]
    if max(map(len, "\n".join(labels).split("\n"))) <= _ROW_LABEL_CHARACTERS:
        return 0
    lines = [textwrap.wrap(_unwrapped(label), _ROW_LABEL_CHARACTERS) for label in labels]
    panel.set_yticks(panel.get_yticks(), ["\n".join(one) for one in lines], parse_math=False)
    needed = len(labels) * (0.14 * max(map(len, lines)) + 0.08)
    return float(max(needed - panel.bbox.height / panel.figure.dpi, 0))


def _unwrapped(label: str) -> str:
    return label.replace("-\n", "-").replace("\n", " ")


def _wrap_headings(panel: Axes, width: float) -> int:
    """Wrap the title, which starts at the panel's left edge, and the centred label below. Count new lines."""
    left, right = panel.get_position().intervalx * width
    centred = min(left + right, 2 * width - left - right)
    return _wrap(panel.title, width - left - _MARGIN) + _wrap(panel.xaxis.label, centred - 2 * _MARGIN)


def _move_legend_up(figure: Figure) -> float:
    """Return the height that the legend needs above the panels, in inches."""
    if not figure.legends:
        return 0
    legend = figure.legends.pop()
    labels = [text.get_text() for text in legend.get_texts()]
    handles = [handle for handle in legend.legend_handles if handle is not None]
    widest = max(text.get_window_extent().width for text in legend.get_texts()) / figure.dpi
    across = max(int(_WIDTHS[0] / (widest + 0.65)), 1)
    moved = figure.legend(handles, labels, loc="outside upper left", ncols=across)
    return float(moved.get_window_extent().height / figure.dpi)


def _move_legend_down(panel: Axes) -> float:
    """Return the height that a panel's own legend needs below it, in inches."""
    if (legend := panel.get_legend()) is None:
        return 0
    legend.set_bbox_to_anchor((0, -0.25))
    return float(legend.get_window_extent().height / panel.figure.dpi)


def _wrap(text: Text, inches: float) -> int:
    """Wrap a text until it is at most so wide, and return how many lines it gains."""
    lines = text.get_text().splitlines()
    characters = max(map(len, lines), default=0)
    assert text.figure is not None
    while characters > 12 and (excess := text.get_window_extent().width / text.figure.dpi / inches) > 1:
        characters = max(int(characters / excess), 12)
        text.set_text("\n".join(textwrap.fill(line, characters) for line in lines))
    return len(text.get_text().splitlines()) - len(lines)


def _with_every_label(figure: Figure) -> Bbox:
    """Return the figure's area in inches, widened to hold any label that the layout could not fit."""
    figure.draw_without_rendering()
    labels = [text for panel in figure.axes for text in (panel.title, panel.xaxis.label, *panel.texts)]
    boxes = [label.get_window_extent().padded(2) for label in labels if label.get_text()]
    inches = Bbox.union([figure.bbox, *boxes]).transformed(figure.dpi_scale_trans.inverted())
    return Bbox(Bbox.union([inches, figure.get_tightbbox()]).get_points().round(2))

"""What charts of points share: intervals, the ring around a choice, limits, and labels that hide nothing."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from .colours import ALARM, INK, MUTED

Point = tuple[float, float]

# Offsets in points, the preferred first. A label runs away from its point, to the left or the right.
AROUND: Sequence[Point] = (
    (7, -9),
    (7, 9),
    (-7, 9),
    (-7, -9),
    (10, 0),
    (-10, 0),
    (7, 19),
    (7, -19),
    (-7, 19),
    (-7, -19),
)
_MARKER_POINTS = 4


class PointLabels(Artist):
    """Puts each label at its first offset that is free and inside the panel, or else leaves it out.

    A label that must `always` show then takes the offset at which it hides the least.
    """

    def __init__(self, ax: Axes, avoid: Iterable[Point] = ()) -> None:
        super().__init__()
        self._ax, self._avoid = ax, list(avoid)
        self._labels: list[tuple[Annotation, str, Sequence[Point], bool]] = []
        self._levels: list[float] = []
        self.set(zorder=0, in_layout=False)  # so it is drawn before any text
        ax.add_artist(self)

    def add(
        self,
        text: str,
        point: Point,
        offsets: Sequence[Point] = AROUND,
        *,
        always: bool = False,
        **style: Any,
    ) -> None:
        """Add a label, which gives way to those added before it."""
        style = {"fontsize": 7.5, "color": MUTED, "va": "center", "in_layout": False, **style}
        label = self._ax.annotate(text, point, offsets[0], textcoords="offset points", **style)
        self._labels.append((label, text, offsets, always))

    def avoid_level(self, y: float) -> None:
        self._levels.append(y)

    def draw(self, renderer: RendererBase) -> None:
        ours = {label for label, *_ in self._labels}
        taken = [text.get_window_extent(renderer) for text in self._ax.texts if text not in ours]
        margin = _MARKER_POINTS * self._ax.figure.dpi / 72
        taken += [Bbox([at, at]).padded(margin) for at in map(self._ax.transData.transform, self._avoid)]
        panel = self._ax.bbox.padded(margin)
        for level in self._levels:
            height = self._ax.get_yaxis_transform().transform((0, level))[1]
            taken.append(Bbox([[panel.x0, height - 0.5], [panel.x1, height + 0.5]]))
        for label, text, offsets, always in self._labels:
            label.set_text(text)
            boxes = {offset: _moved(label, offset).get_window_extent(renderer) for offset in offsets}
            clashes = {
                offset: box.count_overlaps(taken)
                + (len(taken) + 1) * sum(not panel.contains(*at) for at in box.get_points())
                for offset, box in boxes.items()
            }
            best = min(offsets, key=clashes.__getitem__)
            if clashes[best] and not always:
                label.set_text("")
            else:
                _moved(label, best)
                taken.append(boxes[best].padded(margin / 2, 0))


def _moved(label: Annotation, offset: Point) -> Annotation:
    label.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
    return label


def intervals(ax: Axes, x: ArrayLike, y: ArrayLike, colour: str) -> None:
    """Draw a cross through each point. `x` and `y` have a row of value, low and high for each."""
    (across, left, right), (up, bottom, top) = np.reshape(x, (-1, 3)).T, np.reshape(y, (-1, 3)).T
    gap = np.full(len(across), np.nan)
    xs = np.column_stack([left, right, gap, across, across, gap]).ravel()
    ys = np.column_stack([up, up, gap, bottom, top, gap]).ravel()
    ax.plot(xs, ys, color=colour, linewidth=1.1, alpha=0.6, zorder=1.9)


def ring(ax: Axes, x: ArrayLike, y: ArrayLike) -> None:
    ax.plot(x, y, "o", color=INK, markerfacecolor="none", markersize=14)


def level(
    ax: Axes, labels: PointLabels, axis: Literal["x", "y"], value: float, text: str, colour: str = ALARM
) -> None:
    """Draw a dashed line at a value of one axis, and name it at one of its ends."""
    style: dict[str, Any] = {"color": colour, "linewidth": 1.1, "linestyle": (0, (4, 2)), "zorder": 1.8}
    if axis == "y":
        ax.axhline(value, **style)
        labels.avoid_level(value)
        labels.add(
            text,
            (1, value),
            [(left, up) for left in (-2, -80, -160) for up in (7, -7)],
            always=True,
            xycoords=ax.get_yaxis_transform(),
            color=colour,
        )
    else:
        ax.axvline(value, **style)
        labels.add(
            text,
            (value, 0),
            [(4, 8), (-4, 8), (4, 20), (-4, 20)],
            always=True,
            xycoords=ax.get_xaxis_transform(),
            color=colour,
        )

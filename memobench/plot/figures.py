"""Making figures that show once in a notebook and do not pile up in a script, and saving them."""

import base64
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from ..errors import MemobenchError, MemobenchWarning
from ..files import atomic
from .colours import GRID, INK, MUTED

FAMILY = "DejaVu Sans"  # which comes with matplotlib
_MOST_WINDOWS = 16
_FILE_BACKENDS = ("agg", "cairo", "pdf", "pgf", "ps", "svg", "template")
_STYLE: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": [FAMILY, "Verdana", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "grid.color": GRID,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 3,
    "svg.fonttype": "none",  # text stays text: small, searchable, and in any script that the viewer has
    "svg.hashsalt": "memobench",
}
_FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None, "Creator": None, "Format": None, "Type": None}},
    "png": {"metadata": {"Software": None}, "dpi": 160},
    "pdf": {"metadata": {"CreationDate": None}},
}
_offscreen = ContextVar("offscreen", default=False)


class ChartAxes(Axes):
    """Axes that show their figure as a cell's result, unless pyplot is going to."""

    def _ipython_display_(self) -> None:
        if self.figure.canvas.manager is None:
            show(self)


def show(ax: Axes, *, pixels_per_inch: int = 100) -> None:
    """Put a chart under the notebook's cell, as a PNG, which even a notebook that is not trusted shows."""
    from IPython.display import display

    picture = {"image/png": base64.b64encode(render(ax, "png")).decode(), "text/plain": "<chart>"}
    width = round(ax.figure.bbox.width / ax.figure.dpi * pixels_per_inch)
    display(picture, metadata={"image/png": {"width": width}}, raw=True)


@contextmanager
def offscreen() -> Iterator[None]:
    """Keep the charts drawn in this block from pyplot, for a caller that shows them itself."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw in our style, whatever the user's is, and leave theirs as it was."""
    with mpl.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `render` has a clearer warning
        yield


def new_figure(width: float, height: float) -> Figure:
    """Return a figure that pyplot knows only if pyplot has a notebook or a window to show it in.

    Call this outside `chart_style`, whose end would undo the settings that a notebook's back end made.
    """
    settings: dict[str, Any] = {"figsize": (width, height), "dpi": 100, "facecolor": "white"}
    if _offscreen.get() or not _has_screen():
        figure = Figure(**settings)
        FigureCanvasAgg(figure)
        return figure
    import matplotlib.pyplot as plt

    if "inline" not in mpl.get_backend():  # which closes its figures after each cell
        ours = [label for label in plt.get_figlabels() if label.startswith("memobench ")]
        for label in ours[: 1 - _MOST_WINDOWS]:
            plt.close(label)
        settings["num"] = f"memobench {max(plt.get_fignums(), default=0) + 1}"
    return plt.figure(**settings)


def _has_screen() -> bool:
    if "matplotlib.pyplot" not in sys.modules and "ipykernel" not in sys.modules:
        return False
    return mpl.get_backend().lower() not in _FILE_BACKENDS


def render(ax: Axes | Figure, kind: str = "svg", *, area: Bbox | None = None) -> bytes:
    """Return the figure of `ax`, or an `area` of it in inches, as the bytes of an SVG, PNG or PDF file."""
    if not isinstance(ax, Axes | Figure):
        raise MemobenchError(f"expected the Axes that a chart returned, got {type(ax).__name__}")
    figure, buffer = ax.figure.figure, io.BytesIO()
    if kind != "svg":
        warn_of_missing(figure)
    with chart_style():
        # Our own figures are laid out already; on the user's, the footnote may hang over the edge.
        fitted = None if isinstance(figure.axes[0] if figure.axes else None, ChartAxes) else "tight"
        figure.savefig(buffer, format=kind, bbox_inches=area or fitted, **_FORMATS[kind])
    return buffer.getvalue()


def save(ax: Axes | Figure, path: str | os.PathLike[str]) -> Path:
    """Write a chart as SVG, or as PNG or PDF by the suffix, with the same bytes each time. Return the path.

    >>> import memobench as mb, pandas as pd
    >>> save(mb.plot.cdf(pd.DataFrame({"case": "get", "duration_ms": [1.0, 1.2]})), "cdf.svg").name
    'cdf.svg'
    """
    kind = Path(path).suffix.lower().removeprefix(".") or "svg"
    if kind not in _FORMATS:
        raise MemobenchError(f"{path}: cannot write a chart as .{kind}; end the name in .svg, .png or .pdf")
    content = render(ax, kind)
    with atomic.replacing(path) as scratch:
        scratch.write_bytes(content)
    return Path(path)


def add_fallbacks(chart: Artist) -> None:
    """Give each text the installed fonts that have its other characters."""
    for text in chart.findobj(Text):
        if others := sorted({*filter(None, map(_family_with, text.get_text()))} - {FAMILY}):
            text.set_fontfamily(["sans-serif", *others])


def warn_of_missing(chart: Artist) -> None:
    """Warn if a picture would show boxes for some characters. An SVG leaves the fonts to its viewer."""
    written = "".join(text.get_text() for text in chart.findobj(Text) if text.get_visible())
    if missing := "".join(letter for letter in dict.fromkeys(written) if not _family_with(letter)):
        warnings.warn(
            f'matplotlib knows no font with "{missing[:20]}", so the chart shows boxes there; save it as '
            "SVG, or install a font such as Noto Sans CJK and delete matplotlib's font cache",
            MemobenchWarning,
            stacklevel=4,
        )


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return FAMILY
    return next((family for family, path in _fonts() if _has(path, character)), None)


@cache
def _fonts() -> list[tuple[str, str]]:
    """Return each family with its regular font's file, ours first."""
    regular = (
        font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)
    )
    # The Last Resort font has every character, as a box.
    found = {(font.name, font.fname) for font in regular if "Last Resort" not in font.name}
    return sorted(found, key=lambda font: (font[0] != FAMILY, "Sans" not in font[0], font))


def _has(path: str, character: str) -> bool:
    return bool(font_manager.get_font(path).get_char_index(ord(character)))

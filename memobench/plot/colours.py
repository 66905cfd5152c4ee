"""A colour for each candidate, which follows from its name, and each colour's counterpart on a dark page."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from .. import columns, schema
from ..display.labels import baseline_label
from ..display.styled import VERDICT_COLOURS

_SVG_COLOUR = re.compile(r"\b(fill|stroke): (#[0-9a-f]{6})")
_COLOURED: dict[type[Artist], tuple[str, ...]] = {
    Text: ("color",),
    Line2D: ("markerfacecolor", "markeredgecolor", "color"),
    Patch: ("facecolor", "edgecolor"),
}
# Okabe and Ito's colour-blind-safe set, with indigo for its yellow, which is faint on white.
_MAIN = ("#0072b2", "#009e73", "#e69f00", "#d55e00", "#332288", "#cc79a7", "#56b4e9")
_SPARE = ("#882255", "#999933", "#222222", "#999999", "#8c510a")
PALETTE = _MAIN + _SPARE
# Twelve colours are more than anyone can tell apart at a glance, so points differ in shape too.
_MARKERS = "osD^vPp<>hX*"

INK, MUTED, GRID, ALARM = "#24292f", "#656d76", "#e6e8eb", "#b3261e"
# What each colour becomes on a dark page. Those not listed are legible on both.
IN_THE_DARK = {
    "#ffffff": "#14181d",
    INK: "#e6edf3",
    MUTED: "#a3adb8",
    GRID: "#2d343c",
    ALARM: "#ff8a80",
    "#0072b2": "#2b8fd6",
    "#332288": "#9a8cf0",
    "#882255": "#d6508f",
    "#222222": "#dddddd",
    "#8c510a": "#bf812d",
    VERDICT_COLOURS[columns.BETTER]: "#6cb8f0",
    VERDICT_COLOURS[columns.WORSE]: "#ff9d5c",
    VERDICT_COLOURS[columns.SAME]: "#b4bdc7",
    VERDICT_COLOURS[columns.INCONCLUSIVE]: "#9aa3ad",
}


@dataclass(frozen=True)
class SeriesStyle:
    colour: str
    marker: str


def series_styles(frame: pd.DataFrame, others: Iterable[str] = ()) -> dict[str, SeriesStyle]:
    """Return the style of each candidate that `frame` holds or held before a filter, and of `others`."""
    names = set(others)
    for name in (schema.CANDIDATE, columns.BASELINE):
        if name in frame:
            found = map(str, frame[name].astype("category").cat.categories)
            names.update(one for one in found if name == schema.CANDIDATE or baseline_label(one) == one)
    slots = _slots(names or [schema.DEFAULT_CANDIDATE])
    count = len(PALETTE)
    return {
        name: SeriesStyle(PALETTE[slot % count], _MARKERS[(slot + slot // count) % count])
        for name, slot in slots.items()
    }


def _slots(names: Iterable[str]) -> dict[str, int]:
    """Give each name the colour of its hash; of two that want the same, the later takes a free one."""
    wanted = {name: zlib.crc32(name.encode(errors="replace")) % len(_MAIN) for name in sorted(names)}
    if schema.DEFAULT_CANDIDATE in wanted:
        wanted[schema.DEFAULT_CANDIDATE] = 0
    owners: dict[int, str] = {}
    for name, slot in wanted.items():
        owners.setdefault(slot, name)
    slots = {name: slot for slot, name in owners.items()}
    free = (slot for slot in range(len(wanted) + len(_MAIN)) if slot not in owners)
    return {name: slots[name] if name in slots else next(free) for name in wanted}


def adaptive(svg: str) -> str:
    """Return one of our charts with a style sheet that makes it dark when the page around it is."""
    rules = "".join(
        f'[style*="{paint}: {colour}"]{{{paint}:{IN_THE_DARK[colour]}!important}}'
        for paint, colour in sorted(set(_SVG_COLOUR.findall(svg)))
        if colour in IN_THE_DARK
    )
    return svg.replace("</style>", f"@media screen and (prefers-color-scheme:dark){{{rules}}}</style>", 1)


def is_dark(ax: Axes) -> bool:
    for red, green, blue, alpha in map(to_rgba, (ax.get_facecolor(), ax.figure.get_facecolor())):
        if alpha:
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.4
    return False


def darken(panels: Iterable[Axes]) -> None:
    """Recolour what was drawn on a user's dark Axes. Ticks made later copy the first one's colours."""
    for panel in panels:
        texts = panel.findobj(Text)
        for artist in [*panel.findobj(), *filter(None, (text.get_bbox_patch() for text in texts))]:
            if isinstance(artist, Collection):
                fills: Any = artist.get_facecolor()
                artist.set_facecolor([*map(_counterpart, fills)])
            for name in next((names for kind, names in _COLOURED.items() if isinstance(artist, kind)), ()):
                artist.set(**{name: _counterpart(getattr(artist, f"get_{name}")())})


def _counterpart(colour: Any) -> Any:
    dark, alpha = IN_THE_DARK.get(to_hex(colour)), to_rgba(colour)[3]
    return to_rgba(dark, alpha) if dark and alpha else colour

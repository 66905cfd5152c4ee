"""Systems by behaviours, as a grid."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ... import columns, schema
from ...analysis.records import estimate, is_summary
from ...analysis.summary import summarize
from ...display.behaviour import KEY, behaviour_rows, behaviours_in, result_text
from ...display.styled import VERDICT_COLOURS
from ...errors import MemobenchError
from ..canvas import chart, wrapped
from ..colours import GRID, INK, MUTED
from ..series import Series

_COLOURS = "Blue: every check passed. Orange: some failed, and the darker, the more."


def behaviours(samples: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the share of each behaviour's checks that each system passed, with its interval. Return the Axes.

    It takes the samples of `mb.evaluate` on `mb.corpora.scenarios()`, or their summary.

    >>> rows = {"case": "evaluate/behaviour", "category": "forget", "duration_ms": 1.0, "passed": [1.0, 0.0]}
    >>> [text.get_text() for text in behaviours(pd.DataFrame(rows)).texts][0]
    '50%'
    """
    summary = samples if is_summary(samples) else summarize(samples)
    if not (names := behaviours_in(summary)):
        raise MemobenchError("the samples hold no checks of behaviour; evaluate on mb.corpora.scenarios()")
    systems = behaviour_rows(summary)
    panels: dict[str, list[Series]] = {"": []}
    height = 0.37 * len(names) + 1.6 * (len(systems) > 8)  # upright names need room
    with chart(samples, ax, panels, key=f"{KEY} {_COLOURS}", height=height) as canvas:
        panel = canvas.ax
        for x, row in enumerate(systems.values()):
            for y, behaviour in enumerate(names):
                share = estimate(row, schema.passed_column(behaviour))[0]
                _cell(panel, x, y, share, result_text(row, behaviour), len(systems))
        panel.set_yticks(range(len(names)), names)
        panel.set(xlim=(-0.5, len(systems) - 0.5), ylim=(len(names) - 0.5, -0.5))
        panel.tick_params(length=0, labelcolor=INK, labelsize=9, labeltop=True, labelbottom=False)
        slanted: dict[str, Any] = {"rotation": 30, "ha": "left", "rotation_mode": "anchor"}
        slanted = slanted if len(systems) <= 8 else {"rotation": 90}
        fits = len(systems) <= 4 or max(map(len, systems)) * len(systems) <= 50
        labels = wrapped([*systems], max(70 // len(systems), 20))
        panel.set_xticks(range(len(systems)), labels, parse_math=False, **({} if fits else slanted))
        panel.grid(False)
        panel.spines[:].set_visible(False)
    return canvas.ax


def _cell(panel: Axes, x: int, y: int, share: float, text: str, across: int) -> None:
    if math.isnan(share):
        colour, alpha = GRID, 0.5
    elif share == 1:
        colour, alpha = VERDICT_COLOURS[columns.BETTER], 0.16
    else:
        colour, alpha = VERDICT_COLOURS[columns.WORSE], 0.6 - 0.35 * share
    panel.add_patch(Rectangle((x - 0.485, y - 0.46), 0.97, 0.92, facecolor=colour, alpha=alpha, linewidth=0))
    figure, _, interval = text.partition(" (")
    figure = figure.replace(" ", "\n") if across > 4 else figure
    size, ink = min(9, 70 / across), MUTED if math.isnan(share) else INK
    panel.text(x, y - 0.15 * bool(interval), figure, fontsize=size, color=ink, ha="center", va="center")
    if interval:
        panel.text(x, y + 0.25, interval[:-1], fontsize=0.75 * size, color=ink, ha="center", va="center")

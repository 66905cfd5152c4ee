"""Axes whose ticks carry fitting units, on a linear or a logarithmic scale."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from ..analysis.columns import RATIO
from ..display import units

# Past this ratio of largest to smallest, a linear axis squeezes the small values into its corner.
LOG_SPREAD = 10


class RoundLogTicks(Locator):
    """Round ticks on a logarithmic axis, whether it spans nine decades or a tenth of one."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if not 0 < vmin < vmax / 4:
            return list(_round_ticks().tick_values(vmin, vmax))
        decades = range(math.floor(math.log10(vmin)), math.ceil(math.log10(vmax)) + 1)
        for steps in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [
                tick for power in decades for step in steps if vmin <= (tick := step * 10.0**power) <= vmax
            ]
            if len(ticks) <= 6:
                break
        return ticks[:: math.ceil(len(ticks) / 7) or 1]


def fit(
    ax: Axes,
    which: Literal["x", "y"],
    metric: str,
    values: Iterable[float],
    *,
    log: bool | None = None,
    from_zero: bool = False,
    room: float = 0.04,
) -> bool:
    """Make an axis show `values`, with `room` to spare above them. Return whether it is logarithmic."""
    shown = np.fromiter(values, np.float64)
    shown = shown[np.isfinite(shown)]
    axis = ax.xaxis if which == "x" else ax.yaxis
    if not len(shown):
        axis.set_major_locator(NullLocator())
        return False
    if log is None:
        log = bool(0 < shown.min() < shown.max() / LOG_SPREAD) and not units.is_quality(metric)
    log = log and bool(shown.max() > 0)
    if log:
        low, high = np.log(shown[shown > 0].min()), np.log(shown.max())
        span = high - low or 4.0
        limits = np.exp([low - (0.12 if from_zero else 0.04) * span - 0.3 * from_zero, high + room * span])
    else:
        low, high = (min(shown.min(), 0), max(shown.max(), 0)) if from_zero else (shown.min(), shown.max())
        span = high - low or 4 * abs(high) or 1.0
        limits = np.array([low if from_zero and not low else low - 0.04 * span, high + room * span])
        limits[0] = max(limits[0], 0) if low > 0 else limits[0]
    ax.set(**{f"{which}scale": "log" if log else "linear", f"{which}lim": tuple(limits)})
    axis.set_major_locator(RoundLogTicks() if log else _round_ticks())
    axis.set_minor_locator(NullLocator())
    largest = None if log else float(np.abs(limits).max())
    axis.set_major_formatter(FuncFormatter(lambda tick, _: _tick_label(metric, tick, largest)))
    return log


def _round_ticks() -> MaxNLocator:
    return MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])


def _tick_label(metric: str, tick: float, largest: float | None) -> str:
    """Return a tick in the unit of the axis's `largest` value, or where there is none in its own."""
    name, size = ("×", 1.0) if metric == RATIO else units.unit_for(metric, largest or tick)
    number = f"{round(tick / size, 9):z,.10g}".replace("-", "−")
    return number if number == "0" else units.with_unit(number, name)

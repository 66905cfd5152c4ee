"""Axes whose ticks carry fitting units, on a linear or a logarithmic scale."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from .. import metrics
from ..columns import RATIO
from ..display import units

# Past this ratio of largest to smallest, a linear axis squeezes the small values into its corner.
LOG_SPREAD = 10


class RoundTicks(Locator):
    """As many round ticks as fit, whether a log axis spans nine decades or a tenth of one."""

    def __init__(self, metric: str, *, log: bool) -> None:
        self._metric, self._log = metric, log

    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        # matplotlib reckons with short labels, and ours carry a unit.
        most = int(np.clip(self.axis.get_tick_space() // (2 if isinstance(self.axis, XAxis) else 1.4), 3, 7))
        if not (self._log and 0 < low < high / 4):
            size = units.unit_for(self._metric, max(-low, high))[1]
            even = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low / size, high / size)
            return [tick * size for tick in even]
        decades = self._decades(low, high)
        for steps in ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
            ticks = [tick for start in decades for step in steps if low <= (tick := step * start) <= high]
            if len(ticks) <= most:
                break
        return ticks[:: math.ceil(len(ticks) / most) or 1]

    def _decades(self, low: float, high: float) -> list[float]:
        """Return the powers of ten of each unit in the range, since a MB is not a round number of kB."""
        powers = [
            10.0**power for power in range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
        ]
        sizes = [units.unit_for(self._metric, 1.5 * power)[1] for power in powers]
        return [
            size * 10.0 ** round(math.log10(power / size)) for power, size in zip(powers, sizes, strict=True)
        ]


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
        log = bool(0 < shown.min() < shown.max() / LOG_SPREAD) and not metrics.is_score(metric)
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
    axis.set_major_locator(RoundTicks(metric, log=log))
    axis.set_minor_locator(NullLocator())
    largest = None if log else float(np.abs(limits).max())
    axis.set_major_formatter(FuncFormatter(lambda tick, _: _tick_label(metric, tick, largest)))
    return log


def _tick_label(metric: str, tick: float, largest: float | None) -> str:
    """Return a tick in the unit of the axis's `largest` value, or where there is none in its own."""
    if units.is_percentage(metric, tick) and tick > 1.0001:  # the room above the highest value
        return ""
    name, size = ("×", 1.0) if metric == RATIO else units.unit_for(metric, largest or tick)
    number = f"{tick / size:z,.9f}".rstrip("0").rstrip(".").replace("-", "−")
    return number if number == "0" and name not in ("%", "$") else units.with_unit(number, name)

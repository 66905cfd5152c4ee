"""What the benchmarks share: a table of figures against their targets, and fair timing of two sides."""

import math
import platform
import statistics
import sys
import time
from dataclasses import dataclass

from memobench.measure.stamp import machine


@dataclass(frozen=True)
class Figure:
    measure: str
    measured: str
    target: str = ""
    met: bool | None = None  # None: shown for comparison, with nothing to reach
    near: bool = False  # the estimate is past the target, but its interval is not


class Ratio(float):
    """The median of some ratios, with its 95% interval from their order: of up to eight, their range."""

    def __new__(cls, ratios):
        ratios = sorted(ratios)
        self = super().__new__(cls, statistics.median(ratios))
        self.count, outside = len(ratios), 0
        while sum(math.comb(self.count, below) for below in range(outside + 2)) <= 0.025 * 2**self.count:
            outside += 1
        self.low, self.high = ratios[outside], ratios[~outside]
        return self


def show(value, unit="×", detail=""):
    spread = f"{value.low:.3g} to {value.high:.3g} in {value.count} turns" if isinstance(value, Ratio) else ""
    return f"{value:.3g}{unit}" + (
        f" ({notes})" if (notes := "; ".join(filter(None, (spread, detail)))) else ""
    )


def at_most(measure, value, limit, unit="×", detail=""):
    return _judged(measure, value, -math.inf, limit, f"at most {limit:.3g}{unit}", show(value, unit, detail))


def at_least(measure, value, limit, unit="×", detail=""):
    return _judged(measure, value, limit, math.inf, f"at least {limit:g}{unit}", show(value, unit, detail))


def between(measure, value, least, most, unit="×", detail=""):
    return _judged(measure, value, least, most, f"{least:g} to {most:g}{unit}", show(value, unit, detail))


def _judged(measure, value, least, most, target, shown):
    """A ratio is judged as memobench judges: it misses when its whole interval is past the target."""
    low, high = (value.low, value.high) if isinstance(value, Ratio) else (value, value)
    met = bool(low <= most and high >= least)
    return Figure(measure, shown, target, met, near=met and not least <= value <= most)


def rate(measure, outcomes, *, most=None, least=None):
    """Return how often `outcomes` are true, against a limit in percent if there is one."""
    count, share = f"{sum(outcomes)} of {len(outcomes)}", 100 * sum(outcomes) / len(outcomes)
    if most is not None:
        return Figure(measure, count, f"at most {most}%", share <= most)
    return (
        Figure(measure, count)
        if least is None
        else Figure(measure, count, f"at least {least}%", share >= least)
    )


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(ours, theirs, rounds=7):
    """Call both sides alternately; return their Ratio, and each side's median reading."""
    pairs = []
    for turn in range(rounds):
        if turn % 2:
            second, first = theirs(), ours()
        else:
            first, second = ours(), theirs()
        pairs.append((first, second))
    ratio = Ratio(first / second for first, second in pairs)
    return ratio, *(statistics.median(side) for side in zip(*pairs, strict=True))


def finish(figures):
    """Print the figures as a Markdown table as they arrive, and exit with 1 if any missed its target."""
    print(f"{machine()}, Python {platform.python_version()}\n")
    print("| measure | measured | must reach | met |\n|---|---|---|---|", flush=True)
    missed = False
    for figure in figures:
        met = "" if figure.met is None else "near" if figure.near else "yes" if figure.met else "NO"
        print(f"| {figure.measure} | {figure.measured} | {figure.target} | {met} |", flush=True)
        missed |= met == "NO"
    sys.exit(int(missed))

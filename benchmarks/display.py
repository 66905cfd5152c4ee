"""Does showing a million rows cost about what showing ten thousand does?

    python benchmarks/display.py [--rows N] [--rounds N] [--no-report]

A chart is timed as the user meets it: drawn, and written as SVG. A change in the explorer is timed from
setting the control until the tab's HTML is there, and is always to a view that was not seen before.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Figure, at_most, finish, in_turns, seconds, show

import memobench as mb
from memobench import schema

SMALL = 10_000
CANDIDATES = {"old": 0.12, "new": 0.10, "other": 0.16, "rival": 0.3}
CASES = ("search", "add")
BLOCKS, QUERIES = 20, 250

CHARTS = {
    "distribution": mb.plot.distribution,
    "cdf": mb.plot.cdf,
    "tail": mb.plot.tail,
    "percentiles": mb.plot.percentiles,
    "timeline": mb.plot.timeline,
    "comparison": mb.plot.comparison,
    "quality": mb.plot.quality,
    "frontier": mb.plot.frontier,
    "tradeoff": mb.plot.tradeoff,
}
# The tab that is open, then the control that is changed and its new value.
CHANGES = [
    ("Summary", "tab", "Distribution"),
    ("Summary", "tab", "Comparison"),
    ("Summary", "tab", "Quality"),
    ("Summary", "tab", "Queries"),
    ("Summary", "tab", "Errors"),
    ("Summary", "tab", "Provenance"),
    ("Summary", "cases", ["search"]),
    ("Summary", "outliers", "drop"),
    ("Distribution", "candidates", ["old", "new"]),
    ("CDF and tail", "scale", "log"),
    ("Comparison", "baseline", "new"),
    ("Comparison", "metric", "p99"),
]


def simulated(rows):
    """Return an interleaved run with skewed times, a few stalls and failures, and a score for searches."""
    rng = np.random.default_rng(0)
    calls = rows // (len(CASES) * BLOCKS * len(CANDIDATES))
    case, block, side, call = np.indices((len(CASES), BLOCKS, len(CANDIDATES), calls)).reshape(4, -1)
    count, iteration = len(case), block * calls + call
    durations = np.array([*CANDIDATES.values()])[side] * (1 + 9 * case) * rng.lognormal(0, 0.1, count)
    durations *= np.where(rng.random(count) < 0.01, 1 + rng.exponential(3, count), 1)
    failed = rng.random(count) < 0.001
    named = pd.Categorical.from_codes
    frame = pd.DataFrame(
        {
            "case": named(case, CASES),
            "candidate": named(side, [*CANDIDATES]),
            "block": block,
            "iteration": iteration,
            "start_ms": np.cumsum(durations) - durations,
            "duration_ms": durations,
            "ok": ~failed,
            "error_type": named(failed - 1, ["TimeoutError"]),
            "error_message": named(failed - 1, ["took over 1 s"]),
            "item": named(np.where(case, -1, iteration % QUERIES), [f"q{n}" for n in range(QUERIES)]),
            "ndcg@10": np.where(
                case, np.nan, rng.beta(2, 1, (len(CANDIDATES), QUERIES))[side, iteration % QUERIES]
            ),
        }
    )
    one_call = mb.run(lambda: None, iterations=1, warmup=0, progress=False)
    frame = frame.assign(
        **{name: one_call[name].array.repeat(count) for name in one_call if name not in frame}
    )
    frame.attrs = one_call.attrs
    return frame.astype(dict(schema.DTYPES))


def chart_seconds(draw, samples, path):
    return seconds(lambda: mb.plot.save(draw(samples), path))


def change_seconds(samples, tab, control, value):
    explorer = mb.explore(samples, tab=tab)
    target, name = (explorer, "tab") if control == "tab" else (getattr(explorer, control), "value")
    before = explorer.view.value
    taken = seconds(lambda: setattr(target, name, value))
    assert explorer.view.value != before, f"{control} changed nothing"
    return taken


def figures(folder, rows, rounds, with_report):
    large, small = simulated(rows), simulated(SMALL)

    def growth(measure, timer):
        timer(small)  # imports and font caches
        ratio, slow, quick = in_turns(partial(timer, large), partial(timer, small), rounds)
        return measure, ratio, f"{slow * 1000:.0f} ms against {quick * 1000:.0f} ms"

    def within_three(measure, ratio, detail):
        return at_most(measure, ratio, 3, detail=detail)

    sizes = {}
    for name, draw in CHARTS.items():
        path = folder / f"{name}.svg"
        yield within_three(
            *growth(f"{name}, {rows:,} rows over {SMALL:,}", partial(chart_seconds, draw, path=path))
        )
        sizes[name] = mb.plot.save(draw(large), path).stat().st_size / 1e3
    largest = max(sizes, key=sizes.get)
    yield at_most("the largest SVG", sizes[largest], 300, " kB", largest)

    for tab, control, value in CHANGES:
        what = f"open {value}" if control == "tab" else f"change {control} on {tab}"
        yield within_three(
            *growth(f"explorer: {what}", partial(change_seconds, tab=tab, control=control, value=value))
        )
    measure, ratio, detail = growth("explorer: start", lambda samples: seconds(lambda: mb.explore(samples)))
    yield Figure(measure, show(ratio, detail=detail))

    if with_report:
        mb.report(large, folder / "report")
        yield at_most("report.html", (folder / "report" / "report.html").stat().st_size / 1e6, 3, " MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-report", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        finish(figures(Path(scratch), given.rows, given.rounds, not given.no_report))

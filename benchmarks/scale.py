"""How the cost of analysing, saving and loading grows, up to 10,000,000 rows."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Figure, at_most, finish, in_turns, seconds, show

import memobench as mb


def samples(rows):
    """Return a real run of so many rows, with times that are skewed and do not repeat."""
    frame = mb.run({"old": dict, "new": dict}, iterations=rows // 2, progress=False)
    frame["duration_ms"] = np.random.default_rng(0).lognormal(size=rows)
    return frame


def timed(name, ours, theirs, limit=None):
    ratio, first, second = in_turns(lambda: seconds(ours), lambda: seconds(theirs), rounds=5 if limit else 3)
    detail = f"{first:.2f} and {second:.2f} s"
    return at_most(name, ratio, limit, detail=detail) if limit else Figure(name, show(ratio, detail=detail))


def pandas_quantiles(frame):
    return frame.groupby(["case", "candidate"], observed=True)["duration_ms"].quantile([0.5, 0.9, 0.95, 0.99])


def figures(rows, folder):
    large, small = samples(rows), samples(rows // 10)
    name = f"`summarize` of {rows // 10:,} rows, to pandas' groupby quantiles"
    yield timed(name, lambda: mb.summarize(small), lambda: pandas_quantiles(small), 5)

    def path(frame):
        return folder / f"{len(frame)}.parquet"

    calls = {
        "summarize": mb.summarize,
        "compare": mb.compare,
        "save": lambda frame: mb.save(frame, path(frame)),
        "load": lambda frame: mb.load(path(frame)),
    }
    for name, call in calls.items():
        yield timed(
            f"`{name}` of {rows:,} rows, to a tenth of them", partial(call, large), partial(call, small), 15
        )
    yield at_most("the frame, a row", large.memory_usage(deep=True).sum() / rows, 100, " bytes")

    theirs = folder / "pandas.parquet"
    yield timed(
        "`save`, to pandas' `to_parquet`", partial(calls["save"], large), lambda: large.to_parquet(theirs)
    )
    yield timed(
        "`load`, to pandas' `read_parquet`", partial(calls["load"], large), lambda: pd.read_parquet(theirs)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        finish(figures(parser.parse_args().rows, Path(scratch)))

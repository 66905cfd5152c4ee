"""Saving and loading against pandas' own Parquet, and how their cost grows with the rows.

Usage: python benchmarks/storage.py [ROWS], 10,000,000 by default.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import at_most, finish, in_turns, seconds

import memobench as mb


def samples(rows):
    """Return a real run, repeated to this many rows, with times that do not repeat."""
    run = mb.run({"old": lambda: None, "new": lambda: None}, progress=False)
    frame = run.iloc[np.arange(rows) % len(run)].reset_index(drop=True)
    frame["duration_ms"] = np.random.default_rng(0).lognormal(size=rows)
    frame["start_ms"] = frame["duration_ms"].cumsum()
    return frame


def ratio(ours, theirs):
    return in_turns(lambda: seconds(ours), lambda: seconds(theirs), rounds=3)[0]


def figures(rows, folder):
    large, small = samples(rows), samples(rows // 10)
    ours, tenth, theirs = (folder / f"{name}.parquet" for name in ("ours", "tenth", "theirs"))
    saving = ratio(lambda: mb.save(large, ours), lambda: large.to_parquet(theirs))
    yield at_most(f"mb.save of {rows:,} rows, over DataFrame.to_parquet", saving, 2)
    loading = ratio(lambda: mb.load(ours), lambda: pd.read_parquet(theirs))
    yield at_most(f"mb.load of {rows:,} rows, over pandas.read_parquet", loading, 2)
    growth = ratio(lambda: mb.save(large, ours), lambda: mb.save(small, tenth))
    yield at_most("mb.save, for ten times the rows", growth, 13)
    yield at_most("mb.load, for ten times the rows", ratio(lambda: mb.load(ours), lambda: mb.load(tenth)), 13)
    pd.testing.assert_frame_equal(mb.load(ours), large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        finish(figures(int(sys.argv[1]) if sys.argv[1:] else 10_000_000, Path(scratch)))

"""memobench's own hot functions, as a benchmark file. `scripts/audit` runs it.

It uses the public names alone, so that it also imports at an earlier commit.
"""

import tempfile
from pathlib import Path

import memobench as mb


def made_up_run():
    """Return two candidates' 20 blocks of 100 calls, the same every time."""
    import numpy as np
    import pandas as pd

    block, side, _ = np.indices((20, 2, 100)).reshape(3, -1)
    durations = np.random.default_rng(0).lognormal(0.05 * side, 0.2)
    columns = {"candidate": np.array(["old", "new"])[side], "block": block, "duration_ms": durations}
    return pd.DataFrame({"run": "made-up", "case": "search", **columns})


def save_and_load(samples):
    with tempfile.TemporaryDirectory() as folder:
        mb.save(samples, path := Path(folder, "run.parquet"))
        return mb.load(path)


def on_samples(name, function, validate):
    return mb.Case(
        name, lambda ctx: function(ctx.state), setup=made_up_run, validate=validate, iterations=20, warmup=2
    )


reading = mb.Suite(
    "reading samples",
    [
        on_samples("summarize", lambda samples: mb.summarize(samples), lambda rows: len(rows) == 2),
        on_samples("compare", lambda samples: mb.compare(samples, "old"), lambda rows: len(rows) == 1),
        on_samples("check", lambda samples: mb.check(samples, mb.Thresholds(max_p95_ms=9)), bool),
        on_samples("save and load", save_and_load, lambda samples: len(samples) == 4000),
    ],
)

storing = mb.Suite(
    "SqliteMemory",
    [
        case
        for case in mb.workloads.hot_paths(mb.adapters.SqliteMemory, name="sqlite")
        if case.name in ("sqlite/store_no_embedding", "sqlite/search_fts", "sqlite/recall_hot")
    ],
)

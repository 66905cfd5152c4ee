import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.analysis.history import changes


def history(medians, **columns):
    days = pd.date_range("2026-01-01", periods=len(medians), tz="UTC")
    commits = [f"c{run}" for run in range(len(medians))]
    jitter = np.exp(np.random.default_rng(0).normal(0, 0.01, len(medians)))
    keys = {"captured_at": days, "commit": commits, "machine": "m", "case": "search", "candidate": "a"}
    return pd.DataFrame({**keys, "median_ms": medians * jitter, "p95_ms": 9 * jitter, **columns})


def test_a_step_names_its_commit_whatever_the_order_of_the_rows_and_the_gaps():
    runs = history([1, np.nan] + [1] * 8 + [1.5] * 10).sample(frac=1, random_state=0)
    [step] = changes(runs).to_dict("records")
    assert (step["kind"], step["commit"], step["captured_at"].day) == ("step", "c10", 11)
    assert step["ratio"] == pytest.approx(1.5, rel=0.02)
    assert changes(runs, metric="p95").empty


@pytest.mark.parametrize("key", ["machine", "candidate", "phase", "param_rows"])
def test_another_machine_candidate_phase_or_parameter_is_another_series(key):
    assert changes(history([1] * 10 + [2] * 10, **{key: ["x"] * 10 + [None] * 10})).empty


def test_an_unknown_metric_names_the_nearest():
    with pytest.raises(mb.MemobenchError, match='did you mean "median_ms"'):
        changes(history([1]), metric="medain")

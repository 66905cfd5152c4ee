import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pytest
from filelock import FileLock

import memobench as mb
from memobench.analysis.history import append_history
from memobench.storage import history
from tests.support import simulate


def run(seed, **columns):
    return simulate({"a": 1}, blocks=2, seed=seed, **columns)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "history.jsonl"


def test_a_line_has_ai_memory_s_shape(path):
    append_history(run(1), path, extra={"search": {"status": "pass"}})
    line = json.loads(path.read_text())
    [result] = line["results"]
    assert {"captured_at", "iterations", "warmup", "results"} <= set(line)
    assert (result["operation"], result["samples"], result["status"]) == ("search", 20, "pass")
    assert result["measured_p95_ms"] == pytest.approx(run(1)["duration_ms"].quantile(0.95))


def test_runs_come_back_oldest_first_and_once_each(path):
    append_history(pd.concat([run(3), run(1)]), path)
    append_history(run(2), path)
    append_history(run(1), path)
    assert len(path.read_text().splitlines()) == 4
    assert mb.history(path)["run"].tolist() == ["run-1", "run-2", "run-3"]


def test_cold_calls_are_a_series_of_their_own(path):
    append_history(run(1, phase="cold"), path)
    append_history(run(2), path)
    assert mb.history(path)["phase"].tolist() == ["cold", "measure"]


def test_ai_memory_s_history_goes_on_with_our_lines(tmp_path):
    path = tmp_path / "history.jsonl"
    result = {"operation": "search", "measured_p95_ms": 7}
    path.write_text(json.dumps({"captured_at": "2025-05-04T09:15:00.482913507+00:00", "results": [result]}))
    append_history(run(1, duration_ms=2.0), path)
    assert mb.history(path)["p95_ms"].tolist() == [7, 2]
    assert mb.load_baseline(path)["p95_ms"].tolist() == [2]


@pytest.mark.parametrize("whole_lines", [0, 1])
def test_a_torn_line_is_skipped_and_the_next_append_does_not_join_it(path, whole_lines):
    for seed in range(whole_lines + 1):
        append_history(run(seed), path)
    path.write_bytes(path.read_bytes()[:-30])
    append_history(run(9), path)
    with pytest.warns(mb.MemobenchWarning, match=f"skipped line {whole_lines + 1},"):
        assert mb.history(path)["run"].tolist() == ["run-0"] * whole_lines + ["run-9"]


def test_jobs_that_append_at_once_lose_nothing(path):
    with ThreadPoolExecutor(4) as jobs:
        list(jobs.map(lambda seed: append_history(run(seed), path), range(12)))
    assert sorted(json.loads(line)["run"] for line in path.read_text().splitlines()) == sorted(
        f"run-{seed}" for seed in range(12)
    )


def test_an_append_waits_for_the_job_that_is_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "locked", partial(history.locked, wait_s=0))
    with FileLock(tmp_path / ".history.jsonl.lock"), pytest.raises(mb.MemobenchError, match="another job"):
        append_history(run(1), tmp_path / "history.jsonl")


@pytest.mark.parametrize("name", ["run.parquet", "run.csv", "run.json"])
def test_a_results_file_is_no_history_and_is_not_appended_to(tmp_path, name):
    path = mb.save(run(1), tmp_path / name)
    before = path.read_bytes()
    for attempt in (lambda: append_history(run(2), path), lambda: mb.history(path)):
        with pytest.raises(mb.MemobenchError, match="not a history"):
            attempt()
    assert path.read_bytes() == before


def test_a_stub_and_a_run_cut_short_stay_known_as_such(tmp_path):
    append_history(run(1).assign(backend="stub", stopping="unfinished"), tmp_path / "history.jsonl")
    for read in (mb.history, mb.load_baseline):
        assert read(tmp_path / "history.jsonl").loc[0, ["backend", "stopping"]].tolist() == [
            "stub",
            "unfinished",
        ]

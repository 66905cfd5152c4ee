import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

import memobench as mb
from memobench.analysis import saving as files
from tests.support import ROOT

KILLED = """
import os, sys
import memobench as mb

def call(ctx):
    if ctx.iteration == 25:
        os.kill(os.getpid(), int(sys.argv[1]))

mb.run([mb.Case("done", dict), mb.Case("cut", call)], warmup=0, save_to="run.parquet")
print("went on")
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sizes(samples, *keys):
    return samples.groupby([*keys], observed=True).size().to_dict()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "rows"),
    [
        (signal.SIGTERM, {("done", "count"): 200, ("cut", "interrupted"): 25}),
        (signal.SIGKILL, {("done", "unfinished"): 200, ("cut", "unfinished"): 20}),
    ],
)
def test_a_killed_run_keeps_its_finished_blocks_and_passes_no_gate(number, rows):
    done = subprocess.run([sys.executable, "-c", KILLED, str(number.value)], capture_output=True)
    assert (done.returncode, done.stdout) == (-number, b"")
    samples = mb.load("run.parquet")
    assert sizes(samples, "case", "stopping") == rows
    assert not mb.check(samples).ok


def test_a_whole_run_leaves_only_its_results():
    mb.run(dict, iterations=1, save_to="run.parquet")
    assert [path.name for path in Path().iterdir()] == ["run.parquet"]


def test_ctrl_c_during_the_last_write_loses_nothing(monkeypatch):
    save = files.save

    def pressed(*arguments):
        signal.raise_signal(signal.SIGINT)
        save(*arguments)

    monkeypatch.setattr(files, "save", pressed)
    samples = mb.run(dict, save_to="run.parquet")
    assert len(samples) == 200
    assert mb.load("run.parquet").equals(samples)


def test_a_suffix_that_cannot_be_written_is_refused_before_the_first_call():
    calls = []
    with pytest.raises(mb.MemobenchError, match=r"run\.json\.gz.*parquet"):
        mb.run(mb.Case("c", dict, setup=lambda: calls.append(1)), save_to="run.json.gz")
    assert (calls, [*Path().iterdir()]) == ([], [])


def test_a_run_that_could_not_be_saved_returns_its_rows_and_keeps_its_journal():
    with pytest.warns(mb.MemobenchWarning, match="not saved"):
        samples = mb.run(mb.Case("c", dict, teardown=Path("run.parquet").mkdir), save_to="run.parquet")
    assert len(samples) == len(mb.load("run.parquet.journal")) == 200
    assert not mb.check(samples).ok


def test_a_crashed_worker_keeps_its_finished_blocks():
    samples = mb.run(lambda ctx: ctx.iteration == 195 and os._exit(1), warmup=0, processes=1)
    assert samples["ok"].tolist() == [True] * 190 + [False] * 10


def test_a_crashed_worker_keeps_the_finished_calls_of_an_open_loop():
    def call(ctx):
        if ctx.iteration == 10:
            time.sleep(0.15)  # so that the calls so far are due to be handed over
        if ctx.iteration == 15:
            os._exit(1)

    samples = mb.run(mb.Case("c", call, rate=500, concurrency=1), iterations=20, warmup=0, processes=1)
    ok = samples.set_index("iteration")["ok"].sort_index()
    assert ok.index.tolist() == [*range(20)]
    assert ok.iloc[:11].all()
    assert not ok.iloc[15:].any()


def three_cases(calls, *, cut=False):
    def case(name):
        def call(ctx):
            calls[name] += 1
            if cut and (name, ctx.iteration) == ("second", 25):
                raise KeyboardInterrupt

        return mb.Case(name, call, warmup=0)

    return [*map(case, ("first", "second", "third"))]


@pytest.fixture
def interrupted():
    with pytest.warns(mb.MemobenchWarning, match="resume=True"):
        return mb.run(three_cases(Counter(), cut=True), save_to="run.parquet")


def test_resuming_measures_only_the_rest(interrupted):
    calls = Counter()
    samples = mb.run(three_cases(calls), save_to="run.parquet", resume=True)
    assert calls == {"second": 200, "third": 200}
    assert sizes(samples, "case") == {"first": 200, "second": 200, "third": 200}
    assert samples["duration_ms"][:200].equals(interrupted["duration_ms"][:200])
    assert set(samples["run"]) == set(interrupted["run"])
    assert mb.check(mb.load("run.parquet")).ok


@pytest.mark.slow
def test_resuming_keeps_finished_replicates_and_repeats_the_half_done_one():
    scheduler, tally = os.getpid(), Path("tally").absolute()

    def setup():
        with tally.open("a") as file:
            file.write("x")
            return file.tell()

    def call(ctx):
        if (ctx.state, ctx.iteration) == (2, 25):
            os.kill(scheduler, signal.SIGINT)
            time.sleep(5)

    case = mb.Case("c", call, setup=setup, score=lambda _, ctx: {"worker": ctx.state}, warmup=0)
    with pytest.warns(mb.MemobenchWarning, match="interrupted"):
        mb.run(case, processes=3, save_to="run.parquet")
    samples = mb.run(case, processes=3, save_to="run.parquet", resume=True)
    assert sizes(samples, "process", "worker") == {(0, 1): 200, (1, 3): 200, (2, 4): 200}


@pytest.mark.usefixtures("interrupted")
@pytest.mark.parametrize(
    ("cases", "settings", "difference"),
    [
        (slice(None), {"iterations": 5}, "iterations was 200, and is 5"),
        (slice(2), {}, 'case "third" .* is gone'),
        (slice(None, None, -1), {}, "another order"),
    ],
)
def test_another_runs_journal_is_refused_and_left_as_it_is(cases, settings, difference):
    calls, before = Counter(), {path: path.read_bytes() for path in Path().glob("run*")}
    with pytest.raises(mb.MemobenchError, match=difference):
        mb.run(three_cases(calls)[cases], save_to="run.parquet", resume=True, **settings)
    assert not calls
    assert {path: path.read_bytes() for path in Path().glob("run*")} == before


@pytest.mark.usefixtures("interrupted")
def test_a_torn_last_record_is_ignored_by_loading_and_resuming():
    journal = Path("run.parquet.journal")
    Path("run.parquet").unlink()
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:5])[:-9])
    assert sizes(mb.load("run.parquet"), "case", "stopping") == {("first", "unfinished"): 30}
    assert len(mb.run(three_cases(Counter()), save_to="run.parquet", resume=True)) == 600


def test_ctrl_c_ends_a_sweep():
    begun = []

    def at(size):
        return mb.Case("c", lambda: signal.raise_signal(signal.SIGINT), setup=lambda: begun.append(size))

    with pytest.warns(mb.MemobenchWarning, match="interrupted"):
        mb.run(mb.sweep(at, size=[1, 2]))
    assert begun == [1]


def test_a_journal_of_version_1_opens():
    shutil.copy(ROOT / "tests/experiment/journal-1.jsonl", "run.parquet.journal")
    samples = mb.load("run.parquet")
    assert samples[["case", "item", "duration_ms", "ok"]].values.tolist() == [
        ["done", "a", 1, True],
        ["done", "b", 2, True],
        ["cut", "a", 1, False],
    ]
    assert set(samples["stopping"]) == {"unfinished"}


def test_a_journal_of_a_later_version_is_refused():
    text = (ROOT / "tests/experiment/journal-1.jsonl").read_text()
    Path("run.parquet.journal").write_text(text.replace('"version":1', '"version":2', 1))
    with pytest.raises(mb.MemobenchError, match=r"run\.parquet\.journal.*version"):
        mb.load("run.parquet")

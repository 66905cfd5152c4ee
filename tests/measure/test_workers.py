import os
import re
import signal
import sqlite3
import subprocess
import sys

import psutil
import pytest
from IPython.core.interactiveshell import InteractiveShell

import memobench as mb
from memobench.measure.workers import pool, remote


def test_each_replicate_has_a_fresh_light_worker_for_each_candidate():
    def where(_):
        return {"pid": os.getpid(), "heavy": len({"pandas", "scipy", "matplotlib"} & set(sys.modules))}

    samples = mb.run([mb.Case("c", dict, candidate=name, score=where) for name in "ab"], processes=2)
    assert samples.groupby(["candidate", "process"], observed=True)["pid"].nunique().tolist() == [1] * 4
    assert len(set(samples["pid"]) - {os.getpid()}) == 4
    assert not samples["heavy"].any()
    assert not any(psutil.pid_exists(int(pid)) for pid in set(samples["pid"]))

    in_time = samples.sort_values("start_ms")
    assert (in_time["start_ms"].diff()[1:] >= in_time["duration_ms"].shift()[1:]).all()
    assert in_time.query("process == 1")["block"].is_monotonic_increasing


def layouts(**settings):
    """Return what tells one start of Python from another, for each worker of two replicates."""
    track = settings.pop("track", ())
    cases = [
        mb.Case("c", dict, candidate=name, score=lambda _: {"layout": hash("salted") % 2**40}, **settings)
        for name in "ab"
    ]
    samples = mb.run(cases, processes=2, iterations=1, track=track).query("phase == 'measure'")
    return samples.pivot(index="process", columns="candidate", values="layout")


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_the_workers_of_a_replicate_share_a_memory_layout_and_replicates_do_not(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    before = set(psutil.Process().children(recursive=True))
    found = layouts()
    assert found["a"].tolist() == found["b"].tolist()
    assert len({*found["a"], hash("salted") % 2**40}) == 3
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"cold": 1}, {"warmup": 0}, {"track": "memory"}])
def test_workers_are_not_forked_where_that_would_show_in_a_reading(settings, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    assert layouts(**settings).stack().nunique() == 4


def test_no_worker_is_starting_or_ending_while_a_block_is_timed(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_IDLE", 4)  # so that the third replicate's start later
    starting, ending, busy = set(), set(), []

    def also(owner, name, action):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda one, *rest: (method(one, *rest), action(one))[0])

    also(pool.Worker, "__init__", starting.add)
    also(pool.Worker, "wait_until_ready", starting.discard)
    also(pool.Worker, "shut_down", ending.add)
    also(pool.Worker, "wait_for_exit", ending.discard)
    also(remote.RemoteCase, "run_block", lambda _: busy.append(len(starting | ending)))
    mb.run({"a": dict, "b": dict}, processes=3, iterations=1)
    assert busy == [0] * 12


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs the cores that a process may use")
def test_a_worker_may_use_every_core_in_its_calls_and_hooks(tmp_path):
    def cores(*_):
        return {"cores": len(os.sched_getaffinity(0))}

    case = mb.Case("c", dict, score=cores, teardown=lambda: (tmp_path / "last").write_text(str(cores())))
    assert set(mb.run(case, processes=1, iterations=3)["cores"]) == {cores()["cores"]}
    assert (tmp_path / "last").read_text() == str(cores())


def test_a_worker_that_cannot_start_becomes_failed_rows(monkeypatch):
    monkeypatch.setattr(pool, "_BOOTSTRAP", "raise SystemExit(7)")
    samples = mb.run({"a": dict, "b": dict}, processes=1, iterations=1)
    assert samples["error_message"].tolist() == ["the worker process exited with status 7"] * 2


def test_a_closure_from_a_notebook_cell_runs_in_workers(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell()
    cell = """
import memobench as mb
factor = 3
def times(n):
    return lambda: n * factor
samples = mb.run(mb.Case("c", times(2), validate=lambda result: result == 6), processes=2, iterations=5)
"""
    shell.run_cell(cell).raise_error()
    assert shell.user_ns["samples"]["ok"].tolist() == [True] * 10


@pytest.mark.parametrize("warmup", [0, 1], ids=["started", "forked"])
def test_a_worker_that_kills_itself_becomes_failed_rows_and_the_rest_goes_on(warmup):
    def die(ctx):
        if ctx.iteration == 10 and not ctx.warmup:
            os.kill(os.getpid(), signal.SIGKILL)

    samples = mb.run({"dies": die, "lives": dict}, processes=2, iterations=20, warmup=warmup)
    assert samples["ok"].tolist() == ([True] * 10 + [False] * 10) * 2 + [True] * 40
    assert set(samples["error_message"].dropna()) == {"the worker process was killed by signal 9"}
    assert mb.compare(samples, "lives")["verdict"].tolist() == ["worse"]


def test_a_worker_that_hangs_with_the_interpreter_locked_is_stopped():
    case = mb.Case("c", lambda: re.match(r"(a+)+$", "a" * 99 + "b"), timeout=0.05)
    samples = mb.run([case, mb.Case("c", dict, candidate="rival")], processes=1, iterations=2, warmup=1)
    assert samples["error_type"].tolist()[:2] == ["TimeoutError"] * 2
    assert samples["ok"].tolist() == [False, False, True, True]


def test_a_workers_error_is_raised_on_request():
    with pytest.raises(ZeroDivisionError):
        mb.run(lambda: 1 / 0, processes=1, capture_errors=False)


def test_what_cannot_go_to_a_worker_is_refused_with_the_remedy():
    connection = sqlite3.connect(":memory:")
    with pytest.raises(mb.MemobenchError, match=r'candidate "db" cannot be sent .* `setup`'):
        mb.run({"db": lambda: connection.total_changes}, processes=1)
    connection.close()


def test_what_a_worker_cannot_load_becomes_failed_rows():
    class Unloadable:
        def __reduce__(self):
            return __import__, ("no_such_module",)

    samples = mb.run(lambda held=Unloadable(): held, processes=1, iterations=2)  # noqa: B008
    assert samples["error_type"].tolist() == ["ModuleNotFoundError"] * 2


def test_importing_the_package_or_asking_for_help_loads_nothing_heavy():
    heavy = {"numpy", "pandas", "scipy", "matplotlib"}
    program = f"import sys, memobench, memobench.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_verdict_loads_no_reader_of_files_and_nothing_that_draws():
    unused = {"msgspec", "filelock", "tabulate", "matplotlib", "scipy.stats"}
    program = (
        "import sys, memobench as mb; mb.compare(mb.run({'a': dict, 'b': dict}, iterations=5)); "
        f"print({unused} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"

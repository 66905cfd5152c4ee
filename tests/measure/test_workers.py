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


def test_a_worker_that_kills_itself_becomes_failed_rows_and_the_rest_goes_on():
    def die(ctx):
        if ctx.iteration == 10:
            os.kill(os.getpid(), signal.SIGKILL)

    samples = mb.run({"dies": die, "lives": dict}, processes=2, iterations=20, warmup=0)
    assert samples["ok"].tolist() == ([True] * 10 + [False] * 10) * 2 + [True] * 40
    assert set(samples["error_message"].dropna()) == {"the worker process was killed by signal 9"}
    assert mb.compare(samples, "lives")["verdict"].tolist() == ["worse"]


def test_a_worker_that_hangs_with_the_interpreter_locked_is_stopped():
    case = mb.Case("c", lambda: re.match(r"(a+)+$", "a" * 99 + "b"), timeout=0.05)
    samples = mb.run(case, processes=1, iterations=2, warmup=0)
    assert samples["error_type"].tolist() == ["TimeoutError"] * 2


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

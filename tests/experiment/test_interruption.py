import asyncio
import os
import signal
import time

import pytest

import memobench as mb


def interrupted(what, **settings):
    with pytest.warns(mb.MemobenchWarning, match="interrupted"):
        return mb.run(what, **settings)


@pytest.mark.parametrize("kind", ["sync", "async", "timeout", "worker"])
def test_ctrl_c_returns_the_rows_so_far_and_tears_down(tmp_path, kind):
    scheduler = os.getpid()

    def call(ctx):
        if ctx.iteration == 25:
            os.kill(scheduler, signal.SIGINT)
            return asyncio.sleep(10) if kind == "async" else time.sleep(2)
        return asyncio.sleep(0) if kind == "async" else None

    marker = tmp_path / "torn down"
    cut = mb.Case("cut", call, teardown=marker.touch, timeout=60 if kind == "timeout" else None)
    cases = [mb.Case("done", dict), cut, mb.Case("never", dict)]
    samples = interrupted(cases, warmup=0, processes=int(kind == "worker"))
    assert samples.groupby(["case", "stopping"], observed=True).size().to_dict() == {
        ("done", "count"): 200,
        ("cut", "interrupted"): 25,
    }
    assert samples["ok"].all()
    assert marker.exists()


def press_ctrl_c():
    raise KeyboardInterrupt


def test_a_run_cut_between_cases_is_still_marked():
    samples = interrupted([mb.Case("done", dict), mb.Case("cut", dict, setup=press_ctrl_c)])
    assert set(samples["stopping"]) == {"interrupted"}


def test_a_run_cut_at_once_is_an_empty_table():
    samples = interrupted(press_ctrl_c)
    assert samples.empty
    assert "duration_ms" in samples


def test_finished_cases_are_on_disk_while_the_run_goes_on(tmp_path):
    path, seen = tmp_path / "new" / "samples.parquet", []
    second = mb.Case("second", dict, setup=lambda: seen.extend(mb.load(path)["case"]))
    samples = mb.run([mb.Case("first", dict), second], iterations=2, save_to=path)
    assert seen == ["first", "first"]
    assert mb.load(path).equals(samples)


def test_samples_are_saved_before_an_error_is_raised(tmp_path):
    path = tmp_path / "samples.parquet"
    with pytest.raises(ZeroDivisionError):
        mb.run(lambda ctx: 1 / (50 - ctx.iteration), warmup=0, capture_errors=False, save_to=path)
    assert mb.load(path)["stopping"].tolist() == ["interrupted"] * 50

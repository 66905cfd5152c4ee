import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import memobench as mb
from memobench.cli import main


def kill_host_in_setup(tally, number):
    """Return a setup that kills the executor's worker above it the `number`-th time that it runs."""

    def setup():
        with tally.open("a") as file:
            file.write("x")
            file.flush()
            if file.tell() == number:
                os.kill(os.getppid(), signal.SIGKILL)

    return setup


def test_threads_time_one_replicate_at_a_time():
    with ThreadPoolExecutor(3) as pool:
        samples = mb.run({"a": dict, "b": list}, executor=pool, processes=3, iterations=20)
    assert samples.groupby(["process", "candidate"], observed=True).size().tolist() == [20] * 6
    assert samples.sort_values("start_ms")["process"].diff().ne(0).sum() == 3


def test_a_broken_pool_loses_no_finished_replicate(tmp_path):
    case = mb.Case("c", dict, setup=kill_host_in_setup(tmp_path / "tally", 2))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        samples = mb.run(case, executor=pool, processes=3, iterations=2)
    assert samples["ok"].tolist() == [True] * 2 + [False] * 4
    assert set(samples["error_type"].dropna()) == {"BrokenProcessPool"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": {"MEMOBENCH_MACHINE": "node"}}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=2, local_directory=tmp_path_factory.mktemp("dask"), **settings
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_killed_dask_worker_leaves_every_replicate_exactly_once(client, tmp_path):
    tally = tmp_path / "tally"
    cases = [
        mb.Case("c", dict, candidate="a", setup=kill_host_in_setup(tally, 3)),
        mb.Case("c", list, candidate="b"),
    ]
    samples = mb.run(cases, executor=client, processes=5, iterations=20)
    assert len(tally.read_text()) > 5
    assert samples["ok"].all()
    assert samples.groupby(["process", "candidate"], observed=True).size().tolist() == [20] * 10
    assert samples.groupby("process")["start_ms"].min().is_unique
    assert set(samples["machine"]) == {"node"}


def test_the_command_takes_a_dask_address(client, tmp_path):
    bench, saved = tmp_path / "bench.py", tmp_path / "run.parquet"
    bench.write_text("import memobench as mb\nsuite = mb.Suite('s', [mb.Case('c', lambda: 1)])")
    arguments = [
        "run",
        str(bench),
        "--dask",
        client.scheduler.address,
        "--processes",
        "2",
        "--save",
        str(saved),
    ]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert mb.load(saved).groupby("machine", observed=True)["ok"].sum().to_dict() == {"node": 400}

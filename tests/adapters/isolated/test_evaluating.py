"""Isolated systems in an evaluation: the kept store, failures, the gateway, the cap, kills and executors."""

import functools
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

import memobench as mb
from memobench.adapters import Isolated
from tests.adapters.isolated import systems
from tests.evaluation.doubles import conversations, questions, stamp
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def evaluate(tmp_path):
    return functools.partial(mb.evaluate, controls=(), progress=False, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("factory", "ingests"),
    [(systems.Durable, 1), (systems.DurableRetriever, 1), (systems.InMemoryAfterAll, 2)],
)
def test_a_new_top_k_needs_no_new_ingest_if_the_store_really_holds_the_data(
    factory, ingests, evaluate, tmp_path
):
    mine = {"mine": Isolated(factory, env={"CALLS": (calls := tmp_path / "calls")})}
    first, second = (evaluate(mine, conversations(1), top_k=top_k) for top_k in (1, 2))
    assert calls.read_text().count("remember") == 2 * ingests
    assert (
        questions(first)["evidence_recall"].tolist()
        == questions(second)["evidence_recall"].tolist()
        == [1] * 4
    )
    assert stamp(second)["reused"]["ingest"] == 2 - ingests
    assert (second["case"] == "evaluate/ingest").sum() == 1


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_questions_leave_no_mark_on_the_kept_store(evaluate, tmp_path):
    for top_k in (1, 2):
        evaluate({"mine": Isolated(systems.Marking)}, conversations(1), top_k=top_k)
    assert str(mb.explain(tmp_path / "out")["retrieved"].iloc[0]).count("asked 1") == 1


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_a_crash_costs_one_build_and_a_system_that_cannot_start_is_left_out(evaluate):
    candidates = {
        "crashes": Isolated(systems.Crashing, env={"ON": "person1"}),
        "broken": Isolated(systems.broken, env={"DB": "x"}),
    }
    with pytest.warns(mb.MemobenchWarning, match="(?s)broken.*the database is down"):
        rows = questions(evaluate(candidates, conversations(2)))
    assert set(rows["candidate"]) == {"crashes"}
    assert rows["evidence_recall"].tolist() == [1] * 4 + [0] * 4


@pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")
def test_a_system_that_always_crashes_is_given_up(evaluate):
    samples = evaluate({"crashes": Isolated(systems.Crashing, env={"ON": "person"})}, conversations(5))
    assert "crashed in 3 builds in a row" in stamp(samples)["given_up"]["crashes"]


def test_two_versions_of_one_library_are_compared_in_one_call(evaluate, wheel):
    wheel("1.0", "KEEP = 0")
    wheel("2.0", "KEEP = 1")
    versions = {one: Isolated(systems.OnALibrary, requires=[f"tiny-ranker=={one}"]) for one in ("1.0", "2.0")}
    evaluate(versions, conversations(1), dry_run=True)
    assert "versions" not in versions["1.0"].settings()
    samples = evaluate(versions, conversations(1))
    assert questions(samples).groupby("candidate")["evidence_recall"].mean().tolist() == [0, 1]
    assert all(
        f'"tiny-ranker": "{one}"' in json.dumps(samples.attrs["runs"], default=str) for one in versions
    )


class CentModel:
    """Costs a cent a call, and notes each prompt in a file."""

    max_tokens = 10

    def __init__(self, log):
        self.log = Path(log)

    def cost(self, input_tokens, output_tokens):
        return 0.01

    def __call__(self, prompt):
        with self.log.open("a") as file:
            file.write(f"{prompt!r}\n")
        return mb.Reply("a fact", input_tokens=5, output_tokens=1, cost_usd=0.01)

    def paid(self):
        return Counter(self.log.read_text().splitlines())


def test_the_cap_holds_with_eight_processes_and_the_next_call_pays_only_the_rest(evaluate, tmp_path):
    model = CentModel(tmp_path / "paid")
    call = functools.partial(evaluate, {"mine": Isolated(systems.Asking, model=model)}, conversations(8))
    with pytest.warns(mb.MemobenchWarning, match="max_cost_usd"):
        call(concurrency=8, max_cost_usd=0.105)
    assert 0 < model.paid().total() <= 10
    samples = call(concurrency=8)
    assert (model.paid().total(), len(model.paid()), samples["ok"].all()) == (32, 32, True)
    assert (samples["llm_calls"].sum(), samples["input_tokens"].sum()) == (32, 160)


KILLED = """
import sys, memobench as mb
from tests.adapters.isolated import systems, test_evaluating as tests
mine = mb.adapters.Isolated(systems.Asking, model=tests.CentModel("paid"), env={"WAIT_FOR": sys.argv[1]})
samples = mb.evaluate({"mine": mine}, tests.conversations(2), controls=(), out="out")
assert samples["ok"].all() and samples["llm_calls"].sum() == 8
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_killed_run_leaves_no_process_and_its_answered_requests_are_replayed(tmp_path):
    command = [sys.executable, "-c", KILLED, go := tmp_path / "go"]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    with subprocess.Popen(command, **options) as run:
        while not go.with_suffix(".waiting").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.05)
        _, system = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(signal.SIGKILL)
    system.wait(60)
    assert CentModel(tmp_path / "paid").paid().total() == 2
    go.touch()
    subprocess.run(command, check=True, **options)
    assert list(CentModel(tmp_path / "paid").paid().values()) == [1] * 8


def test_it_runs_on_a_dask_worker_and_its_files_still_count(evaluate, tmp_path):
    distributed = pytest.importorskip("distributed")
    model, config = CentModel(tmp_path / "paid"), tmp_path / "config"

    class Local(systems.Asking):
        def retrieve(self, question, top_k):
            return super().retrieve(question, int(config.read_text()))

    recalls = []
    with distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        for keep in "10":
            config.write_text(keep)
            samples = evaluate({"mine": Isolated(Local, model=model)}, conversations(2), executor=client)
            recalls.append(questions(samples)["evidence_recall"].mean())
    assert (recalls[0], samples["llm_calls"].sum(), model.paid().total()) == (1, 8, 8)
    assert recalls[1] != 1

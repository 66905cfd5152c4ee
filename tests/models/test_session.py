"""The client, the meter, the cache and the budget, with plain functions as models."""

import multiprocessing
import operator
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import memobench as mb
from memobench import MemobenchError, Reply
from memobench.models import meter as meters
from memobench.models.budget import READER, SYSTEMS, Budget, RunStopped
from memobench.models.calls import chat, embed
from memobench.models.endpoints import prompt_request
from memobench.models.failures import Cause, ModelFailure
from memobench.models.remote import RemoteCalls
from memobench.models.session import ModelSession

ASKED = prompt_request("Where?")


class Scripted:
    """Gives, raises or calls each of `script` in turn, and then echoes. Its bound is $1 a call."""

    max_tokens = 10

    def __init__(self, *script, cost_usd=1.0):
        self.script, self.prompts, self.cost_usd = list(script), [], cost_usd

    def cost(self, input_tokens, output_tokens):
        return 1.0

    def __call__(self, prompt):
        self.prompts.append(prompt)
        step = self.script.pop(0) if self.script else prompt
        if isinstance(step, Exception):
            raise step
        return Reply(
            step() if callable(step) else step, input_tokens=3, output_tokens=2, cost_usd=self.cost_usd
        )


def busy():
    return ModelFailure("busy", Cause.TRANSIENT, wait_s=0.001)


@pytest.fixture
def session(tmp_path):
    with ModelSession(tmp_path / "run") as session:
        yield session


@pytest.fixture
def now(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(meters, "real_time", SimpleNamespace(perf_counter=lambda: now.seconds))

    def advance(seconds):
        now.seconds += seconds
        return "done"

    monkeypatch.setattr(Budget, "sleep", lambda self, seconds: advance(seconds))
    return advance


def test_a_reply_is_paid_once_for_each_repeat_and_keeps_its_cost(tmp_path):
    model = Scripted()
    for _ in range(2):
        with ModelSession(tmp_path) as session:
            client = session.client(READER, model)
            replies = [client.ask("a"), client.ask("a"), client.ask("a", repeat=1)]
    assert model.prompts == ["a", "a"]
    assert [(each.text, each.cost_usd, each.replayed) for each in replies] == [("a", 1, True)] * 3
    assert session.budget.total_usd == 0


def test_equal_requests_in_flight_are_sent_once(session):
    model = Scripted()
    client = session.client(READER, model)
    with ThreadPoolExecutor(8) as threads:
        assert {each.text for each in threads.map(client.ask, ["a"] * 32)} == {"a"}
    assert model.prompts == ["a"]


def test_a_function_loses_its_thinking_and_may_be_async(session):
    async def model(prompt):
        return "<think>Linz?</think>Graz"

    assert session.client(READER, model).ask("?").text == "Graz"


def test_an_empty_reply_is_asked_for_once_more_and_then_recurs(session):
    model = Scripted("", "Graz", " ", "<think>")
    client = session.client(READER, model)
    assert (client.ask("a").text, client.cached("a").text) == ("Graz", "Graz")
    for _ in range(2):
        with pytest.raises(ModelFailure, match="empty reply"):
            client.ask("b")
    assert (len(model.prompts), client.cached("b").recurs, client.cached("c")) == (4, True, None)


def test_an_outage_is_not_kept_and_a_model_that_is_down_fails_fast(session):
    model = Scripted(RuntimeError("oops"), "Graz", *(busy() for _ in range(100)))
    client = session.client(READER, model)
    with pytest.raises(ModelFailure, match="RuntimeError: oops") as raised:
        client.ask("a")
    assert (raised.value.recurs, client.cached("a"), client.ask("a").text) == (False, None, "Graz")
    for number in range(20):
        with pytest.raises(ModelFailure, match="busy"):
            client.ask(str(number))
    assert len(model.prompts) == 2 + 6 + 1 + 1


def test_a_late_call_costs_all_that_it_may(tmp_path):
    release = threading.Event()
    with (
        ModelSession(tmp_path, timeout=0.01, max_cost_usd=5) as session,
        pytest.raises(ModelFailure, match="timeout"),
    ):
        session.client(READER, Scripted(release.wait)).ask("a")
    release.set()
    assert session.budget.total_usd == 1


@pytest.mark.parametrize("cost_usd", [1.0, 3.0], ids=["as it says", "more than it says"])
def test_the_cap_holds_for_many_calls_at_once(tmp_path, cost_usd):
    model = Scripted(cost_usd=cost_usd)
    with ModelSession(tmp_path, max_cost_usd=10) as session, ThreadPoolExecutor(16) as threads:
        client = session.client(READER, model)
        for future in [threads.submit(client.ask, str(number)) for number in range(32)]:
            with suppress(RunStopped):
                future.result()
    assert 6 <= len(model.prompts) * cost_usd == session.budget.total_usd <= 10
    assert session.budget.capped


def test_a_cap_is_refused_for_a_model_that_tells_its_cost_only_afterwards(tmp_path):
    def model(prompt):
        pytest.fail("it was called")

    with ModelSession(tmp_path, max_cost_usd=1) as session:
        for use in (lambda: session.client(READER, model), lambda: session.check([model])):
            with pytest.raises(MemobenchError, match="cannot be enforced"):
                use()
        with session.meter(0).active() as meter, pytest.raises(ModelFailure):
            chat(model, ASKED)
    assert "cannot be enforced" in meter.outage


def test_a_models_call_draws_on_the_reservation_of_the_system_that_makes_it(tmp_path):
    with ModelSession(tmp_path, max_cost_usd=1.5) as session:
        model, meter = Scripted(), session.meter(0)
        with session.budget.reserve(SYSTEMS, None), meter.active():
            chat(model, ASKED)
            with pytest.raises(RunStopped):
                chat(model, ASKED)
    assert (meter.stopped, meter.outage, session.budget.total_usd) == (True, None, 1)


def test_a_build_that_asks_again_gets_a_new_reply_and_the_next_build_replays_both(session):
    model = Scripted("first", RuntimeError(), "second")
    with session.meter(0).active() as meter:
        chat(model, ASKED)
        with pytest.raises(ModelFailure):
            chat(model, ASKED)
        chat(model, ASKED)
    with session.meter(0).active():
        assert [chat(model, ASKED).body["message"]["content"] for _ in range(2)] == ["first", "second"]
    assert (len(model.prompts), "RuntimeError" in meter.outage, session.replayed["llm_calls"]) == (3, True, 2)


def test_a_replay_is_as_slow_and_as_dear_and_retries_are_not_the_systems(session, now):
    model = Scripted(ModelFailure("busy", Cause.TRANSIENT, wait_s=7), lambda: now(2))
    taken = []
    for _ in range(2):
        with session.meter(0).active() as meter:
            chat(model, ASKED)
        taken.append(meter.take())
        assert meter.take() == {}
    assert [(each.pop("adjust_ms"), each.pop("retry_calls")) for each in taken] == [(-7000, 1), (2000, 0)]
    assert taken[0] == taken[1]
    assert (taken[1]["model_ms"], taken[1]["input_tokens"], session.cost(taken[1]["bills"], [])) == (
        2000,
        3,
        1,
    )


def test_calls_side_by_side_share_their_time(now):
    clock = meters.SharedClock()
    with clock.span() as long:
        now(1)
        with clock.span() as short:
            now(2)
    assert (long.seconds, short.seconds) == (2, 1)


def test_a_systems_own_thread_is_booked_to_the_only_build_and_else_leaves_the_usage_unknown(session):
    model, first, second = Scripted(), session.meter(0), session.meter(1)
    with first.active(), ThreadPoolExecutor(1) as threads:
        threads.submit(chat, model, ASKED).result()
        assert first.take()["cost_usd"] == 1
        with second.active():
            threads.submit(chat, model, ASKED).result()
    assert [first.take()["llm_calls"], second.take()["cost_usd"]] == [None, None]
    assert session.budget.total_usd == 2


def test_a_local_embedders_vectors_are_replayed_and_its_error_is_an_outage(session):
    class Embedder:
        calls = 0

        def embed(self, texts):
            self.calls += 1
            return [[1.5, 1 / len(text)] for text in texts]

    session.check([embedder := Embedder()])
    for _ in range(2):
        with session.meter(0).active():
            np.testing.assert_array_equal(embed(embedder, ["ab", "abcd"]), [[1.5, 0.5], [1.5, 0.25]])
    assert embedder.calls == 1
    with session.meter(0).active() as meter, suppress(Exception):
        embed(embedder, [""])
    assert "ZeroDivisionError" in meter.outage


def test_outside_a_meter_nothing_is_cached():
    model = Scripted("a", "b")
    assert [chat(model, ASKED).body["message"]["content"] for _ in range(2)] == ["a", "b"]


def test_a_reply_keeps_its_usage_through_pickling():
    reply = pickle.loads(pickle.dumps(Reply("Paris", input_tokens=3, cost_usd=0.5, truncated=True)))
    assert (reply, reply.input_tokens, reply.output_tokens, reply.truncated) == ("Paris", 3, None, True)


def test_a_dry_run_reads_the_cache_and_writes_nothing(tmp_path):
    with ModelSession(tmp_path / "run") as session:
        session.client(READER, str.upper).ask("a")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for folder, text in (("run", "A"), ("other", None)):
        with ModelSession(tmp_path / folder, read_only=True) as session:
            assert getattr(session.client(READER, str.upper).cached("a"), "text", None) == text
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(("problem", "message"), [("later", "later release"), ("damaged", "damaged")])
def test_a_cache_that_cannot_be_read_is_named_before_any_call(tmp_path, problem, message):
    file, model = tmp_path / "replies.sqlite", Scripted()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    if problem == "damaged":
        file.write_text("not a database" * 100)
    with ModelSession(tmp_path) as session, pytest.raises(MemobenchError, match=message):
        session.client(READER, model).ask("a")
    assert model.prompts == []


def test_a_call_may_run_on_an_executor_and_a_worker_shares_the_cache(tmp_path):
    with ThreadPoolExecutor(1) as pool, ModelSession(tmp_path, remote=RemoteCalls(pool)) as session:
        assert session.client(READER, str.upper).ask("a").text == "A"
        with pickle.loads(pickle.dumps(session.for_worker(None))).open() as worker:
            assert worker.client(READER, str.upper).cached("a").text == "A"


@pytest.mark.slow
def test_a_worker_that_was_forked_during_one_run_shares_the_cache_of_the_next(tmp_path):
    def ask_on_worker(worker, prompt):
        with worker.open() as session:
            return session.client(READER, str.upper).ask(prompt).replayed, meters.current()

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        remote = RemoteCalls(pool)
        for prompt in "abc":
            with ModelSession(tmp_path) as session, session.meter(0).active():
                client = session.client(READER, str.upper)
                client.ask(prompt)
                packed = remote.pack(partial(ask_on_worker, session.for_worker(None)), "it")
                assert remote.call(operator.call, packed, prompt) == (True, None)
                remote.call(operator.call, packed, prompt * 2)
                assert client.cached(prompt * 2)


@pytest.mark.slow
def test_processes_share_the_cache_and_a_kill_loses_nothing(tmp_path):
    script = (
        "import os, sys; from memobench.models.session import ModelSession\n"
        "client = ModelSession('.').__enter__().client('reader', str.upper)\n"
        "for n in range(200): client.ask(f'{sys.argv[1]}{n}')\n"
        "os.kill(os.getpid(), 9)"
    )
    env = os.environ | {"PYTHONPATH": str(Path(mb.__file__).parents[1])}
    started = [
        subprocess.Popen([sys.executable, "-c", script, name], cwd=tmp_path, env=env) for name in "abc"
    ]
    assert [each.wait() for each in started] == [-signal.SIGKILL] * 3
    with ModelSession(tmp_path, read_only=True) as session:
        client = session.client(READER, str.upper)
        assert all(client.cached(f"{name}{n}") for name in "abc" for n in range(200))

"""Never pay twice: the journal's keys, the dry run, the cap, and runs that are killed."""

import functools
import os
import signal
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

import memobench as mb
from memobench.errors import MemobenchError, MemobenchWarning
from memobench.files.journal import Journal
from tests.evaluation.doubles import (
    CALLS,
    Everything,
    Notebook,
    Priced,
    conversations,
    evaluate,
    judge,
    questions,
    reader,
    stamp,
)
from tests.support import ROOT

RECALLED = {"remember": 4, "retrieve": 8}
READ = {**RECALLED, "read": 8}  # the answers are the same as before, and so are their labels


@pytest.fixture
def again(tmp_path):
    """Makes a call, and returns it with room for changes."""
    call = functools.partial(evaluate, reader=reader, judge=judge, out=tmp_path / "out")
    call.first = call()
    return call


def test_the_same_call_again_makes_none_and_says_so(again, capsys):
    samples = again(progress=None)
    assert not CALLS
    own = ["run", "started_at"]
    pd.testing.assert_frame_equal(samples.drop(columns=own), again.first.drop(columns=own))
    assert stamp(samples)["reused"] == {"ingest": 2, "retrieve": 8, "answer": 8, "judge": 8}
    assert "2 ingests, 8 retrievals, 8 answers, 8 judgements" in capsys.readouterr().err


def test_a_new_candidate_runs_alone_and_its_times_are_a_separate_run(again, tmp_path):
    samples = again({"notebook": Notebook, "all": Everything})
    assert CALLS == READ
    designs = mb.compare(questions(samples), metric=["median", "correct"])["design"]
    assert designs.tolist() == ["separate", "per-query"]
    again({"all": Everything})
    assert set(mb.load(tmp_path / "out")["candidate"]) == {"all"}


def test_a_new_reader_or_budget_retrieves_nothing(again):
    again(reader=lambda prompt: reader(prompt))
    assert CALLS == {"read": 8}  # the answers are the same, and so are their labels
    again(context_tokens=2)
    assert (CALLS["read"], CALLS["retrieve"]) == (8, 0)


def test_a_new_judge_reads_nothing(again):
    again(judge=lambda prompt: judge(prompt))
    assert [*CALLS] == ["judge"]


def test_a_changed_source_setting_or_conversation_is_run_anew(again):
    def tuned(depth):
        made = Notebook()
        made.settings = lambda: {"depth": depth[0]}
        return made

    again({"notebook": Everything})
    assert CALLS == READ
    for depth, calls in ((1, RECALLED), (1, {}), (2, RECALLED)):
        again({"notebook": functools.partial(tuned, [depth])})
        assert calls == CALLS
    again(data=conversations(3))
    assert (CALLS["remember"], CALLS["read"]) == (2, 4)


def test_fresh_runs_a_candidate_or_a_model_again_and_is_then_kept(again):
    again(fresh=["notebook"])
    assert CALLS == RECALLED
    again(fresh=["reader"])
    assert CALLS == {"read": 8}
    again()
    assert not CALLS


def test_a_dry_run_calls_and_writes_nothing_and_foretells_the_calls(tmp_path):
    options = {"reader": Priced(reader), "judge": Priced(judge), "out": tmp_path / "out"}
    plan = evaluate(dry_run=True, **options).set_index("stage")
    assert not CALLS
    assert not options["out"].exists()
    evaluate(**options)
    # Each right answer is also a planted one, whose label it shares.
    assert plan["calls"].sum() == CALLS.total() + 8
    assert plan["cost_usd"].sum() == pytest.approx((CALLS["read"] + CALLS["judge"] + 8) / 100)
    assert plan["cost_usd"].isna().tolist() == [True, True, False, False, False]
    done = evaluate(dry_run=True, **options)
    assert (done["calls"].sum(), done["reused"].tolist()) == (0, plan["calls"].tolist())


@pytest.mark.parametrize("concurrency", [1, 16])
def test_the_cap_holds_and_a_later_call_goes_on(concurrency, tmp_path):
    options = {
        "data": conversations(8),
        "reader": Priced(reader),
        "out": tmp_path,
        "concurrency": concurrency,
    }
    with pytest.warns(MemobenchWarning, match=r"max_cost_usd \(\$0.1000 of \$0.105 spent\)"):
        rows = questions(evaluate(max_cost_usd=0.105, **options))
    assert (CALLS["read"], len(rows), rows["f1"].count(), set(rows["stopping"])) == (
        10,
        32,
        10,
        {"unfinished"},
    )
    assert questions(evaluate(**options))["f1"].count() == 32
    assert CALLS["read"] == 22


class Spender(Notebook):
    price, spent = 0.1, 0

    def remember(self, chat):
        self.spent += 1
        super().remember(chat)

    def usage(self):
        return {"cost_usd": self.price and self.spent * self.price}


@pytest.mark.parametrize("concurrency", [1, 16])
def test_the_cap_covers_what_systems_spend(concurrency):
    with pytest.warns(MemobenchWarning, match="max_cost_usd"):
        evaluate({"spender": Spender}, conversations(16), max_cost_usd=1, concurrency=concurrency)
    assert 8 <= CALLS["remember"] <= 10


def test_a_cap_on_a_system_without_a_price_is_refused():
    with pytest.raises(MemobenchError, match=r'usage\(\) of "x" has no cost_usd'):
        evaluate({"x": type("Unpriced", (Spender,), {"price": None})}, max_cost_usd=1)


def test_a_second_run_in_one_folder_is_refused(tmp_path):
    with Journal(tmp_path / "journal.jsonl"), pytest.raises(MemobenchError, match="another run"):
        evaluate(out=tmp_path)


def test_another_runs_samples_are_not_overwritten(tmp_path):
    mb.save(pd.DataFrame({"case": "search", "duration_ms": [1.0]}), tmp_path / "samples.parquet")
    with pytest.raises(MemobenchError, match="another kind of run"):
        evaluate(out=tmp_path)


def test_without_out_replies_are_kept_and_so_is_an_unfinished_runs_journal(tmp_path):
    asked = []

    def interrupted(prompt):
        asked.append(prompt)
        if len(asked) == 8 + 3:
            raise KeyboardInterrupt
        return reader(prompt)

    def kept():
        return [*(tmp_path / "cache/evaluations").iterdir()]

    evaluate(reader=interrupted)
    evaluate(reader=interrupted)
    assert (kept(), CALLS["read"]) == ([], 0)
    with (
        pytest.warns(MemobenchWarning, match="interrupted.*call it again with out=") as warned,
        pytest.raises(KeyboardInterrupt),
    ):
        evaluate(reader=interrupted, fresh=["reader"])
    assert set(mb.load(kept()[0])["stopping"]) == {"interrupted"}
    assert str(kept()[0]) in str(warned[0].message)
    evaluate(reader=interrupted, out=kept()[0])
    assert CALLS["read"] == 6


KILLED = """
import os, signal, sys
from tests.evaluation import doubles

def count(stage, counting=doubles.count):
    if [stage, str(counting(stage))] == sys.argv[2:] and not os.path.exists(f"{sys.argv[1]}/killed"):
        os.mkdir(f"{sys.argv[1]}/killed")
        os.kill(os.getpid(), signal.SIGKILL)
    print(stage, flush=True)

doubles.count = count
doubles.evaluate(reader=doubles.reader, judge=doubles.judge, out=sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("stage", "call", "ingested_again", "answered"),
    [("remember", 4, 1, 4), ("retrieve", 7, 2, 4), ("read", 6, 0, 5), ("judge", 3, 0, 0)],
)
def test_a_killed_run_goes_on_and_repeats_no_finished_call(stage, call, ingested_again, answered, tmp_path):
    evaluate(reader=reader, judge=judge)
    whole = Counter(CALLS)
    command = [sys.executable, "-c", KILLED, tmp_path, stage, str(call % (whole[stage] + 1))]
    killed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    rows = questions(mb.load(tmp_path))
    assert (len(rows), rows["f1"].count(), set(rows["stopping"])) == (8, answered, {"unfinished"})
    assert mb.explain(tmp_path)["answer"].count() == answered

    resumed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert Counter((killed.stdout + resumed).split()) == whole + Counter(remember=ingested_again)
    rows = questions(mb.load(tmp_path))
    assert (rows["correct"].sum(), set(rows["stopping"])) == (8, {"count"})


@pytest.mark.slow
def test_dask_makes_the_calls_while_the_journal_and_the_cap_stay_here(tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = {"processes": False, "n_workers": 1, "threads_per_worker": 3, "dashboard_address": None}
    with distributed.Client(**cluster) as client:
        options = {"reader": Priced(reader), "executor": client, "out": tmp_path}
        with pytest.warns(MemobenchWarning, match="max_cost_usd"):
            first = evaluate({"spender": Spender}, max_cost_usd=0.45, **options)
        assert sum(stamp(first)["spend_usd"].values()) <= 0.45
        read = CALLS["read"]
        samples = evaluate({"spender": Spender}, **options)
        assert client.cluster.scheduler.n_tasks > 8
    assert (read + CALLS["read"], questions(samples)["f1"].sum(), set(samples["concurrency"])) == (8, 8, {3})


def test_a_newer_journal_is_refused(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"format": "memobench-evaluation-journal", "version": 3}\n')
    with pytest.raises(MemobenchError, match=r"journal\.jsonl.*[Uu]pgrade"):
        evaluate(out=tmp_path)

"""The same call again always makes progress: after a hang, a crash, the cap, an outage or `fresh`."""

import subprocess
import sys
from dataclasses import replace

import pytest

import memobench as mb
from memobench.candidates.timeouts import CallTimeoutError
from memobench.errors import MemobenchError, MemobenchWarning, StartError
from memobench.models import calls
from memobench.models.endpoints import prompt_request
from tests.evaluation.doubles import (
    CALLS,
    Notebook,
    Priced,
    conversations,
    count,
    evaluate,
    questions,
    reader,
    stamp,
)
from tests.support import ROOT


class Dear(Notebook):
    spent = 0

    def remember(self, chat):
        self.spent += 1
        super().remember(chat)

    def usage(self):
        return {"cost_usd": self.spent}


def test_a_system_that_always_hangs_is_given_up_until_the_timeout_is_longer(tmp_path):
    class Late(Notebook):
        def retrieve(self, question, top_k):
            count("retrieve")
            raise CallTimeoutError("the call took longer than its timeout")

    for timeout, asked in ((100, 9), (100, 0), (50, 0), (200, 9)):
        with pytest.warns(MemobenchWarning) as warned:
            samples = evaluate(
                {"late": Late}, conversations(5), timeout=timeout, controls=["bm25"], out=tmp_path
            )
        assert any('"late" was given up' in str(one.message) for one in warned)
        assert (CALLS["retrieve"], set(samples["stopping"])) == (asked, {"count"})
        assert questions(samples).groupby("candidate")["evidence_recall"].mean().to_dict() == {
            "late": 0,
            "bm25": 1,
        }


CRASH = """
import os, sys
from tests.evaluation.doubles import Notebook, evaluate

class Crashing(Notebook):
    def retrieve(self, question, top_k):
        os._exit(139)

samples = evaluate({"crashing": Crashing, "fine": Notebook}, out=sys.argv[1], concurrency=2)
print(samples.groupby("candidate")["ok"].all())
"""


@pytest.mark.slow
def test_a_system_that_ends_the_process_is_named_and_given_up_but_not_its_neighbour(tmp_path):
    command = [sys.executable, "-c", CRASH, tmp_path]
    runs = [subprocess.run(command, cwd=ROOT, capture_output=True, text=True) for _ in range(3)]
    assert [run.returncode for run in runs] == [139, 139, 0]
    assert '"crashing" was given up, since the process ended 2 times' in runs[2].stderr
    assert runs[2].stdout.split()[1:5] == ["crashing", "False", "fine", "True"]


def test_a_system_that_never_starts_is_left_out_and_named():
    class Absent(Notebook):
        def clear(self):
            raise StartError("no such package")

    with pytest.warns(MemobenchWarning, match='"absent" is left out.*no such package'):
        samples = evaluate({"absent": Absent, "fine": Notebook})
    assert (set(samples["candidate"]), set(samples["stopping"])) == ({"fine"}, {"count"})
    assert [*stamp(samples)["left_out"]] == ["absent"]
    with pytest.raises(MemobenchError, match="no such package"):
        evaluate({"absent": Absent})


def test_a_cap_below_one_ingest_is_refused_before_it_is_spent_again(tmp_path):
    with pytest.warns(MemobenchWarning, match="max_cost_usd"):
        evaluate({"dear": Dear}, max_cost_usd=1.5, out=tmp_path)
    with pytest.raises(MemobenchError, match='does not cover one ingest of "dear"'):
        evaluate({"dear": Dear}, max_cost_usd=1.5, out=tmp_path)
    assert not CALLS
    assert set(evaluate({"dear": Dear}, max_cost_usd=9, out=tmp_path)["stopping"]) == {"count"}


def test_a_cap_below_one_call_says_so():
    with pytest.warns(MemobenchWarning, match="less than one call may cost, so raise it"):
        evaluate(reader=Priced(reader), max_cost_usd=0.001)


def test_a_fresh_run_that_the_cap_stops_goes_on(tmp_path):
    options = {"reader": Priced(reader), "out": tmp_path}
    evaluate(**options)
    with pytest.warns(MemobenchWarning, match="max_cost_usd"):
        evaluate(fresh=["reader"], max_cost_usd=0.05, **options)
    assert questions(evaluate(fresh=["reader"], max_cost_usd=0.05, **options))["f1"].count() == 8
    assert CALLS["read"] == 3


def test_an_outage_that_a_system_swallows_is_nobodys_score(tmp_path):
    failed = []

    def model(prompt):
        if not failed:
            failed.append(prompt)
            raise PermissionError("no credit")
        return "a fact"

    class Swallowing(Notebook):
        def remember(self, chat):
            try:
                calls.chat(model, prompt_request(chat.id))
            except Exception:
                return
            super().remember(chat)

    with pytest.warns(MemobenchWarning) as warned:
        rows = questions(evaluate({"mine": Swallowing}, conversations(1), out=tmp_path))
    assert "an outage stopped" in str(warned[0].message)
    assert (rows["pending"].all(), rows["evidence_recall"].count()) == (True, 0)
    assert (
        questions(evaluate({"mine": Swallowing}, conversations(1), out=tmp_path))["evidence_recall"].sum()
        == 4
    )


def test_renumbered_questions_are_not_asked_again(tmp_path):
    data = conversations()
    evaluate(data=data, reader=reader, out=tmp_path)
    renumbered = [replace(question, id=str(n)) for n, question in enumerate(data.questions[::-1])]
    assert (
        questions(evaluate(data=replace(data, questions=renumbered), reader=reader, out=tmp_path))["f1"].sum()
        == 8
    )
    assert not CALLS


def test_a_finished_folder_is_returned_as_it_is_unless_anything_differs(tmp_path):
    data = conversations()
    first = evaluate(data=data, out=tmp_path)["run"][0]
    assert evaluate(data=data, out=tmp_path, concurrency=2)["run"][0] == first
    doubted = replace(data, questions=[replace(question, doubted=True) for question in data.questions])
    assert questions(evaluate(data=doubted, out=tmp_path))["doubted"].all()
    assert evaluate(data=doubted, out=tmp_path, count_tokens=len)["context_tokens"].max() == 18
    (tmp_path / "details.jsonl").unlink()
    evaluate(data=doubted, out=tmp_path, count_tokens=len)
    assert (len(mb.explain(tmp_path)), dict(CALLS)) == (8, {})

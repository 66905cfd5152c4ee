import json

import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.cli import main

MODELS = """
from memobench.protocols import Reply

def reader(prompt):
    return Reply("No information available", cost_usd=0.01)

reader.max_tokens, reader.cost = 10, lambda *tokens: 0.01
"""
SMALL = ["--max-conversations", "2", "--candidate", "mine=memobench.adapters:SqliteMemory"]


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "priced_models.py").write_text(MODELS)
    return lambda *arguments: CliRunner().invoke(main, ["evaluate", *arguments])


def test_with_no_model_the_evidence_is_scored_against_bm25(invoke):
    done = invoke(*SMALL, "--no-report", "--format", "json")
    assert done.exit_code == 0, done.output
    assert {row["baseline"] for row in json.loads(done.stdout)["comparison"]} == {"bm25"}
    samples = mb.load("memobench-results/evaluate")
    assert [*samples["candidate"].unique()] == ["mine", "no memory", "bm25", "gold evidence"]


def test_the_choice_comes_first_and_names_a_budget(invoke):
    done = invoke(*SMALL, "--no-report", "--context-tokens", "50", "--context-tokens", "400")
    assert (done.output.startswith("Choose "), "400" in done.output.splitlines()[0]) == (True, True), (
        done.output
    )
    assert "Verdict" not in done.output
    assert "Verdict" in invoke(*SMALL, "--no-report", "--baseline", "bm25").output


def test_a_dry_run_prints_the_calls_to_come(invoke, tmp_path):
    done = invoke(
        *SMALL, "--control", "none", "--reader", "priced_models:reader", "--dry-run", "--format", "json"
    )
    answers = json.loads(done.stdout)[-1]
    assert (answers["stage"], answers["calls"], answers["cost_usd"]) == ("answer", 24, pytest.approx(0.24))
    assert "In all: up to about $0.240, without the stages whose cost is unknown (ingest, " in done.stderr
    assert not (tmp_path / "memobench-results").exists()


@pytest.mark.parametrize("cap", ["0", "0.5"])
def test_a_run_that_its_cap_stops_exits_with_1_and_the_next_goes_on(invoke, cap):
    arguments = [*SMALL, "--reader", "priced_models:reader", "--no-report"]
    stopped = invoke(*arguments, "--max-cost-usd", cap)
    assert (stopped.exit_code, "max_cost_usd" in stopped.stderr) == (1, True), stopped.output
    resumed = invoke(*arguments)
    assert (resumed.exit_code, "Reusing from" in resumed.stderr) == (0, True), resumed.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--reader", "gpt-4o-mini"], "openai:NAME"),
        (["--baseline", "bm52"], 'did you mean "bm25"'),
        (["--price", "1", "2"], "--reader openai:NAME"),
        (["missing.json"], "missing.json"),
    ],
)
def test_bad_usage_exits_with_2(invoke, arguments, message):
    done = invoke(*arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.output


@pytest.mark.slow
def test_the_report_has_a_folder_of_its_own(invoke, tmp_path):
    done = invoke(*SMALL, "--out", "run")
    assert done.exit_code == 0, done.output
    assert "gold evidence" in (tmp_path / "run/report/report.html").read_text(encoding="utf-8")


def test_explain_says_how_far_past_the_budget_the_evidence_was(tmp_path):
    class Fixed:
        def remember(self, chat):
            self.turn = chat.turns[0]

        def retrieve(self, question, top_k):
            return [*(digit * 40 for digit in "1234"), mb.Memory(self.turn.text, [self.turn.id])]

    log = tmp_path / "chats.jsonl"
    log.write_text('{"conversation": "ann", "role": "user", "content": "I moved to Graz."}')
    asked = [{"question": "Where do I live?", "answer": "Graz", "evidence": ["ann:1"]}]
    chats, out = mb.corpora.conversations(log, questions=asked), tmp_path / "out"
    with pytest.warns(mb.MemobenchWarning, match="no evidence_recall"):
        mb.evaluate({"mine": Fixed}, chats, controls=[], context_tokens=25, out=out, progress=False)
    printed = CliRunner().invoke(main, ["explain", str(out)]).output
    assert "5 retrieved, of which 2 fit the budget; evidence at rank 5" in printed

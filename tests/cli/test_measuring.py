import json
import sys

import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.cli import main
from tests.support import ROOT, shared, simulate

BENCH = """
import sqlite3
import memobench as mb

connection = sqlite3.connect(":memory:")
reads = mb.Suite("reads", [mb.Case("get", lambda: connection.total_changes, candidate=name) for name in "ab"])
writes = mb.Suite("writes", [mb.Case("put", dict)])
everything = reads + writes
"""


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def memobench(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow
def test_the_demo_fits_a_screen_with_its_choice_first_and_writes_reports_that_git_ignores(repository):
    result = memobench("demo", "--processes", 2, "--iterations", 1)
    assert result.exit_code == 0
    lines = result.output.splitlines()
    assert (len(lines) <= 40, max(map(len, lines)) <= 100, lines[0][:7]) == (True, True, "Choose ")
    assert "isolation" in result.output
    assert "memobench-results/demo/report.html" in lines[-1]
    assert (repository.root / "memobench-results/demo/report.html").is_file()
    assert set(mb.load("memobench-results/demo/samples.parquet")["process"]) == {0, 1}
    assert "gold evidence" in result.output
    assert (repository.root / "memobench-results/demo/evaluation/report/report.html").is_file()
    assert repository.git("status", "--porcelain") == ""


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("memobench.reports.render.report", lambda *_, **__: "")


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_scifact_gives_the_reference_scores_and_no_false_verdict(tmp_path):
    result = memobench(
        "retrieval", shared("retrieval/scifact"), "--out", tmp_path, "--warmup", 0, "--format", "json"
    )
    printed = json.loads(result.stdout)
    assert [round(row["ndcg@10"], 4) for row in printed["summary"][2:]] == [0.6824, 0.6683]
    (row,) = (row for row in printed["comparison"] if row["metric"] == "ndcg@10")
    assert (row["verdict"], round(row["p_value"], 2)) == ("inconclusive", 0.15)


@pytest.mark.usefixtures("no_report")
def test_retrieval_takes_the_users_own_candidate(repository):
    repository.write(
        {"forgetful.py": "class Store:\n  def add(self, _): pass\n  def search(self, *_): return []"}
    )
    arguments = [
        "--tokenizer",
        "porter",
        "--candidate",
        "mine=forgetful:Store",
        "--top-k",
        3,
        "--format",
        "json",
    ]
    result = memobench("retrieval", ROOT / "datasets/agent-memories", *arguments)
    verdicts = {row["metric"]: row["verdict"] for row in json.loads(result.stdout)["comparison"]}
    assert verdicts["ndcg@3"] == "worse"


@pytest.mark.parametrize("processes", [0, 1])
def test_run_takes_each_case_of_a_file_once_and_keeps_the_samples(repository, processes):
    repository.write({"bench.py": BENCH})
    result = memobench("run", "bench.py", "--iterations", 5, "--processes", processes)
    assert result.exit_code == 0
    samples = mb.load(result.output.split("Samples: ")[1].strip())
    assert samples.query("ok").groupby(["suite", "case"], observed=True).size().to_dict() == {
        ("reads", "get"): 10,
        ("writes", "put"): 5,
    }


def test_show_and_compare_read_saved_files(tmp_path):
    earlier = mb.save(simulate({"a": 1, "b": 2}), tmp_path / "earlier.parquet")
    later = mb.save(simulate({"a": 3, "b": 2}, seed=1), tmp_path / "later.csv")
    assert "Median" in memobench("show", earlier).output
    assert memobench("show", earlier, "--format", "markdown").output.startswith("# Benchmark: simulated")
    assert json.loads(memobench("show", earlier, "--format", "json").output)["name"] == "simulated"

    def verdicts(*arguments):
        result = memobench("compare", *arguments, "--format", "json")
        assert result.exit_code == 0
        return [(row["candidate"], row["verdict"]) for row in json.loads(result.output)]

    assert verdicts(earlier) == [("b", "worse")]
    assert verdicts(earlier, "--baseline", "b", "--metric", "median,p95") == [("a", "better")] * 2
    assert (
        verdicts(earlier, later) == verdicts(later, "--baseline", earlier) == [("a", "worse"), ("b", "same")]
    )
    assert verdicts(earlier, "--tolerance", "150%") == [("b", "same")]


def test_doctor_reports_every_check():
    result = memobench("doctor")
    assert result.exit_code == 0
    for check in ("Clock's floor", "Load", "CPU governor", "throttling", "BLAS threads", "Smallest change"):
        assert check in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing.py", "missing.py: no such benchmark file"),
        ("run empty.py", "empty.py: has no Suite"),
        ("run broken.py", "broken.py, line 2: does not import (ZeroDivisionError"),
        ("run bench.py --iterations 0", "iterations must be a whole number from 1 to 10,000,000"),
        ("run bench.py --baseline c", 'unknown baseline "c"'),
        ("retrieval nowhere", "nowhere"),
        ("retrieval . --candidate mine", "NAME=module:factory"),
        ("retrieval . --candidate mine=absent:Store", 'cannot load "absent:Store"'),
        ("show bench.py", "bench.py"),
        ("compare run.parquet --metric p59x", 'unknown metric "p59x"'),
        ("compare run.parquet --baseline gone.parquet", 'unknown baseline "gone.parquet"'),
    ],
)
def test_bad_input_exits_with_2_and_one_message(repository, arguments, message):
    repository.write({"bench.py": BENCH, "empty.py": "", "broken.py": "\n1 / 0"})
    mb.save(simulate({"a": 1, "b": 2}), "run.parquet")
    result = memobench(*arguments.split())
    assert result.exit_code == 2
    assert message in result.output
    assert len(result.output.splitlines()) == 1


def test_a_run_that_could_not_be_saved_exits_with_2(repository):
    suite = "mb.Suite('s', [mb.Case('c', dict, teardown=lambda: os.mkdir('run.csv'))])"
    repository.write({"bench.py": f"import os, memobench as mb\nsuite = {suite}"})
    result = memobench("run", "bench.py", "--save", "run.csv")
    assert result.exit_code == 2
    assert "the samples are not saved" in result.stderr


def test_ctrl_c_ends_the_command_and_resume_finds_its_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bench.py").write_text(
        "import os, signal, memobench as mb\n"
        "cut = mb.Case('cut', lambda: os.path.exists('calm') or signal.raise_signal(signal.SIGINT))\n"
        "suite = mb.Suite('s', [mb.Case('done', dict), cut])"
    )
    assert memobench("run", "bench.py").exit_code != 0
    (saved,) = tmp_path.glob("memobench-results/*.parquet")
    before = mb.load(saved)
    (tmp_path / "calm").touch()
    assert memobench("run", "bench.py", "--resume").exit_code == 0
    after = mb.load(saved)
    assert (len(before), len(after), set(after["run"])) == (200, 400, set(before["run"]))


def test_ctrl_c_in_the_demo_does_not_go_on_to_its_next_part(tmp_path, monkeypatch):
    def press(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(mb.adapters.SqliteMemory, "search", press)
    assert memobench("demo", "--processes", 0, "--out", tmp_path).exit_code != 0
    assert not (tmp_path / "behaviour").exists()

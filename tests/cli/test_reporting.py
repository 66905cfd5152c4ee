import json

import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.cli import reporting
from memobench.cli.output import echo_run
from memobench.reports import render
from memobench.reports.catalogue import read_template
from tests.reports.showing import evaluated
from tests.support import simulate


def invoke(command, *words):
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


def test_a_template_is_copied_and_never_over_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke(reporting.template, "release")
    invoke(reporting.template, "release", "mine/weekly.ipynb")
    assert read_template("release.ipynb") == read_template("mine/weekly.ipynb") == read_template("release")

    (tmp_path / "release.ipynb").write_text("my edits")
    with pytest.raises(mb.MemobenchError, match=r"release\.ipynb: this file exists"):
        invoke(reporting.template, "release")
    assert (tmp_path / "release.ipynb").read_text() == "my edits"


def test_an_unknown_template_is_named():
    with pytest.raises(mb.MemobenchError, match='did you mean "comparison"'):
        invoke(reporting.template, "compare")


def test_a_parameter_is_text_where_its_default_is_and_else_json(monkeypatch):
    calls = []
    monkeypatch.setattr(render, "render", lambda *arguments: calls.append(arguments))
    words = '-p title 1.10 -p tolerance 0.10 -p strict True -p metric ["p95"] -p baseline 2'
    invoke(reporting.report, "run.parquet", "--template", "release", *words.split())
    assert calls[0][3] == {
        "title": "1.10",
        "tolerance": 0.1,
        "strict": True,
        "metric": ["p95"],
        "baseline": "2",
    }


def test_limits_and_texts_reach_the_template(monkeypatch):
    calls = []
    monkeypatch.setattr(render, "render", lambda *arguments: calls.append(arguments))
    invoke(reporting.report, "runs", "--at-least", "ndcg@10=0.5", "--at-most", "p95_ms=10", "--texts")
    assert calls[0][3] == {"at_least": {"ndcg@10": 0.5}, "at_most": {"p95_ms": 10}, "texts": True}


@pytest.mark.parametrize("output_format", ["text", "markdown"])
def test_the_output_of_a_run_begins_with_the_choice(capsys, output_format):
    echo_run(simulate({"old": 2, "new": 1}), None, output_format)
    assert capsys.readouterr().out.lstrip("*").startswith("Choose new.")


def test_a_control_that_does_not_search_is_never_called_faster(capsys):
    echo_run(evaluated({"no memory": 0.1, "mine": 0.8}, controls=["no memory"]), "mine", "text")
    sentences = [line for line in capsys.readouterr().out.splitlines() if ": no memory" in line]
    assert [line.partition(" (")[0] for line in sentences] == [
        "evaluate/question: no memory answers worse than mine"
    ]


def test_the_json_of_a_run_has_a_choice_only_among_rivals(capsys):
    echo_run(simulate({"old": 2, "new": 1}), None, "json")
    assert [row["chosen"] for row in json.loads(capsys.readouterr().out)["choice"]] == [True, False]
    echo_run(simulate({"only": 2}), None, "json")
    assert list(json.loads(capsys.readouterr().out)) == ["summary"]


def test_a_parameter_given_twice_is_a_usage_error():
    result = invoke(reporting.report, "run.parquet", "--baseline", "a", "-p", "baseline", "b")
    assert result.exit_code == 2
    assert "given twice" in result.output

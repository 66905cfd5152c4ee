import base64
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.plot.figures import render
from tests.storage import tool_files
from tests.support import simulate

HOSTILE = "<b>a|b</b> $x$ 'q'"
ALWAYS = ["Summary", "Distribution", "CDF and tail", "Timeline"]


@pytest.fixture(scope="module")
def samples():
    search = simulate({"old": 2, HOSTILE: 1}, calls=2, cpu_ms=0.5)
    search["item"] = "q" + (search["iteration"] % 10).astype(str)
    search["recall"] = np.where((search["candidate"] == HOSTILE) & (search["item"] == "q7"), 0.25, 1)
    write = simulate({"old": 1, HOSTILE: 3}, calls=2, case="write")
    write = write.assign(ok=write.index > 0, error_type="OSError", error_message="<i>disk</i> full")
    traced = simulate(
        {"old": 9}, calls=1, case="write", phase="memory", peak_mb=1.0, retained_mb=0.5, rss_mb=9.0
    )
    return pd.concat([search, write, traced])


def test_the_selection_is_at_first_every_row_and_then_follows_the_controls(samples, quick):
    explorer = mb.explore(samples, tab="Summary")
    pd.testing.assert_frame_equal(explorer.selection, samples)
    explorer.cases.value, explorer.candidates.value = ["write"], ["old"]
    pd.testing.assert_frame_equal(explorer.selection, samples.query("case == 'write' and candidate == 'old'"))
    assert "search" not in explorer.view.value


def test_a_tab_for_which_the_samples_have_nothing_is_absent(samples, quick):
    assert list(mb.explore(pd.DataFrame({"case": ["get"], "duration_ms": [1]})).tabs.titles) == ALWAYS
    titles = ("Choice", *ALWAYS, "Comparison", "Quality", "Queries", "Resources", "Errors", "Provenance")
    explorer = mb.explore(samples, tab="Errors")
    assert explorer.tabs.titles == titles
    assert "&lt;i&gt;disk&lt;/i&gt; full" in explorer.view.value


@pytest.mark.parametrize("tab", ["Choice", "Comparison", "Queries", "Errors"])
def test_no_control_takes_the_open_tab_away(samples, quick, tab):
    explorer = mb.explore(samples, tab=tab)
    pages, before = explorer.tabs.children, explorer.view.value
    explorer.cases.value, explorer.candidates.value = ["search"], ["old"]
    assert (explorer.tab, explorer.tabs.children) == (tab, pages)
    assert ("Choose old" if tab == "Choice" else "nothing to show") in explorer.view.value
    explorer.cases.value, explorer.candidates.value = ["search", "write"], ["old", HOSTILE]
    assert explorer.view.value == before


def test_without_outliers_the_table_and_its_chart_give_one_median():
    skewed = pd.DataFrame({"case": "get", "duration_ms": [*range(10, 40), *[900] * 8]})
    explorer = mb.explore(skewed)
    explorer.outliers.value = "drop"
    chart = base64.b64decode(re.search(r'base64,([^"]*)', explorer.view.value)[1]).decode()
    assert "median 24.5 ms" in chart  # with the outliers it is 28.5
    assert re.search(r">(24\.5|24|25) ms<", explorer.view.value)


def test_long_names_that_differ_at_the_end_stay_apart(quick):
    names = [f"sentence-transformers/a-model-with-a-very-long-name-indeed-{end}" for end in ("L6", "L12")]
    explorer = mb.explore(pd.DataFrame({"case": "get", "candidate": names, "duration_ms": 1}), tab="Summary")
    for menu in (explorer.candidates, explorer.baseline):
        assert [(len(label) <= 40, label.rpartition("-")[2]) for label, _ in menu.options] == [
            (True, "L6"),
            (True, "L12"),
        ]


def test_the_verdict_follows_baseline_and_metric(samples, quick):
    explorer = mb.explore(samples)
    explorer.tab, explorer.baseline.value, explorer.metric.value = "Comparison", HOSTILE, "p95"
    assert re.search(r"write: old is [\d.]+× faster than &lt;b&gt;.* at p95", explorer.view.value)
    assert "<b>" not in explorer.view.value


def test_a_score_leads_to_the_queries_that_differ(samples, quick):
    explorer = mb.explore(samples)
    explorer.tab = "Queries"
    assert re.findall(r">(q\d)<", explorer.view.value) == ["q7"]


@pytest.mark.parametrize(
    "tab", [*ALWAYS, "Choice", "Comparison", "Quality", "Queries", "Resources", "Errors", "Provenance"]
)
def test_the_line_of_code_draws_what_the_tab_shows(samples, tab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("memobench.explorer.widget.as_html", lambda _: "")
        explorer = mb.explore(samples)
        explorer.tab, explorer.outliers.value, explorer.scale.value = tab, "drop", "log"
    explorer.cases.value = ["write" if tab in ("Errors", "Resources") else "search"]
    assert_the_code_gives_the_view(explorer, samples=samples)


def assert_the_code_gives_the_view(explorer, **variables):
    namespace, made = {"mb": mb, **variables}, []
    assert "\n" not in explorer.code
    for statement in explorer.code.split("; "):
        made.append((eval if statement.startswith("mb.") else exec)(statement, namespace))
    assert any(made)
    for one in filter(None, made):
        expected = one.to_html() if hasattr(one, "to_html") else base64.b64encode(render(one)).decode()
        assert expected in explorer.view.value
    assert all(namespace[name] is value for name, value in variables.items())
    assert not plt.get_fignums()


@pytest.fixture(scope="module")
def retrieval(tmp_path_factory):
    """A corpus, and a folder of two runs on it of one candidate, whose second tokenizer does not stem."""
    folder, corpus = tmp_path_factory.mktemp("runs"), mb.corpora.sample()
    for day, (name, tokenizer) in enumerate({"before": "porter", "after": "unicode61"}.items(), start=1):
        suite = mb.workloads.retrieval({"mine": mb.adapters.SqliteMemory(tokenizer=tokenizer)}, corpus)
        samples = mb.run(suite, progress=False).assign(started_at=pd.Timestamp(2026, 3, day, tz="UTC"))
        mb.save(samples, folder / f"{name}.parquet")
    return corpus, folder


@pytest.mark.parametrize("tab", ["Comparison", "Queries", "Question"])
def test_a_folder_s_runs_go_by_file_and_date_and_compare_by_question(retrieval, tab):
    corpus, folder = retrieval
    explorer = mb.explore(folder, corpus=corpus)
    explorer.tab = tab
    labels = ["before.parquet, 2026-03-01 00:00", "after.parquet, 2026-03-02 00:00"]
    assert [label for label, _ in explorer.runs.options] == labels
    assert all(label in explorer.view.value for label in labels[: 1 if tab == "Comparison" else 2])
    assert (tab == "Comparison") != any(query.text in explorer.view.value for query in corpus.queries)
    assert_the_code_gives_the_view(explorer, samples="the user's own", corpus=corpus)


def test_without_a_corpus_the_question_tab_asks_for_one(retrieval, quick):
    explorer = mb.explore(retrieval[1])
    explorer.tab = "Question"
    assert "corpus=" in explorer.view.value


def test_the_choice_follows_its_limits(samples, quick):
    explorer = mb.explore(samples.query("case == 'search'"))
    explorer.tab, explorer.at_least.value = "Choice", "recall=0.99"
    assert "Choose old" in explorer.view.value
    explorer.at_least.value, explorer.at_most.value = "", "p95_ms = 1.5, cpu_ms=1"
    assert "Choose &lt;b&gt;" in explorer.view.value
    explorer.at_most.value = "fast"
    assert "NAME=NUMBER" in explorer.view.value


@pytest.mark.parametrize("name", tool_files.ALL)
def test_the_benchmarks_of_another_tool_s_file_compare_with_each_other(tmp_path, name, quick):
    explorer = mb.explore(tool_files.write(tmp_path, name))
    assert "failed" not in explorer.view.value
    explorer.tab = "Comparison"
    assert re.search(r"3\.0\d*×", explorer.view.value)
    before, explorer.baseline.value = explorer.view.value, explorer.cases.value[1]
    assert explorer.view.value != before
    assert explorer.metric.options


@pytest.mark.parametrize(
    ("frame", "sentence"),
    [
        (pd.DataFrame({"case": [], "duration_ms": []}), "The samples have no rows"),
        (pd.DataFrame({"case": ["get"]}), "The samples have no &quot;duration_ms&quot; column"),
    ],
)
def test_a_frame_that_cannot_be_explored_gives_a_sentence(frame, sentence):
    assert sentence in mb.explore(frame).view.value


def test_a_selection_with_no_rows_gives_a_sentence_and_can_be_undone(samples, quick):
    explorer = mb.explore(samples, tab="Summary")
    explorer.candidates.value = []
    assert "No rows match" in explorer.view.value
    assert explorer.selection.empty
    explorer.candidates.value = ["old"]
    assert "<table" in explorer.view.value

"""A report's first lines, and the table and chart behind them."""

import re

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.reports.authoring import SECTIONS
from memobench.reports.folder import ReportFolder
from memobench.reports.inputs import read_samples
from tests.reports.showing import conclusion, markdown, scored, shown
from tests.storage import tool_files
from tests.support import simulate

RIVALS = scored({"rough": 1, "exact": 2, "slow": 4}, {"rough": 0.6, "exact": 0.9, "slow": 0.7})


@pytest.mark.parametrize("section", ["verdict", "overview"])
def test_the_first_line_names_the_choice_how_sure_it_is_and_its_price(section):
    first, price, meaning = conclusion(RIVALS, section)
    assert first.startswith("Choose exact. ")
    assert "surely better than" in first
    assert price.startswith("rough is faster")
    assert meaning.startswith('"Ranking quality" (ndcg@10) is')


def test_the_opening_is_a_sentence_a_table_a_picture_and_at_most_three_notes():
    checks = {name: pd.DataFrame({"check": ["best first"], "status": "wrong"}) for name in ("rough", "slow")}
    opening = shown(RIVALS.assign(labels="model-labelled"), "verdict", conformance=checks)[2:]
    _, table, picture, notes, more = (output.data for output in opening)
    assert (table["text/plain"], picture["text/plain"]) == ("<table>", "<chart>")
    *alarms, meaning = notes["text/plain"].splitlines()
    assert ["fails conformance" in line for line in alarms] == [True, True]
    assert meaning.startswith('"Ranking quality"')
    assert more["text/html"].startswith("<details><summary>2 more notes")


def test_the_limits_are_shown_even_if_nothing_meets_them():
    lines = conclusion(RIVALS, "verdict", at_least={"ndcg@10": 0.995}, at_most={"p95_ms": 9})
    assert lines[1] == "The limits: ranking quality (ndcg@10) at least 99.5%; p95 at most 9.00 ms."


def test_a_pair_has_one_verdict_on_the_page():
    """The lead is just enough for a plain comparison, and not for a choice, which is stricter."""
    samples = scored({"a": 1, "b": 1}, {"a": 0, "b": 0})
    query = samples["item"].astype(int)
    samples["ndcg@10"] = 0.5 + samples["candidate"].eq("a") * (0.06 + np.where(query % 2, 0.204, -0.204))
    assert mb.compare(samples, metric="ndcg@10")["verdict"].tolist() == ["worse"]
    assert "| b | too close |" in markdown(samples, "verdict")
    for baseline in ("a", "b"):
        (row,) = [
            line
            for line in markdown(samples, "differences", baseline=baseline).splitlines()
            if "| ndcg" in line
        ]
        assert "| inconclusive |" in row


def test_a_ratio_never_stands_beside_figures_that_contradict_it():
    samples = simulate({"a": 1, "b": 1.1}, noise=0.001)
    # Background load slows just over half of the rounds of one side, and just under half of the other.
    rounds = samples["block"].nunique()
    last_slow = np.where(samples["candidate"].eq("b"), rounds // 2, rounds // 2 - 2)
    samples["duration_ms"] *= np.where(samples["block"] <= last_slow, 5, 1)
    (row,) = [line for line in markdown(samples, "differences").splitlines() if "| median |" in line]
    assert "| – | – | 1.1" in row


def test_limits_change_the_choice():
    assert conclusion(RIVALS, "verdict", at_most={"p95_ms": 1.5})[0].startswith("Choose rough.")
    assert conclusion(RIVALS, "verdict", at_least='{"ndcg@10": 0.99}')[0].startswith("Nothing is chosen.")


def test_a_measure_that_is_better_when_lower_can_be_declared():
    samples = RIVALS.rename(columns={"ndcg@10": "edits"})
    assert conclusion(samples, "verdict", lower_is_better="edits")[0].startswith("Choose rough.")
    assert not markdown(samples, "frontier", lower_is_better="edits")


def test_one_table_holds_every_candidate_and_the_chart_follows():
    lines = markdown(RIVALS, "verdict", at_least={"ndcg@10": 0.65}).splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]
    assert rows[0][:4] == ["Candidate", "Choice", "Ranking quality", "Median time"]
    assert [row[:2] for row in rows[2:]] == [["exact", "chosen"], ["slow", "slower"], ["rough", "ruled out"]]
    assert rows[2][2].startswith("92.0% (")
    assert lines.count("<chart>") == 1


def test_a_sweep_opens_with_the_fastest_setting_that_reaches_the_floor():
    points = [(8, 1, 0.7), (16, 2, 0.9), (32, 3, 0.95)]
    samples = pd.concat(scored({"hnsw": ms}, {"hnsw": score}, param_ef=ef) for ef, ms, score in points)
    assert conclusion(samples, "verdict", at_least={"ndcg@10": 0.85})[0].startswith("Choose hnsw (ef=16).")


def test_each_case_gets_a_choice_of_its_own():
    samples = pd.concat([simulate({"a": 1, "b": 2}, case="get"), simulate({"a": 2, "b": 1}, case="put")])
    assert [line.split(".")[0] for line in conclusion(samples, "verdict")] == [
        "Choose a for get",
        "Choose b for put",
    ]


def test_verdicts_against_an_earlier_run_stay_in_the_opening():
    lines = conclusion(simulate({"a": 1, "b": 4}), "verdict", baseline=simulate({"a": 1, "b": 2}, seed=1))
    assert lines[0].startswith("Choose a.")
    assert lines[1].startswith("search: b is 2.0")


def test_scores_by_category_are_each_categorys_own_mean():
    samples = RIVALS.assign(category=np.where(RIVALS["iteration"] % 5 == 0, "dates", "names"))
    text = markdown(samples, "categories")
    assert "| Candidate | dates (10) | names (40) |" in text
    assert re.search(r"\| exact \| 90% \| 92\.5% ", text)


@pytest.mark.parametrize(
    ("settings", "opening"),
    [
        ({"at_least": {"ndcg@10": 0.8}, "at_most": {"p95_ms": 5}}, "Ship. "),
        ({"at_least": {"ndcg@10": 0.95}}, "Do not ship. "),
        ({"at_most": {"p95_ms": 1}, "thresholds": mb.Thresholds(max_p99_ms=500)}, "Do not ship. "),
    ],
)
def test_a_release_is_held_to_the_limits_on_the_cases_that_search(settings, opening):
    samples = pd.concat([scored({"a": 2}, {"a": 0.9}), simulate({"a": 50}, case="retrieval/add")])
    assert conclusion(samples, "gate", **settings)[0].startswith(opening)


def test_a_release_that_was_held_to_nothing_says_so():
    assert "only failed calls were looked for" in conclusion(simulate({"a": 1}), "gate")[0]


@pytest.mark.parametrize("section", ["verdict", "overview", "gate"])
def test_every_report_calls_a_models_questions_model_labelled(section):
    assert "model-labelled" in markdown(RIVALS.assign(labels="model-labelled"), section)
    assert "model-labelled" not in markdown(RIVALS, section)


def test_summaries_are_shown_as_far_as_they_go():
    summary = pd.DataFrame(
        {"case": "get", "candidate": "default", "count": [9], "median_ms": 2.0, "mean_ms": 3.0}
    )
    texts = {name: markdown(summary, name) for name in SECTIONS if name not in ("gate", "regressions")}
    assert {*filter(texts.get, texts)} == {"verdict", "overview", "speed", "provenance"}
    assert "get: median 2.00 ms" in texts["verdict"]
    assert "only summaries" in texts["verdict"]
    assert "<chart>" in texts["speed"]


def test_memory_alone_is_shown_with_no_word_of_times_or_failures():
    samples = pd.DataFrame({"case": "get", "duration_ms": np.nan, "memory_mb": [2.0, 2.0]})
    texts = {name: markdown(samples, name) for name in SECTIONS if name not in ("gate", "regressions")}
    assert {*filter(texts.get, texts)} == {"verdict", "overview", "resources", "provenance"}
    assert "get: memory 2.00 MB" in texts["overview"]
    assert "failed" not in "".join(texts.values())


@pytest.mark.slow
@pytest.mark.parametrize("name", [*tool_files.SUMMARIES, *tool_files.MEMORY_ONLY])
def test_another_tools_file_without_times_of_calls_is_reported_from_its_copy_too(tmp_path, name):
    path = tool_files.write(tmp_path, name)
    with ReportFolder(tmp_path / "out", keep_samples=False) as folder:
        folder.begin(read_samples(path))
    text = "\n".join(markdown(tmp_path / "out/samples.parquet", section) for section in SECTIONS)
    assert re.search(r"slow.*6\.00 (ms|MB)", text)
    assert "There is no" not in text.replace("There is nothing to compare", "")

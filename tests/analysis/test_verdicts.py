"""Verdicts at the edges: the right quantity, the right unit, and evidence for "same"."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.analysis import notes
from memobench.analysis.notes import Code
from memobench.analysis.pairs import cases_as_candidates
from tests.support import simulate


def only_row(*arguments, **settings):
    (row,) = mb.compare(*arguments, **settings).to_dict("records")
    return row


def with_measure(name, old, new, **columns):
    """Return a run in which each side has a value for each query."""
    samples = simulate({"a": 1, "b": 1}, calls=-(-len(old) // 20), **columns)
    query = samples["iteration"].to_numpy() % len(old)
    values = np.where(samples["candidate"] == "a", np.asarray(old)[query], np.asarray(new)[query])
    return samples.assign(item=[f"q{n}" for n in query], **{name: values})


@pytest.mark.parametrize("name", ["context_tokens", "cost_usd", "llm_calls", "build_s", "disk_bytes"])
def test_three_times_the_cost_is_worse_without_being_asked(name):
    cost = np.linspace(900, 1100, 200)
    row = mb.compare(with_measure(name, cost, 3 * cost)).set_index("metric").loc[name]
    assert (row["verdict"], row["ratio"], row["note"]) == ("worse", pytest.approx(3), "")


def test_an_unknown_measures_direction_is_said_to_be_assumed_until_it_is_declared():
    samples = with_measure("edits", np.arange(1, 41), np.arange(11, 51))
    assumed, declared = (only_row(samples, metric="edits", lower_is_better=low) for low in (None, ["edits"]))
    assert (assumed["verdict"], notes.codes(assumed)) == ("better", [Code.DIRECTION_ASSUMED])
    assert (declared["verdict"], notes.codes(declared)) == ("worse", [])


def filling(**columns):
    """Return a run in which "b" is usually twice as fast, but stops to merge in every round."""
    samples = simulate({"a": 2, "b": 1}, case="retrieval/add", **columns)
    samples.loc[samples["candidate"].eq("b") & samples["iteration"].mod(10).eq(0), "duration_ms"] *= 91
    return samples.assign(item=samples["iteration"].astype(str))


@pytest.mark.parametrize("processes", [1, 3])
def test_filling_a_store_is_judged_by_its_total(processes):
    samples = filling(processes=processes)
    totals = samples.groupby("candidate", observed=True)["duration_ms"].sum() / processes
    row, summary = only_row(samples), mb.summarize(samples)
    assert (row["metric"], row["verdict"], row["ratio"]) == ("total", "worse", pytest.approx(5, rel=0.05))
    assert [row["baseline_value"], row["value"]] == pytest.approx(totals.tolist())
    assert summary["total_ms"].tolist() == pytest.approx(totals.tolist())
    assert summary.eval("total_low_ms < total_ms < total_high_ms").all()
    assert notes.has(only_row(samples, metric="median"), Code.JUDGED_BY_TOTAL)


def test_half_a_fill_is_not_faster_than_a_whole_one():
    half = filling(stopping="unfinished", seed=1).query("iteration < 100")
    comparison = mb.compare(half, filling())
    assert set(comparison["verdict"]) == {"inconclusive"}
    assert set(comparison["note_codes"]) == {"unequal_work unfinished"}


def test_one_build_asks_for_more_builds():
    row = only_row(simulate({"a": 1, "b": 2}, blocks=1, calls=1, case="index/build"))
    assert (row["verdict"], notes.codes(row)) == ("inconclusive", [Code.TOO_FEW_BUILDS])


def test_the_older_run_is_the_baseline_whatever_the_order_of_the_rows():
    samples = pd.concat([simulate({"a": 2}, seed=1), simulate({"a": 1}, seed=0)])
    for frame in (samples, pd.read_csv(io.StringIO(samples.to_csv()))):
        row = only_row(frame)
        assert (row["baseline"], row["verdict"]) == ("run-0", "worse")


@pytest.mark.parametrize(
    ("name", "old", "new", "verdict"),
    [("f1", 0, 0.5, "better"), ("retained_mb", 0, 5, "worse"), ("reward", -2, -1, "better")],
)
def test_no_ratio_is_given_for_a_baseline_of_0_or_less(name, old, new, verdict):
    row = only_row(with_measure(name, [old] * 60, [new] * 60), metric=name)
    assert np.isnan([row["ratio"], row["ratio_low"], row["ratio_high"]]).all()
    assert (row["verdict"], row["difference"]) == (verdict, pytest.approx(new - old))


def test_times_of_0_are_no_evidence():
    assert only_row(simulate({"a": 0, "b": 0}))["verdict"] == "inconclusive"


def test_a_scores_intervals_stay_inside_its_range():
    row = only_row(with_measure("correct", [1, 1, 0], [0, 0, 1]), metric="correct")
    ends = ("value_low", "baseline_value_high", "difference_low", "difference_high", "ratio_low")
    assert [row[name] for name in ends] == [0, 1, -1, 1, 0]


def test_twenty_right_answers_do_not_prove_a_perfect_score():
    summary = mb.summarize(with_measure("correct", [1] * 20, [0] * 20))
    assert summary[["correct_low", "correct_high"]].to_numpy().round(3).tolist() == [[0.832, 1], [0, 0.168]]


@pytest.mark.parametrize(("scores", "needed"), [([1, 1, 0], 149), ([0.2, 0.9, 0.7], 49)])
def test_equal_scores_are_the_same_only_on_enough_questions(scores, needed):
    few, enough = (
        only_row(with_measure("f1", *[np.resize(scores, count)] * 2), metric="f1")
        for count in (needed - 1, needed)
    )
    assert (few["verdict"], enough["verdict"]) == ("inconclusive", "same")
    assert f"needs {needed} or more" in few["note"]
    assert few["difference_low"] < 0 < few["difference_high"]


def test_equal_times_on_a_faster_machine_are_not_the_same():
    row = only_row(simulate({"a": 1}, seed=1, probe_ms=0.02), simulate({"a": 1}, probe_ms=0.04))
    assert (row["verdict"], notes.codes(row)[0]) == ("inconclusive", Code.MACHINE_CHANGED)


@pytest.mark.parametrize(
    ("times", "probe", "verdict"),
    [(2, 1.5, "inconclusive"), (1 / 2, 1 / 1.5, "inconclusive"), (3, 1.5, "worse"), (1.3, 1.05, "worse")],
)
def test_a_busy_machine_may_slow_work_more_than_it_slows_the_probe(times, probe, verdict):
    row = only_row(simulate({"a": times}, seed=1, probe_ms=0.04 * probe), simulate({"a": 1}, probe_ms=0.04))
    assert row["verdict"] == verdict


@pytest.mark.parametrize(("unit", "blocks"), [(None, 10), ("iteration", 5)])
def test_a_hundredfold_slowdown_among_many_cases_is_worse(unit, blocks):
    samples = pd.concat(
        simulate({"a": 1, "b": 1 if n else 100}, blocks=blocks, calls=1, seed=n, case=f"c{n}")
        for n in range(30)
    )
    assert mb.compare(samples, unit=unit)["verdict"][0] == "worse"


@pytest.mark.parametrize(
    ("failing", "verdict", "codes"),
    [
        ("iteration == 0", "better", []),
        ("iteration % 10 == 0", "worse", [Code.FAILS_MORE_OFTEN]),
        ("iteration >= 0", "worse", [Code.FAILS_MORE_OFTEN]),
        ("block == 3", "inconclusive", [Code.MAY_FAIL_MORE_OFTEN]),
    ],
)
def test_failures_are_tested_on_blocks_and_undone_work_never_wins(failing, verdict, codes):
    samples = simulate({"a": 1, "b": 0.1})
    samples["ok"] = ~samples.eval(f"candidate == 'b' and {failing}")
    row = only_row(samples)
    assert (row["verdict"], notes.codes(row)) == (verdict, codes)


def test_one_query_that_fails_in_every_process_is_one_query():
    scores = np.linspace(0, 0.5, 200)
    samples = with_measure("f1", scores, scores + 0.3, processes=6)
    samples.loc[samples.eval("candidate == 'b' and item == 'q7'"), ["ok", "f1"]] = [False, 0.0]
    row = only_row(samples, metric="f1")
    assert (row["verdict"], notes.codes(row)) == ("better", [Code.MAY_FAIL_MORE_OFTEN])


def test_the_slash_names_a_cluster_only_without_a_cluster_column():
    samples = with_measure("f1", np.full(100, 0.5), 0.5 + np.array([0.3, -0.2, 0.2, -0.1, 0.1]).repeat(20))
    conversation = (samples["iteration"] // 20).astype(str)
    slashed = samples.assign(item=conversation + "/" + samples["item"])
    plain, declared, old_file, unclustered = (
        only_row(frame, metric="f1")
        for frame in (samples, samples.assign(cluster=conversation), slashed, slashed.assign(cluster=None))
    )
    assert plain["p_value"] == unclustered["p_value"] < 0.05 < declared["p_value"] == old_file["p_value"]
    assert "more conversations" in declared["note"]


def test_an_inconclusive_verdict_says_what_it_rules_out():
    row = only_row(simulate({"a": 1, "b": 1}, noise=0.3))
    assert f"outside {row['ratio_low'] - 1:+.1%} to {row['ratio_high'] - 1:+.1%} is ruled out" in row["note"]


@pytest.mark.parametrize(
    ("columns", "verdict"),
    [({}, "inconclusive"), ({"cpu_share": 0.05}, "worse"), ({"case": "evaluate/question"}, "worse")],
)
def test_memory_layout_does_not_excuse_calls_that_wait(columns, verdict):
    assert only_row(simulate({"a": 1, "b": 1.1}, own_state=True, **columns))["verdict"] == verdict


@pytest.mark.parametrize(("culprit", "verdict"), [("b", "inconclusive"), ("a", "better")])
def test_a_candidate_that_leaves_a_thread_busy_cannot_win(culprit, verdict):
    samples = simulate({"a": 2, "b": 1})
    samples["busy_thread"] = np.where(samples["candidate"] == culprit, "spinner", None)
    row = only_row(samples)
    assert row["verdict"] == verdict
    assert f"{culprit} left a thread busy (spinner)" in row["note"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"unrecorded_error": "OSError"}, "b raised OSError"), ({"stopping": "unfinished"}, "was unfinished")],
)
def test_incidents_are_noted_in_summary_and_comparison(columns, words):
    samples = simulate({"a": 1, "b": 1}, **columns)
    assert words in only_row(samples)["note"]
    assert words in mb.summarize(samples)["note"][1]


def test_the_tolerance_that_a_run_stopped_by_is_the_default():
    samples = simulate({"a": 1, "b": 1.01}, noise=0.001, tolerance=0.005)
    assert [only_row(samples, tolerance=given)["verdict"] for given in (None, 0.02)] == ["worse", "same"]


@pytest.mark.parametrize("column", ["session", "start_ms"])
def test_rows_that_did_not_take_turns_are_not_paired(column):
    samples = simulate({"a": 1, "b": 1.05})
    samples[column] = np.where(samples["candidate"] == "b", 1000, 0)
    assert only_row(samples)["design"] == "separate"


def test_a_resumed_run_pairs_only_the_rounds_that_one_session_timed():
    samples = simulate({"a": 1, "b": 1}, noise=0.001)
    samples["session"] = samples.eval("block >= 14 or (candidate == 'b' and block >= 8)").astype(int)
    samples["duration_ms"] *= 1 + samples["session"]
    row = only_row(samples)
    assert (row["design"], row["verdict"]) == ("interleaved", "same")


def test_the_baseline_may_name_a_case_of_a_single_candidate():
    samples = pd.concat(
        simulate({"default": ms}, case=case, param_n=n)
        for case, ms in (("old", 1), ("new", 3))
        for n in (1, 2)
    )
    comparison = mb.compare(samples, "old")
    assert comparison[["candidate", "baseline", "param_n", "design", "verdict"]].to_numpy().tolist() == [
        ["new", "old", n, "separate", "worse"] for n in (1, 2)
    ]
    pd.testing.assert_frame_equal(mb.compare(cases_as_candidates(samples)), comparison)
    with pytest.raises(mb.MemobenchError, match='did you mean "old"'):
        mb.compare(samples, "odl")


@pytest.mark.slow
def test_a_verdict_loads_neither_scipy_stats_nor_matplotlib():
    program = """
import sys, memobench as mb
samples = mb.run({"a": dict, "b": list}, progress=False)
print(mb.summarize(samples), mb.compare(samples, metric=["median", "p95"]))
assert not {"scipy.stats", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_a_score_of_0_has_a_ratio_of_exactly_0():
    assert only_row(with_measure("f1", [1 / 3, 1, 2 / 3], [0, 0, 0]), metric="f1")["ratio"] == 0

"""Each chart draws the numbers that it stands for."""

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.plot.stamp import footnote
from tests.reports.showing import at_budgets, evaluated
from tests.support import simulate


def texts(ax):
    return [text.get_text() for text in ax.texts]


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def marked(ax, marker, **style):
    """Return the points of the lines with this marker and style."""
    chosen = [line for line in ax.lines if line.get_marker() == marker]
    chosen = [line for line in chosen if all(getattr(line, f"get_{key}")() == style[key] for key in style)]
    return [tuple(point) for line in chosen for point in line.get_xydata()]


def test_cases_parameters_runs_and_phases_are_never_mixed():
    parts = [
        simulate({"a": 1}, noise=0, background=0, param_rows=10),
        simulate({"a": 2}, noise=0, background=0, param_rows=10, run="later"),
        simulate({"a": 3}, noise=0, background=0, param_rows=20),
        simulate({"a": 4}, noise=0, background=0, param_rows=10, phase="cold"),
        simulate({"a": 5}, noise=0, background=0, case="put"),
        simulate({"a": 6}, param_rows=10, phase="warmup"),
        simulate({"a": 7}, param_rows=10, phase="memory"),
    ]
    samples = pd.concat(parts)
    panels = mb.plot.distribution(samples).figure.axes
    assert {ax.get_title(): texts(ax) for ax in panels} == {
        "search": ["1.00 ms", "2.00 ms", "3.00 ms"],
        "search (cold)": ["4.00 ms"],
        "put": ["5.00 ms"],
    }
    assert [label.get_text() for label in panels[0].get_yticklabels()][1] == "a, rows=10, later"
    curves = [line for ax in mb.plot.cdf(samples).figure.axes for line in ax.lines]
    assert sorted(tuple(set(line.get_xdata())) for line in curves) == [(1,), (2,), (3,), (4,), (5,)]


def test_the_cdf_and_the_tail_are_the_samples_own_quantiles():
    samples = simulate({"a": 1}, calls=500, noise=0.5)
    times = samples["duration_ms"].to_numpy()
    x, share = mb.plot.cdf(samples).lines[0].get_data()
    assert share[1:] == pytest.approx([(times <= at).mean() for at in x[1:]])
    one_in, values = mb.plot.tail(samples).lines[0].get_data()
    assert one_in[-1] == 1000
    assert values == pytest.approx(np.quantile(times, 1 - 1 / one_in))


def test_the_tail_ends_where_the_calls_do():
    assert mb.plot.tail(simulate({"a": 1}, calls=5)).lines[0].get_xdata()[-1] == 100


def test_any_measure_can_be_drawn_and_a_mistyped_one_is_named():
    samples = simulate({"a": 1}, cpu_ms=0.25)
    ax = mb.plot.distribution(samples, metric="cpu_ms", log=True)
    assert (ax.get_xlabel(), ax.get_xscale(), texts(ax)) == ("CPU time", "log", ["250 µs"])
    with pytest.raises(mb.MemobenchError, match='did you mean "cpu_ms"'):
        mb.plot.cdf(samples, metric="cpu")


def test_a_measure_that_is_always_zero_survives_a_log_scale():
    ax = mb.plot.distribution(simulate({"a": 1}, loop_delay_ms=0.0), metric="loop_delay_ms", log=True)
    assert texts(ax) == ["0 ms"]


def test_a_stall_is_named_at_the_edge_unless_outliers_are_dropped():
    samples = simulate({"a": 1})
    samples.loc[7, "duration_ms"] = 900
    ax = mb.plot.distribution(samples)
    assert ax.get_xlim()[1] < 2
    assert "max 900 ms →" in texts(ax)
    assert "max 900 ms →" not in texts(mb.plot.distribution(samples, outliers="drop"))


def test_percentiles_are_labelled_bars_of_successful_calls_with_the_budget():
    calls = pd.DataFrame(
        {"case": "mine/get", "duration_ms": [*range(101), 5000], "ok": [True] * 101 + [False]}
    )
    ax = mb.plot.percentiles(calls, budget={"get": 120, "put": 1})
    assert [bar.get_width() for bar in ax.patches] == [50, 95, 99]
    assert texts(ax) == ["median 50.0 ms", "p95 95.0 ms", "p99 99.0 ms", "1 of 102 failed", "budget 120 ms"]
    assert list(ax.lines[0].get_xdata()) == [120, 120]


@pytest.mark.parametrize(("budget", "message"), [({"serch": 1}, 'did you mean "search"'), (-1, "above 0")])
def test_a_budget_that_cannot_be_drawn_is_refused(budget, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.plot.percentiles(simulate({"a": 1}), budget=budget)


def test_the_timeline_keeps_warm_up_apart_and_loses_no_lone_spike_or_failure():
    samples = simulate({"a": 1}, calls=1000)
    samples["phase"] = np.where(samples.index < 5, "warmup", "measure")
    samples.loc[12_345, "duration_ms"], samples.loc[777, "ok"] = 50, False
    ax = mb.plot.timeline(samples)
    points = samples[["start_ms", "duration_ms"]].apply(tuple, axis=1)
    assert marked(ax, "o", markerfacecolor="none") == list(points[:5])
    assert points[12_345] in marked(ax, "o")
    assert [x for x, _ in marked(ax, "x")] == [points[777][0]]


def test_the_comparison_shows_interval_tolerance_and_verdict_from_either_frame():
    samples = simulate({"old": 2, "new": 1})
    compared = mb.compare(samples, "new", tolerance=0.05)
    for ax in (mb.plot.comparison(samples, baseline="new", tolerance=0.05), mb.plot.comparison(compared)):
        assert list(ax.lines[0].get_xdata()) == list(compared.loc[0, ["ratio_low", "ratio_high"]])
        assert set(ax.collections[0].get_paths()[0].vertices[:, 0]) == {0.95, 1.05}
        assert (ax.get_title(), texts(ax)[0]) == ("search, against new", "worse")


def test_a_comparison_of_one_candidates_cases_is_drawn():
    samples = pd.concat(simulate({"default": ms}, case=case) for case, ms in (("fast", 1), ("slow", 2)))
    assert texts(mb.plot.comparison(samples, baseline="fast"))[0] == "worse"


def test_quality_shows_the_summarys_interval_and_never_a_stubs_scores():
    real = simulate({"real": 1}).assign(recall=lambda frame: frame["iteration"] % 2 * 1.0)
    stub = simulate({"fake": 1}, backend="stub", recall=1.0)
    ax = mb.plot.quality(pd.concat([real, stub]))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["real"]
    assert list(ax.lines[0].get_xdata()) == list(
        mb.summarize(real).loc[0, ["recall_low", "recall", "recall_high"]]
    )
    with pytest.raises(mb.MemobenchError, match="stub"):
        mb.plot.quality(stub)


def test_the_frontier_rings_the_fastest_that_is_good_enough():
    points = {"param_ef": [1, 2, 3, 4], "duration_ms": [1, 2, 3, 4], "recall": [0.8, 0.96, 0.9, 1.0]}
    ax = mb.plot.frontier(pd.DataFrame({"case": "query", "candidate": "hnsw", **points}), at_least=0.95)
    assert marked(ax, "o", markerfacecolor="none") == [(2, 0.96)]
    assert list(ax.lines[0].get_ydata()) == [0.8, 0.96, 1.0, 1.0]
    assert "hnsw ef=2" in texts(ax)


def test_the_frontier_keeps_data_sets_and_runs_apart():
    points = {"dataset": ["small", "large"] * 2, "run": ["a", "a", "b", "b"], "duration_ms": [1, 2, 3, 4]}
    panels = mb.plot.frontier(pd.DataFrame({"case": "query", "recall": 1.0, **points})).figure.axes
    drawn = {ax.get_title(): [lines(ax)[run].get_xdata()[0] for run in "ab"] for ax in panels}
    assert drawn == {"query on data set small": [1, 3], "query on data set large": [2, 4]}


def test_history_names_the_commit_of_a_step_and_keeps_machines_apart():
    runs = {"captured_at": pd.date_range("2026-01-01", periods=12), "case": "get"}
    runs["commit"] = [letter * 40 for letter in "abcdefghijkl"]
    machines = {"arm": [1.0] * 6 + [1.5] * 6, "x86": [3.0] * 12}
    ax = mb.plot.history(
        pd.concat(pd.DataFrame(runs | {"machine": on, "median_ms": machines[on]}) for on in machines)
    )
    assert texts(ax) == ["ggggggg step 1.50×"]
    assert sorted(lines(ax)["arm"].get_ydata()) == machines["arm"]


def test_scaling_shows_each_candidates_exponent():
    sizes = (10, 100, 1000)
    samples = pd.concat(simulate({"scan": n, "index": 1}, noise=0, background=0, param_rows=n) for n in sizes)
    ax = mb.plot.scaling(samples, by="rows")
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["scan: exponent 1.00 (1.00 to 1.00)", "index: exponent 0.00 (0.00 to 0.00)"]


def test_memory_adds_up_each_process_on_its_own():
    samples = simulate({"leaky": 1}, processes=2, calls=1, phase="memory", retained_mb=0.5, peak_mb=2.0)
    growth, peaks = mb.plot.memory(samples).figure.axes
    assert [line.get_ydata()[-1] for line in growth.lines] == [10, 10]
    assert texts(peaks) == ["2.00 MB"]
    with pytest.raises(mb.MemobenchError, match="track="):
        mb.plot.memory(simulate({"a": 1}))


def test_load_rings_the_most_that_holds_the_limit():
    levels = [(1, 4.0), (2, 5.0), (4, 9.0)]
    calls = [{"param_concurrency": n, "duration_ms": ms} for n, ms in levels for _ in range(n)]
    ax = mb.plot.load(pd.DataFrame(calls).assign(case="get", start_ms=0.0), max_p99_ms=6)
    assert marked(ax, "o", markerfacecolor="none") == [(400, 5)]
    assert {"400/s", "limit 6.00 ms"} <= set(texts(ax))


def test_the_stamp_comes_from_the_columns():
    samples = simulate({"a": 1}, dataset="0123456789abcdef", commit="4f2a91c07e")
    assert footnote(samples) == (
        "Linux x86_64, 2 × Simulated CPU · real back end · memobench 0.1.0 · "
        "commit 4f2a91c · data set 0123456789ab"
    )


def test_a_summary_is_drawn_as_far_as_it_goes_and_no_sample_is_invented():
    times = {"median_ms": [1.0, np.nan], "p95_ms": [2.0, np.nan], "mean_ms": [1.2, 3.0]}
    summary = pd.DataFrame({"case": ["get", "put"], "count": np.nan, **times})
    assert texts(mb.plot.percentiles(summary)) == ["median 1.00 ms", "p95 2.00 ms", "mean 3.00 ms"]
    scored = mb.summarize(simulate({"a": 1}, calls=1, recall=0.5))
    assert [bar.get_width() for bar in mb.plot.quality(scored).patches] == [0.5]
    with pytest.raises(mb.MemobenchError, match="only summaries"):
        mb.plot.cdf(summary)


def test_samples_without_times_draw_the_measure_that_they_have():
    samples = pd.DataFrame({"case": "get", "duration_ms": np.nan, "memory_mb": [2.0, 2.0]})
    assert (
        texts(mb.plot.memory(samples))
        == texts(mb.plot.distribution(samples, metric="memory_mb"))
        == ["2.00 MB"]
    )
    with pytest.raises(mb.MemobenchError, match=r'no times.*metric="memory_mb"'):
        mb.plot.distribution(samples)


def test_the_frontier_draws_each_points_intervals():
    samples = simulate({"a": 1}).assign(recall=lambda frame: frame["iteration"] % 2 * 1.0)
    point = mb.frontier(samples).iloc[0]
    ends = {tuple(end) for line in mb.plot.frontier(samples).lines for end in line.get_xydata()}
    assert {(point["median_low_ms"], 0.5), (point["median_ms"], point["recall_high"])} <= ends


def test_whole_systems_are_drawn_against_their_whole_cost_with_the_controls():
    samples = evaluated({"mine": 0.8, "theirs": 0.4, "gold evidence": 1.0}, controls=["gold evidence"])
    (ax,) = mb.plot.tradeoff(samples, at_least={"correct": 0.5}).figure.axes
    # $0.0001 a question, and $0.25 for the ingest of a conversation that has 20.
    assert marked(ax, "o", markerfacecolor="none") == [pytest.approx((0.0126, 0.8))]
    assert {"mine", "theirs", "gold evidence", "at least 50%", "unknown"} == set(texts(ax))
    (theirs,) = [text.xy[0] for text in ax.texts if text.get_text() == "theirs"]
    assert theirs > max(ax.get_xticks())  # an unknown cost never looks low
    time = mb.plot.tradeoff(samples, against="time")
    assert marked(time, "o", markerfacecolor="none") == [
        (mb.choose(samples)["time_ms"][0], pytest.approx(0.8))
    ]


def test_where_nothing_costs_money_the_tradeoff_falls_back_on_tokens_and_then_on_time():
    free = evaluated({"mine": 0.8, "theirs": 0.4}).assign(cost_usd=0.0)
    assert mb.plot.tradeoff(free).get_xlabel().startswith("context tokens")
    assert mb.plot.tradeoff(free.drop(columns="context_tokens")).get_xlabel().startswith("median time")
    with pytest.raises(mb.MemobenchError, match="no budget"):
        mb.plot.tradeoff(free, against="budget")


def test_several_budgets_are_drawn_as_a_line_for_each_system():
    ax = mb.plot.tradeoff(at_budgets({500: {"a": 0.4, "b": 0.2}, 2000: {"a": 0.8, "b": 0.6}}))
    lines = [line.get_xydata().round(6).tolist() for line in ax.lines if len(line.get_xdata()) == 2]
    assert lines == [[[500, 0.4], [2000, 0.8]], [[500, 0.2], [2000, 0.6]]]
    assert sorted(texts(ax)) == ["a", "b"]


def test_with_nothing_to_trade_the_tradeoff_shows_the_one_figure():
    ax = mb.plot.tradeoff(mb.choose(simulate({"slow": 2, "fast": 1})))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["fast", "slow"]
    assert [y for _, y in marked(ax, "o", markerfacecolor="none")] == [0]


def test_what_never_ran_is_no_call():
    calls = {"duration_ms": [1.0, None, None, None], "ok": [True, False, True, True]}
    samples = pd.DataFrame({"case": "evaluate/question", "pending": [False, False, True, True], **calls})
    assert any("1 of 2 failed" in text.get_text() for text in mb.plot.distribution(samples).texts)

import json
import math

import pandas as pd
import pytest

import memobench as mb
from memobench import MemobenchError, Thresholds


def calls(durations, case="search", **columns):
    return pd.DataFrame({"case": case, "duration_ms": [*map(float, durations)], **columns})


def failed(result):
    return list(result.failures[["case", "metric"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("limit", "actual"),
    [("mean_ms", 50), ("p50_ms", 50), ("p90_ms", 90), ("p95_ms", 95), ("p99_ms", 99)],
)
def test_a_limit_on_time_is_inclusive(limit, actual):
    samples = calls(range(101))
    assert mb.check(samples, Thresholds(**{f"max_{limit}": actual})).ok
    failures = mb.check(samples, Thresholds(**{f"max_{limit}": actual - 0.01})).failures
    assert failures.iloc[0, :5].tolist() == ["search", "default", limit, actual - 0.01, pytest.approx(actual)]


def test_throughput_has_a_floor():
    samples = calls([10] * 10, start_ms=range(0, 100, 10))
    assert mb.check(samples, Thresholds(min_throughput_per_s=100)).ok
    assert failed(mb.check(samples, Thresholds(min_throughput_per_s=101))) == [("search", "throughput_per_s")]


def test_no_call_may_fail_unless_that_is_allowed():
    samples = calls([1] * 10, ok=[True] * 9 + [False], error_type="KeyError", error_message="'x'")
    assert "1 of 10 calls failed, the first with KeyError: 'x'" in str(mb.check(samples))
    assert mb.check(samples, Thresholds(max_error_rate=0.1, max_p99_ms=1)).ok


def test_a_case_whose_slow_calls_timed_out_does_not_pass_on_the_survivors():
    samples = calls([1] * 80 + [50] * 20, ok=[True] * 80 + [False] * 20, error_type="TimeoutError")
    assert failed(mb.check(samples, Thresholds(max_p50_ms=5))) == [("search", "error_rate")]
    lenient = Thresholds(max_p50_ms=5, max_p95_ms=100, max_mean_ms=100, max_error_rate=0.5)
    for outliers in ("keep", "drop"):
        result = mb.check(samples, lenient, outliers=outliers)
        assert failed(result) == [("search", "mean_ms"), ("search", "p95_ms")]
        assert "timed out" in str(result)


def test_a_case_without_a_successful_call_meets_no_limit():
    result = mb.check(calls([1], ok=False), Thresholds(max_p95_ms=5, max_error_rate=1))
    assert result.failures["note"].tolist() == ["no call succeeded"]


def test_an_interrupted_run_fails():
    assert failed(mb.check(calls([1], stopping="interrupted"), Thresholds(max_p95_ms=5))) == [
        ("search", "stopping")
    ]


def test_quality_has_a_floor_that_a_stub_never_passes():
    samples = calls([1, 1], **{"ndcg@10": [0.5, 0.7]})
    assert mb.check(samples, Thresholds(at_least={"nDCG@10": 0.6})).ok
    assert not mb.check(samples, Thresholds(at_least={"ndcg@10": 0.61})).ok
    result = mb.check(samples.assign(backend="stub"), Thresholds(at_least={"ndcg@10": 0}))
    assert math.isnan(result.failures["actual"].item())
    assert "a stub has no quality" in str(result)


@pytest.mark.parametrize(
    ("thresholds", "remedy"),
    [
        (Thresholds(at_least={"ndgc@10": 0}), 'did you mean "ndcg@10"'),
        (Thresholds(at_most={"peak_mb": 1}), 'track=["memory"]'),
        (Thresholds(cold=Thresholds(max_p50_ms=9)), "cold=N"),
    ],
)
def test_a_limit_that_cannot_be_evaluated_fails_and_says_why(thresholds, remedy):
    result = mb.check(calls([1, 1], **{"ndcg@10": 0.5}), thresholds)
    assert not result.ok
    assert remedy in str(result)


def test_memory_is_read_from_its_own_pass_whose_times_do_not_count():
    samples = pd.concat(
        [calls([1, 1], phase="measure", cpu_ms=0.9), calls([99], phase="memory", peak_mb=20.0)]
    )
    result = mb.check(samples, Thresholds(max_p99_ms=1, at_most={"peak_mb": 19, "cpu_ms": 1}))
    assert failed(result) == [("search", "peak_mb")]


def test_limits_hold_for_warm_calls_unless_cold_ones_are_asked_for():
    samples = pd.concat([calls([1], phase="measure"), calls([30], phase="cold"), calls([90], phase="warmup")])
    assert mb.check(samples, Thresholds(max_p95_ms=2)).ok
    failures = mb.check(samples, Thresholds(max_p95_ms=2, cold=Thresholds(max_p95_ms=20))).failures
    assert failures[["phase", "actual"]].to_numpy().tolist() == [["cold", 30]]
    cold = samples.query("phase == 'cold'")
    assert not mb.check(cold, Thresholds(max_p95_ms=99)).ok
    assert mb.check(cold, Thresholds(cold=Thresholds(max_p95_ms=99))).ok


@pytest.mark.parametrize("order", [1, -1])
def test_the_more_exact_pattern_wins_limit_by_limit(order):
    samples = pd.concat([calls([10], case) for case in ("a/read", "a/write[big]", "b")])
    patterns = [
        ("default", Thresholds(max_p50_ms=1, max_p99_ms=9)),
        ("a/*", Thresholds(max_p50_ms=10)),
        ("a/write[big]", Thresholds(max_p50_ms=2, max_p99_ms=10)),
    ]
    assert failed(mb.check(samples, dict(patterns[::order]))) == [
        ("a/read", "p99_ms"),
        ("a/write[big]", "p50_ms"),
        ("b", "p50_ms"),
        ("b", "p99_ms"),
    ]


def test_a_pattern_may_name_parameters():
    samples = pd.concat([calls([1], param_size=10), calls([8], param_size=1000)])
    assert mb.check(samples, {"search": {"max_p50_ms": 2}, "search (size=1000)": {"max_p50_ms": 9}}).ok
    assert "search (size=1000)" in str(mb.check(samples, Thresholds(max_p50_ms=2)))


def test_a_pattern_that_matches_no_case_is_an_error():
    with pytest.raises(MemobenchError, match='"serach" matches no case; did you mean "search"'):
        mb.check(calls([1]), {"serach": Thresholds(max_p50_ms=1)})


@pytest.mark.parametrize(
    "limits",
    [
        {"max_p95_ms": -1},
        {"max_p95_ms": math.nan},
        {"max_p95_ms": 10**400},
        {"max_p95_ms": "5"},
        {"max_p95_ms": True},
        {"max_error_rate": 5},
        {"at_least": {"ndcg@10": math.nan}},
        {"at_most": 3},
        {"cold": 3},
    ],
)
def test_a_senseless_limit_is_refused(limits):
    with pytest.raises(MemobenchError, match=next(iter(limits))):
        Thresholds(**limits)


def test_settings_for_a_baseline_are_refused_without_one():
    with pytest.raises(MemobenchError, match="name one"):
        mb.check(calls([1]), strict=True)


def test_the_result_keeps_a_name_as_text_in_every_form():
    name = "<b>a|b</b> $x$"
    result = mb.check(calls([12.5], name, candidate="new"), Thresholds(max_p95_ms=5))
    assert not result
    assert f"FAIL {name} [new]: p95_ms expected at most 5.00 ms, actual 12.5 ms" in str(result).splitlines()
    assert r"| &lt;b&gt;a\|b&lt;/b&gt; \$x\$ | new |" in result.to_markdown()
    assert "&lt;b&gt;a|b" in result._repr_html_()
    data = json.loads(result.to_json())
    assert (data["ok"], data["failures"][0]["case"], data["failures"][0]["actual"]) == (False, name, 12.5)


def test_a_limit_missed_by_a_hair_does_not_read_as_met():
    assert "at most 5, actual 5.0001" in str(mb.check(calls([5.0001]), Thresholds(max_p50_ms=5)))

import json

import pandas as pd
import pytest

import memobench as mb
from memobench import MemobenchError, MemobenchWarning
from memobench.display.gate import record_baseline
from memobench.storage.baseline_file import platform_file
from tests.support import shared, simulate


def run(ms, seed=1, **columns):
    return simulate({"default": ms}, seed=seed, **{"noise": 0.02, "background": 0.01, **columns})


def steady(ms, case="search", **columns):
    return pd.DataFrame({"case": case, "duration_ms": [float(ms)] * 20, **columns})


def summary(case="search", **figures):
    return pd.DataFrame([{"case": case, **figures}])


def with_memory(samples, peak_mb):
    return pd.concat([samples, samples.assign(phase="memory", peak_mb=peak_mb)], ignore_index=True)


def metrics(result):
    return result.failures["metric"].tolist()


def test_against_samples_the_verdict_on_median_and_p95_decides():
    same = mb.check(run(1), baseline=run(1, seed=2), strict=True)
    assert same.ok
    assert same.comparison["metric"].tolist() == ["median", "p95"]
    assert metrics(mb.check(run(1.5), baseline=run(1, seed=2))) == ["median_ms", "p95_ms"]
    assert metrics(mb.check(run(1.5), baseline=run(1, seed=2), metric="mean_ms")) == ["mean_ms"]
    assert metrics(mb.check(run(1.5), baseline=run(1, seed=2), tolerance={"p95_ms": 0.8})) == ["median_ms"]
    assert mb.check(run(0.5), baseline=run(1, seed=2)).ok


def test_only_a_strict_gate_fails_what_is_inconclusive():
    now, before = run(1.1, noise=0.3), run(1, seed=2, noise=0.3)
    lenient = mb.check(now, baseline=before, metric="median")
    assert (lenient.ok, lenient.comparison["verdict"].item()) == (True, "inconclusive")
    assert "Inconclusive" in str(lenient)
    assert not mb.check(now, baseline=before, metric="median", strict=True).ok


def test_a_candidate_or_a_run_may_be_the_baseline():
    samples = simulate({"old": 1, "new": 1.3})
    assert set(mb.check(samples, baseline="old").failures["candidate"]) == {"new"}
    assert mb.check(samples, baseline="new").ok
    assert not mb.check(pd.concat([run(1, seed=2), run(1.5)]), baseline="run-2").ok
    with pytest.raises(MemobenchError, match='no file and no candidate; did you mean "old"'):
        mb.check(samples, baseline="oldd")
    with pytest.raises(MemobenchError, match="nothing but the baseline"):
        mb.check(run(1), baseline="default")


def test_a_folder_gives_this_platforms_baseline_and_never_anothers(tmp_path):
    record_baseline(run(1, seed=2), tmp_path / "plan9-mips.json")
    with pytest.raises(MemobenchError, match=r"no baseline for this platform.*plan9-mips.*baseline update"):
        mb.check(run(1), baseline=tmp_path)
    record_baseline(run(1, seed=2), platform_file(tmp_path))
    assert mb.check(run(1), baseline=tmp_path).ok
    assert not mb.check(run(1.5), baseline=str(tmp_path)).ok
    with pytest.raises(MemobenchError, match="there is no baseline at"):
        mb.check(run(1), baseline=tmp_path / "absent.json")


@pytest.mark.parametrize("kind", [lambda samples: samples, mb.summarize], ids=["samples", "summary"])
class TestEitherKindOfBaseline:
    def test_new_and_gone_cases_are_listed(self, kind):
        before = pd.concat([run(1, seed=2), run(1, seed=2, case="old")])
        result = mb.check(pd.concat([run(1), run(9, case="added")]), baseline=kind(before))
        assert (result.ok, result.new, result.gone) == (True, ["added"], ["old"])
        assert "Gone since the baseline: old." in result.to_markdown()

    def test_nothing_in_common_fails(self, kind):
        result = mb.check(run(1), baseline=kind(run(1, seed=2, case="other")))
        assert not result.ok
        assert "no case in common" in str(result)

    def test_parameters_are_matched(self, kind):
        def sizes(large_ms, seed):
            return pd.concat([run(1, seed, param_size=10), run(large_ms, seed, param_size=1000)])

        assert mb.check(sizes(5, 1), baseline=kind(sizes(5, 2))).ok
        assert set(mb.check(sizes(8, 1), baseline=kind(sizes(5, 2))).failures["param_size"]) == {1000}

    def test_a_baseline_without_candidates_holds_for_each(self, kind):
        result = mb.check(
            simulate({"a": 1, "b": 2}, noise=0.02, background=0.01), baseline=kind(run(1, seed=2))
        )
        assert set(result.failures["candidate"]) == {"b"}

    def test_memory_may_grow_by_a_tenth(self, kind):
        before = kind(with_memory(run(1, seed=2), 100.0))
        assert mb.check(with_memory(run(1), 109.0), baseline=before).ok
        assert metrics(mb.check(with_memory(run(1), 112.0), baseline=before)) == ["peak_mb"]
        assert "Not gated" in str(mb.check(run(1), baseline=before))

    def test_a_metric_that_one_side_lacks_fails(self, kind):
        tracked = with_memory(run(1, seed=2), 100.0)
        assert metrics(mb.check(run(1), baseline=kind(tracked), metric="peak_mb")) == ["peak_mb"]
        assert metrics(mb.check(tracked, baseline=kind(run(1)), metric="peak_mb")) == ["peak_mb"]
        assert not mb.check(run(1), baseline=kind(run(1, seed=2)), metric="peak_mb").ok

    def test_quality_is_gated_where_there_is_any_and_a_stub_fails(self, kind):
        def retrieval(score, seed, **columns):
            items = [f"q{number}" for number in range(200)]
            search = run(1, seed, item=items, **columns).assign(**{"ndcg@10": score})
            return pd.concat([run(1, seed, case="add", **columns), search])

        before = kind(retrieval(0.7, 2))
        assert mb.check(retrieval(0.7, 1), baseline=before, metric="nDCG@10").ok
        assert metrics(mb.check(retrieval(0.6, 1), baseline=before, metric="ndcg@10")) == ["ndcg@10"]
        assert not mb.check(retrieval(0.9, 1, backend="stub"), baseline=before, metric="ndcg@10").ok

    def test_cold_calls_are_not_compared(self, kind):
        def both(cold_ms, seed):
            return pd.concat([run(1, seed), run(cold_ms, seed, phase="cold")])

        assert mb.check(both(50, 1), baseline=kind(both(5, 2))).ok

    def test_timeouts_do_not_pass_for_speed(self, kind):
        now = run(1, ok=[True, True, True, False] * 50, error_type="TimeoutError")
        assert not mb.check(now, mb.Thresholds(max_error_rate=1), baseline=kind(run(1, seed=2))).ok


def test_a_p95_may_rise_by_a_tenth_and_the_rule_owns_up_to_its_weakness():
    result = mb.check(steady(11), baseline=summary(p95_ms=10, median_ms=1))
    assert result.ok
    assert "cannot tell noise from change" in str(result)
    failures = mb.check(steady(11.1), baseline=summary(p95_ms=10)).failures
    assert failures.iloc[0, :5].tolist() == ["search", "default", "p95_ms", 10, 11.1]
    assert mb.check(steady(14), baseline=summary(p95_ms=10), tolerance=0.5).ok


def test_a_median_without_its_outliers_may_rise_by_15_percent():
    samples = pd.DataFrame({"case": "search", "duration_ms": [11.0] * 5 + [11.4] + [11.6] * 4 + [90, 90]})
    assert mb.check(samples, baseline=summary(median_ms=9.9)).ok
    assert not mb.check(samples, baseline=summary(median_ms=9.9), outliers="keep").ok
    assert not mb.check(samples, baseline=summary(median_ms=9.7)).ok


def test_cpu_time_and_another_tools_heap_are_gated():
    before = summary(median_ms=10, cpu_ms=4, memory_mb=50)
    assert mb.check(steady(10, cpu_ms=4.6, peak_mb=55.0), baseline=before).ok
    assert metrics(mb.check(steady(10, cpu_ms=4.7, peak_mb=56.0), baseline=before)) == ["cpu_ms", "peak_mb"]
    assert 'track=["memory"]' in str(mb.check(steady(10), baseline=summary(memory_mb=50)))


def test_a_few_more_bytes_are_no_regression():
    assert mb.check(steady(1, peak_mb=0.0002), baseline=summary(p95_ms=1, peak_mb=0.0001)).ok


def test_a_baseline_needs_only_operations_and_their_p95(tmp_path):
    path = tmp_path / "baseline.json"
    path.write_text(json.dumps({"results": [{"operation": "search", "measured_p95_ms": 2}]}))
    assert metrics(mb.check(steady(3, candidate="mine"), baseline=path)) == ["p95_ms"]


def test_other_tools_baselines_are_gated():
    gemini = shared("peer-results/gemini-cli/perf-baselines.json")
    assert mb.check(steady(1066, "cold-startup-time"), baseline=gemini).ok
    assert not mb.check(steady(1067, "cold-startup-time"), baseline=gemini).ok
    with pytest.warns(MemobenchWarning, match="bootstrap"):
        assert mb.check(steady(0.4, "search_fts"), baseline=shared("peer-results/ai-memory/baseline.json")).ok
    history = shared("peer-results/ai-memory/made-up-history.jsonl")
    last = mb.history(history).query("case == 'search_fts'")["p95_ms"].iloc[-1]
    assert mb.check(steady(1, "search_fts"), baseline=history).comparison["baseline_value"].item() == last


@pytest.mark.parametrize("tolerance", [-0.1, float("nan"), 15, "10%", {"p59": 0.1}])
def test_a_senseless_tolerance_is_refused(tolerance):
    with pytest.raises(MemobenchError, match="tolerance"):
        mb.check(steady(1), baseline=summary(p95_ms=1), tolerance=tolerance)

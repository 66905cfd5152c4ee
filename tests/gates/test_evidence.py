"""Each of the conditions for a pass, one at a time."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench import Thresholds
from memobench.display.gate import record_baseline
from tests.support import shared, simulate

ITEMS = [f"q{number}" for number in range(200)]
EITHER_KIND = pytest.mark.parametrize("kind", [lambda run: run, mb.summarize], ids=["samples", "summary"])


def run(ms=1, seed=1, **columns):
    return simulate({"default": ms}, seed=seed, noise=0.02, **columns)


def failed(result):
    return result.failures["metric"].tolist()


@EITHER_KIND
@pytest.mark.parametrize("stopping", ["interrupted", "unfinished"])
def test_a_run_or_a_baseline_that_did_not_finish_fails(kind, stopping):
    assert failed(mb.check(kind(run(stopping=stopping)), Thresholds(max_p95_ms=9))) == ["stopping"]
    assert "the baseline's run" in str(mb.check(run(), baseline=kind(run(stopping=stopping))))


def test_a_run_that_was_not_saved_fails():
    samples = run()
    samples.attrs["runs"] = {"run-1": {"save_error": "run.parquet: cannot write"}}
    assert failed(mb.check(samples)) == ["saving"]


@pytest.mark.parametrize("values", [[math.nan] * 200, [math.inf] + [0.9] * 199, [0.9] * 4 + [math.nan] * 196])
def test_scores_that_are_missing_or_infinite_meet_no_floor(values):
    assert failed(mb.check(run(f1=values), Thresholds(at_least={"f1": 0.5}))) == ["f1"]


def test_a_few_times_among_many_calls_meet_no_limit():
    samples = run(duration_ms=[1.0] * 3 + [math.nan] * 197)
    assert "only 3 of 200 calls" in str(mb.check(samples, Thresholds(max_p50_ms=9)))


def test_a_short_run_meets_its_limit_with_a_note():
    result = mb.check(run().head(10), Thresholds(max_p95_ms=9))
    assert (result.ok, result.notes[0][:35]) == (True, "p95_ms rests on fewer than 20 calls")


def test_too_few_calls_on_either_side_are_no_comparison():
    assert "too few calls" in str(mb.check(run(100).head(2), baseline=run(seed=2)))
    assert "in the baseline, too few calls" in str(mb.check(run(100), baseline=run(seed=2).head(2)))
    assert not mb.check(run().head(2), baseline=mb.summarize(run(seed=2))).ok


def test_a_baseline_that_never_worked_is_no_comparison():
    assert "in the baseline, no call succeeded" in str(mb.check(run(), baseline=run(seed=2, ok=False)))


def test_questions_may_be_added_but_not_left_out_or_unscored():
    before = run(seed=2, item=ITEMS, f1=[0.2, 0.9] * 100)
    now = run(item=ITEMS, f1=[0.2, 0.9] * 100)
    assert mb.check(now, baseline=before.head(100), metric="f1").ok
    assert "no score for 100 of the baseline's" in str(mb.check(now.head(100), baseline=before, metric="f1"))
    assert failed(mb.check(now.assign(f1=[math.nan, 0.9] * 100), baseline=before, metric="f1")) == ["f1"]


@pytest.mark.parametrize("phase", ["cold", "memory", "background"])
def test_failed_calls_count_in_every_phase(phase):
    samples = pd.concat([run(), run(phase=phase, ok=[True, False] * 100)])
    assert mb.check(samples).failures[["metric", "phase"]].to_numpy().tolist() == [["error_rate", phase]]
    assert mb.check(samples, Thresholds(max_error_rate=0.5)).ok


@EITHER_KIND
def test_a_stub_is_compared_only_with_a_stub(kind):
    stub, real = run(backend="stub"), run()
    assert failed(mb.check(stub, baseline=kind(real))) == ["backend"]
    assert failed(mb.check(real, baseline=kind(stub))) == ["backend"]
    assert mb.check(stub, Thresholds(max_p95_ms=9), baseline=kind(stub)).ok


def test_another_data_set_is_no_baseline():
    assert failed(mb.check(run(dataset="tiny"), baseline=run(dataset="scifact"))) == ["dataset"]


@EITHER_KIND
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"case": "get", "param_store": "<Store at 0x7f01>"}, {"case": "get", "param_store": "Store"}),
        ({"case": "test_get[10]"}, {"case": "test_get[size=10]"}),
        ({"case": "recall_hot"}, {"case": "Recall-hot2"}),
    ],
)
def test_a_new_series_beside_a_like_one_that_is_gone_fails(kind, old, new):
    before = kind(pd.concat([run(), run(**old)]))
    result = mb.check(pd.concat([run(), run(50, **new)]), baseline=before)
    assert failed(result) == ["baseline"]
    assert "one series under two names" in str(result)


@pytest.mark.parametrize("data", [None, [0.001] * 40])
def test_a_pytest_benchmark_file_matches_the_same_tests(tmp_path, data):
    tests = {
        "test_get[10]": {"size": 10},
        "TestStore::test_put": None,
        "TestStore::test_put_many[a]": {"x": "a"},
    }
    stats = {"median": 0.001, "rounds": 40, "data": data}
    entries = [
        {
            "name": name.rpartition("::")[2],
            "fullname": f"tests/test_a.py::{name}",
            "params": params,
            "stats": stats,
        }
        for name, params in tests.items()
    ]
    (tmp_path / "old.json").write_text(json.dumps({"benchmarks": entries}))
    result = mb.check(pd.concat([run(5, case=name) for name in tests]), baseline=tmp_path / "old.json")
    assert (set(result.failures["case"]), set(result.comparison["verdict"])) == (set(tests), {"worse"})
    # Under the name that pytest-benchmark prints, too.
    assert mb.check(run(case="test_put"), baseline=tmp_path / "old.json").ok


@EITHER_KIND
@pytest.mark.parametrize("measure", ["cost_usd", "context_tokens", "disk_mb", "build_s"])
def test_what_is_spent_is_better_when_lower(kind, measure):
    before = kind(run(seed=2, item=ITEMS, **{measure: np.linspace(1, 2, 200)}))
    for factor, passes in {3: False, 0.3: True}.items():
        now = run(item=ITEMS, **{measure: factor * np.linspace(1, 2, 200)})
        assert mb.check(now, baseline=before, metric=measure).ok == passes


@EITHER_KIND
def test_the_direction_of_any_other_measure_can_be_given(kind):
    now, before = run(item=ITEMS, edits=np.linspace(3, 4, 200)), kind(run(item=ITEMS, edits=1.0))
    assert mb.check(now, baseline=before, metric="edits").ok
    assert not mb.check(now, baseline=before, metric="edits", lower_is_better="edits").ok
    with pytest.raises(mb.MemobenchError, match='did you mean "edits"'):
        mb.check(now, baseline=before, lower_is_better=["edit"])


def test_filling_a_store_is_gated_on_its_total_also_through_a_baseline_file(tmp_path):
    before = run(seed=2, case="retrieval/add", calls=150)
    path = record_baseline(before, tmp_path / "baseline.json")
    stalls = run(case="retrieval/add", calls=150)
    assert mb.check(stalls, baseline=path).comparison["verdict"].tolist() == ["same"]
    stalls.loc[::50, "duration_ms"] = 100
    assert failed(mb.check(stalls, baseline=path)) == ["total_ms"]


def test_a_single_build_is_left_out_unless_it_is_asked_for_or_all_there_is():
    build = run(case="index/build").head(1)
    both = pd.concat([build, run()])
    assert "measured too few times: index/build" in mb.check(both, baseline=both).notes[0]
    assert mb.check(both, baseline=both).ok
    assert not mb.check(both, baseline=both, metric="total").ok
    assert not mb.check(build, baseline=build).ok


def evaluation(right=0.8, tokens=500, seed=1, **columns):
    def candidate(name, share, control):
        shared_columns = {"candidate": name, "control": control, "seed": seed, **columns}
        scores = {"correct": (np.arange(200) // 10 < share * 20) * 1.0, "context_tokens": float(tokens)}
        clusters = [f"c{number % 10}" for number in range(200)]
        questions = run(case="evaluate/question", item=ITEMS, cluster=clusters, **scores, **shared_columns)
        return pd.concat([run(900, case="evaluate/ingest", **shared_columns).head(3), questions])

    return pd.concat([candidate("mine", right, False), candidate("no memory", 0.1, True)], ignore_index=True)


def test_an_evaluations_limits_skip_its_controls_and_its_ingest():
    limits = Thresholds(at_least={"correct": 0.7}, at_most={"context_tokens": 600})
    assert mb.check(evaluation(), limits).ok
    failures = mb.check(evaluation(right=0.5), limits).failures
    assert failures[["candidate", "metric"]].to_numpy().tolist() == [["mine", "correct"]]
    assert not mb.check(evaluation().query("control"), limits).ok
    assert not mb.check(evaluation().query("case == 'evaluate/ingest'"), limits).ok
    assert "mb.evaluate again" in str(mb.check(evaluation(stopping="unfinished"), limits))


def test_an_evaluations_answers_and_tokens_are_gated_by_default(tmp_path):
    path = record_baseline(evaluation(seed=2), tmp_path / "baseline.json")
    assert mb.check(evaluation(), baseline=path).ok
    assert failed(mb.check(evaluation(right=0.5), baseline=path)) == ["correct"]
    assert failed(mb.check(evaluation(tokens=900), baseline=path)) == ["context_tokens"]
    assert failed(mb.check(evaluation().drop(columns="correct"), baseline=path)) == ["correct"]
    assert mb.check(evaluation(duration_ms=math.nan), baseline=path).ok  # as from mb.grade
    assert mb.check(evaluation(), baseline="no memory", metric="correct").ok


def summary(**figures):
    return pd.DataFrame([{"case": "search", **figures}])


def test_a_summary_is_gated_on_the_figures_that_it_has():
    result = mb.check(summary(median_ms=2), Thresholds(max_p50_ms=3))
    assert result.ok
    assert "no samples" in str(result)
    assert failed(mb.check(summary(median_ms=6), baseline=summary(median_ms=2))) == ["median_ms"]
    assert failed(mb.check(summary(median_ms=6), baseline=run(2))) == ["median_ms"]
    assert mb.check(summary(median_ms=2), baseline=run(2)).ok


@pytest.mark.parametrize("limits", [None, Thresholds(max_p95_ms=9), Thresholds(max_error_rate=0)])
def test_a_summary_does_not_pass_on_what_it_lacks(limits):
    assert not mb.check(summary(median_ms=2), limits).ok


@EITHER_KIND
def test_a_file_of_memory_alone_is_gated_on_memory(kind):
    def memory(mb_, seed):
        return run(seed=seed, duration_ms=math.nan, memory_mb=mb_ * np.linspace(1, 1.01, 200))

    assert mb.check(kind(memory(105, 1)), baseline=memory(100, 2)).ok
    assert failed(mb.check(kind(memory(150, 1)), baseline=memory(100, 2))) == ["memory_mb"]
    assert failed(mb.check(run(peak_mb=150.0), baseline=kind(memory(100, 2)))) == ["peak_mb"]
    assert not mb.check(kind(memory(100, 1)), baseline=run()).ok


@pytest.mark.parametrize(
    "name",
    [
        "pytest-benchmark/0001_baseline.json",
        "pytest-benchmark/with-data.json",
        "pyperf/track-memory.json",
        "gemini-cli/memory-baselines.json",
    ],
)
def test_real_files_of_other_tools_pass_against_themselves_and_fail_when_doubled(name):
    path = shared(f"peer-results/{name}")
    figures = mb.load_baseline(path)
    assert mb.check(figures, baseline=path, outliers="keep").ok
    doubled = figures.assign(**{name: 2 * figures[name] for name in figures if name.endswith(("_ms", "_mb"))})
    assert set(mb.check(doubled, baseline=path).failures["case"]) == set(figures["case"])

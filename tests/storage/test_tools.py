"""Results of other tools, as people keep them."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.analysis.baselines import load_either
from memobench.cli import main
from tests.storage.tool_files import ALL, SUMMARIES, WITH_SAMPLES, write


def command(*words):
    return CliRunner().invoke(main, [*map(str, words)])


@pytest.mark.parametrize("name", [*WITH_SAMPLES, *SUMMARIES])
def test_each_tool_gives_its_medians_and_samples_only_where_it_has_them(tmp_path, name):
    path = write(tmp_path, name)
    assert mb.load_baseline(path)["median_ms"].tolist() == pytest.approx([2, 6])
    assert len(load_either(path)) == (22 if name in WITH_SAMPLES else 2)


@pytest.mark.parametrize("name", ALL)
def test_each_can_be_shown_and_a_summary_says_that_it_is_one(tmp_path, name):
    result = command("show", write(tmp_path, name))
    assert result.exit_code == 0
    assert "slow" in result.output
    assert ("no samples" in result.output) == (name in SUMMARIES)


@pytest.mark.parametrize("baseline", [[], ["--baseline", "fast"]])
def test_the_commands_of_one_hyperfine_file_compare_with_each_other(tmp_path, baseline):
    result = command("compare", write(tmp_path, "hyperfine.json"), *baseline, "--format", "json")
    [row] = json.loads(result.stdout)
    assert (row["candidate"], row["baseline"], row["verdict"]) == ("slow", "fast", "worse")
    assert row["ratio"] == pytest.approx(3, rel=0.01)


def test_hyperfine_s_memory_counts_only_where_it_is_above_every_earlier_command_s(tmp_path):
    sizes = {"first": 300, "small": 300, "large": 400}
    results = [{"command": n, "times": [1], "memory_usage_byte": [mb * 2**20]} for n, mb in sizes.items()]
    samples = mb.load(write(tmp_path, "a.json", {"results": results}))
    assert samples["peak_mb"].fillna(-1).tolist() == [300, -1, 400]


@pytest.mark.parametrize(
    "text",
    [
        "command,mean,stddev,median,user,system,min,max,parameter_n\nls,0.5,,0.25,0,0,0.125,1,10\n",
        "Monday\n\nCommand;Mean;Stddev;Median;Min;Max;Parameter_n\n\nls;0,5;;0,25;0,125;1;10\n",
        "command,{0}unit,{0}mean,{0}stddev,{0}median,{0}min,{0}max,parameter_n\nls,ms,500,,250,125,1000,10\n".format(
            "time_wall_clock_"
        ),
    ],
)
def test_hyperfine_s_csv(tmp_path, text):
    summary = mb.load_baseline(write(tmp_path, "a.csv", text))
    shown = summary[["case", "param_n", "mean_ms", "median_ms", "min_ms", "max_ms"]]
    assert shown.values.tolist() == [["ls", 10, 500, 250, 125, 1000]]
    assert summary[["count", "p95_ms"]].isna().all(axis=None)


def test_google_benchmark_s_errors_fail_and_its_skips_are_left_out(tmp_path):
    entries = [
        {"name": "a", "run_type": "iteration", "real_time": 2, "cpu_time": 1, "time_unit": "s"},
        {"name": "b", "error_occurred": True, "error_message": "no index", "real_time": 0},
        {"name": "c", "skipped": True, "real_time": 0},
    ]
    context = {"date": "2026-03-01T10:00:00+01:00"}
    samples = mb.load(write(tmp_path, "a.json", {"context": context, "benchmarks": entries}))
    assert samples[["case", "ok", "duration_ms", "cpu_ms"]].fillna(
        {"duration_ms": -1, "cpu_ms": -1}
    ).values.tolist() == [
        ["a", True, 2000, 1000],
        ["b", False, -1, -1],
    ]
    assert samples["started_at"][0] == pd.Timestamp("2026-03-01T09:00Z")


def test_google_benchmark_s_aggregates_alone_are_a_summary(tmp_path):
    entry = {"run_name": "a", "run_type": "aggregate", "repetitions": 5, "time_unit": "ms"}
    times = {"mean": 3, "median": 2, "stddev": 9}
    entries = [entry | {"name": f"a_{n}", "aggregate_name": n, "real_time": t} for n, t in times.items()]
    summary = load_either(write(tmp_path, "a.json", {"benchmarks": entries}))
    assert summary[["case", "count", "mean_ms", "median_ms"]].values.tolist() == [["a", 5, 3, 2]]


def test_go_keeps_packages_apart_and_counts_failures(tmp_path):
    text = (
        "pkg: one\nBenchmarkGet-2 \t10\t1500 ns/op\t 2.5 MB/s\t 7 hits/op\t 64 B/op\rBenchmarking is fun\n"
        "pkg: two\nBenchmarkGet-2 \t10\t2500 ns/op\n--- FAIL: BenchmarkPut\n    put_test.go:9: full\nFAIL\n"
    )
    samples = mb.load(write(tmp_path, "a.txt", text))
    assert samples["case"].tolist() == ["one.BenchmarkGet-2", "two.BenchmarkGet-2", "BenchmarkPut"]
    assert samples["ok"].tolist() == [True, True, False]
    first = samples.loc[0, ["duration_ms", "bytes_per_s", "allocated_bytes"]]
    assert first.tolist() == pytest.approx([0.0015, 2.5e6, 64])


def test_criterion_s_folder_gives_the_latest_samples_under_their_ids(tmp_path):
    for folder, name, total in [
        ("find/10/new", "find/10", 4e6),
        ("find/10/base", "", 1),
        ("put/new", "put", 8e6),
    ]:
        write(tmp_path, f"{folder}/sample.json", {"iters": [1.0, 2.0], "times": [total / 2, total]})
        write(tmp_path, f"{folder}/benchmark.json", {"full_id": name})
    assert mb.load_baseline(tmp_path)[["case", "median_ms"]].values.tolist() == [["find/10", 2], ["put", 4]]

    estimates = {name: {"point_estimate": 4e6} for name in ("mean", "median", "median_abs_dev", "std_dev")}
    summary = mb.load_baseline(write(tmp_path, "put/new/estimates.json", estimates))
    assert summary[["case", "mean_ms"]].values.tolist() == [["put", 4]]
    with pytest.raises(mb.MemobenchError, match="relative changes"):
        mb.load_baseline(write(tmp_path, "put/change/estimates.json", estimates))


def test_asv_s_parameters_sizes_skips_and_failures(tmp_path):
    results = {
        "b.Find.time_top": [[0.001, float("nan"), None, 0.004], [["1", "10"], ["'a'", "'b'"]]],
        "b.PeakMemIndex": [[3 * 2**20], []],
        "b.time_broken": [],
        "b.track_recall": [[0.9], []],
    }
    data = {"commit_hash": "abc", "params": {}, "result_columns": ["result", "params"], "results": results}
    with pytest.warns(mb.MemobenchWarning, match=r"left out b\.track_recall"):
        summary = mb.load_baseline(write(tmp_path, "a.json", data)).set_index("case")
    assert summary["median_ms"].dropna().to_dict() == {
        "b.Find.time_top(1, 'a')": 1,
        "b.Find.time_top(10, 'b')": 4,
    }
    assert summary["memory_mb"].dropna().to_dict() == {"b.PeakMemIndex": 3}
    assert summary["failures"].dropna().index.tolist() == ["b.Find.time_top(10, 'a')", "b.time_broken"]


@pytest.mark.parametrize("result", [0.002, {"result": 0.002}, {"result": [0.002], "stats": [None]}])
def test_asv_s_first_version(tmp_path, result):
    data = {"commit_hash": "abc", "params": {}, "results": {"b.time_find": result}, "version": 1}
    assert mb.load_baseline(write(tmp_path, "a.json", data))["median_ms"].tolist() == [2]


@pytest.mark.parametrize(
    "content",
    [
        {"results": [{"metrics": {"qps": 100}}]},
        {"results": {"accuracy": 0.9}},
        {"results": 7},
        {"benchmarks": [{"title": "a"}]},
        {"cases": [{"name": "a", "status": "passed"}]},
        {"scenarios": {"a": {"executor": "x"}}},
        [{"benchmark": "a", "primaryMetric": {}}],
        '{"Action": "start"}\n{"Action": "output"}\n',
    ],
)
def test_a_sound_file_of_another_tool_is_unknown_and_not_damaged(tmp_path, content):
    with pytest.raises(mb.MemobenchError, match=r"a\.json: an unknown format"):
        mb.load_baseline(write(tmp_path, "a.json", content))

"""Other tools' files: the real ones where they are at hand, and small ones written here."""

import gzip
import json
import warnings

import pandas as pd
import pytest

import memobench as mb
from memobench.analysis.baselines import load_either
from memobench.files import text
from tests.support import shared

PEER_FILES = """
    ai-memory/baseline.json ai-memory/made-up-history.jsonl ai-memory/made-up-report.json
    gemini-cli/memory-baselines.json gemini-cli/perf-baselines.json
    hyperfine/parameter-scan.json hyperfine/two-commands.json
    memofs/failures-concurrency-4.json memofs/release-suite.json memofs/summary.json
    pyperf/suite.json pyperf/track-memory.json
    pytest-benchmark/0001_baseline.json pytest-benchmark/with-data.json
""".split()  # noqa: SIM905

KIT = {
    "name": "notes",
    "startedAt": "2026-03-01T10:00:00.000Z",
    "cases": [
        {
            "name": "write",
            "startedAt": "2026-03-01T10:00:00.000Z",
            "completedAt": "2026-03-01T10:00:00.020Z",
            "stats": {"meanMs": 999},
            "iterations": [
                {"iteration": 0, "durationMs": 10, "ok": True},
                {"iteration": 1, "durationMs": 0.1, "ok": False, "errorName": "Error", "errorMessage": "no"},
                {"iteration": 2, "durationMs": 14, "ok": True},
            ],
        }
    ],
}
PYPERF = {
    "metadata": {"unit": "second", "platform": "Linux-6.1-x86_64", "cpu_count": 4, "cpu_model_name": "Z"},
    "benchmarks": [
        {
            "metadata": {"name": name},
            "runs": [
                {"warmups": [[1, 9.0]]},
                {"values": [0.001, 0.002], "warmups": [[8, 9.0]], "metadata": {"mem_max_rss": 2**21}},
                {"values": [0.003, 0.004]},
            ],
        }
        for name in ("get", "put")
    ],
}


def pytest_benchmark(data, files=("a.py", "b.py")):
    stats = {"median": 0.002, "mean": 0.003, "rounds": 3, **({"data": data} if data else {})}
    params = {"rows": 10, "store": "UNSERIALIZABLE[<Store at 0x7f>]"}
    tests = [
        {"name": "test_get", "fullname": f"{f}::test_get", "params": params, "stats": stats} for f in files
    ]
    return {"benchmarks": tests, "commit_info": {"id": "abc", "dirty": True}}


@pytest.fixture
def write(tmp_path):
    def write(data, name="results.json"):
        (tmp_path / name).write_text(data if isinstance(data, str) else json.dumps(data, indent=1))
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", PEER_FILES)
def test_real_files_give_their_known_figures(name, write):
    path = shared(f"peer-results/{name}")
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*placeholders")
        summaries = [mb.load_baseline(path)]
    if all(case["n"] for case in expected.values()):
        summaries.append(mb.load_baseline(write(mb.to_json(mb.load(path)))))
        pd.testing.assert_frame_equal(*summaries, check_dtype=False)
    for summary in summaries:
        assert sorted(summary["case"]) == sorted(expected)
        for row in summary.to_dict("records"):
            known = {
                "successes" if k == "n" else k: v for k, v in expected[row["case"]].items() if v is not None
            }
            assert {column: row[column] for column in known} == pytest.approx(known)


def test_the_kit_s_statistics_are_computed_afresh_from_successes_and_wall_time(write):
    samples = mb.load(write(KIT))
    [row] = mb.summarize(samples).to_dict("records")
    assert (row["mean_ms"], row["failures"], row["throughput_per_s"]) == (12, 1, 100)
    assert samples["error_message"].dropna().tolist() == ["no"]
    assert {"block", "concurrency", "start_ms"}.isdisjoint(samples)


def test_a_wall_time_near_the_clock_s_step_gives_no_throughput(write):
    brief = json.dumps(KIT).replace("00.020Z", "00.001Z")
    assert mb.summarize(mb.load(write(brief)))["throughput_per_s"].isna().all()


def test_suites_of_a_summary_keep_cases_of_one_name_apart(write):
    summary = {"suites": [{"result": KIT}, {"result": {**KIT, "name": "other"}}]}
    assert list(mb.load(write(summary))["case"].unique()) == ["notes/write", "other/write"]


def test_pyperf_keeps_processes_and_leaves_out_calibration_and_warm_up(write):
    samples = mb.load(write(PYPERF))
    assert samples["duration_ms"].tolist() == [1, 2, 3, 4] * 2
    assert samples["process"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert (samples["machine"][0], samples["rss_mb"][0]) == ("Linux x86_64, 4 × Z", 2)


def test_pyperf_s_bytes_are_memory_and_never_a_duration(write):
    data = {
        "metadata": {"unit": "byte", "name": "index"},
        "benchmarks": [{"runs": [{"values": [3 * 2**20]}]}],
    }
    [row] = mb.load_baseline(write(data)).to_dict("records")
    assert row["memory_mb"] == 3
    assert pd.isna(row["median_ms"])


def test_a_run_s_id_depends_on_its_figures_alone(write, tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(json.dumps(PYPERF).encode()))
    samples = mb.load(write(PYPERF))
    pd.testing.assert_frame_equal(mb.load(tmp_path / "packed"), samples)
    assert mb.load(write(json.dumps(PYPERF).replace("0.004", "0.005")))["run"][0] != samples["run"][0]


def test_hyperfine_s_exit_codes_are_failures_and_its_parameters_numbers(write):
    result = {"command": "ls", "stddev": None, "times": [0, 0.5, 0.25], "exit_codes": [0, 2, None]}
    samples = mb.load(write({"results": [{**result, "parameters": {"rows": "10"}}] * 2}))
    assert samples["duration_ms"].tolist() == [0, 500, 250] * 2
    assert samples["ok"].tolist() == [True, False, False] * 2
    assert list(samples["case"].unique()) == ["ls", "ls #2"]
    assert samples["param_rows"].tolist() == [10] * 6


def test_commands_that_ran_one_after_another_are_never_compared_as_pairs(write):
    results = [{"command": name, "times": [1 + call / 100 for call in range(12)]} for name in ("old", "new")]
    samples = mb.load(write({"results": results}))
    comparison = mb.compare(samples.assign(candidate=samples["case"], case="command"))
    assert comparison["design"].tolist() == ["separate"]


def test_pytest_benchmark_uses_the_full_name_where_names_clash(write):
    samples = mb.load(write(pytest_benchmark([0.001, 0.002, 0.006])))
    assert list(samples["case"].unique()) == ["a.py::test_get", "b.py::test_get"]
    assert (samples["commit"][0], samples["param_rows"][0]) == ("abc-dirty", 10)
    assert "param_store" not in samples
    assert mb.summarize(samples)["throughput_per_s"].tolist() == pytest.approx([1000 / 3] * 2)


def test_a_file_of_summaries_is_a_baseline_only(write):
    path = write(pytest_benchmark(None, files=["a.py"]))
    with pytest.raises(mb.MemobenchError, match=r"only summaries.*mb\.load_baseline"):
        mb.load(path)
    summary = load_either(path)
    assert summary.attrs["tool"] == "pytest-benchmark"
    assert summary[["case", "median_ms", "mean_ms"]].values.tolist() == [["test_get", 2, 3]]
    assert summary["p95_ms"].isna().all()


def test_gemini_cli_s_units_become_ours(write):
    scenarios = {
        "start": {"wallClockMs": 900, "cpuTotalUs": 1500},
        "idle": {"heapUsedMB": 60, "rssMB": 200},
        "chat": {"heapUsedBytes": 70 * 2**20, "rssBytes": 210 * 2**20},
    }
    summary = mb.load_baseline(write({"scenarios": scenarios}))
    figures = summary[["median_ms", "cpu_ms", "memory_mb", "rss_mb"]].fillna(0)
    assert figures.values.tolist() == [[900, 1.5, 0, 0], [0, 0, 60, 200], [0, 0, 70, 210]]


def test_placeholder_figures_come_with_a_warning(write):
    path = write({"bootstrap": True, "results": [{"operation": "search_fts", "measured_p95_ms": 0.4}]})
    with pytest.warns(mb.MemobenchWarning, match="placeholders"):
        assert mb.load_baseline(path)["p95_ms"].tolist() == [0.4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (json.dumps(KIT, indent=1)[:200], r"line \d+, column \d+: the JSON is cut off"),
        (json.dumps(KIT).replace(": 14", ": -14"), r"cases\[0\]\.iterations\[2\]\.durationMs"),
        (json.dumps(KIT).replace(": 14", ": NaN"), r"cases\[0\]\.iterations\[2\]\.durationMs"),
        ('{"results": [{"operation": "a", "measured_p96_ms": 1}]}', r"measured_p95_ms at results\[0\]"),
        ('{"results": [], "results": []}', "twice"),
        ('{"results": []}', "no results"),
        ('{"results": [{"command": "ls", "times": [1], "exit_codes": []}]}', "0 values"),
        ('{"benchmarks": [{"name": "a", "real_time": -1}]}', r"benchmarks\[0\].*real_time"),
        ('{"iters": [0], "times": [1]}', r"iters\[0\]"),
        ('{"iters": [1, 2], "times": [1]}', "1 times for 2"),
        ('{"commit_hash": "a", "params": {}, "results": {"time_a": {"result": [1, 2]}}}', "do not match"),
        ("ok\nBenchmarkGet-2 10 1,5 ns/op\n", 'line 2: "1,5 ns/op"'),
        ("BenchmarkGet-2 10 15 ns/op 3\n", 'line 1: "3" has no unit'),
        ("command,mean,stddev,median,min,max\nls,1,0,1,1,1\nTotal,1,0,1,1,1\n", "row 3: .*totals"),
        ("command,mean,stddev,median,min,max\nls,x,0,1,1,1\n", 'row 2: "mean"'),
        ('{"scenarios": {"a": {"wallClockMS": 1}}}', 'did you mean "wallClockMs"'),
        ('{"default": {"maxP95Ms": 1}}', "thresholds"),
        ('// by hand\n{"results": []}', "line 1, column 1: the JSON is not valid"),
        ("[1, 2]", "not a results file"),
        ("Dear reader", "not a results file"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_gets_one_message_with_its_name_and_the_place(write, content, message):
    with pytest.raises(mb.MemobenchError, match=rf"results\.json.*{message}"):
        mb.load_baseline(write(content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(text, "MAX_BYTES", 2**20)
    (tmp_path / "large").write_bytes(pack(b" " * 2**21))
    with pytest.raises(mb.MemobenchError, match="limit of 1 MB unpacked"):
        mb.load(tmp_path / "large")

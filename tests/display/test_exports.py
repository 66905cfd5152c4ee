import json

import pandas as pd

import memobench as mb
from tests.support import simulate

SAMPLES = pd.DataFrame(
    {
        "suite": "notes",
        "case": "write",
        "start_ms": [0.0, 0.0, 10.0, 10.0],
        "duration_ms": [10.0, 10.0, 10.0, 1.0],
        "ok": [True, True, True, False],
        "error_type": [None, None, None, "OSError"],
        "started_at": pd.Timestamp("2026-03-01T10:00Z"),
    }
)


def test_markdown_has_the_kit_s_shape():
    assert mb.to_markdown(SAMPLES).splitlines() == [
        "# Benchmark: notes",
        "",
        "- Started: 2026-03-01T10:00:00.000Z",
        "- Completed: 2026-03-01T10:00:00.020Z",
        "- Total duration: 20.00ms",
        "",
        "| Case | Iterations | Success | Error rate | Mean | P50 | P95 | P99 | Throughput/sec |",
        "|---|---:|---:|---:|---:|---:|---:|---:|---:|",
        "| write | 4 | 3 | 25.00% | 10.00ms | 10.00ms | 10.00ms | 10.00ms | 150.00 |",
    ]


def test_markdown_tells_candidates_apart_and_keeps_names_as_text():
    report = mb.to_markdown(simulate({"old": 0.0012, "new": 1}, noise=0, background=0, case="<b>a|b</b> $x$"))
    assert "| Case | Candidate | Iterations |" in report
    assert r"| &lt;b&gt;a\|b&lt;/b&gt; \$x\$ | old | 200 | 200 | 0.00% | 0.00120ms |" in report


def test_no_data_is_never_shown_as_zero():
    failed = SAMPLES.assign(ok=False)
    assert "| 100.00% | n/a | n/a | n/a | n/a |" in mb.to_markdown(failed)
    assert json.loads(mb.to_json(failed))["cases"][0]["stats"]["p95Ms"] is None


def test_a_stub_s_quality_is_in_neither_report():
    stub = SAMPLES.assign(backend="stub", **{"ndcg@10": 0.75})
    assert "ndcg" not in mb.to_markdown(stub) + mb.to_json(stub)
    assert "ndcg@10" in mb.to_markdown(stub.assign(backend="real"))


def test_json_has_the_kit_s_shape_with_our_columns_added():
    report = json.loads(mb.to_json(SAMPLES))
    [case] = report["cases"]
    assert (report["name"], report["totalDurationMs"]) == ("notes", 20)
    assert (case["name"], case["candidate"]) == ("write", "default")
    assert (case["stats"]["errorRate"], case["stats"]["throughputPerSecond"]) == (0.25, 150)
    assert case["iterations"][3] == {
        "iteration": 3,
        "durationMs": 1,
        "ok": False,
        "errorName": "OSError",
        "start_ms": 10,
    }


def test_json_keeps_phases_apart(tmp_path):
    samples = SAMPLES.assign(
        phase=["cold", "measure", "measure", "memory"], ok=True, peak_mb=[None] * 3 + [2]
    )
    loaded = mb.load(mb.save(samples, tmp_path / "run.json"))
    pd.testing.assert_frame_equal(mb.summarize(loaded), mb.summarize(samples))

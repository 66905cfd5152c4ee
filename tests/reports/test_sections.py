"""What each section says, without a kernel."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench import schema
from memobench.reports import Report
from memobench.reports.authoring import SECTIONS
from memobench.reports.notebook import MOBILE, SVG
from tests.reports.showing import conclusion, markdown, scored, shown
from tests.support import simulate

TIME = r"\d ?(ns|µs|ms|s)\b"


def test_a_faster_candidate_that_retrieves_worse_is_the_first_difference():
    samples = pd.concat(
        [
            simulate({"exact": 2, "rough": 1}, case="add"),
            scored({"exact": 2, "rough": 1}, {"exact": 0.9, "rough": 0.6}),
        ]
    )
    first, second = shown(samples, "differences")[1].data["text/plain"].splitlines()
    assert first.startswith("search: rough is")
    assert "faster than exact" in first
    assert "but rough retrieves worse" in first
    assert second.startswith("add: rough is")


@pytest.mark.parametrize("section", ["verdict", "overview", "gate"])
def test_on_shared_ci_the_conclusion_has_ratios_and_no_times(section):
    settings = {"thresholds": mb.Thresholds(max_p95_ms=1), "baseline": "old"}
    samples = simulate({"old": 2, "new": 3}, shared_ci=True)
    text = markdown(samples, section, **settings)
    assert "×" in "".join(conclusion(samples, section, **settings))
    assert not re.search(TIME, text)
    assert "illustrative" in text


def test_elsewhere_the_conclusion_has_times():
    text = markdown(simulate({"only": 2}), "overview")
    assert len(re.findall(TIME, text)) == 3
    assert "illustrative" not in text


def test_a_section_of_times_marks_those_of_shared_ci():
    assert "these times are illustrative" in markdown(simulate({"a": 2}, shared_ci=True), "timeline")


@pytest.mark.parametrize("baseline", [None, "only"])
def test_a_single_candidate_gets_its_figures(baseline):
    figures, remark = conclusion(simulate({"only": 2}), "verdict", baseline=baseline)
    assert figures.startswith("search, only: median")
    assert "nothing to compare" in remark


def test_a_stub_is_named_and_its_quality_never_shown():
    samples = scored({"a": 1, "b": 2}, {"a": 0.9, "b": 0.5}, backend="stub")
    text = "\n".join(markdown(samples, name) for name in ("verdict", "overview", "quality", "frontier"))
    assert "Measured on a stub: a, b" in text
    assert "ndcg" not in text


@pytest.mark.slow
def test_every_section_copes_with_a_run_that_always_failed():
    samples = simulate({"a": 1, "b": 2}, ok=False, error_type="OSError", error_message="disk full")
    text = "\n".join(markdown(samples, name) for name in SECTIONS)
    assert "b failed in 100% of calls" in text
    assert "search, a: 200 × OSError: disk full" in text
    assert "nan" not in text.lower().replace("provenance", "")


def test_a_bare_frame_has_figures_and_no_empty_sections():
    samples = pd.DataFrame({"case": "get", "duration_ms": [1.5]})
    drawn = {"speed", "tail", "timeline"}
    texts = {name: markdown(samples, name) for name in SECTIONS if name not in drawn}
    assert {*filter(texts.get, texts)} == {"verdict", "gate", "overview", "regressions", "provenance"}
    assert "get: median 1.50 ms" in texts["verdict"]
    assert "do not say where" in texts["provenance"]


def test_a_long_conclusion_is_cut_short():
    samples = pd.DataFrame({"case": [f"case {number}" for number in range(40)], "duration_ms": 1.0})
    assert conclusion(samples, "overview")[-1] == "28 more are in the tables below."


def test_a_release_opens_with_the_gate_and_each_failure():
    settings = {"baseline": simulate({"default": 2}, seed=1), "thresholds": mb.Thresholds(max_p95_ms=3)}
    gate, limit, change = conclusion(simulate({"default": 4}), "gate", **settings)
    assert gate.startswith("Do not ship. Gate failed")
    assert "p95 (search)" in gate
    assert limit.endswith("must be at most 3.00 ms")
    assert "slower" in change


def test_a_release_tells_of_one_cause_once():
    samples = pd.concat(simulate({"a": 1}, case=f"case {number}") for number in range(10))
    lines = conclusion(
        samples.assign(duration_ms=np.nan), "gate", thresholds=mb.Thresholds(max_p95_ms=3, max_p99_ms=5)
    )
    (line,) = [line for line in lines[1:] if "cannot pass" in line]
    assert "case 2, a and 7 more: p95, p99 cannot pass" in line


def test_a_history_that_is_too_short_to_tell_is_not_called_steady():
    days = pd.date_range("2026-03-01", periods=3, tz="UTC")
    history = pd.DataFrame({"captured_at": days, "case": "get", "median_ms": [1.0, 1.0, 48.0]})
    text = markdown(simulate({"a": 1}), "history", history=history)
    assert "too few runs to tell" in text
    assert "No step" not in text


def test_a_release_tells_of_lost_quality_that_nobody_gated():
    before, after = scored({"a": 2}, {"a": 0.9}, seed=1), scored({"b": 2}, {"b": 0.5})
    gate, loss, _ = conclusion(after, "gate", baseline=before)
    assert gate.startswith("Ship.")
    assert "not gated" in gate
    assert "retrieves worse" in loss
    assert loss.endswith("not gated")


def test_budgets_list_every_limit_with_its_status():
    limits = mb.Thresholds(max_p50_ms=1, max_p99_ms=50)
    rows = [
        line
        for line in markdown(simulate({"a": 2}), "budgets", thresholds=limits).splitlines()
        if "≤" in line
    ]
    assert [row.split("|")[-2].strip() for row in rows] == ["FAIL", "pass"]


@pytest.mark.parametrize(("columns", "opening"), [({}, "Do not ship."), ({"param_scale": 10_000}, "Ship.")])
def test_hot_paths_are_held_to_the_budgets_of_their_scale(columns, opening):
    samples = simulate({"default": 80}, case="store_no_embedding", **columns)
    assert conclusion(samples, "gate")[0].startswith(opening)


def test_history_names_the_commit_of_a_step():
    times = [1.0, 1.01, 0.99, 1.0, 1.3, 1.31, 1.29, 1.3]
    days = pd.date_range("2026-03-01", periods=8, tz="UTC")
    history = pd.DataFrame({"captured_at": days, "case": "get", "commit": [*"abcdefgh"], "median_ms": times})
    text = markdown(simulate({"a": 1}), "history", history=history)
    assert "(+30%) at commit e (2026-03-05 00:00 UTC)" in text


@pytest.mark.slow
def test_resources_show_cpu_loop_delay_memory_and_the_leak():
    timed = simulate({"a": 2}, cpu_ms=1.5, loop_delay_ms=0.5)
    place = {"allocated_at": "store.py:12"}
    traced = simulate({"a": 9}, phase="memory", peak_mb=0.06, retained_mb=0.05, rss_mb=80.0, **place)
    samples = schema.concat([timed, traced])
    text = markdown(samples, "resources")
    assert text.count("<chart>") == 3
    assert "leaks 51.2 kB a call, in Python objects, allocated at store.py:12" in text
    assert "leaks" in conclusion(samples, "overview")[0]


def test_an_adapter_that_answers_wrongly_is_in_the_conclusion():
    fine = pd.DataFrame({"check": ["best first", "the filter holds"], "status": "ok", "detail": ""})
    checks = {"a": fine, "b": fine.assign(status=["ok", "wrong"], detail=["", "a hit was outside it"])}
    samples = simulate({"a": 2, "b": 1})
    assert conclusion(samples, "verdict", conformance=checks)[1] == "b fails conformance: the filter holds"
    text = markdown(samples, "conformance", conformance=checks)
    assert "| the filter holds | ok | wrong |" in text
    assert "b, the filter holds: a hit was outside it" in text


def test_settings_and_the_command_come_from_the_stamp():
    samples = simulate({"a": 2})
    case = {"name": "search", "candidate": "a", "params": {}, "settings": {"index": "hnsw", "m": 16}}
    samples.attrs["runs"] = {"run-0": {"cases": [case], "command": "memobench run bench.py"}}
    assert "a: index=hnsw, m=16" in markdown(samples, "settings")
    assert "```sh\nmemobench run bench.py\n```" in markdown(samples, "provenance")


def test_a_chart_has_a_narrower_twin_for_phones():
    def width(svg):
        return float(svg.split(' width="')[1].split("pt")[0])

    (chart,) = [output for output in shown(simulate({"a": 2, "b": 1}), "timeline") if SVG in output.data]
    assert width(chart.data[MOBILE]) < 0.65 * width(chart.data[SVG])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baseline": "olld"}, 'did you mean "old"'),
        ({"metric": "p95,medain"}, 'did you mean "median"'),
        ({"metric": 95}, "metric must be a name"),
        ({"tolerance": "5%"}, "tolerance must be"),
        ({"at_least": 0.5}, "a limit for each measure"),
        ({"at_most": {"p96_ms": 1}}, "did you mean"),
        ({"strict": "no"}, "True or False"),
        ({"history": pd.DataFrame({"x": [1]})}, "history must be"),
        ({"conformance": {"a": 1}}, "check_adapter"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(mb.MemobenchError, match=message):
        Report(simulate({"old": 2, "new": 1}), **settings).section("verdict")


def test_what_copies_of_the_first_templates_call_is_still_there():
    sections = """verdict gate overview differences regressions budgets history conformance speed tail
        timeline quality frontier load resources errors settings provenance"""
    keywords = "title baseline metric tolerance strict thresholds history conformance"
    assert set(sections.split()) <= set(SECTIONS)
    assert set(keywords.split()) <= set(inspect.signature(Report).parameters)


def test_a_mistyped_section_is_named():
    with pytest.raises(mb.MemobenchError, match='did you mean "speed"'):
        Report(simulate({"a": 1})).section("speeed")

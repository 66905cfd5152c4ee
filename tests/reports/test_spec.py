"""What goes into a report's folder, and what is refused before any kernel starts."""

import ast
import json
import shlex

import nbformat
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from papermill.translators import PythonTranslator

import memobench as mb
from memobench.gates.thresholds import by_pattern
from memobench.reports import inputs, parameters
from memobench.reports.authoring import SECTIONS
from memobench.reports.catalogue import NAMES, read_template
from memobench.reports.folder import ReportFolder
from memobench.reports.render import gather
from tests.support import simulate

SAMPLES = simulate({"old": 2, "new": 1})
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def kept(folder, template, **given):
    spec = gather(SAMPLES, template, given)
    with ReportFolder(folder, keep_samples=False) as written:
        for file in spec.files:
            written.write(*file)
    return spec


@pytest.mark.parametrize("name", NAMES)
def test_our_templates_call_only_sections_that_exist(name):
    cells = [cell.source for cell in read_template(name).cells if cell.source.startswith("report.section")]
    assert len(cells) > 5
    assert {source.split('"')[1] for source in cells} <= set(SECTIONS)


@given(DATA)
def test_a_parameter_stays_data_in_the_notebook_and_on_the_command_line(value):
    assert ast.literal_eval(PythonTranslator.translate(parameters.as_data("x", value))) == value
    assert parameters.from_text(parameters.to_text(value, is_text=False), is_text=False) == value


def test_the_command_repeats_names_that_a_shell_would_act_on():
    title = 'it\'s $(date) `id` "1.10"'
    words = shlex.split(gather(SAMPLES, "comparison", {"title": title, "baseline": "old"}).command)
    assert words[-5:] == ["-p", "title", title, "--baseline", "old"]


def test_thresholds_are_kept_as_a_file_that_reads_the_same(tmp_path):
    cold = mb.Thresholds(max_p95_ms=9)
    limits = {"sea*": mb.Thresholds(max_error_rate=0, at_least={"ndcg@10": 0.5}, cold=cold)}
    spec = kept(tmp_path, "release", thresholds=limits)
    assert by_pattern(tmp_path / spec.parameters["thresholds"]) == limits


def test_a_summary_serves_as_a_baseline_from_a_frame_and_from_another_tool(tmp_path):
    summary = mb.summarize(SAMPLES)
    path = tmp_path / kept(tmp_path, "release", baseline=summary).parameters["baseline"]
    assert inputs.read_baseline(path, SAMPLES)["p95_ms"].tolist() == summary["p95_ms"].tolist()

    theirs = tmp_path / "theirs.txt"
    theirs.write_text(json.dumps({"results": [{"operation": "search", "measured_p95_ms": 0.7}]}))
    path = tmp_path / kept(tmp_path, "release", baseline=theirs).parameters["baseline"]
    assert inputs.read_baseline(path, SAMPLES).attrs["tool"] == "ai-memory"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"titel": "x"}, 'no parameter "titel"; did you mean "title"'),
        ({"thresholds": mb.Thresholds(max_p95_ms=1)}, 'the template "release" has'),
        ({"template": "relase"}, 'did you mean "release"'),
        ({"template": "missing.ipynb"}, "no such notebook"),
        ({"baseline": "olld"}, 'did you mean "old"'),
        ({"title": object()}, "must be text"),
        ({"template": "release", "history": "missing.jsonl"}, "missing.jsonl"),
    ],
)
def test_bad_input_is_named_and_the_samples_are_kept(tmp_path, settings, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.report(SAMPLES, tmp_path, **settings)
    assert len(mb.load(tmp_path / "samples.parquet")) == len(SAMPLES)


@pytest.mark.parametrize("samples", [SAMPLES.head(0), pd.DataFrame({"case": ["get"]}), "missing.parquet", 3])
def test_what_is_no_samples_makes_no_folder(tmp_path, samples):
    with pytest.raises(mb.MemobenchError):
        mb.report(samples, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_typo_does_not_cost_the_report_that_is_there(tmp_path):
    saved = mb.save(SAMPLES, tmp_path / "samples.parquet")
    (tmp_path / "report.html").write_text("the last one")
    with pytest.raises(mb.MemobenchError):
        mb.report(saved, tmp_path, titel="x")
    assert (tmp_path / "report.html").read_text() == "the last one"


def test_the_texts_of_the_last_report_do_not_outlive_it(tmp_path):
    with ReportFolder(tmp_path, keep_samples=False) as folder:
        folder.write(inputs.EXPLAINED, pd.DataFrame({"question": ["private"]}))
    with ReportFolder(tmp_path, keep_samples=False) as folder:
        folder.begin(SAMPLES)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["samples.parquet"]


def test_bad_input_beside_new_samples_costs_neither_them_nor_the_last_report(tmp_path):
    last = mb.save(simulate({"old": 5}, seed=7), tmp_path / "samples.parquet")
    (tmp_path / "report.html").write_text("the last one")
    for name in ("unreported-samples.parquet", "unreported-samples-2.parquet"):
        with pytest.raises(mb.MemobenchError, match=name):
            mb.report(SAMPLES, tmp_path, baseline=last, titel="x")
        assert len(mb.load(tmp_path / "inputs" / name)) == len(SAMPLES)
    assert set(mb.load(last)["run"]) == {"run-7"}
    assert (tmp_path / "report.html").read_text() == "the last one"


@pytest.mark.parametrize(
    "content", [b"", b"print(1)", b"[]", b"{}", b'{"nbformat": 4, "cells": 3}', b"\xff\x00"]
)
def test_a_file_that_is_no_notebook_is_named(tmp_path, content):
    (tmp_path / "my.ipynb").write_bytes(content)
    with pytest.raises(mb.MemobenchError, match=r"my\.ipynb: not a valid notebook"):
        read_template(tmp_path / "my.ipynb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_is_read_however_an_editor_saved_it(tmp_path, encoding):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("µs")])
    (tmp_path / "my.ipynb").write_text(nbformat.writes(notebook), encoding=encoding)
    assert read_template(tmp_path / "my.ipynb").cells[0].source == "µs"


def test_an_authors_own_heading_is_not_taken_for_papermills():
    parameters.check_injected(["", "import os", "# Parameters\nsamples = 'a'\ntitle = ''"])
    with pytest.raises(mb.MemobenchError, match='did you mean "title"'):
        parameters.check_injected(["", "samples = 'a'\ntitle = ''", "# Parameters\ntitel = 'x'"])

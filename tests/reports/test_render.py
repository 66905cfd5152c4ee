"""Whole reports. Each kernel costs seconds, so each test here covers several things."""

import errno
import itertools
import json
import shlex
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

import memobench as mb
from memobench.cli import reporting
from tests.support import ROOT, simulate

CASE = "<b>a|b</b> $x$"
BASELINE = 'it\'s "old" \\ {x}'


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def notebook_of(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


@pytest.mark.slow
def test_a_report_is_whole_keeps_text_as_text_and_is_made_again_from_its_folder(tmp_path, monkeypatch):
    # An installed kernel of the same name, which could run nothing.
    foreign = tmp_path / "jupyter/kernels/python3/kernel.json"
    foreign.parent.mkdir(parents=True)
    foreign.write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    folder = tmp_path / "out {0} µ"
    samples = simulate({"new": 1, BASELINE: 2}, case=CASE)

    page = mb.report(samples, folder, baseline=BASELINE, title="1.10", metric=["median", "p95"])

    made = files(folder)
    assert page == folder / "report.html"
    assert set(made) == {
        *("report.html", "report.md", "report.ipynb", "samples.parquet", "inputs/template.ipynb"),
        *("times.svg", "comparison.svg", "distribution.svg", "cdf.svg"),
    }
    html = BeautifulSoup(made["report.html"], "html.parser")
    assert html.h1.text == "1.10"
    assert html.strong.text == "Choose new."
    assert made["report.md"].decode().split("\n\n")[2].startswith("**Choose new.**")
    finding = html.select_one("#differences li").text
    assert finding.startswith(f"{CASE}: new is 2.0")
    assert BASELINE in finding
    assert not html(["b", "script"])
    assert "report.section" not in html.text
    assert all(image["src"].startswith("data:") for image in html("img"))
    assert r"| &lt;b&gt;a\|b&lt;/b&gt; \$x\$ | new |" in made["report.md"].decode()
    assert CASE in ElementTree.fromstring(made["cdf.svg"]).itertext()
    for place in (tmp_path, ROOT, sys.prefix):
        assert not any(str(place).encode() in content for content in made.values())

    moved = shutil.move(folder, tmp_path / "moved")
    monkeypatch.chdir(moved)
    for name in ("report.html", "report.ipynb", "cdf.svg"):
        (moved / name).unlink()
    result = CliRunner().invoke(
        reporting.report, shlex.split(html.footer.pre.text)[2:], catch_exceptions=False
    )
    assert result.output == "Report: report.html\n"
    assert files(moved) == made


@pytest.mark.slow
def test_a_failing_cell_is_named_and_the_last_report_stays(tmp_path):
    template = notebook_of(tmp_path / "my.ipynb", "divisor = 1", "print('so far')", "# Why\n1 / divisor")
    folder = tmp_path / "out"
    folder.mkdir()
    for name in ("report.html", "report.md", "old.svg", "logo.svg"):
        (folder / name).write_text("<!-- charts: old.svg -->")
    before = files(folder)

    with pytest.raises(mb.MemobenchError, match=r"cell \[4\], `1 / divisor`: ZeroDivisionError"):
        mb.report(simulate({"a": 1}), folder, template=template, divisor=0)

    after = files(folder)
    assert b"so far\\n" in after.pop("inputs/failed-report.ipynb")
    assert after.pop("inputs/unreported-samples.parquet")
    assert after == before


@pytest.mark.slow
def test_a_kernel_that_dies_is_one_message(tmp_path):
    template = notebook_of(tmp_path / "my.ipynb", "import os", "os._exit(1)")
    with pytest.raises(mb.MemobenchError, match=r"`os._exit\(1\)`: the kernel died"):
        mb.report(simulate({"a": 1}), tmp_path / "out", template=template)
    assert (tmp_path / "out/report.ipynb").exists()


@pytest.mark.parametrize(
    "full_at", ["samples.parquet", "template.ipynb", "kernel", "chart.svg", "report.html"]
)
def test_a_full_disk_leaves_the_old_report_whole(tmp_path, monkeypatch, full_at):
    def execute(*_):
        if full_at == "kernel":
            raise OSError(errno.ENOSPC, "No space left on device")
        chart = nbformat.v4.new_output("display_data", {"image/svg+xml": f"<svg>{next(numbers)}</svg>"})
        return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[chart])]), ""

    def replace(scratch, target):
        if scratch.suffix == ".tmp" and Path(target).name == full_at:
            raise OSError(errno.ENOSPC, "No space left on device")
        return scratch.rename(target)

    numbers, full_at, later = itertools.count(), None, full_at
    monkeypatch.setattr("memobench.reports.render.execute", execute)
    mb.report(simulate({"old": 1}), tmp_path)
    before, full_at = files(tmp_path), later
    monkeypatch.setattr(Path, "replace", replace)

    with pytest.raises(mb.MemobenchError, match="No space left"):
        mb.report(simulate({"new": 1}), tmp_path, template="run")

    if full_at != "samples.parquet":
        unreported = tmp_path / "inputs/unreported-samples.parquet"
        assert set(mb.load(unreported)["candidate"]) == {"new"}
        unreported.unlink()
    assert files(tmp_path) == before

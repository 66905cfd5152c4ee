"""Each template's page in a real Chromium, and the other tests of reports that take many seconds."""

import io
import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from nbformat.v4 import new_code_cell

import memobench as mb
from memobench import schema
from memobench.analysis.history import append_history
from memobench.reports.catalogue import NAMES, copy_template
from tests.reports.showing import evaluated
from tests.support import simulate

pytestmark = pytest.mark.browser

CASE = "<b>a|b</b> $x$"
LONG = "sentence-transformers/all-MiniLM-L6-v2_quantised_int8_with_a_very_long_name"
# Whatever reaches past the window, unless it is in a box that scrolls.
OVERFLOWING = """() => [...document.querySelectorAll("main *")]
    .filter(element => element.getBoundingClientRect().right > innerWidth + 1)
    .filter(element => !element.closest(".memobench-table, .wide, pre"))
    .map(element => element.outerHTML.slice(0, 80))"""
CUT_OFF = """() => {
    const chart = document.documentElement.getBoundingClientRect();
    return [...document.querySelectorAll("text")].filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < chart.left - 1 || box.right > chart.right + 1
            || box.top < chart.top - 1 || box.bottom > chart.bottom + 1;
    }).map(text => text.textContent);
}"""
SCROLLING_TABLES = """() => [...document.querySelectorAll(".memobench-table > div")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""
UNFOLD = """() => document.querySelectorAll("details:not(.contents)").forEach(part => part.open = true)"""
PHONE = 375


def run(seed, slowdown=1):
    timed = simulate({"porter": 2 * slowdown, LONG: 1}, seed=seed, case=CASE, cpu_ms=0.9, loop_delay_ms=0.2)
    query = timed["iteration"] % 50
    quality = np.where(timed["candidate"] == LONG, 0.5, 0.8) + query / 500
    timed = timed.assign(item=query.astype(str), **{"ndcg@10": quality})
    memory = {"phase": "memory", "peak_mb": 0.06, "retained_mb": 0.05, "rss_mb": 80.0}
    broken = {"ok": False, "error_type": "OSError", "error_message": "x" * 300}
    others = [
        simulate({"porter": 9}, seed=seed, case=CASE, **memory),
        simulate({"porter": 1}, seed=seed, case="add", **broken),
    ]
    return schema.concat([timed, *others])


@pytest.fixture(scope="module", params=[*NAMES, "evaluation"])
def report(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "evaluation":
        accuracy = {LONG: 0.8, f"{LONG}_too": 0.4, CASE: 0.5, "bm25": 0.6, "gold evidence": 1.0}
        samples = evaluated(accuracy, controls=("bm25", "gold evidence"))
        return mb.report(samples.assign(doubted=samples["item"].eq("c0/0")), folder, at_most={"p95_ms": 45})
    checks = pd.DataFrame({"check": ["best first"], "status": "wrong", "detail": "y" * 200})
    settings = {"comparison": {"conformance": {"porter": checks, LONG: checks}}, "run": {}}
    if request.param == "release":
        for day in range(3):
            append_history(run(day), folder / "history.jsonl")
        limits = mb.Thresholds(max_p95_ms=3)
        settings["release"] = {"baseline": run(1), "thresholds": limits, "history": folder / "history.jsonl"}
    return mb.report(run(9, slowdown=2), folder / "out", template=request.param, **settings[request.param])


@pytest.fixture
def open_page(browser):
    context = browser.new_context()

    def opened(url, width, scheme="light"):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        page.goto(url)
        return page

    yield opened
    context.close()


@pytest.mark.parametrize("width", [1280, 768, PHONE])
def test_a_page_opens_offline_without_errors_and_fits(open_page, report, width):
    page = open_page("about:blank", width)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(report.as_uri())
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    page.evaluate(UNFOLD)

    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not complaints
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.evaluate(OVERFLOWING)
    assert not page.evaluate(SCROLLING_TABLES)
    assert CASE in page.locator("main").inner_text()
    decision = page.locator(".decision strong").first
    assert decision.inner_text().startswith(("Choose ", "Do not ship"))
    assert decision.bounding_box()["y"] < 200
    # How much each chart is shrunk, and so its text.
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert len(scales) >= 5
    assert min(scales) > 0.65


def test_no_label_of_a_chart_is_cut_off_on_a_phone(open_page, report):
    page = open_page(report.as_uri(), PHONE)
    for name, source in page.evaluate("[...document.images].map(image => [image.alt, image.currentSrc])"):
        page.goto(source)
        assert page.locator("text").count() > 3
        assert not page.evaluate(CUT_OFF), name


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_and_its_charts_follow_the_readers_colours(open_page, report, scheme):
    page = open_page(report.as_uri(), 1280, scheme)
    page.evaluate(UNFOLD)
    for part in (".decision", ".memobench-table", "figure img"):
        picture = page.locator(part).first.screenshot()
        brightness = imread(io.BytesIO(picture))[..., :3].mean(axis=2)
        ground = np.median(brightness)
        assert ground < 0.2 if scheme == "dark" else ground > 0.9
        assert np.quantile(abs(brightness - ground), 0.998) > 0.45  # the text stands out


def test_two_clicks_lead_from_a_cause_to_the_memory_that_came_back(open_page, expect, tmp_path):
    class Stubborn:
        def remember(self, chat):
            pass

        def retrieve(self, question, top_k):
            return [mb.Memory(f"The kettle is <b>mauve</b> {'x' * 200}")]

    chats = mb.corpora.sample_conversations().select(conversations=2)
    mb.evaluate({"mine": Stubborn}, chats, reader=lambda _: "A kettle", out=tmp_path / "run", progress=False)
    page = open_page(mb.report(tmp_path / "run", tmp_path / "out", texts=True).as_uri(), PHONE)
    mine = page.locator(".candidate", has=page.locator("b", has_text=re.compile("^mine$")))
    memory = mine.get_by_text("The kettle is <b>mauve</b>").first
    expect(memory).to_be_hidden()

    mine.get_by_text("not retrieved").click()
    mine.locator(".question > summary").first.click()
    expect(memory).to_be_visible()
    expect(mine.locator(".question[open]")).to_contain_text("Answer: A kettle")
    assert not page.evaluate(OVERFLOWING)

    page.get_by_text("Contents").click()
    page.get_by_role("link", name="Controls").click()
    expect(page.get_by_text("The controls show how hard")).to_be_in_viewport()


def test_the_sample_corpus_report_opens_with_porter(open_page, tmp_path):
    stores = {name: mb.adapters.SqliteMemory(tokenizer=name) for name in ("unicode61", "porter", "trigram")}
    report = mb.report(mb.run(mb.workloads.retrieval(stores, mb.corpora.sample()), progress=False), tmp_path)
    assert open_page(report.as_uri(), PHONE).locator(".decision").inner_text().startswith("Choose porter.")
    assert (
        (tmp_path / "report.md").read_text(encoding="utf-8").splitlines()[4].startswith("**Choose porter.**")
    )


def test_the_report_of_a_million_rows_is_under_3_mb(tmp_path):
    samples = simulate({"old": 2, "new": 1}, calls=25_000, noise=0.4, cpu_ms=0.9)
    assert len(samples) == 1_000_000
    assert mb.report(samples, tmp_path, template="run").stat().st_size < 3e6


def test_an_adapted_copy_runs_under_memobench_and_plain_papermill(tmp_path):
    template = copy_template("comparison", tmp_path)
    notebook = nbformat.read(template, 4)
    own = 'import memobench as mb\nreport.chart(mb.plot.tail(report.samples), "my tail")'
    notebook.cells += [new_code_cell(own), new_code_cell("report.table(report.samples[['block']].head(1))")]
    nbformat.write(notebook, template)
    saved = mb.save(simulate({"1": 2, "2": 1}), tmp_path / "run.parquet")

    mb.report(saved, tmp_path / "out", template=template)
    markdown = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    assert "![my tail](my-tail.svg)\n\n| block |" in markdown

    words = ["-p", "samples", saved.name, "-p", "baseline", "2", "-p", "metric", '["p95"]']
    subprocess.run([sys.executable, "-m", "papermill", template, "o.ipynb", *words], cwd=tmp_path, check=True)
    assert "slower than 2 at p95" in (tmp_path / "o.ipynb").read_text(encoding="utf-8")


def test_plain_papermill_refuses_a_mistyped_parameter(tmp_path):
    copy_template("run", tmp_path)
    command = [sys.executable, "-m", "papermill", "run.ipynb", "out.ipynb", "-p", "titel", "x"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode
    assert 'no parameter "titel"; did you mean "title"?' in done.stderr

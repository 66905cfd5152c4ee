"""The explorer, the magic, the charts and a stopped evaluation, in real JupyterLab."""

import base64
import json
import re
import threading
import time
from collections import Counter

import pytest

import memobench as mb
from tests.browser.lab import PATIENCE_MS
from tests.fake_provider import KEY

pytestmark = pytest.mark.browser

CELLS = {
    "benchmark": """
import asyncio
import memobench as mb

# Each call moves the clock by a known time, so that the verdicts do not depend on the machine.
now = 0

def store(ms):
    async def call():
        global now
        await asyncio.sleep(0)
        now += round(ms * 1e6)
    return call

times = {"search": {"old": 4, "new": 2}, "write": {"old": 1, "new": 3}}
cases = [mb.Case(name, store(ms), candidate=who) for name in times for who, ms in times[name].items()]
await asyncio.sleep(0)
samples = mb.run(cases, clock=lambda: now, progress=False)
""",
    "explorer": "mb.explore(samples)",
    "chart as the result": "mb.plot.cdf(samples)",
    "chart assigned": "ax = mb.plot.distribution(samples)",
    "magic": "%load_ext memobench\n%memobench -n 20 nap: await asyncio.sleep(0.001) ; '<b>a|b</b> $x$'",
}


@pytest.fixture(scope="module")
def outputs(open_notebook):
    return open_notebook("charts", CELLS)


def chart_in(explorer):
    return base64.b64decode(explorer.locator("img:visible").get_attribute("src").partition(",")[2]).decode()


def test_the_chart_and_the_verdict_follow_case_baseline_and_tab(outputs, expect):
    explorer = outputs["explorer"]
    page = explorer.locator(".widget-tab-contents > :visible")
    expect(page).to_contain_text("4.00 ms")

    explorer.get_by_role("tab", name="Comparison").click()
    expect(page).to_contain_text("search: new is 2.00× faster than old")
    assert "search" in chart_in(explorer)

    explorer.locator("select[multiple]").first.select_option("write")
    expect(page).not_to_contain_text("search:")
    expect(page).to_contain_text("write: new is 3.00× slower than old")
    assert "worse" in chart_in(explorer)
    assert "search" not in chart_in(explorer)

    explorer.get_by_label("Baseline", exact=True).select_option("new")
    expect(page).to_contain_text("write: old is 3.00× faster than new")
    assert "better" in chart_in(explorer)
    assert "worse" not in chart_in(explorer)

    explorer.get_by_role("tab", name="Timeline").click()
    expect(explorer.locator("code:visible")).to_contain_text("mb.plot.timeline(_view)")
    expect(page.locator('img[alt="mb.plot.timeline(_view)"]')).to_be_visible()
    assert "running median" in chart_in(explorer)
    assert page.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    expect(explorer.locator("img:visible")).to_have_count(1)
    expect(explorer.locator(".jp-OutputArea-child:visible")).to_have_count(1)


@pytest.mark.parametrize("cell", ["chart as the result", "chart assigned"])
def test_a_chart_shows_exactly_once(outputs, expect, cell):
    expect(outputs[cell].locator("img")).to_have_count(1)
    expect(outputs[cell].locator(".jp-OutputArea-child")).to_have_count(1)


def test_the_magic_shows_a_verdict_and_one_chart_and_names_stay_text(outputs, expect):
    magic = outputs["magic"]
    expect(magic.locator("img")).to_have_count(1)
    expect(magic.locator("p").first).to_contain_text("'<b>a|b</b> $x$'")
    expect(magic.locator("p").first).to_contain_text("nap")
    expect(magic.locator("b, mjx-container")).to_have_count(0)


PAID = {
    "setup": """
import memobench as mb

reader = mb.adapters.OpenAIChat("gpt-4o-mini", base_url={url!r}, api_key={key!r}, price=(1, 1))
chats = mb.corpora.sample_conversations().select(conversations=2)
folders = []
""",
    "loop": """
for folder in folders:
    mb.evaluate({{"mine": mb.adapters.SqliteMemory}}, chats, reader=reader, controls=[], out=folder)
    print("finished", folder)
folders = ["paid", "next"]
""",
}


def test_stop_ends_the_cell_and_running_it_again_pays_for_nothing_twice(open_notebook, expect, api, lab_home):
    reached = {number: threading.Event() for number in (10, 16, 25)}
    released = {number: threading.Event() for number in reached}

    def hold(_):
        if (number := len(api.requests)) in reached:
            reached[number].set()
            released[number].wait(PATIENCE_MS / 1000)

    api.respond = hold
    notebook = open_notebook("paid", {name: cell.format(url=api.url, key=KEY) for name, cell in PAID.items()})
    page, output = notebook.page, notebook["loop"]
    prompt = page.locator(".jp-CodeCell .jp-InputPrompt").nth(1)

    def run_until(request):
        page.locator(".jp-CodeCell .jp-InputArea-editor").nth(1).click()
        page.keyboard.press("Control+Enter")
        assert reached[request].wait(PATIENCE_MS / 1000)

    run_until(10)
    expect(output).to_contain_text(re.compile(r"%\|.*mine"))
    with page.expect_response("**/interrupt*"):
        notebook.menu("Kernel", "kernelmenu:interrupt")
    released[10].set()
    expect(prompt).to_have_text("[3]:")
    expect(output).to_contain_text("KeyboardInterrupt")
    expect(output).to_contain_text("make the same call again")
    assert len(api.requests) == 10
    assert not (lab_home / "next").exists()

    run_until(16)
    expect(output).to_contain_text("Reusing from paid")
    expect(output).to_contain_text(re.compile(r"[3-9]\d%\|"))
    released[16].set()
    assert reached[25].wait(PATIENCE_MS / 1000)  # the first call of the loop's next evaluation
    asked = Counter(json.dumps(request["messages"]) for request in api.requests[:24])
    samples = mb.load(lab_home / "paid").query("case == 'evaluate/question'")
    assert len(samples) == samples["f1"].count() == len(asked) == 24
    released[25].set()
    expect(output).to_contain_text("finished next")

    notebook.menu("File", "docmanager:save")
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while "finished next" not in (saved := notebook.path.read_text(encoding="utf-8")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert "%|" not in saved
    assert "widget-view" not in saved

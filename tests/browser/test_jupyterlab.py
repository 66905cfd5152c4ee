"""The explorer, the magic and the charts, in real JupyterLab."""

import base64
import json
import os
import re
import secrets
import subprocess
import sys
import time

import nbformat
import psutil
import pytest

pytestmark = pytest.mark.browser

PATIENCE_MS = 120_000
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
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of a notebook in a JupyterLab that knows nothing of the user's own settings."""
    home = tmp_path_factory.mktemp("lab")
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code.strip()) for code in CELLS.values()]
    )
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, home / "explore.ipynb")
    for plugin, settings in SETTINGS.items():
        path = home / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    (labconfig := home / "JUPYTER_CONFIG_DIR" / "labconfig").mkdir(parents=True)
    switched_off = {"disabledExtensions": {"@jupyterlab/extensionmanager-extension": True}}
    (labconfig / "page_config.json").write_text(json.dumps(switched_off))
    folders = [
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    ]
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    env |= {name: str(home / name) for name in folders}
    env |= {"JUPYTERLAB_SETTINGS_DIR": str(home / "settings"), "JUPYTER_TOKEN": secrets.token_hex()}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (home / "log").open("w") as log:
        server = psutil.Popen(command, cwd=home, env=env, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield f"{address_of(server, home / 'log')}/lab/tree/explore.ipynb?token={env['JUPYTER_TOKEN']}"
    finally:
        started = [server, *server.children(recursive=True)] if server.poll() is None else []
        server.terminate()
        for process in psutil.wait_procs(started, timeout=15)[1]:
            process.kill()


def address_of(server, log):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text())):
        assert server.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)
    return found[0]


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    return expect


@pytest.fixture(scope="module")
def outputs(browser, lab, expect):
    """Each cell's output area, after all cells were run."""
    page = browser.new_page(viewport={"width": 1400, "height": 2600})
    page.set_default_timeout(PATIENCE_MS)
    page.goto(lab)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
    cells = page.locator(".jp-Notebook .jp-CodeCell")
    failure = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]', has_text="Error")
    expect(cells.locator(".jp-InputPrompt", has_text=f"[{len(CELLS)}]").or_(failure).first).to_be_visible()
    assert not failure.all_inner_texts()
    yield {name: cells.nth(place).locator(".jp-OutputArea").first for place, name in enumerate(CELLS)}
    page.close()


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
    expect(explorer.locator("code")).to_contain_text("mb.plot.timeline(view)")
    expect(page.locator('img[alt="mb.plot.timeline(view)"]')).to_be_visible()
    assert "running median" in chart_in(explorer)
    assert page.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0

    expect(explorer.locator("img:visible")).to_have_count(1)
    expect(explorer.locator(".jp-OutputArea-child")).to_have_count(1)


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

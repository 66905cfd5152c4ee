"""The explorer in real JupyterLab: runs, questions, the choice, other tools' files, and a restart."""

import time

import pytest

import memobench as mb
from tests.storage import tool_files

pytestmark = pytest.mark.browser

SETUP = """
import pandas as pd
import memobench as mb

corpus = mb.corpora.sample()
for day, (name, tokenizer) in enumerate({"before": "porter", "after": "unicode61"}.items(), start=1):
    suite = mb.workloads.retrieval({"mine": mb.adapters.SqliteMemory(tokenizer=tokenizer)}, corpus)
    run = mb.run(suite, progress=False).assign(started_at=pd.Timestamp(2026, 3, day, tz="UTC"))
    mb.save(run, f"runs/{name}.parquet")

class Recent:
    def __init__(self): self.turns = []
    def remember(self, chat): self.turns += chat.turns
    def retrieve(self, question, top_k):
        return [mb.Memory(f"{t.speaker} said: {t.text}", [t.id]) for t in self.turns[::-1][:top_k]]

def between(tag, prompt):
    return prompt.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()

def reader(prompt):
    return between("memories", prompt) or "No information available"

def judge(prompt):
    expected = "No information" if "cannot be answered" in prompt else between("expected", prompt)
    return "CORRECT" if expected.lower() in between("answer", prompt).lower() else "WRONG"

terms = dict(reader=reader, judge=judge, context_tokens=200, out="evaluation", progress=False)
mb.evaluate({"recent": Recent}, mb.corpora.sample_conversations(), **terms)
samples = "the user's own"
"""
CELLS = {
    "setup": SETUP,
    "runs": 'explorer = mb.explore("runs", corpus=corpus)\nexplorer',
    "evaluation": 'mb.explore("evaluation")',
    "own": "explorer.tab = 'Queries'\nshown = get_ipython().run_cell(explorer.code)\nprint(samples)",
}


@pytest.fixture(scope="module")
def notebook(open_notebook):
    return open_notebook("explorer", CELLS)


def view_of(explorer):
    return explorer.locator(".widget-tab-contents > :visible")


def open_tab(explorer, title):
    explorer.get_by_role("tab", name=title, exact=True).click()
    return view_of(explorer)


def test_runs_go_by_file_and_date(notebook, expect):
    runs = notebook["runs"].locator("select[multiple]").first.locator("option")
    expect(runs).to_have_text(["before.parquet, 2026-03-01 00:00", "after.parquet, 2026-03-02 00:00"])


def test_queries_compares_two_runs_and_gives_the_questions_texts(notebook, expect):
    explorer = notebook["runs"]
    view = open_tab(explorer, "Queries")
    expect(view).to_contain_text(
        "of after.parquet, 2026-03-02 00:00 differs most from that of before.parquet"
    )
    expect(view.locator("tbody tr", has_text="?").first).to_be_visible()
    explorer.get_by_label("Baseline", exact=True).select_option(index=1)
    expect(view).to_contain_text("from that of after.parquet")
    expect(view.locator("tbody tr")).to_have_count(10)


def test_the_shown_code_gives_the_view_and_leaves_the_user_s_variables(notebook, expect):
    expect(notebook["own"].locator("tbody tr")).to_have_count(10)
    expect(notebook["own"]).to_contain_text("the user's own")


def test_the_choice_follows_its_limits(notebook, expect):
    explorer = notebook["evaluation"]
    view = open_tab(explorer, "Choice")
    expect(view).to_contain_text("Choose plain keyword search (bm25)")
    expect(view.locator("img")).to_be_visible()
    explorer.get_by_label("At most").fill("context_tokens=1")
    explorer.get_by_label("At most").press("Enter")
    expect(view).to_contain_text("Nothing is chosen")
    explorer.get_by_label("At most").fill("")
    explorer.get_by_label("At most").press("Enter")
    expect(view).to_contain_text("Choose plain keyword search (bm25)")


def test_two_clicks_lead_from_a_judged_score_to_a_retrieved_memory(notebook, expect, lab_home):
    explained = mb.explain(lab_home / "evaluation")
    cut = explained.query("candidate == 'recent' and cause == 'cut by the budget' and wrong")
    row = next(row for row in cut.iloc[1:].itertuples() if row.is_evidence.index(True) >= 10)
    rank = row.is_evidence.index(True)

    explorer = notebook["evaluation"]
    open_tab(explorer, "Choice").get_by_role("button", name=f"{len(cut)} cut by the budget").first.click()
    questions = view_of(explorer).get_by_label("Question", exact=True).locator("option")
    expect(questions).to_have_count(len(cut))
    questions.filter(has_text=row.item + ":").click()

    view = view_of(explorer).locator(".memobench-question")
    expect(view).to_contain_text(row.question)
    expect(view).to_contain_text(f"Expected: {row.expected}")
    memory = view.locator(f'li[value="{rank + 1}"]').first
    expect(memory).to_be_visible()
    expect(memory).to_have_text(f"{row.retrieved[rank]} (evidence, past the budget)")
    last = view.locator("details").first.locator("li").last
    expect(last).to_be_hidden()
    view.locator("summary").first.click()
    expect(last).to_be_visible()
    expect(last).to_contain_text(" said: ")


def test_changing_the_candidates_keeps_the_open_tab(notebook, expect):
    explorer = notebook["evaluation"]
    view = open_tab(explorer, "Comparison")
    expect(view).to_contain_text("than recent")
    explorer.locator("select[multiple]").last.select_option(index=0)
    expect(view).to_contain_text("nothing to show")
    expect(explorer.get_by_role("tab", selected=True)).to_have_text("Comparison")


def test_the_last_view_is_there_after_saving_restarting_and_reopening(open_notebook, expect):
    frame = 'pd.DataFrame({"case": ["get", "put"] * 5, "duration_ms": range(1, 11)})'
    cells = {"explorer": f"import memobench as mb, pandas as pd\nmb.explore({frame})"}
    notebook = open_notebook("saved", cells)
    explorer, page = notebook["explorer"], notebook.page
    expect(open_tab(explorer, "Timeline").locator('img[alt^="mb.plot.timeline"]')).to_be_visible()
    expect(explorer.locator('[class^="memobench-saved"] img[alt^="mb.plot.timeline"]')).to_have_count(1)
    notebook.menu("File", "docmanager:save")
    deadline = time.monotonic() + 60
    while "mb.plot.timeline" not in notebook.path.read_text(encoding="utf-8"):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    notebook.menu("Kernel", "kernelmenu:restart")
    with page.expect_response("**/restart*"):
        page.locator(".jp-Dialog .jp-mod-accept").click()
    page.reload()

    expect(explorer).to_contain_text("model not found")  # so the page has loaded, and the widget is dead
    expect(explorer.locator('img[alt^="mb.plot.timeline"]')).to_be_visible()
    assert "model not found" not in explorer.inner_text()


@pytest.fixture(scope="module")
def tools(open_notebook, lab_home):
    for name in tool_files.ALL:
        tool_files.write(lab_home / "tools", name)
    cells = {name: f'import memobench as mb\nmb.explore("tools/{name}")' for name in tool_files.ALL}
    return open_notebook("tools", cells)


@pytest.mark.parametrize("name", tool_files.ALL)
def test_every_tab_works_on_another_tool_s_file_and_follows_the_controls(tools, expect, name):
    explorer = tools[name]
    view, code = view_of(explorer), explorer.locator("code:visible")

    def change(action):
        before, before_code = view.inner_html(), code.inner_text()
        action()
        expect(code).not_to_have_text(before_code)
        expect(view).not_to_contain_text("Working…")
        expect(view.locator("table, img").first).to_be_visible()
        assert view.inner_html() != before
        assert "failed" not in view.inner_text()

    expect(view.locator("table").first).to_be_visible()
    titles = explorer.get_by_role("tab").all_inner_texts()
    for title in [*(title for title in titles[1:] if title != "Comparison"), "Comparison"]:
        change(lambda title=title: open_tab(explorer, title))
    change(lambda: explorer.get_by_label("Baseline", exact=True).select_option(index=1))
    metric = explorer.get_by_label("Metric", exact=True)
    if metric.locator("option").count() > 2:  # more than the default, under its two names
        change(lambda: metric.select_option(index=2))
    change(lambda: open_tab(explorer, "Summary"))
    change(lambda: explorer.locator("select[multiple]").first.select_option(index=1))
    expect(view).not_to_contain_text("fast")

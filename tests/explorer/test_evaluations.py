"""The explorer on evaluations: the choice, and the way from a cause to what came back."""

import html
import re
from pathlib import Path

import pytest

import memobench as mb
from tests.explorer.test_widget import assert_the_code_gives_the_view

TURNS = [
    mb.Turn(f"t{number}", "Ann", "user", f"Note {number} is about item{number}.") for number in range(70)
]
DATA = mb.corpora.Conversations(
    "notes",
    {"ann": [mb.Chat("chat", None, TURNS)]},
    [
        mb.corpora.Query(
            f"q{n}", f"Which note has item{n}?", grades={f"t{n}": 1}, answer=f"Note {n}", conversation="ann"
        )
        for n in (69, 55, 2)
    ],
)


class Recent:
    """Returns the latest turns in words of its own, so that only the sources tell the evidence."""

    word = "recalled"

    def remember(self, chat):
        self.turns = chat.turns

    def retrieve(self, question, top_k):
        return [mb.Memory(f"{self.word} t{t.text.split()[1]}", [t.id]) for t in self.turns[::-1][:top_k]]


def evaluate(out, system=Recent, **settings):
    settings = {"context_tokens": 30, "top_k": 60, "progress": False, **settings}
    return mb.evaluate({"recent": system}, DATA, out=out, **settings)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    evaluate(folder / "first")
    evaluate(folder / "budgets", context_tokens=[30, 500])
    return folder


def text_of(explorer):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", explorer.view.value)).split())


def counts_of(explorer):
    """Return the buttons under the choice, by candidate and count."""
    rows = explorer.tabs.children[0].children[1].children[1:]
    return {
        (re.sub("<[^>]*>", "", row.children[0].value), button.description): button
        for row in rows
        for button in row.children[1:]
    }


def questions_of(explorer):
    return [item for _, item in explorer.question.options]


def test_it_opens_on_the_choice_with_one_table_and_one_picture(runs):
    explorer = mb.explore(runs / "first")
    assert explorer.tab == "Choice"
    assert text_of(explorer).startswith("Choose plain keyword search (bm25)")
    assert (explorer.view.value.count("<table"), explorer.view.value.count("<img")) == (1, 1)
    assert explorer.at_least.placeholder == "such as evidence_recall=0.5"
    assert_the_code_gives_the_view(explorer)


def test_a_cause_leads_to_its_questions_and_to_evidence_past_rank_ten(runs, quick):
    explorer = mb.explore(runs / "first")
    counts = counts_of(explorer)
    assert [*counts] == [("recent", "1 not retrieved"), ("recent", "1 cut by the budget")]
    counts["recent", "1 cut by the budget"].click()
    assert (explorer.tab, questions_of(explorer)) == ("Question", ["q55"])
    assert '<li value="15">recalled t55 <b>(evidence, past the budget)</b>' in explorer.view.value
    assert '<li value="60">recalled t10' in explorer.view.value
    assert_the_code_gives_the_view(explorer)


def test_the_questions_can_be_searched_and_the_chosen_candidate_comes_first(runs, quick):
    explorer = mb.explore(runs / "first", tab="Question")
    assert questions_of(explorer) == ["q69", "q55", "q2"]
    explorer.search.value, explorer.cause.value = "ITEM2 which", ("bm25", "right")
    assert questions_of(explorer) == ["q2"]
    assert text_of(explorer).index("bm25 right") < text_of(explorer).index("recent not retrieved")
    explorer.search.value = "no such words"
    assert text_of(explorer).startswith("No question")


def test_each_budget_has_its_own_causes(runs, quick):
    assert [*counts_of(mb.explore(runs / "budgets"))] == [
        ("recent (budget=30)", "1 not retrieved"),
        ("recent (budget=30)", "1 cut by the budget"),
        ("recent (budget=500)", "1 not retrieved"),
    ]


def test_a_folder_of_evaluations_opens_on_the_latest_and_has_the_texts_of_each(runs, quick):
    explorer = mb.explore(runs, tab="Question")
    assert [label.split(",")[0] for label, _ in explorer.runs.options] == ["first", "budgets"]
    assert "budget=500" in text_of(explorer)
    explorer.runs.value = [explorer.runs.options[0][1]]
    assert "recalled t69" in text_of(explorer)
    assert "budget=500" not in text_of(explorer)
    explorer.runs.value = [run for _, run in explorer.runs.options]
    assert_the_code_gives_the_view(explorer)


def test_evaluating_again_never_mixes_old_scores_with_new_texts(tmp_path, quick):
    evaluate(tmp_path)
    explorer = mb.explore(tmp_path)
    explorer.candidates.value = ["recent", "bm25"]
    again = evaluate(tmp_path, type("Reworded", (Recent,), {"word": "reworded"}), context_tokens=500)
    explorer.tab = "Question"
    assert "reworded t69" in text_of(explorer)
    assert {*explorer.selection["run"]} == {*again["run"]}
    assert {*explorer.selection["candidate"]} == {"recent", "bm25"}
    explorer.tab = "Choice"
    assert "67%" in text_of(explorer)


def test_ingest_is_no_rival_of_the_questions(tmp_path, quick):
    evaluate(tmp_path, controls=[])
    assert "Comparison" not in mb.explore(tmp_path).tabs.titles


def test_samples_alone_give_the_causes_and_ask_for_the_folder(runs, quick):
    explorer = mb.explore(mb.load(runs / "first"))
    counts_of(explorer)["recent", "2 not retrieved"].click()
    assert "give mb.explore the folder" in text_of(explorer)


def test_a_stopped_run_says_how_far_it_got_and_what_was_not_asked(tmp_path, quick):
    class Stopped(Recent):
        def remember(self, chat):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), pytest.warns(mb.MemobenchWarning, match="interrupted"):
        evaluate(tmp_path, Stopped)
    explorer = mb.explore(tmp_path)
    assert text_of(explorer).startswith("Nothing is chosen. The run did not finish")
    assert not counts_of(explorer)
    for title in ("Question", "Summary", "Queries"):
        explorer.tab = title
        assert "failed" not in text_of(explorer)
        assert "What came back: nothing" not in text_of(explorer).partition("no memory")[0]


def test_a_failed_check_of_a_behaviour_leads_to_its_steps(tmp_path):
    mb.evaluate({"recent": Recent}, mb.corpora.scenarios(["dates"], n=2), out=tmp_path, progress=False)
    explorer = mb.explore(tmp_path)
    assert 'alt="mb.plot.behaviours(' in explorer.view.value
    counts_of(explorer)["recent", "2 not passed"].click()
    assert "did not come back" in text_of(explorer)


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_a_folder_of_version_1_leads_from_a_cause_to_its_marked_evidence(name, quick):
    explorer = mb.explore(Path(__file__).parents[1] / "compat" / "7e158c2" / "evaluations" / name)
    explorer.tab = "Question"
    _, cause = next(option for option in explorer.cause.options if "right" in option[0])
    explorer.cause.value = cause
    assert "<b>(evidence)</b>" in explorer.view.value


def test_the_shown_code_names_the_explored_rows_whatever_becomes_of_the_variables(shell, runs, quick):
    def names_the_rows(explorer):
        assert html.escape(explorer.code) in explorer.children[-2].value
        return shell.user_ns[re.search(r"mb\.summarize\((\w+)", explorer.code)[1]] is explored

    explored = shell.user_ns["mine"] = mb.load(runs / "first")
    shell.user_ns["samples"] = "other data"
    explorer = mb.explore(explored, tab="Summary")
    assert explorer.code.startswith("import memobench as mb; mb.plot.percentiles(mine)")
    shell.run_cell("mine = mine.head(1)")
    assert names_the_rows(explorer)
    assert names_the_rows(mb.explore(explored, tab="Summary"))
    assert shell.user_ns["samples"] == "other data"

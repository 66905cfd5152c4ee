"""What a report adds for an evaluation of whole memory systems."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.reports.authoring import SECTIONS
from memobench.reports.notebook import SVG
from memobench.reports.render import gather
from tests.reports.showing import at_budgets, conclusion, evaluated, markdown, shown

ACCURACY = {"mine": 0.8, "theirs": 0.4, "bm25": 0.6, "gold evidence": 1.0}
SAMPLES = evaluated(ACCURACY, controls=("bm25", "gold evidence"))
FAILED_TEST = {"right": 12, "wrong": 36, "right_accepted": 1.0, "wrong_accepted": 0.5, "passed": False}


def test_the_headline_leaves_out_adversarial_questions_and_shows_them_beside_it():
    choice, *notes = conclusion(SAMPLES, "verdict")
    (apart,) = [note for note in notes if "headline" in note]
    assert choice.startswith("Choose mine.")
    assert "80%" in choice
    assert "leaves out 40 adversarial questions" in apart
    assert "mine 50%" in apart
    assert "adversarial (40, not in the headline) |\n" in markdown(SAMPLES, "categories")


def test_candidates_are_held_to_the_keyword_search_among_the_controls():
    assert "gold evidence answered 100%" in markdown(SAMPLES, "controls")
    text = markdown(SAMPLES, "differences")
    verdicts = {line.split("|")[1].strip(): line for line in text.splitlines() if "| correct |" in line}
    assert list(verdicts) == ["mine", "theirs"]
    assert "| better |" in verdicts["mine"]
    assert "| worse |" in verdicts["theirs"]


def test_a_judge_that_failed_its_test_is_named_in_the_opening():
    samples = evaluated({"mine": 0.8}, judge_test=FAILED_TEST)
    assert any("judge failed its test" in line for line in conclusion(samples, "verdict"))
    assert "| right | 12 | 100% | 90% or more |\n| wrong | 36 | 50% |" in markdown(samples, "judge")
    assert "no test of the judge" in markdown(SAMPLES, "judge")


def test_the_spend_keeps_the_judge_apart_and_never_calls_an_unknown_cost_0():
    text = markdown(SAMPLES, "spend").replace("\\", "")
    assert "| mine | 8.00 s | $2.00 | $0.0160 | $0.00160 |" in text
    assert "| theirs | 16.0 s | unknown | $0.0320 |" in text


def test_causes_are_counted_from_samples_alone():
    text = markdown(SAMPLES, "causes")
    assert "| Candidate | Right | Not retrieved | Misread | Unanswerable |" in text
    assert "| mine | 116 (72%) | 13 (8%) | 11 (7%) | 20 (12%) |" in text
    assert "gold evidence" not in text
    assert "texts=True" in text


def test_only_misses_are_listed_with_their_texts():
    rows = {
        "question": ["missed?", "never scored?", "unanswerable?", "right?"],
        "cause": ["not retrieved", "unknown", "misread", "right"],
        "wrong": [True, False, False, False],
    }
    texts = {
        "retrieved": [["<b>a memory</b>"]] * 4,
        "evidence": [["the turn"]] * 4,
        "error_message": "it broke",
    }
    explained = pd.DataFrame({"candidate": "mine", "item": [*"abcd"], "answer": "a guess", **rows, **texts})
    page = "".join(one.data["text/html"] for one in shown(SAMPLES, "causes", explained=explained, texts=True))
    for part in (
        "missed?",
        "&lt;b&gt;a memory",
        "the turn",
        "a guess",
        "it broke",
        "1 not scored",
        "1 unanswerable",
    ):
        assert part in page
    assert not any(question in page for question in rows["question"][1:])


def test_a_run_with_no_reader_speaks_of_none():
    samples = evaluated(ACCURACY | {"no memory": 0}, controls=("bm25", "gold evidence", "no memory"))
    stamp = {"prompts": {"reader": "abc"}, "spend_usd": {"systems": 0, "reader": 0}, "context_tokens": [5, 9]}
    samples.attrs["runs"]["run-0"]["evaluation"] = stamp
    samples = samples.drop(columns=["correct", "judge_cost_usd"])
    text = "\n".join(
        markdown(samples, name) for name in ("verdict", "causes", "controls", "judge", "spend", "terms")
    )
    assert "5 or 9 tokens" in text
    assert not re.search("reader|judg", text, re.IGNORECASE)


def test_several_budgets_open_with_quality_against_tokens():
    samples = at_budgets({500: {"a": 0.4, "b": 0.2}, 2000: {"a": 0.8, "b": 0.6}})
    (picture,) = [one.data[SVG] for one in shown(samples, "verdict") if SVG in one.data]
    assert "context budget, in tokens" in picture


@pytest.mark.slow
def test_a_run_stopped_in_its_first_conversation_says_how_far_it_got_and_why(tmp_path):
    class Stopped:
        def retrieve(self, question, top_k):
            return []

        def remember(self, chat):
            raise KeyboardInterrupt

    chats = mb.corpora.sample_conversations().select(conversations=2)
    with warnings.catch_warnings(action="ignore"), pytest.raises(KeyboardInterrupt):
        mb.evaluate({"mine": Stopped}, chats, controls=(), out=tmp_path, progress=False)
    texts = {name: markdown(tmp_path, name, texts=True) for name in SECTIONS}
    assert "0 of 24 results. It was interrupted." in texts["verdict"]
    assert not texts["causes"] + texts["differences"]


def test_an_error_that_version_1_stored_with_its_quotation_needs_texts(tmp_path):
    failed = SAMPLES["item"].eq("c0/0")
    quoted = pd.Categorical(np.where(failed, "'my diagnosis'", None))
    samples = SAMPLES.assign(ok=~failed, error_type=np.where(failed, "KeyError", None), error_message=quoted)
    text = markdown(samples, "errors")
    assert "KeyError" in text
    assert "diagnosis" not in text
    with pytest.raises(mb.MemobenchError, match="samples are kept"):
        mb.report(samples, tmp_path, titel="x")
    assert "diagnosis" not in mb.load(tmp_path).to_csv()


def test_verdicts_that_hold_without_the_doubted_questions_are_said_to():
    samples = SAMPLES.assign(doubted=SAMPLES["item"].eq("c0/0"))
    assert "Without the 1 question whose gold answer the errata doubt, the choice and" in markdown(
        samples, "verdict"
    )


def test_a_verdict_that_rests_on_doubted_questions_is_named():
    samples = evaluated({"mine": 0.8, "theirs": 0.6})
    differing = samples.groupby("item")["correct"].transform("nunique") > 1
    text = markdown(samples.assign(doubted=differing), "errata")
    assert "these results change" in text
    assert "theirs against mine, in correct answers: worse becomes" in text


@pytest.mark.slow
def test_answers_graded_elsewhere_need_no_times():
    kept = ["case", "candidate", "item", "cluster", "category", "headline", "correct"]
    graded = SAMPLES.loc[SAMPLES["case"].eq("evaluate/question") & ~SAMPLES["control"], kept]
    texts = {name: markdown(graded.assign(duration_ms=np.nan), name) for name in SECTIONS}
    assert "**Choose mine.**" in texts["verdict"]
    assert not any(texts[name] for name in ("speed", "tail", "timeline", "frontier", "spend", "errors"))
    assert "There is no" not in "".join(texts.values())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    chats = mb.corpora.sample_conversations().select(conversations=1, questions=6)
    systems = {"mine": mb.adapters.SqliteMemory}
    mb.evaluate(systems, chats, reader=lambda _: "a private guess", out=out, controls=(), progress=False)
    return out


@pytest.mark.parametrize("texts", [False, True])
@pytest.mark.slow
def test_users_texts_enter_a_report_and_its_folder_only_on_request(folder, texts):
    section = markdown(folder, "causes", texts=texts)
    assert "| mine |" in section
    assert ("a private guess" in section) == texts
    kept = dict(gather(mb.load(folder), "comparison", {"texts": texts}, folder).files)[
        "inputs/explained.parquet"
    ]
    assert ("question" in kept, "a private guess" in kept.to_csv()) == (texts, texts)
    assert markdown(mb.load(folder), "causes", explained=kept, texts=texts) == section


@pytest.mark.slow
def test_a_retrieval_run_shows_its_causes_and_questions_when_it_is_explained():
    corpus = mb.corpora.sample()
    samples = mb.run(
        mb.workloads.retrieval({"fts": mb.adapters.SqliteMemory()}, corpus, iterations=62), progress=False
    )
    explained = mb.explain(samples, corpus=corpus)
    missed = explained[explained["cause"] == "not retrieved"]
    assert f"| {len(missed)} (" in markdown(samples, "causes", explained=explained)
    assert missed["question"].iloc[0] not in markdown(samples, "causes", explained=explained)
    assert missed["question"].iloc[0] in markdown(samples, "causes", explained=explained, texts=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"texts": True}, "samples hold no texts"), ({"explained": pd.DataFrame({"x": [1]})}, r"mb\.explain")],
)
def test_texts_that_cannot_be_had_are_refused(settings, message):
    with pytest.raises(mb.MemobenchError, match=message):
        gather(SAMPLES, "comparison", settings)

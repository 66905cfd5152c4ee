"""What a report adds for an evaluation of whole memory systems."""

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.reports.authoring import SECTIONS
from memobench.reports.render import gather
from tests.reports.showing import conclusion, evaluated, markdown

ACCURACY = {"mine": 0.8, "theirs": 0.4, "bm25": 0.6, "gold evidence": 1.0}
SAMPLES = evaluated(ACCURACY, controls=("bm25", "gold evidence"))
FAILED_TEST = {"right": 12, "wrong": 36, "right_accepted": 1.0, "wrong_accepted": 0.5, "passed": False}


def test_the_headline_leaves_out_adversarial_questions_and_shows_them_beside_it():
    choice, apart = conclusion(SAMPLES, "verdict")
    assert choice.startswith("Choose mine.")
    assert "80%" in choice
    assert "leaves out 40 adversarial questions" in apart
    assert "mine 50%" in apart
    assert "adversarial (40, not in the headline) |\n" in markdown(SAMPLES, "categories")


def test_candidates_are_held_to_the_keyword_search_among_the_controls():
    text = markdown(SAMPLES, "controls")
    assert "gold evidence: correct 100%" in text
    verdicts = {line.split("|")[2].strip(): line for line in text.splitlines() if "| correct |" in line}
    assert list(verdicts) == ["mine", "theirs"]
    assert "| better |" in verdicts["mine"]
    assert "| worse |" in verdicts["theirs"]


def test_a_judge_that_failed_its_test_is_named_in_the_opening():
    samples = evaluated({"mine": 0.8}, judge_test=FAILED_TEST)
    assert any("judge failed its test, accepting 50%" in line for line in conclusion(samples, "verdict"))
    assert "| right | 12 | 100% | 90% or more |\n| wrong | 36 | 50% |" in markdown(samples, "judge")
    assert "no test of the judge" in markdown(SAMPLES, "judge")


def test_the_spend_keeps_the_judge_apart_and_never_calls_an_unknown_cost_0():
    text = markdown(SAMPLES, "spend").replace("\\", "")
    assert "| mine | 8.00 s | $2.00 | $0.0160 | $0.00160 |" in text
    assert "| theirs | 16.0 s | unknown | $0.0320 |" in text


def test_causes_are_counted_from_samples_alone():
    text = markdown(SAMPLES, "causes")
    assert "| Candidate | Right | Not retrieved | Misread | Unanswerable |" in text
    assert "| gold evidence | 140 (88%) | 0 (0%) | 0 (0%) | 20 (12%) |" in text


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
    assert "theirs against mine, in correct: worse becomes" in text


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

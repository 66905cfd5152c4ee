"""`mb.grade`, on small frames and on published answers to LoCoMo."""

import json

import pandas as pd
import pytest

import memobench as mb
from memobench.errors import MemobenchError, MemobenchWarning
from tests.evaluation.doubles import CALLS, conversations, count, judge, stamp
from tests.support import shared

DATA = conversations()


def answers(candidate="a", **columns):
    rows = [(candidate, question.id, question.answer) for question in DATA.questions]
    return pd.DataFrame(rows, columns=["candidate", "item", "answer"]).assign(**columns)


def test_given_labels_are_kept_and_the_judge_labels_the_rest():
    CALLS.clear()
    samples = mb.grade(pd.concat([answers(correct="no"), answers("b")]), DATA, judge=judge)
    test = stamp(samples)["judge_test"]
    assert samples["correct"].tolist() == [0] * 8 + [1] * 8
    assert CALLS["judge"] <= 8 + test["right"] + test["wrong"]
    assert samples["duration_ms"].isna().all()
    assert set(samples["stopping"]) == {"count"}


def test_a_dropped_answer_scores_0():
    both = pd.concat([answers(correct=1), answers("b", correct=1)[2:]])
    with pytest.warns(MemobenchWarning, match='"b" has no answer to 2 questions'):
        samples = mb.grade(both, DATA)
    scores = samples.groupby("candidate", observed=True)[["ok", "correct", "f1"]].mean()
    assert scores.to_numpy().tolist() == [[1] * 3, [0.75] * 3]
    with pytest.warns(MemobenchWarning, match='"a" has no answer to 2 questions'):
        assert mb.grade(answers()[2:], DATA)["f1"].mean() == 0.75


def test_a_judges_outage_leaves_the_samples_unfinished():
    def down(prompt):
        raise PermissionError("no credit")

    with pytest.warns(MemobenchWarning):
        samples = mb.grade(answers(), DATA, judge=down)
    assert (samples["correct"].count(), set(samples["stopping"])) == (0, {"unfinished"})


@pytest.mark.parametrize("out", [None, "graded"])
def test_labels_are_paid_for_once_also_after_an_interrupt(out, tmp_path):
    def stopping(prompt):
        if CALLS["judge"] == 5 and count("stops") == 1:
            raise KeyboardInterrupt
        count(prompt)
        return judge(prompt)

    CALLS.clear()
    options = {"judge": stopping, "out": out and tmp_path / out}
    with pytest.warns(MemobenchWarning), pytest.raises(KeyboardInterrupt):
        mb.grade(answers(), DATA, **options)
    assert mb.grade(answers(), DATA, **options)["correct"].sum() == 8
    assert {times for name, times in CALLS.items() if "<answer>" in name} == {1}


def test_a_frame_from_a_spreadsheet_is_graded_like_a_clean_one():
    messy = answers(correct=" TRUE").rename(columns=lambda name: f" {name.title()}").reindex(range(10))
    scores = ["item", "correct", "f1"]
    assert mb.grade(messy, DATA)[scores].equals(mb.grade(answers(correct=1), DATA)[scores])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (answers().rename(columns={"answer": "answers"}), 'no "answer" column .did you mean "answers"'),
        (answers(item="person0/pets"), 'row 0: facts has no question "person0/pets"; did you mean'),
        (answers(item="person0/pet"), 'row 1: "a" answers "person0/pet" twice'),
        (answers(correct=0.5), 'row 0: "correct" is "0.5"'),
        (answers()[:0], "no rows"),
    ],
)
def test_a_bad_frame_is_named_with_its_row(frame, message):
    with pytest.raises(MemobenchError, match=message):
        mb.grade(frame, DATA)


@pytest.fixture(scope="module")
def locomo():
    with pytest.warns(MemobenchWarning, match="evidence"):
        return mb.corpora.conversations(shared("retrieval/locomo/locomo10.json"))


def published(name):
    return json.loads(shared(f"answers/{name}.json").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_f1_is_locomos_own_on_every_published_row(locomo):
    theirs = pd.DataFrame(
        {"item": f"{one['sample_id']}/{n}", "answer": row["honcho_prediction"], "theirs": row["honcho_f1"]}
        for one in published("honcho")
        for n, row in enumerate(one["qa"])
    )
    ours = mb.grade(theirs.assign(candidate="honcho"), locomo).merge(theirs, on="item")
    assert len(ours) == 1986
    assert (ours["f1"] - ours["theirs"]).abs().max() <= 0.00051
    assert ours["f1"].mean() == pytest.approx(0.34133, abs=5e-6)


@pytest.mark.slow
def test_published_labels_get_the_known_scores_and_verdicts(locomo):
    def in_order(by_conversation):
        keys = sorted(by_conversation, key=lambda key: int(key.rpartition("_")[2]))
        return [row for key in keys for row in by_conversation[key]]

    given = {
        "memobase": [(row["response"], row["llm_score"]) for row in in_order(published("memobase"))],
        "zep": [(row["answer"], row["grade"]) for row in in_order(published("zep"))],
        "full": [
            (row["generated_answer"], sum(row["llm_judgments"].values()) >= 2)
            for row in in_order(published("full-context")["detailed_results"])
        ],
    }
    items = [question.id for question in locomo.questions if question.answerable]
    rows = [(name, item, *row) for name in given for item, row in zip(items, given[name], strict=True)]
    samples = mb.grade(pd.DataFrame(rows, columns=["candidate", "item", "answer", "correct"]), locomo)

    by_candidate = samples.groupby("candidate", observed=True)
    assert by_candidate["correct"].sum().to_dict() == {"memobase": 1167, "zep": 1157, "full": 1145}
    assert set(by_candidate.size()) == {1540}
    assert by_candidate["f1"].mean().tolist()[:2] == pytest.approx([0.545148, 0.186624], abs=5e-7)
    for candidate, baseline, expected in (
        ("memobase", "zep", [0.0065, -0.033, 0.046]),
        ("zep", "full", [0.0078, -0.030, 0.046]),
    ):
        row = mb.compare(samples, baseline, metric="correct").set_index("candidate").loc[candidate]
        assert row["difference"] == pytest.approx(expected[0], abs=5e-5)
        assert [row["difference_low"], row["difference_high"]] == pytest.approx(expected[1:], abs=5e-4)
        assert row["verdict"] == "inconclusive"

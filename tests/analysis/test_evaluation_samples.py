import json

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.analysis import notes
from memobench.analysis.notes import Code
from tests.support import shared


def evaluated(seed=0, *, repeats=1, lead=0.0, between_builds=0.0, conversations=10, questions=60):
    """Return two systems' answers. Conversations differ in difficulty, and each build of one differs too."""
    rng = np.random.default_rng(seed)
    shape = (2, repeats, conversations, questions)
    side, repeat, conversation, question = np.indices(shape).reshape(4, -1)
    odds = rng.normal(0.8, 0.7, (conversations, 1)) + rng.normal(0, 1.5, shape[2:])
    odds = odds + rng.normal(0, 0.4, (*shape[:3], 1)) + rng.normal(0, between_builds, (*shape[:2], 1, 1))
    return pd.DataFrame(
        {
            "case": "evaluate/question",
            "candidate": pd.Categorical.from_codes(side, ["a", "b"]),
            "process": repeat,
            "block": conversation,
            "cluster": conversation,
            "item": conversation * questions + question,
            "duration_ms": rng.lognormal(0, 0.1, len(side)),
            "correct": (odds.ravel() + lead * side + rng.logistic(size=len(side)) > 0).astype(float),
        }
    )


def on_correct(samples):
    (row,) = mb.compare(samples, metric="correct").to_dict("records")
    return row


@pytest.mark.slow
@pytest.mark.parametrize(("repeats", "between_builds"), [(1, 0), (3, 0), (3, 0.3)])
def test_equal_systems_are_called_different_in_at_most_7_percent_of_400_trials(repeats, between_builds):
    verdicts = [
        on_correct(evaluated(seed, repeats=repeats, between_builds=between_builds))["verdict"]
        for seed in range(400)
    ]
    assert np.isin(verdicts, ["better", "worse"]).mean() <= 0.07


def test_a_real_lead_is_seen_through_conversations_and_builds():
    assert on_correct(evaluated(repeats=3, lead=1.5, between_builds=0.1))["verdict"] == "better"


def test_builds_that_differ_widen_the_intervals_and_the_advice_asks_for_more_of_them():
    samples = evaluated(repeats=3, between_builds=1)
    pooled = samples.assign(process=0)
    row, blind = on_correct(samples), on_correct(pooled)
    assert row["difference"] == pytest.approx(blind["difference"])
    assert row["difference_high"] - row["difference"] > 2 * (blind["difference_high"] - blind["difference"])
    assert "more builds" in row["note"]
    assert (mb.summarize(samples)["correct_low"] < mb.summarize(pooled)["correct_low"]).all()


def test_equal_builds_add_nothing_to_the_interval():
    once = evaluated()
    assert on_correct(pd.concat([once, once.assign(process=1)])) == pytest.approx(on_correct(once))


def test_answers_without_times_get_scores_and_no_word_of_failure():
    samples = evaluated().assign(duration_ms=np.nan)
    assert mb.compare(samples)["metric"].tolist() == ["correct"]
    assert mb.summarize(samples)["note"].tolist() == ["", ""]


def test_times_of_different_calls_are_separate_while_scores_pair():
    samples = evaluated().assign(session=lambda frame: frame["candidate"])
    assert mb.compare(samples)["design"].tolist() == ["separate", "per-query"]


def test_missing_scores_are_left_out_on_both_sides_and_counted():
    samples = evaluated()
    lost = samples["item"] < 7
    damaged = samples.assign(correct=samples["correct"].mask(lost & samples["candidate"].eq("b")))
    row = on_correct(damaged)
    assert row["difference"] == pytest.approx(on_correct(samples[~lost])["difference"])
    assert notes.has(row, Code.MISSING_SCORES)
    assert mb.summarize(damaged)["note"].tolist() == ["", "correct covers 593 of 600 queries"]


def test_questions_outside_the_headline_are_scored_only_on_their_own():
    samples = evaluated().assign(headline=lambda frame: frame["item"] % 4 > 0)
    for frame, counted in (
        (samples, samples["headline"]),
        (samples.query("~headline"), ~samples["headline"]),
    ):
        means = samples[counted].groupby("candidate", observed=True)["correct"].mean().tolist()
        row = on_correct(frame)
        assert mb.summarize(frame)["correct"].tolist() == pytest.approx(means)
        assert [row["baseline_value"], row["value"]] == pytest.approx(means)
    assert "leave out 150 questions" in mb.summarize(samples)["note"][0]


def test_abstention_is_shown_by_kind_of_question_and_gets_no_verdict():
    samples = evaluated().assign(answerable=lambda frame: frame["item"] % 4 > 0, judge_cost_usd=0.1)
    samples["headline"] = samples["answerable"]
    samples["abstained"] = (~samples["answerable"] & samples["candidate"].eq("b")).astype(float)
    summary = mb.summarize(samples)
    assert summary[["abstained_answerable", "abstained_unanswerable"]].to_numpy().tolist() == [[0, 0], [0, 1]]
    assert mb.compare(samples)["metric"].tolist() == ["median", "correct"]
    assert mb.compare(samples, metric="abstained")["verdict"].item() == "inconclusive"


def published(name):
    """Return the labels of a published run on LoCoMo, by conversation."""
    found = json.loads(shared(f"answers/{name}.json").read_text(encoding="utf-8"))

    def label(answer):
        if "llm_judgments" in answer:
            return sum(answer["llm_judgments"].values()) >= 2
        return answer.get("llm_score", answer.get("grade"))

    rows = [
        (key[-1], f"{key[-1]}-{position}", float(label(answer)))
        for key, answers in found.get("detailed_results", found).items()
        for position, answer in enumerate(answers)
    ]
    frame = pd.DataFrame(rows, columns=["cluster", "item", "correct"])
    return frame.assign(case="evaluate/question", candidate=name, duration_ms=np.nan)


@pytest.mark.parametrize(
    ("names", "difference", "ends"),
    [(("zep", "memobase"), 0.0065, [-0.033, 0.046]), (("full-context", "zep"), 0.0078, [-0.030, 0.046])],
)
def test_published_leads_on_locomo_are_inconclusive(names, difference, ends):
    row = on_correct(pd.concat(map(published, names)))
    assert (round(row["difference"], 4), row["verdict"]) == (difference, "inconclusive")
    assert [round(row[end], 3) for end in ("difference_low", "difference_high")] == ends
    assert "conversations" in row["note"]

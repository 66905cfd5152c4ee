import math

import pandas as pd
import pytest

import memobench as mb
from memobench.display.words import headline
from tests.support import simulate

NAN = math.nan


def row(verdict, ratio=NAN, low=NAN, high=NAN, **others):
    names = {"case": "search", "candidate": "plain", "baseline": "porter", "metric": "median", "note": ""}
    figures = {"ratio": ratio, "ratio_low": low, "ratio_high": high, "tolerance": 0.02, "difference": NAN}
    return names | figures | {"verdict": verdict} | others


def score(verdict, difference=0.0):
    return row(verdict, 1 + difference, metric="ndcg@10", difference=difference)


FASTER = row("better", 0.826, 0.8, 0.855)
IS_FASTER = "plain is 1.21× faster than porter (1.17–1.25)"


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ([FASTER, score("inconclusive")], f"{IS_FASTER}; the difference in quality is inconclusive"),
        ([FASTER, score("worse", -0.05)], f"{IS_FASTER}, but plain retrieves worse (ndcg@10 −5.0 points)"),
        ([FASTER, score("same")], f"{IS_FASTER}; the quality is the same"),
        (
            [row("worse", 3, 2, 4, metric="p99"), FASTER],
            f"{IS_FASTER}; plain is 3.0× slower at p99 (2.0–4.0)",
        ),
        ([row("same", 1, 0.99, 1.01)], "plain is as fast as porter (within 2%)"),
        (
            [row("inconclusive", 1.02, 0.9, 1.2)],
            "too noisy to tell whether plain is faster or slower than porter (1.02×, 0.90–1.20)",
        ),
        (
            [row("inconclusive", 1.09, 1.07, 1.11)],
            "plain seems 1.09× slower than porter (1.07–1.11), which is inconclusive",
        ),
        (
            [row("worse", 0.1, note_codes="fails_more_often"), score("worse")],
            "plain fails more often than porter, and so is worse",
        ),
        (
            [
                FASTER,
                row("inconclusive", 1, 0.9, 1.1, metric="context_tokens"),
                row("worse", 3, 2, 4, metric="cost_usd"),
            ],
            f"{IS_FASTER}; plain is 3.0× higher in cost (2.0–4.0)",
        ),
        (
            [score("better", 0.1) | {"metric": "correct"}],
            "plain answers better than porter (correct +10.0 points)",
        ),
        (
            [score("same") | {"metric": "correct"}, score("better", 0.1) | {"metric": "evidence_recall"}],
            "plain retrieves better than porter (evidence_recall +10.0 points)",
        ),
        ([row("inconclusive")], "plain cannot be compared with porter in speed"),
        ([score("better", 0.1)], "plain retrieves better than porter (ndcg@10 +10.0 points)"),
        (
            [row("worse", 1.5, 1.4, 1.6, metric="peak_mb")],
            "plain is 1.50× higher than porter in peak memory (1.40–1.60)",
        ),
        (
            [FASTER | {"candidate": "default", "baseline": "earlier"}],
            "this run is 1.21× faster than the earlier run (1.17–1.25)",
        ),
    ],
)
def test_the_answer_in_plain_words(rows, sentence):
    assert headline(pd.DataFrame(rows)) == [f"search: {sentence}"]


def test_each_parameter_gets_a_sentence_of_its_own():
    sizes = [simulate({"old": 2, "new": new}, param_rows=rows) for rows, new in ((10, 1), (20, 4))]
    small, large = headline(mb.compare(pd.concat(sizes)))
    assert small.startswith("search (rows=10): new is")
    assert ("faster" in small, "slower" in large) == (True, True)


def test_a_candidate_that_fails_fast_is_not_called_faster():
    samples = simulate({"old": 2, "new": 1})
    samples["ok"] = (samples["candidate"] == "old") | (samples["iteration"] % 2 == 0)
    assert headline(mb.compare(samples)) == ["search: new fails more often than old, and so is worse"]


def test_samples_are_not_mistaken_for_a_comparison():
    with pytest.raises(mb.MemobenchError, match=r"mb\.compare"):
        headline(simulate({"old": 1}))

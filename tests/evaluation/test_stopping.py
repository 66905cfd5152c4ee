import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.evaluation.stopping import EarlyStopping
from tests.evaluation.doubles import (
    CALLS,
    Notebook,
    Priced,
    conversations,
    evaluate,
    questions,
    reader,
    stamp,
)

DATA = conversations(16)


class Forgetful(Notebook):
    def retrieve(self, question, top_k):
        return super().retrieve(question, top_k) if "pet" in question.text else []


class Twin(Notebook):
    pass


def until_verdict(candidates, **options):
    return evaluate(candidates, DATA, until="verdict", **options)


def conversations_run(samples):
    return questions(samples).groupby("candidate", observed=True)["block"].nunique().to_dict()


def test_it_ends_when_one_is_left_and_the_run_is_finished(tmp_path):
    candidates = {"good": Notebook, "poor": Forgetful}
    samples = until_verdict(candidates, controls=["gold evidence"], out=tmp_path)
    assert conversations_run(samples) == {"good": 5, "poor": 5, "gold evidence": 5}
    assert CALLS["remember"] == 2 * 5 * 2
    assert sorted(questions(samples)["block"].unique()) != [*range(5)]
    assert (set(samples["stopping"]), set(samples["looks"])) == ({"verdict"}, {1})
    assert (stamp(samples)["stopped"], stamp(samples)["saved"]) == (None, 11 / 16)
    assert mb.check(mb.load(tmp_path))
    first = mb.choose(mb.load(tmp_path)).iloc[0]
    assert (first["candidate"], first["sure"]) == ("good", True)
    assert "Stopping early saved 69% of the work" in first["reason"]
    assert len(mb.explain(tmp_path)) == 3 * 5 * 4

    again = until_verdict(candidates, controls=["gold evidence"], out=tmp_path)
    assert not CALLS
    assert again["item"].tolist() == samples["item"].tolist()
    assert conversations_run(evaluate(candidates, DATA, out=tmp_path)) == {"good": 16, "poor": 16}
    assert CALLS["remember"] == 2 * 11 * 2


def test_the_worse_one_stops_and_is_compared_on_what_it_ran():
    samples = until_verdict({"good": Notebook, "poor": Forgetful, "twin": Twin})
    assert conversations_run(samples) == {"good": 16, "poor": 5, "twin": 16}
    choice = mb.choose(samples).set_index("candidate")
    assert (choice["status"]["poor"], choice["quality_verdict"]["poor"]) == ("worse", "worse")
    assert "Of 16 conversations, the run stopped poor after 5" in choice["reason"].iloc[0]


def test_a_run_that_its_cap_stopped_resumes_to_the_same_end(tmp_path):
    candidates, options = {"good": Notebook, "poor": Forgetful}, {"reader": Priced(reader)}
    with pytest.warns(mb.MemobenchWarning, match="max_cost_usd"):
        stopped = until_verdict(candidates, **options, out=tmp_path / "a", max_cost_usd=0.1)
    assert not mb.choose(stopped)["chosen"].any()
    resumed = until_verdict(candidates, **options, out=tmp_path / "a")
    at_once = until_verdict(candidates, **options, out=tmp_path / "b")
    columns = ["candidate", "item", "f1", "stopping", "looks"]
    pd.testing.assert_frame_equal(resumed[columns], at_once[columns])
    assert stamp(resumed)["saved"] > 0


def test_it_says_so_if_it_cannot_stop_early():
    with pytest.warns(mb.MemobenchWarning, match="could not stop early"):
        samples = evaluate({"good": Notebook, "poor": Forgetful}, conversations(3), until="verdict")
    assert "looks" not in samples
    with pytest.raises(mb.MemobenchError, match='until must be "verdict"'):
        evaluate(until="done")


def scored(lead, score="correct", **columns):
    """Return two candidates on 3 conversations of 12 questions, in each of which "a" wins `lead` more."""
    item = np.arange(36)
    sides = {"a": item % 12 < 3 + lead, "b": (item % 12 >= 9) if lead < 6 else item % 12 < 3}
    frames = [
        pd.DataFrame({"candidate": name, "item": item, score: 1.0 * right}) for name, right in sides.items()
    ]
    samples = pd.concat(frames, ignore_index=True)
    return samples.assign(case="evaluate/question", cluster=samples["item"] // 12, duration_ms=1.0, **columns)


@pytest.mark.parametrize(
    ("samples", "stops"),
    [
        (scored(8), True),
        (scored(1), False),  # the conversations agree exactly, but by chance
        (scored(8, "answer_recall"), False),
        (scored(8, unreliable="correct"), False),
    ],
)
def test_only_sure_evidence_stops_a_candidate(samples, stops):
    rule = EarlyStopping([12] * 8, "ab", seed=0)
    rule.look(samples)
    assert rule.has_looks_left is not stops


def test_verdicts_on_scores_allow_for_the_looks():
    def p_value(**columns):
        samples = scored(4, **columns).assign(cluster=lambda rows: rows["item"])
        return mb.compare(samples, metric="correct")["p_value"][0]

    assert p_value(stopping="count", looks=3) == pytest.approx(2 * p_value())
    assert p_value(stopping="verdict", looks=1) == pytest.approx(4 * p_value())

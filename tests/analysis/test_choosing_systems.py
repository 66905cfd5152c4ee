"""Choices, verdicts and gates on the samples of an evaluation."""

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.display.choice import decisions

QUESTION = "case == 'evaluate/question'"


def system(
    name, f1, *, ms=1.0, ask=0.001, ingest=0.0, conversations=8, questions=12, noise=0.005, seed=0, **more
):
    """Return one system's rows. All systems find the same questions hard."""
    rng = np.random.default_rng([seed, *name.encode()])
    count = conversations * questions
    block = np.arange(count) // questions
    asked = pd.DataFrame(
        {
            "case": "evaluate/question",
            "block": block,
            "cluster": block,
            "item": [f"q{number}" for number in range(count)],
            "duration_ms": ms * rng.lognormal(0, 0.05, count),
            "f1": (f1 + 0.05 * np.sin(np.arange(count)) + rng.normal(0, noise, count)).clip(0, 1),
            "cost_usd": ask,
            **more,
        }
    )
    each = np.arange(conversations)
    filled = {"case": "evaluate/ingest", "block": each, "cluster": each, "item": each.astype(str)}
    rows = pd.concat(
        [asked, pd.DataFrame(filled | {"duration_ms": 50.0, "cost_usd": ingest})], ignore_index=True
    )
    return rows.assign(candidate=name, run="run", process=0, ok=True, stopping="count")


def together(*systems, **stated):
    samples = pd.concat(systems, ignore_index=True)
    samples.attrs["runs"] = {"run": {"evaluation": stated}}
    return samples


def first(samples, **settings):
    return mb.choose(samples, **settings).iloc[0]


def test_the_cost_is_whole_and_the_reason_gives_the_break_even():
    samples = together(system("plain", 0.6, ask=0.002), system("extracting", 0.603, ask=0.001, ingest=1.2))
    choice = mb.choose(samples).set_index("candidate")
    assert choice["chosen"]["plain"]
    assert choice["cost"].to_dict() == pytest.approx({"plain": 0.002, "extracting": 0.101})
    assert choice.loc["extracting", ["question_cost_usd", "ingest_cost_usd"]].tolist() == pytest.approx(
        [0.001, 1.2]
    )
    assert "they break even at 1,200 questions for each conversation" in choice["reason"]["plain"]
    assert mb.compare(samples, metric="whole_cost_usd")["verdict"].tolist() == ["worse"]


def test_an_ingest_that_spent_and_then_failed_is_part_of_the_cost():
    samples = system("a", 0.6, ask=0.0, ingest=[9.6, *[0] * 7])
    samples.loc[samples["block"] == 0, "ok"] = False
    samples.loc[:11, ["f1", "cost_usd"]] = 0.0, np.nan
    assert first(samples)["cost"] == pytest.approx(0.1)


@pytest.mark.parametrize(("most", "met"), [(0.05, False), (0.2, True)])
def test_a_limit_on_the_cost_is_on_the_whole_cost(most, met):
    samples, limit = together(system("a", 0.6, ingest=1.2)), {"cost_usd": most}
    assert mb.check(samples, mb.Thresholds(at_most=limit)).ok is met
    assert first(samples, at_most=limit)["meets"] == met
    assert not mb.check(samples, {"evaluate/ingest": mb.Thresholds(at_most=limit)})


@pytest.mark.parametrize("unknown", [{"ingest": np.nan}, {"ask": [np.nan, 0.0001] * 48}])
def test_an_unknown_cost_is_never_the_lower(unknown):
    samples = together(
        system("known", 0.603, ingest=0.5), system("silent", 0.6, ms=0.1, **{"ask": 1e-4} | unknown)
    )
    assert first(samples)["candidate"] == "known"
    assert "The cost of silent is unknown" in first(samples)["reason"]
    assert any(
        "unknown" in line for line in str(mb.table(mb.choose(samples))).splitlines() if line[:7] == "silent "
    )


def test_quality_is_the_first_score_that_all_have_and_a_choice_on_words_is_never_sure():
    samples = together(
        system("sourced", 0.3, evidence_recall=0.9).rename(columns={"f1": "answer_recall"}),
        system("reworded", 0.8).rename(columns={"f1": "answer_recall"}),
    )
    row = first(samples)
    assert (row["candidate"], row["quality_metric"], row["sure"]) == ("reworded", "answer_recall", False)
    assert "add a reader" in row["reason"]
    assert "surely" not in " ".join(mb.choose(samples)["reason"])


def test_failures_score_0_and_rule_nobody_out_unless_they_are_limited():
    flaky = system("flaky", 0.8)
    flaky.loc[:95:6, ["ok", "f1"]] = False, 0.0
    samples = together(system("poor", 0.3), flaky)
    assert first(samples)["candidate"] == "flaky"
    assert "flaky failed in 16.7% of calls, which scored 0" in first(samples)["reason"]
    assert mb.compare(samples, "poor", metric="f1")["verdict"].tolist() == ["better"]
    assert first(samples, at_most={"error_rate": 0.1})["candidate"] == "poor"


@pytest.mark.parametrize("declared", [True, False])
def test_an_unfinished_run_chooses_nothing_and_what_never_ran_is_no_call(declared):
    samples = together(system("a", 0.8), system("b", 0.3), stopped="cap").assign(stopping="unfinished")
    later = samples["block"] >= 2
    samples.loc[later, ["duration_ms", "f1", "cost_usd"]] = np.nan
    if declared:
        samples["pending"] = later
    assert not mb.choose(samples)["chosen"].any()
    assert "it has 48 of 192 results. It reached its spending cap. Raise the cap" in first(samples)["reason"]
    assert mb.summarize(samples).query(QUESTION)["successes"].tolist() == [24, 24]


@pytest.mark.parametrize("declared", [True, False])
def test_the_labels_of_a_judge_that_failed_decide_nothing(declared):
    samples = together(
        system("a", 0.8, correct=0.0), system("b", 0.3, correct=1.0), judge_test={"passed": False}
    )
    if declared:
        samples = samples.assign(unreliable="correct")
        samples.attrs = {}
    assert first(samples)[["candidate", "quality_metric"]].tolist() == ["a", "f1"]
    assert '"Correct answers" decides nothing' in first(samples)["reason"]
    assert not mb.choose(samples, quality="correct")["chosen"].any()
    assert mb.compare(samples, metric="correct")["verdict"].tolist() == ["inconclusive"]
    assert not mb.check(samples, mb.Thresholds(at_least={"correct": 0}))
    assert not mb.check(samples, baseline="a", metric="correct")
    assert mb.summarize(samples).query(QUESTION)["correct"].tolist() == [0, 1]


@pytest.mark.parametrize("declared", [True, False])
def test_runs_on_other_terms_are_not_compared(declared):
    samples = together(system("a", 0.3).assign(run="small"), system("b", 0.8).assign(run="large"))
    if declared:
        samples["terms"] = samples["run"]
    else:
        budgets = {"small": 60, "large": 2000}
        samples.attrs["runs"] = {run: {"evaluation": {"context_tokens": n}} for run, n in budgets.items()}
    assert not mb.choose(samples)["chosen"].any()
    assert "budget" in first(samples)["reason"]
    assert set(mb.compare(samples)["verdict"]) == {"inconclusive"}
    assert "so they are not compared" in "".join(mb.check(samples, baseline="a").failure_lines())


def test_a_choice_names_a_system_and_its_budget():
    def at(name, budget, f1):
        rows = system(name, f1, ask=budget * 1e-6, ingest=0.12)
        asked = rows.query(QUESTION).assign(param_budget=budget)
        return asked if budget > 500 else pd.concat([asked, rows.drop(asked.index)])

    row = first(together(at("a", 500, 0.4), at("a", 2000, 0.7), at("a", 8000, 0.703), at("b", 500, 0.5)))
    assert (row["candidate"], row["param_budget"], row["cost"]) == ("a", 2000, pytest.approx(0.012))
    assert row["reason"].startswith("Choose a, with a budget of 2,000 tokens.")


@pytest.mark.parametrize(("passed", "met"), [([1, 1, 1], True), ([1, 0, 1], False), ([1, np.nan, 1], False)])
def test_a_limit_can_name_a_behaviour(passed, met):
    def checks(name, isolation):
        rows = {
            "category": ["isolation"] * 3 + ["update"] * 3,
            "passed": [*isolation, 0, 1, 1],
            "item": [*"abcdef"],
        }
        return pd.DataFrame(rows).assign(
            case="evaluate/behaviour", candidate=name, run="checks", duration_ms=1.0
        )

    best = [system("best", 0.8, ms=9), checks("best", passed)]
    samples, limit = together(*best, system("other", 0.5), checks("other", [1, 1, 1])), {"isolation": 1}
    assert mb.check(samples, mb.Thresholds(at_least=limit | {"f1": 0.4})).ok is met
    row = first(samples, at_least=limit)
    assert (row["candidate"], row["sure"]) == ("best" if met else "other", True)


def test_the_gate_fails_a_collapse_that_few_conversations_cannot_prove():
    before, after = system("a", 0.9, conversations=2), system("a", 0.9, conversations=2)
    after.loc[:11, "f1"] = 0.1
    result = mb.check(after, baseline=before, metric="f1")
    assert result.comparison["verdict"].tolist() == ["inconclusive"]
    assert "falls by over a tenth" in result.failures["note"][0]
    after.loc[:11, "f1"] = 0.8
    assert mb.check(after, baseline=before, metric="f1")


def test_a_system_that_never_started_fails_the_gate_and_is_named():
    samples = together(system("a", 0.8), left_out={"b": "no such package"})
    assert mb.check(samples).failures["candidate"].tolist() == ["b"]
    assert "b could not be started" in first(samples)["reason"]


def test_the_answer_comes_first_in_plain_words_with_one_table_and_few_notes():
    systems = [
        system(name, f1, noise=0.2, ingest=0.3)
        for name, f1 in (("bm25", 0.7), ("trigram", 0.66), ("recent", 0.2))
    ]
    samples = together(*systems).rename(columns={"f1": "evidence_recall"})
    choice = mb.choose(samples.assign(control=samples["candidate"] == "bm25"), at_most={"p95_ms": 5})
    (decision,) = decisions(choice)
    assert decision.headline == "Choose plain keyword search (bm25): none of your systems beat it."
    assert "meets the limits (p95 at most 5.00 ms)" in decision.grounds
    assert "% of the evidence (" in decision.grounds
    assert "The lead over trigram is not certain: about " in decision.grounds
    assert choice["status"].tolist() == ["chosen", "too close", "worse"]
    assert len(decision.notes) <= 3
    lines = str(mb.table(choice)).splitlines()
    assert lines[0] == decision.headline
    assert max(map(len, lines)) <= 100


def any_evaluation(seed):
    """Return two to five systems that are often close, some with failures or an unknown cost."""
    rng = np.random.default_rng(seed)
    shape = {
        "conversations": rng.choice([2, 5, 10]),
        "questions": 12,
        "noise": rng.choice([0.002, 0.02, 0.2]),
    }
    systems = []
    for name in "abcde"[: rng.integers(2, 6)]:
        costs = {"ask": rng.choice([1e-4, 1e-3, 2e-3]), "ingest": rng.choice([0, 0.01, 1, np.nan])}
        rows = system(
            name,
            0.6 + rng.choice([0, 0.004, 0.008, 0.1]),
            ms=rng.choice([1, 2, 4]),
            seed=seed,
            **shape,
            **costs,
        )
        failed = (rng.random(len(rows)) < rng.choice([0, 0, 0.15])) & rows["f1"].notna()
        rows.loc[failed, ["ok", "f1"]] = False, 0.0
        systems.append(rows)
    return together(*systems)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))]
)
def test_a_choice_is_never_dominated_and_never_contradicts_compare_or_check(seed):
    samples = any_evaluation(seed)
    choice = mb.choose(samples).set_index("candidate")
    chosen, rivals = choice.iloc[0], choice.iloc[1:]
    assert chosen["chosen"]
    ahead = (rivals["quality"] > chosen["quality"]) & (rivals["time_ms"] < chosen["time_ms"])
    assert not (ahead & ~(rivals["cost"] >= chosen["cost"]) & rivals["cost"].notna()).any()

    opposite = {"better": "worse", "worse": "better"}
    compared = mb.compare(samples, chosen.name).query(QUESTION).set_index(["candidate", "metric"])["verdict"]
    for name, rival in rivals.iterrows():
        pair = samples[samples["candidate"].isin([name, chosen.name])]
        backwards = mb.compare(pair, name).query(QUESTION).set_index("metric")["verdict"]
        for figure in ("quality", "time", "cost"):
            metric, verdict = rival[f"{figure}_metric"], rival[f"{figure}_verdict"]
            if verdict in opposite:
                assert compared[name, metric] == verdict
                assert backwards.get(metric) != verdict
        assert compared[name, "f1"] != "better" or rival["quality_verdict"] != "worse"
    gate = mb.check(samples, mb.Thresholds(max_error_rate=1), baseline=chosen.name, metric="f1")
    assert gate.comparison.set_index("candidate")["verdict"].to_dict() == compared.xs("f1", level=1).to_dict()
    assert set(rivals.index[rivals["quality_verdict"] == "worse"]) <= set(gate.failures["candidate"])

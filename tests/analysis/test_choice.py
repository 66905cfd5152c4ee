import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.display.choice import decisions
from tests.support import simulate


def scored(options, *, seed=0, blocks=40, spread=0.005, **columns):
    """Return a run in which each candidate has a time, a mean nDCG@10 and perhaps a cost."""
    samples = simulate({name: each[0] for name, each in options.items()}, blocks=blocks, seed=seed, **columns)
    rng = np.random.default_rng(seed)
    query = samples["iteration"].to_numpy()
    difficulty = rng.uniform(-0.1, 0.1, query.max() + 1)
    means = np.array([options[name][1] for name in samples["candidate"]])
    samples["item"] = [f"q{number}" for number in query]
    samples["ndcg@10"] = means + difficulty[query] + rng.normal(0, spread, len(samples))
    if len(next(iter(options.values()))) > 2:
        costs = np.array([options[name][2] for name in samples["candidate"]])
        samples["cost_usd"] = costs * rng.uniform(0.99, 1.01, len(samples))
    return samples


def chosen(samples, **settings):
    choice = mb.choose(samples, **settings)
    assert choice["chosen"].tolist() == [True] + [False] * (len(choice) - 1)
    return choice.iloc[0]


def fail(samples, candidate, calls):
    samples.loc[samples.index[samples["candidate"] == candidate][:calls], "ok"] = False
    return samples


def test_the_best_in_quality_is_chosen_and_its_price_is_named():
    choice = mb.choose(scored({"quick": (1, 0.4), "good": (2, 0.6), "poor": (3, 0.3)}))
    assert choice["candidate"].tolist() == ["good", "quick", "poor"]
    first = choice.iloc[0]
    assert (first["chosen"], first["sure"], first["quality_metric"]) == (True, True, "ndcg@10")
    assert first["quality_low"] < first["quality"] < first["quality_high"]
    assert first["time_low_ms"] < first["time_ms"] < first["time_high_ms"]
    assert first["reason"].startswith("Choose good. ")
    assert "It is surely better than quick and poor." in first["reason"]
    assert "quick is faster: 995 µs against 1.99 ms" in first["reason"]
    assert [decision.headline for decision in decisions(choice)] == ["Choose good."]


@pytest.mark.parametrize(
    ("rival", "winner", "words"),
    [
        ((1, 0.598, 0.01), "rival", "It is as good as best, and is faster"),
        ((3, 0.598, 0.005), "rival", "It is as good as best, and is cheaper"),
        ((1, 0.598, 0.03), "best", "rival would do as well"),
        ((3, 0.598, 0.01), "best", "best is also the fastest"),
    ],
)
def test_one_of_the_same_quality_replaces_it_if_cheaper_or_faster(rival, winner, words):
    first = chosen(scored({"best": (2, 0.6, 0.01), "rival": rival}))
    assert (first["candidate"], first["sure"]) == (winner, True)
    assert words in first["reason"]


def test_an_inconclusive_rival_does_not_replace_it_and_is_named():
    samples = scored({"a": (2, 0.6), "b": (1, 0.6)}, blocks=2, spread=0.1)
    best = samples.groupby("candidate", observed=True)["ndcg@10"].mean().idxmax()
    first = chosen(samples)
    assert (first["candidate"], first["sure"]) == (best, False)
    assert f"The lead over {'b' if best == 'a' else 'a'} is not certain: about " in first["reason"]


def test_with_a_floor_on_quality_the_fastest_that_reaches_it_is_chosen():
    samples = scored({"best": (3, 0.8), "enough": (2, 0.6), "quick": (1, 0.4)})
    choice = mb.choose(samples, at_least={"nDCG@10": 0.5})
    assert choice[["candidate", "meets"]].values.tolist() == [
        ["enough", True],
        ["best", True],
        ["quick", False],
    ]
    assert "the fastest that meets the limits (ndcg@10 at least 50%). It took 1.99 ms" in choice["reason"][0]


def test_a_limit_that_is_only_just_met_is_not_sure():
    samples = scored({"a": (1, 0.6), "b": (2, 0.8)})
    first = chosen(samples, at_least={"ndcg@10": mb.summarize(samples)["ndcg@10"][0] - 0.001})
    assert (first["candidate"], first["sure"]) == ("a", False)
    assert "It may miss a limit" in first["reason"]


def test_with_no_quality_the_fastest_is_chosen_for_each_set_of_parameters():
    small, large = simulate({"a": 1, "b": 2}, param_n=1), simulate({"a": 30, "b": 20}, param_n=9)
    choice = mb.choose(pd.concat([small, large]))
    assert choice[choice["chosen"]][["param_n", "candidate"]].values.tolist() == [[1, "a"], [9, "b"]]
    assert [decision.case for decision in decisions(choice)] == ["search (n=1)", "search (n=9)"]


def test_a_sweep_s_settings_compete_but_its_conditions_do_not():
    points = [
        scored({"x": (ef, score), "y": (ef * 2, score + 0.1)}, param_ef=ef, param_top_k=k, run=f"{ef}-{k}")
        for k in (5, 10)
        for ef, score in ((1, 0.3), (3, 0.5), (9, 0.7))
    ]
    choice = mb.choose(pd.concat(points), at_least={"ndcg@10": 0.45})
    assert choice[choice["chosen"]][["option", "param_top_k"]].values.tolist() == [
        ["x (ef=3)", 5],
        ["x (ef=3)", 10],
    ]


@pytest.mark.parametrize("limit", [{"p95_ms": 1.9}, {"duration_ms": 1.9}, {"cost_usd": 0.02}])
def test_a_ceiling_on_a_summary_s_column_or_a_measure_rules_out_the_best(limit):
    assert chosen(scored({"best": (2, 0.8, 0.03), "b": (1, 0.6, 0.01)}), at_most=limit)["candidate"] == "b"


@pytest.mark.parametrize(
    ("limit", "met"),
    [
        ({"cpu_ms": 5}, True),  # the summary's figure is the median
        ({"cpu_ms": 0.5}, False),
        ({"duration_ms": 1.5}, True),
        ({"P95": 0.5}, False),
        ({"cost_usd": 0.3}, True),  # which floats miss by a hair
        ({"mean_ms": 1000}, False),  # a call timed out
        ({"rare_usd": 1}, False),  # two values are too few
    ],
)
def test_a_limit_means_the_same_to_choose_as_to_check(limit, met):
    samples = simulate({"a": 1}, cpu_ms=[100.0, *[1.0] * 9] * 20, cost_usd=0.1 + 0.2, rare_usd=np.nan)
    samples.loc[:1, "rare_usd"] = 0.5
    samples["error_type"] = np.where(samples.index == 5, "TimeoutError", None)
    samples["ok"] = samples.index != 5
    assert mb.check(samples, mb.Thresholds(at_most=limit, max_error_rate=0.1)).ok is met
    assert mb.choose(samples, at_most=limit | {"error_rate": 0.1})["chosen"].tolist() == [met]


def test_one_that_fails_is_not_chosen_unless_its_failures_are_allowed():
    samples = fail(scored({"best": (1, 0.8), "b": (1, 0.6)}), "best", 4)
    assert chosen(samples)["candidate"] == "b"
    assert "best failed in 1% of calls, and so cannot be chosen" in chosen(samples)["reason"]
    assert chosen(samples, at_most={"error_rate": 0.02})["candidate"] == "best"


@pytest.mark.parametrize(("name", "winner"), [("gold evidence", "mine"), ("bm25", "bm25")])
def test_no_control_is_chosen_but_bm25(name, winner):
    samples = scored({"mine": (1, 0.5), name: (1, 0.8)})
    assert chosen(samples.assign(control=samples["candidate"] == name))["candidate"] == winner


def test_if_nothing_meets_the_limits_the_nearest_miss_is_named():
    choice = mb.choose(scored({"far": (1, 0.3), "near": (2, 0.6)}), at_least={"ndcg@10": 0.8})
    assert not choice[["chosen", "meets", "sure"]].any(axis=None)
    assert choice["reason"][0].startswith("Nothing is chosen. The nearest miss is near. near misses a limit")


def test_a_missing_figure_meets_no_limit_and_wins_nothing():
    samples = scored({"unknown": (1, 0.8, 0.01), "b": (2, 0.6, 0.01)})
    unknown = samples["candidate"] == "unknown"
    without_cost = samples.assign(cost_usd=samples["cost_usd"].mask(unknown))
    assert chosen(without_cost, at_most={"cost_usd": 1})["candidate"] == "b"
    first = chosen(samples.assign(backend=np.where(unknown, "stub", "real")))
    assert (first["candidate"], first["sure"]) == ("b", False)


def test_filling_is_shown_beside_searching_and_decides_only_by_a_limit():
    search = scored({"a": (1, 0.8), "b": (1, 0.6)}, case="retrieval/search")
    samples = pd.concat([simulate({"a": 10, "b": 1}, case="retrieval/add"), search])
    choice = mb.choose(samples)
    assert choice[["case", "candidate"]].values.tolist() == [
        ["retrieval/search", "a"],
        ["retrieval/search", "b"],
    ]
    assert choice["build_ms"].tolist() == pytest.approx([2000, 200], rel=0.05)
    for limit in ({"build_ms": 500}, {"retrieval/add:p95_ms": 5}):
        assert chosen(samples, at_most=limit)["candidate"] == "b"


def test_a_score_can_be_better_when_lower():
    samples = scored({"a": (1, 0.8), "b": (1, 0.6)}).rename(columns={"ndcg@10": "edits"})
    assert chosen(samples, lower_is_better=["edits"])["candidate"] == "b"


def test_an_unfinished_run_chooses_nothing():
    choice = mb.choose(scored({"a": (1, 0.8), "b": (1, 0.6)}, stopping="unfinished"))
    assert not choice[["chosen", "sure"]].any(axis=None)
    assert "did not finish: it stopped after 800 calls" in choice["reason"][0]


@pytest.mark.parametrize("trace", ["commit", "settings", "scores"])
def test_only_the_latest_version_of_a_candidate_counts(trace):
    before = scored({"mine": (1, 0.8 if trace == "scores" else 0.62), "rival": (1, 0.6)}, seed=1, commit="a")
    after = scored({"mine": (1, 0.58), "rival": (1, 0.6)}, seed=2, commit="b" if trace == "commit" else "a")
    samples = pd.concat([before, after])
    if trace == "settings":
        samples.attrs["runs"] = {
            f"run-{n}": {"cases": [{"name": "search", "candidate": "mine", "settings": {"k": n}}]}
            for n in (1, 2)
        }
    choice = mb.choose(samples).set_index("candidate")
    assert choice["quality"]["mine"] == pytest.approx(after.query("candidate == 'mine'")["ndcg@10"].mean())
    assert choice["chosen"]["rival"]
    assert "Earlier runs of" in choice["reason"]["rival"]
    assert mb.compare(samples, "rival", metric="ndcg@10")["value"][0] == pytest.approx(
        choice["quality"]["mine"]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"at_most": {"p96_ms": 1}}, 'did you mean "p9._ms"'),
        ({"at_most": {"p95_ms": "1"}}, "must be a number"),
        ({"at_least": 0.5}, "must be a dict"),
        ({"quality": "ndcg"}, 'did you mean "ndcg@10"'),
    ],
)
def test_a_bad_argument_is_named(settings, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.choose(scored({"a": (1, 0.5)}, blocks=2), **settings)


@pytest.mark.slow
def test_among_six_equal_candidates_few_trials_claim_that_one_is_better():
    claims = 0
    for seed in range(400):
        choice = mb.choose(scored(dict.fromkeys("abcdef", (1, 0.5)), seed=seed, blocks=10, spread=0.15))
        verdicts = choice[["quality_verdict", "time_verdict"]]
        claims += verdicts.isin(["better", "worse"]).any(axis=None) or "surely" in " ".join(choice["reason"])
    assert claims <= 0.07 * 400


def test_porter_is_chosen_on_the_sample_corpus():
    stores = {name: mb.adapters.SqliteMemory(tokenizer=name) for name in ("trigram", "unicode61", "porter")}
    samples = mb.run(mb.workloads.retrieval(stores, mb.corpora.sample()), progress=False)
    assert chosen(samples)["candidate"] == "porter"

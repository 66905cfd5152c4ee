import ir_measures
import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobench as mb
from memobench.stats.ranking import ranking_scores
from tests.support import shared

ids = st.sampled_from([f"d{number}" for number in range(25)])


@given(
    ranking=st.lists(ids, min_size=1, max_size=25, unique=True),
    grades=st.dictionaries(ids, st.integers(-1, 4), min_size=1),
    k=st.integers(1, 30),
    level=st.integers(1, 3),
)
def test_scores_equal_those_of_ir_measures(ranking, grades, k, level):
    theirs = {
        f"ndcg@{k}": ir_measures.nDCG @ k,
        f"mrr@{k}": ir_measures.RR(rel=level) @ k,
        f"p@{k}": ir_measures.P(rel=level) @ k,
        f"recall@{k}": ir_measures.R(rel=level) @ k,
    }
    run = {"q": {id: float(-rank) for rank, id in enumerate(ranking)}}
    # pytrec_eval can crash on a query whose every grade is negative.
    grades = {**grades, "judged": 0}
    expected = ir_measures.calc_aggregate(theirs.values(), {"q": grades}, run)

    scores = ranking_scores(ranking, grades, k, relevant_from=level)

    assert scores == pytest.approx({name: expected[measure] for name, measure in theirs.items()})


def test_a_repeated_id_counts_once():
    grades = {"a": 2, "b": 1}
    assert ranking_scores(["a", "a", "a", "b"], grades, 3) == ranking_scores(["a", "b"], grades, 3)
    assert ranking_scores(["a", "a", "a"], grades, 3)["p@3"] == pytest.approx(1 / 3)


def test_no_hits_score_zero():
    assert ranking_scores([], {"a": 1}, 5) == {"ndcg@5": 0, "mrr@5": 0, "p@5": 0, "recall@5": 0}


@pytest.mark.parametrize(
    ("qrels", "output", "level"), [("qrels.test", "out.test.aq", 1), ("qrels.rel_level", "out.test.aql", 2)]
)
def test_scores_equal_trec_evals_own_output(qrels, output, level):
    folder = shared("retrieval/trec_eval")
    printed = {
        (measure, query): value
        for measure, query, value in map(str.split, (folder / output).read_text().splitlines())
    }
    results = [line.split() for line in (folder / "results.test").read_text().splitlines()]
    results.sort(key=lambda fields: (float(fields[4]), fields[2]), reverse=True)
    judged = mb.corpora.load(folder / qrels).qrels
    assert len(judged) == 3

    for query, grades in judged.items():
        ranking = [fields[2] for fields in results if fields[0] == query]
        for k in (5, 10, 100, 1000):
            scores = ranking_scores(ranking, grades, k, relevant_from=level)
            for ours, theirs in (("ndcg", "ndcg_cut"), ("p", "P"), ("recall", "recall")):
                assert f"{scores[f'{ours}@{k}']:.4f}" == printed[f"{theirs}_{k}", query]
        assert f"{scores['mrr@1000']:.4f}" == printed["recip_rank", query]

from types import SimpleNamespace

import numpy as np
import pytest

import memobench as mb

pytestmark = pytest.mark.filterwarnings("ignore::memobench.MemobenchWarning")

TEXTS = ["a", "bb", "ccc", "dddd", "eeeee"]
ONCE = {"iterations": 1, "warmup": 0}


def run(suite, **settings):
    return mb.run(suite, progress=False, **settings)


def test_the_four_workloads_add_up_and_run_on_the_fakes():
    corpus = mb.corpora.synthetic(20, 4, queries=2)
    suite = (
        mb.workloads.embedder(mb.testing.FakeEmbedder(4), TEXTS)
        + mb.workloads.rerank(mb.testing.FakeReranker(), "a", TEXTS, 2)
        + mb.workloads.recall(mb.testing.FakeRecallStore(), corpus.documents, corpus.queries, 3)
        + mb.workloads.memory_store(mb.testing.FakeMemoryStore(), "notes.md", "é\n", name="files")
    )

    samples = run(suite, **ONCE)

    assert samples["case"].unique().tolist() == [
        *("embedder/single", "embedder/batch", "rerank", "recall/upsert", "recall/query"),
        *("files/write", "files/read"),
    ]
    assert samples["ok"].all()
    assert set(samples["backend"]) == {"stub"}
    assert "knn_recall@3" not in samples.dropna(axis="columns", how="all")


def test_texts_a_second_with_every_batch_full(clock):
    calls = []

    def embed(texts):
        calls.append(texts)
        clock.advance(10)
        return ([1.0, 2.0] for _ in texts)

    samples = run(
        mb.workloads.embedder(SimpleNamespace(embed=embed), TEXTS, batch_size=3, **ONCE), clock=clock
    )

    assert samples["texts_per_s"].tolist() == [100] * 5 + [300] * 2
    assert calls[5:] == [["a", "bb", "ccc"], ["dddd", "eeeee", "a"]]


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (lambda texts: [1.0, 2.0], "the shape (2,)"),
        (lambda texts: np.ones((9, 2)), "the shape (9, 2)"),
        (lambda texts: [[np.nan]] * len(texts), "NaN"),
        (lambda texts: [[1.0] * len(text) for text in texts], "mixed dimension"),
    ],
)
def test_wrong_vectors_are_failed_rows(embed, message):
    samples = run(mb.workloads.embedder({"mine": SimpleNamespace(embed=embed)}, TEXTS, **ONCE))

    failed = samples[~samples["ok"]]
    assert set(failed["case"]) == {"embedder/single", "embedder/batch"}
    assert all('candidate "mine"' in text and message in text for text in failed["error_message"])


@pytest.mark.parametrize(
    ("hits", "message"), [(["0", "0"], "twice"), (["9"], "not the id"), ([], "no hits"), ([0.3], "a hit is")]
)
def test_a_wrong_reranking_is_a_failed_row(hits, message):
    samples = run(mb.workloads.rerank(SimpleNamespace(rerank=lambda *_: hits), "a", TEXTS, 2, **ONCE))
    assert message in samples["error_message"].item()


def test_a_reranker_that_sorts_in_place_gets_the_same_order_each_time():
    firsts = []

    def rerank(query, documents, top_k):
        firsts.append(documents[0].id)
        documents.reverse()
        return documents[:top_k]

    assert run(mb.workloads.rerank(SimpleNamespace(rerank=rerank), "a", TEXTS, iterations=4))["ok"].all()
    assert set(firsts) == {"0"}


def test_on_a_judged_corpus_an_oracle_scores_one_and_doing_nothing_scores_little():
    corpus = mb.corpora.sample()
    grades = {query.text: query.grades for query in corpus.queries}

    def oracle(query, documents, top_k):
        assert len(documents) == 50
        return sorted(documents, key=lambda document: -grades[query].get(document.id, 0))[:top_k]

    candidates = {
        "oracle": SimpleNamespace(rerank=oracle),
        "idle": SimpleNamespace(rerank=lambda query, documents, top_k: documents[:top_k]),
    }
    scores = run(mb.workloads.rerank(candidates, corpus, **ONCE)).groupby("candidate")["ndcg@10"].mean()

    assert scores["oracle"] == 1
    assert scores["idle"] < 0.25


def test_a_first_stage_of_ones_own_is_taken_as_it_is():
    documents = [mb.Document(text, text) for text in TEXTS]
    corpus = mb.corpora.Corpus("c", documents, [mb.corpora.Query("q", "?", grades={"a": 1, "bb": 1})])
    idle = SimpleNamespace(rerank=lambda query, documents, top_k: documents[:top_k])

    samples = run(mb.workloads.rerank(idle, corpus, {"q": ["ccc", "a", "bb"]}, depth=2, **ONCE))

    assert samples[["mrr@10", "recall@10"]].to_numpy().tolist() == [[0.5, 0.5]]
    for first_stage, message in [({}, "are missing"), ({"q": ["z"]}, "not in the corpus"), (10, "by name")]:
        with pytest.raises(mb.MemobenchError, match=message):
            mb.workloads.rerank(idle, corpus, first_stage)


class Notes(dict):
    def write(self, path, text):
        self[path] = text

    async def read(self, path):
        return self[path]


def test_a_memory_store_keeps_its_other_paths_and_read_needs_no_write_case():
    store = Notes(diary="mine")

    assert run(mb.workloads.memory_store(store, "notes.md", "text", **ONCE).cases[1])["ok"].all()
    assert store == {"diary": "mine", "notes.md": "text"}


def test_a_read_that_differs_from_the_write_fails_both_cases():
    class Strips(Notes):
        def write(self, path, text):
            self[path] = text.strip()

    samples = run(mb.workloads.memory_store(Strips, "notes.md", "text\n", **ONCE))

    assert samples["error_message"].str.contains("read 4 characters after writing 5").tolist() == [True, True]


def test_bad_input_is_refused_before_any_work():
    embedder = mb.testing.FakeEmbedder()
    for build, message in [
        (lambda: mb.workloads.embedder(embedder, "one text"), "texts must be a list"),
        (lambda: mb.workloads.embedder(embedder, ["a", None]), r"texts\[1\] is NoneType"),
        (lambda: mb.workloads.embedder(embedder, TEXTS, batch_size=0), "batch_size must be"),
        (lambda: mb.workloads.rerank(mb.testing.FakeReranker(), "query"), "documents must be a list"),
        (lambda: mb.workloads.memory_store(Notes, "a.md", b"bytes"), "payload must be text"),
    ]:
        with pytest.raises(mb.MemobenchError, match=message):
            build()

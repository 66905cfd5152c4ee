import json
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import memobench as mb
from memobench.corpora.formats import notes

DOCUMENTS = {"m1": "tea", "m2": "bicycle", "m3": "tram"}
GRADES = {"q1": {"m1": 1}, "q2": {"m2": 1, "m3": 1}}


@pytest.fixture
def file(tmp_path):
    def write(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def test_a_folder_of_notes_and_its_zip(file, tmp_path):
    file("notes/tea.md", "---\r\ndate: 2024-03-01\r\n---\r\nCafé", "cp1252")
    file("notes/diary/2024-01-02.TXT", "Cycled", "utf-16")
    file("notes/.git/x.md", "hidden")
    asked = [{"question": "Tea?", "relevant": "tea", "answer": "coffee"}]

    corpus = mb.corpora.load(tmp_path / "notes", queries=asked)
    data = mb.corpora.conversations(tmp_path / "notes", questions=asked)

    assert [document.id for document in corpus.documents] == ["diary/2024-01-02.TXT", "tea.md"]
    assert corpus.documents[1].text == "---\ndate: 2024-03-01\n---\nCafé"
    assert corpus.queries[0].evidence == data.questions[0].evidence == ("tea.md",)
    assert [chat.time for chat in data.conversations["main"]] == [datetime(2024, 1, 2), datetime(2024, 3, 1)]
    assert mb.corpora.conversations(corpus).sha256 == data.sha256
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "notes")
    assert mb.corpora.load(packed).documents == corpus.documents


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("journals/2024_03_09.md", ""),
        ("2024/03/09.md", ""),
        ("export-2026-01-01/202403091356 tea.md", ""),
        ("March 9th, 2024.md", ""),
        ("09.03.2024.txt", ""),
        ("2024-03-09.md", "---\ndate: \ncreated: {{date}}\n---\n"),
        ("tea.md", "\ufeff--- \nDate Created : '[[2024-03-09]]' # by hand\n--- \n"),
        ("tea.md", '+++\ndate = "2024-03-09T23:00:00-08:00"\n+++\n'),
    ],
)
def test_the_ways_to_date_a_note(file, tmp_path, name, head):
    file(name, f"{head}Tea")
    (chat,) = mb.corpora.conversations(tmp_path).conversations["main"]
    assert f"{chat.time:%Y-%m-%d}" == "2024-03-09"


@pytest.mark.parametrize(
    "word", ["A sentence about tea. ", "茶が好きです。", "# Tea\n\nIt is green.\n\n", "x"]
)
def test_a_long_note_is_one_chat_of_passages_that_lose_nothing(file, tmp_path, word):
    text = word * (5000 // len(word))
    file("tea.md", text)
    corpus = mb.corpora.load(tmp_path, queries=[{"question": "Tea?", "relevant": "tea.md"}])

    data = mb.corpora.conversations(corpus)

    (chat,) = data.conversations["main"]
    assert [turn.id for turn in chat.turns] == [f"tea.md#{number}" for number in (1, 2, 3, 4)]
    assert all(len(turn.text) <= 1500 and turn.text.startswith(word.strip()) for turn in chat.turns)
    assert "".join("".join(turn.text for turn in chat.turns).split()) == "".join(text.split())
    assert (len(corpus.documents), data.questions[0].evidence) == (1, (chat.id,))


def test_an_empty_note_warns_and_too_many_are_refused(file, tmp_path, monkeypatch):
    file("a.md", "tea"), file("b.md", "\n")
    with pytest.warns(mb.MemobenchWarning, match='"b.md"'):
        assert len(mb.corpora.load(tmp_path).documents) == 1
    monkeypatch.setattr(notes, "MAX_FILES", 1)
    with pytest.raises(mb.MemobenchError, match="more than the limit of 1 files"):
        mb.corpora.load(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '{"question": "Tea?", "relevant_ids": ["m1"]}\n{"question": "Go?", "relevant_ids": ["m2", "m3"]}',
        '{"v": 1,\n"data": [{"query": "Tea?", "evidence": "m1"}, {"query": "Go?", "evidence": "m2 m3"}]}',
        '{"q1": {"text": "Tea?", "relevant": {"m1": 1}}, "q2": {"text": "Go?", "relevant": ["m2", "m3"]}}',
        "Questions\n\nQuestion;Relevant IDs\nTea?;m1\n;\nGo?;m2, m3\n",
        "id,question,relevant\nq1,Tea?,['m1']\nq2,Go?,\"['m2', 'm3']\"\n",
        "id\tquestion\trelevant\nq1\tTea?\tm1\nq2\tGo?\tm2\nq2\tGo?\tm3\n",
    ],
)
def test_golden_sets_as_people_write_them(file, text):
    corpus = mb.corpora.load(DOCUMENTS, queries=file("golden", text))
    assert (corpus.qrels, [query.text for query in corpus.queries]) == (GRADES, ["Tea?", "Go?"])


def test_a_golden_set_in_parquet_gives_the_right_answer_and_not_a_systems(tmp_path):
    rows = {"question": ["Tea?"], "ground_truth": ["tea"], "answer": ["gin"], "evidence": [["m1"]]}
    pd.DataFrame(rows).to_parquet(tmp_path / "golden.parquet")
    (query,) = mb.corpora.load(DOCUMENTS, queries=tmp_path / "golden.parquet").queries
    assert (query.answer, query.evidence) == ("tea", ("m1",))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("qrels", [GRADES, {"q1": ["m1"], "q2": ["m2", "m3"]}, {**GRADES, "q1": {"m1": "1"}}])
def test_json_by_id_reads_as_the_dict_does(file, qrels, indent):
    path = file("qrels.json", json.dumps(qrels, indent=indent))
    whole = {"queries": {"q1": "a", "q2": "b"}, "corpus": DOCUMENTS, "relevant_docs": qrels}

    assert mb.corpora.load(path).qrels == mb.corpora.load(qrels=path).qrels == GRADES
    assert mb.corpora.load(file("all.json", json.dumps(whole, indent=indent))).qrels == GRADES
    assert len(mb.corpora.load(file("documents.json", json.dumps(DOCUMENTS, indent=indent))).documents) == 3


@pytest.mark.parametrize(
    "text",
    [
        "<top>\n<num> Number: 051\n<title> Topic: tea &amp;\n cake\n<desc> Description:\nWhere?\n</top>",
        "<TOP><NUM>51</NUM><DESC>tea & cake</DESC></TOP>",
        '<?xml version="1.0"?>\n<topics>\n<topic number="51"><query>tea &amp; cake</query></topic></topics>',
    ],
)
def test_trec_topics(file, text):
    (query,) = mb.corpora.load(queries=file("topics", text)).queries
    assert (query.id, query.text) == ("51", "tea & cake")


@pytest.mark.parametrize("turned", [False, True])
def test_columns_maps_other_names_in_every_table(file, turned):
    columns = {"Key": "doc_id", "Notiz": "text", "Frage": "query", "Sterne": "grade"}
    corpus = mb.corpora.load(
        documents=file("d.tsv", "Key\tNotiz\ttext\nm1\tTee\tother\n"),
        queries=file("q.csv", "qid,Frage\nq1,Was?\n"),
        qrels=file("j.csv", "Sterne,Key,qid\n2,m1,q1\n"),
        columns={ours: theirs for theirs, ours in columns.items()} if turned else columns,
    )
    assert (corpus.documents[0].text, corpus.queries[0].text, corpus.qrels) == (
        "Tee",
        "Was?",
        {"q1": {"m1": 2}},
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"nope": "answer"}, 'no table has "nope"'), ({"a": "txt"}, 'did you mean "text"')],
)
def test_a_mistyped_column_is_named(columns, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.corpora.load(DOCUMENTS, queries=["Tea?"], columns=columns)


@pytest.mark.parametrize("table", ["documents", "queries"])
@pytest.mark.parametrize(
    "text",
    ["key\tpassage\nm1\ttea\n", "id\tNotiz\na\ttea\n", "Nr\tNotiz\na\tgreen tea\n"],
)
def test_an_unknown_header_is_never_data(file, table, text):
    with pytest.raises(mb.MemobenchError, match=r"line 1: .* a header with unknown names"):
        mb.corpora.load(**{table: file("t.tsv", text)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q1 m1 0 0.000000\nq2 m2 0 0.000000\n", "no judgement is relevant.*another order"),
        ("m1 q1 1\nm2 q2 1\n", "columns are probably swapped"),
        ("q1 doc-m1 1\n", 'none of its documents .*"doc-m1".*"m1".*write their ids alike'),
    ],
)
def test_judgements_that_cannot_be_right_name_the_likely_cause(file, text, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.corpora.load(DOCUMENTS, queries={"q1": "a", "q2": "b"}, qrels=file("qrels", text))


def search(corpus, top_k):
    suite = mb.workloads.retrieval(mb.adapters.SqliteMemory(), corpus, top_k, iterations=1, warmup=0)
    samples = mb.run(suite)
    return samples[samples["case"] == "retrieval/search"].groupby("item", observed=True).first()


def test_each_conversation_is_searched_alone_and_an_unjudged_query_is_timed():
    documents = pd.DataFrame({"id": ["a1", "b1"], "text": ["tea", "tea too"], "Conversation": [1, 2]})
    queries = pd.DataFrame({"id": ["qa", "qb", "qc"], "text": "tea", "conversation": ["1", "2", "2"]})
    qrels = {"qa": {"a1": 1}, "qb": {"b1": 1}}

    corpus = mb.corpora.load(documents, queries=queries, qrels=qrels)
    with pytest.warns(mb.MemobenchWarning, match="2 of 3 queries are scored"):
        rows = search(corpus, 1)

    assert repr(corpus) == "Corpus('corpus', 2 documents, 2 queries, 1 unjudged)"
    assert rows["recall@1"].fillna(-1).to_dict() == {"qa": 1, "qb": 1, "qc": -1}
    assert rows["duration_ms"].notna().all()
    with pytest.warns(mb.MemobenchWarning, match="all 2 conversations are searched together"):
        mb.corpora.load(documents, queries=queries[["id", "text"]], qrels=qrels)


def test_scores_under_a_threshold_equal_those_of_ir_measures():
    ir_measures = pytest.importorskip("ir_measures")
    sample = mb.corpora.sample()
    corpus = mb.corpora.load(
        {one.id: one.text for one in sample.documents},
        queries={one.id: one.text for one in sample.queries},
        qrels=sample.qrels,
        min_grade=2,
    )
    rows = search(corpus, 5)
    run = {
        id: {hit: -float(at) for at, hit in enumerate(json.loads(hits))} for id, hits in rows["hits"].items()
    }

    for ours, theirs in {
        "p@5": "P(rel=2)@5",
        "recall@5": "R(rel=2)@5",
        "mrr@5": "RR(rel=2)@5",
        "ndcg@5": "nDCG@5",
    }.items():
        found = ir_measures.iter_calc([ir_measures.parse_measure(theirs)], corpus.qrels, run)
        assert rows[ours].to_dict() == pytest.approx({one.query_id: one.value for one in found})
    with pytest.raises(mb.MemobenchError, match="highest is 1; lower it"):
        mb.corpora.load(qrels=GRADES, min_grade=2)


def test_how_a_corpus_is_scored_is_in_its_checksum_and_answers_are_not():
    def checksum(answer=None, **settings):
        return mb.corpora.load(
            queries=[{"id": "q1", "text": "a", "answer": answer}], qrels={"q1": {"m1": 2}}, **settings
        ).sha256

    assert len({checksum(), checksum(min_grade=2), checksum(drop_own_id=True)}) == 3
    assert checksum("tea") == checksum()


def test_a_subset_is_seeded_and_keeps_what_is_judged():
    corpus = mb.corpora.sample()
    part = corpus.subset(60, queries=10, seed=3)

    assert (len(part.documents), len(part.queries), part.labels) == (60, 10, "model-labelled")
    assert {id for query in part.queries for id in query.grades} <= {one.id for one in part.documents}
    assert part.sha256 == corpus.subset(60, queries=10, seed=3).sha256 != corpus.subset(60, queries=10).sha256
    with pytest.warns(mb.MemobenchWarning, match="draw fewer with queries="):
        assert corpus.subset(5).qrels == corpus.qrels


@pytest.fixture
def hdf5(tmp_path):
    def write(distance="euclidean", **changes):
        h5py = pytest.importorskip("h5py")
        arrays = {
            "train": [[1.0, 0], [9, 1], [0, 2]],
            "test": [[8.0, 0]],
            "neighbors": [[1, 0, -1]],
        } | changes
        with h5py.File(tmp_path / "toy.hdf5", "w") as file:
            file.attrs["distance"] = distance
            file.update({name: np.array(array) for name, array in arrays.items() if array is not None})
        return tmp_path / "toy.hdf5"

    return write


@pytest.mark.backend
def test_ann_benchmarks_files_bring_their_neighbours_and_distance(hdf5):
    corpus = mb.corpora.load(hdf5())

    assert (corpus.metric, corpus.queries[0].neighbours) == ("l2", ("1", "0"))
    assert corpus.documents[1].embedding.tolist() == [9, 1]
    assert corpus.subset(2).queries[0].neighbours == ()
    assert mb.corpora.load(hdf5(np.bytes_("angular"), neighbors=None)).metric == "cosine"


@pytest.mark.backend
def test_a_zero_query_is_left_out_where_it_has_no_cosine(hdf5):
    arrays = {"test": [[0.0, 0], [8, 0]], "neighbors": [[0], [1]]}
    with pytest.warns(mb.MemobenchWarning, match="1 of the queries are zero vectors"):
        (query,) = mb.corpora.load(hdf5("angular", **arrays)).queries
    assert (query.id, query.neighbours) == ("q1", ("1",))
    assert len(mb.corpora.load(hdf5(**arrays)).queries) == 2


@pytest.mark.backend
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distance": "hamming"}, 'has the distance "hamming"'),
        ({"train": None}, 'no matrix of numbers named "train"'),
        ({"test": [[1.0, 2, 3]]}, "2 dimensions"),
        ({"test": [[np.nan, 2]]}, "NaN"),
        ({"neighbors": [[3]]}, "row numbers"),
    ],
)
def test_a_wrong_hdf5_file_is_named(hdf5, changes, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.corpora.load(hdf5(**changes))

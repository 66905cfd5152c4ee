import json

import pandas as pd
import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.analysis.explain import causes, outcomes
from memobench.cli import main

FACT, FILLER = mb.Turn("t1", "Ada", "user", "I keep bees"), mb.Turn("t2", "Ada", "user", "word " * 200)
EXPECTED = {
    "finds": "right",
    "misses": "not retrieved",
    "buries": "cut by the budget",
    "garbles": "misread",
    "raises": "failed",
    "no sources": "not retrieved",  # by the words of the answer
}


def system(pick):
    class System:
        turns = ()

        def remember(self, chat):
            self.turns += tuple(chat.turns)

        def retrieve(self, question, top_k):
            return pick(*(mb.Memory(turn.text, [turn.id]) for turn in self.turns))

    return System


SYSTEMS = {
    "finds": system(lambda fact, filler: [fact]),
    "misses": system(lambda fact, filler: [filler]),
    "buries": system(lambda fact, filler: [filler, fact]),
    "garbles": system(lambda fact, filler: [mb.Memory("I keep something", fact.sources)]),
    "raises": system(lambda fact, filler: 1 / 0),
    "no sources": system(lambda fact, filler: ["nothing much"]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    question = mb.corpora.Query(
        "q1", "What does Ada keep?", grades={"c/t1": 1}, answer="bees", conversation="c"
    )
    documents = [mb.Document(f"c/{turn.id}", turn.text) for turn in (FACT, FILLER)]
    data = mb.corpora.Corpus("bees", documents, [question])

    def reader(prompt):
        return "bees" if "bees" in prompt else "goats"

    with pytest.warns(mb.MemobenchWarning):
        mb.evaluate(SYSTEMS, data, reader=reader, controls=(), context_tokens=50, out=out, progress=False)
    return out


def test_each_planted_cause_is_found(folder):
    explained = mb.explain(folder).set_index("candidate")
    assert explained["cause"].to_dict() == EXPECTED
    row = explained.loc["garbles"]
    assert (row["question"], row["expected"], row["answer"]) == ("What does Ada keep?", "bees", "goats")
    assert row["retrieved"] == ["I keep something"]
    assert explained.loc["buries", "is_evidence"] == [False, True]
    assert "I keep bees" in row["evidence"][0]


def test_the_samples_alone_give_the_coarser_causes_and_no_texts(folder):
    samples = mb.load(folder)
    found = causes(samples).set_index("candidate")["cause"].to_dict()
    assert found == EXPECTED | {"buries": "not retrieved"}
    assert "bees" not in samples.to_csv()
    with pytest.raises(mb.MemobenchError, match="give the folder"):
        mb.explain(samples)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ({"correct": 1, "f1": 0, "evidence_recall": 0}, "right"),
        ({"correct": 0, "f1": 1, "evidence_recall": 1}, "misread"),
        ({"correct": None, "f1": 1, "evidence_recall": 1}, "not scored"),
        ({"correct": 0, "evidence_recall": None, "answerable": False}, "unanswerable"),
        ({"evidence_recall": None, "answerable": False}, "not scored"),
        ({"correct": 0, "evidence_recall": None}, "unknown"),
        ({"correct": 0.75, "evidence_recall": 0.5}, "not retrieved"),
        ({"correct": 1, "f1": 0, "unreliable": "correct", "evidence_recall": 1}, "misread"),
        ({"f1": 0, "evidence_recall": None, "answer_recall": 1}, "misread"),
        ({"evidence_recall": None, "answer_recall": 1}, "right"),
        ({"evidence_recall": None, "answer_recall": 0.5}, "not retrieved"),
        ({"correct": None, "evidence_recall": 0, "dropped": True}, "not scored"),
        ({"evidence_recall": 0, "pending": True}, "not scored"),
        ({"case": "evaluate/behaviour", "passed": 0}, "not passed"),
        ({"case": "evaluate/behaviour", "passed": None}, "not scored"),
        ({"evidence_recall": 1}, "right"),
        ({"evidence_recall": 0.5}, "not retrieved"),
    ],
)
def test_the_judge_decides_where_there_is_one_and_the_evidence_where_there_is_no_reader(scores, cause):
    found = causes(pd.DataFrame([{"case": "evaluate/question", "duration_ms": 1, **scores}]))
    assert outcomes(found).tolist() == [cause]
    assert found["wrong"].tolist() == [cause not in ("right", "not scored", "unanswerable")]


def test_the_budget_is_not_to_blame_if_part_of_the_evidence_never_came_back(tmp_path):
    texts = {"a": "Filler. " * 60, "b": "I own a cat.", "c": "I own a dog."}
    said = [{"id": name, "role": "user", "content": text} for name, text in texts.items()]
    asked = [{"question": "Which pets?", "answer": "cat, dog", "evidence": ["b", "c"]}]
    systems = {"two": system(lambda *turns: turns[:2]), "three": system(lambda *turns: turns)}
    data = mb.corpora.conversations(said, questions=asked)
    mb.evaluate(systems, data, controls=(), context_tokens=50, out=tmp_path, progress=False)
    found = mb.explain(tmp_path).set_index("candidate")["cause"].to_dict()
    assert found == {"two": "not retrieved", "three": "cut by the budget"}


class Fixed:
    def __init__(self, answer):
        self.answer, self.ids = answer, {}

    def add(self, documents):
        self.ids |= {document.text: document.id for document in documents}

    def search(self, text, top_k):
        return [self.ids[self.answer]]


@pytest.fixture(scope="module")
def retrieval():
    documents = [mb.Document("d1", "tea"), mb.Document("d2", "rain")]
    queries = [mb.corpora.Query("q1", "drink?", grades={"d1": 1}), mb.corpora.Query("q2", "unjudged")]
    corpus = mb.corpora.Corpus("tea", documents, queries)
    candidates = {answer: lambda answer=answer: Fixed(answer) for answer in ("tea", "rain", "absent")}
    return mb.run(mb.workloads.retrieval(candidates, corpus), iterations=4, progress=False), corpus


def test_retrieval_has_a_row_for_each_candidate_and_query(retrieval):
    explained = mb.explain(retrieval[0], corpus=retrieval[1])
    assert explained[["candidate", "item", "retrieved", "cause"]].values.tolist() == [
        ["tea", "q1", ["tea"], "right"],
        ["tea", "q2", ["tea"], "unknown"],
        ["rain", "q1", ["rain"], "not retrieved"],
        ["rain", "q2", ["rain"], "unknown"],
        ["absent", "q1", [], "failed"],
        ["absent", "q2", [], "failed"],
    ]


def test_retrieval_needs_its_own_corpus(retrieval):
    with pytest.raises(mb.MemobenchError, match="pass the corpus"):
        mb.explain(retrieval[0])
    with pytest.warns(mb.MemobenchWarning), pytest.raises(mb.MemobenchError, match="not taken on"):
        mb.explain(retrieval[0], corpus=mb.corpora.sample())


def test_a_vector_store_is_held_to_exact_search():
    corpus = mb.corpora.synthetic(30, 4, queries=3)
    samples = mb.run(mb.workloads.recall(mb.adapters.NumpyStore, corpus), iterations=3, progress=False)
    assert mb.explain(samples, corpus=corpus)["cause"].tolist() == ["right"] * 3


def command(*words):
    return CliRunner().invoke(main, [*map(str, words)])


def test_the_command_counts_causes_and_prints_wrong_answers(folder):
    output = command("explain", folder).output
    assert "q1, garbles: misread" in output
    assert "q1, finds" not in output
    rows = json.loads(command("explain", folder, "--cause", "right", "--format", "json").stdout)
    assert [row["candidate"] for row in rows] == ["finds"]
    assert 'did you mean "misread"' in command("explain", folder, "--cause", "misred").output


def test_the_command_chooses_in_an_evaluation_s_folder(folder):
    assert "Choose finds" in command("choose", folder).output
    assert "Nothing is chosen" in command("choose", folder, "--at-most", "context_tokens=0").output
    assert command("choose", folder, "--at-most", "fast").exit_code == 2

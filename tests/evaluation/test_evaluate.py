"""Equal terms: what systems see, what the reader sees, and whose failure is whose score."""

import asyncio
import sqlite3
import threading
from dataclasses import replace

import pandas as pd
import pytest

import memobench as mb
from memobench import schema
from memobench.errors import MemobenchError, MemobenchWarning
from memobench.models import calls, retries
from memobench.models.endpoints import prompt_request
from memobench.protocols import Memory, Reply
from tests.evaluation.doubles import (
    CALLS,
    Everything,
    Notebook,
    Priced,
    conversations,
    count,
    evaluate,
    judge,
    questions,
    reader,
    stamp,
    tagged,
)
from tests.support import shared


def words(text):
    return len(text.split())


def means(samples, score):
    return questions(samples).groupby("candidate", observed=True)[score].mean().to_dict()


def test_the_controls_put_a_system_in_scale():
    samples = evaluate(reader=reader, judge=judge, controls=None)
    expected = {"notebook": 1, "no memory": 0, "bm25": 1, "gold evidence": 1}
    assert [means(samples, score) for score in ("correct", "f1", "evidence_recall")] == [expected] * 3
    assert means(samples, "abstained")["no memory"] == 1
    assert means(samples, "control") == {"notebook": 0, "no memory": 1, "bm25": 1, "gold evidence": 1}
    assert samples["case"].value_counts().to_dict() == {"evaluate/question": 32, "evaluate/ingest": 8}
    assert set(samples["cluster"]) == {"person0", "person1"}
    assert questions(samples)["cost_usd"].isna().all()
    assert set(samples["stopping"]) == {"count"}


def test_the_samples_are_the_ordinary_table_and_hold_no_text(tmp_path):
    samples = evaluate(
        data=conversations(8), reader=reader, judge=judge, controls=["no memory"], out=tmp_path
    )
    assert [*samples][: len(schema.DTYPES)] == [*schema.DTYPES]
    assert mb.compare(samples, "no memory", metric="correct")["verdict"].tolist() == ["better"]
    pd.testing.assert_frame_equal(mb.load(tmp_path), samples, check_categorical=False)
    assert "ferret" not in samples.to_csv() + str(samples.attrs)
    assert set(mb.explain(tmp_path)["cause"]) == {"right", "not retrieved"}


def test_the_stamp_names_the_terms():
    found = stamp(evaluate(reader=reader, judge=judge, context_tokens=99))
    other = stamp(
        evaluate(
            reader=reader,
            reader_prompt="<question>\n{question}\n</question><memories>\n{context}\n</memories>",
        )
    )
    assert (found["reader"]["name"], found["judge"]["name"], found["context_tokens"]) == (
        "reader",
        "judge",
        99,
    )
    assert found["count_tokens"] == "utf8_bytes_over_4"
    assert found["judge_test"]["passed"]
    assert found["prompts"]["reader"] != other["prompts"]["reader"]


def test_no_gold_answer_label_or_telling_id_reaches_a_system():
    seen = []

    class Spy(Notebook):
        def remember(self, chat):
            seen.append(chat)
            super().remember(chat)

        def retrieve(self, question, top_k):
            seen.append(question)
            return super().retrieve(question, top_k)

    class SpyRetriever(mb.adapters.SqliteMemory):
        def add(self, documents):
            seen.extend(documents)
            super().add(documents)

    data = conversations()
    data = replace(data, questions=[replace(q, answer="the gold") for q in data.questions])
    samples = evaluate({"system": Spy, "retriever": SpyRetriever}, data, reader=reader)
    assert len(seen) == 4 + 8 + 8
    assert [word for word in ("answer", "the gold", "recall", "person0/") if word in repr(seen)] == []
    assert "[Wednesday 1 May 2024] person0: My colour is teal." in repr(seen)
    assert means(samples, "evidence_recall") == {"system": 1, "retriever": 1}


def test_a_system_that_ignores_top_k_gains_no_context():
    class Obedient(Notebook):
        def retrieve(self, question, top_k):
            return self.memories[:top_k]

    samples = evaluate({"greedy": Everything, "obedient": Obedient}, top_k=1, count_tokens=words)
    assert means(samples, "context_tokens") == {"greedy": 4, "obedient": 4}
    assert means(samples, "evidence_recall") == {"greedy": 0.25, "obedient": 0.25}


def test_only_full_context_may_pass_the_budget(tmp_path):
    samples = evaluate(
        {"all": Everything}, context_tokens=9, count_tokens=words, controls=["full context"], out=tmp_path
    )
    assert means(samples, "context_tokens") == {"all": 8, "full context": 36}
    assert means(samples, "evidence_recall") == {"all": 0.5, "full context": 1}
    assert mb.explain(tmp_path)["cause"].value_counts()["cut by the budget"] == 4


def test_a_first_memory_is_cut_and_gets_no_credit_for_what_was_cut_off():
    class OneLump(Notebook):
        def retrieve(self, question, top_k):
            sources = [memory.sources[0] for memory in self.memories]
            return [Memory(" ".join(memory.text for memory in self.memories), sources)]

    rows = questions(evaluate({"lump": OneLump}, context_tokens=5, count_tokens=words))
    assert (set(rows["context_tokens"]), rows["evidence_recall"].mean()) == ({5}, 0.25)


@pytest.mark.parametrize(("method", "score"), [("retrieve", 0.75), ("remember", 0), ("flush", 0)])
def test_a_system_that_raises_scores_0_and_stays_in_the_denominator(method, score, tmp_path):
    def failing(self, *given):
        if method == "retrieve" and "pet" not in given[0].text:
            return Notebook.retrieve(self, *given)
        raise RuntimeError("no space, api_key=hunter2hunter2")

    options = {"reader": reader, "judge": judge, "out": tmp_path}
    candidates = {"faulty": type("Faulty", (Notebook,), {method: failing})}
    with pytest.warns(MemobenchWarning, match=f"score 0 .RuntimeError in {method}: no space"):
        rows = questions(evaluate(candidates, **options))
    assert len(rows) == 8
    assert rows[["ok", "correct", "f1", "evidence_recall"]].mean().tolist() == [score] * 4
    assert set(rows["stopping"]) == {"count"}
    assert "hunter2" not in (tmp_path / "journal.jsonl").read_text()
    with pytest.warns(MemobenchWarning):
        evaluate(candidates, **options)
    assert not CALLS  # nothing is run again for its score


@pytest.mark.parametrize("returned", [None, "My pet is ferret.", [{"memory": "My pet is ferret."}]])
def test_what_is_no_list_of_memories_is_the_systems_failure(returned):
    odd = type("Odd", (Notebook,), {"retrieve": lambda *_: returned})
    with pytest.warns(MemobenchWarning, match="8 of 8 questions.*TypeError in retrieve: .*memor"):
        evaluate({"odd": odd})


def test_a_failure_names_the_last_line_of_the_users_own_code(tmp_path):
    def parse(text):
        return pd.Timestamp(text)

    faulty = type("Faulty", (Notebook,), {"retrieve": lambda *_: parse("no date")})
    place = f"at test_evaluate.py:{parse.__code__.co_firstlineno + 1} in parse"
    with pytest.warns(MemobenchWarning, match=place):
        evaluate({"faulty": faulty}, conversations(1), out=tmp_path)
    assert place in mb.explain(tmp_path)["error_message"][0]


def test_returning_nothing_is_an_answer_and_no_failure():
    class Empty(Notebook):
        def retrieve(self, question, top_k):
            return []

    rows = questions(evaluate({"empty": Empty}, reader=reader))
    assert rows[["ok", "f1", "evidence_recall", "answer_recall"]].mean().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_hangs_fails_at_its_timeout(is_async, concurrency):
    release = threading.Event()

    class Hanging(Notebook):
        def retrieve(self, question, top_k):
            if "pet" in question.text:
                return asyncio.Event().wait() if is_async else release.wait()
            return super().retrieve(question, top_k)

    with pytest.warns(MemobenchWarning, match="TimeoutError in retrieve"):
        rows = questions(evaluate({"slow": Hanging}, conversations(1), timeout=0.5, concurrency=concurrency))
    release.set()
    assert rows["ok"].tolist() == [True, True, False, True]


def test_a_judges_outage_is_nobodys_score_and_a_later_call_fills_it_in(tmp_path):
    failed = []

    def fragile(prompt):
        if tagged(prompt, "answer") == "oslo" and not failed:
            failed.append(prompt)
            raise PermissionError("no credit")
        count("judge")
        return (
            "CORRECT" if tagged(prompt, "expected").lower() == tagged(prompt, "answer").lower() else "WRONG"
        )

    options = {"reader": lambda prompt: reader(prompt).lower(), "judge": fragile, "out": tmp_path}
    with pytest.warns(MemobenchWarning) as warned:
        rows = questions(evaluate(**options))
    assert "1 of 8 rows lack a result; check the model's server, key and name" in str(warned[-1].message)
    assert rows["ok"].all()
    assert (rows["correct"].isna().sum(), rows["correct"].mean()) == (1, 1)
    assert set(rows["stopping"]) == {"unfinished"}
    rows = questions(evaluate(**options))
    assert (dict(CALLS), rows["correct"].sum(), set(rows["stopping"])) == ({"judge": 1}, 8, {"count"})


def test_a_transient_error_is_retried_and_a_lasting_one_is_not_waited_out_each_time():
    def flaky(prompt):
        if count("tries") % 2:
            raise ConnectionError
        return reader(prompt)

    def down(prompt):
        count("tries")
        raise ConnectionError

    assert means(evaluate(reader=flaky), "f1") == {"notebook": 1}
    with pytest.warns(MemobenchWarning):
        assert questions(evaluate(reader=down))["f1"].isna().all()
    assert CALLS["tries"] <= retries.MAX_ATTEMPTS + 7


def test_a_retry_of_ours_inside_a_system_shows():
    def extract(prompt):
        if count("tries") == 1:
            raise ConnectionError
        return "a fact"

    class Extracting(Notebook):
        def remember(self, chat):
            calls.chat(extract, prompt_request(chat.id))
            super().remember(chat)

    assert evaluate({"extracting": Extracting})["retry_calls"].sum() == 1


def test_an_answer_at_the_length_limit_is_scored_unless_it_is_empty():
    def cut_off(prompt):
        return Reply("" if "pet" in tagged(prompt, "question") else reader(prompt), truncated=True)

    with pytest.warns(MemobenchWarning) as warned:
        rows = questions(evaluate(reader=cut_off))
    assert "6 answers reached the reader's length limit" in str(warned[-1].message)
    assert (rows["truncated"].sum(), rows["f1"].sum(), rows["f1"].isna().sum()) == (6, 6, 2)


def test_usage_is_charged_to_the_stage_that_made_it():
    class Metered(Notebook):
        calls = 0

        async def remember(self, chat):
            self.calls += 3
            super().remember(chat)

        async def retrieve(self, question, top_k):
            self.calls += 1
            return super().retrieve(question, top_k)

        def usage(self):
            return {"llm_calls": self.calls, "cost_usd": self.calls / 10}

    samples = evaluate({"metered": Metered}, reader=Priced(reader), judge=Priced(judge), controls=["bm25"])
    ingest = samples[samples["case"] == "evaluate/ingest"]
    assert ingest["llm_calls"].tolist() == [6, 6, 0, 0]
    assert ingest["input_tokens"].isna().tolist() == [True, True, False, False]
    assert means(samples, "cost_usd") == pytest.approx({"metered": 0.11, "bm25": 0.01})
    assert means(samples, "judge_cost_usd") == pytest.approx({"metered": 0.01, "bm25": 0.01})
    spent = {"systems": 2, "reader": 0.16, "judge": CALLS["judge"] / 100}
    assert stamp(samples)["spend_usd"] == pytest.approx(spent)


def test_repeats_build_each_memory_anew():
    samples = evaluate(repeats=3, reader=reader)
    assert (CALLS["remember"], CALLS["read"]) == (12, 24)
    assert questions(samples)["process"].value_counts().to_dict() == {0: 8, 1: 8, 2: 8}


def test_an_instance_is_cleared_between_conversations_and_used_on_its_own_thread():
    class Table:
        def __init__(self):
            self.db = sqlite3.connect(":memory:")
            self.db.execute("CREATE TABLE notes (id)")

        def add(self, documents):
            self.db.executemany("INSERT INTO notes VALUES (?)", [(one.id,) for one in documents])

        def search(self, text, top_k):
            return [id for (id,) in self.db.execute("SELECT id FROM notes")]

        def clear(self):
            self.db.execute("DELETE FROM notes")

    table = Table()
    assert means(evaluate({"table": table}), "evidence_recall") == {"table": 1}
    table.db.close()


def test_conversations_take_turns_on_a_shared_instance():
    class Shared(Everything):
        def clear(self):
            self.memories = []

    one = Shared()
    samples = evaluate({"one": lambda: one}, conversations(12), concurrency=4, count_tokens=words)
    assert set(questions(samples)["context_tokens"]) == {16}
    assert set(samples["concurrency"]) == {4}


def test_calls_overlap_within_one_conversation():
    together = threading.Barrier(4, timeout=30)

    def waiting(prompt):
        together.wait()
        return reader(prompt)

    assert means(evaluate(data=conversations(1), reader=waiting, concurrency=4), "f1") == {"notebook": 1}


def test_an_ordinary_corpus_is_one_conversation_without_clusters():
    documents = [mb.Document("a", "The deploy is on Friday"), mb.Document("b", "Tea, never coffee")]
    queries = [mb.corpora.Query("q", "When is the deploy?", grades={"a": 1})]
    rows = questions(
        evaluate(
            {}, mb.corpora.Corpus("notes", documents, queries, labels="model-labelled"), controls=["bm25"]
        )
    )
    assert rows[["item", "evidence_recall", "labels"]].to_numpy().tolist() == [["q", 1, "model-labelled"]]
    assert rows["cluster"].isna().all()


class NoRetrieve:
    def remember(self, chat):
        pass


def needs_a_key():
    raise KeyError("SERVICE_KEY")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": {"fine": Notebook, "x": NoRetrieve}}, r'"x" \(NoRetrieve\) lacks retrieve\(\)'),
        ({"candidates": {"fine": Notebook, "x": needs_a_key}}, '"x" cannot be set up .KeyError.*SERVICE_KEY'),
        ({"candidates": {"x": Notebook()}}, "has no clear.*pass a class"),
        ({"candidates": [Notebook]}, "need names"),
        ({"candidates": {}}, "no candidates"),
        ({"data": "locomo10.json"}, r"mb.corpora.conversations\(path\)"),
        (
            {
                "data": replace(
                    conversations(1), questions=[replace(conversations(1).questions[0], answer=None)]
                )
            },
            "has no answer",
        ),
        ({"reader": "gpt-4o-mini"}, "OpenAIChat"),
        ({"reader": None, "judge": judge}, "pass a reader too"),
        ({"controls": ["bm-25"]}, 'did you mean "bm25"'),
        ({"fresh": ["notebok"]}, 'did you mean "notebook"'),
        ({"reader_prompt": "{question}"}, "has no {context}"),
        ({"count_tokens": str.split}, "returned list"),
        ({"top_k": 0}, "top_k must be"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"max_cost_usd": 1}, "cannot be enforced"),
    ],
)
def test_bad_input_is_named_before_any_call(options, message, tmp_path):
    with pytest.raises(MemobenchError, match=message):
        evaluate(**{"reader": reader, "out": tmp_path / "out"} | options)
    assert not CALLS
    assert not (tmp_path / "out").exists()


def test_a_missing_key_or_extra_is_named_before_any_call(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(MemobenchError, match=r"OPENAI_API_KEY|\[openai\]"):
        evaluate(reader=reader, judge=mb.adapters.OpenAIChat("gpt-4o-mini"))
    assert not CALLS


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*evidence names no turn")
def test_all_of_locomo_runs_and_each_turn_is_ingested_once():
    class Counting(mb.adapters.SqliteMemory):
        def add(self, documents):
            CALLS["turns"] += len(documents)
            super().add(documents)

    data = mb.corpora.conversations(shared("retrieval/locomo/locomo10.json"))
    rows = questions(evaluate({"bm25": Counting}, data))
    assert (CALLS["turns"], len(rows), rows["ok"].sum(), rows["headline"].sum()) == (5882, 1986, 1986, 1540)

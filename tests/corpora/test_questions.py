import re
import shutil
from pathlib import Path

import pytest

import memobench as mb
from memobench.corpora.question_prompts import parse
from memobench.protocols import Reply

NOTES = {f"m{n}": f"Locker {n} holds the spare parts for pump {n + 100}." for n in range(8)}
STORED = Path(__file__).with_name("stored")


class Writer:
    def __init__(self, reply="Question: Where are pump {}'s spares kept?\nAnswer: =locker", fail_at=None):
        self.reply, self.fail_at, self.prompts = reply, fail_at, []

    def settings(self):
        return {"reply": self.reply}

    def __call__(self, prompt):
        if len(self.prompts) == self.fail_at:
            raise RuntimeError("no reply")
        self.prompts.append(prompt)
        return self.reply.replace("{}", re.search(r"pump (\d+)", prompt)[1])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["q.jsonl", "q.json", "q.csv", "q.tsv"])
def test_questions_name_their_evidence_and_load_again_as_model_labelled(name):
    corpus = mb.corpora.generate_questions(NOTES, Writer(), 4, save_to=name)
    again = mb.corpora.load(NOTES, queries=name)

    assert [f"m{int(query.text[15:18]) - 100}" for query in corpus.queries] == [
        q.evidence[0] for q in corpus.queries
    ]
    assert (len(corpus.queries), corpus.queries[0].answer) == (4, "=locker")
    assert (again.queries, again.labels, corpus.labels) == (
        corpus.queries,
        "model-labelled",
        "model-labelled",
    )
    assert ("'=locker" in Path(name).read_text("utf-8")) == name.endswith("sv")


def test_the_seed_picks_the_passages():
    drawn = [
        mb.corpora.generate_questions(NOTES, Writer(), 3, seed=seed, save_to=f"{at}.jsonl").qrels
        for at, seed in enumerate([0, 0, 1])
    ]
    assert drawn[0] == drawn[1] != drawn[2]


def test_nothing_is_paid_for_twice():
    class Flaky(Writer):
        def __call__(self, prompt):
            if len(self.prompts) == 2 and not self.fail_at:
                self.fail_at = -1
                raise RuntimeError("no reply")
            return super().__call__(prompt)

    model, other, paid = Flaky(), Writer("Q: Spares of {}?\nA: there"), []
    with pytest.raises(mb.MemobenchError, match=r"RuntimeError.*goes on from here"):
        mb.corpora.generate_questions(NOTES, model, 5)
    for n in (5, 5, 6):
        mb.corpora.generate_questions(NOTES, model, n)
        paid.append(len(model.prompts))
    mb.corpora.generate_questions(NOTES, other, 6)

    assert (paid, len(other.prompts)) == ([5, 5, 6], 6)


def test_a_change_in_what_the_model_reads_is_noticed_and_its_thinking_is_no_question():
    def model(prompt):
        return f"<think>\nQuestion: Why?\n</think>Question: Which drink?\nAnswer: {Path('drink').read_text()}"

    for drink in ("tea", "coffee"):
        Path("drink").write_text(drink)
        (query,) = mb.corpora.generate_questions(NOTES, model, 1).queries
        assert (query.text, query.answer) == ("Which drink?", drink)


def test_corrections_are_returned_and_never_overwritten():
    mb.corpora.generate_questions(NOTES, Writer(), 3)
    path = Path("corpus-questions.jsonl")
    corrected = path.read_text().partition("\n")[2].replace("=locker", "in a locker")
    path.write_text(corrected)

    again = mb.corpora.generate_questions(NOTES, Writer(fail_at=0), 3)
    with pytest.raises(mb.MemobenchError, match="changes that this call would lose"):
        mb.corpora.generate_questions(NOTES, Writer(fail_at=0), 4)

    assert [query.answer for query in again.queries] == ["in a locker"] * 2
    assert path.read_text() == corrected


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Question: Who holds the spare parts for pump {}?\nAnswer: a locker", "copied the passage"),
        ("Question: What does the passage say of {}?\nAnswer: a lot", "referred to the passage"),
        ("Question: Is {} in a locker?\nAnswer: a locker", "gave the answer away"),
        ("NONE", "held no question"),
    ],
)
def test_useless_questions_are_dropped_after_a_few_tries(reply, why):
    model = Writer(reply)
    with pytest.raises(mb.MemobenchError, match=f"no usable question .6 {why}"):
        mb.corpora.generate_questions(NOTES, model, 2)
    assert len(model.prompts) == 6


def test_too_little_text_gives_fewer_questions_and_says_so():
    with pytest.warns(mb.MemobenchWarning, match="only 8 of 20 .*16 repeated another"):
        assert len(mb.corpora.generate_questions(NOTES, Writer(), 20).queries) == 8


def test_chats_with_an_async_model_whose_answer_was_cut_off():
    async def model(prompt):
        if "Answer in a few words" in prompt:
            return "Graz"
        assert "(2024-05-01) user: I moved" in prompt
        return Reply("Question: Where is home?\nAnswer: Gr", truncated=True)

    said = [{"role": "user", "content": "I moved to Graz.", "time": "2024-05-01"}]
    chats = {"ann": said, "bob": said}

    data = mb.corpora.generate_questions(mb.corpora.conversations(chats), model, 2)

    assert {(q.conversation, q.evidence, q.answer) for q in data.questions} == {
        ("ann", ("ann:1",), "Graz"),
        ("bob", ("bob:1",), "Graz"),
    }
    assert mb.corpora.load(chats, queries="chats-questions.jsonl").labels == data.labels == "model-labelled"


def test_documents_with_a_conversation_are_asked_about_apart():
    rows = [{"id": id, "text": text, "conversation": f"user{id[-1] < '4':d}"} for id, text in NOTES.items()]
    corpus = mb.corpora.generate_questions(rows, Writer(), 8)
    assert {q.evidence[0]: q.conversation for q in corpus.queries} == {
        r["id"]: r["conversation"] for r in rows
    }


@pytest.mark.parametrize(
    "reply",
    [
        "Sure!\n1. Question: Who?\n2. Answer: Ann",
        "Question: Who? Answer: Ann",
        '{"question": "Who?", "answer": "Ann"}',
        "Who?\nA: Ann",
    ],
)
def test_replies_as_models_write_them(reply):
    assert parse(reply) == ("Who?", "Ann")


def test_the_first_format_still_opens_and_a_later_one_is_refused():
    def model(prompt):
        return "Question: Which drink?\nAnswer: tea"

    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    documents = {"m1": "Ann prefers green tea."}

    assert mb.corpora.load(documents, queries="v1.jsonl").queries[0].answer == "green tea"
    # Only the journal can tell that the file was not corrected, and so may be replaced.
    with pytest.warns(mb.MemobenchWarning, match="asked anew"):
        assert (
            mb.corpora.generate_questions(documents, model, 1, save_to="v1.jsonl").queries[0].answer == "tea"
        )
    Path("v2.jsonl").write_text(Path("v1.jsonl").read_text().replace("questions-v1", "questions-v2"))
    with pytest.raises(mb.MemobenchError, match="upgrade memobench"):
        mb.corpora.load(documents, queries="v2.jsonl")

"""Credit for evidence, answer_recall, words in any script, budgets, and what the samples never hold."""

import random
from dataclasses import replace

import pandas as pd
import pytest

import memobench as mb
from memobench.corpora import Query
from memobench.errors import MemobenchWarning
from memobench.evaluation.scores import f1
from memobench.protocols import Memory
from tests.evaluation.doubles import (
    CALLS,
    Everything,
    Notebook,
    conversations,
    evaluate,
    judge,
    questions,
    reader,
    stamp,
    tagged,
)

SAID = ["I moved to Graz last spring.", "Yes", "We have a cat, and her name is Zorro.", "I row on the lake."]
ONE_CHAT = mb.corpora.conversations(
    [{"id": f"t{n}", "chat": "one", "role": "user", "content": text} for n, text in enumerate(SAID)],
    questions=[
        {"question": "Where?", "answer": "Graz", "evidence": ["t0"]},
        {"question": "Agreed?", "answer": "Yes", "evidence": ["t1"]},
    ],
)


def recalls(make, **options):
    """Return both recalls of a system whose memories are `make(chat)`."""

    class System(Everything):
        def remember(self, chat):
            self.memories += make(chat)

    rows = questions(evaluate({"system": System}, ONE_CHAT, **options))
    return [None if pd.isna(mean) else mean for mean in rows[["evidence_recall", "answer_recall"]].mean()]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda chat: [Memory("Lives in Graz", [chat.turns[0].id])], [0.5, 0.5]),
        (lambda chat: [f"Ann:  {turn.text.upper()}" for turn in chat.turns], [1, 1]),
        (lambda chat: [Memory(turn.text, ["a-uuid"]) for turn in chat.turns], [1, 1]),
        (lambda chat: [Memory(chat.turns[0].text, [chat.id])], [0.5, 0.5]),
        (lambda chat: [f"{chat.turns[2].text} Oh yes she is."], [0, 0.5]),
        (lambda chat: ["What I know:", chat.turns[0].text], [0.5, 0.5]),
    ],
)
def test_a_memory_earns_credit_by_naming_a_turn_or_holding_its_text(make, expected):
    assert recalls(make) == expected


@pytest.mark.parametrize(
    "sources", [lambda chat: [chat.id], lambda chat: [turn.id for turn in chat.turns], lambda chat: ["17"]]
)
def test_a_system_that_rewords_and_names_no_turn_has_no_evidence_recall(sources):
    with pytest.warns(MemobenchWarning, match="no evidence_recall"):
        assert recalls(lambda chat: [Memory("Lives in Graz", sources(chat))]) == [None, 0.5]


def test_only_the_part_inside_the_budget_earns_credit():
    def padded(chat):
        return [Memory(f"{'Well. ' * 20}{chat.turns[0].text}", [chat.turns[0].id])]

    assert (recalls(padded), recalls(padded, context_tokens=20)) == ([0.5, 0.5], [0, 0])


@pytest.mark.parametrize("sourced", [True, False])
def test_another_conversations_turn_is_a_failure(sourced):
    class Leaking:
        def remember(self, chat):
            kept.extend(Memory(turn.text, [turn.id] * sourced) for turn in chat.turns)

        def retrieve(self, question, top_k):
            return kept[:top_k]

    kept, data = [], mb.corpora.sample_conversations().select(conversations=2)
    with pytest.warns(MemobenchWarning, match="another conversation"):
        rows = questions(evaluate({"leaking": Leaking}, data))
    assert rows.groupby("block")["ok"].mean().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("gold", "answer", "expected"),
    [
        *((gold, answer, 1) for gold, answer in [("北京", "北京。"), ("दिल्ली", "दिल्ली।"), ("A", "a")]),
        *((gold, answer, 1) for gold, answer in [("Спартак", "«спартак»"), ("Ann's", "Ann’s"), ("٣", "3")]),
        *((gold, answer, 1) for gold, answer in [("1,250", "1250"), ("0.5", ".5"), ("U.S.", "US")]),
        *((gold, answer, 0) for gold, answer in [("-5", "5"), ("C++", "C#"), ("1.5", "15"), ("3.10", "3.1")]),
        ("1.5 bar", "15 bar", 0.5),
        ("$5", "€5", 0.5),
        ("-$5", "$5", 0.5),
        ("2024-05-01", "2024 05 01", 1),
        ("東京", "東京です", 2 / 3),
    ],
)
def test_f1_knows_any_script_and_keeps_numbers_whole(gold, answer, expected):
    assert f1(answer, Query("q", "?", answer=gold), None) == pytest.approx(expected)


def test_the_best_of_the_gold_answers_counts():
    data = conversations(1)
    data = replace(
        data, questions=[replace(q, answer="other", alternatives=(q.answer,)) for q in data.questions]
    )
    assert questions(evaluate(data=data, reader=reader))[["f1", "answer_recall"]].eq(1).all(axis=None)


def test_a_rubric_scores_the_mean_of_its_items_with_their_halves():
    def by_item(prompt):
        assert "Which" in tagged(prompt, "question")
        met = tagged(prompt, "answer") == "Oslo" or tagged(prompt, "answer") == tagged(prompt, "expected")
        return (
            {"names it": "1", "says why": "It hints at that.\nScore: 0.5"}.get(
                tagged(prompt, "expected"), "0"
            )
            if met
            else "0"
        )

    data = conversations(1).select(questions=["person0/city"])
    data = replace(data, questions=[replace(data.questions[0], rubric=("names it", "says why", "says when"))])
    assert questions(evaluate(data=data, reader=reader, judge=by_item))["correct"].tolist() == [0.5]


def test_a_question_that_the_judge_cannot_take_is_dropped_for_all_and_not_paid_again(tmp_path):
    def odd(prompt):
        return judge(prompt) + " or not" * (tagged(prompt, "answer") == "unsure")

    def unsure(prompt):
        return "unsure" if "Which pet?" in prompt and "colour" in prompt else reader(prompt)

    options = {"reader": unsure, "judge": odd, "out": tmp_path}
    for number, unreliable in ((3, None), (2, "correct")):
        with pytest.warns(MemobenchWarning, match='cannot take 1 questions.*"person0/pet"'):
            rows = questions(evaluate({"a": Notebook, "b": Everything}, conversations(number), **options))
        lost = rows[rows["correct"].isna()]
        assert (lost["item"].tolist(), lost["dropped"].all()) == (["person0/pet"] * 2, True)
        assert (rows["f1"].isna().any(), set(rows["stopping"])) == (False, {"count"})
        assert set(rows.get("unreliable", [None])) == {unreliable}
    with pytest.warns(MemobenchWarning):
        evaluate({"b": Everything}, **options)
    assert not CALLS


def test_a_failed_judges_labels_are_kept_and_marked():
    with pytest.warns(MemobenchWarning, match="decide nothing"):
        samples = evaluate(reader=reader, judge=lambda prompt: "CORRECT")
    assert (questions(samples)["correct"].mean(), set(samples["unreliable"])) == (1, {"correct"})
    assert stamp(samples)["unreliable"] == {"correct": "judge failed"}


def test_an_exceptions_text_is_in_the_details_and_not_in_the_samples(tmp_path):
    class Quoting(Notebook):
        def remember(self, chat):
            raise KeyError(chat.turns[0].text)

    with pytest.warns(MemobenchWarning, match="My colour is teal"):
        samples = evaluate({"quoting": Quoting}, out=tmp_path)
    assert "teal" not in samples.to_csv() + str(samples.attrs)
    assert "teal" in mb.explain(tmp_path)["error_message"][0]


def test_several_budgets_retrieve_once_and_score_as_separate_calls_do(tmp_path):
    options = {"candidates": {"all": Everything}, "reader": reader, "judge": judge, "controls": ["bm25"]}
    rows = questions(evaluate(context_tokens=[30, 3, 10], out=tmp_path, **options))
    assert (CALLS["remember"], CALLS["retrieve"]) == (4, 8)
    scores = ["correct", "f1", "evidence_recall", "answer_recall", "context_tokens"]
    for budget in (3, 10, 30):
        alone = questions(evaluate(context_tokens=budget, **options))
        assert (
            rows.loc[rows["param_budget"] == budget, scores].to_numpy().tolist()
            == alone[scores].to_numpy().tolist()
        )
    assert rows.groupby("param_budget")["f1"].mean().is_monotonic_increasing
    assert mb.explain(tmp_path).groupby("param_budget")["in_budget"].max().tolist() == [1, 2, 4]


@pytest.mark.parametrize("joined", [False, True])
def test_the_folder_grows_with_the_notes_plus_the_questions(joined, tmp_path):
    class Notes(Notebook):
        def retrieve(self, question, top_k):
            texts = [memory.text for memory in self.memories]
            return [f"{question.text} {' '.join(texts)}"] if joined else texts

    draw = random.Random(0)
    notes = {f"n{n}": " ".join(f"w{draw.randrange(999)}" for _ in range(250)) for n in range(400)}
    asked = [{"question": f"Note {n}?", "relevant": ["n0"]} for n in range(5 if joined else 60)]
    rows = questions(
        evaluate({"notes": Notes}, mb.corpora.load(notes, queries=asked), top_k=400, out=tmp_path)
    )
    assert rows["evidence_recall"].eq(1).all()
    retrieved = len(asked) * sum(map(len, notes.values()))
    assert (tmp_path / "journal.jsonl").stat().st_size < retrieved / (3 if joined else 40)

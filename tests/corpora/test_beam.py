import json
import shutil
from collections import Counter
from datetime import datetime

import pandas as pd
import pytest

import memobench as mb
from tests.support import shared


def batch(first, date):
    return [
        {"role": "user", "id": first, "time_anchor": date, "content": "I keep bees. ->-> 1,2)"},
        {"role": "assistant", "id": first + 1, "time_anchor": None, "content": "How many hives?"},
    ]


BATCHES = [batch(0, "March-12-2024"), batch(2, "April-02-2024")]
NESTED = [{"batch_number": at, "turns": [one], "time_anchor": None} for at, one in enumerate(BATCHES, 1)]
QUESTIONS = {
    "abstention": [{"question": "My cat?", "ideal_response": "It does not say.", "rubric": ["No cat"]}],
    "knowledge_update": [
        {"question": "My hobby?", "answer": "Bees", "rubric": ["bees", "hives"]}
        | {"source_chat_ids": {"original_info": [0], "updated_info": [[2, 0]]}}
    ],
}


def save(folder, chat=NESTED):
    (folder / "probing_questions").mkdir(parents=True)
    (folder / "chat.json").write_text(json.dumps(chat))
    (folder / "probing_questions/probing_questions.json").write_text(json.dumps(QUESTIONS))
    return folder


def test_a_conversation_has_dated_chats_and_questions_with_rubrics(tmp_path):
    data = mb.corpora.conversations(save(tmp_path / "100K/7"))

    first, second = data.conversations["7"]
    absent, updated = data.questions
    assert (first.time, second.time) == (datetime(2024, 3, 12), datetime(2024, 4, 2))
    assert second.turns[0] == mb.Turn("2", "user", "user", "I keep bees.")
    assert (updated.evidence, updated.rubric, updated.answer) == (("0", "2"), ("bees", "hives"), "Bees")
    assert (absent.answerable, absent.category, data.rules) == (False, "abstention", "beam")
    assert mb.corpora.load(tmp_path).qrels == {"7/knowledge_update/0": {"0": 1, "2": 1}}


def test_every_layout_gives_the_same_conversations(tmp_path):
    folder = save(tmp_path / "repository/chats/100K/7")
    plans = [{"plan-1": NESTED[:1], "plan-2": None}, {"plan-1": None, "plan-2": NESTED[1:]}]
    frames = [
        pd.DataFrame([{"conversation_id": "7", "chat": chat, "probing_questions": repr(QUESTIONS)}])
        for chat in (BATCHES, plans)
    ]
    (tmp_path / "data").mkdir()
    frames[0].to_parquet(tmp_path / "data/100K-00000-of-00001.parquet")
    frames[1].to_parquet(tmp_path / "10M.parquet")
    sources = [
        *(tmp_path / name for name in ("repository", "data", "10M.parquet")),
        folder / "chat.json",
        shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "repository"),
        save(tmp_path / "10M/7", [{"plan-1": NESTED[:1]}, {"plan-2": NESTED[1:]}]),
        pd.read_parquet(tmp_path / "10M.parquet"),
    ]
    assert {mb.corpora.conversations(one).sha256 for one in sources} == {
        mb.corpora.conversations(folder).sha256
    }


def test_sizes_that_number_their_chats_alike_stay_apart_and_repeated_ids_warn(tmp_path):
    save(tmp_path / "100K/7"), save(tmp_path / "1M/7", [*NESTED, NESTED[1]])
    with pytest.warns(mb.MemobenchWarning, match="2 ids of messages repeat"):
        data = mb.corpora.conversations(tmp_path)
    assert set(data.conversations) == {"100K-7", "1M-7"}
    assert [turn.id for turn in data.conversations["1M-7"][2].turns] == ["2.2", "3.2"]


def test_a_damaged_chat_is_named(tmp_path):
    with pytest.raises(mb.MemobenchError, match=r"chat\.json: not in BEAM's format \(it lacks 'id'"):
        mb.corpora.conversations(save(tmp_path, [{"turns": [[{"role": "user"}]]}]))


def test_the_published_conversations():
    data = mb.corpora.conversations(shared("beam"))

    turns = {name: [t for chat in chats for t in chat.turns] for name, chats in data.conversations.items()}
    assert {name: len(its) for name, its in turns.items()} == {"5": 232, "15": 272}
    assert list(Counter(question.category for question in data.questions).values()) == [4] * 10
    assert sum(len(question.rubric) for question in data.questions) == 92
    assert all(chat.time for chats in data.conversations.values() for chat in chats)
    assert not any("->->" in turn.text for its in turns.values() for turn in its)
    assert all(
        question.answer and bool(question.evidence) == question.answerable for question in data.questions
    )


@pytest.mark.slow
def test_the_published_conversations_are_judged_item_by_item(tmp_path):
    data = mb.corpora.conversations(shared("beam"))
    expected = {q.id: (1 + 0.5 * (len(q.rubric) - 1)) / len(q.rubric) for q in data.questions}

    def judge(prompt):
        """Give 1 for a rubric's first item and 0.5 for the others, if the question is shown too."""
        asked = [question for question in data.questions if question.text in prompt]
        return "1" if any(question.rubric[0] in prompt for question in asked) else "0.5" if asked else "0"

    with pytest.warns(mb.MemobenchWarning, match="judge"):  # which accepts the wrong answers that test it
        samples = mb.evaluate(
            {"keywords": mb.adapters.SqliteMemory},
            data,
            reader=lambda prompt: "An answer.",
            judge=judge,
            controls=(),
            out=tmp_path,
            progress=False,
        )

    rows = samples[samples["case"] == "evaluate/question"]
    assert dict(zip(rows["item"], rows["correct"], strict=True)) == pytest.approx(expected)
    assert (len(rows), rows["category"].nunique()) == (40, 10)
    assert rows["evidence_recall"].mean() > 0

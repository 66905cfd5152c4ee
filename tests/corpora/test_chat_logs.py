import json
from datetime import datetime

import pandas as pd
import pytest

import memobench as mb
from memobench.corpora.corpus import conversations as searched_together
from memobench.corpora.formats.dates import DateReader

SAID = [{"role": "user", "content": "I moved to Graz."}, {"role": "assistant", "content": "Nice!"}]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def node(role, text, parent):
    message = {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}}
    return {"message": message, "parent": parent}


CHATGPT = {
    "conversation_id": "c",
    "create_time": 1714557600.5,
    "current_node": "3",
    "mapping": {
        "0": {"message": None, "parent": None},
        "1": node("user", "I moved to Graz.", "0"),
        "3": node("assistant", "Nice!", "1"),
        "2": node("assistant", "A reply that was redone", "1"),
    },
}
CLAUDE = {
    "uuid": "c",
    "name": "Moving",
    "chat_messages": [
        {"sender": "human", "text": "I moved to Graz.", "content": []},
        {"sender": "assistant", "text": "", "content": [{"type": "text", "text": "Nice!"}]},
    ],
}
LOGS = {
    "list.json": json.dumps(SAID, indent=2),
    "lines.jsonl": lines([{"role": "system", "content": "Be brief."}, *SAID]),
    "nested.jsonl": lines([{"messages": [*SAID, {"role": "assistant", "tool_calls": []}]}]),
    "parts.json": json.dumps([{**one, "content": [{"text": one["content"]}, {"image": 1}]} for one in SAID]),
    "by-id.json": json.dumps({"ann": SAID}),
    "sharegpt.json": json.dumps(
        [
            {
                "conversations": [
                    {"from": "human", "value": "I moved to Graz."},
                    {"from": "gpt", "value": "Nice!"},
                ]
            }
        ]
    ),
    "chatgpt.json": json.dumps([CHATGPT]),
    "claude.json": json.dumps([CLAUDE]),
    "sheet.csv": "My chats\n\nRole;Content\nUser;I moved to Graz.\n;\nASSISTANT;Nice!\n",
}


@pytest.mark.parametrize("name", LOGS)
def test_each_form_of_log_gives_the_same_turns_and_documents(tmp_path, name):
    (tmp_path / name).write_text(LOGS[name])

    ((chat,),) = mb.corpora.conversations(tmp_path / name).conversations.values()
    documents = mb.corpora.load(tmp_path / name).documents

    assert [{"role": turn.role, "content": turn.text} for turn in chat.turns] == SAID
    assert [one.text for one in documents] == ["user: I moved to Graz.", "assistant: Nice!"]
    assert [one.id for one in documents] == [turn.id for turn in chat.turns]


def test_a_folder_of_logs_is_one_conversation_and_evidence_may_name_a_chat(tmp_path):
    for name in ("monday", "friday"):
        (tmp_path / f"{name}.jsonl").write_text(lines(SAID))
    (tmp_path / "asked.jsonl").write_text(lines([{"question": "Where?", "evidence": ["monday"]}]))

    data = mb.corpora.conversations(tmp_path, questions=tmp_path / "asked.jsonl")
    corpus = mb.corpora.load(tmp_path, queries=tmp_path / "asked.jsonl")

    assert [chat.id for chat in data.conversations["main"]] == ["friday", "monday"]
    assert (data.questions[0].evidence, corpus.queries[0].evidence) == (("monday",), ("monday:1", "monday:2"))


TABLE = pd.DataFrame(
    {
        "user": ["ann", "ann", "bob", "ann"],
        "id": [2, 1, 1, 3],
        "speaker": ["Ann", "Ann", "Bob", "Ann"],
        "text": ["then tea", "first coffee", "cocoa", "next day"],
        "date": ["13/05/2024 11:00", "13/05/2024 09:00", "01/06/2024 09:00", "14/05/2024 08:00"],
    }
)


def test_a_table_of_messages_is_sorted_and_split_at_each_day():
    asked = [{"question": "Drink?", "evidence": "1", "user": "bob"}, {"question": "When?", "evidence": [3]}]
    data = mb.corpora.conversations(TABLE, questions=asked, columns={"user": "conversation"})

    assert [[turn.id for turn in chat.turns] for chat in data.conversations["ann"]] == [["1", "2"], ["3"]]
    assert data.conversations["bob"][0].time == datetime(2024, 6, 1, 9)
    assert [question.conversation for question in data.questions] == ["bob", "ann"]


def test_ids_that_repeat_across_conversations_are_searched_apart():
    asked = [{"question": "Drink?", "relevant": [1], "user": user} for user in ("ann", "bob")]
    corpus = mb.corpora.load(TABLE, queries=asked, columns={"user": "conversation"})

    assert corpus.qrels == {"q1": {"ann/1": 1}, "q2": {"bob/1": 1}}
    assert [document.text for document in searched_together(corpus)["bob"]] == ["cocoa"]


def test_chat_objects_pass_through():
    chats = {"ann": (mb.Chat("c", datetime(2024, 1, 2), (mb.Turn("t", "Ann", "user", "hello"),)),)}
    assert mb.corpora.conversations(chats).conversations == chats


@pytest.mark.parametrize(
    ("source", "questions", "message"),
    [
        ({"ann": SAID, "bob": SAID}, ["Where?"], 'any of 2 conversations; give it a "conversation"'),
        ({"ann": SAID}, [{"question": "Where?", "conversation": "anna"}], 'did you mean "ann"'),
        (
            [*SAID, {"role": "user", "txt": "a"}],
            None,
            'entry 2: no "content" or "messages" among "role", "txt"',
        ),
        ([{"role": "system", "content": "Be brief."}], None, "has no messages with text"),
        ([{**one, "id": 1} for one in SAID], None, 'the id "1" appears twice'),
        (json.loads('{"messages": [' * 20 + "]}" * 20), None, "nested too deeply"),
        (SAID, [{"question": " ", "answer": "Graz"}], "has no text"),
    ],
)
def test_what_is_wrong_is_named(source, questions, message):
    with pytest.raises(mb.MemobenchError, match=message):
        mb.corpora.conversations(source, questions=questions)


@pytest.mark.parametrize(
    "value",
    [
        "2024-05-01T10:00+02:00",
        "May 1, 2024 10:00 PST",
        "202405011000",
        "2024年5月1日 10:00",
        1714557600000000,
        "01.05.2024 10:00",
        "May 1st, 2024 10am",
        1714557600,
        1714557600000,
        pd.Timestamp("2024-05-01 10:00"),
    ],
)
def test_a_clear_date_is_read(value):
    assert DateReader([value]).read(value) == datetime(2024, 5, 1, 10)


@pytest.mark.parametrize(
    "value", ["01/05/2024", "Wed 01/05/2024 10:00", "24-05-01", "May 2024", "yesterday", "10:00", "7"]
)
def test_an_unclear_date_is_a_warning_and_no_guess(value):
    with pytest.warns(mb.MemobenchWarning, match=f'such as "{value}"'):
        data = mb.corpora.conversations([{**SAID[0], "time": value}])
    assert data.conversations["main"][0].time is None


def test_conversations_whose_names_differ_only_in_case_warn():
    with pytest.warns(mb.MemobenchWarning, match='"ann" and "ANN" count as two'):
        mb.corpora.conversations({"ann": SAID, "ANN": SAID})

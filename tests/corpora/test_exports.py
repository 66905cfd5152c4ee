"""Chats as apps and libraries save them: only what a person saw, in order, on its day, and by its user."""

import json
import shutil
from datetime import datetime

import pytest

import memobench as mb

T = 1740823200  # 1 March 2025, 10:00
DAY = 86400
ASKED, ANSWERED = ("user", "Is it wet?"), ("assistant", "Yes.")


def read(source, **settings):
    return mb.corpora.conversations(source, **settings)


def said(data, name="main"):
    return [(turn.role, turn.text) for chat in data.conversations[name] for turn in chat.turns]


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def chatgpt(*messages, **more):
    """Each message is a role, a text, seconds after T, and any further fields."""
    mapping = {"0": {"message": None, "parent": None}}
    for at, (role, text, seconds, *fields) in enumerate(messages, 1):
        content = {"content_type": "text", "parts": [text]}
        time = None if seconds is None else T + seconds
        one = {"author": {"role": role}, "create_time": time, "content": content, **dict(*fields)}
        mapping[str(at)] = {"message": one, "parent": str(at - 1)}
    return {"id": "c", "create_time": T, "mapping": mapping, "current_node": str(len(messages)), **more}


def claude(*messages, **more):
    """Each message is its id, its parent's, a sender, a text, and any further fields."""
    rows = [
        {"uuid": id, "parent_message_uuid": parent, "sender": sender, "text": text}
        | {"created_at": f"2025-03-01T10:0{at}:00Z", **dict(*fields)}
        for at, (id, parent, sender, text, *fields) in enumerate(messages)
    ]
    return {"uuid": "c", "name": "Weather", "chat_messages": rows, **more}


def text_part(text):
    return {"type": "text", "text": text}


LOGS = {
    "chatgpt": [
        chatgpt(
            ("user", "Added by the app", 0, {"metadata": {"is_visually_hidden_from_conversation": True}}),
            (*ASKED, 9.7),
            ("assistant", "Asks about rain", 1, {"recipient": "bio"}),
            ("assistant", "", 2, {"content": {"content_type": "code", "text": "search()"}}),
            ("assistant", "Let me think", 2, {"channel": "analysis"}),
            ("tool", "Rain", 3),
            ("assistant", "Yes \ue200cite\ue202turn0search1\ue201.【3†source】", 4),
        )
    ],
    "claude": [
        claude(
            ("1", None, "human", "Is it dry?"),
            ("2", "1", "assistant", "No."),
            ("3", None, "human", "Is it wet?"),
            ("4", "3", "assistant", "Hm. Yes.", {"content": [{"type": "thinking"}, text_part("Yes.")]}),
        )
    ],
    "claude, back on an older branch": [
        claude(
            ("1", None, "human", "Is it wet?"),
            ("2", "1", "assistant", "<antThinking>Easy.</antThinking>\n\nYes."),
            ("3", "1", "assistant", "Perhaps."),
            current_leaf_message_uuid="2",
        )
    ],
    "claude, without links": [
        claude(
            ("2", None, "assistant", "Yes.", {"created_at": "2024-10-17T03:28:55.541307Z"}),
            ("1", None, "human", "Is it wet?", {"created_at": "2024-10-17T03:28:55.541307Z"}),
        )
    ],
    "a call first": [
        {"type": "function_call", "name": "date"},
        message(*ASKED),
        {"role": "assistant", "function_call": {"name": "weather"}},
        message(*ANSWERED),
    ],
    "sharegpt": [
        {
            "conversations": [
                {"from": who, "value": text}
                for who, text in [
                    *[("human", ASKED[1]), ("function_call", "f"), ("observation", "1")],
                    *[("gpt", "<tool_call>f</tool_call>"), ("chatgpt", "<think>a < b</think>\nYes.")],
                ]
            ]
        }
    ],
    "anthropic": [
        message("user", [text_part(ASKED[1])]),
        message("assistant", [{"type": "tool_use", "input": {}}]),
        message("user", [{"type": "tool_result", "content": [text_part("Rain")]}]),
        message("assistant", json.dumps([{"type": "thinking", "thinking": "Hm."}, text_part("Yes.")])),
    ],
    "openai responses": [
        message("developer", "Be brief.", name="policy"),
        message("user", [{"type": "input_text", "text": ASKED[1]}], type="message"),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "function_call", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "output": "Rain"},
        message("assistant", [{"type": "output_text", "text": "Hm.</think>Yes."}], type="message"),
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": ASKED[1]}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Yes."}]},
    ],
    **{
        f"langchain, {form}": [
            wrap(kind, name, text)
            for kind, name, text in [
                ("system", "SystemMessage", "Be brief."),
                ("human", "HumanMessage", ASKED[1]),
                ("tool", "ToolMessage", "Rain"),
                ("ai", "AIMessage", "Yes."),
            ]
        ]
        for form, wrap in {
            "plain": lambda kind, name, text: {"id": name, "type": kind, "content": text},
            "as dicts": lambda kind, name, text: {"type": kind, "data": {"content": text}},
            "dumped": lambda kind, name, text: (
                {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": {"content": text}}
            ),
        }.items()
    },
    "a reply stamped just before its question": [message(*ASKED, time=T + 0.7), message(*ANSWERED, time=T)],
    "newest first": [message(*ANSWERED, time=T + 9), message(*ASKED, time=T)],
}


@pytest.mark.parametrize("name", LOGS)
def test_a_turn_is_what_a_person_saw_said(name, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(LOGS[name]))
    assert said(read(tmp_path / "log.json")) == [ASKED, ANSWERED]


def test_pasted_text_names_and_tags_that_are_spoken_of_stay():
    pasted = {"attachments": [{"file_name": "", "extracted_content": "<think>My draft</think>"}]}
    reply = 'Write `<think>a</think>` in \ue200entity\ue202["city","Graz","in Austria"]\ue201.'
    data = read([claude(("1", None, "human", "Fix this", pasted), ("2", "1", "assistant", reply))])
    assert [text for _, text in said(data)] == [
        "Fix this\n\n<think>My draft</think>",
        "Write `<think>a</think>` in Graz.",
    ]


def test_a_link_that_is_missing_loses_no_messages():
    broken = claude(("1", None, "human", "a"), ("2", "1", "assistant", "b"), ("4", "3", "human", "c"))
    assert len(said(read([broken]))) == 3
    assert said(read([chatgpt((*ASKED, 0), (*ANSWERED, 1), current_node="gone")])) == [ASKED, ANSWERED]


def test_a_job_or_a_kind_of_memory_is_not_a_hidden_role():
    team = [message("developer", "I use vim.", name="Ann"), message("manager", "Good.", name="Bob")]
    kinds = [{"type": "observation", "text": "It rains."}, {"type": "fact", "text": "Ann has a dog."}]
    assert (len(said(read(team))), len(said(read(kinds)))) == (2, 2)
    memories = [{"id": kind, "type": kind, "text": "Likes tea"} for kind in ("user", "system")]
    assert [chat.id for chat in read(memories).conversations["main"]] == ["user", "system"]
    with pytest.warns(mb.MemobenchWarning, match='"retriever" counts as a person'):
        read([message(*ASKED), message("retriever", "Rain")])


def test_a_chat_that_was_taken_up_again_keeps_each_day_and_its_name():
    resumed = chatgpt(("user", "a", 0), ("user", "b", 90 * DAY), ("assistant", "c", None))
    between = chatgpt(("user", "d", 30 * DAY), id="other")
    asked = [{"question": "What?", "evidence": "c"}]

    data = read([resumed, between], questions=asked)

    chats = [(chat.id, chat.time.month, len(chat.turns)) for chat in data.conversations["main"]]
    assert chats == [("c", 3, 1), ("other", 3, 1), ("c@2025-05-30", 5, 2)]
    assert data.questions[0].evidence == ("c", "c@2025-05-30")
    assert len(mb.corpora.load([resumed, between], queries=asked).queries[0].evidence) == 3


def test_days_follow_the_writers_clock_and_the_order_follows_the_instant():
    times = ["2025-03-01T19:00-08:00", "2025-03-02T09:00+09:00"]
    data = read([message("user", time, time=time) for time in times])
    assert [chat.time for chat in data.conversations["main"]] == [
        datetime(2025, 3, 2, 9),
        datetime(2025, 3, 1, 19),
    ]


def test_a_date_and_a_time_in_two_columns_are_joined():
    (chat,) = read([message(*ASKED, Date="13/05/2024", Time="9:30 PM")]).conversations["main"]
    assert chat.time == datetime(2024, 5, 13, 21, 30)


def of_user(user):
    return [message("user", f"I am {user}."), message("assistant", f"Hello {user}.")]


@pytest.mark.parametrize(
    "chats_of",
    [
        lambda user: [{"conversation_id": "first", "user_id": user, "messages": of_user(user)}],
        lambda user: [{"metadata": {"user_id": user}, "messages": of_user(user)}],
        lambda user: [{"uuid": user, "account": {"uuid": user}, "chat_messages": of_user(user)}],
        lambda user: [one | {"session_id": 1, "User ID": user} for one in of_user(user)],
        lambda user: [one | {"user_id": id} for one, id in zip(of_user(user), [user, "bot"], strict=True)],
        lambda user: [
            {"id": at, "text": one["content"], "user_id": user} for at, one in enumerate(of_user(user))
        ],
    ],
)
def test_two_users_never_share_a_conversation(chats_of):
    data = read([*chats_of("ann"), *chats_of("bob")], questions=[{"question": "Who?", "user_id": "bob"}])

    assert [text for _, text in said(data, "ann")] == ["I am ann.", "Hello ann."]
    assert [text for _, text in said(data, "bob")] == ["I am bob.", "Hello bob."]
    assert data.questions[0].conversation == "bob"
    assert list(read(chats_of("ann")).conversations) in (["main"], ["first"])


@pytest.mark.parametrize("nested", [False, True])
def test_a_chat_of_no_known_user_goes_to_none_of_them(nested):
    rows = [
        {"user_id": user, **given}
        for user in ("ann", "bob", None)
        for given in ([{"messages": of_user(user)}] if nested else of_user(user))
    ]
    data = read(rows)
    assert [said(data, name)[-1][1] for name in data.conversations] == [
        "Hello ann.",
        "Hello bob.",
        "Hello None.",
    ]


def test_people_who_talk_with_each_other_share_one():
    rows = [{"chat": 1, "user_id": name, "speaker": name, "text": "Hello"} for name in ("ann", "bob", "ann")]
    with_roles = [row | {"role": "user"} for row in rows]

    assert list(read(rows).conversations) == ["main"]
    with pytest.warns(mb.MemobenchWarning, match='take turns in the chat "1"'):
        read(with_roles)
    assert list(read(with_roles, columns={"user_id": "speaker"}).conversations) == ["main"]


def test_two_peoples_exports_of_chatgpt_stay_apart(tmp_path):
    for user in ("ann", "bob"):
        (tmp_path / user).mkdir()
        (tmp_path / user / "user.json").write_text(json.dumps({"id": user}))
        (tmp_path / user / "conversations.json").write_text(json.dumps([chatgpt(("user", user, 0))]))
    (tmp_path / "todo.md").write_text("Buy milk")
    with pytest.warns(mb.MemobenchWarning) as caught:
        data = read(tmp_path)

    assert [said(data, name)[0][1] for name in ("ann", "bob", "notes")] == ["ann", "bob", "Buy milk"]
    assert 'whose the notes are ("todo.md")' in str(caught[-1].message)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_mixed_folder_gives_all_that_can_be_read_and_names_the_rest(tmp_path, zipped):
    files = {
        "conversations.json": json.dumps([chatgpt((*ASKED, 0))]),
        "cut.jsonl": json.dumps(message("user", "Half of a file")) + '\n{"role": "us',
        "more.csv": "role,content\nassistant,Yes.\n",
        "settings.csv": "name,value\ntheme,dark\n",
        "upload.txt": "Milk and eggs. " * 150,
        "scan.pdf": "%PDF",
    }
    (source := tmp_path / "export").mkdir()
    for name, text in files.items():
        (source / name).write_text(text)
    source = shutil.make_archive(source, "zip", source) if zipped else source

    with pytest.warns(mb.MemobenchWarning) as caught:
        data, corpus = read(source), mb.corpora.load(source, queries=[{"text": "?", "relevant": "upload"}])

    assert [chat.id for chat in data.conversations["main"]] == ["upload.txt", "c", "more"]
    assert (len(corpus.documents), corpus.queries[0].evidence) == (3, ("upload.txt",))
    assert 'left out "cut.jsonl", which cannot be read' in str(caught[0].message)
    assert 'left out "scan.pdf", "settings.csv"' in str(caught[1].message)

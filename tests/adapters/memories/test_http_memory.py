"""HttpMemory, against a server of our own that keeps the leaderboard's contract."""

import json
import pickle
import threading
import time
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import memobench as mb
from memobench.adapters import HttpMemory
from memobench.adapters.memories.http_memory import ServerError
from memobench.errors import StartError, WrongAnswerError
from tests.adapters.loopback import refusing_port

KEY = "open-sesame"
MAY = datetime(2023, 5, 8, 13, 56)
KAYAK = mb.Question("What colour is the kayak?")


class Leaderboard(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(204 if self.path.endswith("/health") else 404, None)

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({"path": self.path, "headers": dict(self.headers), **body})
        if server.script:
            return self.answer(*server.script.pop(0))
        writes = server.users.setdefault(body["user_id"], {})
        if self.path.endswith("/add"):
            writes.setdefault(body["request_id"], body["messages"])
            ids = {name: body[name] for name in ("request_id", "user_id", "session_id")}
            return self.answer(200, {"success": True, **ids})
        texts = [message["content"] for messages in writes.values() for message in messages]
        texts.sort(key=lambda text: -len(set(text.lower().split()) & set(body["query"].lower().split())))
        return self.answer(200, {"data": [{"id": "m", "content": text} for text in texts[: body["top_k"]]]})

    def answer(self, status, body, headers=()):
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in [("Content-Length", len(data)), *dict(headers).items()]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """The server gives the answers in `script` first."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Leaderboard) as made:
        made.requests, made.script, made.users = [], [], {}
        made.url = f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    return slept


def chat(*texts, time=MAY):
    return mb.Chat("c", time, [mb.Turn(f"t{place}", "Ann", "user", text) for place, text in enumerate(texts)])


def test_a_chat_goes_with_its_date_and_speaker_and_comes_back(server):
    with HttpMemory(server.url) as memory:
        memory.remember(chat("Hello", " ", "The kayak is orange"))
        assert memory.retrieve(KAYAK, 1) == [mb.Memory("[Monday 8 May 2023, 13:56] Ann: The kayak is orange")]
    assert server.requests[0]["session_id"] == "c"
    assert [(each["role"], each["timestamp"]) for each in server.requests[0]["messages"]] == [
        ("user", 1683554160000)
    ] * 2


def test_a_time_with_a_zone_is_that_instant_and_no_time_is_not_sent(server):
    with HttpMemory(server.url) as memory:
        memory.remember(chat("Hi", time=MAY.replace(tzinfo=timezone(timedelta(hours=2)))))
        memory.remember(chat("Hi", time=None))
        memory.remember(chat(" "))
    stamps = [request["messages"][0].get("timestamp", "absent") for request in server.requests]
    assert stamps == [1683554160000 - 7_200_000, "absent"]


@pytest.mark.parametrize("texts", [["Hi"] * 45, ["word " * 900] * 5, ["a " * 5000]])
def test_a_long_chat_goes_whole_in_writes_that_each_have_an_id(server, texts):
    with HttpMemory(server.url) as memory:
        memory.remember(chat(*texts))
    writes = [[each["content"] for each in request["messages"]] for request in server.requests]
    assert len({request["request_id"] for request in server.requests}) == len(writes) == 3
    assert all(len(write) <= 20 and len(" ".join(write).split()) <= 2000 for write in writes)
    assert "".join(text.partition("Ann: ")[2] for write in writes for text in write) == "".join(texts)


def test_builds_and_users_are_kept_apart(server):
    with HttpMemory(server.url) as memory:
        memory.remember(chat("Mine"))
        memory.for_user("bo").remember(chat("His"))
        others = [
            memory.for_user("bo"),
            memory.for_user("Bo"),
            memory.fresh(),
            pickle.loads(pickle.dumps(memory)),
        ]
        found = [[each.text.split()[-1] for each in one.retrieve(KAYAK, 5)] for one in [memory, *others]]
        assert found == [["Mine"], ["His"], [], [], []]
        memory.clear()
        assert memory.retrieve(KAYAK, 5) == []


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ("bearer", "Authorization", f"Bearer {KEY}"),
        ("token", "Authorization", f"Token {KEY}"),
        ("x-api-key", "X-Api-Key", KEY),
    ],
)
def test_the_key_and_the_paths_are_as_given(server, auth, header, value):
    with HttpMemory(f"{server.url}/v1/", f"{KEY}\n", auth=auth, search_path="memory/search") as memory:
        memory.retrieve(KAYAK, 5)
        assert KEY not in f"{memory!r} {memory.settings()}"
    assert (server.requests[0]["path"], server.requests[0]["headers"][header]) == ("/v1/memory/search", value)


def test_a_write_is_sent_again_under_the_same_id_after_the_advised_wait(server, waits):
    server.script = [
        (503, {}),
        (409, {}),
        (429, {}, {"Retry-After": "7"}),
        (429, {}, {"Retry-After": "900"}),
        (429, {}),
    ]
    with HttpMemory(server.url) as memory:
        memory.remember(chat("Hi"))
    assert waits == [0.25, 0.5, 7, 60, 60]
    assert [request["request_id"] for request in server.requests] == [server.requests[0]["request_id"]] * 6


def test_retries_end(server, waits):
    server.script = [(500, {})] * 40
    with HttpMemory(server.url) as memory, pytest.raises(ServerError, match="answered 500"):
        memory.remember(chat("Hi"))
    assert len(server.requests) == 32


@pytest.mark.parametrize("status", [202, 307, 400, 401, 404, 409, 422, 524])
def test_a_lasting_error_fails_at_once_without_the_key(server, status):
    server.script = [(status, {"detail": [f"not {KEY}"]}, {"Location": f"{server.url}/search"})]
    with (
        HttpMemory(server.url, KEY) as memory,
        pytest.raises(ServerError, match=f"answered {status}") as raised,
    ):
        memory.retrieve(KAYAK, 5)
    assert (len(server.requests), KEY in str(raised.value)) == (1, False)


@pytest.mark.parametrize(
    "body", [b"<html>", [], {}, {"data": [{"id": 1, "content": "x"}]}, {"success": True}]
)
def test_an_answer_of_the_wrong_shape_fails(server, body):
    server.script = [(200, body)] * 2
    with HttpMemory(server.url) as memory:
        for call in (lambda: memory.remember(chat("Hi")), lambda: memory.retrieve(KAYAK, 5)):
            with pytest.raises(WrongAnswerError, match="must answer with"):
                call()


def test_a_reworded_memory_gets_its_chats_date_and_never_that_of_the_write(server):
    items = [
        ("Orange", "2023-05-08T13:56:00Z"),
        ("Red", "2031-01-01T00:00:00Z"),
        ("Blue in 2023", "2023-05-08"),
        ("Tan", None),
    ]
    with HttpMemory(server.url) as memory:
        memory.remember(chat("Hi"))
        server.script = [
            (200, {"data": [{"id": "m", "content": text, "created_at": at} for text, at in items]})
        ]
        texts = [each.text for each in memory.retrieve(KAYAK, 5)]
    assert texts == ["[Monday 8 May 2023, 13:56] Orange", "Red", "Blue in 2023", "Tan"]


def test_a_server_that_is_down_did_not_start():
    with refusing_port() as port, pytest.raises(StartError, match="that the server is up") as raised:
        HttpMemory(f"http://ann:{KEY}@127.0.0.1:{port}/?key={KEY}").clear()
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "settings", [{"url": "localhost:8000"}, {"url": None}, {"auth": "basic"}, {"api_key": "clé"}]
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(mb.MemobenchError, match=next(iter(settings))):
        HttpMemory(**{"url": "http://127.0.0.1:8000"} | settings)


def test_it_is_evaluated_at_a_cost_that_is_unknown(server, tmp_path):
    chats = mb.corpora.sample_conversations().select(conversations=2)
    samples = mb.evaluate(
        {"http": HttpMemory(server.url, KEY)}, chats, controls=[], out=tmp_path, progress=False
    )
    assert samples["ok"].all()
    assert samples["answer_recall"].mean() > 0.5
    assert "cost_usd" not in samples or samples["cost_usd"].isna().all()
    assert len(server.users) == 2

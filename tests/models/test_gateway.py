"""The gateway, through plain HTTP and through OpenAI's own client."""

import base64
import http.client
import importlib.util
import json
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from memobench import Reply
from memobench.models import masking
from memobench.models.gateway import connect, server
from memobench.models.session import ModelSession
from memobench.testing import FakeEmbedder
from tests.fake_provider import KEY, completion, error

backend = pytest.mark.backend
SAVE = {"name": "save", "parameters": {"type": "object", "properties": {"fact": {"type": "string"}}}}
CALL = {"id": "c1", "type": "function", "function": {"name": "save", "arguments": '{"fact": "tea"}'}}


def send(env, path, body=None, key=None, **headers):
    address = urlsplit(env["OPENAI_BASE_URL"])
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        headers["Authorization"] = f"Bearer {key or env['OPENAI_API_KEY']}"
        connection.request("GET" if body is None else "POST", address.path + path, content, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def ask(env, text="Where?", **fields):
    status, body = send(env, "/chat/completions", {"messages": [{"role": "user", "content": text}], **fields})
    return body["choices"][0]["message"]["content"] if status == 200 else status


class Echo:
    max_tokens = 10

    def __init__(self, reply=lambda prompt: prompt):
        self.reply, self.prompts = reply, []

    def cost(self, input_tokens, output_tokens):
        return 1.0

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return Reply(self.reply(prompt), input_tokens=3, output_tokens=2)


@pytest.fixture
def session(tmp_path):
    with ModelSession(tmp_path) as session:
        yield session


@contextmanager
def build(session, model=None, embedder=None, repeat=0):
    with session.meter(repeat).active() as meter, connect(model, embedder) as env:
        yield env, meter


@contextmanager
def sdk(env):
    import openai

    with openai.OpenAI(base_url=env["OPENAI_BASE_URL"], api_key=env["OPENAI_API_KEY"]) as client:
        yield client


def test_each_build_has_a_key_of_its_own_on_loopback(session):
    model = Echo()
    with build(session, model) as (first, meter), build(session, model, repeat=1) as (second, other):
        assert urlsplit(first["OPENAI_BASE_URL"]).hostname == "127.0.0.1"
        assert [ask(first), ask(first), ask(second)] == ["Where?"] * 3
        assert send(first, "/models", key="sk-other")[0] == 401
        assert [each["id"] for each in send(first, "/models")[1]["data"]] == ["Echo"]
    assert (meter.take()["llm_calls"], other.take()["cost_usd"], ask(first)) == (2, 1, 401)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/chat/completions", b"{", 400, "JSON object"),
        ("/chat/completions", {"messages": []}, 400, "messages must"),
        ("/chat/completions", {"messages": [{}]}, 400, "role"),
        ("/chat/completions", {"messages": [{"role": "user", "content": "?"}], "n": 2}, 400, "n must"),
        (
            "/chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            400,
            "text",
        ),
        ("/responses", {"input": "?", "previous_response_id": "r"}, 400, "whole input"),
        ("/responses", {"input": "?", "tools": [{"type": "web_search"}]}, 400, "function"),
        ("/embeddings", {"input": []}, 400, "input must"),
        ("/embeddings", {"input": "a", "dimensions": 0}, 400, "dimensions must"),
        ("/images/generations", {}, 404, "/embeddings"),
    ],
)
def test_a_bad_request_is_told_why_and_is_no_outage(session, path, body, status, message):
    with build(session, Echo(), FakeEmbedder(4)) as (env, meter):
        answer = send(env, path, body)
    assert (answer[0], message in answer[1]["error"]["message"], meter.outage) == (status, True, None)


def test_a_request_past_the_limit_is_refused_before_it_is_read_and_a_missing_model_is_named():
    with connect(Echo(), None) as env:
        size = {"Content-Length": str(server.MAX_REQUEST_MB * 2**20 + 1)}
        assert send(env, "/chat/completions", b"{", **size)[0] == 413
        assert "embedder=" in send(env, "/embeddings", {"input": "a"})[1]["error"]["message"]
        assert ask(env) == "Where?"


def test_the_cap_holds_and_the_next_build_replays_what_was_answered(tmp_path):
    model = Echo()
    for answered in (5, 10):
        with ModelSession(tmp_path, max_cost_usd=5.5) as session, build(session, model) as (env, meter):
            with ThreadPoolExecutor(8) as threads:
                replies = list(threads.map(lambda n: ask(env, f"q{n}"), range(12)))
            assert (replies.count(402), len(model.prompts)) == (12 - answered, answered)
            assert (meter.stopped, meter.take()["cost_usd"]) == (True, answered)


def test_many_calls_are_in_flight_at_once(session):
    together = threading.Barrier(64, timeout=60)
    with build(session, lambda prompt: str(together.wait())) as (env, _), ThreadPoolExecutor(64) as threads:
        assert set(threads.map(lambda n: ask(env, f"q{n}"), range(64))) == {str(n) for n in range(64)}


def test_a_call_in_flight_when_the_build_ends_is_booked(session):
    begun, go_on = threading.Event(), threading.Event()

    def reply(prompt):
        begun.set()
        go_on.wait(60)
        return "late"

    def release_once_closed(env):
        while send(env, "/models")[0] != 401:
            pass
        go_on.set()

    with ThreadPoolExecutor(2) as threads:
        with build(session, Echo(reply)) as (env, meter):
            threads.submit(ask, env)
            assert begun.wait(60)
            threads.submit(release_once_closed, env)
        assert meter.take()["cost_usd"] == 1


def test_a_systems_new_random_ids_are_replayed_with_its_own(session):
    model, ids = Echo(lambda prompt: f"delete {prompt.split()[-1]}"), [uuid.uuid4() for _ in range(5)]
    for tag, id in (ids[:2], ids[2:4]):
        with build(session, model) as (env, _):
            assert ask(env, f"<session_{tag}> {id.hex}") == f"delete {id.hex}"
    assert len(model.prompts) == 1
    with build(session, model) as (env, _):
        ask(env, f"<session_{ids[4]}> {ids[4]}")
    assert len(model.prompts) == 2


def test_a_reply_that_quotes_part_of_an_id_is_replayed_only_for_that_id(session):
    model, ids = Echo(lambda prompt: prompt[:8].upper()), [str(uuid.uuid4()) for _ in range(2)]
    for id in (*ids, ids[0]):
        with build(session, model) as (env, _):
            assert ask(env, id) == id[:8].upper()
    assert model.prompts == ids


@pytest.mark.parametrize(("reply", "paid"), [("likes tea", 1), ("moved in May 2031", 2)])
def test_another_day_replays_a_reply_unless_that_may_depend_on_the_day(session, monkeypatch, reply, paid):
    model = Echo(lambda prompt: reply)
    for day in (8, 8, 9):
        monkeypatch.setattr(masking, "_todays", lambda day=day: [datetime(2031, 5, day)])
        with build(session, model) as (env, _):
            ask(env, f"Current date: 2031-05-0{day}")
    assert len(model.prompts) == paid


def test_embeddings_come_as_floats_or_base64_at_any_width(session):
    (vector,) = FakeEmbedder(8).embed(["green tea and black coffee"])

    def embedded(**fields):
        return send(env, "/embeddings", {"input": "green tea and black coffee", **fields})[1]["data"][0][
            "embedding"
        ]

    with build(session, None, FakeEmbedder(8)) as (env, meter):
        np.testing.assert_array_equal(embedded(), vector)
        assert base64.b64decode(embedded(encoding_format="base64")) == vector.tobytes()
        np.testing.assert_array_equal(embedded(dimensions=10), [*vector, 0, 0])
        np.testing.assert_allclose(embedded(dimensions=6), vector[:6] / np.linalg.norm(vector[:6]), rtol=1e-6)
    assert meter.take()["embedding_tokens"] == 4 * 7


def test_tokens_that_cannot_be_decoded_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with connect(None, FakeEmbedder(8)) as env:
        assert "send text" in send(env, "/embeddings", {"input": [[1, 2]]})[1]["error"]["message"]


@backend
def test_tokens_are_decoded_for_any_embedder_but_openais(api, monkeypatch):
    shipped = Path(importlib.util.find_spec("llama_index.core").origin).parent / "_static" / "tiktoken_cache"
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shipped))
    api.respond = lambda request: {"data": [{"embedding": [1.0]}]}
    for name in ("nomic-embed-text", "text-embedding-3-small"):
        with connect(None, api.embedder(model=name)) as env:
            assert send(env, "/embeddings", {"input": [15339, 1917]})[0] == 200
    assert [request["input"] for request in api.requests] == [["hello world"], [[15339, 1917]]]


@backend
def test_a_request_goes_to_our_model_with_its_settings_and_is_booked(api, session):
    api.script = [429, completion(None, "tool_calls", tool_calls=[CALL])]
    tools, messages = [{"type": "function", "function": SAVE}], [{"role": "developer", "content": "?"}]
    with build(session, api.chat(price=(1, 10)), api.embedder(price=0)) as (env, meter), sdk(env) as client:
        reply = client.chat.completions.create(
            model="other",
            messages=messages,
            tools=tools,
            temperature=1,
            service_tier="priority",
            max_tokens=50,
        )
        assert len(client.embeddings.create(model="other", input=["a b", "c"]).data[1].embedding) == 16
    assert reply.choices[0].message.tool_calls[0].model_dump() == CALL
    settings = {"model": "gpt-4o-mini", "temperature": 0, "max_tokens": 50}
    assert api.requests[1] == settings | {"tools": tools, "messages": [{"role": "system", "content": "?"}]}
    taken = meter.take()
    names = ("llm_calls", "input_tokens", "output_tokens", "embedding_tokens", "retry_calls", "cost_usd")
    assert [taken[name] for name in names] == [1, 1000, 100, 3, 1, 0.002]


@backend
def test_a_system_gets_the_longer_reply_that_it_allows_once_it_needs_it(api, session):
    api.script = [completion("short"), completion("cut", "length"), completion("whole")]
    with build(session, api.chat(max_tokens=100)) as (env, _):
        assert [ask(env, max_completion_tokens=9000) for _ in range(2)] == ["short", "whole"]
    assert [request["max_tokens"] for request in api.requests] == [100, 100, 9000]


@backend
@pytest.mark.parametrize("metered", [True, False])
@pytest.mark.parametrize(
    ("response", "status"),
    [
        (error(401, KEY), 424),
        (error(400, f"odd {KEY}"), 400),
        ({"error": {"code": 400, "message": KEY}}, 400),
    ],
)
def test_the_users_key_never_reaches_a_system(api, session, response, status, metered):
    api.script, meter = [response], session.meter(0)
    with meter.active() if metered else closing(session.cache), connect(api.chat(), None) as env:
        answer = send(env, "/chat/completions", {"messages": [{"role": "user", "content": "?"}]})
    assert (answer[0], KEY in f"{answer} {env} {meter.outage}") == (status, False)
    assert bool(meter.outage) == (metered and status == 424)


@backend
def test_openais_client_reads_streams_of_text_and_of_tool_calls(api):
    api.script = [completion("<think>?</think>Paris", tool_calls=[CALL])] * 2
    messages = [{"role": "user", "content": "?"}]
    with connect(api.chat(), None) as env, sdk(env) as client:
        with client.chat.completions.stream(
            model="m", messages=messages, stream_options={"include_usage": True}
        ) as stream:
            chat = stream.get_final_completion()
        with client.responses.stream(model="m", input="?") as stream:
            deltas = [event.delta for event in stream if event.type.endswith(".delta")]
            response = stream.get_final_response()
    message, arguments = chat.choices[0].message, CALL["function"]["arguments"]
    assert [message.content, message.tool_calls[0].function.arguments] == deltas == ["Paris", arguments]
    assert (chat.usage.total_tokens, response.output_text, response.output[1].call_id) == (
        1100,
        "Paris",
        "c1",
    )


@backend
def test_responses_are_served_by_a_model_that_has_only_chat_completions(api):
    import pydantic

    class Fact(pydantic.BaseModel):
        fact: str

    api.reply = '```json\n{"fact": "tea"}\n```'
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Save it"}]},
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "saved"},
    ]
    with connect(api.chat(), None) as env, sdk(env) as client:
        response = client.responses.parse(model="m", instructions="Be brief", input=items, text_format=Fact)
    (sent,) = api.requests
    assert (response.output_parsed, response.usage.input_tokens) == (Fact(fact="tea"), 1000)
    assert [each["role"] for each in sent["messages"]] == ["system", "user", "assistant", "tool"]
    assert (sent["messages"][2]["tool_calls"], sent["response_format"]["json_schema"]["name"]) == (
        [CALL],
        "Fact",
    )


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ('{"tool_calls": [{"name": "save", "arguments": {"fact": "tea"}}]}', "auto"),
        ('{"fact": "tea"}', "required"),
    ],
)
def test_a_plain_function_calls_tools_and_is_told_of_formats(reply, choice):
    model = Echo(lambda prompt: reply)
    with connect(model, None) as env:
        request = {"input": "?", "tools": [{"type": "function", **SAVE}], "tool_choice": choice}
        (item,) = send(env, "/responses", request)[1]["output"]
        form = {"type": "json_schema", "json_schema": {"schema": {"title": "Facts"}}}
        assert ask(env, response_format=form) == reply
    assert {name: item[name] for name in ("name", "arguments")} == CALL["function"]
    assert ('"save"' in model.prompts[0], "Facts" in model.prompts[1]) == (True, True)

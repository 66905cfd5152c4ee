"""The memory systems, each against its real library."""

import functools
import json
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from memobench import MemobenchError, MemobenchWarning
from memobench.adapters import LangChainMemory, LangGraphMemory, LlamaIndexMemory, Mem0Memory, OpenAIChat
from memobench.models.session import ModelSession
from memobench.protocols import Chat, Memory, Question, Reply, Turn
from memobench.testing import FakeEmbedder
from tests.adapters.conforming import faults
from tests.fake_provider import KEY

backend = pytest.mark.backend
SYSTEMS = [Mem0Memory, LangGraphMemory, LangChainMemory, LlamaIndexMemory]
every_system = pytest.mark.parametrize("system", SYSTEMS)
TEA = Question("Who drinks tea?")
FACTS = json.dumps({"memory": [{"id": "0", "text": "Ann drinks tea"}]})


def chat(*texts, id="c"):
    turns = [Turn(f"{id}{place}", "Ann", "user", text) for place, text in enumerate(texts)]
    return Chat(id, datetime(2023, 5, 8, 13, 56), turns)


class RateLimitError(Exception):
    status_code = 429
    headers = {"Retry-After": "0"}  # noqa: RUF012


class AsyncEmbedder:
    """Keeps what it is asked, and raises the errors in `failures` first."""

    def __init__(self):
        self.documents, self.queries, self.failures = [], [], []

    async def embed(self, texts):
        return self._embed(texts, self.documents)

    async def embed_queries(self, texts):
        return self._embed(texts, self.queries)

    def _embed(self, texts, seen):
        if self.failures:
            raise self.failures.pop()
        seen += texts
        return FakeEmbedder(32).embed(texts)


@every_system
def test_what_is_no_embedder_is_refused(system):
    with pytest.raises(MemobenchError, match="takes an embedder"):
        system("all-MiniLM-L6-v2")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda embedder: Mem0Memory(embedder, "gpt-4o-mini"), "model is a function"),
        (lambda embedder: Mem0Memory(embedder, threshold=2), "threshold is from 0 to 1"),
        (lambda embedder: LangChainMemory(embedder, store=object()), "pass a function that makes one"),
    ],
)
def test_bad_settings_are_refused_at_once(build, message):
    with pytest.raises(MemobenchError, match=message):
        build(FakeEmbedder())


def test_settings_tell_models_apart_and_hold_no_address_or_key():
    def first(prompt, style=None):
        return "one"

    models = [
        first,
        lambda prompt: "two",
        functools.partial(first, style=object()),
        OpenAIChat("gpt-4o-mini", api_key=KEY),
        OpenAIChat("gpt-4o", api_key=KEY),
    ]
    described = {json.dumps(Mem0Memory(AsyncEmbedder(), model).settings()) for model in models}
    assert len(described) == len(models)
    assert not [each for each in described if "0x" in each or KEY in each]


def test_an_unused_system_says_whether_its_cost_can_be_known():
    priced = Mem0Memory(FakeEmbedder(), OpenAIChat("m", price=(1, 1)))
    assert (priced.usage()["cost_usd"], Mem0Memory(FakeEmbedder(), str.upper).usage()["cost_usd"]) == (
        0,
        None,
    )


@backend
@every_system
def test_it_conforms(system):
    assert faults(system(FakeEmbedder(256)), in_process=True) == {}


@backend
@every_system
def test_it_embeds_the_dated_turns_alone_and_queries_as_queries(system):
    embedder = AsyncEmbedder()
    with system(embedder) as memory:
        memory.clear()
        embedder.documents.clear(), embedder.queries.clear()
        memory.remember(chat("I drink tea", "Bye", "Bye"))
        found = memory.retrieve(Question("Monday May Ann I drink tea"), 5)
    texts = ["[Monday 8 May 2023, 13:56] Ann: I drink tea", "[Monday 8 May 2023, 13:56] Ann: Bye"]
    assert (embedder.documents, embedder.queries) == (texts, ["Monday May Ann I drink tea"])
    assert found == [Memory(texts[0], ("c0",)), Memory(texts[1], ("c1", "c2"))]


@backend
@every_system
def test_top_k_is_not_the_librarys_default(system):
    with system(FakeEmbedder(256)) as memory:
        memory.remember(chat(*(f"Who drinks tea {number}" for number in range(40))))
        assert len(memory.retrieve(TEA, 30)) == 30


@backend
@every_system
def test_the_embedders_retries_are_tallied(system, tmp_path):
    embedder = AsyncEmbedder()
    with system(embedder) as memory, ModelSession(tmp_path) as session:
        memory.clear()
        for call in (lambda: memory.remember(chat("I drink tea")), lambda: memory.retrieve(TEA, 5)):
            embedder.failures.append(RateLimitError())
            with session.meter("another build").active(), session.meter(0).active() as meter:
                call()
            taken = meter.take()
            assert (taken["retry_calls"], taken["adjust_ms"] < 0, taken["embedding_tokens"] > 0) == (
                1,
                True,
                True,
            )
        assert len(memory.retrieve(TEA, 5)) == 1


@backend
@every_system
def test_fresh_and_pickled_copies_are_empty_and_work_side_by_side(system):
    def sources(copy, id):
        with copy:
            copy.remember(chat("Who drinks tea", id=id))
            assert copy.settings() == settings
            return [each.sources for each in copy.retrieve(TEA, 5)]

    with system(FakeEmbedder(64)) as used, ThreadPoolExecutor(3) as threads:
        settings = used.settings()
        used.remember(chat("I drink tea"))
        copies = [used.fresh(), used.fresh(), pickle.loads(pickle.dumps(used))]
        assert list(threads.map(sources, copies, "xyz")) == [[("x0",)], [("y0",)], [("z0",)]]


@backend
def test_no_library_reaches_the_network_or_writes_to_the_home_folder(tmp_path):
    program = """if True:
        import os, sys
        def refuse(event, arguments):
            if event in ("socket.connect", "socket.getaddrinfo"):
                print(event, arguments, flush=True)
                os._exit(3)
        sys.addaudithook(refuse)
        import memobench as mb
        from memobench.protocols import Chat, Question, Turn
        for name in sys.argv[1:]:
            with getattr(mb.adapters, name)(mb.testing.FakeEmbedder(8)) as memory:
                memory.remember(Chat("c", None, [Turn("t", "Ann", "user", "tea")]))
                assert memory.retrieve(Question("tea"), 1)
        assert os.environ["MEM0_TELEMETRY"] == "True"
    """
    switched_on = {"MEM0_TELEMETRY": "True", "LANGSMITH_TRACING": "true", "OPENROUTER_API_KEY": "unused"}
    done = subprocess.run(
        [sys.executable, "-c", program, *(system.__name__ for system in SYSTEMS)],
        env=os.environ | switched_on | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (0, "", "", [])


@backend
def test_mem0_extracts_through_our_model_and_counts_its_usage(api, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENROUTER_API_KEY", "unused")  # which would redirect mem0's own client
    monkeypatch.setenv("OPENROUTER_API_BASE", f"{api.url}/elsewhere")
    api.reply, api.script = FACTS, [429]
    with Mem0Memory(FakeEmbedder(), OpenAIChat("m", base_url=api.url, api_key=KEY, price=(1, 10))) as memory:
        with ModelSession(tmp_path) as session, session.meter(0).active() as meter:
            memory.remember(chat("I love tea", "Bye"))
        assert memory.retrieve(TEA, 5) == [Memory("[Monday 8 May 2023, 13:56] Ann drinks tea", ("c",))]
        assert memory.usage() == {
            "llm_calls": 1,
            "input_tokens": 1000,
            "output_tokens": 100,
            "cost_usd": 0.002,
        }
    system, user = api.requests[-1]["messages"]
    assert (meter.take()["retry_calls"], system["role"], api.requests[-1]["response_format"]) == (
        1,
        "system",
        {"type": "json_object"},
    )
    assert "Ann: I love tea" in user["content"]
    assert "Observation Date of the new messages is 2023-05-08" in user["content"]


@backend
def test_mem0_takes_any_function_and_leaves_unknown_usage_missing():
    async def model(prompt):
        return f"```json\n{FACTS}\n```"

    with Mem0Memory(FakeEmbedder(), model) as memory:
        memory.remember(chat("I love tea"))
        assert len(memory.retrieve(TEA, 5)) == 1
        assert memory.usage() == {
            "llm_calls": 1,
            "input_tokens": None,
            "output_tokens": None,
            "cost_usd": None,
        }


@backend
@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        ("Sure! Ann likes tea.", "can write JSON"),
        (Reply(FACTS[:25], truncated=True), "max_tokens"),
        ('{"facts": ["tea"]}', "JSON"),
        ('{"memory": ["tea"]}', "JSON"),
        ('{"memory": "tea"}', "JSON"),
        ('{"memory": {"text": "tea"}}', "JSON"),
        ('{"memory": [{"text": ["tea"]}, null, 7]}', "JSON"),
        ('["tea"]', "JSON"),
    ],
)
def test_a_reply_that_mem0_cannot_read_is_a_warning(reply, remedy):
    with (
        Mem0Memory(FakeEmbedder(), lambda prompt: reply) as memory,
        pytest.warns(MemobenchWarning, match=remedy),
    ):
        memory.remember(chat("I love tea"))


@backend
def test_the_facts_that_mem0_can_read_are_kept_beside_those_that_it_cannot():
    reply = json.dumps({"memory": ["Owns a cat", {"text": "Ann drinks tea"}]})
    with Mem0Memory(FakeEmbedder(), lambda prompt: reply) as memory:
        with pytest.warns(MemobenchWarning, match="part of that chat"):
            memory.remember(chat("I love tea"))
        assert [each.text for each in memory.retrieve(TEA, 5)] == [
            "[Monday 8 May 2023, 13:56] Ann drinks tea"
        ]


@backend
@pytest.mark.parametrize("texts", [["Stir the pot well. " * 60] * 40, ["Stir. " * 9000], ["搅" * 20_000]])
@pytest.mark.parametrize("system", [*SYSTEMS, functools.partial(Mem0Memory, model=lambda prompt: FACTS)])
def test_no_chat_or_turn_is_too_long_to_embed(system, texts):
    embedder = AsyncEmbedder()
    with system(embedder) as memory:
        memory.remember(chat(*texts, "The end"))
    embedded = embedder.documents + embedder.queries
    assert max(len(text.encode()) for text in embedded) < 2 * 8192 + 500  # mem0 adds each message's role
    assert any("The end" in text for text in embedded)


@backend
def test_mem0_forgets_keeps_users_apart_and_reopens():
    with Mem0Memory(FakeEmbedder(64)) as memory:
        memory.remember(chat(*(f"Who drinks tea {number}" for number in range(25)), id="a"))
        memory.remember(chat("Who drinks tea", id="b"))
        memory.for_user("Bo Li").remember(chat("Who drinks tea", id="a"))
        memory.forget("a")
        again = memory.reopen()
        found = [one.retrieve(TEA, 50) for one in (again, again.for_user("Bo Li"), again.for_user("Cy"))]
    assert [[each.sources for each in memories] for memories in found] == [[("b0",)], [("a0",)], []]


@backend
def test_a_reply_with_no_facts_is_no_warning():
    with Mem0Memory(FakeEmbedder(), lambda prompt: '{"memory": []}') as memory, warnings.catch_warnings():
        warnings.simplefilter("error", MemobenchWarning)
        memory.remember(chat("Hello"))
        assert memory.retrieve(TEA, 5) == []


@backend
def test_mem0s_threshold_is_ours_to_set():
    class Faint:
        def embed(self, texts):
            return [[1, 0] if text == TEA.text else [0.05, 1] for text in texts]

    for settings, count in (({}, 1), ({"threshold": 0.1}, 0)):
        with Mem0Memory(Faint(), **settings) as memory:
            memory.remember(chat("Hello"))
            assert len(memory.retrieve(TEA, 5)) == count


@backend
def test_a_shared_langchain_store_is_caught_and_left_as_it_was():
    from langchain_core.vectorstores import InMemoryVectorStore

    shared = InMemoryVectorStore(None)

    def store(embeddings):
        shared.embedding = embeddings
        shared.add_texts(["someone else's tea"])
        return shared

    with LangChainMemory(FakeEmbedder(), store) as memory:
        memory.remember(chat("I drink tea"))
        with pytest.raises(MemobenchError, match="holds texts from elsewhere"):
            memory.retrieve(TEA, 5)
    assert [each["text"] for each in shared.store.values()] == ["someone else's tea"]

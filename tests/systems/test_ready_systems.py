"""Each ready system against its real library, with a model made of rules and a real embedder."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime

import psutil
import pytest
from click.testing import CliRunner

import memobench as mb
from memobench.adapters.memories.ready import has_falkordb_wheels
from memobench.cli import main
from memobench.errors import StartError
from memobench.models.session import ModelSession
from tests.adapters.loopback import refusing_port
from tests.support import ROOT
from tests.systems.rule_server import rule_server

pytestmark = pytest.mark.systems

PRICE, EMBEDDING_PRICE = (1, 4), 0.5
CAT = mb.Question("What is my cat called?")
# What a query language, Markdown or a template could take for its own.
SYNTAX = [
    "It's \"C++ AND (x OR y/z* NOT -q @a | c: 50% \\ ~ $x; --",
    "[[a link]] #tag {name} {{x}} <b>\n---\ntitle: x\n---\n- [note] \0 🐈",
]
MESSAGES = [
    {
        "id": "a",
        "chat": "pets",
        "time": "2023-05-08 13:56",
        "speaker": "Ann",
        "role": "user",
        "content": "My cat is called Zorblat.",
    },
    {
        "id": "b",
        "chat": "pets",
        "time": "2023-05-08 13:56",
        "speaker": "Assistant",
        "role": "assistant",
        "content": "A fine name!",
    },
    {
        "id": "c",
        "chat": "move",
        "time": "2023-06-02 09:00",
        "speaker": "Ann",
        "role": "user",
        "content": "We moved to Kelmora.",
    },
]
QUESTIONS = [
    {"question": CAT.text, "answer": "Zorblat", "evidence": "a"},
    {"question": "Where did we move to?", "answer": "Kelmora", "evidence": "c"},
]


def setting(name):
    return os.environ.get(f"MEMOBENCH_{name}") or pytest.fail(
        f"MEMOBENCH_{name} is not set; run these tests with `make test-systems`"
    )


SYSTEMS = {
    "cognee": mb.adapters.CogneeMemory,
    "hindsight": lambda embedder, model: mb.adapters.HindsightMemory(
        embedder, model, setting("POSTGRES_DSN")
    ),
    "basic-memory": lambda embedder, _: mb.adapters.BasicMemory(embedder, python=setting("NEWER_PYTHON")),
    "graphiti": lambda embedder, model: mb.adapters.GraphitiMemory(embedder, model, store="kuzu"),
    "langmem": mb.adapters.LangMemMemory,
    "mempalace": lambda embedder, _: mb.adapters.MemPalaceMemory(embedder),
    "mem0": lambda embedder, model: mb.adapters.Mem0Memory(embedder, model, version="2.2.1"),
    "falkordb": lambda embedder, model: mb.adapters.GraphitiMemory(
        embedder, model, store="falkordb", python=setting("NEWER_PYTHON")
    ),
}
CALL_NO_MODEL = ("basic-memory", "mempalace")
RANDOM_PROMPTS = ("graphiti", "langmem", "hindsight")  # they hold ids that differ in each build
SLOW_TO_BUILD = pytest.mark.skipif(
    not has_falkordb_wheels() and not os.environ.get("MEMOBENCH_BUILD_FALKORDB"),
    reason="FalkorDB Lite takes minutes to compile here; set MEMOBENCH_BUILD_FALKORDB=1 to test it",
)
every_system = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.xdist_group(name), *[SLOW_TO_BUILD] * (name == "falkordb")])
        for name in SYSTEMS
    ],
)


@pytest.fixture(autouse=True)
def lasting_environments(monkeypatch):
    monkeypatch.setenv("MEMOBENCH_CACHE", str(ROOT / ".tools" / "cache"))


@pytest.fixture(scope="session")
def minilm():
    with mb.adapters.SentenceTransformerEmbedder() as embedder:
        embedder.clear()
        yield embedder


@pytest.fixture
def server(minilm):
    with rule_server(minilm) as running:
        yield running


@pytest.fixture
def models(server):
    embedder = mb.adapters.OpenAIEmbedder("minilm", base_url=server.url, price=EMBEDDING_PRICE)
    return embedder, mb.adapters.OpenAIChat("rules", base_url=server.url, price=PRICE)


@pytest.fixture
def sessions(monkeypatch):
    """The model sessions that were opened, which count what they replayed."""
    opened, enter = [], ModelSession.__enter__
    monkeypatch.setattr(ModelSession, "__enter__", lambda self: opened.append(self) or enter(self))
    return opened


def evaluate(systems, out):
    chats = mb.corpora.conversations(MESSAGES, questions=QUESTIONS)
    return mb.evaluate(systems, chats, controls=[], out=out, progress=False)


def chat(id, day, *texts):
    turns = [mb.Turn(f"{id}:{place}", "Ann", "user", text) for place, text in enumerate(texts)]
    return mb.Chat(id, day and datetime(2023, 5, day, 13, 56), turns)


def recalled(memory, question=CAT):
    return "\n".join(each.text for each in memory.retrieve(question, 20))


def databases():
    import psycopg

    with psycopg.connect(setting("POSTGRES_DSN")) as connection:
        return {name for (name,) in connection.execute("SELECT datname FROM pg_database")}


@every_system
def test_the_samples_count_all_that_the_server_was_asked(name, models, server, sessions, tmp_path):
    samples = evaluate({name: SYSTEMS[name](*models)}, tmp_path)
    assert samples["ok"].all(), list(samples["error_message"].dropna())
    assert list(samples.loc[samples["case"] == "evaluate/question", "answer_recall"]) == [1, 1]
    billed, replayed = server.totals(), sum((session.replayed for session in sessions), Counter())
    counted = {measure: billed[measure] + replayed.get(measure, 0) for measure in billed}
    assert samples[list(billed)].sum().to_dict() == counted
    assert (billed["llm_calls"] == 0, billed["embedding_tokens"] > 0) == (name in CALL_NO_MODEL, True)
    tokens = [counted[f"{kind}_tokens"] for kind in ("input", "output", "embedding")]
    cost = sum(count * price for count, price in zip(tokens, (*PRICE, EMBEDDING_PRICE), strict=True)) / 1e6
    assert samples["cost_usd"].sum() == pytest.approx(cost)


@every_system
def test_it_keeps_dates_sources_and_users_and_forgets_and_restarts(name, models, server, tmp_path):
    with SYSTEMS[name](*models) as memory:
        memory.clear()
        assert memory.retrieve(CAT, 5) == []
        memory.remember(chat("../Pets 1", 8, "My cat is called Zorblat.", " "))
        memory.remember(chat("blank", 8, ""))
        memory.remember(chat("dog", 9, "我的狗叫 Mirvo。"))
        memory.remember(chat("undated", None, "I row a boat called Tessaly."))
        other = memory.for_user("Bo Li")
        other.remember(chat("dog", 10, "My cat is called Quenby."))
        memory.flush()
        other.flush()
        asked = len(server.log)

        (cat, *_) = [each for each in memory.retrieve(CAT, 20) if "Zorblat" in each.text and each.sources]
        assert cat.text.startswith("[Monday 8 May 2023, 13:56] ")
        assert list(cat.sources) == (["../Pets 1:0"] if name == "mempalace" else ["../Pets 1"])
        assert len(memory.retrieve(CAT, 1)) == 1
        assert str(datetime.now().year) not in recalled(memory, mb.Question("Which boat do I row?"))
        assert ("Quenby" in recalled(memory), "Zorblat" in recalled(other)) == (False, False)
        queries = {CAT.text, "Which boat do I row?"}
        late = [entry for entry in server.log[asked:] if not queries.issuperset(entry.get("texts", [""]))]
        assert late == [], "work went on after flush()"

        if name == "hindsight":
            memory = memory.reopen()
        else:  # as an evaluation does with a store that it kept
            original = memory.store_folder
            assert memory.save_store(tmp_path)
            memory.start(store=tmp_path)
        memory.forget("dog")
        memory.forget("never told")
        memory.flush()
        assert "Mirvo" not in recalled(memory, mb.Question("我的狗叫什么名字"))
        assert ("Zorblat" in recalled(memory), "Quenby" in recalled(memory.for_user("Bo Li"))) == (True, True)

        # Past what the embedder takes at once. Only the last turn is the user's, so there is one fact.
        recipe = [
            mb.Turn(f"r{step}", "Assistant", "assistant", f"Stir pot {step} well. " * 600)
            for step in range(3)
        ]
        long = chat("long", 11, "My parrot is called Ondrik.")
        memory.remember(dataclasses.replace(long, turns=[*recipe, *long.turns]))
        memory.flush()
        assert "Ondrik" in recalled(memory, mb.Question("What is my parrot called?"))

        memory.remember(chat("marks", 12, *(f"My code word is Vexlin. {text}" for text in SYNTAX)))
        memory.flush()
        for text in SYNTAX:
            assert "Vexlin" in recalled(memory, mb.Question(f"What is my code word? {text}"))
        assert [memory.retrieve(mb.Question(" "), 5), memory.retrieve(CAT, 0)] == [[], []]
        assert server.refused == []
        assert name == "hindsight" or not original.exists()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in RANDOM_PROMPTS]
)
def test_a_build_that_is_made_again_pays_for_nothing(name, models, server, tmp_path):
    found, asked = [], []
    for _ in range(2):
        with ModelSession(tmp_path) as session, session.meter(0).active(), SYSTEMS[name](*models) as memory:
            for day, pet in enumerate(
                ["cat is called Zorblat", "dog is called Mirvo", "cat is now called Quenby"], 1
            ):
                memory.remember(chat(f"c{day}", day, f"My {pet}."))
            memory.flush()
            found.append(sorted(recalled(memory).splitlines()))
        asked.append(server.totals())
    assert (found[1], asked[1]) == (found[0], asked[0])


@pytest.mark.xdist_group("mem0")
def test_the_command_compares_two_versions_of_one_library(server, tmp_path):
    for path, rows in (("chats.json", MESSAGES), ("questions.json", QUESTIONS)):
        (tmp_path / path).write_text(json.dumps(rows))
    words = "--candidate mem0 --candidate older=mem0@2.2.0 --model openai:rules --embedder openai:minilm"
    data = [tmp_path / "chats.json", "--questions", tmp_path / "questions.json", "--out", tmp_path / "out"]
    done = CliRunner().invoke(
        main, ["evaluate", *map(str, data), *words.split(), "--no-report", "--base-url", server.url]
    )
    assert done.exit_code == 0, done.output
    samples = mb.load(tmp_path / "out")
    assert samples["ok"].all()
    assert samples.groupby("candidate", observed=True)["answer_recall"].mean()[
        ["mem0", "older"]
    ].tolist() == [1, 1]
    (stamp,) = samples.attrs["runs"].values()
    settings = {case["candidate"]: case["settings"] for case in stamp["cases"]}
    assert [settings[name]["versions"]["mem0ai"] for name in ("mem0", "older")] == ["2.2.1", "2.2.0"]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="needs a Python that is too old for it")
def test_basic_memory_refuses_an_old_python(models):
    with pytest.raises(mb.MemobenchError, match=r"3\.12.*python="):
        mb.adapters.BasicMemory(models[0], python=sys.executable).clear()


@pytest.mark.xdist_group("hindsight")
class TestHindsightsDatabase:
    def test_a_killed_run_leaves_nothing_and_changes_no_other_database(self, server):
        import psycopg

        dsn, abandoned = setting("POSTGRES_DSN"), f"memobench_hindsight_{'0' * 32}"
        contents = "SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc ORDER BY 1"
        program = """if True:
            import sys, memobench as mb
            model = mb.adapters.OpenAIChat("rules", base_url=sys.argv[1])
            memory = mb.adapters.HindsightMemory(mb.testing.FakeEmbedder(8), model, input())
            memory.clear()
            print("started", flush=True)
            sys.stdin.read()
        """
        with psycopg.connect(dsn, autocommit=True) as connection:
            connection.execute("CREATE DATABASE memobench_hindsight_mine")
            before = databases(), connection.execute(contents).fetchall()
            connection.execute(f"CREATE DATABASE {abandoned}")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen([sys.executable, "-c", program, server.url], **pipes) as run:
                print(f"{dsn}?dbname=postgres", file=run.stdin, flush=True)
                assert run.stdout.readline() == "started\n"
                (scratch,) = databases() - before[0]
                children = psutil.Process(run.pid).children(recursive=True)
                run.send_signal(signal.SIGKILL)
            deadline = time.monotonic() + 60
            while any(map(is_alive, children)) and time.monotonic() < deadline:
                time.sleep(0.1)
            assert (scratch != abandoned, len(children) >= 2, any(map(is_alive, children))) == (
                True,
                True,
                False,
            )
            assert (databases(), connection.execute(contents).fetchall()) == before
            connection.execute("DROP DATABASE memobench_hindsight_mine")

    def test_a_server_that_cannot_be_used_is_named_without_the_password(self, models):
        import psycopg

        login = psycopg.conninfo.conninfo_to_dict(setting("POSTGRES_DSN"))
        with psycopg.connect(**login, autocommit=True) as connection, refusing_port() as port:
            connection.execute("CREATE ROLE guest LOGIN PASSWORD 'hunter2'")
            causes = {
                f"postgresql://ann:hunter2@127.0.0.1:{port}/notes": "that the server is up",
                f"host=127.0.0.1 port={login['port']} user=ann password=hunter2": "authentication failed",
                f"postgresql://guest:hunter2@127.0.0.1:{login['port']}/postgres": "may create databases",
                "ann:hunter2 at home": "cannot read its dsn",
            }
            for dsn, cause in causes.items():
                with (
                    mb.adapters.HindsightMemory(*models, dsn) as memory,
                    pytest.raises(StartError, match=cause) as raised,
                ):
                    memory.clear()
                assert "hunter2" not in f"{raised.value} {memory!r} {memory.settings()}"
            connection.execute("DROP ROLE guest")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

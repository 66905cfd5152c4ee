"""What the ready systems do before anything is installed."""

import pickle

import pytest

import memobench as mb
from memobench.adapters.memories.drivers.common import SourceLog, safe_name
from memobench.cli.systems import READY, SystemOptions

EMBEDDER, MODEL = mb.testing.FakeEmbedder(8), mb.adapters.OpenAIChat("gpt-4o-mini")


def with_options(**options):
    unset = dict.fromkeys(["reader", "judge", "model", "base_url", "price", "embedder_price", "postgres"])
    return SystemOptions(**unset | {"embedder": "openai:small", "python": ()} | options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mb.adapters.GraphitiMemory(MODEL, EMBEDDER), "takes an embedder"),
        (lambda: mb.adapters.CogneeMemory(EMBEDDER, "gpt-4o-mini"), "model is a function"),
        (lambda: mb.adapters.LangMemMemory(EMBEDDER, None), "model is a function"),
        (lambda: mb.adapters.MemPalaceMemory(EMBEDDER, version=3.1), "one release of mempalace"),
        (lambda: mb.adapters.Mem0Memory(EMBEDDER, version=">=2"), "one release of mem0ai"),
        (lambda: mb.adapters.GraphitiMemory(EMBEDDER, MODEL, store="kuzo"), 'did you mean "kuzu"'),
        (lambda: mb.adapters.BasicMemory(EMBEDDER, threshold=55), "from 0 to 1"),
    ],
)
def test_bad_settings_are_refused_at_once(make, message):
    with pytest.raises(mb.MemobenchError, match=message):
        make()


@pytest.mark.parametrize(
    ("dsn", "shown"),
    [
        ("postgresql://ann:hunter2@db:5432/notes", "postgresql://db:5432"),
        ("postgresql://ann:x@hunter2@db/notes", "postgresql://db"),
        ("postgresql://db/notes?password=hunter2", "postgresql://db"),
        ("postgresql://db/notes?password=x@hunter2", "***"),
        ("host=db password='x hunter2'", "***"),
    ],
)
def test_of_hindsights_address_only_the_server_is_shown(dsn, shown):
    memory = mb.adapters.HindsightMemory(EMBEDDER, MODEL, dsn)
    assert (memory.settings()["dsn"], "hunter2" in f"{memory!r} {memory.settings()}") == (shown, False)


def test_mem0_is_isolated_only_when_it_is_given_a_version_or_a_python():
    here, older = (mb.adapters.Mem0Memory(EMBEDDER, version=version) for version in (None, "2.2.0"))
    copies = [pickle.loads(pickle.dumps(each)).fresh() for each in (here, older)]
    assert [each.settings().get("version") for each in copies] == [None, "2.2.0"]
    assert mb.adapters.Mem0Memory(EMBEDDER, python="3.12").version == "2.2.1"


def test_names_that_differ_stay_different():
    names = ["ann", "Ann", "ann ", "a/nn", "安", "安娜", "", "..", "x" * 500, "x" * 501, "\ud800"]
    safe = {safe_name(name) for name in names}
    assert len(safe) == len(names)
    assert all(name.isascii() and name.replace("-", "").isalnum() and len(name) <= 40 for name in safe)


def test_sources_are_kept_for_each_user_and_outlast_the_process(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMOBENCH_STORE", str(tmp_path))
    log = SourceLog()
    for user, key, chat_id in [("ann", "k", "a"), ("ann", "k", "b"), ("ann", "gone", "a"), ("bo", "k", "c")]:
        log.add(user, key, mb.Chat(chat_id, None, []), [chat_id])
    log.remove("ann", "gone")
    again = SourceLog()
    assert (again.memory("ann", "k", "Tea"), again.keys("ann", "a")) == (mb.Memory("Tea", ("a", "b")), ["k"])


class TestOnTheCommandLine:
    def test_all_share_one_model_and_embedder(self):
        named = with_options(
            reader="openai:mini", postgres="postgresql://db", python=["3.12", "basic-memory=/conda/python"]
        )
        made = named.candidates(list(READY))
        assert len({id(each.embedder) for each in made.values()}) == 1
        assert [
            name for name in made if getattr(made[name], "model", None) is named.chat_model("openai:mini")
        ] == [*("mem0", "graphiti", "cognee", "hindsight", "langmem")]
        assert (made["hindsight"].dsn, made["cognee"].python, made["basic-memory"].python) == (
            "postgresql://db",
            "3.12",
            "/conda/python",
        )

    def test_a_version_and_a_name_may_be_given(self):
        made = with_options().candidates(
            ["mempalace@3.10.0", "mempalace==3.9.0", "old=mempalace==3.8.0", "new=MemPalace"]
        )
        assert {name: each.version for name, each in made.items()} == {
            "mempalace@3.10.0": "3.10.0",
            "mempalace==3.9.0": "3.9.0",
            "old": "3.8.0",
            "new": "3.11.0",
        }

    def test_an_address_is_a_server_whose_key_is_in_the_environment(self, monkeypatch):
        monkeypatch.setenv("MEMOBENCH_HTTP_API_KEY", "sesame")
        made = with_options(embedder=None).candidates(["mine=http://127.0.0.1:8000/v1?a=b"])["mine"]
        assert (made.url, made.api_key) == ("http://127.0.0.1:8000/v1?a=b", "sesame")

    @pytest.mark.parametrize(
        ("entries", "options", "message"),
        [
            (["grafiti"], {}, 'did you mean "graphiti"'),
            (["graphiti"], {}, "--model openai:"),
            (["mempalace", "mempalace"], {}, "given twice"),
            (["my_memory:Mine"], {}, "NAME=module:factory"),
            (["mempalace"], {"embedder": "minilm"}, "names no embedder"),
            (["mempalace"], {"python": ["basic=3.13"]}, "names no ready system"),
            (["mempalace"], {"embedder": None, "embedder_price": 1}, "--embedder openai:"),
            (["mine=memobench.adapters:SqliteMemory"], {}, "are for the ready systems"),
        ],
    )
    def test_mistakes_are_named(self, entries, options, message):
        with pytest.raises(mb.MemobenchError, match=message):
            with_options(**options).candidates(entries)

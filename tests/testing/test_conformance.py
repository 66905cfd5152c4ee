"""Adapters made wrong on purpose are each caught, by the check that names their fault."""

import os
import sqlite3
import threading

import numpy as np
import pytest

from memobench import Document, MemobenchError
from memobench.adapters import NumpyStore, SqliteMemory
from memobench.testing import FakeEmbedder, FakeMemoryStore, FakeReranker, check_adapter


class Altered:
    """An adapter with some methods replaced. Its lock keeps it out of a worker, which is quicker."""

    def __init__(self, inner, **methods):
        self.lock = threading.Lock()
        for name in dir(inner):
            if not name.startswith("_") and callable(getattr(inner, name)):
                setattr(self, name, getattr(inner, name))
        for name, method in methods.items():
            setattr(self, name, method.__get__(inner))


class ListStore:
    """A store as a user might write one: async, with plain pairs, and without clear()."""

    def __init__(self):
        self.documents = []

    async def upsert(self, documents):
        replaced = {each.id for each in documents}
        self.documents = [each for each in self.documents if each.id not in replaced] + documents

    async def query(self, embedding, top_k, filter=None):
        matching = [each for each in self.documents if (filter or {}).items() <= each.metadata.items()]
        hits = [(each.id, self.similarity(each.embedding, embedding)) for each in matching]
        return sorted(hits, key=lambda hit: -hit[1])[:top_k]

    def similarity(self, one, other):
        return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


class Appends(ListStore):
    async def upsert(self, documents):
        self.documents += documents


class DotProduct(ListStore):
    def similarity(self, one, other):
        return one @ other


def not_ok(adapter, **settings):
    checks = check_adapter(adapter, **settings)
    assert list(checks.columns) == ["check", "status", "detail"]
    failed = checks[checks["status"] != "ok"]
    assert failed["detail"].all()
    return dict(zip(failed["check"].str.split(": ").str[-1], failed["status"], strict=True))


def merge_metadata(store, documents):
    kept = {"e": {"kind": "rule"}}
    store.upsert([Document(d.id, d.text, d.embedding, kept.get(d.id, {}) | d.metadata) for d in documents])


def filter_afterwards(store, vector, top_k, filter=None):
    return [hit for hit in store.query(vector, top_k, filter) if hit in store.query(vector, top_k)]


@pytest.mark.parametrize(
    ("build", "method", "wrong", "check"),
    [
        (NumpyStore, "query", lambda s, v, k, f=None: s.query(v, k), "the filter holds"),
        (NumpyStore, "query", filter_afterwards, "the filter comes before k"),
        (NumpyStore, "query", lambda s, *a: s.query(*a)[:1] + s.query(*a)[:-1], "no hit is repeated"),
        (NumpyStore, "query", lambda s, *a: s.query(*a)[::-1], "best first"),
        (NumpyStore, "query", lambda s, *a: [(id, 1 - score) for id, score in s.query(*a)], "best first"),
        (NumpyStore, "query", lambda s, *a: [id.lower() for id, _ in s.query(*a)], "ids come back as given"),
        (NumpyStore, "query", lambda s, *a: (s.query(*a) + [-1] * 99)[: a[1]], "k above the store's size"),
        (NumpyStore, "query", lambda s, *a: s.query(*a) or None, "an empty store gives no hits"),
        (NumpyStore, "upsert", merge_metadata, "upsert replaces the metadata"),
        (NumpyStore, "delete", lambda s, ids: None, "delete removes"),
        (NumpyStore, "clear", lambda s: None, "clear empties"),
        (
            FakeEmbedder,
            "embed",
            lambda s, texts: s.embed(sorted(texts)),
            "vectors follow the order of the texts",
        ),
        (FakeEmbedder, "embed", lambda s, texts: s.embed(texts) * np.nan, "one finite vector for each text"),
        (FakeReranker, "rerank", lambda s, query, documents, k: documents[:k], "best first"),
        (FakeMemoryStore, "read", lambda s, path: s.read(path).strip(), "read gives what was written"),
        (
            FakeMemoryStore,
            "write",
            lambda s, p, text: s.write(p, ascii(text)[1:-1]),
            "non-ASCII text and quotes",
        ),
        (SqliteMemory, "search", lambda s, text, k: s.search(text, 99), "at most k hits"),
        (
            SqliteMemory,
            "add",
            lambda s, documents: s.add(documents if all(each.text for each in documents) else []),
            "an empty document does not fail its batch",
        ),
        (
            FakeEmbedder,
            "embed",
            lambda s, texts: s.embed([each for each in texts if each]),
            "an empty text does not fail its batch",
        ),
        (
            FakeEmbedder,
            "embed_queries",
            lambda s, texts: -s.embed(texts),
            "queries and documents share one space",
        ),
        (SqliteMemory, "neighbours", lambda s, id, depth: s.neighbours(id, 1), "depth limits the walk"),
        (SqliteMemory, "timeline", lambda s, id: s.timeline(id)[::-1], "the timeline is oldest first"),
        (SqliteMemory, "recall", lambda s, text, k: [], "recall puts the best first"),
    ],
)
def test_a_wrong_answer_is_caught(build, method, wrong, check):
    assert not_ok(Altered(build(), **{method: wrong}))[check] == "wrong"


@pytest.mark.parametrize("adapter", [ListStore(), Altered(SqliteMemory())], ids=["async", "agent memory"])
def test_a_right_adapter_passes(adapter):
    assert not_ok(adapter) == {}


def test_an_upsert_that_appends_is_caught():
    assert not_ok(Appends) == {"upsert replaces": "wrong", "upsert replaces the metadata": "wrong"}


def test_a_dot_product_fails_the_cosine_check_alone():
    assert not_ok(DotProduct) == {"similarity is the cosine": "wrong"}


def test_unsupported_and_crashed_are_told_apart_and_secrets_hidden():
    def query(store, vector, top_k, filter=None):
        if filter:
            raise NotImplementedError("no filters")
        return store.query(vector, top_k)

    def delete(store, ids):
        raise SystemExit("lost password=hunter2")

    checks = check_adapter(Altered(NumpyStore(), query=query, delete=delete)).set_index("check")
    assert list(checks.loc["RecallStore: the filter holds"]) == ["unsupported", "no filters"]
    assert list(checks.loc["RecallStore: delete removes"]) == ["crashed", "SystemExit: lost password=***"]


@pytest.mark.slow
def test_a_hang_that_holds_the_interpreter_and_a_dead_process_are_survived():
    class HangsAndExits(ListStore):
        async def query(self, embedding, top_k, filter=None):
            if filter == {"kind": "fact", "year": 2025}:
                sum(range(10**15))  # one call into C, which never lets another thread run
            if filter == {"year": 1999}:
                os._exit(1)
            return await super().query(embedding, top_k, filter)

    expected = {"several conditions all hold": "hung", "upsert replaces the metadata": "crashed"}
    assert not_ok(HangsAndExits, timeout=2) == expected


def test_an_instance_that_always_hangs_is_given_up_on():
    released, calls = threading.Event(), []
    hanging = Altered(NumpyStore(), query=lambda *_: calls.append(1) or released.wait())
    try:
        assert set(check_adapter(hanging, timeout=0.3)["status"]) == {"hung"}
        assert len(calls) <= 3
    finally:
        released.set()


def test_an_instance_tied_to_its_thread_is_checked_there():
    class Notes:
        def __init__(self):
            self.database = sqlite3.connect(":memory:")
            self.database.execute("CREATE TABLE notes (path PRIMARY KEY, text)")

        def write(self, path, text):
            self.database.execute("REPLACE INTO notes VALUES (?, ?)", (path, text))

        def read(self, path):
            return self.database.execute("SELECT text FROM notes WHERE path = ?", (path,)).fetchone()[0]

    assert not_ok(Notes()) == {}


def test_a_factory_that_fails_is_one_row():
    assert not_ok(lambda: 1 / 0) == {"starts": "crashed"}


def test_what_is_no_adapter_is_refused():
    with pytest.raises(MemobenchError, match=r"lacks query\(\).* methods of mb\.RecallStore, or a"):
        check_adapter(type("Half", (), {"upsert": print})())
    with pytest.raises(MemobenchError, match=r"str lacks .* mb\.Embedder or .* mb\.MemorySystem"):
        check_adapter("faiss")

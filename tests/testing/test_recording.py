import asyncio
import json
import pickle
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

import memobench as mb
from memobench import Document, Hit, MemobenchError
from memobench.adapters import NumpyStore, SqliteMemory
from memobench.testing import FakeEmbedder, FakeMemoryStore, record, replay

VERSION_1 = Path(__file__).with_name("recording-v1.jsonl")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "scenario.jsonl"


class QuotaError(ConnectionError):
    pass


class Service:
    api_key = None

    async def add(self, documents):
        pass

    async def search(self, text, top_k):
        if text == "too much":
            raise QuotaError(f"429 for {self.api_key}")
        return (each for each in [("a", np.float32(0.5)), "b"])


def edit(path, **fields):
    *earlier, last = path.read_text().splitlines()
    path.write_text("\n".join([*earlier, json.dumps(json.loads(last) | fields)]))


def test_a_replay_is_a_stub_with_the_same_methods_and_answers(path):
    recorded = record(FakeEmbedder(8), path)
    vectors = recorded.embed(["naïve tea", "coffee"])
    replayed = pickle.loads(pickle.dumps(replay(path)))
    np.testing.assert_array_equal(replayed.embed(texts=("naïve tea", "coffee")), vectors, strict=True)
    assert replayed.stub is True
    assert not hasattr(replayed, "search")
    assert "naïve tea" in path.read_text(encoding="utf-8")


def test_calls_are_told_apart_by_every_argument(path):
    recorded, vector = record(NumpyStore(), path), np.arange(1.0, 400)
    recorded.upsert(iter([Document("a", "", vector, {"kind": "note"})]))
    hits = recorded.query(vector, 1)
    assert recorded.query(vector, 1, {"kind": "fact"}) == []
    replayed = replay(path)
    assert replayed.query(vector, 1, filter={"kind": "fact"}) == []
    assert replayed.query(vector.tolist(), top_k=1, filter=None) == hits != []
    vector[-1] = 0
    with pytest.raises(MemobenchError, match=r"scenario.jsonl: the call query\(.*top_k=1\) was not recorded"):
        replayed.query(vector, 1)


def test_equal_calls_get_their_answers_in_order_and_then_the_last(path):
    recorded = record(FakeMemoryStore(), path)
    for text in ("first", "second"):
        recorded.write("notes.md", text)
        recorded.read("notes.md")
    replayed = replay(path)
    assert [replayed.read("notes.md") for _ in range(3)] == ["first", "second", "second"]


def test_a_timeline_keeps_its_records(path):
    recorded = record(SqliteMemory(), path)
    recorded.add([Document("a", "tea"), Document("b", "coffee")])
    recorded.link("a", "b", "before", datetime(2025, 1, 1, tzinfo=UTC))
    links = recorded.timeline("a")
    assert replay(path).timeline("a") == links
    assert replay(path).timeline("a")[0].target == "b"


def test_async_calls_and_errors_replay_without_their_secrets(path):
    service = Service()
    service.api_key = "correct-horse"
    for build in (lambda: record(service, path), lambda: replay(path)):
        adapter = build()
        assert asyncio.run(adapter.search("my password=hunter2", 2)) == [("a", 0.5), "b"]
        with pytest.raises(ConnectionError, match="429 for") as raised:
            asyncio.run(adapter.search("too much", 2))
        assert type(raised.value).__name__ == "QuotaError"
    assert "correct-horse" not in path.read_text()
    assert "hunter2" not in path.read_text()


@pytest.mark.parametrize("base", ["eval", "SystemExit", "os.system"])
def test_a_recorded_error_can_only_be_an_exception(path, base):
    record(FakeMemoryStore(), path).write("notes.md", "text")
    edit(path, error={"type": base, "base": base, "message": "1 + 1"})
    with pytest.raises(Exception, match=r"1 \+ 1") as raised:
        replay(path).write("notes.md", "text")
    assert type(raised.value).__bases__ == (Exception,)


def test_latency_is_recorded_and_replayed_only_when_asked_for(path, monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    record(FakeEmbedder(2, latency_ms=250), path).embed(["tea"])
    replay(path).embed(["tea"])
    assert now == [0.25]
    replay(path, latency=True).embed(["tea"])
    assert now == [0.5]


def test_a_workload_recorded_in_workers_replays_as_a_stub(path):
    corpus = mb.corpora.synthetic(50, 8, 0)

    def run(store, processes):
        suite = mb.workloads.recall(store, corpus.documents, corpus.queries[:5], 3)
        return mb.run(suite, iterations=5, warmup=0, processes=processes, progress=False)

    recorded, replayed = run(record(NumpyStore(), path), 1), run(replay(path), 0)
    assert replayed["ok"].all()
    assert (set(recorded["backend"]), set(replayed["backend"])) == ({"real"}, {"stub"})


def test_a_version_1_file_still_replays():
    replayed = replay(VERSION_1)
    assert replayed.query([0, 2], 1) == [Hit("north", 1.0)]
    with pytest.raises(MemobenchError, match="2 dimensions"):
        replayed.query([1], 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "the file is empty"),
        (lambda text: '{"cases": []}', "line 1: not the header of a recording"),
        (lambda text: text[:-20], "line 4: not a whole recorded call"),
        (lambda text: text + "[" * 100_000, "line 5: not a whole recorded call"),
        (lambda text: text.replace('"hit"', '"pickle"'), "line 3: not a whole recorded call"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2; upgrade memobench"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(tmp_path, change, message):
    path = tmp_path / "damaged.jsonl"
    path.write_text(change(VERSION_1.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(MemobenchError, match=f"damaged.jsonl.*{message}"):
        replay(path)


def test_a_missing_file_and_a_factory_are_refused(path):
    with pytest.raises(MemobenchError, match=r"scenario\.jsonl: cannot read"):
        replay(path)
    with pytest.raises(MemobenchError, match="pass an adapter itself"):
        record(NumpyStore, path)

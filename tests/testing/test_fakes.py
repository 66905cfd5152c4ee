import pickle
import time

import pytest

from memobench import MemobenchError
from memobench.testing import FakeEmbedder, FakeMemoryStore, FakeRecallStore, FakeReranker
from tests.adapters.conforming import faults


def failures(call, count):
    failed = []
    for place in range(count):
        try:
            call()
        except RuntimeError:
            failed.append(place)
    return failed


@pytest.mark.parametrize("fake", [FakeEmbedder, FakeReranker, FakeRecallStore, FakeMemoryStore])
def test_a_fake_is_a_stub_that_conforms(fake):
    assert fake().stub is True
    assert faults(fake) == {}


def test_a_text_has_one_vector_whatever_came_before():
    embedder = FakeEmbedder(16)
    first = embedder.embed(["green tea", "", "black coffee"])
    assert (pickle.loads(pickle.dumps(embedder)).embed(["", "green tea"]) == first[1::-1]).all()
    assert (first**2).sum(axis=1) == pytest.approx(1)


def test_failures_come_at_their_rate_and_follow_the_seed():
    def failing(seed):
        embedder = FakeEmbedder(2, failure_rate=0.2, seed=seed)
        return failures(lambda: embedder.embed([]), 2000)

    assert len(failing(0)) == pytest.approx(400, abs=50)
    assert failing(0) == failing(0) != failing(1)


def test_only_the_named_method_is_slow_and_fails(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    store = FakeMemoryStore(latency_ms=25, failure_rate=1, only="read")
    store.write("notes.md", "text")
    assert failures(lambda: store.read("notes.md"), 2) == [0, 1]
    assert slept == [0.025, 0.025]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"failure_rate": 20}, "share from 0 to 1"),
        ({"latency_ms": -1}, "0 or more"),
        ({"dimensions": 0}, "dimensions must be"),
        ({"only": "embedd"}, 'did you mean "embed"'),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(MemobenchError, match=message):
        FakeEmbedder(**settings)

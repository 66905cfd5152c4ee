"""One instance of each of our systems serves every conversation of an evaluation, each from empty."""

from datetime import datetime

import pytest

import memobench as mb
from memobench.corpora.chats import Conversations
from memobench.corpora.corpus import Query
from tests.fake_provider import KEY

pytestmark = pytest.mark.backend
PETS = ["cat", "dog", "parrot", "tortoise"]
DATA = Conversations(
    "pets",
    {
        pet: (mb.Chat("c", datetime(2023, 5, 8), [mb.Turn("t", "Ann", "user", f"My pet is a {pet}")]),)
        for pet in PETS
    },
    tuple(
        Query(f"{pet}/0", "Ann, my pet is what?", grades={"t": 1}, conversation=pet, answer=pet)
        for pet in PETS
    ),
)


class Words:
    def embed(self, texts):
        return mb.testing.FakeEmbedder(64).embed(texts)


def candidates():
    adapters, embedder = mb.adapters, Words()
    kinds = (
        adapters.Mem0Memory,
        adapters.LangGraphMemory,
        adapters.LangChainMemory,
        adapters.LlamaIndexMemory,
    )
    dense = adapters.DenseRetriever(embedder, adapters.NumpyStore())
    hybrid = adapters.HybridRetriever([adapters.SqliteMemory(), dense])
    return {kind.__name__: kind(embedder) for kind in kinds} | {"hybrid": hybrid}


def assert_each_sees_its_own_pet(**options):
    def reader(prompt):
        return " ".join(pet for pet in PETS if f"is a {pet}" in prompt)

    samples = mb.evaluate(candidates(), DATA, reader=reader, controls=(), progress=False, **options)
    assert samples["error_message"].dropna().tolist() == []
    asked = samples[samples["case"] == "evaluate/question"]
    assert asked["f1"].tolist() == asked["evidence_recall"].tolist() == [1] * 20


@pytest.mark.parametrize("concurrency", [1, 4])
def test_conversations_do_not_mix(concurrency):
    assert_each_sees_its_own_pet(concurrency=concurrency)


def test_conversations_do_not_mix_on_a_dask_worker():
    from distributed import Client

    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        assert_each_sees_its_own_pet(executor=client)


def test_mem0s_cost_and_our_retries_reach_the_samples_and_are_paid_once(api, tmp_path):
    api.reply, api.script = '{"memory": [{"text": "Ann: my pet is what matters"}]}', [429]

    def evaluate():
        model = mb.adapters.OpenAIChat("m", base_url=api.url, api_key=KEY, price=(1, 10))
        systems = {"mem0": mb.adapters.Mem0Memory(Words(), model)}
        return mb.evaluate(systems, DATA, controls=(), out=tmp_path, max_cost_usd=1, progress=False)

    samples = evaluate()
    ingested = samples[samples["case"] == "evaluate/ingest"]
    assert ingested["cost_usd"].tolist() == pytest.approx([0.002] * 4)
    assert (ingested["retry_calls"].sum(), samples["context_tokens"].min() > 0) == (1, True)
    evaluate()
    assert len(api.requests) == 5

"""The local models for real, and the hosted ones through their SDKs against a server of our own."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import memobench as mb
from memobench import Document, MemobenchError, adapters
from tests.adapters.conforming import faults
from tests.adapters.loopback import refusing_port
from tests.fake_provider import KEY

pytestmark = pytest.mark.backend
DOCUMENTS = [Document("tea", "She drinks green tea."), Document("db", "Invoices are kept in PostgreSQL.")]


@pytest.fixture(params=["openai", "cohere"])
def hosted(request):
    def build(port, **settings):
        if request.param == "openai":
            return adapters.OpenAIEmbedder(
                base_url=f"http://127.0.0.1:{port}/v1", **{"api_key": KEY} | settings
            )
        return adapters.CohereReranker(base_url=f"http://127.0.0.1:{port}", **{"api_key": KEY} | settings)

    return build


def ask(adapter):
    return adapter.embed(["tea"]) if hasattr(adapter, "embed") else adapter.rerank("tea", DOCUMENTS, 1)


def test_a_hosted_model_conforms(hosted, api):
    assert faults(hosted(api.server_port)) == {}


@pytest.mark.parametrize("status", [429, 500])
def test_an_error_is_raised_as_the_sdks_and_never_retried(hosted, api, status):
    api.status = status
    with hosted(api.server_port) as adapter, pytest.raises(Exception, match="try later") as raised:
        ask(adapter)
    assert (raised.value.status_code, len(api.requests)) == (status, 1)


def test_a_key_that_the_server_echoes_is_hidden(hosted, api):
    with hosted(api.server_port, api_key="wrong-horse") as adapter:
        with pytest.raises(MemobenchError, match="401") as raised:
            ask(adapter)
        assert "wrong-horse" not in f"{raised.value} {adapter} {adapter.settings()}"


def test_no_server_and_no_answer_are_told_apart(hosted, api):
    with refusing_port() as port, pytest.raises(MemobenchError, match=f"cannot use http://127.0.0.1:{port}"):
        ask(hosted(port))
    api.status = None
    with pytest.raises(TimeoutError, match=r"no answer within 0\.2 s"):
        ask(hosted(api.server_port, timeout=0.2))


def test_a_used_client_can_be_pickled(hosted, api):
    with hosted(api.server_port) as adapter:
        first = ask(adapter)
        np.testing.assert_equal(ask(pickle.loads(pickle.dumps(adapter))), first)


def test_texts_go_in_batches_and_come_back_in_order(api):
    texts, url = ["one", "two", "three"], f"http://127.0.0.1:{api.server_port}/v1"
    vectors = adapters.OpenAIEmbedder("m", base_url=url, api_key=KEY, dimensions=4, batch_size=2).embed(texts)
    np.testing.assert_array_equal(vectors, mb.testing.FakeEmbedder(4).embed(texts))
    assert [request["input"] for request in api.requests] == [["one", "two"], ["three"]]


@pytest.mark.parametrize("kept", [lambda index: index > 0, lambda index: False], ids=["but 0", "none"])
def test_a_reply_without_indexes_is_taken_in_order(api, kept):
    def alter(body):
        data = body["data"] if kept(1) else body["data"][::-1]
        return body | {
            "data": [each if kept(each["index"]) else {"embedding": each["embedding"]} for each in data]
        }

    api.alter, texts = alter, ["one", "two", "three"]
    vectors = adapters.OpenAIEmbedder(base_url=api.url, api_key=KEY).embed(texts)
    np.testing.assert_array_equal(vectors, mb.testing.FakeEmbedder(16).embed(texts))


def test_a_blank_text_gets_the_zero_vector(api):
    embedder = adapters.OpenAIEmbedder(base_url=api.url, api_key=KEY)
    assert embedder.embed(["", "tea", " "]).any(axis=1).tolist() == [False, True, False]
    np.testing.assert_array_equal(embedder.embed([""]), np.zeros((1, 16)))


def test_requests_stay_inside_the_limits(api):
    embedder = adapters.OpenAIEmbedder(base_url=api.url, api_key=KEY, batch_size=5000, dimensions=2)
    assert len(embedder.embed(["記" * 8000] * 20)) == 20
    assert len(embedder.embed(["tea"] * 2049)) == 2049
    assert [len(request["input"]) for request in api.requests] == [12, 8, 2048, 1]


def test_a_text_that_is_too_long_is_named(api):
    with pytest.raises(MemobenchError, match=r"too long .* 45,007 characters and starts 'Report word"):
        adapters.OpenAIEmbedder(base_url=api.url, api_key=KEY).embed(["tea", "Report " + "word " * 9000])


def test_dimensions_that_the_server_ignores_are_refused(api):
    api.alter = lambda body: {"data": [{"index": 0, "embedding": [1.0, 2.0, 3.0]}]}
    with pytest.raises(MemobenchError, match="ignored dimensions=2 and gave 3"):
        adapters.OpenAIEmbedder(base_url=api.url, api_key=KEY, dimensions=2).embed(["tea"])


def test_a_hosted_embedder_sends_its_prompts(api):
    embedder = adapters.OpenAIEmbedder(
        base_url=api.url, api_key=KEY, query_prompt="q: ", document_prompt="d: "
    )
    dense = adapters.DenseRetriever(embedder, adapters.NumpyStore())
    dense.add([Document("a", "tea")])
    dense.search("tea", 1)
    assert [request["input"] for request in api.requests] == [["d: tea"], ["q: tea"]]
    assert embedder.settings()["query_prompt"] == "q: "
    assert "query_prompt" not in adapters.OpenAIEmbedder().settings()  # so earlier caches still match


def test_a_local_models_own_prompts_are_applied_and_can_be_replaced(tmp_path):
    from sentence_transformers import SentenceTransformer

    prompts = {"query": "query: ", "document": "passage: "}
    model = SentenceTransformer(adapters.SentenceTransformerEmbedder().model, prompts=prompts)
    model.save(str(tmp_path), create_model_card=False)

    def assert_encodes(vectors, text):
        np.testing.assert_allclose(vectors, model.encode([text], normalize_embeddings=True), atol=1e-5)

    own = adapters.SentenceTransformerEmbedder(tmp_path)
    assert (own.settings()["query_prompt"], own.settings()["document_prompt"]) == ("query: ", "passage: ")
    assert_encodes(own.embed_queries(["tea"]), "query: tea")
    assert_encodes(own.embed(["tea"]), "passage: tea")
    replaced = adapters.SentenceTransformerEmbedder(tmp_path, query_prompt="find: ", document_prompt="")
    assert_encodes(replaced.embed_queries(["tea"]), "find: tea")
    assert_encodes(replaced.embed(["tea"]), "tea")
    assert "query_prompt" not in adapters.SentenceTransformerEmbedder().settings()


@pytest.mark.parametrize("model", [adapters.SentenceTransformerEmbedder, adapters.CrossEncoderReranker])
def test_max_tokens_above_a_local_models_limit_is_refused(model):
    model(max_tokens=512).clear()
    with pytest.raises(MemobenchError, match="reads at most 512 tokens, so max_tokens=513"):
        model(max_tokens=513).clear()


@pytest.mark.parametrize("model", [adapters.SentenceTransformerEmbedder, adapters.CrossEncoderReranker])
def test_a_local_model_conforms(model):
    assert faults(model(), in_process=True) == {}


def test_the_local_models_find_meaning_from_several_threads():
    dense = adapters.DenseRetriever(adapters.SentenceTransformerEmbedder(), adapters.NumpyStore())
    for retriever in (dense, adapters.RerankedRetriever(dense, adapters.CrossEncoderReranker())):
        retriever.add(DOCUMENTS)
        with ThreadPoolExecutor(4) as threads:
            found = threads.map(retriever.search, ["favourite beverage", "billing database"] * 4, [1] * 8)
        assert [hits[0].id for hits in found] == ["tea", "db"] * 4


def test_max_tokens_cuts_a_local_models_text():
    start = "one two three four five six"
    first, second = adapters.SentenceTransformerEmbedder(max_tokens=6).embed([f"{start} tea", f"{start} war"])
    np.testing.assert_allclose(first, second, atol=1e-5)
    documents = [Document(word, f"{start} {word}") for word in ("tea", "war")]
    first, second = adapters.CrossEncoderReranker(max_tokens=8).rerank("tea", documents, 2)
    assert first.score == pytest.approx(second.score, abs=1e-4)

"""Hosted models inside a session, against an imitation of their providers."""

import pytest

from memobench import Document, MemobenchError, MemobenchWarning, adapters
from memobench.models.bills import CHAT, Bill
from memobench.models.budget import READER, RunStopped
from memobench.models.calls import chat
from memobench.models.endpoints import prompt_request
from memobench.models.failures import ModelFailure
from memobench.models.session import ModelSession
from tests.fake_provider import HANG, KEY, completion, error

pytestmark = pytest.mark.backend


@pytest.fixture
def session(tmp_path):
    with ModelSession(tmp_path) as session:
        yield session


def test_a_reply_is_priced_when_it_is_read(api, session):
    assert session.client(READER, api.chat(price=(1, 10))).ask("?").cost_usd == 0.002
    assert session.client(READER, api.chat(price=(2, 20), timeout=9)).ask("?").cost_usd == 0.004
    assert len(api.requests) == 1
    session.client(READER, api.chat(temperature=1)).ask("?")
    assert len(api.requests) == 2


def test_a_builds_bills_follow_a_corrected_price(api, session):
    with session.meter(0).active() as meter:
        api.chat(price=(1, 10))("?")
        api.embedder(price=1000).embed(["one two", "three"])
    taken = meter.take()
    assert (taken["llm_calls"], taken["embedding_tokens"], taken["cost_usd"]) == (1, 3, pytest.approx(0.005))
    assert session.cost(taken["bills"], [api.chat(price=(0, 0)), api.embedder(price=2000)]) == 0.006


def test_the_service_tier_and_the_providers_own_figure_are_billed(api, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    usual, dearer = (
        adapters.OpenAIChat("gpt-5-mini", options=each) for each in ({}, {"service_tier": "priority"})
    )
    served = usual._endpoint.price(Bill(CHAT, 1000, 100, tier="priority"))
    assert served == dearer.cost(1000, 100) > usual.cost(1000, 100)
    assert adapters.OpenAIEmbedder().cost(1_000_000) == pytest.approx(0.02)
    api.script = [completion(usage={"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.5})]
    assert api.chat()("?").cost_usd == 0.5


@pytest.mark.parametrize(
    "first",
    [{"error": {"code": 502, "message": "try again in 1ms"}}, completion("You live", "error"), b'{"choi'],
)
def test_a_failure_under_status_200_is_retried(api, first):
    api.script = [first]
    with pytest.warns(MemobenchWarning, match="made again"):
        assert api.chat()("?") == "Paris"


def test_a_reasoning_model_works_by_default(api):
    def respond(request):
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "Unsupported value: 'temperature'") if "temperature" in request else None

    api.respond, model = respond, api.chat(max_tokens=9)
    assert [model("?"), model("?")] == ["Paris"] * 2
    assert (len(api.requests), api.requests[-1]["max_completion_tokens"]) == (4, 9)


def test_a_complaint_is_understood_even_if_the_key_is_part_of_it(api):
    api.script = [error(400, f"temperature-{KEY} is not supported")]
    assert api.chat()("?") == "Paris"


def test_an_error_keeps_the_sdks_type(api):
    import openai

    api.script = [429]
    with pytest.raises(openai.RateLimitError):
        api.embedder().embed(["tea"])


def test_the_factory_of_a_store_needs_no_price():
    from langchain_core.vectorstores import InMemoryVectorStore

    from memobench.candidates.candidate import candidates_of
    from memobench.testing import FakeEmbedder

    system = adapters.LangChainMemory(embedder := FakeEmbedder(4), store=InMemoryVectorStore)
    assert candidates_of({"mine": system}, timeout=None)[0].models == (embedder,)


def test_a_format_that_is_refused_is_asked_for_in_words(api):
    api.respond = lambda request: error(400, "response_format: no") if "response_format" in request else None
    form = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"title": "Facts"}}}
    chat(api.chat(), {**prompt_request("?"), "response_format": form})
    sent = [each.get("response_format", {}).get("type") for each in api.requests]
    assert sent == ["json_schema", "json_object", None]
    assert "Facts" in api.requests[-1]["messages"][0]["content"]


def test_an_option_that_is_refused_is_named_and_is_no_systems_fault(api, session):
    api.script = [error(400, "Unknown parameter: 'top_k'")]
    with session.meter(0).active() as meter, pytest.raises(ModelFailure):
        api.chat(options={"top_k": 1})("?")
    assert "take it out of options" in meter.outage


def test_an_attempt_that_timed_out_counts_against_the_cap(api, tmp_path):
    api.script = [HANG] * 2
    with ModelSession(tmp_path, max_cost_usd=0.15) as session, pytest.raises(RunStopped):
        session.client(READER, api.chat(price=(0, 1000), max_tokens=100, timeout=0.2)).ask("?")
    assert session.budget.by_payer[READER] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("response", "price", "requests"),
    [
        (completion(None, "content_filter"), None, 1),
        (error(400, "flagged by the content filter"), None, 1),
        (completion(usage={"prompt_tokens": 2050, "completion_tokens": 3}), (1, 1), 1),
        (completion(usage={"prompt_tokens": 2050, "completion_tokens": 3}), None, 2),
        (error(400, "maximum context length"), (1, 1), 2),
    ],
)
def test_a_failure_that_recurs_is_never_paid_twice(api, tmp_path, response, price, requests):
    api.respond = lambda request: response
    for _ in range(2):
        with ModelSession(tmp_path) as session:
            client = session.client(READER, api.chat(price=price))
            with pytest.raises(ModelFailure):
                client.ask("word " * 9000)
            assert client.cached("word " * 9000).recurs
    assert len(api.requests) == requests


@pytest.mark.parametrize(
    "response", [error(429, code="insufficient_quota"), error(400, "odd"), error(401, KEY)]
)
def test_an_empty_account_or_a_wrong_setting_is_an_outage(api, session, response):
    api.script = [response]
    client = session.client(READER, api.chat())
    with pytest.raises(ModelFailure) as raised:
        client.ask("?")
    assert (raised.value.recurs, KEY in str(raised.value), client.ask("?").text) == (False, False, "Paris")


def test_embedders_and_rerankers_count_against_the_cap(api, tmp_path):
    def reranker(**settings):
        return adapters.CohereReranker(base_url=api.url.removesuffix("/v1"), api_key=KEY, **settings)

    with ModelSession(tmp_path, max_cost_usd=0.003) as session, session.meter(0).active():
        for unpriced in (api.embedder(), reranker()):
            with pytest.raises(MemobenchError, match="cannot be enforced"):
                session.check([unpriced])
        api.script = [503]
        reranker(price=2).rerank("tea", [Document("a", "tea")], 1)
        with pytest.raises(RunStopped):
            api.embedder(price=1000).embed(["tea"])
    assert (len(api.requests), session.budget.total_usd) == (2, 0.002)


def test_a_function_round_a_hosted_model_is_billed_once(api, tmp_path):
    hosted = api.chat(price=(1, 10))

    class Polite:
        max_tokens, cost = hosted.max_tokens, hosted.cost

        def __call__(self, prompt):
            return hosted(f"Please: {prompt}").upper()

    with ModelSession(tmp_path, max_cost_usd=0.03) as session:
        reply = session.client(READER, Polite()).ask("?")
    assert (reply.text, reply.cost_usd, session.budget.total_usd) == ("PARIS", 0.002, 0.002)

"""The chat models: for real on small local models, and against an imitation for a service's errors."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memobench import MemobenchError, MemobenchWarning
from memobench.adapters import OpenAIChat, TransformersChat
from memobench.models.retries import MAX_ATTEMPTS
from tests.adapters.loopback import serving
from tests.fake_provider import KEY

backend = pytest.mark.backend
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France? Answer in one word."


def chat(api, **settings):
    return OpenAIChat("gpt-4o-mini", base_url=api.url, **{"api_key": KEY} | settings)


def ending(api, finish_reason, **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", **message}}
    api.alter = lambda body: body | {"choices": [choice]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"price": 0.15}, "price is .input, output."),
        ({"price": (-1, 1)}, "price is"),
        ({"max_tokens": 0}, "max_tokens must be"),
        ({"options": {"max_completion_tokens": 9999}}, 'sets "max_completion_tokens" itself'),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(MemobenchError, match=message):
        OpenAIChat("gpt-4o-mini", **settings)


@backend
def test_a_real_server_answers_as_the_same_model_does_in_process():
    def command(port):
        serve = ["serve", SMOL, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
        return [sys.executable, "-m", "transformers.cli.transformers", *serve]

    local = TransformersChat(SMOL, max_tokens=16)(CAPITAL)
    with serving(command, env=os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"}) as port:
        url = f"http://127.0.0.1:{port}/v1"
        reply = OpenAIChat(SMOL, base_url=url, price=(1, 2), max_tokens=16)(CAPITAL)
        cut = OpenAIChat(SMOL, base_url=url, max_tokens=2)("Write a long story.")
    assert "Paris" in reply
    assert (reply.strip(), reply.input_tokens, reply.truncated) == (local, local.input_tokens, False)
    assert reply.cost_usd == pytest.approx((reply.input_tokens + 2 * reply.output_tokens) / 1e6)
    assert (cut.output_tokens, cut.truncated, cut.cost_usd) == (2, True, None)


@backend
def test_prices_come_from_the_provider_at_the_address(api, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    model = OpenAIChat("gpt-4o-mini")
    assert model.cost(1000, 100) == pytest.approx(1000 * 0.15e-6 + 100 * 0.6e-6)
    assert model.cost(1000, 100, cached_tokens=500) < model.cost(1000, 100)
    assert OpenAIChat("no-such-model").cost(1, 1) is None
    assert chat(api)("?").cost_usd is None


@backend
def test_a_missing_key_is_named_before_any_call(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(MemobenchError, match="set OPENAI_API_KEY"):
        OpenAIChat("gpt-4o-mini").clear()


@backend
def test_the_request_holds_the_settings(api):
    chat(api, max_tokens=7)("?")
    pickle.loads(pickle.dumps(chat(api, temperature=None, options={"seed": 1})))("?")
    asked = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "?"}]}
    assert api.requests == [
        asked | {"max_tokens": 7, "temperature": 0},
        asked | {"max_tokens": 2000, "seed": 1},
    ]


@backend
def test_usage_that_is_not_reported_is_missing(api):
    api.alter = lambda body: {"choices": body["choices"]}
    reply = chat(api, price=(1, 1))("?")
    assert (reply, reply.input_tokens, reply.output_tokens, reply.cost_usd) == ("Paris", None, None, None)


@backend
def test_transient_errors_are_retried_with_a_warning(api):
    api.script = [429, 503]
    with pytest.warns(MemobenchWarning, match="made again"):
        assert chat(api)("?") == "Paris"
    assert len(api.requests) == 3


@backend
@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (503, MAX_ATTEMPTS)])
def test_an_error_that_lasts_is_raised(api, status, attempts):
    api.status = status
    with pytest.raises(Exception, match="try later"):
        chat(api)("?")
    assert len(api.requests) == attempts


@backend
@pytest.mark.parametrize(
    ("finish_reason", "message", "error"),
    [
        ("stop", {"content": None, "refusal": "I cannot help."}, "refused to answer: I cannot help"),
        ("content_filter", {"content": "Par"}, "refused to answer: content filter"),
        ("length", {"content": ""}, "before writing any text; raise max_tokens"),
    ],
)
def test_a_refusal_or_no_text_is_a_failure_that_still_costs(api, finish_reason, message, error):
    ending(api, finish_reason, **message)
    with pytest.raises(MemobenchError, match=error) as raised:
        chat(api, price=(1, 10))("?")
    assert (raised.value.bills[0].cost_usd, len(api.requests)) == (0.002, 1)


@backend
def test_an_answer_that_is_no_completion_points_at_the_address(api):
    api.alter = lambda body: {"status": "ok"}
    with pytest.raises(MemobenchError, match="check base_url"):
        chat(api)("?")


@backend
def test_a_key_that_the_server_echoes_is_hidden(api):
    model = chat(api, api_key="wrong-horse")
    with pytest.raises(MemobenchError, match="401") as raised:
        model("?")
    assert "wrong-horse" not in f"{raised.value} {model} {model.settings()}"


@backend
def test_a_local_encoder_decoder_answers_from_several_threads():
    model = TransformersChat("google/flan-t5-small", max_tokens=6)
    with ThreadPoolExecutor(2) as threads:
        short, long = threads.map(model, ["Ann has a cat. What animal does Ann have?", "Write a long story."])
    assert ("cat" in short, short.truncated, short.cost_usd) == (True, False, 0)
    assert (long.output_tokens, long.truncated) == (6, True)


@backend
def test_a_local_chat_model_gives_its_answer_without_the_prompt():
    reply = TransformersChat(SMOL, max_tokens=16)(CAPITAL)
    assert ("Paris" in reply, CAPITAL in reply, reply.truncated) == (True, False, False)


@backend
def test_a_prompt_too_long_for_a_local_model_is_refused_not_cut():
    with pytest.raises(MemobenchError, match="takes 8,192 tokens, and this call needs 9,"):
        TransformersChat(SMOL)("word " * 9000)


@backend
def test_a_local_folder_without_a_model_is_one_message(tmp_path):
    with pytest.raises(MemobenchError, match="TransformersChat cannot load"):
        TransformersChat(str(tmp_path)).clear()

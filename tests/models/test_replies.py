"""Reading what providers send: text, endings, usage and errors."""

import email.utils
import time
from types import SimpleNamespace

import pytest

from memobench.models.bills import CHAT, Bill, read_bill
from memobench.models.failures import Cause, ModelFailure, diagnose
from memobench.models.replies import check_prompt_was_read, raise_error_in, read_choice, without_thinking
from memobench.models.retries import MAX_ATTEMPTS, with_retries


class HttpError(Exception):
    def __init__(self, status, text="", **headers):
        super().__init__(text)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.response = SimpleNamespace(status_code=status, headers=headers)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("<think>\nLinz?\n</think>\n\nGraz", "Graz"),
        ("Linz?\n</think>\nGraz", "Graz"),
        ("<think>a</think><think>b</think>Graz", "Graz"),
        ("Graz <think>or Linz?</think>", "Graz"),
        ("<think>a</think>\n<think>Linz, or", ""),
        ("<thought>Linz?</thought>Graz", "Graz"),
        ("[THINK]Linz?[/THINK]Graz", "Graz"),
        (
            "<|channel|>analysis<|message|>Linz?<|end|><|start|>assistant<|channel|>final<|message|>Graz",
            "Graz",
        ),
        ("<thinking>Linz, or", ""),
        ("She uses the <think> tag", "She uses the <think> tag"),
        ('{"fact": "likes </think>"}', '{"fact": "likes </think>"}'),
    ],
)
def test_thinking_is_left_out(reply, text):
    assert without_thinking(reply) == text


def test_the_text_is_taken_out_of_parts():
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Linz?"}]},
        {"type": "reasoning", "text": "Linz?"},
        *({"type": "text", "text": text} for text in ("Gr", "az")),
    ]
    assert read_choice({"message": {"content": parts}}, Bill(CHAT))["message"]["content"] == "Graz"


@pytest.mark.parametrize(
    "finish", ["error", "insufficient_system_resource", "abort", "network_error", "OTHER"]
)
def test_a_reply_that_broke_off_is_transient_and_billed(finish):
    with pytest.raises(ModelFailure) as raised:
        read_choice({"message": {"content": "You live"}, "finish_reason": finish}, Bill(CHAT, 5, 2))
    assert (raised.value.cause, raised.value.bills) == (Cause.TRANSIENT, (Bill(CHAT, 5, 2),))


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("end_turn", "stop"),
        (None, "stop"),
        ("MAX_TOKENS", "length"),
        ("content_filter: SAFETY", "content_filter"),
    ],
)
def test_each_providers_ending_gets_openais_name(given, read):
    assert (
        read_choice({"message": {"content": "x"}, "finish_reason": given}, Bill(CHAT))["finish_reason"]
        == read
    )


@pytest.mark.parametrize(
    "usage",
    [
        {
            "completion_tokens": 1005,
            "total_tokens": 1105,
            "completion_tokens_details": {"reasoning_tokens": 1000},
        },
        {
            "completion_tokens": 5,
            "total_tokens": 1105,
            "completion_tokens_details": {"reasoning_tokens": 1000},
        },
        {
            "completion_tokens": 5,
            "total_tokens": 105,
            "completion_tokens_details": {"reasoning_tokens": 1000},
        },
        {"completion_tokens": 5, "total_tokens": 1105},
        {"completion_tokens": 1005, "completion_tokens_details": None},
        {"prompt_tokens": 10, "cache_read_input_tokens": 90, "completion_tokens": 1005},
    ],
)
def test_reasoning_and_cached_tokens_are_billed_once(usage):
    assert read_bill(CHAT, {"usage": {"prompt_tokens": 100} | usage})[1:3] == (100, 1005)


@pytest.mark.parametrize(
    ("text", "counted", "cut"),
    [("word " * 9000, 2050, True), ("記憶" * 9000, 4096, True), ("word " * 2000, 2050, False)],
    ids=["words", "no spaces", "whole"],
)
def test_a_prompt_that_the_server_cut_is_noticed(text, counted, cut):
    try:
        check_prompt_was_read([{"content": text}], Bill(CHAT, counted, 1))
    except ModelFailure as failure:
        assert (cut, failure.recurs) == (True, True)  # noqa: PT017
    else:
        assert not cut


@pytest.mark.parametrize(
    ("status", "text", "cause"),
    [
        (429, "insufficient_quota", Cause.UNAVAILABLE),
        (429, "You exceeded your current quota. GenerateRequestsPerMinutePerProject", Cause.RATE_LIMIT),
        (429, "You exceeded your current quota. GenerateRequestsPerDayPerProject", Cause.UNAVAILABLE),
        (429, "Request too large for gpt-4o on tokens per min", Cause.TOO_LONG),
        (400, "Your credit balance is too low", Cause.UNAVAILABLE),
        (400, "API key not valid", Cause.UNAVAILABLE),
        (400, "x is not a valid model ID", Cause.UNAVAILABLE),
        (402, "Insufficient Balance", Cause.UNAVAILABLE),
        (404, "model 'm' not found", Cause.UNAVAILABLE),
        (400, "prompt is too long: 210000 tokens", Cause.TOO_LONG),
        (400, "the request exceeds the available context size", Cause.TOO_LONG),
        (400, "The input token count (9) exceeds the maximum number of tokens", Cause.TOO_LONG),
        (500, "input is too large to process", Cause.TOO_LONG),
        (400, "filtered by the content management policy", Cause.REFUSED),
        (403, "Your input was flagged", Cause.REFUSED),
        (400, "tools[0] has no name", Cause.REJECTED),
        (503, "Loading model", Cause.TRANSIENT),
        (529, "Overloaded", Cause.TRANSIENT),
    ],
)
def test_an_error_means_the_same_in_the_status_and_in_the_body(status, text, cause):
    wrapped = RuntimeError("extraction failed")
    wrapped.__cause__ = HttpError(status, text)
    with pytest.raises(ModelFailure, match=text[:5]) as raised:
        raise_error_in({"error": {"code": status, "message": text}})
    assert diagnose(wrapped).cause == raised.value.cause == cause


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (HttpError(429, Retry_After="7"), 7),
        (HttpError(429, retry_after="7", retry_after_ms="250"), 0.25),
        (HttpError(429, "{'retryDelay': '22s'}"), 22),
        (HttpError(429, "Please try again in 120ms."), 0.12),
        (HttpError(429, "Please retry after 20 seconds."), 20),
        (HttpError(429, Retry_After="soon"), None),
    ],
)
def test_the_servers_wait_is_found(error, seconds):
    assert diagnose(error).wait_s == pytest.approx(seconds)


def test_a_wait_may_be_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    assert diagnose(HttpError(429, Retry_After=email.utils.formatdate(30, usegmt=True))).wait_s == 30


def waits_for(error):
    waits = []

    def attempt():
        raise error

    with pytest.raises(type(error)):
        with_retries(attempt, lambda seconds, failure: waits.append(seconds))
    return waits


def test_a_limit_by_the_minute_is_outlasted_without_advice():
    assert 60 < sum(waits_for(HttpError(429))) < 90


def test_a_busy_server_gets_doubling_waits():
    waits = waits_for(ConnectionResetError())
    assert len(waits) == MAX_ATTEMPTS - 1
    assert 1.5 <= waits[2] <= 2


@pytest.mark.parametrize(
    "error", [HttpError(400), HttpError(401), HttpError(429, Retry_After="86400"), KeyError()]
)
def test_a_lasting_error_is_not_retried(error):
    assert waits_for(error) == []

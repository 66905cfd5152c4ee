"""Reading a chat model's reply: its text without the thinking, and whether the model finished it."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from .bills import Bill
from .failures import Cause, ModelFailure, cause_of, wait_in

_FILTERED = {"content_filter", "content_filtered", "refusal", "safety", "recitation", "prohibited_content"}
_FILTERED |= {"blocklist", "spii", "sensitive", "guardrail_intervened"}
_CUT_OFF = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
_BROKEN = re.compile("error|abort|cancel|insufficient|malformed|time.?out|overload|fail|^other$")
_THINK_TAGS = (("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷"))
# These also occur in ordinary text, so they count only at the start of a reply.
_LEADING_TAGS = (
    *((f"<{name}>", f"</{name}>") for name in ("thinking", "thought", "reasoning", "seed:think")),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
)
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{3}")  # at least a token
_SMALLEST_WINDOW = 1020  # a server that counts fewer tokens than this is not counting the whole prompt


def without_thinking(text: str) -> str:
    """Return a reply without the thoughts that a server left in it. Unfinished thoughts leave nothing.

    >>> without_thinking("<think>Linz?</think> Graz"), without_thinking("Linz?</think>Graz")
    ('Graz', 'Graz')
    >>> without_thinking("<think>Linz, or")
    ''
    """
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return text  # the tags are quoted, if there are any
    for opening, closing in (*_LEADING_TAGS, *_THINK_TAGS):
        if text.lstrip().startswith(opening):
            text = text.partition(closing)[2].lstrip()
    for opening, closing in _THINK_TAGS:
        first, *blocks = text.split(opening)
        if closing in first:  # the chat template opened the block
            first = first.rpartition(closing)[2].lstrip()
        if blocks and (not first.strip() or closing in text):
            text = (first + "".join(block.partition(closing)[2] for block in blocks)).strip()
        elif not blocks:
            text = first
    return text


def text_in(content: Any) -> str:
    """Return a message's text, which may come as a list of parts."""
    if isinstance(content, Mapping):
        is_text = content.get("type", "text") in ("text", "input_text", "output_text")
        return text_in(content.get("text")) if is_text and not content.get("thought") else ""
    return "".join(map(text_in, content)) if isinstance(content, list) else str(content or "")


def raise_error_in(body: Any, bills: Iterable[Bill] = ()) -> None:
    """Raise the error that some servers send under status 200."""
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, Mapping) or not (body.get("error") or body.get("object") == "error"):
        return
    error = body.get("error") or body
    text = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    codes = [str(error.get(name)) for name in ("code", "status")] if isinstance(error, Mapping) else []
    status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    cause = cause_of(status or (429 if re.search("(?i)rate.?limit", text) else None), text)
    if cause is Cause.UNKNOWN and re.search(
        "(?i)overload|server.error|unavailable|time.?out|try again", text
    ):
        cause = Cause.TRANSIENT
    raise ModelFailure(f"the server reported an error: {text[:1000]}", cause, wait_in(text), tuple(bills))


def read_choice(choice: Mapping[str, Any], bill: Bill) -> dict[str, Any]:
    """Return a completion's `message` and `finish_reason` in OpenAI's own words; raise if it broke off."""
    billed = None if bill.input_tokens is None else (bill,)
    raise_error_in(choice, billed or ())
    finish = str(choice.get("finish_reason") or "stop").lower().partition(":")[0]
    if _BROKEN.search(finish):
        raise ModelFailure(f'the reply broke off (finish_reason "{finish}")', Cause.TRANSIENT, bills=billed)
    given = choice.get("message") or {}
    message = {"role": "assistant", "content": without_thinking(text_in(given.get("content")))}
    message |= {name: given[name] for name in ("tool_calls", "refusal") if given.get(name)}
    ended = "tool_calls" if "tool_calls" in message else "stop"
    finish = "content_filter" if finish in _FILTERED else "length" if finish in _CUT_OFF else ended
    return {"message": message, "finish_reason": finish} | (
        {"logprobs": choice["logprobs"]} if choice.get("logprobs") else {}
    )


def check_prompt_was_read(messages: Iterable[Mapping[str, Any]], bill: Bill) -> None:
    """Raise if the server counted fewer tokens than the prompt has words: it cut it, as Ollama does."""
    counted = bill.input_tokens or 0
    if counted < _SMALLEST_WINDOW:
        return
    text = " ".join(text_in(message.get("content")) for message in messages)
    least = len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)))
    if counted < 0.9 * least:
        raise ModelFailure(
            f"the server read only {counted:,} tokens of a prompt of over {least:,}; give it a longer "
            "context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or lower context_tokens",
            Cause.TOO_LONG,
            bills=(bill,),
        )


def is_blank(choice: Mapping[str, Any]) -> bool:
    """Tell whether the model ended by itself without a word, which may be chance."""
    message = choice["message"]
    return choice["finish_reason"] == "stop" and not (message["content"].strip() or message.get("refusal"))


def check_answered(choice: Mapping[str, Any], name: str, bills: Iterable[Bill]) -> None:
    """Raise if a choice that `read_choice` gave is a refusal, or has no text."""
    text, finish = str(choice["message"]["content"]), choice["finish_reason"]
    if (refusal := choice["message"].get("refusal")) or finish == "content_filter":
        problem = f"refused to answer: {refusal or 'content filter'}"
    elif text.strip():
        return
    elif finish == "length":
        problem = "used all its tokens before writing any text; raise max_tokens"
    else:
        problem = "gave an empty reply"
    raise ModelFailure(f"{name} {problem}", Cause.REFUSED, bills=tuple(bills))

"""The `/chat/completions` route, for a hosted model and for a plain function alike."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..bills import total
from ..cache import digest
from ..calls import call
from ..dialects import format_instruction
from ..endpoints import Answer, Endpoint, endpoint_of, prompt_request
from ..failures import ModelFailure
from ..replies import text_in
from .errors import GatewayError

# Any other field names the system's own choice of model, or may cost more than the budget has reserved.
_PASSED_ON = (
    "tools", "tool_choice", "parallel_tool_calls", "response_format", "temperature", "top_p", "stop", "seed",
    "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs",
)  # fmt: skip
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_FENCED = re.compile(r"\s*```\w*\s*(.*)```\s*", re.DOTALL)
_TOOLS = """\
You {may} call these tools:
{tools}
To call them, reply with nothing but JSON of the form \
{{"tool_calls": [{{"name": "...", "arguments": {{...}}}}]}}."""


def complete(model: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    """Return the chat completion that `model` gives for a request, whatever model that names."""
    endpoint, request = endpoint_of(model), _request_in(body)
    if endpoint.address:
        answer = _ask_hosted(endpoint, request, body.get("max_completion_tokens") or body.get("max_tokens"))
        choice = dict(answer.body)
    else:
        answer = call(endpoint, prompt_request(_as_prompt(request)))
        choice = _with_tool_calls(answer.body, request)
    message = dict(choice["message"])
    if _wants_json(request):
        message["content"] = _unfenced(message["content"])
    if not message["content"] and "tool_calls" in message:
        message["content"] = None
    given = total(bill.input_tokens for bill in answer.bills) or 0
    written = total(bill.output_tokens for bill in answer.bills) or 0
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": body.get("model") or endpoint.name,
        "choices": [{"index": 0, "logprobs": None, **choice, "message": message}],
        "usage": {"prompt_tokens": given, "completion_tokens": written, "total_tokens": given + written},
    }


def chunks(completion: Mapping[str, Any], body: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a completion as a stream. It comes at once, since only a whole reply can be checked and kept."""
    (choice,) = completion["choices"]
    chunk = {name: completion[name] for name in ("id", "created", "model")} | {
        "object": "chat.completion.chunk"
    }
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{**each, "index": place} for place, each in enumerate(delta["tool_calls"])]
    yield chunk | {
        "choices": [{"index": 0, "delta": delta, "logprobs": choice["logprobs"], "finish_reason": None}]
    }
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": completion["usage"]}


def _request_in(body: Mapping[str, Any]) -> dict[str, Any]:
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages or not all(isinstance(each, dict) for each in messages):
        raise GatewayError("messages must be a list of one or more objects")
    if body.get("n") not in (None, 1):
        raise GatewayError("n must be 1; send the request again for another reply")
    if body.get("functions") or any(tool["type"] != "function" for tool in body.get("tools") or ()):
        raise GatewayError('only tools of the type "function" are served')
    fields = {name: body[name] for name in _PASSED_ON if body.get(name) not in (None, [])}
    return fields | {"messages": [*map(_portable, messages)]}


def _portable(message: Mapping[str, Any]) -> dict[str, Any]:
    """Return a message as every server takes it: as plain text, and without OpenAI's own role."""
    content = message.get("content")
    if isinstance(content, list):
        if any(part.get("type") not in _TEXT_PARTS for part in content):
            raise GatewayError("a message may hold only text")
        content = "\n".join(map(text_in, content))
    role = "system" if message["role"] == "developer" else message["role"]
    return {
        **{name: value for name, value in message.items() if value is not None},
        "role": role,
        "content": content,
    }


def _ask_hosted(endpoint: Endpoint, request: Mapping[str, Any], limit: Any) -> Answer:
    """Systems allow replies far longer than they get, so that is reserved only once a reply needs it."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise GatewayError("max_tokens must be a whole number, 1 or more")
    usual: Any = endpoint.model.max_tokens or limit
    answer = call(endpoint, {**request, "max_tokens": min(limit, usual) if limit else usual})
    if answer.body["finish_reason"] == "length" and limit and limit > usual:
        try:
            return call(endpoint, {**request, "max_tokens": limit})
        except ModelFailure as failure:
            if not failure.recurs:
                raise
    return answer


def _as_prompt(request: Mapping[str, Any]) -> str:
    """Return a request in words, for a function that takes only a prompt."""
    messages = request["messages"]
    is_dialogue = any(message["role"] not in ("system", "user") for message in messages)
    parts = []
    for message in messages:
        calls = [each["function"] for each in message.get("tool_calls", ())]
        text = text_in(message["content"]) + (json.dumps({"tool_calls": calls}) if calls else "")
        parts.append(f"{message['role']}: {text}" if is_dialogue else text)
    if tools := _offered_tools(request):
        may = "may" if request.get("tool_choice", "auto") == "auto" else "must"
        parts.append(_TOOLS.format(may=may, tools=json.dumps(tools, ensure_ascii=False)))
    if _wants_json(request):
        parts.append(format_instruction(request["response_format"]))
    return "\n\n".join(parts)


def _offered_tools(request: Mapping[str, Any]) -> list[Any]:
    choice, tools = request.get("tool_choice"), [tool["function"] for tool in request.get("tools", ())]
    if isinstance(choice, Mapping) and "function" in choice:
        return [tool for tool in tools if tool["name"] == choice["function"]["name"]]
    return [] if choice == "none" else tools


def _with_tool_calls(choice: Mapping[str, Any], request: Mapping[str, Any]) -> dict[str, Any]:
    """Return a function's reply as tool calls, if it has the form that its prompt asks for."""
    names, calls = [tool["name"] for tool in _offered_tools(request)], []
    with suppress(ValueError, KeyError, TypeError):
        reply = json.loads(_unfenced(choice["message"]["content"])) if names else {}
        is_forced = len(names) == 1 and request.get("tool_choice", "auto") != "auto"
        if is_forced and isinstance(reply, dict) and "tool_calls" not in reply:  # it gave the arguments alone
            reply = {"tool_calls": [{"name": names[0], "arguments": reply}]}
        calls = [(each["name"], each["arguments"]) for each in reply["tool_calls"]]
    if not calls:
        return dict(choice)
    tool_calls = [
        {
            "id": f"call_{digest(len(request['messages']), place, name)[:16]}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for place, (name, given) in enumerate(calls)
    ]
    return {
        "message": {"role": "assistant", "content": "", "tool_calls": tool_calls},
        "finish_reason": "tool_calls",
    }


def _wants_json(request: Mapping[str, Any]) -> bool:
    return request.get("response_format", {}).get("type") in ("json_object", "json_schema")


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1].strip() if fenced else text

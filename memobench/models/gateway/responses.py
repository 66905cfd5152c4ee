"""The `/responses` route. It is translated to a chat completion, which every server has."""

from collections.abc import Iterator, Mapping
from typing import Any

from .chat import complete
from .errors import GatewayError

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def respond(model: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    completion = complete(model, _as_chat_request(body))
    (choice,), usage = completion["choices"], completion["usage"]
    id, reason = completion["id"].removeprefix("chatcmpl-"), _INCOMPLETE.get(choice["finish_reason"])
    return {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": completion["created"],
        "model": completion["model"],
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": list(_output(choice["message"], id)),
        "tools": body.get("tools") or [],
        "tool_choice": body.get("tool_choice") or "auto",
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "text": body.get("text") or {"format": {"type": "text"}},
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "output_tokens": usage["completion_tokens"],
            "total_tokens": usage["total_tokens"],
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def events(response: Mapping[str, Any], body: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a response as the events of a stream."""
    for number, (kind, fields) in enumerate(_events(response)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(response: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty: dict[str, Any] = {"content": []} if item["type"] == "message" else {"arguments": ""}
        yield "output_item.added", {"output_index": index, "item": {**item, **empty, "status": "in_progress"}}
        for part in item.get("content", ()):
            name, at = "refusal" if "refusal" in part else "text", at | {"content_index": 0}
            yield "content_part.added", at | {"part": {**part, name: ""}}
            yield f"{part['type']}.delta", at | {"delta": part[name], "logprobs": []}
            yield f"{part['type']}.done", at | {name: part[name], "logprobs": []}
            yield "content_part.done", at | {"part": part}
        if "arguments" in item:
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _as_chat_request(body: Mapping[str, Any]) -> dict[str, Any]:
    if stateful := [
        name for name in ("previous_response_id", "conversation", "background") if body.get(name)
    ]:
        raise GatewayError(
            f"{stateful[0]} is not served, since responses are not stored; send the whole input"
        )
    if "input" not in body:
        raise GatewayError("input must be a text, or a list of items")
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    given = body["input"]
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        _add_item(messages, item)
    form, choice = (body.get("text") or {}).get("format"), body.get("tool_choice")
    return {
        **{name: body.get(name) for name in ("model", "temperature", "top_p", "parallel_tool_calls")},
        "messages": messages,
        "max_tokens": body.get("max_output_tokens"),
        "tools": [*map(_nested, body.get("tools") or ())],
        "tool_choice": _nested(choice) if isinstance(choice, Mapping) else choice,
        "response_format": _nested(form) if form and form["type"] != "text" else None,
    }


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """A chat request keeps the fields of a tool or a format under the name of its type."""
    fields = {name: value for name, value in flat.items() if name != "type" and value is not None}
    return {"type": flat["type"], **({flat["type"]: fields} if fields else {})}


def _add_item(messages: list[dict[str, Any]], item: Mapping[str, Any]) -> None:
    kind = item.get("type", "message")
    if kind == "message":
        messages.append({"role": item["role"], "content": item["content"]})
    elif kind == "function_call":
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": None})
        function = {"name": item["name"], "arguments": item["arguments"]}
        call = {"id": item["call_id"], "type": "function", "function": function}
        messages[-1].setdefault("tool_calls", []).append(call)
    elif kind == "function_call_output":
        messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
    elif kind != "reasoning":
        raise GatewayError(f'an input item of the type "{kind}" is not served')


def _output(message: Mapping[str, Any], id: str) -> Iterator[dict[str, Any]]:
    if message["content"] is not None:
        part = {"type": "output_text", "text": message["content"], "annotations": []}
        if "refusal" in message:
            part = {"type": "refusal", "refusal": message["refusal"]}
        yield {
            "type": "message",
            "id": f"msg_{id}",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
    for place, call in enumerate(message.get("tool_calls", ())):
        ids = {"id": f"fc_{id}{place}", "call_id": call.get("id") or f"call_{place}"}
        yield {"type": "function_call", "status": "completed", **ids, **call["function"]}

"""Rewording a chat request for a server that refuses one of its fields."""

import json
import re
from collections.abc import Mapping
from typing import Any

from .replies import text_in

_OPTIONAL = (
    "temperature", "top_p", "frequency_penalty", "presence_penalty", "stop", "seed", "logit_bias",
    "top_logprobs", "logprobs", "parallel_tool_calls", "tool_choice", "reasoning_effort", "verbosity",
)  # fmt: skip
_NEW_LIMIT = "max_completion_tokens"
_FORMAT_NAMES = "response.?format|json.(object|schema|mode)|structured output|response.mime"


class Dialect:
    """What one server has refused. Later requests are worded so that it takes them at the first try."""

    def __init__(self, *, at_openai: bool) -> None:
        # OpenAI's reasoning models refuse the old name, and several other servers ignore the new one.
        self._refused: set[str] = {"max_tokens"} if at_openai else set()

    def worded(self, request: Mapping[str, Any]) -> dict[str, Any]:
        refused = self._refused
        body = {name: value for name, value in request.items() if name not in refused}
        if "max_tokens" in refused:
            body[_NEW_LIMIT] = request["max_tokens"]
        if (wanted := _format_of(request)) and wanted in refused:
            form = body.pop("response_format")
            if form["type"] == "json_schema" and "json_object" not in refused:
                body["response_format"] = {"type": "json_object"}
            body["messages"] = with_instruction(body["messages"], format_instruction(form))
        return body

    def learn(self, sent: Mapping[str, Any], complaint: str, fixed: Mapping[str, Any]) -> str | None:
        """Note and return what the server complains of, if it can be left out. `fixed` fields cannot."""
        found = None
        if "max_tokens" in sent and _NEW_LIMIT in complaint and re.search("(?i)support|instead", complaint):
            found = "max_tokens"
        elif "response_format" not in fixed and re.search(_FORMAT_NAMES, complaint, re.IGNORECASE):
            found = _format_of(sent)
        if not found:
            named = (name for name in _OPTIONAL if name in sent and re.search(rf"(?i)\b{name}\b", complaint))
            found = next((name for name in named if name not in fixed), None)
        if found:
            self._refused.add(found)
        return found


def _format_of(request: Mapping[str, Any]) -> str | None:
    form = request.get("response_format")
    kind = form.get("type") if isinstance(form, Mapping) else None
    return str(kind) if kind in ("json_object", "json_schema") else None


def format_instruction(form: Mapping[str, Any]) -> str:
    """Return a response format in words, for a model that cannot be held to it."""
    schema = (form.get("json_schema") or {}).get("schema")
    fitting = f" It must fit this JSON schema:\n{json.dumps(schema, ensure_ascii=False)}" if schema else ""
    return f"Reply with one JSON object and nothing else.{fitting}"


def with_instruction(messages: list[Any], instruction: str) -> list[Any]:
    if messages and messages[0].get("role") == "system":  # many chat templates take only one
        first = {**messages[0], "content": f"{text_in(messages[0].get('content'))}\n\n{instruction}"}
        return [first, *messages[1:]]
    return [{"role": "system", "content": instruction}, *messages]

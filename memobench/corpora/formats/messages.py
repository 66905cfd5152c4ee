"""One message as apps and libraries log it: who spoke, and what a person saw of it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .fields import fold, is_blank, is_list, is_nested

USER, ASSISTANT, UNSEEN = "user", "assistant", "unseen"

_ROLES = {
    **dict.fromkeys(["user", "human"], USER),
    **dict.fromkeys(["assistant", "ai", "gpt", "bot", "model", "agent", "chatgpt", "chatbot"], ASSISTANT),
}
_PRODUCTS = ("claude", "gemini", "bard", "bing", "copilot", "llm", "aiassistant")  # as a role, not as a name
_UNSEEN_ROLE = re.compile(
    r"system|developer|observation|ipython|thinking|thoughts?|reasoning|itemreference"
    r"|(tool|function)s?(calls?|use|results?|responses?|returns?|outputs?|calloutput)?"
    r"|(websearch|filesearch|codeinterpreter|computer|mcp|customtool|imagegeneration|localshell)call(output)?"
)
_UNSEEN_PART = re.compile(
    r"thinking|thought|reasoning|tool|function|summary_text|search_result|execution|tether_|system_error"
)
_HIDDEN_FLAGS = (
    *("is_visually_hidden_from_conversation", "is_thinking_preamble_message", "is_user_system_message"),
    *("hidden", "is_hidden", "isMeta", "isSidechain"),
)
_PARTS_IN_A_CELL = re.compile(r'\[\s*\{\s*"type":\s*"(text|(in|out)put_text|thinking|tool_use|tool_result)"')

_CODE = r"```.*?```|`[^`\n]*`"  # in which a reply may speak of these tags
_PLACEHOLDER = "This block is not supported on your current device yet."
_UNSEEN_MARKUP = re.compile(
    rf"```\n{re.escape(_PLACEHOLDER)}\n```\s*|(?P<code>{_CODE})"
    r"|<(?P<tag>think|thinking|antThinking|tool_call|tool_response|function_calls|function_results)>"
    r"(?:(?!<(?P=tag)>).)*?</(?P=tag)>\s*"
    r'|<details type="(?:reasoning|tool_calls)"(?:(?!<details).)*?</details>\s*'
    r"|\A<think>.*|\A(?:(?!<think>).)*?(?<!`)</think>\s*"
    r"|</?antArtifact\b[^<>]*>\n?",
    re.DOTALL,
)
_CITATION = re.compile(
    r"(?P<space> ?)\ue200(?P<span>[^\ue200\ue201]*)(?:\ue201|\Z)|[\ue200-\ue206]"
    r"| ?(?:【[^【】†]*†[^【】]*】|:contentReference\[oaicite:\d+\]\{index=\d+\}"
    r"|(?:file)?cite(?:turn\d+[a-z]+\d+)+)"
)


@lru_cache(maxsize=1024)
def role_of(label: str, *, is_name: bool = False) -> str | None:
    """Return what a role, or a type such as "AIMessage", stands for; None if it is not a usual one."""
    folded = fold(label).removesuffix("chunk").removesuffix("message")
    if _UNSEEN_ROLE.fullmatch(folded):
        return UNSEEN
    return ASSISTANT if folded in _PRODUCTS and not is_name else _ROLES.get(folded)


def label_of(value: object) -> str:
    if isinstance(value, Mapping):
        value = value.get("role") or value.get("name")
    return "" if is_blank(value) else str(value).strip()


def unwrapped(node: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Return a message that LangChain, or an agent's transcript, keeps inside an envelope."""
    if "lc" in node and isinstance(node.get("kwargs"), Mapping) and is_list(node.get("id")):
        return {"type": node["id"][-1], **node["kwargs"]}
    for key in ("data", "message"):
        if isinstance(inner := node.get(key), Mapping) and "content" in inner:
            outer = {name: value for name, value in node.items() if name != key}
            return {
                **{name: value for name, value in inner.items() if name != "id" or "uuid" not in node},
                **outer,
            }
    return node


def is_hidden(message: Mapping[Any, Any]) -> bool:
    metadata = message.get("metadata")
    marked = (message, metadata) if isinstance(metadata, Mapping) else (message,)
    return any(one.get(flag) is True for one in marked for flag in _HIDDEN_FLAGS)


def seen_text(fields: Mapping[Any, Any], role: str) -> str:
    """Return what a person saw of a message: no images, tool traffic, thinking or citation markers."""
    text, content = fields.get("text"), fields.get("content")
    # Beside its parts, Claude's "text" runs all of them together.
    mixed = is_list(content) and any(map(_is_unseen, content or ()))
    said = _joined(content) if mixed else _joined(text) or _joined(content) or _joined(fields.get("parts"))
    if role == ASSISTANT:
        if fields.get("channel") in ("analysis", "commentary"):
            return ""
        if "<" in said or _PLACEHOLDER in said:
            said = _UNSEEN_MARKUP.sub(lambda match: match["code"] or "", said)
        return _CITATION.sub(_cited_name, said).strip()
    if said.startswith("<tool_response>") and said.endswith("</tool_response>"):
        return ""
    attached = fields["attachments"] if is_list(fields.get("attachments")) else ()
    pasted = (_joined(one.get("extracted_content")) for one in attached if isinstance(one, Mapping))
    return "\n\n".join(filter(None, (said, *pasted)))


def _is_unseen(part: object) -> bool:
    if not isinstance(part, Mapping):
        return False
    kind = str(part.get("type") or part.get("content_type")).lower()
    return (
        part.get("thought") is True or part.get("content_type") == "code" or bool(_UNSEEN_PART.search(kind))
    )


def _joined(content: Any, depth: int = 0) -> str:
    """Return the text in a message's content, which may be a part or a list of parts."""
    if isinstance(content, str) and not depth and _PARTS_IN_A_CELL.match(content):
        with suppress(ValueError, RecursionError):
            content = json.loads(content)
    if not is_nested(content):
        return "" if is_blank(content) else str(content).strip()
    if depth > 4 or _is_unseen(content):
        return ""
    if not isinstance(content, Mapping):
        return "\n".join(filter(None, (_joined(part, depth + 1) for part in content)))
    if isinstance(source := content.get("source"), Mapping) and source.get("type") == "text":
        return _joined(source.get("data"), depth + 1)  # a document that was pasted in
    keys = ("parts", "text", "value", "refusal", *(["content"] if content.get("type") == "text" else []))
    return next(filter(None, (_joined(content.get(key), depth + 1) for key in keys)), "")


def _cited_name(match: re.Match[str]) -> str:
    """Return the words that ChatGPT shows for a marker: a name or a link's title, and none for a citation."""
    kind, _, rest = (match["span"] or "").partition("\ue202")
    if not kind.endswith(("entity", "url", "link_title")):
        return ""
    shown = rest.partition("\ue202")[0]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        shown = json.loads(shown)[1] if shown.startswith("[") else shown
    return f"{match['space']}{shown}"


def chatgpt_messages(chat: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """Return the messages of a chat in ChatGPT's export that lead to its current one."""
    nodes = {str(id): node for id, node in chat["mapping"].items() if isinstance(node, Mapping)}
    messages = {id: one for id, node in nodes.items() if isinstance(one := node.get("message"), Mapping)}
    times = {id: at for id, one in messages.items() if isinstance(at := one.get("create_time"), int | float)}
    parents = {id: node.get("parent") for id, node in nodes.items()}
    return [
        {"id": id, "time": one.get("create_time"), "role": one.get("author"), "text": one.get("content")}
        | {"metadata": one.get("metadata"), "channel": one.get("channel")}
        for id in _shown_branch(parents, chat.get("current_node"), lambda id: times.get(id, 0))
        if (one := messages.get(id)) and one.get("recipient") in (None, "all")  # else it is said to a tool
    ]


def claude_messages(chat: Mapping[Any, Any]) -> list[Mapping[Any, Any]] | None:
    """Return the same of a chat in Claude's export, or None where it does not tell their order."""
    given = chat.get("chat_messages")
    if not isinstance(given, list) or not all(isinstance(one, Mapping) for one in given):
        return None
    messages = {str(one.get("uuid")): one for one in given}
    parents = {id: one.get("parent_message_uuid") for id, one in messages.items()}
    if len(messages) < len(given):
        return None
    if not any(str(parent) in messages for parent in parents.values()):
        # Older exports have no links and no order, and give a question and its reply the same microsecond.
        exact = all(re.search(r"\.\d{6}Z$", str(one.get("created_at"))) for one in given)
        return (
            sorted(given, key=lambda one: (one["created_at"], one.get("sender") != "human"))
            if exact
            else None
        )
    # Exports leave out some messages. The one before in the file then stands in for the missing parent.
    for before, id in zip(messages, list(messages)[1:], strict=False):
        if str(parents[id]) not in messages and not str(parents[id] or "00000000-").startswith("00000000-"):
            parents[id] = before
    leaf = chat.get("current_leaf_message_uuid")
    return [
        messages[id] for id in _shown_branch(parents, leaf, lambda id: str(messages[id].get("created_at")))
    ]


def _shown_branch(parents: dict[str, Any], leaf: object, time_of: Any) -> list[str]:
    """Return the ids from the root to `leaf`, or else to the latest leaf. Edits and retries are left out."""
    at = str(leaf)
    if at not in parents:
        inner = set(map(str, parents.values()))
        at = max((id for id in reversed(parents) if id not in inner), key=time_of, default="")
    branch = []
    while at in parents:
        branch.append(at)
        at = str(parents.pop(at))
    return branch[::-1]

"""One shape for all that answers requests: a hosted model, a plain function, or a local embedder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ..candidates.identity import name_of
from ..cases.event_loop import resolve
from ..protocols import as_vectors, embed_queries
from .bills import CHAT, EMBEDDING, Bill
from .failures import ModelFailure, diagnose
from .replies import text_in, without_thinking

Request = Mapping[str, Any]
_TEMPLATE_TOKENS = 32  # what a chat template may add to a message
_TOOL_TOKENS = 600  # and what it may add to explain tools


@dataclass(frozen=True)
class Answer:
    """What a model gave for one request: a choice as `read_choice` returns it, vectors, or a ranking."""

    body: Any
    bills: tuple[Bill, ...]
    seconds: float = 0
    replayed: bool = False


@dataclass(frozen=True, eq=False)
class Endpoint:
    """Sends one request to `model`, once. Retries, the budget and the cache are added around it."""

    kind: ClassVar[str]
    price_remedy: ClassVar[str] = ""
    model: Any

    @property
    def name(self) -> str:
        name = getattr(self.model, "model", None)
        return name if isinstance(name, str) else name_of(self.model)

    @property
    def address(self) -> str | None:
        """A hash of the server and the model there. None for code that runs here."""
        return None

    def prepare(self, request: Request) -> Request:
        """Return the whole request, with the model's own settings."""
        return request

    def send(self, request: Request) -> Answer:
        raise NotImplementedError

    def most_usd(self, request: Request) -> float | None:
        """Return the most that a prepared request can cost, or None if that is not known."""
        raise NotImplementedError

    def price(self, bill: Bill) -> float | None:
        """Return what a call costs at today's price."""
        return bill.cost_usd

    def diagnose(self, error: BaseException) -> ModelFailure:
        return diagnose(error)


class FunctionEndpoint(Endpoint):
    """A function from a prompt to a reply."""

    kind = CHAT
    price_remedy = "give it max_tokens and cost(input_tokens, output_tokens)"

    def prepare(self, request: Request) -> Request:
        return {"messages": [{"role": "user", "content": _prompt_in(request)}]}

    def send(self, request: Request) -> Answer:
        return self.read(resolve(self.model(_prompt_in(request))))

    def read(self, reply: Any) -> Answer:
        if not isinstance(reply, str):
            raise ModelFailure(f"it returned {type(reply).__name__}, not text", bills=None)
        given, written, cost = (getattr(reply, name, None) for name in Bill._fields[1:4])
        given, written = (None if count is None else int(count) for count in (given, written))
        if cost is None and (None not in (given, written) or self.cost(1000, 1000) == 0):
            cost = self.cost(given or 0, written or 0)
        choice = {
            "message": {"role": "assistant", "content": without_thinking(str(reply))},
            "finish_reason": "length" if getattr(reply, "truncated", False) else "stop",
        }
        return Answer(choice, (Bill(CHAT, given, written, None if cost is None else float(cost)),))

    def most_usd(self, request: Request) -> float | None:
        return self.cost(most_input_tokens(request), getattr(self.model, "max_tokens", None))

    def cost(self, input_tokens: int, output_tokens: int | None) -> float | None:
        price = getattr(self.model, "cost", None)
        return price(input_tokens, output_tokens) if callable(price) and output_tokens is not None else None


class LocalEmbedderEndpoint(Endpoint):
    """An embedder that nobody bills. Its tokens are estimated, at four bytes each."""

    kind = EMBEDDING

    def send(self, request: Request) -> Answer:
        texts = request["input"]
        answer = embed_queries(self.model, texts) if request.get("queries") else self.model.embed(texts)
        tokens = sum(map(estimated_tokens, texts))
        return Answer(as_vectors(resolve(answer), len(texts)), (Bill(EMBEDDING, tokens, 0, 0.0),))

    def most_usd(self, request: Request) -> float:
        return 0


def endpoint_of(model: Any) -> Endpoint:
    """Return the way to a model or an embedder. A subclass of ours may do anything, as any function may."""
    if type(model).__module__.startswith("memobench.") and hasattr(model, "_endpoint"):
        endpoint: Endpoint = model._endpoint
        return endpoint
    is_embedder = hasattr(model, "embed") or not callable(model)
    return LocalEmbedderEndpoint(model) if is_embedder else FunctionEndpoint(model)


def prompt_request(prompt: str) -> Request:
    return {"messages": [{"role": "user", "content": prompt}]}


def byte_count(text: str) -> int:
    """Return a bound on a text's tokens, since none is shorter than a byte."""
    return len(text.encode(errors="replace"))


def estimated_tokens(text: str) -> int:
    return -(-byte_count(text) // 4)


def most_input_tokens(request: Request) -> int:
    messages = request.get("messages", ())
    parts = [value for message in messages for name, value in message.items() if name != "role"]
    parts += [request[name] for name in ("tools", "response_format") if name in request]
    text = "".join(part if isinstance(part, str) else json.dumps(part, default=str) for part in parts)
    return byte_count(text) + _TEMPLATE_TOKENS * len(messages) + _TOOL_TOKENS * ("tools" in request)


def _prompt_in(request: Request) -> str:
    return "\n\n".join(text_in(message.get("content")) for message in request["messages"])

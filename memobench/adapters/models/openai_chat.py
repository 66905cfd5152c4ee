"""A chat model at OpenAI, or at any server with its `/chat/completions` route."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ...errors import MemobenchError, MemobenchWarning
from ...models.bills import CHAT, Bill, read_bill
from ...models.calls import as_reply, call
from ...models.dialects import Dialect
from ...models.endpoints import Answer, Request, most_input_tokens, prompt_request
from ...models.failures import Cause, ModelFailure, status_of
from ...models.replies import check_prompt_was_read, raise_error_in, read_choice
from ...protocols import Reply
from .hosted import OPENAI_URL, HostedEndpoint, OpenAIModel, is_amount

_OWN_FIELDS = ("model", "messages", "max_tokens", "max_completion_tokens", "temperature", "stream", "n")


@dataclass(frozen=True, eq=False, repr=False)
class OpenAIChat(OpenAIModel):
    """A model: call it with a prompt, and it returns a `Reply` with its usage. It retries transient errors.

    `price` is (input, output) in US dollars per million tokens; by default genai-prices looks it up.
    `options` are further fields of the request, such as `{"reasoning_effort": "low"}`.

    >>> OpenAIChat("gpt-4o-mini", price=(0.15, 0.60)).cost(1_000_000, 0)
    0.15
    """

    _libraries = ("openai", "genai-prices")
    _: KW_ONLY
    price: tuple[float, float] | None = None
    max_tokens: int = 2000
    temperature: float | None = 0
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts("max_tokens")
        price: Any = self.price
        if price is not None and not (
            isinstance(price, tuple | list) and len(price) == 2 and all(map(is_amount, price))
        ):
            raise MemobenchError(
                "OpenAIChat: price is (input, output) in US dollars per million tokens, "
                f"such as (0.15, 0.60), not {price!r}"
            )
        if taken := [name for name in self.options if name in _OWN_FIELDS]:
            raise MemobenchError(f'OpenAIChat sets "{taken[0]}" itself; take it out of options')

    def __call__(self, prompt: str) -> Reply:
        return self.complete(prompt_request(prompt)["messages"])

    def complete(self, messages: Sequence[Mapping[str, str]], **fields: Any) -> Reply:
        """Return the reply to a list of messages. `fields` are added to this one request."""
        request = {**fields, "messages": [dict(message) for message in messages]}
        return as_reply(call(self._endpoint, request), self.model)

    def cost(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float | None:
        """Return a call's cost in US dollars, or None if the model has no known price at this server."""
        tier = self.options.get("service_tier")
        return self._endpoint.price(
            Bill(CHAT, input_tokens, output_tokens, cached_tokens=cached_tokens, tier=tier)
        )

    def _open(self, cleanup: ExitStack) -> tuple[Any, Dialect]:
        self.cost(0, 0)  # reads the prices now, so that this cannot fail after a paid call
        host = urlsplit(self.base_url or OPENAI_URL).hostname or ""
        return self._connect(cleanup), Dialect(at_openai=host.endswith(".openai.com"))

    @property
    def _endpoint(self) -> "ChatEndpoint":
        return ChatEndpoint(self)


class ChatEndpoint(HostedEndpoint):
    kind = CHAT
    price_remedy = "give OpenAIChat price=(input, output) or use --price, with zeros for a server of your own"
    model: OpenAIChat

    def prepare(self, request: Request) -> Request:
        chat, fields = self.model, dict(request)
        limit = fields.pop("max_completion_tokens", None) or fields.get("max_tokens") or chat.max_tokens
        temperature = {} if chat.temperature is None else {"temperature": chat.temperature}
        return {**fields, **chat.options, **temperature, "model": chat.model, "max_tokens": limit}

    def send(self, request: Request) -> Answer:
        chat = self.model
        connection, dialect = chat._live
        while True:
            sent = dialect.worded(request)
            try:
                with chat._translating_errors():
                    return self._read(connection.post("/chat/completions", sent), sent)
            except Exception as error:
                if self.diagnose(error).cause is not Cause.REJECTED:
                    raise
                complaint = str(error if status_of(error) else error.__context__ or error)  # not redacted
                refused = dialect.learn(sent, complaint, chat.options)
                if not refused:
                    self._blame_options(error, complaint)
                    raise
            if refused == "temperature" and chat.temperature:
                message = f"{chat.model} refuses temperature={chat.temperature}, so it runs at its own"
                warnings.warn(message, MemobenchWarning, stacklevel=2)

    def most_usd(self, request: Request) -> float | None:
        given, tier = most_input_tokens(request), request.get("service_tier")
        if self.model.price is None:  # a look-up in the list is slow, and is remembered
            given += -given % 256
        # A request for the cheaper tier may be served at the usual price.
        return self.price(Bill(CHAT, given, request["max_tokens"], tier=None if tier == "flex" else tier))

    def price(self, bill: Bill) -> float | None:
        price = self.model.price
        if price is None and bill.charged_usd is not None:
            return bill.charged_usd
        if bill.input_tokens is None or bill.output_tokens is None:
            return 0.0 if price is not None and not any(price) else None
        if price is not None:
            return (bill.input_tokens * price[0] + bill.output_tokens * price[1]) / 1e6
        return self.model._listed_price(bill._replace(cost_usd=None, address=None))

    def _read(self, body: Any, sent: Request) -> Answer:
        bill = read_bill(CHAT, body if isinstance(body, dict) else {})
        bill = self.billed(bill._replace(tier=bill.tier or sent.get("service_tier")))
        raise_error_in(body, [bill] if bill.input_tokens else [])
        choices = body.get("choices") if isinstance(body, dict) else None
        if not isinstance(choices, list) or (choices and not isinstance(choices[0], dict)):
            raise self.model._not_understood("a chat completion")
        choice = read_choice(choices[0] if choices else {}, bill)
        check_prompt_was_read(sent["messages"], bill)
        return Answer(choice, (bill,))

    def _blame_options(self, error: Exception, complaint: str) -> None:
        """Every request has the options, so a server that refuses one of them is of no use to anyone."""
        for name in self.model.options:
            if re.search(rf"\b{re.escape(name)}\b", complaint):
                message = f'the server refuses "{name}"; take it out of options ({self.diagnose(error)})'
                raise ModelFailure(message, Cause.UNAVAILABLE) from None

"""What a call used, as its provider reports it, and what that costs."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

CHAT, EMBEDDING, RERANK = "chat", "embedding", "rerank"
UNTRACED = "untraced"  # stands for a call that may be this build's, and whose usage is not known


class Bill(NamedTuple):
    """One call's usage. It is stored as a list, so new fields go at the end. None is unknown."""

    kind: str
    input_tokens: int | None = None  # for a reranker, the searches
    output_tokens: int | None = None
    cost_usd: float | None = None  # when the call was made
    address: str | None = None  # of a hosted model, by which today's price is found
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    tier: str | None = None
    charged_usd: float | None = None  # what the provider itself says that it charged


def total(values: Iterable[Any]) -> Any:
    """Return the sum, which is unknown if any part is."""
    known = list(values)
    return None if None in known else sum(known)


def read_bill(kind: str, body: Mapping[str, Any]) -> Bill:
    """Return the usage in an OpenAI-style response.

    genai-prices reads usage only for providers that it knows by address, and behind a proxy it knows none.

    >>> read_bill(CHAT, {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 50}})[:3]
    ('chat', 9, 41)
    """
    usage = body.get("usage")

    def number(*path: str) -> Any:
        value = usage
        for name in path:
            value = value.get(name) if isinstance(value, Mapping) else None
        return value if isinstance(value, int | float) and value >= 0 else None

    def first(*paths: str) -> int | None:
        return next((int(n) for path in paths if (n := number(*path.split("."))) is not None), None)

    given, written = first("prompt_tokens", "input_tokens"), first("completion_tokens", "output_tokens")
    whole = first("total_tokens")
    if kind == EMBEDDING:
        return Bill(kind, given or whole or given, 0, charged_usd=number("cost"))
    read = first("prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    stored = first("prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens")
    read, stored = read or 0, stored or 0
    if given is not None and read + stored > given:  # Anthropic counts these beside the prompt
        given += read + stored
    thought = first("completion_tokens_details.reasoning_tokens", "reasoning_tokens") or 0
    if given is not None and whole is not None:  # xAI and Gemini count reasoning beside the completion
        written = max(written or 0, whole - given)
    if written is not None and thought > written:
        written += thought
    tier = body.get("service_tier")
    charged = number("cost")
    if charged is not None and isinstance(usage, Mapping) and usage.get("is_byok"):
        charged += number("cost_details", "upstream_inference_cost") or 0
    return Bill(kind, given, written, None, None, read, stored, tier and str(tier), charged)


@functools.lru_cache(maxsize=4096)
def listed_price(model: str, url: str, bill: Bill) -> float | None:
    """Return the cost by genai-prices' list, or None if that does not have the model at this address."""
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=bill.input_tokens,
        output_tokens=bill.output_tokens or None,
        cache_read_tokens=bill.cached_tokens or None,
        cache_write_tokens=bill.cache_write_tokens or None,
    )
    context = {"service_tier": bill.tier} if bill.tier else None
    try:
        found = genai_prices.calc_price(usage, model, provider_api_url=url, price_context=context)
    except LookupError:
        return None
    return float(found.total_price)

"""The calls that systems make to their models. Inside a meter they are capped, cached and booked.

Outside one, as in the timed workloads of `mb.run`, nothing is cached, and only a chat model is
tried again, with a warning.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ..errors import MemobenchWarning
from ..protocols import Reply, embed_queries
from .bills import CHAT, UNTRACED, Bill, total
from .budget import RunStopped
from .cache import digest
from .dispatch import Dispatch
from .endpoints import Answer, Endpoint, Request, endpoint_of
from .failures import ModelFailure
from .masking import MaskedRequest
from .meter import Meter, suspects
from .replies import check_answered
from .retries import with_retries

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def call(endpoint: Endpoint, request: Request) -> Answer:
    """Return the endpoint's answer. Inside a meter any error is a ModelFailure, and outside it is its own."""
    request = endpoint.prepare(request)
    if meters := suspects():
        return _metered(meters, endpoint, request)
    if endpoint.kind == CHAT:
        return with_retries(lambda: endpoint.send(request), _wait_aloud)
    return endpoint.send(request)


def chat(model: Any, request: Request) -> Answer:
    """Return any chat model's answer to a chat-completions request."""
    return call(endpoint_of(model), request)


def embed(embedder: Any, texts: Sequence[str], *, queries: bool = False) -> NDArray[np.float32]:
    """Return any embedder's vectors for one or more texts."""
    endpoint = endpoint_of(embedder)
    vectors: Any
    if endpoint.address:  # it makes a call for each batch
        vectors = embed_queries(embedder, texts) if queries else embedder.embed(texts)
    else:
        vectors = call(endpoint, {"input": list(texts), "queries": queries}).body
    return vectors  # type: ignore[no-any-return]


def as_reply(answer: Answer, name: str) -> Reply:
    """Return a chat model's answer as text with its usage; raise ModelFailure if it has no text."""
    check_answered(answer.body, name, answer.bills)
    return with_usage(answer)


def with_usage(answer: Answer) -> Reply:
    return Reply(
        answer.body["message"]["content"],
        input_tokens=total(bill.input_tokens for bill in answer.bills),
        output_tokens=total(bill.output_tokens for bill in answer.bills),
        cost_usd=total(bill.cost_usd for bill in answer.bills),
        truncated=answer.body["finish_reason"] == "length",
    )


def _metered(meters: Sequence[Meter], endpoint: Endpoint, request: Request) -> Answer:
    """Make a call for the one meter. With several it is still capped, but no build's usage is known."""
    traced = len(meters) == 1
    meter = meters[0] if traced else Meter(meters[0].session, None)
    bills: Sequence[Bill] = ()
    model_s, dispatch = 0.0, None
    try:
        with meter.call_clock.span() as span:
            dispatch = Dispatch(meter, endpoint, request)
            dispatch.within = meters
            identity = dispatch.state.identity if traced else None
            masked = MaskedRequest(request) if identity and endpoint.kind == CHAT else None
            sent = digest(identity, masked.text if masked else request) if identity else None
            with meter.turn_of(sent) if sent else nullcontext() as turn:
                answer = dispatch.answer(sent and digest(sent, meter.repeat, turn), masked)
        bills, model_s = answer.bills, answer.seconds
        return answer
    except RunStopped:
        for each in meters:
            each.stopped = True
        raise
    except Exception as error:
        if isinstance(error, ModelFailure) and error.recurs:
            bills = error.bills or ()
        else:
            for each in meters:
                each.outage = each.outage or f"{endpoint.name}: {error}"
        raise
    finally:
        retries = dispatch.retries if dispatch else 0
        meter.book(bills, model_s, span.seconds, retries)
        for each in () if traced else meters:
            each.book([Bill(UNTRACED, cost_usd=0 if bill.cost_usd == 0 else None) for bill in bills])


def _wait_aloud(seconds: float, failure: ModelFailure) -> None:
    """Outside a meter nothing counts retries, and a timing would hide them."""
    message = f"a call to a model failed ({failure.cause}), and is made again"
    warnings.warn(message, MemobenchWarning, stacklevel=2)
    time.sleep(seconds)

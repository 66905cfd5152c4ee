"""What a model's error means: whether to try again, how soon, and whether it is the request's fault."""

import email.utils
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Any

from ..candidates.timeouts import CallTimeoutError, failure_of
from ..errors import MemobenchError
from ..files.redaction import redact


class Cause(StrEnum):
    TRANSIENT = "transient"  # a lost connection, a busy server, a reply that broke off
    RATE_LIMIT = "rate limit"
    UNAVAILABLE = "unavailable"  # a wrong key or address, an empty account, no answer in time
    UNKNOWN = "unknown"  # any other exception
    REFUSED = "refused"  # a filter, a refusal, or a reply without text
    TOO_LONG = "too long"
    REJECTED = "rejected"  # the server finds the request invalid


class ModelFailure(MemobenchError):  # noqa: N818
    """A model gave no usable reply. The message holds no key.

    `bills` say what the provider charged all the same, and are None if that cannot be known.
    """

    def __init__(
        self, message: str, cause: Cause = Cause.UNKNOWN, wait_s: float | None = None, bills: Any = ()
    ) -> None:
        super().__init__(message)
        self.cause, self.wait_s, self.bills = cause, wait_s, bills
        self.exhausted = False  # its retries are used up, so an outer loop must not start again

    @property
    def recurs(self) -> bool:
        """Whether the same request would fail again. Any other failure is an outage, and nobody's score."""
        return self.cause in (Cause.REFUSED, Cause.TOO_LONG, Cause.REJECTED)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_TRANSIENT_STATUSES = {408, 409, 425, 498, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529}
_LATE_STATUSES = {504, 524}  # a proxy stopped waiting, and the model behind it went on
# The SDKs' network errors derive from neither ConnectionError nor TimeoutError.
_NETWORK_ERRORS = {"ConnectionError", "TimeoutError", "APIConnectionError", "TransportError", "Timeout"}
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ConnectionRefusedError", "gaierror"}
_NO_CREDIT = _any_of(
    r"insufficient.(quota|balance|credit|funds)",
    "credit balance",
    "hard.limit",
    r"per.?day",
    "spending limit",
)
_WRONG_SETUP = _any_of(
    r"api.?key", "billing", "quota", "location is not supported", "no models? (is |are )?loaded",
    r"(invalid|unknown|not a valid) model", r"model.{0,80}(not.found|not exist|decommissioned)",
)  # fmt: skip
_TOO_LONG = _any_of(
    r"context.(length|size|window)", r"(prompt|input|text|request|string|message)s?.{0,30}too.(long|large)",
    r"(input|prompt).{0,60}exceeds?.{0,30}(maximum|limit|length)", r"maximum (\w+ ){0,2}length",
    "too many (input )?tokens", r"(less|fewer) than \d+ tokens", "longer than the maximum",
)  # fmt: skip
_FILTERED = _any_of(
    r"content.(filter|policy|management|exists risk)", "flagged", "moderation", "data.?inspection",
    "prohibited.content", "invalid_prompt",
)  # fmt: skip
_WAIT = re.compile(
    r"(?i)(?:retry.?delay\W{1,6}|(?:try again|retry) (?:in|after) )((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)(?!i?ll)"
)
_UNIT_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def cause_of(status: int | None, text: str) -> Cause:
    """Return what a server means by a status and the words that come with it.

    >>> cause_of(429, "insufficient_quota").value, cause_of(400, "prompt is too long").value
    ('unavailable', 'too long')
    """
    if status in (401, 402, 404) or _NO_CREDIT.search(text):
        return Cause.UNAVAILABLE
    if status == 429:  # a request above the limit of a whole minute never fits
        return Cause.TOO_LONG if "request too large" in text.lower() else Cause.RATE_LIMIT
    if status == 413 or (status in (None, 400, 422, 500) and _TOO_LONG.search(text)):
        return Cause.TOO_LONG
    if status in (None, 400, 403, 422, 451) and _FILTERED.search(text):
        return Cause.REFUSED
    if status is None:
        return Cause.UNKNOWN
    if status in _TRANSIENT_STATUSES:
        return Cause.TRANSIENT
    return Cause.REJECTED if status in (400, 422) and not _WRONG_SETUP.search(text) else Cause.UNAVAILABLE


def diagnose(error: BaseException, *secrets: str | None) -> ModelFailure:
    """Return any client library's error as a failure, judged by the errors that it was raised from too."""
    chain = list(_chain(error))
    if ours := next((each for each in chain if isinstance(each, ModelFailure)), None):
        return ours
    message = ": ".join(failure_of(error))
    if any(secret and secret in str(error) for secret in secrets):  # before the message is shortened
        message = f"{type(error).__name__}: {redact(str(error), *secrets)[:500]}"
    if isinstance(error, CallTimeoutError):
        return ModelFailure(message, Cause.UNAVAILABLE, bills=None)
    for each in chain:
        if status := status_of(each):
            text = f"{each} {getattr(each, 'code', '')}"
            bills = None if status in _LATE_STATUSES else ()
            return ModelFailure(message, cause_of(status, text), _header_wait(each) or wait_in(text), bills)
    kinds = {kind.__name__ for each in chain for kind in type(each).__mro__}
    if kinds & _NETWORK_ERRORS:
        return ModelFailure(message, Cause.TRANSIENT, bills=() if kinds & _NEVER_SENT else None)
    return ModelFailure(message, cause_of(None, str(error)))


def status_of(error: BaseException) -> int | None:
    holders = (error, getattr(error, "response", None))
    found = (getattr(each, name, None) for each in holders for name in ("status_code", "status", "code"))
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)


def wait_in(text: str) -> float | None:
    """Return the seconds that the body of an error asks for.

    >>> wait_in('{"retryDelay": "22s"}'), wait_in("Please try again in 1m2.5s."), wait_in("Try later.")
    (22.0, 62.5, None)
    """
    waits = [
        sum(
            float(number) * _UNIT_S[unit] for number, unit in re.findall(r"([\d.]+) ?(ms|[hms])", one.lower())
        )
        for one in _WAIT.findall(text)
    ]
    return max(waits, default=None)


def _header_wait(error: BaseException) -> float | None:
    given = getattr(getattr(error, "response", None), "headers", None) or getattr(error, "headers", None)
    headers = {str(name).lower(): value for name, value in (given or {}).items()}
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, TypeError, ValueError):
            if not math.isnan(seconds := float(headers[name]) * unit_s):
                return max(0.001, seconds)
    with suppress(KeyError, TypeError, ValueError):
        return max(0.001, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error, and those that it was raised from or in place of."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)

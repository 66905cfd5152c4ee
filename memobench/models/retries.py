"""When a failed request is sent again, and how long to wait before that."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from .failures import Cause, ModelFailure, diagnose

T = TypeVar("T")

MAX_ATTEMPTS = 6
_MAX_ADVISED_ATTEMPTS = 20  # under a rate limit whose server says when to come back
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.5, 16
_RATE_WINDOW_S = 65  # most limits are by the minute
_LONGEST_WAIT_S = 300  # a server that asks for more is out of quota, not busy
_jitter = random.SystemRandom()  # leaves the user's seeded generator alone


def with_retries(attempt: Callable[[], T], wait: Callable[[float, ModelFailure], None] | None = None) -> T:
    """Return what `attempt` gives, calling it again after a transient error. `wait` passes the time.

    >>> with_retries(lambda: "Paris")
    'Paris'
    """
    failures: list[ModelFailure] = []

    def is_transient(error: BaseException) -> bool:
        if not isinstance(error, Exception):
            return False
        failures.append(failure := diagnose(error))
        return failure.cause in (Cause.TRANSIENT, Cause.RATE_LIMIT) and not failure.exhausted

    def delay(state: tenacity.RetryCallState) -> float:
        doubled = min(_FIRST_DELAY_S * 2 ** (state.attempt_number - 1), _LONGEST_DELAY_S)
        return failures[-1].wait_s or float(doubled * _jitter.uniform(0.75, 1))

    def gives_up(state: tenacity.RetryCallState) -> bool:
        failure = failures[-1]
        if failure.cause is Cause.TRANSIENT:
            spent = state.attempt_number >= MAX_ATTEMPTS
        elif failure.wait_s:
            spent = state.attempt_number >= _MAX_ADVISED_ATTEMPTS
        else:
            spent = state.idle_for >= _RATE_WINDOW_S
        failure.exhausted = spent or state.idle_for + state.upcoming_sleep > _LONGEST_WAIT_S
        return failure.exhausted

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=delay,
        stop=gives_up,
        sleep=lambda seconds: wait(seconds, failures[-1]) if wait else time.sleep(seconds),
        reraise=True,
    )(attempt)

"""The steps of every call in a run: the cache, the budget, the attempt, and the retries."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..cases.clock import real_time
from ..errors import MemobenchError
from .bills import EMBEDDING, Bill, total
from .budget import SYSTEMS, Reservation, RunStopped
from .cache import digest
from .endpoints import Answer, Endpoint, Request
from .failures import Cause, ModelFailure
from .masking import MaskedRequest
from .meter import Meter
from .retries import with_retries

if TYPE_CHECKING:
    from .session import ModelSession

Send = Callable[[Request], Answer]
_OUTAGES_UNTIL_DOWN = 3  # in a row
_DOWN_S = 30  # until a model that is down is tried again


@dataclass(eq=False)
class ModelState:
    """What a session knows of one model."""

    identity: str | None  # None for one whose replies are not kept
    answered: bool = False
    outages: int = 0
    last_outage: tuple[float, str] = (0, "")
    first_call: threading.Lock = field(default_factory=threading.Lock)


def stored(session: ModelSession, endpoint: Endpoint, key: str) -> Answer | ModelFailure | None:
    """Return what the cache has under `key`, at today's price."""
    found = session.cache.get(key)
    if found is None:
        return session.unkept_failures.get(key)
    entry, vectors = found
    bills = _priced(endpoint, [Bill(*each) for each in entry["bills"]])
    if "failure" in entry:
        return ModelFailure(entry["failure"], Cause(entry["cause"]), bills=bills)
    if vectors is None:
        return Answer(entry["body"], bills, entry["seconds"], replayed=True)
    import numpy as np

    matrix = np.frombuffer(vectors, "<f4").reshape(entry["shape"]).copy()
    return Answer(matrix, bills, entry["seconds"], replayed=True)


class Dispatch:
    """One request on its way. `within` are the meters whose reservations it may draw on."""

    def __init__(
        self, meter: Meter, endpoint: Endpoint, request: Request, *, send: Send | None = None
    ) -> None:
        self.meter, self.endpoint, self.request = meter, endpoint, request
        self.session, self.state = meter.session, meter.session.state_of(endpoint)
        self.within: Sequence[Meter] = (meter,)
        self.retries = 0
        self._send = send or endpoint.send
        self._key: str | None = None

    def answer(self, key: str | None, masked: MaskedRequest | None = None) -> Answer:
        """Return the answer that is kept under `key`, or else get and keep one. Equal requests take turns."""
        if key is None:
            return self._sent()
        self._key = key
        with self.session.turn(key):
            keys = dict.fromkeys(masked.keys(key) if masked else [key])
            found = next(filter(None, (stored(self.session, self.endpoint, each) for each in keys)), None)
            if isinstance(found, ModelFailure):
                raise found
            if found:
                self.state.answered = True
                self.session.note_replayed(found.bills)
                return replace(found, body=masked.restored(found.body)) if masked else found
            self.session.cache.check_writable()
            try:
                answer = self._sent()
            except ModelFailure as failure:
                self._keep_failure(key, failure)
                raise
            key, body = masked.masked(key, answer.body) if masked else (key, answer.body)
            self._keep(key, replace(answer, body=body))
            return answer

    def _keep(self, key: str, answer: Answer) -> None:
        entry = {"bills": answer.bills, "seconds": answer.seconds}
        if self.endpoint.kind == EMBEDDING:
            vectors = answer.body.astype("<f4").tobytes()
            self.session.cache.put(key, entry | {"shape": answer.body.shape}, vectors)
        else:
            self.session.cache.put(key, entry | {"body": answer.body})

    def _keep_failure(self, key: str, failure: ModelFailure) -> None:
        # What was turned away for free is asked again by the next run: the server may have been set right.
        if failure.cause is Cause.REFUSED or (
            failure.recurs and any(b.cost_usd for b in failure.bills or ())
        ):
            entry = {"failure": str(failure), "cause": failure.cause, "bills": failure.bills or ()}
            self.session.cache.put(key, entry)
        elif failure.recurs:
            self.session.unkept_failures[key] = failure.with_traceback(None)

    def _sent(self) -> Answer:
        state = self.state
        if self.session.read_only:
            raise MemobenchError("a dry run calls no model")
        since, why = state.last_outage
        if state.outages >= _OUTAGES_UNTIL_DOWN and time.monotonic() < since + _DOWN_S:
            raise ModelFailure(why, Cause.UNAVAILABLE)
        try:
            # While a model is down, waiting out the retries of every call would take hours.
            answer = self._attempt() if state.outages else with_retries(self._attempt, self._wait)
        except ModelFailure as failure:
            failure.exhausted = True
            if not failure.recurs and failure.cause is not Cause.UNKNOWN:
                state.outages, state.last_outage = state.outages + 1, (time.monotonic(), str(failure))
            raise
        except BaseException as error:  # such as the time limit of the system's call
            if self in self.meter.retrying and not isinstance(error, RunStopped):
                self.meter.outage = self.meter.retrying[self]
            raise
        finally:
            self.meter.retrying.pop(self, None)
        state.answered, state.outages = True, 0
        return answer

    def _wait(self, seconds: float, failure: ModelFailure) -> None:
        self.meter.retrying[self] = f"{self.endpoint.name}: {failure}"
        self.session.budget.sleep(seconds)
        self.retries += 1

    def _attempt(self) -> Answer:
        budget, endpoint = self.session.budget, self.endpoint
        most = endpoint.most_usd(self.request) if budget.cap_usd is not None else None
        if budget.cap_usd is not None and most is None and not self.meter.bounded:
            raise ModelFailure(self.session.no_price(endpoint), Cause.UNAVAILABLE)
        with self._reserved(most or 0) as reservation, self._inner_meter(most) as inner:
            outcome = self._outcome(inner)
            inner_bills = inner.booked[0] if inner else ()
            if outcome.bills is not None:  # the calls inside a function have been paid for by themselves
                cost, inside = total(bill.cost_usd for bill in outcome.bills), _known_cost(inner_bills)
                if cost is None and inner_bills:
                    cost = total(bill.cost_usd for bill in inner_bills)
                if cost is not None:
                    reservation.cost_usd = max(cost - inside, 0)
                if most is not None and cost is not None and cost > most * (1 + 1e-9):
                    budget.note_cost(self.state, cost)
            elif most is None:
                reservation.cost_usd = endpoint.most_usd(self.request)
        if isinstance(outcome, ModelFailure):
            raise outcome
        return _with_inner_bills(outcome, inner_bills)

    def _outcome(self, inner: Meter | None) -> Answer | ModelFailure:
        """Make the attempt, and return even a failure, since that may have been billed."""
        started_cpu_s = real_time.thread_time()
        try:
            with self.meter.model_clock.span() as span:
                answer = self._send(self.request)
        except Exception as error:
            failure = self.endpoint.diagnose(error)
            if inner and inner.booked[0] and failure.bills:  # it is the failure of a call inside
                failure.bills = ()
            return failure
        if inner and inner.stopped:  # and the function swallowed that
            raise RunStopped
        _, adjust_s, retries = inner.booked if inner else ((), 0, 0)
        if self.endpoint.address:  # what this thread computed is our client's work, and not the model's
            adjust_s = started_cpu_s - real_time.thread_time()
        self.retries += retries
        return replace(answer, seconds=max(span.seconds + adjust_s, 0))

    @contextmanager
    def _reserved(self, most_usd: float) -> Iterator[Reservation]:
        """Reserve for an attempt, which costs all that was held unless it tells what it cost."""
        budget, state = self.session.budget, self.state
        with ExitStack() as stack:
            # A model may bill more than its limits allow. So its first call goes alone, and shows that.
            if most_usd and not state.answered:
                stack.enter_context(state.first_call)
                if state.answered:
                    stack.close()
            held = max(most_usd, budget.likely_most(state) or 0)
            reservation = stack.enter_context(budget.reserve(self.meter.payer, held, within=self.within))
            reservation.cost_usd = most_usd or None
            yield reservation

    @contextmanager
    def _inner_meter(self, most_usd: float | None) -> Iterator[Meter | None]:
        """Meter the hosted models that a function calls in its turn, and note the files that it reads."""
        if self.endpoint.address:
            yield None
            return
        inner = Meter(self.session, self._key or digest(self.meter.repeat), self.meter.payer)
        inner.bounded = self.meter.bounded or bool(most_usd)
        identity = self.state.identity
        with (
            inner.active(other_threads=self.meter.payer != SYSTEMS),
            self.session.identities.watching(identity) if identity else nullcontext(),
        ):
            yield inner


def _priced(endpoint: Endpoint, bills: Any) -> tuple[Bill, ...]:
    address = endpoint.address
    return tuple(
        bill._replace(cost_usd=endpoint.price(bill)) if address and bill.address == address else bill
        for bill in bills
    )


def _known_cost(bills: Sequence[Bill]) -> float:
    return sum(bill.cost_usd or 0 for bill in bills)


def _with_inner_bills(answer: Answer, inner: tuple[Bill, ...]) -> Answer:
    """A function's usage is that of the models that it called, unless it reports a higher cost itself."""
    return (
        replace(answer, bills=inner) if inner and _known_cost(answer.bills) <= _known_cost(inner) else answer
    )

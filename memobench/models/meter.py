"""Booking the calls that a system makes to its models: their number, tokens, cost and time."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import schema
from ..cases.clock import real_time
from .bills import CHAT, EMBEDDING, UNTRACED, Bill, total
from .budget import SYSTEMS, active_owner, open_reservation

if TYPE_CHECKING:
    from .session import ModelSession

BILLS, ADJUST_MS = "bills", "adjust_ms"
_active: list[Meter] = []  # on any thread


@dataclass
class Span:
    seconds: float = 0


class SharedClock:
    """Times spans that may overlap. A moment is split among the open ones, so they sum to real time."""

    def __init__(self) -> None:
        self._open, self._share_s, self._last = 0, 0.0, 0.0
        self._lock = threading.Lock()

    @contextmanager
    def span(self) -> Iterator[Span]:
        span, start = Span(), self._tick(1)
        try:
            yield span
        finally:
            span.seconds = self._tick(-1) - start

    def _tick(self, change: int) -> float:
        with self._lock:
            now = real_time.perf_counter()
            self._share_s += (now - self._last) / self._open if self._open else 0
            self._open, self._last = self._open + change, now
            return self._share_s


class Meter:
    """The account of one build of a system. Calls that are made while it is active are booked to it."""

    def __init__(self, session: ModelSession, repeat: Any, payer: str = SYSTEMS) -> None:
        self.session, self.repeat, self.payer = session, repeat, payer
        self.outage: str | None = None  # why a model that we gave the system was down
        self.stopped = False  # the cap or a stop turned a call away
        self.retrying: dict[object, str] = {}  # the errors of calls that now wait for another attempt
        self.bounded = False  # it runs inside a call that has reserved for all that it does
        self.call_clock, self.model_clock = SharedClock(), SharedClock()
        self._lock = threading.Lock()
        self._sent: set[tuple[str, int]] = set()
        self._reset()

    @contextmanager
    def active(self, *, other_threads: bool = True) -> Iterator[Meter]:
        """Book what this thread or task calls inside the block, and what threads without a meter call."""
        if (reservation := open_reservation.get()) and reservation.owner is None:
            reservation.owner = self
        token = active_owner.set(self)
        _active.extend([self] * other_threads)
        try:
            yield self
        finally:
            if other_threads and self in _active:
                _active.remove(self)
            active_owner.reset(token)

    def exclude(self, seconds: float) -> None:
        """Note time that was ours, and not the system's."""
        self.book((), ours_s=seconds)

    @contextmanager
    def excluding(self) -> Iterator[None]:
        """Note the time inside the block as ours, but for what models take."""
        try:
            with self.call_clock.span() as span:
                yield
        finally:
            self.exclude(span.seconds)

    def book(self, bills: Iterable[Bill], model_s: float = 0, ours_s: float = 0, retries: int = 0) -> None:
        with self._lock:
            self._bills += bills
            self._model_s += model_s
            self._ours_s += ours_s
            self._retries += retries

    def take(self) -> dict[str, Any]:
        """Return what was booked since the last time, or nothing. Add `adjust_ms` to a measured duration."""
        with self._lock:
            bills, model_s, ours_s, retries = self._bills, self._model_s, self._ours_s, self._retries
            self._reset()
        times = {ADJUST_MS: (model_s - ours_s) * 1e3} if model_s or ours_s else {}
        times |= {schema.RETRY_CALLS: retries} if retries else {}
        if not bills:
            return times
        chats = [bill for bill in bills if bill.kind == CHAT]
        counts = {
            schema.LLM_CALLS: len(chats),
            schema.INPUT_TOKENS: total(bill.input_tokens for bill in chats),
            schema.OUTPUT_TOKENS: total(bill.output_tokens for bill in chats),
            schema.EMBEDDING_TOKENS: total(bill.input_tokens for bill in bills if bill.kind == EMBEDDING),
        }
        return {
            **times,
            **(dict.fromkeys(counts) if any(bill.kind == UNTRACED for bill in bills) else counts),
            schema.COST_USD: total(bill.cost_usd for bill in bills),
            schema.MODEL_MS: model_s * 1e3,
            schema.RETRY_CALLS: retries,
            BILLS: [list(bill) for bill in bills if bill.address or bill.cost_usd != 0],
        }

    @property
    def booked(self) -> tuple[tuple[Bill, ...], float, int]:
        """The bills, the seconds to add and the retries so far."""
        with self._lock:
            return tuple(self._bills), self._model_s - self._ours_s, self._retries

    @contextmanager
    def turn_of(self, request_hash: str) -> Iterator[int]:
        """Yield how often this build has had an answer to a request. One that asks again gets a new one."""
        with self._lock:
            turn = next(n for n in itertools.count() if (request_hash, n) not in self._sent)
            self._sent.add((request_hash, turn))
        try:
            yield turn
        except BaseException as error:
            if not getattr(error, "recurs", False):
                self._sent.discard((request_hash, turn))
            raise

    def _reset(self) -> None:
        self._bills: list[Bill] = []
        self._model_s = self._ours_s = 0.0
        self._retries = 0


def suspects() -> list[Meter]:
    """Return the meters that a call on this thread may belong to: its own, or else all that are active."""
    own = active_owner.get()
    return [own] if isinstance(own, Meter) else list(dict.fromkeys(_active))


def current() -> Meter | None:
    """Return the meter that a call on this thread belongs to, if that is certain."""
    found = suspects()
    return found[0] if len(found) == 1 else None


def _forget_meters() -> None:
    """A forked worker outlives the call during which it was started, and must not book to that."""
    _active.clear()
    active_owner.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_meters)

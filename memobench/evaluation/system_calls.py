"""Calling one system: within the timeout and the cap, with its time and usage booked to the right stage."""

from __future__ import annotations

import asyncio
import math
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from .. import schema
from ..candidates.candidate import USAGE as REPORTED
from ..candidates.candidate import Candidate, usage_of
from ..candidates.origins import USER, namespace_origin
from ..candidates.timeouts import CallTimeoutError, TimeLimit, failure_of
from ..errors import StartError, SystemCrashError
from ..files.journal import Record
from ..measure import stamp
from ..models.budget import SYSTEMS, RunStopped
from ..models.meter import ADJUST_MS, BILLS, Meter

USAGE = (*REPORTED, schema.EMBEDDING_TOKENS, schema.MODEL_MS)
OWN_COST = "own_cost_usd"  # of what did not pass through `models`, and so has no bills


class SystemFailure(Exception):  # noqa: N818
    """A call failed, and that is the system's score."""


class ModelOutage(Exception):  # noqa: N818
    """A model that we gave the system was down, which is nobody's score."""


def error_fields(kind: str, reason: str, message: str | None = None) -> Record:
    """Return a failure for a record. `reason` is in our own words, so only `message` can quote the user."""
    return {"error": [kind, message or reason], "reason": reason}


def _where_raised(error: BaseException) -> str:
    """Return the last line of the user's own code that an error passed, since its traceback is not kept."""
    for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
        file = frame.f_code.co_filename
        if namespace_origin(frame.f_globals) == USER and not file.startswith("<"):
            return f", at {Path(file).name}:{line} in {frame.f_code.co_name}()"
    return ""


class SystemCalls:
    """Makes the calls of one build, and adds each to `record`, which `take` hands over and starts anew.

    `announce` is told of each call before it is made, so that one that ends the process can be named.
    """

    def __init__(
        self,
        candidate: Candidate | None,
        meter: Meter,
        timeout: float | None,
        origin: float,
        announce: Callable[[str], object],
    ) -> None:
        self.adapter: Any = None
        self.made = 0
        self.spent_usd = 0.0
        self._candidate, self._meter, self._budget = candidate, meter, meter.session.budget
        self._timeout, self._origin, self._announce = timeout, origin, announce
        self._limit, self._machine = TimeLimit(timeout), stamp.machine()
        self._by_usage = candidate is not None and candidate.usage is not None and not candidate.metered
        self._counted = candidate is None or candidate.metered  # a call with nothing booked was free
        self._totals: dict[str, float] = dict.fromkeys(REPORTED, 0)
        self._cleanup, self._opened = ExitStack(), ExitStack()
        self.record: Record = {}

    def __enter__(self) -> SystemCalls:
        self._cleanup.enter_context(self._meter.active(other_threads=self._candidate is not None))
        self._cleanup.enter_context(self._limit)
        self._cleanup.enter_context(self._opened)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self.adapter = None
        self._book(self._meter.take())

    def open(self, store: Path | None = None) -> Any:
        """Return an empty system, or one on a kept `store`. Its start is booked, but not timed."""
        assert self._candidate
        self._opened.close()
        opening = self._candidate.open(self._limit, store)
        self.adapter = self._make("set-up", lambda: self._opened.enter_context(opening), timed=False)
        if self._by_usage:
            self._totals = self._usage()
        return self.adapter

    def call(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return the result of a timed call, or raise SystemFailure, ModelOutage or RunStopped."""
        return self._make(name, lambda: self._limit(function, *arguments), timed=True)

    def note_reopened(self, old: object, new: object) -> None:
        assert self._candidate
        self._candidate.replace(old, new)

    def read_usage_from(self, adapter: object) -> None:
        """Turn to another user's system, or a reopened one, which may keep totals of its own."""
        if self._by_usage and adapter is not self.adapter:
            self.adapter = adapter
            self._totals = self._usage()

    def take(self) -> Record:
        record, self.record = self.record, {}
        return record

    def _make(self, name: str, call: Callable[[], Any], *, timed: bool) -> Any:
        record, result, error = self.record, None, None
        kind = (self._candidate and self._candidate.name, name)
        # What shows only afterwards, in usage(), is held in advance, so that workers stay near the cap.
        most_usd = self._budget.likely_most(kind) if self._by_usage and timed else 0
        with self._budget.reserve(SYSTEMS, most_usd) as reservation:
            self._announce(f"{name}, call {self.made}")
            record.setdefault(schema.MACHINE, self._machine)
            record.setdefault(schema.START_MS, (time.time() - self._origin) * 1e3)
            try:
                result = call()
            except (Exception, SystemExit, asyncio.CancelledError) as raised:
                error = raised
            elapsed_ms, booked = self._limit.elapsed_s * 1e3, self._meter.take()
            self._book(booked)
            if timed:
                elapsed_ms = max(elapsed_ms + booked.get(ADJUST_MS, 0), 0)
                record[schema.DURATION_MS] = record.get(schema.DURATION_MS, 0) + elapsed_ms
                if self._by_usage:
                    reservation.cost_usd = self._book_usage(booked)
                    self._budget.note_cost(kind, reservation.cost_usd)
        late = isinstance(error, CallTimeoutError)
        if self._meter.stopped:
            raise RunStopped
        if outage := self._meter.outage or (late and next(iter([*self._meter.retrying.values()]), None)):
            raise ModelOutage(outage)
        if isinstance(error, StartError) and not timed:
            raise error
        if error is not None:
            error_type, message = failure_of(error, name)
            reason = message if late else f"in {name}; mb.explain shows the message"
            message += _where_raised(error)
            record |= error_fields(error_type, reason, message) | ({"timeout": self._timeout} if late else {})
            if isinstance(error, SystemCrashError):
                record |= {"crashed": True, "reason": f"its process ended {reason}"}
            raise SystemFailure
        self.made += 1
        return result

    def _book(self, booked: Record) -> None:
        self._counted = self._counted or (BILLS in booked and not self._by_usage)
        if self._counted:
            for name in USAGE:
                self._add(name, booked.get(name, 0))
        if retries := booked.get(schema.RETRY_CALLS):
            self._add(schema.RETRY_CALLS, retries)
        if BILLS in booked:
            self.record.setdefault(BILLS, []).extend(booked[BILLS])
            self.spent_usd += booked[schema.COST_USD] or 0

    def _book_usage(self, booked: Record) -> float | None:
        """Add what `usage()` reports, and return the cost of what it did not spend through our models."""
        before, self._totals = self._totals, self._usage()
        for name in REPORTED:
            used, seen = self._totals[name] - before[name], booked.get(name) or 0
            self._add(name, max(used, seen) if used >= 0 else None)
        for name in USAGE[len(REPORTED) :]:
            if booked.get(name):
                self._add(name, booked[name])
        used = self._totals[schema.COST_USD] - before[schema.COST_USD]
        own = max(used - (booked.get(schema.COST_USD) or 0), 0) if used >= 0 else None
        self._add(OWN_COST, own)
        self.spent_usd += own or 0
        return own

    def _add(self, name: str, amount: float | None) -> None:
        total = self.record.get(name, 0)
        self.record[name] = None if total is None or amount is None else total + amount

    def _usage(self) -> dict[str, float]:
        totals = None
        with suppress(Exception):  # the cost is then unknown, which is no reason to lose the call
            totals = usage_of(self.adapter, self._limit)
        return {name: math.nan if (total := (totals or {}).get(name)) is None else total for name in REPORTED}

"""Counting what a run spends, and stopping it at its cap."""

import math
import threading
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SYSTEMS, READER, JUDGE = PAYERS = ("systems", "reader", "judge")


class RunStopped(BaseException):
    """The run makes no further call. It is no Exception, since it is no system's or model's failure."""


@dataclass(eq=False)
class Reservation:
    held_usd: float
    cost_usd: float | None = 0.0  # set by whoever makes the call; None if it is not known
    owner: object = None  # the meter whose own calls may draw on what is held


# A reservation and a meter that are entered one inside the other belong together.
open_reservation: ContextVar[Reservation | None] = ContextVar("reservation", default=None)
active_owner: ContextVar[object] = ContextVar("meter", default=None)


class Budget:
    """Lets a call start only if the most that it can cost still fits, beside the calls in flight.

    >>> budget = Budget(1.0)
    >>> with budget.reserve(READER, 0.5) as reservation:
    ...     reservation.cost_usd = 0.25
    >>> budget.total_usd
    0.25
    """

    def __init__(self, cap_usd: float | None) -> None:
        self.cap_usd = cap_usd
        self.capped = False
        self.by_payer: dict[str, float | None] = dict.fromkeys(PAYERS, 0.0)
        self.total_usd = 0.0  # what is known, plus all that was held for calls whose cost is not
        self._held: set[Reservation] = set()
        self._dearest_usd: dict[Hashable, float] = {}
        self._stopped = threading.Event()
        self._change = threading.Condition()

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self, *, capped: bool = False) -> None:
        with self._change:
            self.capped |= capped
            self._stopped.set()
            self._change.notify_all()

    def sleep(self, seconds: float) -> None:
        """Wait, unless the run stops meanwhile."""
        if self._stopped.wait(seconds):
            raise RunStopped

    def likely_most(self, kind: Hashable) -> float | None:
        """Return what to hold for a call whose cost shows afterwards: twice the dearest yet.

        Until one has cost anything that is None, since free calls say nothing of the next.
        """
        return 2 * self._dearest_usd.get(kind, 0) or None

    def note_cost(self, kind: Hashable, cost_usd: float | None) -> None:
        with self._change:
            self._dearest_usd[kind] = max(cost_usd or 0, self._dearest_usd.get(kind, 0))

    @contextmanager
    def reserve(
        self, payer: str, most_usd: float | None, *, within: Collection[object] | None = None
    ) -> Iterator[Reservation]:
        """Hold `most_usd` while a call runs. A call that nothing bounds holds all that is left.

        A model's call is made `within` a meter, and so does not wait for the system's call that it serves.
        """
        with self._change:
            own = {each for each in self._held if each.owner in (within or ())}
            if not self._fits(most_usd, own):  # two calls that each wait while they hold would never end
                self._held -= own
                self._change.notify_all()
                self._change.wait_for(lambda: self.stopped or not self._held or self._fits(most_usd, own))
                if not self.stopped and not self._fits(most_usd, own):
                    self.stop(capped=True)
            if self.stopped:
                raise RunStopped
            held = 0 if self.cap_usd is None else self._left() if most_usd is None else most_usd
            reservation = Reservation(held, owner=active_owner.get() if within is None else None)
            if held:
                self._held.add(reservation)
        token = open_reservation.set(reservation)
        try:
            yield reservation
        finally:
            with self._change:
                cost, before = reservation.cost_usd, self.by_payer.get(payer, 0.0)
                self._held.discard(reservation)
                self.total_usd += held if cost is None else cost
                self.by_payer[payer] = None if cost is None or before is None else before + cost
                self._change.notify_all()
            open_reservation.reset(token)

    def _left(self) -> float:
        return (math.inf if self.cap_usd is None else self.cap_usd) - self.total_usd

    def _fits(self, most_usd: float | None, own: set[Reservation]) -> bool:
        if self.cap_usd is None or most_usd == 0:
            return True
        if most_usd is None:
            return not self._held and self._left() > 0
        return most_usd + sum(each.held_usd for each in self._held - own) <= self._left() + 1e-12

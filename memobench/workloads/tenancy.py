"""What is known of each adapter that memobench has put documents in: who uses it, and what it holds."""

import weakref
from dataclasses import dataclass, field


@dataclass
class Tenancy:
    users: list[str] = field(default_factory=list)  # the candidates whose cases are set up on it now
    contents: object = None  # names the data that it was given; None while it counts as empty
    added: set[str] = field(default_factory=set)  # ids, for workloads whose `add` must not be repeated
    keep_alive: object = None

    def reset(self) -> None:
        self.contents = None
        self.added.clear()


# By identity, since an adapter need not be hashable; and for the whole process, since it can be in
# several suites.
_TENANCIES: dict[int, Tenancy] = {}


def tenancy(adapter: object) -> Tenancy:
    """Return the record of `adapter`, which lasts as long as the adapter does."""
    key = id(adapter)
    if key not in _TENANCIES:
        _TENANCIES[key] = Tenancy()
        try:
            weakref.finalize(adapter, _TENANCIES.pop, key, None)
        except TypeError:
            # It has __slots__. Holding it keeps its id from passing to another object.
            _TENANCIES[key].keep_alive = adapter
    return _TENANCIES[key]


def forget(adapter: object) -> None:
    _TENANCIES.pop(id(adapter), None)

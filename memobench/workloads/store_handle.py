"""The life of one candidate's adapter: making it, filling it, sharing it between cases, and closing it.

A factory is called at setup, and what it made is closed at teardown. An instance is the user's, and stays
usable. A store is emptied with `clear()` before a case, and an instance after it too, so no case depends on
another and a suite can be run again. Methods that return `Steps` serve sync and async adapters alike.
"""

from __future__ import annotations

import inspect
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..awaiting import Steps, sync_or_async
from ..candidates.bridges import as_retriever, unbridged
from ..candidates.kinds import emptiable, has_method, is_factory, is_stub, misfit, named_sources
from ..cases.case import Case, Hook
from ..errors import MemobenchError, MemobenchWarning
from ..files.redaction import publishable
from ..protocols import Document, MemorySystem, Retriever
from .calls import call_optional, finished


@dataclass
class StoreContents:
    """What one store holds, and who uses it. It outlives a handle: an instance can serve many suites."""

    users: list[str] = field(default_factory=list)  # the candidates whose cases are set up on it now
    dataset: object = None  # names the data that it was given; None while it counts as empty
    stage: object = None  # which part or state of that data, such as one conversation
    ids: set[str] = field(default_factory=set)
    tuning: Mapping[str, Any] | None = None  # the search settings that it was last given
    keep_alive: object = None

    def reset(self) -> None:
        self.stage, self.ids, self.tuning = None, set(), None


_CONTENTS: dict[int, StoreContents] = {}  # by identity, since an adapter need not be hashable


@dataclass(eq=False)
class StoreHandle:
    """One candidate's adapter, from `open` to `release`. `dataclasses.replace` gives an unopened copy."""

    name: str
    source: Any  # the adapter, or a factory of one
    protocol: type
    stores: bool  # the workload puts documents in it, so a case must find it empty
    is_factory: bool
    may_keep: bool = True  # a later case can take the filled store over
    adapter: Any = field(default=None, init=False)
    _owned: bool = field(default=False, init=False)  # it was made here, and is closed here
    _open_cases: int = field(default=0, init=False)
    _keep: bool = field(default=False, init=False)
    _unclaimed: Any = field(default=None, init=False)  # closes a kept store if no case comes for it

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker has a copy for its one case, so no later case could take a store over.
        return StoreHandle, (self.name, self.source, self.protocol, self.stores, self.is_factory, False)

    @property
    def contents(self) -> StoreContents:
        key = id(store := unbridged(self.adapter))
        if key not in _CONTENTS:
            _CONTENTS[key] = StoreContents()
            try:
                weakref.finalize(store, _CONTENTS.pop, key, None)
            except TypeError:
                # It has __slots__. Holding it keeps its id from passing to another object.
                _CONTENTS[key].keep_alive = store
        return _CONTENTS[key]

    def case(
        self,
        name: str,
        run: Hook,
        *,
        prepare: Callable[[StoreHandle], Steps[Any]] | None = None,
        holds: object = None,
        shared: bool = False,
        keep: bool = False,
        state_is_handle: bool = False,
        **settings: Any,
    ) -> Case:
        """Return this candidate's case, whose `ctx.state` is the adapter after `prepare(handle)`.

        `holds` names the data that the case puts in the store. Cases that are `shared` use this very handle,
        and so one store while they take turns; with `keep`, it stays filled for the next of them.
        """
        opened: list[StoreHandle] = []

        def state_of(handle: StoreHandle) -> Any:
            return handle if state_is_handle else handle.adapter

        @sync_or_async
        def setup(ctx: Any) -> Steps[Any]:
            ctx.state = None  # a background case starts with the other's, which is not for it to release
            handle = self if shared else replace(self)
            yield from handle.open(ctx, holds, prepare)
            opened.append(handle)
            return state_of(handle)

        @sync_or_async
        def teardown(ctx: Any) -> Steps[None]:
            if handle := next((one for one in opened if state_of(one) is ctx.state), None):
                opened.remove(handle)
                yield from handle.release(keep=keep)

        stub = bool(settings.pop("stub", False)) or is_stub(self.source)
        return Case(name, run, candidate=self.name, stub=stub, setup=setup, teardown=teardown, **settings)

    def open(
        self, ctx: Any, holds: object = None, prepare: Callable[[StoreHandle], Steps[Any]] | None = None
    ) -> Steps[None]:
        """Make the adapter ready for a case, and note it in `ctx`. A failure leaves nothing to release."""
        if not self._open_cases:
            if self._unclaimed and (self.contents.users or self.contents.dataset != holds):
                yield from self.discard()
            yield from self._acquire(holds)
            self._keep = self.may_keep
        self._open_cases += 1
        try:
            ctx.stub = ctx.stub or is_stub(self.adapter)
            if prepare is not None:
                yield from prepare(self)
            yield from self.describe(ctx)
        except BaseException:
            with suppress(Exception):
                yield from self.release()
            raise

    def describe(self, ctx: Any) -> Steps[None]:
        """Put the adapter's present settings in the stamp."""
        given = yield call_optional(self.adapter, "settings")
        ctx.settings.update(publishable({"adapter": type(unbridged(self.adapter)).__name__, **(given or {})}))

    def fill(self, method: str, batches: Iterable[list[Document]]) -> Steps[None]:
        """Pass `method` the documents that the store does not hold yet, and wait until all are searchable."""
        ids = self.contents.ids
        for batch in batches:
            if new := [document for document in batch if document.id not in ids]:
                yield finished(getattr(self.adapter, method)(new))
                ids.update(document.id for document in new)
        yield call_optional(self.adapter, "flush")

    def empty(self) -> Steps[None]:
        """Start again with no documents: by `clear()`, or else with another adapter from the factory."""
        if has_method(self.adapter, "clear"):
            try:
                yield self.adapter.clear()
            except MemobenchError:  # a composed retriever, one of whose parts has no clear()
                if not self.is_factory:
                    raise
            else:
                self.contents.reset()
                return
        if not self.is_factory:
            raise self.needs_factory("has to start empty again, and has no clear()")
        yield from self.renew()

    def renew(self) -> Steps[None]:
        """Let go of the store, and open an empty one."""
        holds = None
        if self.adapter is not None:  # it is None where the factory failed the last time
            holds, self.contents.dataset = self.contents.dataset, object()
            self.contents.users.remove(self.name)
            yield from self._dispose()
        yield from self._acquire(holds)

    def reopen(self) -> Steps[None]:
        """Close the store and open it again. The adapter may answer with its successor."""
        contents, successor = self.contents, (yield self.adapter.reopen())
        if successor is not None and successor is not self.adapter:
            del _CONTENTS[id(self.adapter)]
            self.adapter, self._owned = successor, True
            vars(self.contents).update(vars(contents), keep_alive=self.contents.keep_alive)

    def release(self, *, keep: bool = False) -> Steps[None]:
        """End a case. After the last that is open, keep the store if they all asked, or else let go of it."""
        self._open_cases -= 1
        self._keep &= keep
        if self._open_cases or self.adapter is None:
            return
        if self.stores:
            self.contents.users.remove(self.name)
        if self._keep:
            orphan = replace(self)
            orphan.adapter, orphan._owned = self.adapter, self._owned
            self._unclaimed = weakref.finalize(self, _close_unclaimed, orphan)
        else:
            yield from self._dispose()

    def discard(self) -> Steps[None]:
        """Let go of the store that an earlier case kept, if there is one."""
        if self._claim():
            yield from self._dispose()

    def misfit(self, adapter: object) -> str | None:
        """Return why `adapter` cannot serve, if it cannot."""
        kind = f"its factory returned {type(adapter).__name__}" if self.is_factory else type(adapter).__name__
        problem = misfit(adapter, _kinds(self.protocol))
        return problem and f'candidate "{self.name}" ({kind}) {problem}'

    def needs_factory(self, reason: str) -> MemobenchError:
        kind = "YourClass" if self.is_factory else type(self.source).__name__
        return MemobenchError(
            f'candidate "{self.name}" {reason}; pass a factory that makes a new one each time, as in '
            f'{{"{self.name}": lambda: {kind}(...)}}'
        )

    def _claim(self) -> bool:
        unclaimed, self._unclaimed = self._unclaimed, None
        return bool(unclaimed and unclaimed.detach())

    def _acquire(self, holds: object) -> Steps[None]:
        if self._claim():
            self.contents.users.append(self.name)
            return
        self.adapter = (yield self.source()) if self.is_factory else self.source
        self._owned = self.is_factory
        try:
            users = set(self.contents.users)
            is_taken = users and (users != {self.name} or self.contents.dataset != holds)
            if is_taken and has_method(self.adapter, "fresh"):
                # One instance serves several points of a sweep, which are taking turns.
                self.adapter, self._owned = (yield self.adapter.fresh()), True
            if problem := self.misfit(self.adapter):
                raise MemobenchError(problem)
            if self.protocol is Retriever:
                self.adapter = as_retriever(self.adapter)
            if self.stores:
                yield from self._start_using(holds)
        except BaseException:
            if self._owned:
                with suppress(Exception):
                    yield from self._dispose()
            self.adapter = None
            raise

    def _start_using(self, holds: object) -> Steps[None]:
        contents = self.contents
        if other := next((user for user in contents.users if user != self.name), None):
            raise self.needs_factory(f'is the same object as "{other}", so they would share their documents')
        if has_method(self.adapter, "clear") and not contents.users:
            yield self.adapter.clear()
            contents.reset()
        elif contents.dataset is not None and contents.dataset != holds:
            raise self.needs_factory(
                "is in use by another case"
                if contents.users
                else "still holds documents from an earlier case, and has no clear() to empty it"
            )
        contents.dataset = object() if holds is None else holds
        contents.users.append(self.name)

    def _dispose(self) -> Steps[None]:
        """Close what a factory made, or empty an instance, unless another case still uses it."""
        contents, adapter, self.adapter = self.contents, self.adapter, None
        if contents.users:
            return
        emptied = self.stores and has_method(adapter, "clear")
        # `lambda: store` hands back the same object, so what cannot be emptied is remembered.
        if emptied or contents.dataset is None:
            del _CONTENTS[id(unbridged(adapter))]
        # Ours reopen on their next call, and closing them leaves no process or folder behind.
        if self._owned or (emptied and getattr(adapter, "close_clears", False) is True):
            yield call_optional(adapter, "close")
        elif emptied:
            yield adapter.clear()


def _kinds(protocol: type) -> tuple[type, ...]:
    return (Retriever, MemorySystem) if protocol is Retriever else (protocol,)


def _close_unclaimed(handle: StoreHandle) -> None:
    """Let go of a store whose next case never came, as far as that can be done without an event loop."""
    if handle.contents.dataset is not None:  # else another suite has emptied it since
        with suppress(Exception):
            if inspect.iscoroutine(pending := sync_or_async(handle._dispose)()):
                pending.close()


def as_handles(candidates: object, protocol: type, *, stores: bool = False) -> list[StoreHandle]:
    """Return a handle for each candidate.

    One that does not fit the protocol fails in its own setup, unless none can fit: that raises at once.
    """
    sources = named_sources(candidates, _kinds(protocol))
    if not sources:
        raise MemobenchError('there are no candidates; pass an adapter, or a dict such as {"mine": adapter}')
    handles = [
        StoreHandle(name, source, protocol, stores, is_factory(source, _kinds(protocol)))
        for name, given in sources.items()
        for source in [emptiable(given) if stores else given]
    ]
    problems = [None if one.is_factory else one.misfit(one.source) for one in handles]
    if all(problems):
        raise MemobenchError(problems[0])
    owners: dict[int, str] = {}
    for one, problem in zip(handles, problems, strict=True):
        if problem:
            warnings.warn(f"{problem}. Its calls will be failed rows", MemobenchWarning, stacklevel=3)
        owner = owners.setdefault(id(one.source), one.name)
        if stores and owner != one.name and not one.is_factory and not problem:
            raise one.needs_factory(f'is the same object as "{owner}", so they would share their documents')
    return handles


def start_afresh(handle: StoreHandle) -> Steps[None]:
    """Prepare an adapter that stores nothing: ours load their model in `clear()`, and others drop a cache."""
    yield call_optional(handle.adapter, "clear")

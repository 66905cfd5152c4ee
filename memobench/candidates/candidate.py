"""A candidate of an evaluation: what is known of it beforehand, and how each build gets an empty one."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from .. import schema
from ..errors import MemobenchError, StartError
from ..files.redaction import publishable
from ..protocols import MemorySystem, Retriever
from .bridges import unbridged
from .identity import declared_settings, given_settings, name_of, own_changes
from .kinds import has_method, is_factory, is_stub, misfit, named_sources
from .origins import OURS, class_origin
from .timeouts import TimeLimit, failure_of

USAGE = (schema.LLM_CALLS, schema.INPUT_TOKENS, schema.OUTPUT_TOKENS, schema.COST_USD)
Usage = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One thing to compare. `source` is a factory, or an instance."""

    name: str
    source: Any
    is_factory: bool = True
    shared: bool = False  # one instance serves every build, so they take turns
    stub: bool = False
    usage: Usage | None = None  # of an unused system; None if it has no usage()
    settings: Mapping[str, Any] = field(default_factory=dict)  # safe to publish
    models: tuple[Any, ...] = ()  # the models and embedders that one of our adapters was given
    metered: bool = False  # all its calls to models pass through memobench
    declared: Mapping[str, Any] = field(default_factory=dict, repr=False)  # its own settings(), as they are
    isolated: bool = False  # it runs in a process of its own
    start_error: str | None = None  # why it could not be installed or started, which is not tried twice
    _successors: dict[int, tuple[Any, Any]] = field(default_factory=dict, repr=False)

    @property
    def known_by(self) -> list[object]:
        """What its identity is taken of."""
        return [self.source, self.declared]

    @contextmanager
    def open(self, limit: TimeLimit, store: Path | None = None) -> Iterator[Any]:
        """Yield an empty adapter. The user's own instance is emptied afterwards, and any other is closed.

        An isolated one can start on a copy of a kept `store` instead.
        """
        if self.start_error:
            raise StartError(self.start_error)
        if self.shared:
            adapter = self._latest(self.source)
        else:
            adapter = limit(self.source if self.is_factory else self.source.fresh)
        try:
            if _has_process(adapter):  # an install and a start can take longer than any call may
                adapter.start(limit.seconds, store=store)
            else:
                call_optional(adapter, "clear", limit)
            yield adapter
        finally:
            with suppress(Exception):  # the results stand, and a clear() that fails shows at the next start
                closes = not self.shared or getattr(adapter, "close_clears", False) is True
                call_optional(self._latest(adapter), "close" if closes else "clear", limit)

    def replace(self, old: Any, new: Any) -> None:
        """Note that `old.reopen()` closed `old` and gave `new`, which is now the one to use and clean up."""
        if (old := unbridged(old)) is not (new := unbridged(new)):
            self._successors[id(old)] = old, new

    def _latest(self, adapter: Any) -> Any:
        while id(adapter) in self._successors:
            adapter = self._successors.pop(id(adapter))[1]
        if self.shared:
            self.replace(self.source, adapter)
        return adapter

    def check_ready(self, timeout: float | None) -> None:
        """Open it once, so that a missing key, extra or server is named before anything is paid for."""
        if self.start_error:
            raise StartError(self.start_error)
        if self.isolated:  # it is installed, and its start takes long and may be paid for
            return
        with _refusing(self.name), TimeLimit(timeout) as limit, own_changes([self.source]), self.open(limit):
            pass


def candidates_of(
    given: object,
    *,
    timeout: float | None,
    builds: int = 1,
    kinds: Sequence[type] = (MemorySystem, Retriever),
    install: bool = True,
) -> list[Candidate]:
    """Return the candidates, each checked. `builds` is how many times each must start empty.

    Without `install`, as in a dry run, no isolated system is installed or started.
    """
    sources, candidates = named_sources(given, kinds), []
    with own_changes(sources.values()):
        for name, source in sources.items():
            with _refusing(name), TimeLimit(timeout) as limit:
                candidates.append(_examine(name, source, kinds, limit, install))
    owners: dict[int, str] = {}
    for one in (one for one in candidates if one.shared):
        remedy = f'pass a class or a factory of new ones, as in {{"{one.name}": {name_of(one.source)}}}'
        if builds > 1 and not has_method(one.source, "clear"):
            raise MemobenchError(
                f'candidate "{one.name}" has no clear(), so one conversation would leak into the next; '
                f"{remedy}"
            )
        if (owner := owners.setdefault(id(one.source), one.name)) != one.name:
            raise MemobenchError(
                f'candidate "{one.name}" is the same object as "{owner}", so they would share '
                f"their memories; {remedy}"
            )
    return candidates


def _examine(name: str, source: Any, kinds: Sequence[type], limit: TimeLimit, install: bool) -> Candidate:
    who, makes, made = f'candidate "{name}"', is_factory(source, kinds), []
    is_class = inspect.isclass(source)
    try:
        adapter = limit(source) if makes else source
        made += [adapter] * makes
        if problem := misfit(adapter, kinds):
            raise MemobenchError(f"{who} ({name_of(adapter)}) {problem}")
        if not is_class:
            other = limit(source) if makes else call_optional(source, "fresh", limit)
            if other is adapter:  # such as `lambda: store`
                source, makes, made = adapter, False, []
            elif other is not None:
                made.append(other)
        start_error = None
        if install and _has_process(adapter):
            adapter = made[0] if made else adapter
            try:  # only one that calls none of our models is started, since a start may be paid for
                adapter.install() if adapter.metered else adapter.start(limit.seconds)
            except StartError as error:
                start_error = str(error)
        return Candidate(
            name,
            source,
            makes,
            shared=not made,
            stub=is_stub(adapter),
            usage=usage_of(adapter, limit),
            settings=publishable({"adapter": type(adapter).__name__, **limit(given_settings, adapter, who)}),
            models=tuple(_models_of(adapter)),
            metered=_is_metered(adapter),
            isolated=_has_process(adapter),
            start_error=start_error,
            declared=dict(limit(declared_settings, adapter, who)),
        )
    finally:
        for one in made:
            with suppress(Exception):
                call_optional(one, "close", limit)


def _is_ours(adapter: object) -> bool:
    return any(class_origin(kind) == OURS for kind in type(adapter).__mro__)


def _has_process(adapter: object) -> bool:
    return _is_ours(adapter) and has_method(adapter, "install")


def _parts_of(adapter: Any) -> list[Any]:
    return list(getattr(adapter, "parts", {}).values()) if _is_ours(adapter) else []


def _models_of(adapter: object) -> Iterator[Any]:
    for part in _parts_of(adapter):
        is_model = callable(part) and part is not getattr(adapter, "store", None)  # which may be a factory
        if is_model or has_method(part, "embed") or has_method(part, "rerank"):
            yield part
        yield from _models_of(part)


def _is_metered(adapter: Any) -> bool:
    if class_origin(type(adapter)) != OURS:
        return False
    stores = [
        part for part in _parts_of(adapter) if has_method(part, "search") or has_method(part, "retrieve")
    ]
    return bool(getattr(adapter, "metered", True)) and all(map(_is_metered, stores))


def call_optional(adapter: object, method: str, limit: TimeLimit) -> Any:
    return limit(getattr(adapter, method)) if has_method(adapter, method) else None


def usage_of(adapter: object, limit: TimeLimit) -> Usage | None:
    """Return the running totals, with None for each that is not known."""
    if not has_method(adapter, "usage"):
        return None
    totals = call_optional(adapter, "usage", limit)
    found = {
        name: totals.get(name) if isinstance(totals, Mapping) else getattr(totals, name, None)
        for name in USAGE
    }
    return {name: float(n) if isinstance(n, Real) and n == n else None for name, n in found.items()}


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except MemobenchError:
        raise
    except Exception as error:
        raise MemobenchError(
            f'candidate "{name}" cannot be set up ({": ".join(failure_of(error))}); '
            "try it with mb.testing.check_adapter. A factory takes no arguments"
        ) from error

"""Candidates: what each is known by, and how each conversation gets an empty system of its own."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from ... import schema
from ...candidates.bridges import RetrieverMemory
from ...corpora.identity import name_of, settings_of, source_of
from ...errors import MemobenchError
from ...protocols import MemorySystem, Retriever, missing_methods
from ..calls.calling import TimeLimit, failure_of
from ..data import Conversation, digest
from .controls import make_control

USAGE = (schema.LLM_CALLS, schema.INPUT_TOKENS, schema.OUTPUT_TOKENS, schema.COST_USD)
Usage = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class SystemHandle:
    """One candidate. `source` is a factory or an instance, or None for a control."""

    name: str
    source: Any = None
    is_factory: bool = True
    shared: bool = False  # one instance serves every conversation, so they take turns
    stub: bool = False
    usage: Usage | None = None  # of an unused system; None if it has no usage()
    settings: Mapping[str, Any] = field(default_factory=dict)
    identity: str = ""

    @property
    def control(self) -> bool:
        return self.source is None

    @contextmanager
    def opened(self, conversation: Conversation, limit: TimeLimit) -> Iterator[Any]:
        """Yield an empty adapter. The user's own instance is emptied afterwards, and any other is closed."""
        if self.control:
            adapter = make_control(self.name, conversation)
        else:
            adapter = (
                self.source if self.shared else limit(self.source if self.is_factory else self.source.fresh)
            )
        try:
            call_optional(adapter, "clear", limit)
            yield adapter
        finally:
            with suppress(Exception):  # the results stand, and a clear() that fails shows at the next start
                call_optional(adapter, "clear" if self.shared else "close", limit)

    def check_ready(self, conversation: Conversation, timeout: float | None) -> None:
        """Open a system once, so that a missing key, extra or server is named before anything is paid for."""
        with _refusing(self.name), TimeLimit(timeout) as limit, self.opened(conversation, limit):
            pass


def as_system(adapter: Any) -> Any:
    return RetrieverMemory(adapter) if missing_methods(adapter, MemorySystem) else adapter


def call_optional(adapter: object, method: str, limit: TimeLimit) -> Any:
    return limit(found) if callable(found := getattr(adapter, method, None)) else None


def usage_of(adapter: object, limit: TimeLimit) -> Usage | None:
    """Return the running totals, with None for each that is not known."""
    if not callable(getattr(adapter, "usage", None)):
        return None
    totals = call_optional(adapter, "usage", limit)
    found = {
        name: totals.get(name) if isinstance(totals, Mapping) else getattr(totals, name, None)
        for name in USAGE
    }
    return {name: float(n) if isinstance(n, Real) and n == n else None for name, n in found.items()}


def control_handle(name: str) -> SystemHandle:
    return SystemHandle(name, identity=digest("control", name))


def candidate_handles(candidates: object, builds: int, timeout: float | None) -> list[SystemHandle]:
    """Return the candidates, each checked. `builds` is how many memories each must build."""
    if isinstance(candidates, list | tuple | set) or candidates is None:
        raise MemobenchError('candidates need names: pass a dict, as in {"mine": MyMemory}, or {} for none')
    named = isinstance(candidates, Mapping) and not _fits(candidates)
    sources = dict(candidates) if named else {schema.DEFAULT_CANDIDATE: candidates}  # type: ignore[call-overload]
    handles = []
    for name, source in sources.items():
        with _refusing(name), TimeLimit(timeout) as limit:
            handles.append(handle := _examine(str(name), source, limit))
        if handle.shared and builds > 1 and not callable(getattr(handle.source, "clear", None)):
            raise MemobenchError(
                f'candidate "{name}" has no clear(), so one conversation would leak into the next; pass a '
                f'class or a factory of new ones, as in {{"{name}": {name_of(handle.source)}}}'
            )
    return handles


def _examine(name: str, source: Any, limit: TimeLimit) -> SystemHandle:
    is_factory = inspect.isclass(source) or (callable(source) and not _fits(source))
    if inspect.isclass(source) and not hasattr(source, "__getattr__"):
        _check_methods(name, source)
    adapter = limit(source) if is_factory else source
    _check_methods(name, adapter)
    if inspect.isclass(source):
        other = None
    else:
        other = limit(source) if is_factory else call_optional(source, "fresh", limit)
        if other is adapter:  # such as `lambda: store`
            source, is_factory, other = adapter, False, None
    who = f'candidate "{name}"'
    settings = {"adapter": type(adapter).__name__, **limit(settings_of, adapter, who)}
    handle = SystemHandle(
        name,
        source,
        is_factory,
        shared=not is_factory and other is None,
        stub=getattr(adapter, "stub", False) is True,
        usage=usage_of(adapter, limit),
        settings=settings,
    )
    # A class and an instance of it are the same candidate.
    made_by = source_of(source) if is_factory and not inspect.isclass(source) else None
    handle = replace(handle, identity=digest(name, limit(source_of, adapter), made_by))
    for made in (other, adapter if is_factory else None):
        with suppress(Exception):
            call_optional(made, "close", limit)
    return handle


def _fits(adapter: object) -> bool:
    return not missing_methods(adapter, MemorySystem) or not missing_methods(adapter, Retriever)


def _check_methods(name: str, adapter: object) -> None:
    if not _fits(adapter):
        missing = min((missing_methods(adapter, kind) for kind in (MemorySystem, Retriever)), key=len)
        raise MemobenchError(
            f'candidate "{name}" ({name_of(adapter)}) lacks {" and ".join(f"{one}()" for one in missing)}; '
            "give it remember(chat) and retrieve(question, top_k), or a Retriever's add() and search()"
        )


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

"""The one rule for what is given as a candidate: a class, a factory or an instance, or a dict of them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from .. import schema
from ..errors import MemobenchError
from ..protocols import missing_methods


def has_method(adapter: object, method: str) -> bool:
    return callable(getattr(adapter, method, None))


def is_stub(adapter: object) -> bool:
    return getattr(adapter, "stub", False) is True


def named_sources(given: Any, kinds: Sequence[type]) -> dict[str, Any]:
    """Return each candidate by its name."""
    if given is None or (isinstance(given, list | tuple | set) and misfit(given, kinds)):
        raise MemobenchError('candidates need names: pass a dict, as in {"old": old, "new": new}')
    if isinstance(given, Mapping) and misfit(given, kinds):
        return {str(name): source for name, source in given.items()}
    return {schema.DEFAULT_CANDIDATE: given}


def is_factory(source: Any, kinds: Sequence[type]) -> bool:
    """Tell whether `source` makes adapters: a class, or a function that is no adapter and needs nothing."""
    if inspect.isclass(source):
        return True
    if not callable(source) or any(_share_of(kind, source) for kind in kinds):
        return False
    try:
        inspect.signature(source).bind()
    except TypeError:
        return False
    except ValueError:  # it is written in C, and has no signature
        pass
    return True


def emptiable(source: Any) -> Any:
    """Return the `fresh` method of an instance that has no other way to start empty, or else `source`."""
    needs_copies = (
        not inspect.isclass(source) and has_method(source, "fresh") and not has_method(source, "clear")
    )
    return source.fresh if needs_copies else source


def misfit(adapter: object, kinds: Sequence[type]) -> str | None:
    """Return what `adapter` lacks to be of any of the protocols in `kinds`, with the remedy; or None."""
    nearest = max(kinds, key=lambda kind: _share_of(kind, adapter))
    if not (missing := missing_methods(adapter, nearest)):
        return None
    wanted = " or ".join(
        f"mb.{kind.__name__}" for kind in ([nearest] if _share_of(nearest, adapter) else kinds)
    )
    return (
        f"lacks {' and '.join(f'{name}()' for name in missing)}; "
        f"pass an object with the methods of {wanted}, or a function of no arguments that makes one"
    )


def _share_of(kind: type, adapter: object) -> float:
    return 1 - len(missing_methods(adapter, kind)) / len(missing_methods(None, kind))

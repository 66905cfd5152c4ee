"""Making one Suite of whatever a user hands over: cases, callables, a grid, or a benchmark file."""

import itertools
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import MemobenchError
from ..files.redaction import redact
from .case import Case, Suite, group_key

BARE_NAME = "benchmark"
MOST_POINTS = 10_000


def as_suite(what: object) -> Suite:
    if isinstance(what, Suite):
        return what
    if isinstance(what, Case):
        return Suite(what.name, [what])
    if isinstance(what, Mapping):
        return Suite(BARE_NAME, [Case(BARE_NAME, run, candidate=str(name)) for name, run in what.items()])
    if callable(what):
        return Suite(BARE_NAME, [Case(BARE_NAME, what)])
    if isinstance(what, Iterable) and not isinstance(what, str | bytes):
        return Suite(
            BARE_NAME, [case for part in what for case in (part if isinstance(part, Suite) else [part])]
        )
    raise MemobenchError(
        f"cannot run a {type(what).__name__}; pass a Suite, a Case, a list of Cases, a function, "
        "or a dict of candidate name to function"
    )


def suites_in_file(path: Path) -> list[Any]:
    """Run a benchmark file as Python would, and return its module-level Suites."""
    if not path.is_file():
        raise MemobenchError(f"{path}: no such benchmark file; check the path")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        names = runpy.run_path(str(path), run_name="__memobench__")
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise MemobenchError(
            redact(f"{place}: does not import ({type(error).__name__}: {error}); fix that first")
        ) from error
    # By name, since under `memobench against` the file may be using another copy of memobench.
    suites = [
        value
        for value in names.values()
        if type(value).__name__ == Suite.__name__ and hasattr(value, "cases")
    ]
    if not suites:
        raise MemobenchError(
            f'{path}: has no Suite at module level; add one, as in suite = mb.Suite("name", [...])'
        )
    return suites


@cache
def _cases_by_key(path: Path) -> dict[tuple[object, str], Case]:
    """Cached, so that the cases of one worker share the file's objects."""
    suites = reversed(suites_in_file(path))
    return {(group_key(case), case.candidate): case for suite in suites for case in suite.cases}


def case_in_file(path: Path, key: object, candidate: str) -> Case:
    """Return one case of a benchmark file, for a worker: a file's globals may not pickle."""
    if found := _cases_by_key(path).get((key, candidate)):
        return found
    raise MemobenchError(
        f"{path}: gave other cases when it was run again; make its names and params constant"
    )


def sweep(build: Callable[..., Suite | Case | Iterable[Case]], /, **grid: Iterable[Any]) -> Suite:
    """Return one Suite of what `build(**point)` gives for each point of the grid, with the point as `params`.

    The points take turns, as candidates do. A case with a `setup` or `teardown` does so only if it says
    `take_turns=True`, since two points' setups might otherwise overwrite each other.

    >>> sweep(lambda size: Case("sum", lambda: sum(range(size))), size=[10, 100]).cases
    (Case('sum', candidate='default', params={'size': 10}), Case('sum', ..., params={'size': 100}))
    """
    if not grid:
        raise MemobenchError("a sweep needs at least one parameter, as in mb.sweep(build, size=[10, 100])")
    axes = {}
    for name, values in grid.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        axes[name] = [*itertools.islice(values, MOST_POINTS + 1)] if is_list else []
        if not axes[name]:
            raise MemobenchError(
                f'the sweep\'s "{name}" must be a list of at least one value, not {values!r}'
            )
    points = [*itertools.islice(itertools.product(*axes.values()), MOST_POINTS + 1)]
    if len(points) > MOST_POINTS:
        raise MemobenchError(f"the sweep has over {MOST_POINTS:,} points; use a coarser grid")
    cases = []
    for values in points:
        point = dict(zip(axes, values, strict=True))
        suite = as_suite(build(**point))
        cases += [_at_point(case, point) for case in suite]
    return Suite(suite.name, cases, suite.description)


def _at_point(case: Case, point: dict[str, Any]) -> Case:
    is_stateless = not (case.setup or case.teardown)
    take_turns = is_stateless if case.take_turns is None else case.take_turns
    return replace(case, params={**case.params, **point}, take_turns=take_turns)

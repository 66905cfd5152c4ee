"""What to measure: a Case, and a Suite of them, both checked when they are made."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from .. import schema
from ..errors import MemobenchError, suggest
from ..files.redaction import redact
from .params import Param, ParamText, as_param

Hook = Callable[..., Any]
CaseSpec = dict[str, Any]  # plain data, so that it can cross to another Python or into a journal

MAX_ITERATIONS = 10_000_000
MAX_WARMUP = 1_000_000
MAX_CONCURRENCY = 10_000
MAX_COLD = 100_000
_HOOKS = ("setup", "teardown", "before_each", "after_each", "validate", "score")
_PLAIN = (
    *("name", "candidate", "description", "tags", "dataset", "stub", "failure_scores"),
    *("iterations", "duration", "warmup", "cold", "concurrency", "rate", "arrivals", "timeout"),
    *("labels", "take_turns", "shared_state"),
)


@dataclass(frozen=True, eq=False)
class Case:
    """One thing to time. `name` says what is done, `candidate` who does it.

    Cases of one name and equal `params` take turns and are compared. Only `run` is timed. A hook gets
    `ctx` if it requires an argument (`validate` and `score` get the result first), and may be async.

    >>> Case("sort", lambda ctx: sorted(ctx.state), setup=lambda: [3, 1, 2], validate=lambda out: out[0] == 1)
    Case('sort', candidate='default')
    """

    name: str
    run: Hook
    _: KW_ONLY
    candidate: str = schema.DEFAULT_CANDIDATE
    description: str = ""
    tags: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    items: Mapping[Any, Any] | None = None
    categories: Mapping[Any, str] | None = None  # item id to the text of its `category` column
    clusters: Mapping[Any, Any] | None = None  # item id to its group of related items, such as a conversation
    dataset: str | None = None
    labels: str | None = None  # "model-labelled" where a model wrote the questions or their judgements
    stub: bool = False
    iterations: int | None = None
    duration: float | None = None
    warmup: int | None = None
    cold: int = 0
    concurrency: int | None = None
    rate: float | None = None
    arrivals: Literal["even", "poisson"] = "even"
    background: Case | None = None
    timeout: float | None = None
    setup: Hook | None = None
    teardown: Hook | None = None
    before_each: Hook | None = None
    after_each: Hook | None = None
    validate: Hook | None = None
    score: Hook | None = None
    failure_scores: Mapping[str, float] = field(default_factory=dict)  # what a failed call scores
    unscored: Collection[Any] = ()  # the ids of items without judgements, which get no `failure_scores`
    take_turns: bool | None = None  # it may be set up beside cases of its name that have other `params`
    shared_state: str | None = None  # a candidate's cases that give the same text live in one process

    def __post_init__(self) -> None:
        try:
            self._check()
        except MemobenchError as error:
            raise MemobenchError(f'case "{self.name}": {error}') from None
        object.__setattr__(self, "tags", (self.tags,) if isinstance(self.tags, str) else tuple(self.tags))
        params = {str(key): as_param(str(key), value) for key, value in self.params.items()}
        object.__setattr__(self, "params", params)

    def __repr__(self) -> str:
        params = f", params={self.params}" if self.params else ""
        return f"Case({self.name!r}, candidate={self.candidate!r}{params})"

    @classmethod
    def command(
        cls,
        name: str,
        args: str | Sequence[str | os.PathLike[str]] | None = None,
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> Case:
        """Return a case that times a whole process, with its `cpu_ms` and `peak_mb`.

        `args` (by default `name`) is a list, or text that is split as a shell would but never given to
        one. `env` adds to the environment. An exit status other than 0 is a failure.

        >>> Case.command("start-up", ["python", "-c", "pass"], iterations=20)
        Case('start-up', candidate='default')
        """
        from .command import command_hooks

        return cls(redact(name), **command_hooks(name if args is None else args, cwd, env, settings))

    def _check(self) -> None:
        for setting in ("name", "candidate"):
            if not isinstance(text := getattr(self, setting), str) or not text.strip():
                raise MemobenchError(f"{setting} must be text that is not empty, not {text!r}")
        for setting in ("run", *_HOOKS):
            if not callable(hook := getattr(self, setting)) and (hook is not None or setting == "run"):
                raise MemobenchError(
                    f"{setting} must be a function, not {type(hook).__name__}; pass it without calling it"
                )
        check_count("iterations", self.iterations, 1, MAX_ITERATIONS)
        check_count("warmup", self.warmup, 0, MAX_WARMUP)
        check_count("cold", self.cold, 0, MAX_COLD)
        check_count("concurrency", self.concurrency, 1, MAX_CONCURRENCY)
        for setting in ("timeout", "duration", "rate"):
            check_positive(setting, getattr(self, setting))
        if self.iterations is not None and self.duration is not None:
            raise MemobenchError("give iterations or duration, not both")
        if self.rate and self.duration and self.rate * self.duration > MAX_ITERATIONS:
            raise MemobenchError(f"rate × duration is over {MAX_ITERATIONS:,} calls; lower one of them")
        if self.arrivals not in ("even", "poisson"):
            raise MemobenchError(
                f'unknown arrivals "{self.arrivals}"; {suggest(self.arrivals, ["even", "poisson"])}'
            )
        if self.items is not None and not (isinstance(self.items, Mapping) and self.items):
            raise MemobenchError("items must be a dict of id to input, with at least one entry")
        for setting in ("categories", "clusters"):
            if not isinstance(getattr(self, setting), Mapping | None):
                raise MemobenchError(f"{setting} must be a dict with the same ids as items")
        if not isinstance(self.shared_state, str | None):
            raise MemobenchError(f"shared_state must be text that names the state, not {self.shared_state!r}")
        if not isinstance(self.params, Mapping):
            raise MemobenchError(f"params must be a dict, not {type(self.params).__name__}")
        if self.background is not None and not isinstance(self.background, Case):
            raise MemobenchError('background must be a Case, such as mb.Case("ingest", add, rate=100)')


@dataclass(frozen=True)
class Suite:
    """A named list of cases. Suites add with `+`.

    >>> len(Suite("reads", [Case("get", dict)]) + Suite("writes", [Case("put", dict)]))
    2
    """

    name: str
    cases: Sequence[Case]
    description: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise MemobenchError(f"a suite's name must be text that is not empty, not {self.name!r}")
        object.__setattr__(self, "cases", (self.cases,) if isinstance(self.cases, Case) else (*self.cases,))
        if not self.cases:
            raise MemobenchError(f'suite "{self.name}" has no cases; give it at least one')
        for case in self.cases:
            if not isinstance(case, Case):
                raise MemobenchError(f'suite "{self.name}" holds a {type(case).__name__}; wrap it in mb.Case')
        if len({(group_key(case), case.candidate) for case in self.cases}) < len(self.cases):
            object.__setattr__(self, "cases", _told_apart(self.cases))
        seen = set()
        for case in self.cases:
            if (key := (group_key(case), case.candidate)) in seen:
                raise MemobenchError(
                    f'suite "{self.name}" has a duplicate case "{case.name}" for candidate '
                    f'"{case.candidate}"; give one of them another name, candidate or params'
                )
            seen.add(key)

    def __add__(self, other: Suite) -> Suite:
        if not isinstance(other, Suite):
            return NotImplemented
        names = dict.fromkeys([*self.name.split(" + "), *other.name.split(" + ")])
        descriptions = dict.fromkeys(filter(None, (self.description, other.description)))
        return Suite(" + ".join(names), (*self.cases, *other.cases), "\n".join(descriptions))

    def __iter__(self) -> Iterator[Case]:
        return iter(self.cases)

    def __len__(self) -> int:
        return len(self.cases)


def group_key(case: Case) -> tuple[str, frozenset[tuple[str, Param]]]:
    """Return what the cases that are compared with `case` have in common."""
    return case.name, frozenset(case.params.items())


def _told_apart(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Number, in their order, the parameters that differ only in an address or a secret."""
    numbers_of: dict[tuple[str, ...], dict[int, int]] = {}

    def numbered(case: Case, name: str, value: Param) -> Param:
        if not isinstance(value, ParamText):
            return value
        known = numbers_of.setdefault((case.name, case.candidate, name, value.stem), {})
        return ParamText.of(value.stem, value.identity, known.setdefault(value.identity, len(known) + 1))

    renamed = [{name: numbered(case, name, value) for name, value in case.params.items()} for case in cases]
    return tuple(
        case if params == case.params else replace(case, params=params)
        for case, params in zip(cases, renamed, strict=True)
    )


def check_count(setting: str, value: object, least: int, most: int) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise MemobenchError(f"{setting} must be a whole number from {least} to {most:,}, not {value!r}")


def check_positive(setting: str, value: object) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise MemobenchError(f"{setting} must be a number above 0, not {value!r}")


def case_spec(case: Case) -> CaseSpec:
    """Return a case without its code and data: all that the scheduler needs of one that lives in a worker."""
    return {name: getattr(case, name) for name in _PLAIN} | {
        "params": {name: str(one) if isinstance(one, str) else one for name, one in case.params.items()},
        "items": dict.fromkeys(map(str, case.items)) if case.items else None,
        "categories": _as_text(case.categories),
        "clusters": _as_text(case.clusters),
        "unscored": dict.fromkeys(sorted(map(str, case.unscored))),
        "setup": bool(case.setup),
        "background": bool(case.background),
    }


def from_spec(spec: CaseSpec) -> Case:
    hooks: dict[str, Any] = {
        "setup": _elsewhere if spec["setup"] else None,
        "background": Case("background", _elsewhere) if spec["background"] else None,
    }
    return Case(run=_elsewhere, **spec | hooks)


def _as_text(of_item: Any) -> dict[str, str]:
    return {str(item): str(value) for item, value in (of_item or {}).items() if value is not None}


def _elsewhere() -> None:
    raise RuntimeError("this case's code lives in its worker")

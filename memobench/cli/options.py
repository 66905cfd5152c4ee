"""The options that several commands share."""

import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from ..errors import MemobenchError, suggest
from ..files.redaction import redact
from ..gates.thresholds import parse_share

RESULTS = Path("memobench-results")
Command = TypeVar("Command", bound=Callable[..., Any])


def check_baseline(baseline: str | None, candidates: Iterable[str]) -> None:
    if baseline is not None and baseline not in candidates:
        raise MemobenchError(f'unknown baseline "{baseline}"; {suggest(baseline, candidates)}')


def default_place(name: str) -> Path:
    """Return a place in the results folder, which tells git to ignore it."""
    from ..files.atomic import write_text

    if not RESULTS.exists():
        write_text(RESULTS / ".gitignore", "*\n")
    return RESULTS / name


def load_factory(reference: str) -> Any:
    """Return what `module:factory` names, looking in the working folder too."""
    if ":" not in reference:
        raise MemobenchError(f'"{reference}" is not of the form module:factory, as in my_store:MyStore')
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    module, _, name = reference.rpartition(":")
    try:
        return pkgutil.resolve_name(f"{module.removesuffix('.py').replace('/', '.')}:{name}")
    except Exception as error:
        raise MemobenchError(
            redact(
                f'cannot load "{reference}" ({type(error).__name__}: {error}); check the module and the name'
            )
        ) from error


def _candidates(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    candidates = {}
    for entry in given:
        name, equals, reference = entry.partition("=")
        if not (name and equals):
            raise MemobenchError(f'--candidate "{entry}" is not of the form NAME=module:factory')
        if name in candidates:
            raise MemobenchError(f'--candidate "{name}" is given twice; give each its own name')
        candidates[name] = load_factory(reference)
    return candidates


def _comma_separated(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for entry in given for name in entry.split(",")]


def share(_: click.Context, __: click.Parameter, given: str | None) -> float | None:
    try:
        return None if given is None else parse_share(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    default="text",
    help="For a terminal, a pull request or a program.",
)
candidate_option = click.option(
    "--candidate",
    "candidates",
    metavar="NAME=module:factory",
    multiple=True,
    callback=_candidates,
    help="An adapter of your own; repeatable.",
)
metric_option = click.option(
    "--metric",
    "metrics",
    multiple=True,
    callback=_comma_separated,
    help="median, mean, p95, a score or another measure; repeatable. [default: the median and every score]",
)
tolerance_option = click.option(
    "--tolerance", metavar="SHARE", callback=share, help="What still counts as the same, as 0.05 or 5%."
)
lower_is_better_option = click.option(
    "--lower-is-better",
    multiple=True,
    callback=_comma_separated,
    metavar="MEASURE",
    help="A measure of your own that is better when lower; repeatable.",
)
strict_option = click.option("--strict", is_flag=True, help='Fail on "inconclusive" too.')
dask_option = click.option(
    "--dask", metavar="ADDRESS", help="Run the replicates on this Dask scheduler's workers."
)


def run_options(*, processes: int | None) -> Callable[[Command], Command]:
    """Return a decorator that adds the options of `mb.run`, under its own names.

    With `processes=None` the command goes on until the verdict, unless it is given a number.
    """
    open_ended = processes is None
    options = [
        click.option(
            "--processes",
            type=int,
            default=processes,
            show_default="4, and more until the verdict" if open_ended else True,
            help="Repeat in this many sets of fresh workers.",
        ),
        click.option("--iterations", type=int, help="Timed calls of each candidate. [default: 200]"),
        click.option("--warmup", type=int, help="Calls before them. [default: 20]"),
        click.option("--seed", type=int, help="For the order in which candidates are called."),
        click.option(
            "--track",
            multiple=True,
            callback=_comma_separated,
            metavar="cpu|memory|loop_delay",
            help="Measure this too; repeatable.",
        ),
        click.option(
            "--until", type=click.Choice(["verdict"]), help="Go on until the comparisons are decided."
        ),
        click.option(
            "--max-time",
            type=float,
            metavar="SECONDS",
            help=f"How long to wait for a verdict. [default: {30 if open_ended else 60}]",
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise MemobenchError(
            '--dask needs Dask; in memobench\'s folder, run pip install ".[dask]"'
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MemobenchError(
            redact(f"cannot reach a Dask scheduler at {address}; check the address")
        ) from error
    with client:
        yield client


def _limits(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float] | None:
    if not given:
        return None
    from ..analysis.limits import parse_limits

    return parse_limits(given)


at_least_option = click.option(
    "--at-least", metavar="NAME=NUMBER", multiple=True, callback=_limits, help="A floor, as ndcg@10=0.5."
)
at_most_option = click.option(
    "--at-most", metavar="NAME=NUMBER", multiple=True, callback=_limits, help="A ceiling, as p95_ms=10."
)

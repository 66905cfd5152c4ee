"""`%memobench` and `%%memobench`: what `%timeit` does, for several statements, with a verdict."""

import re
import statistics
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..cases.event_loop import resolve
from ..errors import MemobenchError, suggest
from .statements import FILE, as_functions, candidates_in, short_labels

if TYPE_CHECKING:
    import pandas as pd

KEPT_AS = "_memobench"

_STOPPED = "Stopped before any call was timed."
_SECONDS_EACH = 0.7
_PILOT_SECONDS = 0.05
_ROUND_COUNTS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000)
_COUNTS = {"-n": "iterations", "-w": "warmup", "-p": "processes"}
_FLAGS = {"-o": "output", "-q": "quiet"}
_OPTIONS = {**_COUNTS, **_FLAGS, "-v": "variable"}
_OPTION = re.compile(r"\s*(--[a-z][a-z-]*|-[nwp](?=[\s\d=]|$)|-[oqv](?=\s|$))")
_VALUE = re.compile(r"=?\s*(\S*)")
_ASSIGNED = re.compile(r"= get_ipython\(\)\.run_line_magic\('memobench', ['\"]")


def load_ipython_extension(shell: Any) -> None:
    """Register `%memobench` and `%%memobench`. `%load_ext memobench` calls this."""
    from IPython.core.error import UsageError
    from IPython.core.magic import needs_local_scope, no_var_expand

    def memobench(line: str, cell: str | None = None, local_ns: Mapping[str, Any] | None = None) -> Any:
        """Time statements in turns, and say which is faster. The first is the baseline.

            %memobench [options] old(x) ; new(x)

            %%memobench [options] [code that runs once, before the timing]
            scan: [row for row in rows if row.id == 7]
            index: await store.get(7)

        A statement's text is its name, unless `label:` precedes it. The samples are kept as `_memobench`.

        -n, --iterations N   calls of each statement; by default as many as take about a second
        -w, --warmup N       calls before those; by default a tenth as many
        -p, --processes N    repeat in N fresh processes, for statements that have their own data
        -v, --variable NAME  keep the samples under this name too
        -o, --output         return the samples, as `samples = %memobench ...` does
        -q, --quiet          show nothing
        """
        try:
            return _benchmark(shell, line, cell, {} if local_ns is shell.user_global_ns else local_ns or {})
        except MemobenchError as error:
            raise UsageError(str(error)) from None
        except KeyboardInterrupt:  # in the set-up code, or in the calls that find the number of iterations
            print(_STOPPED)
            return None

    shell.register_magic_function(no_var_expand(needs_local_scope(memobench)), "line_cell", "memobench")
    if _return_when_assigned not in shell.input_transformers_post:
        shell.input_transformers_post.append(_return_when_assigned)


def _return_when_assigned(lines: list[str]) -> list[str]:
    """Make `samples = %memobench ...` work. Always returning the frame would print it under each verdict."""
    return [_ASSIGNED.sub(r"\g<0>-o ", line) for line in lines]


def _benchmark(shell: Any, line: str, cell: str | None, local: Mapping[str, Any]) -> "pd.DataFrame | None":
    from .. import run

    options, rest = _options(line)
    codes = candidates_in(rest if cell is None else cell, cell=cell is not None)
    with _blamed_on(f"the set-up code, {rest}"):
        functions = as_functions(codes, "" if cell is None else rest, shell.user_global_ns, local)
    counts = {name: options[name] for name in _COUNTS.values() if name in options}
    if "iterations" not in counts:
        seconds = []
        for name, function in functions.items():
            with _blamed_on(f"the statement {codes[name]}"):
                seconds.append(seconds_a_call(function))
        counts["iterations"] = fitting_iterations(statistics.mean(seconds), counts.get("processes", 0))
    counts.setdefault("warmup", min(counts["iterations"] // 10, 1000))
    with warnings.catch_warnings(record=True) as caught:
        samples = run(functions, progress=False if "quiet" in options else None, **counts)
    if samples.empty:  # Stop during the warm-up, which leaves the samples of an earlier magic in place
        raise KeyboardInterrupt
    for warning in caught:
        warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    name = options.get("variable", KEPT_AS)
    shell.user_ns[KEPT_AS] = shell.user_ns[name] = samples
    if "quiet" not in options:
        from .verdict import show_verdict

        show_verdict(samples, short_labels(codes), kept_as=name, with_chart=hasattr(shell, "kernel"))
    return samples if "output" in options else None


@contextmanager
def _blamed_on(code: str) -> Iterator[None]:
    """Have IPython show an exception under the code that raised it, with only the user's own frames."""
    try:
        yield
    except Exception as error:
        told = traceback.TracebackException.from_exception(error)
        if ours := [at for at, frame in enumerate(told.stack) if frame.filename == FILE]:
            del told.stack[: ours[-1] + 1]
            lines = [f"Nothing was timed. The error is in {code}", *"".join(told.format()).splitlines()]
            vars(error)["_render_traceback_"] = lambda: lines
        raise


def _options(line: str) -> tuple[dict[str, Any], str]:
    """Return the leading options and the code after them, which argparse would split and unquote."""
    options: dict[str, Any] = {}
    while found := _OPTION.match(line):
        name, line = _OPTIONS.get(found[1], found[1][2:]), line[found.end() :]
        if name not in _OPTIONS.values():
            known = [f"--{option}" for option in _OPTIONS.values()]
            raise MemobenchError(f'unknown option "{found[1]}"; {suggest(found[1], known)}')
        options[name] = True
        if name not in _FLAGS.values() and (value := _VALUE.match(line)):
            text, line = value[1], line[value.end() :]
            if not (text.isidentifier() if name == "variable" else re.fullmatch(r"\d+([_,]\d{3})*", text)):
                wanted = "a variable's name" if name == "variable" else "a whole number"
                raise MemobenchError(f'{found[1]} takes {wanted}, not "{text}"')
            options[name] = text if name == "variable" else int(text.replace(",", ""))
    return options, line.strip()


def seconds_a_call(function: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    """Return a rough time. A mistake in the code shows here."""
    times: list[float] = []
    # The first call may pay for an import or a cache, so unless it is very slow there is a second.
    while len(times) < 50 and (sum(times[1:]) < _PILOT_SECONDS and sum(times) < 2 * _SECONDS_EACH):
        started = clock()
        resolve(function())
        times.append(clock() - started)
    return statistics.mean(times[1:] or times)


def fitting_iterations(seconds: float, processes: int = 0) -> int:
    """Return a round number of calls that takes about a second, and is never too few for a verdict.

    >>> fitting_iterations(1e-7), fitting_iterations(0.001), fitting_iterations(3)
    (20000, 1000, 10)
    """
    affordable = 1.5 * _SECONDS_EACH / max(seconds, 1e-9) / max(processes, 1)
    return max((count for count in _ROUND_COUNTS if count <= affordable), default=_ROUND_COUNTS[0])

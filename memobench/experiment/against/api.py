"""Measuring the working tree against a git ref."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from ... import schema
from ...cases.case import Case, Suite, from_spec, group_key
from ...cases.suites import as_suite
from ...errors import MemobenchError, MemobenchWarning
from ...files.redaction import redact
from ...measure import rounds
from ...measure.block import TimingOptions
from ...measure.local import WorkerLostError
from ...measure.signals import Interrupts
from ...measure.workers.pool import Lineup, start_workers
from ...measure.workers.remote import WorkerSpec
from ..runner import Runner
from ..settings import Settings
from . import git
from .side import Side, Source, find_case
from .survey import survey

if TYPE_CHECKING:
    import pandas as pd

WORKING_TREE = "working tree"
_FIRST_PROCESSES = 4
_USUAL_MAX_TIME_S = 30.0
_ONE_SIDED_IMPORT = "import what only one side has under try/except ImportError"


def against(
    file: str | os.PathLike[str],
    ref: str | None = None,
    *,
    python: str | None = None,
    setup: str | None = None,
    processes: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return samples of a benchmark file's cases for two candidates: `ref`, and then "working tree".

    Both run the working tree's `file`, each importing its own side's code. `ref` is the main branch by
    default, and may be "yesterday". `setup` is a shell command that is run in the ref's checkout first,
    and `python` the interpreter for that side. Unless `processes` fixes their number, four replicates are
    run, and then more until the verdict or `max_time` (30 s). The other settings are those of `mb.run`.

    >>> mb.compare(mb.against("bench.py", "main"))  # doctest: +SKIP
    """
    path = Path(file)
    if not path.is_file():
        raise MemobenchError(f"{file}: no such benchmark file; check the path")
    folder = path.resolve().parent
    try:
        root = git.find_root(folder)
    except MemobenchError:
        root = git.find_root(Path.cwd())  # the file may be kept outside the project
    return _measure(
        str(path.resolve()), ref, root, [folder], python, setup, {"processes": processes, **settings}
    )


def waits_for_verdict(settings: Mapping[str, Any]) -> bool:
    """Tell whether a run with these settings goes on until the verdict, and so takes a `tolerance`."""
    return settings.get("processes") is None or bool(settings.get("until"))


def ref_of(samples: pd.DataFrame) -> str:
    """Return the candidate that is the ref, or "" if it has no rows."""
    return next((str(name) for name in samples[schema.CANDIDATE].unique() if name != WORKING_TREE), "")


def run_against(
    cases: Suite | Iterable[Case],
    ref: str | None,
    *,
    root: Path,
    import_paths: Iterable[str | os.PathLike[str]] = (),
    **settings: Any,
) -> pd.DataFrame:
    """Return the same for cases at hand. Each side finds the modules that they refer to in its own tree."""
    suite = as_suite(cases)
    for case in suite:
        WorkerSpec.of(case, TimingOptions())  # says which case cannot be sent, if one cannot
    paths = [*map(Path, import_paths)]
    return _measure(cloudpickle.dumps([suite]), ref, git.find_root(root), paths, None, None, settings)


def _measure(
    source: Source,
    ref: str | None,
    root: Path,
    import_paths: Sequence[Path],
    python: str | None,
    setup: str | None,
    settings: Mapping[str, Any],
) -> pd.DataFrame:
    if settings.get("executor"):
        raise MemobenchError("both trees are on this machine alone, so leave out the executor")
    if settings.get("processes") is None:
        # On a noisy machine a fixed number leaves a small slowdown inconclusive, which a gate lets through.
        max_time = _USUAL_MAX_TIME_S if settings.get("max_time") is None else settings["max_time"]
        settings = {**settings, "until": settings.get("until") or "verdict", "max_time": max_time}
    checked = Settings.checked(**{**settings, "processes": settings.get("processes") or _FIRST_PROCESSES})
    if checked.save_to:  # before the setup command and the trial calls
        from ...analysis.saving import check_suffix

        check_suffix(checked.save_to)
    name, commit = git.find_commit(root, ref)
    paths = tuple(str(path) for path in (*import_paths, root / "src", root))
    files = git.python_files(root)
    folders = {file.parent for file in files if file.name == "__init__.py"}
    packages = [folder for folder in sorted(folders) if folder.parent not in folders]
    holding = tuple(dict.fromkeys(str(root / package.parent) for package in packages))
    modules = {package.name for package in packages} | {
        file.stem for file in files if str(root / file.parent) in paths
    }
    with (
        Interrupts(catch_sigterm=True),  # so that the ref's files are removed
        tempfile.TemporaryDirectory(prefix="memobench-ref-", ignore_cleanup_errors=True) as scratch,
    ):
        tree = Path(scratch).resolve() / root.name
        git.copy_out(root, commit, tree)
        if setup:
            _prepare(tree, setup, name)
        ours = Side(str(root), str(root), paths, holding)
        interpreter = _find_python(python, tree) if python else None
        theirs = replace(ours, tree=str(tree), prefers_installed=bool(python and setup), python=interpreter)
        sides = {name: theirs, WORKING_TREE: ours}
        surveys = _survey(sides, source, modules)
        _check_sides_differ(
            root, {package.name for package in packages}, surveys[name], surveys[WORKING_TREE]
        )
        suites, loaders = _pair_up(sides, surveys, source)
        if all(len(group) < 2 for group in rounds.groups(loaders)):
            checked = replace(checked, max_time=None)  # every case is new or gone: no verdict to wait for

        def worker_spec(case: Case, options: TimingOptions) -> WorkerSpec:
            return WorkerSpec.loading(loaders[case], options, sides[case.candidate].python)

        return Runner(suites, checked, worker_spec, {name: commit}).run()


def _prepare(tree: Path, setup: str, name: str) -> None:
    done = subprocess.run(
        setup,
        shell=True,
        cwd=tree,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        output = "\n".join(done.stdout.splitlines()[-10:])
        raise MemobenchError(
            redact(f"the setup command exited with {done.returncode} on {name}; correct it\n{output}")
        )


def _find_python(python: str, tree: Path) -> str:
    """Return the interpreter, which the setup command may have made inside the checkout."""
    if found := shutil.which(tree / python) or shutil.which(python):
        return str(Path(found).absolute())
    raise MemobenchError(f"{python}: no such Python, here or in the ref's checkout; check the path")


def _survey(sides: Mapping[str, Side], source: Source, modules: set[str]) -> dict[str, dict[str, Any]]:
    """Return each side's survey. Their workers start side by side, and then run the file one at a time."""
    surveys = {}
    with ThreadPoolExecutor(1) as importer, ExitStack() as exits:
        labels = [*reversed([*sides])]
        lineup = Lineup(tuple(sides[label].python for label in labels), forked=True)
        workers = dict(zip(labels, start_workers(lineup), strict=True))
        for worker in workers.values():
            exits.callback(worker.wait_for_exit)
            exits.callback(worker.shut_down)
        importer.submit(import_module, "pandas")  # the run needs it, and nothing is being timed yet
        for label, worker in workers.items():
            try:
                found = worker.ask("call", cloudpickle.dumps(partial(survey, sides[label], source, modules)))
            except WorkerLostError as lost:
                found = {"error": f"{lost.failure[1]} in a trial of the benchmarks, which need Python 3.11+"}
            if "error" in found:
                error = found["error"].removesuffix("; fix that first")
                remedy = "" if label == WORKING_TREE else f"; {_ONE_SIDED_IMPORT}"
                raise MemobenchError(redact(f"with the code of {label}: {error}{remedy}"))
            surveys[label] = found
    return surveys


def _check_sides_differ(
    root: Path, packages: set[str], theirs: Mapping[str, Any], ours: Mapping[str, Any]
) -> None:
    same = "both sides would run the same code"
    for module, origin in ours["origins"].items():
        if module in packages and theirs["origins"].get(module) == origin:
            raise MemobenchError(
                f'{same}: "{module}" comes from {Path(origin).parent} for each; '
                'install the project with "pip install -e", or put its folder on PYTHONPATH'
            )
    for path in theirs["leaks"]:
        raise MemobenchError(
            f"{same}: the ref's side reaches {path}, in the working tree; "
            "import it, or give its path relative to the working folder and not to __file__"
        )
    if not ours["reaches_tree"]:
        raise MemobenchError(
            f"{same}: the benchmarks import nothing from {root.name}, and run none of its files; "
            "import the code to be measured from there, or name its file or folder in the command"
        )
    for case in ours["outside"]:
        warnings.warn(
            f'case "{case}": its command names nothing in {root.name}, so both sides may run the same code',
            MemobenchWarning,
            stacklevel=4,
        )


def _pair_up(
    sides: Mapping[str, Side], surveys: Mapping[str, Mapping[str, Any]], source: Source
) -> tuple[list[Suite], dict[Case, Callable[[], Case]]]:
    """Return each side's cases as candidates of one case; a file's own candidates move into its name."""
    by_suite: dict[str, list[Case]] = {}
    loaders: dict[Case, Callable[[], Case]] = {}
    for label, side in sides.items():
        for suite, settings in surveys[label]["cases"]:
            original = from_spec(settings)
            suffix = "" if original.candidate == schema.DEFAULT_CANDIDATE else f" [{original.candidate}]"
            case = replace(original, name=original.name + suffix, candidate=label)
            loaders[case] = partial(find_case, side, source, group_key(original), original.candidate)
            by_suite.setdefault(suite, []).append(case)
    return [Suite(suite, cases) for suite, cases in by_suite.items()], loaders

"""Finding out, in a worker of its own, which cases a side has and whose code they run."""

import filecmp
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...cases.case import Case, case_spec
from ...measure.block import BlockSpec, TimingOptions
from ...measure.local import LocalCase
from .side import Side, Source, command_of, is_code, is_source_in, load_cases, paths_in

_MOST_SCRIPT_BYTES = 4096


def survey(side: Side, source: Source, modules: Collection[str]) -> dict[str, Any]:
    """Return plain data on the side. `modules` are the names of the repository's top-level modules.

    - "cases": each suite's name and case's settings.
    - "origins": the file of each module that the cases import.
    - "reaches_tree": whether any case runs code of the side's tree.
    - "leaks": the working tree's code that the ref's cases run by path.
    - "outside": the commands that run nothing of the side's tree, as far as can be told.
    """
    harness = dict(sys.modules)
    watcher = _Watcher(side, source)
    sys.addaudithook(watcher.hear)  # it cannot be removed and takes time, so no timed worker has one
    try:
        cases = load_cases(side, source)
    except Exception as error:
        return {"error": str(error) if isinstance(source, str) else f"{type(error).__name__}: {error}"}

    def origins() -> dict[str, str]:
        new = {name: module for name, module in dict(sys.modules).items() if harness.get(name) is not module}
        files = {name: getattr(module, "__file__", None) for name, module in new.items()}
        return {name: file for name, file in files.items() if isinstance(file, str)}

    def imports_tree() -> bool:
        return any(is_source_in(side.tree, file) for file in origins().values())

    commands = {case: job for _, case in cases if (job := command_of(case))}
    outside = [case.name for case, job in commands.items() if not _runs_tree(side, job, modules)]
    # A case may load code only when it runs. On the ref's side that could be the working tree's.
    if side.tree != side.root or not imports_tree():
        for _, case in cases:
            if case not in commands:
                _try_once(case)
    return {
        "cases": [(suite, case_spec(case)) for suite, case in cases],
        "origins": origins(),
        "reaches_tree": watcher.reaches_tree or len(outside) < len(commands) or imports_tree(),
        "leaks": sorted(watcher.leaks),
        "outside": outside,
    }


class _Watcher:
    """Hears, through Python's audit events, of code that is run by its path or in another process."""

    def __init__(self, side: Side, source: Source) -> None:
        self._side, self._benchmark_file = side, source
        self._busy = False
        self.reaches_tree = False
        self.leaks: set[str] = set()

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._busy or event not in _EVENTS:
            return
        self._busy = True  # our own looks at files are events too
        try:
            with suppress(OSError, TypeError, ValueError):
                self._note(event, arguments)
        finally:
            self._busy = False

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            self._ran([path for path in [arguments[0].co_filename] if path != self._benchmark_file])
        elif event == "ctypes.dlopen":
            self._ran([os.fsdecode(arguments[0])])
        elif event == "open":
            self._opened(os.fsdecode(arguments[0]))
        else:
            words = arguments[0 if event == "os.system" else 1]
            words = [words] if isinstance(words, str | bytes | os.PathLike) else words
            folder = arguments[2] if event == "subprocess.Popen" else None
            self._ran(path for word in words for path in paths_in(os.fsdecode(word)))
            if folder and self._is_working_trees(folder := os.fsdecode(folder)):
                self.leaks.add(folder)

    def _ran(self, paths: Iterable[str]) -> None:
        for path in filter(is_code, paths):
            if self._is_working_trees(path):
                self.leaks.add(path)
            elif is_source_in(self._side.tree, path):
                self.reaches_tree = True

    def _opened(self, path: str) -> None:
        """Source that is only read may be data, so it counts only where the ref's copy differs."""
        for_traceback = sys._getframe(3).f_globals.get("__name__") == "tokenize"
        if for_traceback or path == self._benchmark_file or not is_code(path):
            return
        if not self._is_working_trees(path):
            self.reaches_tree |= is_source_in(self._side.tree, path)
        elif not filecmp.cmp(path, self._side.own_version(path), shallow=False):
            self.leaks.add(path)

    def _is_working_trees(self, path: str) -> bool:
        return self._side.own_version(path) != path and self._side.tree != self._side.root


_EVENTS = {"exec", "open", "ctypes.dlopen", "subprocess.Popen", "os.posix_spawn", "os.exec", "os.system"}


def _runs_tree(side: Side, job: Mapping[str, Any], modules: Collection[str]) -> bool:
    """Tell whether a command names a file of the tree, is told to work there, or imports from it."""
    folder = job["cwd"] or os.curdir
    program = shutil.which(job["args"][0], path=job["env"].get("PATH")) or ""
    paths = {program, job["cwd"], *(path for word in job["args"] for path in paths_in(word))}
    in_folder = (path if path == job["cwd"] else str(Path(folder, path)) for path in paths if path)
    if any(os.path.lexists(path) and is_source_in(side.tree, path) for path in in_folder):
        return True
    return not set(modules).isdisjoint(_python_names(program, job["args"]))


def _python_names(program: str, words: list[str]) -> Iterator[str]:
    """Yield the names that a Python command, or an installed script, may import through PYTHONPATH."""
    text = ""
    with suppress(OSError), Path(program).open("rb") as file:
        start = file.read(_MOST_SCRIPT_BYTES)
        text = start.decode(errors="replace") if start.startswith(b"#!") and b"python" in start else ""
    if not text and "python" in " ".join(words):
        ignores_path = any(re.fullmatch(r"-[a-zA-Z]*[IE][a-zA-Z]*", word) for word in words)
        text = "" if ignores_path else " ".join(words[1:])
    yield from re.findall(r"\w+", text)


def _try_once(case: Case) -> None:
    live = LocalCase(case, TimingOptions())
    with suppress(Exception):
        if not live.open().failure:
            live.run_block(BlockSpec(0, settle=1))
    live.close()
    live.shut_down()

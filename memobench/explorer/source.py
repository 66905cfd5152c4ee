"""What was given to `mb.explore`: its rows, where their texts are, and how the shown code names them."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from .. import schema
from ..analysis.baselines import load_either
from ..analysis.explain import as_corpus
from ..corpora.corpus import Corpus
from ..errors import MemobenchError
from ..files.text import PathLike
from ..storage import evaluation_folder
from ..storage.evaluation_folder import is_evaluation
from ..storage.loading import has_samples

Given = pd.DataFrame | PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame  # samples, or another tool's summaries
    corpus: Corpus | None = None
    corpus_path: str | None = None
    paths: tuple[str, ...] = ()
    evaluations: dict[str, str] = field(default_factory=dict)  # by run, the folder that holds its texts
    state: object = None  # of those folders, just before they were read

    @property
    def code(self) -> str:
        if not self.paths:
            return _variable(self.frame, "samples")
        named = self.paths[0] if len(self.paths) == 1 else [*self.paths]
        return f"mb.{'load' if has_samples(self.frame) else 'load_baseline'}({named!r})"

    @property
    def corpus_code(self) -> str:
        if self.corpus_path is not None:
            return f"mb.corpora.load({self.corpus_path!r})"
        return "" if self.corpus is None else _variable(self.corpus, "corpus")

    def current(self) -> "Source":
        """Return the source as it is now. Texts are read late, and must be of the same run as the scores."""
        if self.evaluations and _state(self.paths) != self.state:
            with suppress(MemobenchError):  # a folder that is gone has no texts to mix up either
                return _read(self.paths, self.corpus, self.corpus_path)
        return self


def open_source(given: Given, corpus: Corpus | PathLike | None) -> Source:
    loaded = None if corpus is None else as_corpus(corpus)
    corpus_path = None if loaded is corpus else str(corpus)
    if isinstance(given, pd.DataFrame):
        return Source(given, loaded, corpus_path)
    paths: list[Any] = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise MemobenchError("expected samples, a path or a list of paths; join frames with pd.concat")
    return _read(tuple(os.fspath(one) for path in paths for one in _results_in(path)), loaded, corpus_path)


def _results_in(path: PathLike) -> list[PathLike]:
    """Return a path or, for a folder of evaluations, each of these, oldest first."""
    folder = Path(path)
    if is_evaluation(folder) or not (inner := [*filter(is_evaluation, folder.glob("[!.]*/"))]):
        return [path]
    inner.sort(key=lambda one: (one / evaluation_folder.SAMPLES).stat().st_mtime_ns)
    try:
        load_either(folder)
    except MemobenchError:  # it has no results files of its own
        return [*inner]
    return [path, *inner]


def _read(paths: tuple[str, ...], corpus: Corpus | None, corpus_path: str | None) -> Source:
    state = _state(paths)
    frame, folders = load_either(paths), [path for path in paths if is_evaluation(Path(path))]
    evaluations = {
        str(run): folder
        for folder in folders
        for run in (frame if len(paths) == 1 else load_either(folder))[schema.RUN].unique()
    }
    return Source(frame, corpus, corpus_path, paths, evaluations, state)


def _state(paths: Iterable[str]) -> object:
    found = []
    for path in paths:
        for name in (evaluation_folder.SAMPLES, evaluation_folder.PROGRESS, evaluation_folder.DETAILS):
            with suppress(OSError):
                status = Path(path, name).stat()
                found.append((status.st_ino, status.st_mtime_ns, status.st_size))
    return found


def _variable(value: object, usual: str) -> str:
    """Return the name that holds a value in the notebook now. A value without one is given one."""
    if not (shell := get_ipython()):
        return usual
    variables = shell.user_ns
    names = [str(name) for name, held in variables.items() if held is value]
    # IPython itself rebinds `_` and its kin.
    if own := [name for name in names if not name.startswith("_")]:
        return usual if usual in own else own[0]
    spare = (f"_{usual}_{number}" for number in count(1))
    return next(name for name in spare if variables.setdefault(name, value) is value)


def package_import() -> str:
    """Return the statement that the shown code needs in a notebook that has no `mb`."""
    shell = get_ipython()
    is_missing = shell and shell.user_ns.get("mb") is not sys.modules["memobench"]
    return "import memobench as mb; " if is_missing else ""

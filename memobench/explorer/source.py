"""What `mb.explore` was given, and the code that names it again in the user's notebook."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython

from ..analysis.baselines import load_either
from ..analysis.explain import as_corpus
from ..corpora.corpus import Corpus
from ..files.text import PathLike
from ..storage.evaluation_folder import is_evaluation
from ..storage.loading import has_samples


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame  # samples, or another tool's summaries
    code: str
    evaluation: str | None = None  # the folder that holds an evaluation's texts
    corpus: Corpus | None = None
    corpus_code: str = ""


def open_source(
    given: pd.DataFrame | PathLike | Iterable[PathLike], corpus: Corpus | PathLike | None
) -> Source:
    texts: dict[str, Any] = {}
    if corpus is not None:
        loaded = as_corpus(corpus)
        code = _variable(corpus, "corpus") if loaded is corpus else f"mb.corpora.load({str(corpus)!r})"
        texts = {"corpus": loaded, "corpus_code": code}
    if isinstance(given, pd.DataFrame):
        return Source(given, _variable(given, "samples"), **texts)
    paths: Any = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else given
    frame = load_either(paths)
    named = [*map(os.fspath, paths)] if isinstance(paths, list) else os.fspath(paths)
    evaluation = named if isinstance(named, str) and is_evaluation(Path(named)) else None
    return Source(
        frame, f"mb.{'load' if has_samples(frame) else 'load_baseline'}({named!r})", evaluation, **texts
    )


def _variable(value: object, default: str) -> str:
    """Return the notebook's own name for a value."""
    variables = shell.user_ns if (shell := get_ipython()) else {}
    names = [name for name, held in variables.items() if held is value and not name.startswith("_")]
    return default if default in names or not names else str(names[0])

"""MEMOBENCH_STORE for systems that run in this process.

The variable is one for the whole process, so the stores that use it take turns.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from ...candidates.inputs import STORE_VARIABLE, note_scratch
from ..data import EvaluationData

_turn = threading.RLock()


def trial_folder(data: EvaluationData) -> AbstractContextManager[object]:
    """Set the variable between stores too, since each system is made once beforehand to try it."""
    return _naming_a_new_folder() if data.scenarios and STORE_VARIABLE not in os.environ else nullcontext()


@contextmanager
def store_folders(*, new: bool) -> Iterator[list[Path]]:
    """Wait for a turn, and yield where a store's files may be: in a `new` folder, or the one named before.

    An instance that was made before the evaluation can know only the folder that its user named.
    """
    with _turn:
        named = [Path(os.environ[STORE_VARIABLE])] if os.environ.get(STORE_VARIABLE) else []
        if not new:
            yield named
            return
        with _naming_a_new_folder() as folder:
            yield [folder, *(one for one in named if not folder.is_relative_to(one))]


@contextmanager
def _naming_a_new_folder() -> Iterator[Path]:
    before = os.environ.get(STORE_VARIABLE)
    with tempfile.TemporaryDirectory(prefix="memobench-store-", ignore_cleanup_errors=True) as folder:
        note_scratch(folder)
        os.environ[STORE_VARIABLE] = folder
        try:
            yield Path(folder)
        finally:
            if os.environ.get(STORE_VARIABLE) == folder:  # not so for a store that Ctrl-C left behind
                del os.environ[STORE_VARIABLE]
                os.environ.update({} if before is None else {STORE_VARIABLE: before})

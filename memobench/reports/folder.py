"""Replacing the report in a folder, so that a failure, a full disk or Ctrl-C leaves the old one whole."""

import os
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Final, Self

import pandas as pd

from ..errors import MemobenchError
from ..files.atomic import replacing
from ..storage import parquet
from . import inputs, pages

HTML, MARKDOWN, NOTEBOOK = ("report.html", "report.md", "report.ipynb")
SAMPLES: Final = "samples.parquet"
FAILED_NOTEBOOK: Final = f"{inputs.FOLDER}/failed-report.ipynb"


class ReportFolder:
    """Writes a report's files. Those that it replaces are moved aside, and back if the block raises.

    The new report is not built elsewhere and then moved in, because a template runs in its folder and may
    read and write its own files there. With `keep_samples`, new samples that were written survive a failure.
    """

    def __init__(self, path: Path, *, keep_samples: bool) -> None:
        self._path, self._keep_samples = path, keep_samples
        self._replaced: dict[str, Path] = {}  # where the old file of each name waits, if there was one

    def __enter__(self) -> Self:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            self._aside = Path(tempfile.mkdtemp(prefix=".old-report-", dir=self._path))
        except OSError as error:
            raise self._not_written(error) from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        kept = self._restore() if error else ""
        shutil.rmtree(self._aside, ignore_errors=True)
        if isinstance(error, OSError):  # also of the notebook's working copy, in the temporary folder
            raise MemobenchError(f"{self._not_written(error)}{kept}") from error
        if isinstance(error, MemobenchError) and kept:
            raise MemobenchError(f"{error}{kept}") from error

    def begin(self, samples: pd.DataFrame) -> None:
        """Save the samples, and take away the report of other samples that may lie beside them."""
        # The old report's explanations may hold texts that this one was not asked to keep.
        for name in (
            *pages.charts_in(self._path / MARKDOWN),
            HTML,
            MARKDOWN,
            inputs.EXPLAINED,
            FAILED_NOTEBOOK,
        ):
            self._move_aside(name)
        self.write(SAMPLES, samples)

    def write(self, name: str, content: bytes | pd.DataFrame) -> None:
        self._move_aside(name)
        if isinstance(content, pd.DataFrame):
            parquet.write(content, self._path / name)
        else:
            with replacing(self._path / name) as scratch:
                scratch.write_bytes(content)

    def _move_aside(self, name: str) -> None:
        file = self._path / name
        if file.is_dir():
            raise MemobenchError(f"{file}: a folder is in the way of the report's file; move it away")
        if name not in self._replaced:
            old = self._aside / name.replace("/", "-")
            with suppress(FileNotFoundError):
                file.rename(old)
            self._replaced[name] = old

    def _restore(self) -> str:
        """Put the old files back, which takes no free space. Return where the new samples are, if kept."""
        kept = ""
        if self._keep_samples and SAMPLES in self._replaced:
            with suppress(OSError):
                (self._path / inputs.FOLDER).mkdir(exist_ok=True)
                names = (f"unreported-samples{f'-{number}' * (number > 1)}.parquet" for number in count(1))
                free = next(
                    path for name in names if not (path := self._path / inputs.FOLDER / name).exists()
                )
                kept = f" (the samples are kept in {(self._path / SAMPLES).replace(free)})"
        for name, old in self._replaced.items():
            if os.path.lexists(old):
                old.replace(self._path / name)
            else:
                (self._path / name).unlink(missing_ok=True)
        return kept

    def _not_written(self, error: OSError) -> MemobenchError:
        return MemobenchError(
            f"{self._path}: cannot write the report ({error.strerror or error}); free some space there and "
            "in the temporary folder, or choose another path"
        )

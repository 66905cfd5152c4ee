"""The progress bar."""

import sys
from typing import Any

from . import stamp


class Progress:
    """`total` is in replicates, or None where the run goes on until a verdict."""

    def __init__(self, total: int | None, *, wanted: bool | None, done: float = 0) -> None:
        self._bar: Any = None
        is_interactive = stamp.in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
        if is_interactive if wanted is None else wanted:
            from tqdm.auto import tqdm

            layout = "{desc} {elapsed}" if total is None else "{l_bar}{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(
                total=total, initial=done, bar_format=layout, delay=0 if wanted else 1, leave=False
            )

    def describe(self, text: str) -> None:
        if self._bar is not None:
            self._bar.set_description_str(text, refresh=False)

    def advance(self, share: float) -> None:
        if (bar := self._bar) is not None:
            bar.update(min(share, bar.total - bar.n) if bar.total else share)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

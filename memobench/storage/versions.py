"""The version of each format that memobench writes. A release reads every earlier version."""

from dataclasses import dataclass
from typing import Final

from ..errors import MemobenchError

MARK: Final = "memobench"  # the key under which a file says what it is


@dataclass(frozen=True)
class Format:
    name: str
    version: int

    def header(self) -> dict[str, object]:
        return {"format": self.name, "version": self.version}

    def check(self, version: object, place: object) -> None:
        number = str(version).removesuffix(".0")
        if not number.isdecimal() or len(number) > 9 or int(number) < 1:
            raise MemobenchError(f"{place}: the format version is {version!r}; write the file again")
        if int(number) > self.version:
            raise MemobenchError(
                f"{place}: written in version {number} of the {self.name} format, and this memobench "
                f"reads up to version {self.version}; upgrade memobench"
            )


SAMPLES: Final = Format("samples", 1)
CSV: Final = Format("CSV", 1)
REPORT: Final = Format("report", 1)
BASELINE: Final = Format("baseline", 1)
HISTORY: Final = Format("history", 1)
EVALUATION_PROGRESS: Final = Format("memobench-evaluation-progress", 1)
EVALUATION_DETAILS: Final = Format("memobench-evaluation-details", 2)
EVALUATION_JOURNAL: Final = Format("memobench-evaluation-journal", 2)

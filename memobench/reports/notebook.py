"""What the kernel and the pages both know of a notebook. It imports neither nbformat nor matplotlib."""

import re
from typing import Any, Final

MARK: Final = (
    "memobench"  # in an output's metadata, where a chart has its name, and a section says if it is folded
)
SVG: Final = "image/svg+xml"
MOBILE: Final = "application/vnd.memobench.narrow+xml"  # the same chart for a phone, which Jupyter ignores

Notebook = Any  # nbformat's NotebookNode, a dict whose keys are attributes too


def tags(cell: Notebook) -> list[str]:
    return list(cell.metadata.get("tags", ()))


def fenced(text: str, language: str) -> str:
    """Return text as a Markdown code block, in a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"

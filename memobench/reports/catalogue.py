"""Our templates and the user's own: finding, reading and copying them."""

import os
import warnings
from importlib import resources
from pathlib import Path
from typing import Final

import nbformat

from ..errors import MemobenchError, suggest
from .notebook import Notebook, tags

NAMES: Final = ("comparison", "release", "run")
INJECTED: Final = "injected-parameters"
ERROR_MARKER: Final = "papermill-error-cell-tag"
MAX_BYTES: Final = 100 * 2**20


def read_template(template: str | os.PathLike[str]) -> Notebook:
    """Return one of our templates by name, or a notebook by path, without any trace of an earlier run."""
    if template in NAMES:
        content = _ours(str(template))
    elif not (path := Path(template)).is_file():
        if path.suffix or len(path.parts) > 1:
            raise MemobenchError(
                f"{template}: no such notebook; check the path, or start one with `memobench template`"
            )
        raise MemobenchError(f'unknown template "{template}"; {suggest(template, NAMES)}')
    elif path.stat().st_size > MAX_BYTES:
        raise MemobenchError(f"{template}: larger than the limit of 100 MB for a template; clear its outputs")
    else:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise MemobenchError(f"{template}: cannot read ({error.strerror}); check the path") from error
    notebook = _parsed(content, template)
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if language.casefold() != "python":
        raise MemobenchError(f"{template}: this notebook is in {language}; a template must be in Python")
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    for name in ("papermill", "widgets"):
        notebook.metadata.pop(name, None)
    notebook.cells = [cell for cell in notebook.cells if not {INJECTED, ERROR_MARKER} & {*tags(cell)}]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    return notebook


def copy_template(name: str, path: str | os.PathLike[str] | None = None) -> Path:
    """Copy one of our templates to a new file, or into a folder, and return the file's path."""
    if name not in NAMES:
        raise MemobenchError(f'unknown template "{name}"; {suggest(name, NAMES)}')
    target = Path(path or ".")
    if target.is_dir() or str(path).endswith(("/", os.sep)):
        target /= f"{name}.ipynb"
    if os.path.lexists(target):
        raise MemobenchError(f"{target}: this file exists, and is left as it is; name a new one")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            file.write(_ours(name))
    except OSError as error:
        raise MemobenchError(f"{target}: cannot write ({error.strerror}); choose another path") from error
    return target


def _ours(name: str) -> bytes:
    return resources.files(__package__).joinpath("templates", f"{name}.ipynb").read_bytes()


def _parsed(content: bytes, source: object) -> Notebook:
    try:
        with warnings.catch_warnings(action="ignore"):  # of cells without ids, which get some here
            notebook = nbformat.v4.upgrade(nbformat.convert(nbformat.reader.reads(content), 4))
            nbformat.validate(notebook)
    except Exception as error:  # nbformat lets any error through on JSON of another shape
        raise MemobenchError(
            f"{source}: not a valid notebook; save it again from Jupyter, or start from `memobench template`"
        ) from error
    return notebook

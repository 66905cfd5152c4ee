"""Running a notebook with papermill, in a kernel of this interpreter."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from ..display.escaping import shortened
from ..errors import MemobenchError
from .catalogue import ERROR_MARKER
from .notebook import Notebook, tags

_START_SECONDS = 180

# With no handler, Python would print papermill's warnings, which repeat or contradict our own messages.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class _ThisInterpreter(AsyncKernelManager):
    """The installed kernel named "python3" may be of any environment, so none is looked up."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=launch, language="python")


def execute(notebook: Notebook, parameters: Mapping[str, Any], target: Path) -> tuple[Notebook, str]:
    """Run a notebook in the folder of `target`. Return it as executed, and why it failed if it did."""
    with tempfile.TemporaryDirectory(prefix="memobench-", ignore_cleanup_errors=True) as scratch:
        working = Path(scratch, target.name)
        nbformat.write(notebook, working)
        escaped = str(working).replace("{", "{{").replace("}", "}}")  # papermill formats its paths
        failure = None
        try:
            papermill.execute_notebook(
                escaped,
                escaped,
                dict(parameters),
                progress_bar=False,
                start_timeout=_START_SECONDS,
                kernel_manager_class=_manager(scratch),
                # papermill's own `cwd` would move this whole process.
                resources={"metadata": {"path": str(target.parent.resolve())}},
                record_timing=False,
                store_widget_state=False,
                shutdown_kernel="immediate",
            )
        except (papermill.PapermillExecutionError, RuntimeError) as error:  # the latter, of a dead kernel
            failure = error
        executed = nbformat.read(working, 4)
    message = _explained(failure, executed) if failure else ""
    _make_reproducible(executed)
    return executed, message


def _manager(scratch: str) -> type[AsyncKernelManager]:
    environment = {
        **os.environ,
        "OPENBLAS_NUM_THREADS": "1",  # or the last digits of a sum would depend on the number of cores
        "IPYTHONDIR": scratch,  # a profile's start-up files would make the report depend on its maker
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
    }

    class Manager(_ThisInterpreter):
        async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            await super().start_kernel(**settings | quiet | {"env": environment})

    return Manager


def _explained(error: Exception, executed: Notebook) -> str:
    cells = [cell for cell in executed.cells if ERROR_MARKER not in tags(cell)]
    if isinstance(error, papermill.PapermillExecutionError):
        cell = cells[error.cell_index]
        cause = error.evalue if error.ename == MemobenchError.__name__ else f"{error.ename}: {error.evalue}"
    elif begun := [cell for cell in cells if cell.metadata.get("papermill", {}).get("start_time")]:
        cell, cause = begun[-1], "the kernel died, perhaps for want of memory"
    else:
        return f"no kernel started ({error}); try `{Path(sys.executable).name} -m ipykernel_launcher`."
    lines = cell.source.strip().splitlines() or [""]
    opening = shortened(next((line for line in lines if line and not line.startswith("#")), lines[0]), 60)
    cause = shortened(cause, 600)
    stop = "" if cause.endswith((".", "?")) else "."
    return f"the report failed in cell [{cell.get('execution_count')}], `{opening}`: {cause}{stop}"


def _make_reproducible(executed: Notebook) -> None:
    """Drop the paths, times and random ids that papermill adds, so that equal inputs give an equal file."""
    executed.metadata.papermill = {"parameters": executed.metadata.get("papermill", {}).get("parameters", {})}
    for position, cell in enumerate(executed.cells):
        cell.metadata.pop("papermill", None)
        cell.id = f"cell-{position}"

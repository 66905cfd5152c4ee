"""What counts as an executor."""

import concurrent.futures
from typing import Any

from ..errors import MemobenchError


def as_executor(executor: Any) -> concurrent.futures.Executor:
    if hasattr(executor, "get_executor"):  # a Dask client, which would otherwise cache identical tasks
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, concurrent.futures.Executor):
        raise MemobenchError(
            f"executor must be a concurrent.futures.Executor or a Dask client, not {type(executor).__name__}"
        )
    return executor

"""Making one call, sync or async, within a time limit."""

from ...candidates.timeouts import CallTimeoutError, TimeLimit, failure_of

__all__ = ["CallTimeoutError", "TimeLimit", "failure_of"]

"""The errors that the gateway answers with, in OpenAI's form."""

from typing import Any

from ..failures import Cause, ModelFailure

_CODES = {Cause.TOO_LONG: "context_length_exceeded", Cause.REFUSED: "content_filter"}


class GatewayError(Exception):
    def __init__(self, message: str, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}


def error_for(failure: ModelFailure, *, metered: bool) -> GatewayError:
    """Return a model's failure as a system may see it. The meter has told the user why a model is down."""
    if failure.recurs:
        return GatewayError(str(failure), 400, _CODES.get(failure.cause))
    # Systems retry a 429 or a 5xx for minutes, and the retries that could help have been made.
    return GatewayError("the model is not available" if metered else str(failure), 424, "model_unavailable")

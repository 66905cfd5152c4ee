"""The `/embeddings` route."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..calls import call, embed
from ..endpoints import endpoint_of, estimated_tokens
from .errors import GatewayError

MAX_TEXTS, MAX_DIMENSIONS = 2048, 16_384
_VOCABULARY = "cl100k_base"  # that of OpenAI's embedders, in which clients send tokens


def embeddings(embedder: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    """Return the vectors that `embedder` gives for a request, whatever model that names."""
    given, width, form = _inputs_in(body), body.get("dimensions"), body.get("encoding_format") or "float"
    if form not in ("float", "base64"):
        raise GatewayError('encoding_format must be "float" or "base64"')
    if width is not None and not (isinstance(width, int) and 1 <= width <= MAX_DIMENSIONS):
        raise GatewayError(f"dimensions must be a whole number from 1 to {MAX_DIMENSIONS}")
    endpoint, are_texts = endpoint_of(embedder), isinstance(given[0], str)
    if (
        not are_texts
        and endpoint.address
        and endpoint.name.startswith(("text-embedding-3", "text-embedding-ada"))
    ):
        vectors = call(endpoint, {"input": given}).body
    else:
        texts = given if are_texts else _decoded(given)
        vectors = embed(embedder, texts, queries=body.get("input_type") == "query")
    vectors = _resized(vectors, width or vectors.shape[1]).astype("<f4")
    listed = (
        vectors.tolist()
        if form == "float"
        else [base64.b64encode(each.tobytes()).decode() for each in vectors]
    )
    tokens = sum(map(estimated_tokens if are_texts else len, given))
    return {
        "object": "list",
        "model": body.get("model") or endpoint.name,
        "data": [
            {"object": "embedding", "index": place, "embedding": each} for place, each in enumerate(listed)
        ],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def _inputs_in(body: Mapping[str, Any]) -> list[Any]:
    def are_tokens(value: Any) -> bool:
        return isinstance(value, list) and bool(value) and all(isinstance(each, int) for each in value)

    given = body.get("input")
    given = [given] if isinstance(given, str) or are_tokens(given) else given
    if not isinstance(given, list) or not 1 <= len(given) <= MAX_TEXTS:
        raise GatewayError(f"input must be a text, or a list of 1 to {MAX_TEXTS} texts")
    if not (all(isinstance(each, str) for each in given) or all(map(are_tokens, given))):
        raise GatewayError("input must hold only texts, or only lists of tokens")
    return given


def _decoded(tokens: list[list[int]]) -> list[str]:
    try:
        import tiktoken

        vocabulary = tiktoken.get_encoding(_VOCABULARY)
    except (ImportError, OSError, ValueError) as error:
        raise GatewayError(
            f"the embedder takes text, and tiktoken could not decode the tokens ({type(error).__name__}); "
            "send text, as LangChain does with check_embedding_ctx_length=False"
        ) from error
    return [vocabulary.decode(each) for each in tokens]


def _resized(vectors: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """Pad with zeros, which keeps every distance; or cut and scale to length 1, as OpenAI does."""
    if width >= vectors.shape[1]:
        return (
            vectors if width == vectors.shape[1] else np.pad(vectors, ((0, 0), (0, width - vectors.shape[1])))
        )
    lengths = np.linalg.norm(vectors[:, :width], axis=1, keepdims=True)
    return np.asarray(vectors[:, :width] / np.where(lengths, lengths, 1))

"""Reranking by Cohere, or by any server with its `/v2/rerank` route."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ...models.bills import RERANK, Bill
from ...models.calls import call
from ...models.endpoints import Answer, Request, byte_count
from ...protocols import Document, Hit
from .hosted import HostedEndpoint, HostedModel

_PIECES_A_SEARCH, _TOKENS_A_PIECE = 100, 500  # Cohere bills a long document as several


@dataclass(frozen=True, eq=False, repr=False)
class CohereReranker(HostedModel):
    """A Reranker that makes one request a call. Under `mb.run` a 429 is a failed call.

    `price` is in US dollars per thousand searches.

    >>> CohereReranker(api_key="not-a-real-key").settings()["api_key"]
    '***'
    """

    _libraries = ("cohere",)
    _key_variable, _url_variable = "CO_API_KEY", "CO_API_URL"
    model: str = "rerank-v3.5"
    _: KW_ONLY
    price: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_price(self.price, "thousand searches")

    def _open(self, cleanup: ExitStack) -> Any:
        cohere, httpx = self._require("cohere", "cohere"), self._require("httpx", "cohere")
        http = cleanup.enter_context(httpx.Client(timeout=self.timeout))
        return cohere.ClientV2(self._key(), base_url=self.base_url, timeout=self.timeout, httpx_client=http)

    def rerank(self, query: str, documents: Sequence[Document], top_k: int) -> list[Hit]:
        if not documents or not top_k:
            return []
        texts = [document.text for document in documents]
        request = {"query": query, "documents": texts, "top_n": min(top_k, len(texts))}
        return [Hit(documents[place].id, score) for place, score in call(self._endpoint, request).body]

    @property
    def _endpoint(self) -> "RerankEndpoint":
        return RerankEndpoint(self)


class RerankEndpoint(HostedEndpoint):
    kind = RERANK
    price_remedy = "give CohereReranker a price, which is 0 for a server of your own"
    model: CohereReranker

    def send(self, request: Request) -> Answer:
        client = self.model._live
        with self.model._translating_errors():
            # The SDK's own retries would hide errors inside latency.
            answer = client.rerank(model=self.model.model, **request, request_options={"max_retries": 0})
        searches = getattr(getattr(answer.meta, "billed_units", None), "search_units", None)
        bill = Bill(RERANK, math.ceil(searches or len(request["documents"]) / _PIECES_A_SEARCH), 0)
        return Answer([[each.index, each.relevance_score] for each in answer.results], (self.billed(bill),))

    def most_usd(self, request: Request) -> float | None:
        sizes = (byte_count(request["query"] + text) for text in request["documents"])
        pieces = sum(size // _TOKENS_A_PIECE + 1 for size in sizes)
        return self.price(Bill(RERANK, math.ceil(pieces / _PIECES_A_SEARCH)))

    def price(self, bill: Bill) -> float | None:
        return None if self.model.price is None else (bill.input_tokens or 0) * self.model.price / 1000

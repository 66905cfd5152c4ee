"""Graphiti's temporal graph. A piece of a chat is an episode, and a user is a graph."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from typing import Any, Self

from ....protocols import Chat, Memory, Question
from ....turns import dated, written_date
from ..pieces import pieces
from .common import EMBEDDER, FIRST_USER, MODEL, as_utc, configure, dimensions, safe_name, transcript
from .graphiti_stores import FalkorGraphs, KuzuGraphs

# Each prompt also holds up to ten earlier episodes.
_EPISODE_BYTES = 6_000
_DATED, _UNDATED = "chat", "chat of unknown date"


@dataclass(frozen=True)
class _UserGraph:
    graphiti: Any
    episodes: dict[str, Any]  # by uuid
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)  # its makers say to add episodes in turn


@dataclass(frozen=True)
class GraphitiDriver:
    store: FalkorGraphs | KuzuGraphs
    threshold: float
    dimensions: int
    graphs: dict[str, _UserGraph] = field(default_factory=dict)
    user: str = FIRST_USER

    @classmethod
    async def open(cls, store: str | None = None, threshold: float = 0) -> Self:
        configure(GRAPHITI_TELEMETRY_ENABLED="false")
        on_kuzu = store == "kuzu" or (store is None and not FalkorGraphs.is_installed())
        graphs = KuzuGraphs() if on_kuzu else await FalkorGraphs.start()
        return await cls(graphs, threshold, dimensions())._as(FIRST_USER)

    async def remember(self, chat: Chat) -> None:
        graph = self.graphs[self.user]
        async with graph.writing:
            for number, piece in enumerate(pieces(chat, _EPISODE_BYTES)):
                # It needs a time, and orders episodes by it. Midnight keeps the requests the same all day.
                start = chat.time or datetime.combine(datetime.now(UTC), time())
                added = await graph.graphiti.add_episode(
                    name=chat.id,
                    episode_body=transcript(piece, chat.time),
                    source_description=_DATED if chat.time else _UNDATED,
                    reference_time=as_utc(start)
                    + timedelta(milliseconds=number if chat.time else len(graph.episodes)),
                )
                graph.episodes[added.episode.uuid] = added.episode

    async def retrieve(self, question: Question, top_k: int) -> list[Memory]:
        from graphiti_core.search.search_config_recipes import EDGE_HYBRID_SEARCH_RRF

        # The recipe of its search(), which has no threshold and changes this shared object.
        recipe = EDGE_HYBRID_SEARCH_RRF.model_copy(update={"limit": top_k}, deep=True)
        recipe.edge_config.sim_min_score = self.threshold
        graph = self.graphs[self.user]
        found = await graph.graphiti.search_(question.text, recipe)
        return [_memory(edge, graph.episodes) for edge in found.edges]

    async def flush(self) -> None:
        await self.store.save()

    async def forget(self, chat_id: str) -> None:
        graph = self.graphs[self.user]
        async with graph.writing:
            for uuid in [uuid for uuid, episode in graph.episodes.items() if episode.name == chat_id]:
                await graph.graphiti.remove_episode(uuid)
                del graph.episodes[uuid]

    async def for_user(self, name: str) -> Self:
        return await self._as(safe_name(name))

    def settings(self) -> dict[str, Any]:
        return {"store": self.store.name}

    async def _as(self, user: str) -> Self:
        from graphiti_core import Graphiti
        from graphiti_core.embedder import OpenAIEmbedder, OpenAIEmbedderConfig
        from graphiti_core.graphiti import get_default_group_id
        from graphiti_core.llm_client import LLMConfig, OpenAIClient
        from graphiti_core.nodes import EpisodicNode

        if user not in self.graphs:
            driver = await self.store.driver(user)
            graphiti = Graphiti(
                graph_driver=driver,
                llm_client=OpenAIClient(LLMConfig(model=MODEL, small_model=MODEL)),
                embedder=OpenAIEmbedder(
                    OpenAIEmbedderConfig(embedding_model=EMBEDDER, embedding_dim=self.dimensions)
                ),
            )
            episodes = await EpisodicNode.get_by_group_ids(driver, [get_default_group_id(driver.provider)])
            self.graphs.setdefault(user, _UserGraph(graphiti, {each.uuid: each for each in episodes}))
        return replace(self, user=user)


def _memory(edge: Any, episodes: dict[str, Any]) -> Memory:
    """Return a fact with the day on which it was said and, as Graphiti's makers show it, when it held."""
    told = [episodes[uuid] for uuid in edge.episodes if uuid in episodes]
    said = told[0].valid_at if told and told[0].source_description == _DATED else None
    span = [
        f"{word} {written_date(time)}"
        for word, time in (("from", edge.valid_at), ("until", edge.invalid_at))
        if time and (word == "until" or (said and time.date() != said.date()))
    ]
    text = f"{edge.fact} (true {' '.join(span)})" if span else edge.fact
    return Memory(dated(text, said), tuple(dict.fromkeys(episode.name for episode in told)))

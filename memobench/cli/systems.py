"""The candidates and models of `memobench evaluate`, from the names that they have on the command line."""

import importlib.util
import inspect
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import click

from ..errors import MemobenchError, suggest
from .options import Command, load_factory

MODEL_FORMS = "openai:NAME, transformers:NAME or module:function"
_EMBEDDER_FORMS = "openai:NAME, sentence-transformers:NAME or module:name"
_HTTP_KEY = "MEMOBENCH_HTTP_API_KEY"
READY = {
    "mem0": "IsolatedMem0",
    "graphiti": "GraphitiMemory",
    "cognee": "CogneeMemory",
    "hindsight": "HindsightMemory",
    "langmem": "LangMemMemory",
    "mempalace": "MemPalaceMemory",
    "basic-memory": "BasicMemory",
}
_OPTIONS = [
    click.option(
        "--candidate",
        "entries",
        metavar="[NAME=]SYSTEM",
        multiple=True,
        help=f"One of {', '.join(READY)}, perhaps with @VERSION. Or NAME=module:factory, or NAME=URL for a "
        f"server, whose key is in {_HTTP_KEY}. Repeatable.",
    ),
    click.option("--model", metavar="MODEL", help="The model that the systems call. [default: the reader]"),
    click.option(
        "--embedder", metavar="EMBEDDER", help=f"Theirs too: {_EMBEDDER_FORMS}. [default: all-MiniLM-L6-v2]"
    ),
    click.option(
        "--embedder-price", type=float, metavar="USD", help="An openai: embedder's, per million tokens."
    ),
    click.option(
        "--python",
        metavar="[SYSTEM=]PYTHON",
        multiple=True,
        help="The Python that the systems run on, or that one of them does; repeatable.",
    ),
    click.option(
        "--postgres",
        metavar="DSN",
        envvar="MEMOBENCH_POSTGRES_DSN",
        show_envvar=True,
        help="The PostgreSQL server for hindsight. [default: that of the PG* variables]",
    ),
]


def system_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass
class SystemOptions:
    """Makes what the options name. A model that is named twice is made once."""

    reader: str | None
    judge: str | None
    model: str | None
    embedder: str | None
    base_url: str | None
    price: tuple[float, float] | None
    embedder_price: float | None
    python: Sequence[str]
    postgres: str | None
    _models: dict[str, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        chats = any((one or "").startswith("openai:") for one in (self.reader, self.judge, self.model))
        embeds = (self.embedder or "").startswith("openai:")
        if (self.price and not chats) or (self.base_url and not (chats or embeds)):
            raise MemobenchError("--base-url and --price are for an openai: model; add --reader openai:NAME")
        if self.embedder_price is not None and not embeds:
            raise MemobenchError("--embedder-price is for an openai: embedder; add --embedder openai:NAME")

    def chat_model(self, reference: str | None) -> Any:
        from .. import adapters

        if reference is None or reference in self._models:
            return reference and self._models[reference]
        provider, _, name = reference.partition(":")
        if not name:
            raise MemobenchError(f'"{reference}" names no model; write {MODEL_FORMS}')
        if provider == "openai":
            self._models[reference] = adapters.OpenAIChat(name, base_url=self.base_url, price=self.price)
        elif provider == "transformers":
            self._models[reference] = adapters.TransformersChat(name)
        else:
            self._models[reference] = load_factory(reference)
        return self._models[reference]

    def candidates(self, entries: Sequence[str]) -> dict[str, Any]:
        from ..adapters.memories.http_memory import HttpMemory

        made: dict[str, Any] = {}
        has_ready = False
        for entry in entries:
            named = re.fullmatch(r"([^=:]+)=(?!=)(.*)", entry)
            name, reference = named.groups() if named else (entry, entry)
            if name in made:
                raise MemobenchError(f'--candidate "{name}" is given twice; give each its own name')
            is_url = reference.startswith(("http://", "https://"))
            if ":" not in reference:
                made[name], has_ready = self._ready(*re.split("@|==", reference, maxsplit=1)), True
            elif not named:
                shown = "NAME=URL" if is_url else f"NAME=module:factory, as in mine={entry}"
                raise MemobenchError(f"--candidate needs a name for a system of your own; write {shown}")
            else:
                made[name] = (
                    HttpMemory(reference, os.environ.get(_HTTP_KEY)) if is_url else load_factory(reference)
                )
        if not has_ready and (self.model or self.embedder or self.python):
            raise MemobenchError(
                "--model, --embedder and --python are for the ready systems, as in --candidate graphiti"
            )
        return made

    def _ready(self, system: str, version: str | None = None) -> Any:
        from ..adapters.memories import ready

        if (system := system.lower()) not in READY:
            raise MemobenchError(
                f'--candidate "{system}" is no ready system; {suggest(system, READY)} '
                "(one of your own is written NAME=module:factory)"
            )
        kind = getattr(ready, READY[system])
        settings = {"version": version, "python": self._pythons.get(system, self._pythons.get(""))}
        if "model" in inspect.signature(kind).parameters:
            if not (self.model or self.reader):
                raise MemobenchError(f"{system} calls a model; add one, as in --model openai:gpt-4o-mini")
            settings["model"] = self.chat_model(self.model or self.reader)
        if system == "hindsight":
            settings["dsn"] = self.postgres or ""
        return kind(self._embedder, **settings)

    @cached_property
    def _pythons(self) -> dict[str, str]:
        found = {}
        for entry in self.python:
            named = re.fullmatch(r"([\w-]+)=(.+)", entry)
            system, python = named.groups() if named else ("", entry)
            if system and system not in READY:
                raise MemobenchError(f'--python "{entry}" names no ready system; {suggest(system, READY)}')
            found[system] = python
        return found

    @cached_property
    def _embedder(self) -> Any:
        from .. import adapters

        if self.embedder is None:
            if importlib.util.find_spec("sentence_transformers") is None:
                raise MemobenchError(
                    "the ready systems need an embedder; add --embedder openai:text-embedding-3-small, "
                    'or for a local one run pip install ".[sentence-transformers]" in memobench\'s folder'
                )
            return adapters.SentenceTransformerEmbedder()
        provider, _, name = self.embedder.partition(":")
        if not name:
            raise MemobenchError(f'"{self.embedder}" names no embedder; write {_EMBEDDER_FORMS}')
        if provider == "openai":
            return adapters.OpenAIEmbedder(name, base_url=self.base_url, price=self.embedder_price)
        if provider == "sentence-transformers":
            return adapters.SentenceTransformerEmbedder(name)
        found = load_factory(self.embedder)
        return found() if inspect.isclass(found) or inspect.isfunction(found) else found

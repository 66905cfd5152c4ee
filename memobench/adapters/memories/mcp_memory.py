"""Any MCP memory server as a Retriever, over stdio or HTTP."""

import json
import os
import shlex
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

from ...errors import MemobenchError, MemobenchWarning
from ...files.redaction import redact, secrets_in
from ...protocols import Document, Hit
from ..lifecycle import Adapter, scratch_folder
from .mcp_tools import MEMOFS, SERVER_MEMORY, McpTools

Server: TypeAlias = str | Sequence[str | os.PathLike[str]]
_SCRATCH = "{scratch}"


@dataclass
class _Session:
    portal: Any  # runs the SDK, which is async, on a thread of its own
    client: Any
    secrets: list[str]
    document_of: dict[str, str] = field(default_factory=dict)  # the server's id to the user's

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = self.portal.call(self.client.call_tool, tool, arguments)
        if result.structured_content is not None and not result.is_error:
            return result.structured_content
        text = "\n".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise MemobenchError(redact(f'the tool "{tool}" failed: {text}', *self.secrets))
        try:
            return json.loads(text)
        except ValueError:
            return text


@dataclass(frozen=True, eq=False, repr=False)
class McpMemory(Adapter[_Session]):
    """A Retriever on the MCP server at a URL, or started by a command, through the calls in `tools`.

    In the command and in `env`, `{scratch}` stands for an empty folder that is removed afterwards.

    >>> McpMemory.server_memory().settings()["tools"]
    'server-memory'
    """

    _libraries = ("mcp",)
    metered = False  # the server may call models of its own
    server: Server
    _: KW_ONLY
    tools: McpTools
    env: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 60

    @classmethod
    def memofs(cls, server: Server, **settings: Any) -> Self:
        """Return an adapter for MemoFS's server, which a command starts in local mode on a scratch folder."""
        env = {"MEMOFS_RUNTIME": "local", **settings.pop("env", {})}
        if not _is_url(server) and "--root" not in (command := split_command(server)):
            # Without the flag it writes into the working folder, whatever MEMOFS_ROOT says.
            server = [*command, "--root", env.setdefault("MEMOFS_ROOT", _SCRATCH)]
        return cls(server, tools=MEMOFS, env=env, **settings)

    @classmethod
    def server_memory(
        cls, server: Server = "npx -y @modelcontextprotocol/server-memory", **settings: Any
    ) -> Self:
        """Return an adapter for the protocol's reference server, on a scratch file."""
        env = {"MEMORY_FILE_PATH": f"{_SCRATCH}/memory.jsonl", **settings.pop("env", {})}
        return cls(server, tools=SERVER_MEMORY, env=env, **settings)

    def add(self, documents: Sequence[Document]) -> None:
        session = self._live
        if documents:
            ids = self.tools.add(session.call, documents)
            pairs = zip(ids, documents, strict=True)
            session.document_of.update({str(id): each.id for id, each in pairs if id is not None})

    def search(self, text: str, top_k: int) -> list[Hit]:
        """Return the hits that this adapter added, each once. A server that gives no scores gets 1 / rank."""
        session = self._live
        hits: dict[str, Hit] = {}
        for rank, found in enumerate(self.tools.search(session.call, text, top_k), 1):
            theirs, score = found if isinstance(found, tuple | list) else (found, 1 / rank)
            if (id := session.document_of.get(str(theirs))) is not None:
                hits.setdefault(id, Hit(id, score))
        return list(hits.values())[:top_k]

    def fresh(self) -> Self | None:
        """Return an empty copy with a server of its own; None unless the server's data is on `{scratch}`."""
        return replace(self) if self._on_scratch else None

    @property
    def _on_scratch(self) -> bool:
        return not _is_url(self.server) and any(
            _SCRATCH in each for each in (*split_command(self.server), *self.env.values())
        )

    def _given(self) -> dict[str, Any]:
        # Any header may be a key, whatever its name.
        server = redact(str(self.server) if _is_url(self.server) else shlex.join(split_command(self.server)))
        return {**super()._given(), "server": server, "tools": self.tools.name, "headers": list(self.headers)}

    def _open(self, cleanup: ExitStack) -> _Session:
        mcp, threads = self._require("mcp", "mcp"), self._require("anyio.from_thread", "mcp")
        secrets = [*self.headers.values(), *secrets_in(self.env)]
        folder = scratch_folder(cleanup)
        log = folder / "stderr.log"
        log.touch()
        portal = cleanup.enter_context(threads.start_blocking_portal())
        # The connection must not refer to the adapter, or a forgotten adapter would never be collected.
        if _is_url(self.server):
            transport = _http(mcp, self._require("httpx2", "mcp"), str(self.server), self.headers)
        else:
            transport = _stdio(mcp, split_command(self.server), self.env, folder / "data", log)
        try:
            client = mcp.Client(transport, read_timeout_seconds=self.timeout)
            session = _Session(
                portal, cleanup.enter_context(portal.wrap_async_context_manager(client)), secrets
            )
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            printed = redact(" ".join(log.read_text(errors="replace").split()), *secrets)[-300:]
            cause = RuntimeError(f"{error}; it printed: {printed}") if printed else error
            raise self._unreachable(self._given()["server"], cause, *secrets) from None
        if not self._on_scratch:
            cleanup.callback(_remove_added, session, self.tools)
        self._close_before_exit()
        return session


def _is_url(server: Server) -> bool:
    return isinstance(server, str) and server.lower().startswith(("http://", "https://"))


def split_command(server: Server, windows: bool = os.name == "nt") -> list[str]:
    """Return a command's arguments. On Windows a backslash is part of a path, not an escape."""
    if isinstance(server, os.PathLike):
        return [os.fspath(server)]
    if isinstance(server, str):
        lexer = shlex.shlex(server, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if windows else "\\"
        return list(lexer)
    return [str(each) for each in server]


@asynccontextmanager
async def _stdio(
    mcp: Any, command: list[str], env: Mapping[str, str], data: Path, log: Path
) -> AsyncIterator[Any]:
    data.mkdir()
    program, *arguments = (each.replace(_SCRATCH, str(data)) for each in command)
    env = {name: value.replace(_SCRATCH, str(data)) for name, value in env.items()}
    # In a notebook, sys.stderr is not a file that a process can write to.
    with log.open("w") as errors:
        async with mcp.stdio_client(
            mcp.StdioServerParameters(command=program, args=arguments, env=env), errors
        ) as streams:
            yield streams


@asynccontextmanager
async def _http(mcp: Any, httpx: Any, url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    connect = mcp.client.streamable_http.streamable_http_client
    # The session's own timeout limits each call.
    async with (
        httpx.AsyncClient(headers=dict(headers), timeout=None) as http,
        connect(url, http_client=http) as streams,
    ):
        yield streams


def _remove_added(session: _Session, tools: McpTools) -> None:
    if not session.document_of:
        return
    if tools.remove:
        tools.remove(session.call, list(session.document_of))
    else:
        warnings.warn(
            f"McpMemory: the memories that it added may stay on the server, since its tools ({tools.name}) "
            "have no remove; use a server that you can throw away",
            MemobenchWarning,
            stacklevel=1,
        )

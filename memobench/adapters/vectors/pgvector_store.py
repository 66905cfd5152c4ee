"""PostgreSQL with pgvector, in a scratch table that is set up as pgvector's README advises."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from ...errors import MemobenchError
from ...protocols import Hit
from ..lifecycle import scratch_name
from .base import HNSW_SETTINGS, Batch, Collection, IndexedStore, Tags, Vectors, check_nprobe, warn_untrained

_CONNECT_SECONDS = 10
_HALFVEC_SINCE, _ITERATIVE_SINCE = (0, 7), (0, 8)
# pgvector's own ranges. It takes a search setting outside them without an error, and uses its default.
_RANGES = {
    "m": (2, 100),
    "ef_construction": (4, 1000),
    "ef_search": (1, 1000),
    "lists": (1, 32768),
    "nprobe": (1, 32768),
}
_OPERATORS = {"cosine": "<=>", "l2": "<->", "ip": "<#>"}
_BYTES_PER_NUMBER = {"vector": 4, "halfvec": 2}
_MOST_BYTES_IN_A_PAGE = 8000  # for an index entry, and for a vector that is stored inline
_MOST_DIMENSIONS = 16_000
_MOST_BUILD_MB = 2048
_PARAMETERS = {"ef_search": "hnsw.ef_search", "nprobe": "ivfflat.probes"}
_UPSERT = """
    INSERT INTO {table} VALUES (%s, %b, %s)
    ON CONFLICT (id) DO UPDATE SET embedding = excluded.embedding, tags = excluded.tags
"""


@dataclass(frozen=True, eq=False, repr=False)
class PgvectorStore(IndexedStore):
    """A RecallStore in a scratch table of the database at `dsn` (by default, that of the PG* variables).

    As pgvector advises, the index is built after loading: by `flush()`, or for HNSW by the first query.

    >>> PgvectorStore("postgresql://ann:hunter2@db/notes").settings()["dsn"]
    'postgresql://ann:***@db/notes'
    """

    _libraries = ("pgvector", "psycopg")
    _indexes: ClassVar = {"flat": (), "hnsw": HNSW_SETTINGS, "ivfflat": ("lists", "nprobe")}
    dsn: str = ""
    _: KW_ONLY
    lists: int | None = None
    nprobe: int | None = None
    vector_type: Literal["vector", "halfvec"] = "vector"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("vector_type", ("vector", "halfvec"))
        for name, value in self._index_settings().items():
            least, most = _RANGES[name]
            if not least <= value <= most:
                raise MemobenchError(
                    f"PgvectorStore: pgvector takes {name} from {least} to {most:,}, not {value}"
                )
        if self.index == "hnsw" and self.ef_construction < 2 * self.m:
            raise MemobenchError(
                f"PgvectorStore: pgvector needs ef_construction of at least twice m; raise it to {2 * self.m}"
            )

    def _connect(self, cleanup: ExitStack) -> Collection:
        psycopg, types = self._require("psycopg", "pgvector"), self._require("pgvector.psycopg", "pgvector")
        try:
            parameters = {"connect_timeout": _CONNECT_SECONDS, **psycopg.conninfo.conninfo_to_dict(self.dsn)}
        except psycopg.Error:
            # The driver's message quotes the text, and with it any password.
            raise MemobenchError(
                "PgvectorStore cannot read its dsn; write postgresql://USER@HOST/DATABASE"
            ) from None
        try:
            with psycopg.connect(autocommit=True, **parameters) as first:
                first.execute("CREATE EXTENSION IF NOT EXISTS vector")
                [version] = first.execute(
                    "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
                ).fetchone()
        except psycopg.OperationalError as error:
            raise self._unreachable(self.dsn or "PostgreSQL", error, parameters.get("password")) from None
        except psycopg.Error as error:
            raise MemobenchError(
                f"PgvectorStore cannot load pgvector ({error.diag.message_primary}); "
                "install it on the server, and have a superuser run CREATE EXTENSION vector"
            ) from None
        release = tuple(map(int, version.split(".")[:2]))
        if self.vector_type == "halfvec" and release < _HALFVEC_SINCE:
            raise MemobenchError(f"PgvectorStore: halfvec needs pgvector 0.7, and the server has {version}")

        def connect() -> Any:
            connection = psycopg.connect(autocommit=True, **parameters)
            types.register_vector(connection)
            # Until the extension's library is loaded, PostgreSQL takes any value for its settings.
            connection.execute("SELECT '[1]'::vector")
            return connection

        spec = _PostgresSpec(self.index, self.metric, self.vector_type, release >= _ITERATIVE_SINCE)
        table = _PostgresTable(connect, psycopg.errors, spec, self._index_settings() | {"extension": version})
        cleanup.callback(table.drop)
        return table


class _PostgresSpec(NamedTuple):
    kind: str  # of index
    metric: str
    vector_type: str
    iterative: bool  # the server can go on scanning an index until enough rows pass a filter


class _PostgresTable(Collection):
    def __init__(
        self, connect: Callable[[], Any], errors: Any, spec: _PostgresSpec, settings: dict[str, Any]
    ) -> None:
        self.connect, self.errors, self.spec, self.settings = connect, errors, spec, settings
        self.name = scratch_name()
        self.distance = f"embedding {_OPERATORS[spec.metric]} %b::{spec.vector_type}"
        self.has_index = False
        self.lock = threading.RLock()
        self.connections: list[Any] = []
        self.idle = [self._new_connection()]

    @contextmanager
    def connection(self) -> Iterator[Any]:
        """Lend a connection that no other thread is using."""
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = self._new_connection()
        try:
            yield connection
        finally:
            if not connection.closed:
                self.idle.append(connection)

    def create(self, dimensions: int) -> None:
        kind, vector_type = self.spec.kind, self.spec.vector_type
        in_a_page = _MOST_BYTES_IN_A_PAGE // _BYTES_PER_NUMBER[vector_type]
        if dimensions > (most := _MOST_DIMENSIONS if kind == "flat" else in_a_page):
            raise MemobenchError(
                f'PgvectorStore: index "{kind}" takes a {vector_type} of at most {most:,} dimensions, not '
                f'{dimensions:,}; vector_type="halfvec" allows 4,000, and index="flat" {_MOST_DIMENSIONS:,}'
            )
        self.vector_bytes = dimensions * _BYTES_PER_NUMBER[vector_type]
        columns = f"id text PRIMARY KEY, embedding {vector_type}({dimensions}), tags text[]"
        with self.connection() as connection, connection.transaction():
            # Without the target, a long vector that stays inline would push the id and the tags out.
            connection.execute(f"CREATE TABLE {self.name} ({columns}) WITH (toast_tuple_target = 8160)")
            if dimensions <= in_a_page:
                connection.execute(f"ALTER TABLE {self.name} ALTER embedding SET STORAGE PLAIN")
            connection.execute(f"CREATE INDEX {self.name}_tags ON {self.name} USING gin (tags)")

    def upsert(self, batch: Batch) -> None:
        rows = [(id, vector, list(tags.values())) for id, vector, tags in zip(*batch, strict=True)]
        rows.sort(key=lambda row: row[0])  # two writers that lock rows in one order cannot deadlock
        with self.connection() as connection, connection.transaction():
            connection.cursor().executemany(_UPSERT.format(table=self.name), rows)

    def query(self, vector: Vectors, top_k: int, tags: Tags) -> list[Hit]:
        if not self.has_index and self.spec.kind == "hnsw":
            self.flush()
        where, values = ("WHERE tags @> %s", (vector, list(tags.values()))) if tags else ("", (vector,))
        with self.connection() as connection:
            # A scan of the index can give up early. Adding 0 hides the index from the planner.
            for exact in ("", " + 0") if self.has_index else ("",):
                statement = (
                    f"SELECT id, ({self.distance}){exact} AS distance FROM {self.name} {where} "
                    f"ORDER BY distance LIMIT {top_k}"
                )
                # A prepared plan would be blind to how narrow the filter is.
                found = connection.execute(statement, values, binary=True, prepare=False if tags else None)
                if len(rows := found.fetchall()) == top_k:
                    break
        best = 1 if self.spec.metric == "cosine" else 0
        return sorted((Hit(id, best - distance) for id, distance in rows), key=lambda hit: -hit.score)

    def delete(self, ids: list[str]) -> None:
        with self.connection() as connection:
            connection.execute(f"DELETE FROM {self.name} WHERE id = ANY(%s)", (ids,))

    def flush(self) -> None:
        with self.lock, self.connection() as connection:
            if not self.has_index and self.spec.kind != "flat":
                self._build(connection)
            # Left to autovacuum, this work would fall among the timed queries.
            connection.execute(f"VACUUM ANALYZE {self.name}")

    def tune(self, settings: Mapping[str, Any]) -> None:
        with self.lock:
            wanted = {**self.settings, **settings}
            check_nprobe("PgvectorStore", wanted)
            self.connections = [connection for connection in self.connections if not connection.closed]
            for connection in self.connections:
                self._configure(connection, wanted)
            self.settings = wanted

    def sizes(self) -> dict[str, int]:
        sizes = "SELECT pg_total_relation_size(%s), pg_relation_size(to_regclass(%s))"
        with self.connection() as connection:
            disk, index = connection.execute(sizes, (self.name, f"{self.name}_vectors")).fetchone()
        return {"disk": disk, "index": index or 0}

    def in_effect(self) -> dict[str, Any]:
        return {**self.settings, **({} if self.spec.kind == "flat" else {"index_built": self.has_index})}

    def drop(self) -> None:
        while self.connections:
            self.connections.pop().close()
        with self.connect() as connection:  # a new one, in case the server has dropped the others
            connection.execute(f"DROP TABLE IF EXISTS {self.name}")

    def _new_connection(self) -> Any:
        with self.lock:
            self.connections.append(connection := self.connect())
            self._configure(connection, self.settings)
        return connection

    def _configure(self, connection: Any, settings: Mapping[str, Any]) -> None:
        if self.spec.kind == "flat":
            return
        # The planner may prefer a scan of a small table, which would not be the index that was asked for.
        wanted = {"enable_seqscan": "off", "jit": "off"}
        wanted |= {name: str(settings[ours]) for ours, name in _PARAMETERS.items() if settings.get(ours)}
        if self.spec.iterative:
            wanted[f"{self.spec.kind}.iterative_scan"] = "relaxed_order"
        for name, value in wanted.items():
            connection.execute("SELECT set_config(%s, %s, false)", (name, value))
            if (taken := connection.execute("SELECT current_setting(%s)", (name,)).fetchone()[0]) != value:
                raise MemobenchError(
                    f"PgvectorStore set {name} to {value}, and the server has {taken}; "
                    "connect directly, not through a pooler"
                )

    def _build(self, connection: Any) -> None:
        [rows] = connection.execute(f"SELECT count(*) FROM {self.name}").fetchone()
        kind, settings = self.spec.kind, self.settings
        if kind == "hnsw":
            options = f"m = {settings['m']}, ef_construction = {settings['ef_construction']}"
        else:
            lists = settings.get("lists") or max(rows // 1000 if rows <= 1_000_000 else math.isqrt(rows), 1)
            if rows < lists:
                warn_untrained("PgvectorStore", kind, lists, rows)
                return
            self.tune({"lists": lists, "nprobe": settings.get("nprobe") or math.isqrt(lists)})
            options = f"lists = {lists}"
        column = f"embedding {self.spec.vector_type}_{self.spec.metric}_ops"
        create = f"CREATE INDEX {self.name}_vectors ON {self.name} USING {kind} ({column}) WITH ({options})"
        # A graph that does not fit in this memory is built on disk, many times more slowly.
        row_bytes = self.vector_bytes + 40 * settings.get("m", 0) + 512
        [usual_kb] = connection.execute(
            "SELECT reset_val::bigint FROM pg_settings WHERE name = 'maintenance_work_mem'"
        ).fetchone()
        memory_mb = max(usual_kb // 1024, min(rows * row_bytes // 2**20 + 16, _MOST_BUILD_MB))
        connection.execute(f"SET maintenance_work_mem = '{memory_mb}MB'")
        try:
            connection.execute(create)
        except self.errors.DiskFull:  # a parallel build needs more shared memory than a container has
            connection.execute("SET max_parallel_maintenance_workers = 0")
            connection.execute(create)
        self.settings["maintenance_work_mem_mb"], self.has_index = memory_mb, True

"""A program that makes a scratch database for one build of Hindsight, and drops it when its input closes.

A schema would not do: Hindsight puts extensions and functions in `public`, and its upkeep reads all schemas.
This is a process of its own so that the database outlasts a restart of Hindsight, and goes even if the run is
killed. It reads the server's address from its input, and answers with one line of JSON.
"""

import json
import signal
import sys
import uuid
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote, urlencode

# Those of ours whose keeper is gone, as after a power cut. A keeper's connection has its database's name.
_ABANDONED = """
    SELECT datname FROM pg_database
    WHERE datname ~ '^memobench_hindsight_[0-9a-f]{32}$' AND pg_get_userbyid(datdba) = current_user
    AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = pg_database.datname)
"""


_PASSED_ON = ("sslmode", "sslrootcert", "sslcert", "sslkey")


def main() -> None:
    import psycopg2

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    name = f"memobench_hindsight_{uuid.uuid4().hex}"
    try:
        server = {"connect_timeout": "10", **psycopg2.extensions.parse_dsn(json.loads(sys.stdin.readline()))}
    except psycopg2.Error:  # its message would quote the password
        return _answer(error="cannot read its dsn; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE")

    def connect(**changes: str) -> Any:
        connection = psycopg2.connect(**server | {"application_name": name} | changes)
        connection.autocommit = True
        return connection

    is_made, remedy = False, "check the address, and that the server is up"
    try:
        with closing(connect()) as held:
            cursor = held.cursor()
            cursor.execute(_ABANDONED)
            for (abandoned,) in cursor.fetchall():
                with suppress(psycopg2.Error):  # it is still in use, or another build dropped it first
                    cursor.execute(f"DROP DATABASE {abandoned}")
            is_made, remedy = True, "it needs a user who may create databases"
            cursor.execute(f"CREATE DATABASE {name}")
            remedy = "install pgvector, and connect as a superuser or create the extension in template1"
            with closing(connect(dbname=name)) as scratch:
                scratch.cursor().execute("CREATE EXTENSION IF NOT EXISTS vector")
                _answer(url=_url(scratch.info), password=scratch.info.password)
            sys.stdin.read()
    except psycopg2.Error as error:
        cause = str(error).strip().partition("\n")[0]
        cause = cause.replace(server["password"], "***") if server.get("password") else cause
        _answer(error=f"cannot use its PostgreSQL ({cause}); {remedy}")
    finally:
        if is_made:
            with closing(connect()) as last:
                last.cursor().execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def _url(info: Any) -> str:
    """Return the connection's address without its password, in the form that all Hindsight's drivers read."""
    options = {key: value for key, value in info.dsn_parameters.items() if key in _PASSED_ON}
    host = f"[{info.host}]:{info.port}" if ":" in info.host else f"{info.host}:{info.port}"
    if info.host.startswith("/"):
        host, options = "", options | {"host": info.host, "port": info.port}
    return f"postgresql://{quote(info.user, safe='')}@{host}/{info.dbname}?{urlencode(options, safe='/')}"


def _answer(**fields: str | None) -> None:
    print(json.dumps(fields), flush=True)


if __name__ == "__main__":
    main()

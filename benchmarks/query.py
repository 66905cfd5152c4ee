"""The work that the verdict benchmarks measure: one SQLite full-text query of about 100 µs."""

import random
import sqlite3
from time import perf_counter_ns

ROWS = 2000
SQL = "SELECT rowid FROM notes WHERE notes MATCH 'w150' ORDER BY bm25(notes) LIMIT 10"


def database():
    chance = random.Random(0)
    words = [f"w{number}" for number in range(500)]
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE VIRTUAL TABLE notes USING fts5(text)")
    rows = ([" ".join(chance.choices(words, k=20))] for _ in range(ROWS))
    connection.executemany("INSERT INTO notes VALUES (?)", rows)
    connection.commit()
    return connection


def query(connection):
    return connection.execute(SQL).fetchall()


def stretched(work, data, factor):
    """Do the work, and then stay busy until it has taken `factor` times as long; 1 changes nothing."""
    started = perf_counter_ns()
    work(data)
    until = started + (perf_counter_ns() - started) * factor
    while perf_counter_ns() < until:
        pass

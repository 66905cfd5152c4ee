"""Servers of the tests' own, on 127.0.0.1."""

import socket
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def refusing_port():
    """Yield a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def serving(command_for_port, **options):
    with refusing_port() as port:
        pass
    process = subprocess.Popen(command_for_port(port), stdout=subprocess.DEVNULL, **options)
    try:
        deadline = time.monotonic() + 120
        while True:
            assert process.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server did not start"
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield port
    finally:
        process.kill()
        process.wait()

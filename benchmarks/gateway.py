"""What the gateway adds to a system's call, and how many calls it holds at once. Needs the `openai` extra.

The provider and the system are processes of their own, as in a run. Every call is new, so each is reserved,
sent, priced and written to the cache.
"""

import http.client
import json
import multiprocessing
import statistics
import tempfile
import threading
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import Ratio, at_least, at_most, finish, seconds

import memobench as mb
from memobench.models.gateway import connect
from memobench.models.session import ModelSession

CALLS, ROUNDS, AT_ONCE = 100, 7, 64
PROMPT = "Extract the facts from these messages. Ann said that she has moved to Graz. " * 100  # 7.6 kB
REPLIES = {
    "chat": {
        "choices": [{"message": {"content": "Graz"}}],
        "usage": {"prompt_tokens": 1700, "completion_tokens": 1},
    },
    "embeddings": {"data": [{"embedding": "AACAPwAAgD8AAIA/" * 512}], "usage": {"prompt_tokens": 20}},
}


class Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    together = threading.Barrier(AT_ONCE, timeout=10)

    def do_POST(self):
        status = 200
        if b"wait for the others" in self.rfile.read(int(self.headers["Content-Length"])):
            status = 400
            with suppress(threading.BrokenBarrierError):
                self.together.wait()
                status = 200
        reply = json.dumps(REPLIES[self.path.split("/")[2]]).encode()
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(reply), reply))


def start_provider():
    ThreadingHTTPServer.request_queue_size = 2 * AT_ONCE
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def post(connection, env, path, text):
    text = f"{uuid.uuid4().int} {text}"
    body = {"messages": [{"role": "user", "content": text}]}
    body = body if "chat" in path else {"input": [text[:100]], "encoding_format": "base64"}
    headers = {"Authorization": f"Bearer {env['OPENAI_API_KEY']}"}
    connection.request("POST", f"/v1{path}", json.dumps(body).encode(), headers)
    response = connection.getresponse()
    response.read()
    return response.status == 200


def connection_to(env):
    return http.client.HTTPConnection(urlsplit(env["OPENAI_BASE_URL"]).netloc)


def times_ms(env, path):
    connection, answered = connection_to(env), []
    times = [
        1e3 * seconds(lambda: answered.append(post(connection, env, path, PROMPT))) for _ in range(CALLS)
    ]
    assert all(answered)
    return times


def answered_together(env):
    def call(_):
        return post(connection_to(env), env, "/chat/completions", "wait for the others")

    with ThreadPoolExecutor(AT_ONCE) as threads:
        return sum(threads.map(call, range(AT_ONCE)))


def figures():
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn) as provider,
        ProcessPoolExecutor(1, spawn) as system,
        tempfile.TemporaryDirectory() as folder,
        ModelSession(folder, max_cost_usd=1000) as session,
    ):
        url = provider.submit(start_provider).result()
        direct = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        model = mb.adapters.OpenAIChat("m", base_url=url, api_key="unused", price=(1, 1))
        embedder = mb.adapters.OpenAIEmbedder("e", base_url=url, api_key="unused", price=1)
        with session.meter(0).active() as meter, connect(model, embedder) as env:
            for path in ("/chat/completions", "/embeddings"):
                system.submit(times_ms, env, path).result()
                added, counted = [], []
                for _ in range(ROUNDS):
                    meter.take()
                    ours, theirs = (system.submit(times_ms, each, path).result() for each in (env, direct))
                    added.append(statistics.median(ours) - statistics.median(theirs))
                    counted.append((sum(ours) + meter.take()["adjust_ms"] - sum(theirs)) / CALLS)
                yield at_most(f"added to the median call of {path}", Ratio(added), 3, " ms")
                yield at_most("of that, counted as the system's own time", Ratio(counted), 1, " ms")
            yield at_least("calls held at once", system.submit(answered_together, env).result(), AT_ONCE, "")


if __name__ == "__main__":
    finish(figures())

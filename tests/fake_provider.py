"""An imitation of a hosted provider on loopback, for the replies that a real one does not give on demand.

It serves OpenAI's /v1/chat/completions and /v1/embeddings, and Cohere's /v2/rerank. The `api` fixture is one.
"""

import base64
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import memobench as mb
from memobench import Document

KEY = "hunter2-secret"
HANG = object()  # in place of a response: there is none until the server stops


def completion(content="Paris", finish="stop", usage=None, **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = usage or {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    return {"choices": [choice], "usage": usage}


def error(status, message="try later", **fields):
    return status, {"message": message, "error": {"message": message, **fields}}


class FakeProvider(ThreadingHTTPServer):
    """Answers with the responses in `script` first, then with what `respond(request)` gives, or by default.

    A response is a body, a status, (status, body), (status, body, headers) or HANG. By default the answer has
    `status`, a chat's text is `reply`, and the body goes through `alter`. `requests` holds what was sent.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.script, self.finished = [], [], threading.Event()
        self.status, self.reply = 200, "Paris"
        self.respond, self.alter = (lambda request: None), (lambda body: body)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.finished.set()
        self.shutdown()
        self.server_close()

    def chat(self, **settings):
        return mb.adapters.OpenAIChat("gpt-4o-mini", base_url=self.url, **{"api_key": KEY} | settings)

    def embedder(self, **settings):
        return mb.adapters.OpenAIEmbedder(base_url=self.url, **{"api_key": KEY} | settings)

    def response_to(self, path, request, key):
        self.requests.append(request)
        if key != KEY:
            return error(401, f"no such key as {key}")
        with suppress(IndexError):
            return self.script.pop(0)
        if (response := self.respond(request)) is not None:
            return response
        if "" in request.get("input", ()):
            return error(400, "input cannot be an empty string")
        if any(len(text.split()) > 8192 for text in request.get("input", ())):
            return error(400, "This model's maximum context length is 8192 tokens")
        if self.status != 200:
            return self.status or HANG
        routes = {"/v1/embeddings": _embeddings, "/v2/rerank": _rerank}
        return self.alter(routes[path](request) if path != "/v1/chat/completions" else completion(self.reply))


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.response_to(self.path, request, self.headers["Authorization"].split()[-1])
        if response is HANG:
            self.server.finished.wait()
            self.close_connection = True
            return
        if isinstance(response, int):
            response = error(response)
        status, body, *headers = response if isinstance(response, tuple) else (200, response)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = headers[0] if headers else {"Retry-After": "0.01"}
        with suppress(OSError):  # the client has stopped waiting
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _embeddings(request):
    vectors = mb.testing.FakeEmbedder(request.get("dimensions", 16)).embed(request["input"])
    packed = request.get("encoding_format") == "base64"
    listed = [base64.b64encode(each.tobytes()).decode() if packed else each.tolist() for each in vectors]
    data = [{"object": "embedding", "index": place, "embedding": each} for place, each in enumerate(listed)]
    tokens = sum(len(text.split()) for text in request["input"])
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data[::-1], "model": request["model"], "usage": usage}


def _rerank(request):
    documents = [Document(place, text) for place, text in enumerate(request["documents"])]
    hits = mb.testing.FakeReranker().rerank(request["query"], documents, request["top_n"])
    return {"id": "1", "results": [{"index": place, "relevance_score": score} for place, score in hits]}

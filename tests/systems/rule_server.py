"""An OpenAI-compatible server whose "model" is a few rules, so that memory systems can be run without one.

It finds the new turns in a prompt, and makes a fact of each that the user said, word for word. It never
merges, updates or drops one. So a value survives in any language, and a score says nothing of quality.
"""

import base64
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

DATE = r"\[[A-Z]\w+day \d+ [A-Z]\w+ \d{4}(?:, \d\d:\d\d)?\] "
DATED_TURN = re.compile(rf"{DATE}([^:\n]{{1,40}}): (.+)")
UNDATED_TURN = re.compile(r"^(?:user: |assistant: )?(\w+): (.+)", re.M)
# Where each system's prompt has the new turns. Elsewhere it has older ones, and examples.
NEW_TURNS = re.compile(
    r"(?:^## New Messages|^<CURRENT[ _]MESSAGES?>|^<session_[\w-]+>)(.*?)(?:^## |^</CURRENT|^</session_)",
    re.S | re.M,
)
STORED_FACT = re.compile(r"^\[([\da-f-]{36})\] (.+?)(?: \(mentioned_at=.*)?$", re.M)
LONGEST_EMBEDDED_BYTES = 4 * 8192  # OpenAI's limit, by this server's count of tokens


@dataclass(frozen=True)
class Fact:
    speaker: str
    said: str

    @property
    def text(self):
        return f"{self.speaker} said: {self.said}"

    @property
    def topic(self):
        """The last word that looks like a name, or else the longest word."""
        names = re.findall(r"(?<!^)(?<![.!?] )(?<![A-Za-z])[A-Z][a-z]{2,}", self.said)
        others = [name for name in names if name != self.speaker]
        return others[-1] if others else max(re.findall(r"\w+", self.said) or ["nothing"], key=len)[:40]


def count_tokens(text):
    return (len(text.encode()) + 3) // 4


def facts_in(prompt):
    marked = NEW_TURNS.findall(prompt)
    turns = (
        DATED_TURN.findall(marked[-1]) or UNDATED_TURN.findall(marked[-1])
        if marked
        else DATED_TURN.findall(prompt)
    )
    found = (Fact(speaker, said.strip()) for speaker, said in turns)
    return list(dict.fromkeys(fact for fact in found if fact.speaker.lower() != "assistant"))


def names_in(facts):
    return list(dict.fromkeys(name for fact in facts for name in (fact.speaker, fact.topic)))


def least(schema, root):
    """Return the emptiest value that a JSON schema allows."""
    if "$ref" in schema:
        return least(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return least(schema["anyOf"][-1], root)
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: least(part, root) for name, part in schema["properties"].items()}
    return {"array": [], "string": "", "integer": 0, "number": 0, "boolean": False}.get(schema.get("type"))


def filled(schema, prompt):
    """Return the reply for one of the systems' schemas, which their fields tell apart."""

    def items(field, rows):
        blank = least(schema["properties"][field]["items"], schema)
        return {field: [blank | {name: row[name] for name in row if name in blank} for row in rows]}

    reply, fields, facts = least(schema, schema), schema["properties"].keys(), facts_in(prompt)
    if "extracted_entities" in fields:  # Graphiti
        reply |= items(
            "extracted_entities", [{"name": name, "episode_indices": [0]} for name in names_in(facts)]
        )
    if "nodes" in fields:  # Cognee
        rows = [{"id": name, "name": name, "type": "Thing", "description": name} for name in names_in(facts)]
        reply |= items("nodes", rows)
    if "edges" in fields:  # both
        reply |= items("edges", [edge(fact) for fact in facts])
    if "facts" in fields:  # Hindsight
        unknown = dict.fromkeys(["when", "where", "who", "why"], "N/A")
        reply |= items("facts", [{"what": fact.text, "entities": [fact.topic], **unknown} for fact in facts])
    if "creates" in fields:  # Hindsight's consolidation
        new = STORED_FACT.findall(prompt.partition("### New facts")[2])
        reply |= items(
            "creates", [{"text": f"It is known that {text}", "source_fact_ids": [key]} for key, text in new]
        )
    if "summary" in fields:
        reply["summary"] = " ".join(fact.text for fact in facts)
    return reply


def edge(fact):
    return {
        **dict.fromkeys(["source_entity_name", "source_node_id"], fact.speaker),
        **dict.fromkeys(["target_entity_name", "target_node_id"], fact.topic),
        **dict.fromkeys(["relation_type", "relationship_name"], "MENTIONS"),
        **dict.fromkeys(["fact", "description"], fact.text),
        "episode_indices": [0],
    }


def schema_in(request, prompt):
    wanted = request.get("response_format") or (request.get("text") or {}).get("format") or {}
    if schema := wanted.get("json_schema", wanted).get("schema"):
        return schema
    if quoted := re.search(r"matching this schema:\s*", prompt):  # Hindsight
        return json.JSONDecoder().raw_decode(prompt, quoted.end())[0]
    return None


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def answer(request):
    """Return the assistant's message for a chat completion."""
    messages = request["messages"]
    asked = "\n".join(text_of(each) for each in messages if each["role"] == "user")
    facts = facts_in(asked)
    prompt = "\n".join(map(text_of, messages))
    if request.get("tools"):  # LangMem
        calls = [{"name": "Memory", "arguments": json.dumps({"content": fact.text})} for fact in facts]
        calls = [
            {"id": f"call_{number}", "type": "function", "function": call}
            for number, call in enumerate(calls)
        ]
        return {"content": None, "tool_calls": calls} if calls else {"content": "Nothing is new."}
    if schema := schema_in(request, prompt):
        reply = filled(schema, asked)
    elif "## New Messages" in prompt:  # mem0
        reply = {"memory": [{"id": str(number), "text": fact.text} for number, fact in enumerate(facts)]}
    else:
        return {"content": "{}" if request.get("response_format") else "I do not know."}
    return {"content": json.dumps(reply, ensure_ascii=False)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = {"/v1/chat/completions": self.chat, "/v1/embeddings": self.embeddings}.get(self.path)
        status, reply = route(request) if route else (404, {"error": {"message": "no such route"}})
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def chat(self, request):
        message = {"role": "assistant", **answer(request)}
        read, written = count_tokens(json.dumps(request["messages"])), count_tokens(json.dumps(message))
        self.server.log.append(
            {"llm_calls": 1, "input_tokens": read, "output_tokens": written, "request": request}
        )
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        header = {"id": "rules", "object": "chat.completion", "created": 0, "model": request["model"]}
        return 200, {**header, "choices": [choice], "usage": usage}

    def embeddings(self, request):
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        if any(not text or len(text.encode()) > LONGEST_EMBEDDED_BYTES for text in texts):
            self.server.refused.append(request)
            return 400, {
                "error": {"message": "An input is empty or too long.", "type": "invalid_request_error"}
            }
        with self.server.embedding:
            vectors = np.asarray(self.server.embedder.embed(texts), dtype="<f4")
        packed = request.get("encoding_format") == "base64"
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": base64.b64encode(row).decode() if packed else row.tolist(),
            }
            for index, row in enumerate(vectors)
        ]
        read = sum(map(count_tokens, texts))
        self.server.log.append({"embedding_tokens": read, "texts": texts})
        usage = {"prompt_tokens": read, "total_tokens": read}
        return 200, {"object": "list", "model": request["model"], "data": data, "usage": usage}

    def log_message(self, *_):
        pass


class RuleServer(ThreadingHTTPServer):
    """`log` has an entry for each request that was answered, with the tokens that it billed."""

    request_queue_size = 128

    def __init__(self, embedder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.embedder, self.embedding, self.log = embedder, threading.Lock(), []
        self.refused = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def totals(self):
        names = ("llm_calls", "input_tokens", "output_tokens", "embedding_tokens")
        return {name: sum(entry.get(name, 0) for entry in self.log) for name in names}


@contextmanager
def rule_server(embedder):
    with RuleServer(embedder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

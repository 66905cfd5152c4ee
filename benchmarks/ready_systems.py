"""The ready memory systems on the behaviour checks, with MiniLM and a model that is made of rules.

    scripts/with-servers .venv/bin/python benchmarks/ready_systems.py --python .tools/python/bin/python

It needs the extras openai and sentence-transformers, and a Python for basic-memory, which `make test-systems`
installs. The rules make a fact of each thing that the user says, and never merge or replace one. So a result
that depends on the extracting model says nothing of a system that calls one.
"""

import argparse
import os
import sys
from pathlib import Path

import memobench as mb

sys.path.append(str(Path(__file__).parent.parent / "tests" / "systems"))
from rule_server import rule_server

INDEPENDENT_OF_THE_MODEL = ["dates", "concurrent", "forget", "erase", "isolation", "restart"]


def systems(embedder, model, python):
    return {
        "mem0": mb.adapters.Mem0Memory(embedder, model, version="2.2.1"),
        "graphiti": mb.adapters.GraphitiMemory(embedder, model, store="kuzu"),
        "graphiti, falkordb": mb.adapters.GraphitiMemory(embedder, model, store="falkordb", python=python),
        "cognee": mb.adapters.CogneeMemory(embedder, model),
        "hindsight": mb.adapters.HindsightMemory(
            embedder, model, os.environ.get("MEMOBENCH_POSTGRES_DSN", "")
        ),
        "langmem": mb.adapters.LangMemMemory(embedder, model),
        "mempalace": mb.adapters.MemPalaceMemory(embedder),
        "basic-memory": mb.adapters.BasicMemory(embedder, python=python),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", help="3.12 or later, and able to load SQLite extensions")
    parser.add_argument("--system", action="append", help="run only this one")
    parser.add_argument("--behaviour", action="append", help="by default, those that no model decides")
    parser.add_argument("--checks", type=int, default=5)
    parser.add_argument("--concurrency", type=int, default=2)
    parser.add_argument("--out", default="memobench-results/ready-systems")
    arguments = parser.parse_args()
    scenarios = mb.corpora.scenarios(arguments.behaviour or INDEPENDENT_OF_THE_MODEL, n=arguments.checks)
    with mb.adapters.SentenceTransformerEmbedder() as embedder, rule_server(None) as server:
        everyone = systems(embedder, mb.adapters.OpenAIChat("rules", base_url=server.url), arguments.python)
        chosen = {name: everyone[name] for name in arguments.system or everyone}
        samples = mb.evaluate(chosen, scenarios, out=arguments.out, concurrency=arguments.concurrency)
    print(mb.table(samples).to_markdown())


if __name__ == "__main__":
    main()

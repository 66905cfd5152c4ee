"""A key is an earlier one only where running again would give the same."""

import os
import signal
import subprocess
import sys
import types
from pathlib import Path

import pytest

import memobench as mb
from memobench.adapters.memories.mcp_tools import SERVER_MEMORY
from memobench.candidates import identity
from memobench.candidates.candidate import candidates_of
from memobench.candidates.identity import IdentityLog, outline, settings_of

IMPORTS = """
import abc, collections, dataclasses, datetime, decimal, enum, functools, itertools, json, logging, os
import pathlib, queue, random, re, sqlite3, string, sys, threading, types, typing
import numpy as np, memobench as mb
"""
# Each defines `model`, which gives another result when the @ is 1 than when it is 2.
REACHED = {
    "constant": "def model(p): return @",
    "global": "K = @\ndef model(p): return K",
    "helper": "def a(): return @\ndef b(): return a()\ndef model(p): return b()",
    "nested": "K = @\ndef model(p):\n def inner(): return [K for _ in p]\n return inner()",
    "recursive": "def a(n): return b(n - 1) if n else @\ndef b(n): return a(n)\nmodel = lambda p: a(2)",
    "default": "def model(p, k=[@], *, j=0): return k",
    "closure": "def make(k): return lambda p: k\nmodel = make({'a': [@]})",
    "which closure": "m = lambda k: lambda: k\nf = {1: m(1), 2: m(2)}\nA = [f[1], f[2], f[@]]\n"
    "model = lambda p: A[2]()",
    "partial": "model = functools.partial(lambda k, p: k, {'keep': @})",
    "function attribute": "def model(p): return model.k\nmodel.k = @",
    "attribute": "class M:\n def __call__(s, p): return s.k\nmodel = M(); model.k = @",
    "slot": "class M:\n __slots__ = ('__k',)\n def __init__(s): s.__k = K\n def __call__(s, p): pass\n"
    "K = @; model = M(); K = 0",
    "method": "class M:\n def ask(s, p): return s.k\nm = M(); m.k = @; model = m.ask",
    "base class": "class B(abc.ABC): k = @\nclass M(B):\n def __call__(s, p): return s.k\nmodel = M()",
    "property": "class M:\n k = property(lambda s: @)\n def __call__(s, p): return s.k\nmodel = M()",
    "cached property": "class M:\n k = functools.cached_property(lambda s: @)\n"
    " def __call__(s, p): return s.k\nmodel = M()",
    "class method": "class M:\n k = classmethod(lambda c: @)\nmodel = lambda p: M.k()",
    "lru_cache": "f = functools.lru_cache(lambda: @)\nmodel = lambda p: f()",
    "decorator": "import contextlib\nf = contextlib.contextmanager(lambda: (yield @))\nmodel = lambda p: f()",
    "singledispatch": "f = functools.singledispatch(lambda x: 0)\nf.register(str, lambda x: @)\nmodel = f",
    "array": "A = np.zeros(5000); A[2500] = @\nmodel = lambda p: A.sum()",
    "frame": "import pandas as pd\nF = pd.DataFrame({'a': ['x', 'y@']})\nmodel = lambda p: F['a'].tolist()",
    "dataclass": "C = dataclasses.make_dataclass('C', [('k', int, 0), ('s', set, frozenset('abc'))])\n"
    "c = C(@)\nmodel = lambda p: c.k",
    "default factory": "class C:\n k: list = dataclasses.field(default_factory=lambda: [@])\n"
    "C = dataclasses.dataclass(C)\nmodel = lambda p: C().k",
    "named tuple": "class T(typing.NamedTuple):\n k: int = @\nmodel = lambda p: T().k",
    "enum": "class E(enum.Enum):\n A = @\n B = 'b'\nmodel = lambda p: E.A.value",
    "set": "S = {'a', 'b', 'c', ('d', @)}\nmodel = lambda p: p in S or p in {'x', 'y', 'z'}",
    "path": "P = pathlib.Path('a@')\nmodel = lambda p: str(P)",
    "regex": "R = re.compile('a{@}')\nmodel = lambda p: R.match(p)",
    "bound built-in": "model = 'a@ {}'.format",
    "template": "T = string.Template('@ $p')\nmodel = lambda p: T.substitute(p=p)",
    "values": "V = types.SimpleNamespace(d=datetime.date(2020, 1, @), n=decimal.Decimal(1))\n"
    "model = lambda p: V.d",
    "collections": "D = collections.defaultdict(list, a=collections.deque([@]))\nmodel = lambda p: D['a']",
    "seed": "R = random.Random(@); G = np.random.default_rng(0)\nmodel = lambda p: R.random() + G.random()",
    "database": "D = sqlite3.connect(':memory:'); D.execute('create table t as select @')\n"
    "model = lambda p: D.execute('select * from t').fetchall()",
    "plumbing": "L = threading.Lock(); G = logging.getLogger('x'); Q = queue.Queue(); E = os.environ\n"
    "def model(p):\n with L: G.debug(p); Q.put(p); print(end='', file=sys.stderr); return E and @",
    "globals()": "K = @\nmodel = lambda p: globals()['K']",
    "our adapter": "M = mb.adapters.OpenAIChat('m@')\nmodel = lambda p: M.model",
    "our fake": "E = mb.testing.FakeEmbedder(@)\nmodel = lambda p: E.embed([p])",
    "secret": "class M:\n def settings(s): return {'api_key': 'secret-@'}\n def __call__(s, p): pass\n"
    "model = M()",
}
# Each changes its own state when it is called.
STATEFUL = {
    "counter": "N = 0\ndef model(p):\n global N; N += 1",
    "nonlocal": "def make():\n n = 0\n def f(p):\n  nonlocal n; n += 1\n return f\nmodel = make()",
    "list": "CALLS = []\nmodel = lambda p: CALLS.append(mb.Question(p))",
    "count": "C = itertools.count()\nmodel = lambda p: next(C)",
    "class": "class M:\n n = 0\n def __call__(s, p): M.n += 1; s.last = p\nmodel = M()",
    "loaded": "M = None\ndef model(p):\n global M; M = M or (x for x in p)",
    "log": "def model(p):\n with open('calls.txt', 'a') as f: f.write(p)\n return open('calls.txt').read()",
    "counter file": "P = pathlib.Path('n.txt')\n"
    "def model(p): P.write_text(P.read_text() + '.' if P.exists() else '.')",
    "output": "def model(p): pathlib.Path('last.json').write_text(str(random.random()))",
    "scratch": "import tempfile\ndef model(p):\n with tempfile.TemporaryDirectory() as d:\n"
    "  f = pathlib.Path(d, 'x'); f.write_text(p); f.read_text(); os.listdir(d)",
    "store": "def model(p):\n with sqlite3.connect('s.db') as d:\n"
    "  d.execute('create table if not exists t(x)'); d.execute('insert into t values (1)')",
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("ranking", "weights"):
        sys.modules.pop(name, None)


def defined(source, **names):
    scope = {"__name__": "__main__", **names}
    exec(IMPORTS + source, scope)
    return scope["model"]


def used(model, folder="out"):
    with IdentityLog(folder) as log, log.watching(key := log.key(model)):
        model("hello")
    return key


@pytest.mark.parametrize("source", REACHED.values(), ids=REACHED)
def test_a_change_to_anything_that_is_reached_gives_a_new_key(source):
    first, again, other = (used(defined(source.replace("@", value))) for value in "112")
    assert first == again != other


@pytest.mark.parametrize("source", STATEFUL.values(), ids=STATEFUL)
def test_state_that_the_run_changed_gives_no_new_key(source):
    model = defined(source)
    assert len({used(model), used(model), used(model), used(defined(source))}) == 1


def test_state_changed_by_a_run_in_another_folder_gives_no_new_key():
    model = defined(STATEFUL["list"])
    assert used(model) == used(model, "other") == used(model)


def test_an_edit_of_state_that_a_run_changed_is_noticed():
    model = defined("C = {'calls': 0, 'keep': 1}\ndef model(p): C['calls'] += 1")
    first = used(model)
    model.__globals__["C"]["keep"] = 2
    assert used(model) != first


def test_what_cannot_be_identified_is_new_each_time():
    model = defined("G = (x for x in 'ab')\nmodel = lambda p: G")
    assert used(model) != used(model)


@pytest.mark.parametrize(
    "reading",
    [
        "open('con' + p[:0] + 'fig').read()",
        "[one.read_text() for one in pathlib.Path().glob('conf*')]",
        "np.loadtxt('config')",
        "(t := threading.Thread(target=pathlib.Path('config').read_text)).start() or t.join()",
    ],
)
def test_a_file_that_was_read_is_part_of_the_key_and_can_be_changed_back(reading):
    model, keys = defined(f"model = lambda p: {reading}"), []
    for text in "1121":
        Path("config").write_text(text)
        keys.append(used(model))
    assert keys[0] == keys[1] == keys[3] != keys[2]


def test_a_file_that_appears_or_that_only_compiled_code_reads_is_noticed():
    Path("prompts").mkdir()
    model = defined("model = lambda p: os.listdir('prompts') + [os.path.exists('index.faiss')]")
    keys = [used(model)]
    for name, text in (("prompts/new", "1"), ("index.faiss", "1"), ("index.faiss", "2")):
        Path(name).write_text(text)
        keys.append(used(model))
    assert len(set(keys)) == 4


def test_a_file_counts_for_all_who_share_a_cached_reading_of_it():
    source = (
        "load = functools.cache(lambda: open('config').read())\nmodel = [lambda p: load(), lambda q: load()]"
    )
    keys = []
    for text in "12":
        Path("config").write_text(text)
        with IdentityLog("out") as log:
            for model in defined(source):
                keys.append(log.key(model))
                with log.watching(keys[-1]):
                    model("")
    assert len(set(keys)) == 4


def test_work_done_on_a_files_cached_old_content_is_not_kept_for_its_new_one():
    source = "load = functools.cache(lambda: open('config.json').read())\nmodel = lambda p: load()"
    Path("config.json").write_text("1")
    used(model := defined(source))
    Path("config.json").write_text("2")
    on_the_old = used(model)
    assert used(model) == on_the_old
    identity._READ_BY.clear()  # as in the next process
    assert used(defined(source)) != on_the_old


@pytest.mark.skipif(os.name == "nt", reason="needs a shell")
def test_a_script_that_it_runs_is_part_of_the_key():
    model, keys = defined("import subprocess\nmodel = lambda p: subprocess.run(['sh', p + '.sh'])"), []
    for text in ("true", "true", "false"):
        Path("hello.sh").write_text(text)
        keys.append(used(model))
    assert keys[0] == keys[1] != keys[2]


def test_a_variable_that_was_read_is_part_of_the_key_but_not_stored(monkeypatch):
    model = defined("model = lambda p: os.getenv('MY_' + p.upper())")
    unset = used(model)
    monkeypatch.setenv("UNRELATED", "1")
    assert used(model) == unset
    monkeypatch.setenv("MY_HELLO", "swordfish")
    assert used(model) != unset
    assert "swordfish" not in Path("out/identities.jsonl").read_text()


@pytest.mark.parametrize(
    "source",
    [
        "import ranking\nmodel = lambda p: ranking.order()",
        "import ranking\nmodel = lambda p: getattr(ranking, 'or' + 'der')()",
        "def model(p):\n from ranking import order\n return order()",
        "import importlib\nmodel = lambda p: importlib.import_module('ranking').order()",
    ],
)
def test_an_edit_two_modules_away_is_noticed_however_they_are_imported(source):
    Path("ranking.py").write_text("import weights\ndef order(): return weights.K")
    keys = []
    for text in ("K = 1", "K = 1", "K = 22"):
        Path("weights.py").write_text(text)
        for name in ("ranking", "weights"):
            sys.modules.pop(name, None)
        model = defined(source)
        keys.append(used(model))
        assert used(model) == keys[-1]
    sys.modules["weights"].K = 3
    assert keys[0] == keys[1] != keys[2] != used(model)


def test_a_patched_library_is_noticed(monkeypatch):
    model = defined("model = lambda p: string.capwords(p) + string.Template(p).substitute()")
    keys = [used(model)]
    for target in ("string.capwords", "string.Template.substitute"):
        monkeypatch.setattr(target, lambda *_: "patched")
        keys.append(used(model))
    assert len(set(keys)) == 3


def test_the_price_timeout_and_key_of_our_models_do_not_count():
    chat, log = mb.adapters.OpenAIChat, IdentityLog(None)
    changed = chat("m", price=(1, 2), timeout=5, api_key="another")
    assert log.key(chat("m")) == log.key(changed) != log.key(chat("m", temperature=1))
    assert outline(chat("m")) == outline(changed) != outline(chat("n"))


def test_examining_a_candidate_does_not_change_it_and_its_name_does_not_count():
    system = defined(
        "class model:\n made = 0\n def __init__(s): model.made += 1\n"
        " def remember(s, chat): pass\n def retrieve(s, question, top_k): return []"
    )
    first, second = (IdentityLog(None).key(*candidates_of({name: system}, timeout=9)) for name in "ab")
    assert (first, system.made) == (second, 2)


def test_a_log_that_only_reads_writes_nothing():
    with IdentityLog("out", read_only=True) as log:
        key = log.key(model := defined(STATEFUL["counter"]))
    assert not Path("out").exists()
    assert used(model) == key


def test_a_setting_is_published_only_if_it_is_known_to_be_harmless():
    given = {
        "db_pass": "hunter2",
        "login": "hunter2",
        "dsn": "ann:hunter2@tcp(db:3306)/notes",
        "headers": [("x-tenant", "hunter2")],
        "hook": "https://example.invalid/hunter2",
        "store": {"depth": 3, "embedding_model": "all-MiniLM-L6-v2", "x": "hunter2"},
    }
    shown = settings_of(types.SimpleNamespace(settings=lambda: given), "mine")
    assert "hunter2" not in str(shown)
    assert shown["store"] == {"depth": 3, "embedding_model": "all-MiniLM-L6-v2", "x": "***"}


def test_an_address_or_a_command_of_our_own_adapter_is_published_without_its_free_text():
    chat = mb.adapters.OpenAIChat("m", base_url="https://example.invalid/v1/0123456789abcdef01/x")
    assert settings_of(chat, "it")["base_url"] == "https://example.invalid/v1/***"
    server = mb.adapters.McpMemory(["server", "--login", "hunter2", "--data", "/notes"], tools=SERVER_MEMORY)
    assert settings_of(server, "it")["server"] == "server --login *** --data /notes"


IN_A_PROCESS = """
import os, signal, sys
from memobench.candidates.identity import IdentityLog
with IdentityLog("out") as log:
    for source in {sources!r}:
        scope = {{"__name__": "__main__"}}
        exec({imports!r} + source.replace("@", "1"), scope)
        print(key := log.key(scope["model"]), flush=True)
        with log.watching(key):
            scope["model"]("hello")
    if {kill}:
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_keys_are_the_same_in_the_next_process_on_other_lines_and_after_a_kill():
    cases, keys = REACHED | STATEFUL, []
    for seed, kill in enumerate((True, False, False), 1):
        script = IN_A_PROCESS.format(sources=[*cases.values()], imports="\n" * seed + IMPORTS, kill=kill)
        done = subprocess.run(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == (-signal.SIGKILL if kill else 0), done.stderr
        keys.append(dict(zip(cases, done.stdout.split(), strict=True)))
    assert keys[0] == keys[1] == keys[2]

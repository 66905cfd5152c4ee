"""A system in a process of its own, called directly."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

import memobench as mb
from memobench.adapters import Isolated
from memobench.adapters.isolated.environment import PythonEnvironment
from memobench.candidates.candidate import candidates_of
from memobench.candidates.identity import IdentityLog
from memobench.candidates.timeouts import CallTimeoutError, TimeLimit
from memobench.errors import StartError
from tests.adapters.isolated import systems
from tests.support import ROOT

CHAT = mb.Chat("c1", datetime(2024, 5, 1, tzinfo=UTC), [mb.Turn("t1", "Ann", "user", "I like 緑茶 tea")])
TEA = [mb.Memory("[Wednesday 1 May 2024] Ann: I like 緑茶 tea", ("t1",))]
ASKED = mb.Question("Which tea?")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a detached process")


def value_in(system, expression):
    return json.loads(system.retrieve(mb.Question(expression), 1)[0])


def test_the_optional_methods_pass_through_and_reopening_kills_the_process():
    with Isolated(systems.Durable) as memory:
        memory.remember(CHAT)
        other = memory.for_user("Bo")
        other.remember(replace(CHAT, id="c2", turns=[mb.Turn("t2", "Bo", "user", "coffee")]))
        before = psutil.Process().children(recursive=True)
        assert memory.reopen().retrieve(ASKED, 5) == TEA
        assert sum(not process.is_running() for process in before) == 2  # it and its guard
        assert [one.sources for one in other.retrieve(ASKED, 5)] == [("t2",)]
        memory.forget("c1")
        assert memory.retrieve(ASKED, 5) == []
        store = memory.store_folder
    assert not store.exists()


def test_it_gets_an_empty_folder_and_its_variables_but_no_key(monkeypatch):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "ANYTHING", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, f"{name}-value")
    with Isolated(systems.Obedient, env={"MODE": "swordfish"}) as system:
        system.remember(CHAT)
        variables, folder, files = value_in(system, "dict(os.environ), os.getcwd(), os.listdir()")
        assert (folder, files, variables["MODE"]) == (variables["MEMOBENCH_STORE"], [], "swordfish")
        assert [name for name, value in variables.items() if "-value" in value] == ["SSL_CERT_FILE"]
        assert variables["HOME"] != str(Path.home())
        assert not any(hasattr(system, name) for name in ("forget", "for_user", "reopen", "usage"))
        assert "swordfish" not in f"{system} {system.settings()}"
        with pytest.raises(KeyError, match="'x'"):
            value_in(system, "{}['x']")
        with pytest.raises(Exception, match="3") as exited:
            value_in(system, "sys.exit(3)")
        assert (exited.typename, value_in(system, "1")) == ("SystemExit", 1)
        with pytest.raises(RuntimeError, match=r"(?s)ended by SIGSEGV.*in retrieve"):
            value_in(system, "os.kill(os.getpid(), 11)")


@pytest.mark.parametrize("factory", [systems.Meeting, systems.async_meeting])
def test_calls_from_several_threads_overlap(factory):
    with Isolated(factory) as system, ThreadPoolExecutor(3) as pool:
        list(pool.map(system.remember, [CHAT] * 3))
        assert value_in(system, "True") is True


def test_a_failed_start_shows_the_end_of_the_log_without_secrets():
    (candidate,) = candidates_of(Isolated(systems.broken, env={"DB": "swordfish"}), timeout=60)
    log = r"(?s)broken did not start .ConnectionError: the database is down.*connecting with \*\*\*"
    with pytest.raises(StartError, match=log), candidate.open(TimeLimit(60)):
        pass


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factory": "my_memory.Mine"}, "module:name"),
        ({"factory": systems.Obedient()}, "not an instance of Obedient"),
        ({"python": 3.12}, "in quotes"),
        ({"env": {"KEY": None}}, "no value for KEY"),
        ({"model": "gpt-4o"}, "OpenAIChat"),
        ({"embedder": mb.testing.FakeEmbedder}, "embed.texts"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(mb.MemobenchError, match=message):
        Isolated(**{"factory": systems.Obedient} | arguments)


@on_linux
def test_a_system_that_hangs_is_killed_with_all_that_it_started():
    with Isolated(systems.Obedient) as system:
        started = value_in(system, "os.getpid(), detach()")
        with pytest.raises(CallTimeoutError), TimeLimit(0.05) as limit:
            limit(value_in, system, "sum(range(10**15))")
    assert not any(map(psutil.pid_exists, started))


@on_linux
@pytest.mark.slow
def test_no_process_or_folder_outlives_a_run_that_is_killed():
    script = (
        "import memobench as mb\nsystem = mb.adapters.Isolated('tests.adapters.isolated.systems:Obedient')\n"
        "print(*system.retrieve(mb.Question('detach(), os.getcwd()'), 1), flush=True)\n"
        "system.retrieve(mb.Question('sum(range(10**15))'), 1)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE) as run:
        daemon, folder = json.loads(run.stdout.readline())
        guard, *others = started = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert daemon in [one.pid for one in started]
    assert not psutil.wait_procs(others, timeout=60)[1]
    while guard.is_running() and guard.status() != psutil.STATUS_ZOMBIE:
        psutil.wait_procs([guard], timeout=0.1)
    assert not Path(folder).exists()


def test_an_environment_is_made_once_even_by_several_at_a_time_and_after_half_an_install(wheel, capsys):
    wheel("1.0", "KEEP = 1")
    system = Isolated(systems.Obedient, requires=["tiny-ranker"])
    (system._recipe().environment.folder / "bin").mkdir(parents=True)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: system.install(), range(3)))
    with system:
        found = (
            "[__import__('importlib.util').util.find_spec(n) is not None for n in ('tiny_ranker', 'numpy')]"
        )
        assert value_in(system, found) == [True, False]
    assert system.settings()["versions"] == {"python": sys.version.split()[0], "tiny-ranker": "1.0"}
    assert capsys.readouterr().err.count("Installing tiny-ranker for Obedient") == 1


@pytest.mark.slow
def test_the_identity_follows_the_installed_version_and_the_files_that_the_process_reads(wheel, tmp_path):
    def key():
        (candidate,) = candidates_of(Isolated(systems.Obedient, requires=["tiny-ranker"]), timeout=60)
        log = IdentityLog(tmp_path)
        with log, log.watching(key := log.key(candidate)), candidate.open(TimeLimit(60)) as system:
            value_in(system, f"open({str(config)!r}).read()")
        return key

    wheel("1.0", "")
    (config := tmp_path / "config").write_text("1")
    first, again = key(), key()
    config.write_text("2")
    edited = key()
    wheel("2.0", "")
    shutil.rmtree(PythonEnvironment(["tiny-ranker"]).folder)
    assert len({first, edited, key()}) == 3
    assert first == again


def test_a_failed_install_gives_the_installers_reason_and_the_remedy(wheel):
    wheel("1.0", "")
    with pytest.raises(StartError, match=r"(?s)Obedient could not be installed.*tiny-ranker==9.*Check the"):
        Isolated(systems.Obedient, requires=["tiny-ranker==9"]).install()
    with pytest.raises(StartError, match=r"(?s)cannot use the Python.*no/python.*Pass python="):
        Isolated(systems.Obedient, python="/no/python").install()
    with pytest.raises(StartError, match=r"needs Python 3\.99 or newer.*pass python="):
        PythonEnvironment(["tiny-ranker"], least_python=(3, 99)).make("it")


CELL = """
from os import environ
import memobench as mb
KEEP = 1
class Base:
    def __init__(self): self.turns = []
class Mine(Base):
    def __init__(self): super().__init__()
    async def remember(self, chat): self.turns += [mb.turn_text(turn, chat.time) for turn in chat.turns]
    def retrieve(self, question, top_k):
        import sys
        assert "MEMOBENCH_STORE" in environ
        return [f"{sys.version_info[1]} {text}" for text in sorted(self.turns, key=lambda t: t)[:KEEP]]
"""


@pytest.mark.slow
@pytest.mark.parametrize("minor", sorted({sys.version_info[1], 12, 13}))
def test_a_class_from_a_notebook_runs_on_any_python(minor, wheel):
    from IPython import InteractiveShell

    main, shell = sys.modules["__main__"], InteractiveShell()
    try:
        shell.run_cell(CELL, store_history=True).raise_error()
        system = Isolated(shell.user_ns["Mine"], python=f"3.{minor}")
        try:
            system.install()
        except StartError:
            pytest.skip(f"Python 3.{minor} is not installed")
        with system:
            system.remember(CHAT)
            assert system.retrieve(ASKED, 5) == [f"{minor} {TEA[0].text}"]
    finally:
        sys.modules["__main__"] = main


@pytest.mark.slow
def test_it_passes_the_conformance_checks():
    checks = mb.testing.check_adapter(Isolated(systems.Durable), timeout=60)
    assert set(checks["status"]) == {"ok"}, checks.to_string()

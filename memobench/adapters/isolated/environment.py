"""A system's own Python environment, which uv makes once in the cache folder, and its variables."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...candidates.origins import digest
from ...errors import MemobenchError, StartError
from ...files.atomic import write_text
from ...files.cache import cache_folder
from ...files.locking import locked
from ...files.redaction import redact, secrets_in
from .process import end_of, guarded, stop

LEAST_PYTHON = (3, 11)  # memobench's own modules run there too
_LONGEST_INSTALL_S = 3600
_READY = "memobench.json"  # written last, so an environment without it is half made
_DESCRIBE = """
import json, sys
facts = {"python": list(sys.version_info[:3]), "sqlite_extensions": False}
try:
    import sqlite3
    facts["sqlite_extensions"] = hasattr(sqlite3.Connection, "enable_load_extension")
    from importlib import metadata
    facts["packages"] = {one.metadata["Name"].lower(): one.version for one in metadata.distributions()}
except ImportError:
    pass
print(json.dumps(facts))
"""
# What a process needs to run, to trust this machine's certificates, and to download a public model.
_BASIC = re.compile(
    r"PATH|LANG|LC_\w+|TZ|USER|LOGNAME|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|(DY)?LD_LIBRARY_PATH|\w+_NUM_THREADS"
    r"|CUDA_VISIBLE_DEVICES|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)"
    r"|GRPC_DEFAULT_SSL_ROOTS_FILE_PATH|(HTTPS?|ALL|NO)_PROXY|HF_ENDPOINT|TIKTOKEN_CACHE_DIR"
    r"|HF_HUB_(CACHE|OFFLINE|\w+_TIMEOUT|DISABLE_\w+)",
    re.IGNORECASE,
)
# uv does not read pip's variables, and a machine behind a mirror has often set only those.
_FROM_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_CERT": "SSL_CERT_FILE",
}


@dataclass(frozen=True)
class PythonEnvironment:
    """The packages and the interpreter that a system needs. Without either, it is the run's own."""

    requires: Sequence[str] = ()
    python: str | os.PathLike[str] | None = None
    least_python: tuple[int, int] = LEAST_PYTHON
    sqlite_extensions: bool = False

    @property
    def is_own(self) -> bool:
        return bool(self.requires) or self.python is not None

    @property
    def folder(self) -> Path:
        default = os.path.realpath(sys.executable), sys.version_info[:3]
        key = digest(str(self.python or default), [*self.requires], [*map(_local_content, self.requires)])
        return cache_folder().absolute() / "environments-v1" / key[:16]

    @property
    def executable(self) -> Path:
        inside = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
        return self.folder / inside if self.is_own else Path(sys.executable)

    def installed(self) -> dict[str, Any] | None:
        """Return its `python` and `packages`, if it is the system's own and has been made."""
        try:
            is_there = self.is_own and self.executable.exists()  # its interpreter may have been removed
            return json.loads((self.folder / _READY).read_bytes()) if is_there else None
        except (OSError, ValueError):
            return None

    def versions(self) -> dict[str, str]:
        """Return the versions of Python and of the packages that were asked for by name."""
        if not (facts := self.installed()):
            return {}
        asked = re.sub(r"[-_.]+", "-", " ".join(self.requires).lower())
        named = {
            name: version
            for name, version in sorted(facts.get("packages", {}).items())
            if re.search(rf"(?<![\w-]){re.sub(r'[-_.]+', '-', name)}(?!\w|-[a-z])", asked)
        }
        return {"python": ".".join(map(str, facts["python"])), **named}

    def make(self, who: str) -> None:
        """Make it unless it is there, or raise StartError."""
        if not self.is_own:
            return
        if facts := self.installed():
            self._check(who, facts)
            return
        try:
            with locked(folder := self.folder, wait_s=_LONGEST_INSTALL_S):
                if not self.installed():
                    self._install(who, folder)
        except StartError:
            raise
        except (MemobenchError, OSError) as error:
            raise StartError(f"{who} could not be installed: {error}") from error

    def _install(self, who: str, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        python = str(self.python or sys.executable)
        try:
            _uv(
                ["venv", "--quiet", "--no-project", f"--python={python}", str(folder)],
                f'{who} cannot use the Python "{python}"',
                'Pass python= a version that is installed, such as "3.12", or the path of an interpreter',
            )
            self._check(who, self._describe())
            if self.requires:
                _say(f"Installing {', '.join(self.requires)} for {who}. This is done once.")
                _uv(
                    ["pip", "install", f"--python={self.executable}", "-r", "-"],
                    f"{who} could not be installed",
                    "Check the packages' names and versions, that they support this Python (python= chooses "
                    "another), and that the package index can be reached",
                    "\n".join(self.requires),
                )
            write_text(folder / _READY, json.dumps(self._describe()))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _describe(self) -> Any:
        done = subprocess.run([self.executable, "-I", "-c", _DESCRIBE], capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"its Python does not start ({end_of(done.stderr)})")
        return json.loads(done.stdout.splitlines()[-1])

    def _check(self, who: str, facts: Mapping[str, Any]) -> None:
        least = max(self.least_python, LEAST_PYTHON)
        needed, found = ".".join(map(str, least)), ".".join(map(str, facts["python"]))
        lacks = [f"is {found}"] * (tuple(facts["python"]) < least)
        lacks += ["cannot load them"] * (self.sqlite_extensions and not facts["sqlite_extensions"])
        if lacks:
            loads = " that can load SQLite extensions (conda-forge's can)" * self.sqlite_extensions
            raise StartError(
                f"{who} needs Python {needed} or newer{loads}, and {self.python or 'this Python'} "
                f"{' and '.join(lacks)}; pass python= the path of one"
            )


def anchored(requirement: str) -> str:
    """Return a requirement or an interpreter, as an absolute path if it is a local one."""
    is_path = requirement.startswith((".", "~")) or os.sep in requirement or requirement.endswith(".whl")
    is_there = is_path and os.path.exists(path := os.path.expanduser(requirement))  # noqa: PTH110, PTH111
    return os.path.abspath(path) if is_there else requirement  # noqa: PTH100


def _local_content(requirement: str) -> str | None:
    """Return a hash of a local package, which can change under one name."""
    path = Path(re.sub(r"^(.*@ *)?file://|\[[\w, -]*\]$", "", requirement))
    if not path.is_absolute() or not os.path.exists(path):  # noqa: PTH110 (a long text is no error there)
        return None
    return digest([one.read_bytes() for one in ([path] if path.is_file() else _package_files(path))])


def _package_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(one for one in folders if not re.match(r"\.|(build|venv|.*\.egg-info)$", one))
        yield from (Path(parent, one) for one in sorted(files) if one.endswith((".py", ".toml", ".cfg")))


def _uv(arguments: list[str], problem: str, remedy: str, given: str = "") -> None:
    import uv

    # A package's build script runs too, and gets no keys but the index's.
    secrets = secrets_in({name: value for name, value in os.environ.items() if not name.startswith("UV_")})
    variables = {theirs: os.environ[pips] for pips, theirs in _FROM_PIP.items() if pips in os.environ}
    if links := [
        one for one in os.environ.get("PIP_FIND_LINKS", "").split() if "://" in one or Path(one).exists()
    ]:
        variables["UV_FIND_LINKS"] = ",".join(links)
    variables |= {name: value for name, value in os.environ.items() if value not in secrets}
    # pyenv's shims hide the versions that are not selected.
    hidden = sorted(Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/*/bin"))
    variables["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, hidden)])
    command = [uv.find_uv_bin(), "--color=never", *arguments]
    said = []
    with guarded(command, env=variables, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            assert process.stdin
            assert process.stderr
            process.stdin.write(given.encode())
            process.stdin.close()
            for line in process.stderr:
                said.append(text := line.decode(errors="replace").rstrip())
                if re.match(r" ?(Resolved|Download|Building|Prepared|Installed)", text):
                    _say(f"  {said.pop().strip()}")
            process.wait()
        finally:
            stop(process)
    if process.returncode:
        reason = end_of("\n".join(one for one in said if not one.startswith("Using Python")))
        raise StartError(f"{problem}. The installer said:\n{reason}\n{remedy}.")


def _say(text: str) -> None:
    print(redact(text), file=sys.stderr, flush=True)


def basic_variables(python: Path, scratch: Path) -> dict[str, str]:
    """Return the variables that every system gets. Its home is a scratch folder, which holds no key files."""
    kept = {name: value for name, value in os.environ.items() if _BASIC.fullmatch(name)}
    kept = {name: value for name, value in kept.items() if not re.search(r"://[^/]*@", value)}
    if python == Path(sys.executable) and sys.dont_write_bytecode:  # its own environment would start slowly
        kept["PYTHONDONTWRITEBYTECODE"] = "1"
    caches = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1,localhost"]))
    return {
        "HF_HUB_CACHE": str(Path(os.environ.get("HF_HOME", caches / "huggingface")).expanduser() / "hub"),
        **kept,
        "PATH": os.pathsep.join([str(python.parent), kept.get("PATH", os.defpath)]),
        **dict.fromkeys(("HOME", "USERPROFILE"), str(scratch / "home")),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch / "tmp")),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
        **dict.fromkeys(("DO_NOT_TRACK", "HF_HUB_DISABLE_TELEMETRY", "PYTHONUTF8", "PYTHONUNBUFFERED"), "1"),
    }

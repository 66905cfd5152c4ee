"""Where, when and from what a run was made."""

import os
import platform
import shlex
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..files.redaction import redact_settings
from ..progress import in_notebook
from ..version import __version__

_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "CIRCLECI", "TF_BUILD", "JENKINS_URL")
_LIBRARIES = (
    *("numpy", "pandas", "scipy", "faiss-cpu", "sqlite-vec", "apsw", "qdrant-client", "chromadb", "lancedb"),
    *("pgvector", "psycopg", "sentence-transformers", "torch", "openai", "cohere", "s3fs", "mcp"),
)


def environment() -> dict[str, Any]:
    """Return the part of the stamp that describes the machine and the code."""
    commit, dirty = _git_state()
    return {
        "os": f"{platform.system()} {platform.release()}",
        "architecture": platform.machine(),
        "cpu_model": cpu_model(),
        "cpu_count": cpu_count(),
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "version": __version__,
        "commit": commit,
        "dirty": dirty,
        "shared_ci": is_shared_ci(),
        "load": round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None,
        "libraries": dict(_library_versions()),
        "command": _command(),
    }


def machine() -> str:
    """Return the kind of machine. It has no host name, which on CI changes with every run."""
    kind = f"{platform.system()} {platform.machine()}, {cpu_count()} × {cpu_model()}"
    return os.environ.get("MEMOBENCH_MACHINE") or kind


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_model() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())
    brand = _output("sysctl", "-n", "machdep.cpu.brand_string") if platform.system() == "Darwin" else None
    return (brand or platform.processor() or "unknown CPU").strip()


def is_shared_ci() -> bool:
    if "MEMOBENCH_SHARED_CI" in os.environ:
        return _is_set("MEMOBENCH_SHARED_CI")
    return any(map(_is_set, _CI_VARIABLES)) and os.environ.get("RUNNER_ENVIRONMENT") != "self-hosted"


def thread_pools() -> list[dict[str, Any]]:
    """Return the BLAS and OpenMP pools that are loaded, without their paths."""
    from threadpoolctl import threadpool_info

    return [{"library": pool["internal_api"], "threads": pool["num_threads"]} for pool in threadpool_info()]


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")


def _git_state() -> tuple[str | None, bool]:
    status = _output("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch") or ""
    lines = status.splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)
    # An untracked results file changes nothing that runs; an untracked module may.
    dirty = any(
        not line.startswith(("#", "?")) or (line[0] == "?" and line.endswith(".py")) for line in lines
    )
    return (None if commit == "(initial)" else commit), dirty


def _output(*command: str) -> str | None:
    try:
        return subprocess.check_output(
            command, encoding="utf-8", errors="replace", stderr=subprocess.DEVNULL, timeout=10
        )
    except (OSError, subprocess.SubprocessError):
        return None


@cache
def _library_versions() -> dict[str, str]:
    import sqlite3
    from importlib import metadata

    versions = {"sqlite": sqlite3.sqlite_version}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _command() -> str | None:
    """Return the command line, without paths that only this machine has; a notebook has none."""
    if in_notebook() or not sys.argv or sys.argv[0] in ("", "-", "-c"):
        return None
    program = Path(sys.argv[0])
    if program.name == "__main__.py":
        package = program.parent.name
        words = [package] if package == "memobench" else ["python", "-m", package]
    else:
        words = ["python", _portable(str(program))] if program.suffix == ".py" else [program.stem]
    return str(redact_settings(shlex.join([*words, *map(_portable, sys.argv[1:])])))


def _portable(word: str) -> str:
    return word.replace(f"{Path.cwd()}{os.sep}", "") if Path.cwd() != Path(Path.cwd().anchor) else word

"""Describes the public surface as plain data. At a release, `python surface.py > COMMIT/surface.json`."""

import importlib
import inspect
import json
import re
import sys
from importlib.metadata import distribution

import click

import memobench as mb

# Outside `__all__`, but shown to users by the manual, the explorer's code or the templates.
SHOWN = (
    "analysis.history:changes",
    "gates.budgets:budget_thresholds",
    "reports:Report",
    "explorer.details:largest_differences",
    "explorer.details:error_counts",
    "explorer.details:provenance",
)


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # a class with a built-in constructor
        return []
    return [
        f"{each.name} {each.kind.name}" + ("" if each.default is each.empty else f" {_text(each.default)}")
        for each in found
    ]


def _text(default):
    return re.sub(r" at 0x\w+", "", repr(default))


def callables():
    modules = {"mb": mb} | {
        f"mb.{name}": member for name in mb.__all__ if inspect.ismodule(member := getattr(mb, name))
    }
    members = {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in modules.items()
        for name in module.__all__
    }
    for shown in SHOWN:
        module, name = shown.split(":")
        members[f"memobench.{module}.{name}"] = getattr(importlib.import_module(f"memobench.{module}"), name)
    for name, member in list(members.items()):
        if inspect.isclass(member):
            ours = [base for base in member.__mro__ if base.__module__.startswith("memobench")]
            public = {key for base in ours for key in vars(base) if not key.startswith("_")}
            members |= {f"{name}.{key}": getattr(member, key) for key in sorted(public)}
    return {name: parameters(member) if callable(member) else [] for name, member in members.items()}


def commands(command=None, name="memobench"):
    from memobench.cli import main

    command = command or main
    words = []
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts] if isinstance(parameter, click.Option) else []
        choices = getattr(parameter.type, "choices", ())
        words += flags + [f"{flag}={choice}" for flag in flags for choice in choices]
    found = {name: words}
    for child_name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{name} {child_name}")
    return found


def pytest_options():
    from _pytest.config.argparsing import Parser

    from memobench.testing import pytest_plugin

    parser = Parser(_ispytest=True)
    pytest_plugin.pytest_addoption(parser)
    return [name for option in parser.getgroup("memobench").options for name in option.names()]


def installed():
    package = distribution("memobench")
    points = [f"{point.group}: {point.name} = {point.value}" for point in package.entry_points]
    return points + [f"extra: {extra}" for extra in package.metadata.get_all("Provides-Extra")]


def surface():
    return {
        "callables": callables(),
        "words": commands() | {"pytest": pytest_options(), "package": installed()},
    }


if __name__ == "__main__":
    json.dump(surface(), sys.stdout, indent=1, ensure_ascii=False)

"""A program written against a release keeps working: names, arguments, defaults and flags."""

import json
from pathlib import Path

import pytest

import memobench as mb
from memobench.measure.timing import cpu
from tests.compat.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("*/surface.json"))
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def breaks(released, current):
    """Return how a signature fails the calls that the released one took."""
    positional = [entry for entry in released if entry.split()[1].startswith("POSITIONAL")]
    names = [entry.split()[0] for entry in released]
    order = [entry.split()[0] for entry in current if entry.split()[1].startswith("POSITIONAL")]
    found = [] if order[: len(positional)] == names[: len(positional)] else ["the order changed"]
    for entry in released:
        # An argument that was required may gain a default.
        if not any(now == entry or (len(entry.split()) == 2 and now.startswith(entry)) for now in current):
            found.append(f"{entry} is gone or changed")
    for entry in current:
        name, kind, *default = entry.split()
        if name not in names and not default and not kind.startswith("VAR"):
            found.append(f"{name} is new and required")
    return found


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_the_released_surface_holds(release):
    released, current = json.loads(release.read_text(encoding="utf-8")), surface()
    assert released["callables"].keys() - current["callables"].keys() == set()
    broken = {name: breaks(was, current["callables"][name]) for name, was in released["callables"].items()}
    assert {name: why for name, why in broken.items() if why} == {}
    gone = {name: {*was} - {*current["words"][name]} for name, was in released["words"].items()}
    assert {name: words for name, words in gone.items() if words} == {}


@pytest.mark.parametrize(
    "current",
    [
        ["b POSITIONAL_OR_KEYWORD 1", "a POSITIONAL_OR_KEYWORD"],
        ["a POSITIONAL_OR_KEYWORD", "b POSITIONAL_OR_KEYWORD 2"],
        ["a POSITIONAL_OR_KEYWORD", "b KEYWORD_ONLY 1"],
        ["a POSITIONAL_OR_KEYWORD", "b POSITIONAL_OR_KEYWORD 1", "c KEYWORD_ONLY"],
    ],
)
def test_a_break_is_noticed(current):
    assert breaks(["a POSITIONAL_OR_KEYWORD", "b POSITIONAL_OR_KEYWORD 1"], current)


def test_the_exceptions_keep_their_bases():
    assert issubclass(mb.MemobenchError, ValueError)
    assert issubclass(mb.MemobenchWarning, UserWarning)


def test_failed_calls_keep_their_error_types():
    cases = [
        mb.Case("invalid", dict, validate=lambda _: False),
        mb.Case.command("command", ["false"]),
        *mb.workloads.embedder(type("Short", (), {"embed": lambda *_: []})(), ["tea"]).cases[:1],
    ]
    samples = mb.run(cases, iterations=1, warmup=0, progress=False)
    assert samples["error_type"].tolist() == ["ValidationError", "CommandError", "WrongAnswerError"]


def test_the_probe_does_the_released_work():
    assert cpu._probe_work() == 32432


def test_the_corpus_checksums_are_the_released_ones():
    assert mb.corpora.sample().sha256 == "730d782283ee963bff02df8127f547dea664ba93b21f66fc22c5e635af1f6402"
    assert mb.corpora.synthetic(50, 8, queries=5).sha256 == (
        "3a7e84722626d29a4587fd0734e87e1a5ca5117c8e4ce76b01025b10b60064ef"
    )

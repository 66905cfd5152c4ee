"""The examples of the README and the manual run, each page in one folder and one interpreter."""

import inspect
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import memobench as mb
from memobench.cli import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {
    "behaviour",
    "reports",
    "your-adapter",
    "pytest",
    "measuring",
    "gating",
    "regressions",
    "history",
    "hot-paths",
}
BLOCK = re.compile(r'^(<!-- not run: .+ -->\n)?```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
WRITE = "__import__('memobench.files.atomic', fromlist='_').write_text"


def as_program(page):
    """Return Python that does what a reader who follows the page would do."""
    steps = []
    for not_run, language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if not_run:
            continue
        if title:
            steps.append(f"{WRITE}({title!r}, {text!r})")
        elif language == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {text!r}], check=True)")
        elif language == "python":
            steps.append(text)
    return "\n".join(steps)


def missed_examples(markdown):
    """Return the code blocks that a Markdown parser finds, and that are neither run nor excused."""
    handled = Counter(
        text
        for not_run, language, title, text in BLOCK.findall(markdown)
        if not_run or title or language in ("python", "sh", "text")
    )
    blocks = [token for token in MarkdownIt().parse(markdown) if token.type in ("fence", "code_block")]
    return [*(Counter(token.content for token in blocks) - handled)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_missed(page):
    assert missed_examples(page.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    "markdown",
    ["```py\nx\n```", "```\nx\n```", "- a\n  ```python\n  x\n  ```", "~~~python\nx\n~~~", "    x\n"],
)
def test_an_example_that_the_pattern_misses_is_noticed(markdown):
    assert missed_examples(markdown) == ["x\n"]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.stem in SLOW_PAGES else [])
        for page in PAGES
        if as_program(page)
    ],
)
def test_the_examples_run(page, repository, tmp_path):
    (tmp_path / "page.py").write_text(as_program(page), encoding="utf-8")
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(repository.root),
        "MEMOBENCH_CACHE": str(tmp_path / "cache"),
        **{f"GIT_{role}_{part}": "docs" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
    }
    done = subprocess.run(
        [sys.executable, tmp_path / "page.py"], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_names_the_whole_public_surface():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    modules = [mb, *(member for name in mb.__all__ if inspect.ismodule(member := getattr(mb, name)))]
    names = [name for module in modules for name in module.__all__] + [*main.commands]
    assert [name for name in names if not re.search(rf"`[^`]*\b{name}\b", reference)] == []

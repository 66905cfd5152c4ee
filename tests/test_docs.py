"""The examples of the README and the manual run, each page in one folder and one interpreter."""

import inspect
import json
import os
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import memobench as mb
from memobench.cli import main
from tests.fake_provider import KEY
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINKING = [
    *PAGES,
    ROOT / "CHANGELOG.md",
    *sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("datasets/*/*.md")]),
]
SLOW_PAGES = {
    "behaviour",
    "reports",
    "your-adapter",
    "pytest",
    "measuring",
    "gating",
    "regressions",
    "ci",
}
BLOCK = re.compile(r'^(<!-- not run: .+ -->\n)?```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
OLLAMA = "http://localhost:11434/v1"
WRITE = "__import__('memobench.files.atomic', fromlist='_').write_text"


def as_program(page, available=()):
    """Return Python that does what a reader would do who follows the page, and has what is `available`."""
    steps = []
    for not_run, language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if not_run and not any(not_run.endswith(f"needs {need} -->\n") for need in available):
            continue
        if title:
            steps.append(f"{WRITE}({title!r}, {text!r})")
        elif language == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-ec', {text!r}], check=True)")
        elif language == "python":
            steps.append(text)
    return "\n".join(steps)


def run(program, repository, folder, **variables):
    """Run a program in the repository, with a cache of its own, and return what it printed."""
    (folder / "page.py").write_text(program, encoding="utf-8")
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(repository.root),
        "MEMOBENCH_CACHE": str(folder / "cache"),
        **{f"GIT_{role}_{part}": "docs" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
        **variables,
    }
    done = subprocess.run(
        [sys.executable, folder / "page.py"], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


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
    printed = run(as_program(page), repository, tmp_path)
    for choice in re.findall(r"^```text\n(Choose .+)", page.read_text(encoding="utf-8"), re.MULTILINE):
        assert choice in printed


@pytest.mark.backend
def test_getting_started_runs_with_a_server_in_place_of_ollama(api, repository, tmp_path):
    api.reply = "WRONG"
    program = as_program(ROOT / "docs/getting-started.md", available=["Ollama", "a model"])
    assert program.count(OLLAMA) == 1
    run(program.replace(OLLAMA, api.url), repository, tmp_path, OPENAI_API_KEY=KEY)
    samples = mb.load("runs/first").query("case == 'evaluate/question'")
    assert samples["correct"].eq(0).all()
    assert {request["model"] for request in api.requests} == {"qwen3:8b"}


def markdown_of(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".ipynb":
        return text
    cells = json.loads(text)["cells"]
    return "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


@cache
def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    tokens, seen, found = MarkdownIt().parse(markdown_of(page)), Counter(), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def leads_somewhere(link, source):
    name, _, anchor = unquote(link).partition("#")
    target = source.parent / name if name else source
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(source):
    blocks = MarkdownIt().enable("table").parse(markdown_of(source))
    tokens = [token for block in blocks for token in block.children or ()]
    links = [link for token in tokens if (link := token.attrGet("href") or token.attrGet("src"))]
    return [link for link in links if not urlsplit(link).scheme and not leads_somewhere(link, source)]


@pytest.mark.parametrize("source", LINKING, ids=lambda source: source.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(source):
    assert broken_links(source) == []


def test_a_link_to_a_missing_page_or_heading_is_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# The run's `out`\n\n```sh\n# comment\n```\n", encoding="utf-8")
    links = ["a.md#the-runs-out", "#here", "a.md#comment", "#gone", "gone.md"]
    (tmp_path / "b.md").write_text("# Here\n" + " ".join(f"[x]({link})" for link in links), encoding="utf-8")
    assert broken_links(tmp_path / "b.md") == links[2:]


def test_the_pages_that_the_source_names_exist():
    sources = [path for folder in ("memobench", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    text = "\n".join(path.read_text(encoding="utf-8") for path in sources)
    named = re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text)
    assert named
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_names_the_whole_public_surface():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    modules = [mb, *(member for name in mb.__all__ if inspect.ismodule(member := getattr(mb, name)))]
    names = [name for module in modules for name in module.__all__] + [*main.commands]
    assert [name for name in names if not re.search(rf"`[^`]*\b{name}\b", reference)] == []


def test_the_reference_names_every_environment_variable():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    source = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "memobench").rglob("*.py"))
    assert [name for name in set(re.findall(r"MEMOBENCH_\w+", source)) if f"`{name}`" not in reference] == []

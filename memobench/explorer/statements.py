"""Turning the text of a magic into named functions, so that the timing holds no `exec`."""

import ast
import io
import keyword
import re
import textwrap
import tokenize
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from ..cases.event_loop import resolve
from ..errors import MemobenchError

_LONGEST = 32
_CONTEXT = 2  # tokens that are kept on each side of what differs
_TOKEN = re.compile(r"\s*(?:\w+|\S)")
FILE = "<memobench>"
_LABEL = re.compile(r"""(?:"([^"\n]+)"|'([^'\n]+)'|([\w.\-/@]+)):[ \t]*(\S.*)""", re.DOTALL)
_CONTINUES = ("else", "elif", "except", "finally")
_UNSEEN = (
    tokenize.COMMENT,
    tokenize.NL,
    tokenize.NEWLINE,
    tokenize.INDENT,
    tokenize.DEDENT,
    tokenize.ENDMARKER,
)


def candidates_in(text: str, *, cell: bool) -> dict[str, str]:
    """Return each candidate's code by its name. `;` parts them in a line, a new line in a cell.

    >>> candidates_in('x.split(";") ; fast: scan(x)  # the new one', cell=False)
    {'x.split(";")': 'x.split(";")', 'fast': 'scan(x)'}
    """
    found: dict[str, str] = {}
    for code in _statements(textwrap.dedent(text), cell):
        name = re.sub(r"\s*\n\s*", " ", code)
        if (label := _LABEL.fullmatch(code)) and not keyword.iskeyword(label[3] or ""):
            name, code = label[1] or label[2] or label[3], label[4]
        # The same code twice is a fair question: it shows the noise.
        names = (name, *(f"{name} #{number}" for number in range(2, len(found) + 2)))
        found[next(free for free in names if free not in found)] = code
    if not found:
        raise MemobenchError("there is nothing to time; write, for example, %memobench old(x) ; new(x)")
    return found


def _statements(text: str, cell: bool) -> list[str]:
    lines = io.StringIO(text).readlines()
    spans: list[list[tuple[int, int]]] = []
    fresh = True
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.NEWLINE or (token.string == ";" and not cell):
                fresh = True
            elif token.type not in _UNSEEN and token.string.strip():
                in_block = cell and (token.start[1] > 0 or token.string in _CONTINUES)
                if not spans or (fresh and not in_block):
                    spans.append([token.start, token.end])
                spans[-1][1], fresh = token.end, False
    except (tokenize.TokenError, SyntaxError) as error:
        raise MemobenchError(
            f"cannot read the code ({error.args[0]}); check its brackets and quotes"
        ) from None

    def offset(line: int, column: int) -> int:
        return sum(map(len, lines[: line - 1])) + column

    return [text[offset(*start) : offset(*end)] for start, end in spans]


def as_functions(
    codes: Mapping[str, str], setup: str, namespace: dict[str, Any], local: Mapping[str, Any]
) -> dict[str, Callable[[], Any]]:
    """Return a function for each piece of code. They see `namespace`, `local` and what `setup` assigns."""
    local = {name: value for name, value in local.items() if name.isidentifier()}
    names = [f"_candidate_{number}" for number in range(len(codes))]
    functions = [_function(name, _parsed(code)) for name, code in zip(names, codes.values(), strict=True)]
    body = [*_parsed(setup), *functions, *ast.parse(f"[{', '.join(names)}]").body]
    module = ast.fix_missing_locations(ast.Module([_function("_prepare", body, list(local))], []))
    defined: dict[str, Any] = {}
    try:
        exec(compile(module, FILE, "exec"), namespace, defined)
    except SyntaxError as error:
        raise MemobenchError(f"cannot time this code ({error.msg}); move it into a function") from None
    return dict(zip(codes, resolve(defined["_prepare"](*local.values())), strict=True))


def _parsed(code: str) -> list[ast.stmt]:
    try:
        statements = ast.parse(code, FILE).body
    except SyntaxError as error:
        raise MemobenchError(f"{code!r} is not Python ({error.msg}); options go before the code") from None
    # Inside a function these would compile, and the call would then time nothing.
    if any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Return) for node in _own_nodes(statements)):
        raise MemobenchError(f"{code!r} has a yield or a return outside a function; leave it out")
    return statements


def _own_nodes(nodes: Sequence[ast.AST]) -> list[ast.AST]:
    """Return `nodes` and all below them, but for what lies inside a function."""
    outside = [
        node for node in nodes if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    ]
    return [*outside, *(below for node in outside for below in _own_nodes([*ast.iter_child_nodes(node)]))]


def _function(name: str, body: list[ast.stmt], parameters: Sequence[str] = ()) -> ast.stmt:
    awaits = any(
        isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith) or getattr(node, "is_async", False)
        for node in _own_nodes(body)
    )
    function: Any = ast.parse(f"{'async ' * awaits}def {name}({', '.join(parameters)}): pass").body[0]
    # A returned result is awaited if it must be, and is freed outside the timing.
    function.body = [*body[:-1], ast.Return(body[-1].value) if isinstance(body[-1], ast.Expr) else body[-1]]
    statement: ast.stmt = function
    return statement


def short_labels(codes: Mapping[str, str]) -> dict[str, str]:
    """Return a label for each name. A long statement is cut down to where it differs from the others.

    >>> calls = [f"store.search(query, top_k=10, rerank={flag})" for flag in (True, False)]
    >>> list(short_labels(dict(zip(calls, calls))).values())
    ['…rerank=True', '…rerank=False']
    """
    # A name that the user gave stays as it is.
    long = [
        name for name, code in codes.items() if len(name) > _LONGEST and name.split()[0] == code.split()[0]
    ]
    tokens = [_TOKEN.findall(name) for name in long]
    start, end = (
        max(_shared([each[::step] for each in tokens]) - _CONTEXT, 0) * (len(long) > 1) for step in (1, -1)
    )
    labels = {name: name for name in codes}
    for number, (name, own) in enumerate(zip(long, tokens, strict=True), start=1):
        middle = "".join(own[start : len(own) - end]).strip()
        middle = middle.rstrip(")") if "(" not in middle else middle
        label = "…" * bool(start) + middle + "…" * bool(end) if middle else name
        if len(label) > _LONGEST:
            label = f"{label[: _LONGEST - 1].rstrip()}…"
        labels[name] = f"{label} #{number}" if label in labels.values() else label
    return labels


def _shared(lists: list[list[str]]) -> int:
    """Return how many first entries are the same in all of the lists."""
    return len([*takewhile(lambda entries: len({*entries}) == 1, zip(*lists, strict=False))])

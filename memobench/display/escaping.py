"""Keeping users' text as text in a terminal, in Markdown and in HTML."""

import re
from html import escape

# MathJax, in Jupyter and in exported notebooks, leaves "$x$" alone inside an element of these classes.
NO_MATH = "tex2jax_ignore mathjax_ignore"

_LINE_BREAK = re.compile(r"\s*[\t\n\v\f\r\x85\u2028\u2029]\s*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_INLINE_MARKUP = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^ *(?:\d+(?=[.)](?: |$))|(?=#|[-+](?: |$)|[-=]{2,}))")


def plain(text: object) -> str:
    r"""Return `text` on one line, with control characters spelled out.

    >>> print(plain("two\nlines \x1b[31m"))
    two lines \x1b[31m
    """
    line = _LINE_BREAK.sub(" ", str(text))
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def markdown(text: object) -> str:
    r"""Return `text` so that Markdown shows it as it is, in a paragraph or a table cell.

    >>> print(markdown("<b>a|b</b> $x$ search_fts"))
    &lt;b&gt;a\|b&lt;/b&gt; \$x\$ search_fts
    """
    line = _INLINE_MARKUP.sub(r"\\\g<0>", escape(plain(text), quote=False))
    return _BLOCK_MARKUP.sub(r"\g<0>\\", line)


def html(text: object) -> str:
    """Return `text` so that HTML shows it as it is, in an element or an attribute."""
    return escape(plain(text))


def shortened(text: object, width: int) -> str:
    """Return `text` cut in the middle to `width` characters, since names tend to differ at their ends.

    >>> shortened("sentence-transformers/all-MiniLM-L6-v2", 21)
    'sentence-t…niLM-L6-v2'
    """
    line = plain(text)
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"

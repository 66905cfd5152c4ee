"""The package stays easy to find one's way in."""

import ast
from collections import Counter

from tests.support import ROOT

SOURCES = sorted((ROOT / "memobench").rglob("*.py"))


def test_no_two_classes_share_a_name():
    trees = (ast.parse(source.read_text(encoding="utf-8")) for source in SOURCES)
    classes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    uses = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in uses.items() if count > 1] == []

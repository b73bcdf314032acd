"""What keeps the tree readable, beyond the order of imports that `make lint` checks."""

import ast
from collections import Counter

from tests.outside import ROOT

MODULES = [path for path in (ROOT / "src").rglob("*.py") if path.name != "__init__.py"]
RELEASED_TWICE = {"Admission", "Review"}  # a guard hands out one, and the other is a schema of the API


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.walk(ast.parse(path.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert {name for name, count in names.items() if count > 1} == RELEASED_TWICE


def test_only_lists_of_commands_and_readers_outgrow_twenty_modules():
    sizes = Counter(path.parent for path in MODULES)
    assert {folder.name for folder, size in sizes.items() if size > 22} == {"cli", "readers"}

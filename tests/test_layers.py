"""Imports point one way, down the table in docs/development.md."""

import ast
import re

from made_up import ROOT

PACKAGE = ROOT / "helpers" / "matchgap"


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("matchgap"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_every_module_is_on_the_map_and_imports_only_from_its_own_layer_or_below():
    table = (ROOT / "docs/development.md").read_text().split("| Layer |")[1].split("\n\n")[0]
    layer = {name: depth for depth, row in enumerate(table.splitlines()) for name in re.findall(r"`(\w+)/?`", row)}
    paths = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.name.startswith("__")]
    homes = {path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in paths}
    assert set(homes.values()) == set(layer)
    assert [(home, name) for path, home in homes.items() for name in imported(path) if layer[name] < layer[home]] == []

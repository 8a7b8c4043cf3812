"""Commands import lazily and in many orders, so a cycle may break only one of them."""

import ast
import graphlib

from support.examples import ROOT


def test_no_modules_import_each_other_when_loaded():
    paths = (ROOT / "platform").glob("despur/**/*.py")
    modules = {".".join(p.relative_to(ROOT / "platform").with_suffix("").parts): p for p in paths}
    graph = {}
    for name, path in modules.items():
        nodes = ast.parse(path.read_text(encoding="utf-8")).body
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        named = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
        graph[name] = (named | {node.module for node in imports}) & modules.keys()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules) > 200

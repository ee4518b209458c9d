import ast
import graphlib
import re
from pathlib import Path

import jaxpoly as jp

ROOT = Path(__file__).parents[1]
LAYERS = [
    "_types",
    "_text",
    "_runtime",
    "_solver",
    "_textbook _fitting",
    "_lab learners sklearn",
    "plot _tables",
    "_command",
    "biasvar csvfit",
]


def imports():
    """The modules of the package that each one imports, wherever in the file it does so."""
    paths = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): p
        for p in ROOT.glob("jaxpoly/**/*.py")
    }
    graph = {}
    for name, path in paths.items():
        nodes = [
            n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.ImportFrom)
        ]
        named = [(n.module, f"{n.module}.{alias.name}") for n in nodes for alias in n.names]
        graph[name] = {
            whole if whole in paths else module for module, whole in named
        } & paths.keys()
    return graph


def test_there_is_no_import_cycle():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_imports_point_down_the_layers():
    level = {name: k for k, names in enumerate(LAYERS) for name in names.split()}
    for name, used in imports().items():
        for other in used - {"jaxpoly"} if name != "jaxpoly" else ():
            assert level[other.split(".")[1]] <= level[name.split(".")[1]], (name, other)


def test_the_reference_page_has_every_public_name():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    members = [name for name in vars(jp.Fit) if not name.startswith(("_", "tree_"))]
    names = [*jp.__all__, *jp.plot.__all__, *jp.learners.__all__, *members]
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []

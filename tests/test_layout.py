"""Imports go one way through the package, and the command starts without heavy libraries."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import needletrace
from needletrace.cli.main import COMMANDS

PACKAGE = Path(needletrace.__file__).parent
# A part may import itself and the layers after its own.
LAYERS = [
    {"cli"},
    {"jobs"},
    {"results"},
    {"reviewing"},
    {"live", "viewer", "evaluation", "training"},
    {"simulation"},
    {"tracking", "locating"},
    {"detection"},
    {"io", "dose"},
    {"core"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imports_of(source):
    """Every module named by an import, those inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "use absolute imports"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def forbidden_imports(part, source):
    for name in imports_of(source):
        top, _, rest = name.partition(".")
        # The top level's own names are the API.
        target = rest.partition(".")[0] if rest.partition(".")[0] in DEPTH else "jobs"
        if top == "needletrace" and target != part and DEPTH[target] <= DEPTH[part]:
            yield name
        if top in ("torch", "scipy") and part != "training":
            yield name


def test_imports_follow_the_layers():
    found = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in PACKAGE.glob("*/**/*.py")
        for name in forbidden_imports(path.relative_to(PACKAGE).parts[0], path.read_text("utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    ("part", "source"),
    [
        ("core", "from needletrace.io import tables"),
        ("tracking", "def f():\n import needletrace.locating.locator"),
        ("viewer", "from needletrace import track"),
        ("detection", "import torch"),
    ],
)
def test_a_wrong_import_is_noticed(part, source):
    assert list(forbidden_imports(part, source))


def check_for_cycles(sources):
    """`sources` holds each module's text, by its dotted name."""
    graph = {
        module: {name if name in sources else name.rpartition(".")[0] for name in imports_of(text)}
        for module, text in sources.items()
    }
    TopologicalSorter({module: used - {module} for module, used in graph.items()}).prepare()


def test_no_module_imports_itself_through_others():
    def dotted(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    paths = PACKAGE.rglob("*.py")
    check_for_cycles({dotted(p).removesuffix(".__init__"): p.read_text("utf-8") for p in paths})
    with pytest.raises(CycleError):
        check_for_cycles({"p.a": "from p import b", "p.b": "def f():\n from p.a import g"})


def test_help_loads_no_heavy_library():
    script = f"""
import sys
from needletrace.cli.main import run
for command in [[], *([name] for name in {list(COMMANDS)})]:
    assert run([*command, "--help"]) == 0
assert not {{"numpy", "cv2", "scipy", "torch", "flask"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_public_name_loads():
    assert all(hasattr(needletrace, name) for name in needletrace.__all__)

"""The package's modules form layers: none imports itself, directly or through others."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest

import sennit


def find_imports(root: Path) -> dict[str, set[str]]:
    """Gives what each module imports from its package, wherever in the file the import stands."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*")
        if path.suffix in (".py", ".pyi")
    }
    imports: dict[str, set[str]] = {module: set() for module in paths}
    for module, path in paths.items():
        package = ".".join(path.parent.relative_to(root.parent).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imports[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                named = (f"{source}.{alias.name}" for alias in node.names)
                imports[module].update(name if name in paths else source for name in named)
    return {module: imported & paths.keys() for module, imported in imports.items()}


def test_no_import_leads_in_a_circle() -> None:
    imports = find_imports(Path(sennit.__file__).parent)
    assert "sennit._loop" in imports["sennit._node"]
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize(
    "source",
    [
        "from .upper import name",
        "from . import upper",
        "import sample.upper",
        "def later():\n    from sample.upper import name",
        "if TYPE_CHECKING:\n    from .upper import name",
    ],
)
def test_a_circle_is_found(tmp_path: Path, source: str) -> None:
    root = tmp_path / "sample"
    root.mkdir()
    (root / "upper.py").write_text("from .lower import name")
    (root / "lower.py").write_text(source)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(find_imports(root)).prepare()

"""Imports and includes, also those inside functions, point only to lower layers."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYTHON_LAYERS = [
    *("__version__", "_core", "_defaults", "_typing", "_validation", "_docstrings", "_errors"),
    *("_image", "_io", "_inputs", "_regions", "_segmentation", "_saliency", "_features"),
    *("_chunked", "_functions", "_models", "_pipeline", "_estimators"),
    *("metrics", "ximgproc", "_cli", "__main__"),
]
CPP_LAYERS = ["support", "simd", "color", "regions", "boundaries", "segment", "measure", "bindings"]


def list_imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("superpix"):
            yield from (f"{node.module}.{name.name}".split(".")[1] for name in node.names)
        elif isinstance(node, ast.Import):
            modules = (name.name for name in node.names)
            yield from (name.split(".")[1] for name in modules if name.startswith("superpix."))


def list_included_layers(path):
    return re.findall(r'#include "(\w+)/', path.read_text())


@pytest.mark.parametrize(
    ("directory", "pattern", "layers", "list_dependencies"),
    [
        ("python/superpix", "*.py", PYTHON_LAYERS, list_imported_layers),
        ("cpp", "*.?pp", CPP_LAYERS, list_included_layers),
    ],
)
def test_layers_depend_only_on_lower_layers(directory, pattern, layers, list_dependencies):
    dependencies = [
        (path.relative_to(ROOT / directory), dependency)
        for path in (ROOT / directory).rglob(pattern)
        if path != ROOT / directory / "__init__.py"
        for dependency in list_dependencies(path)
    ]
    assert len(dependencies) > 100
    for path, dependency in dependencies:
        assert layers.index(dependency) <= layers.index(path.parts[0].removesuffix(".py")), path

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMES_WITH = {"pydantic-core": "pydantic", "distributed": "dask", "markupsafe": "jinja2"}


def normal(name):
    return name.lower().replace("_", "-")


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_whatever_the_package_imports_is_a_dependency_or_in_an_extra_for_users():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name in ("dask", "onnx", "search") for line in project["optional-dependencies"][name]]
    declared = {normal(re.match(r"[\w-]+", line)[0]) for line in project["dependencies"] + extras}
    modules = {module for file in (ROOT / "finmlp").rglob("*.py") for module in imported_by(file)}
    homes = packages_distributions()
    needed = {normal(homes.get(module, [module])[0]) for module in modules - sys.stdlib_module_names - {"finmlp"}}
    assert {COMES_WITH.get(name, name) for name in needed} - declared == set()

"""The package's names are imported late, so a stub tells editors and type checkers of them."""

import ast
from importlib import import_module
from pathlib import Path

import routechoice as rc


def test_the_stub_declares_exactly_the_public_names():
    stub = ast.parse(Path(rc.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    declared = {
        name.asname: getattr(import_module(line.module), name.name)
        for line in stub.body
        if isinstance(line, ast.ImportFrom)
        for name in line.names
    }
    assert declared == {name: getattr(rc, name) for name in rc.__all__}

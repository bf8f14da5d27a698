"""The source files of a user's `module:callable`, found without running them. Standard library only."""

import ast
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from actloc.errors import UserError
from actloc.files import unbarred


def source_files(backbone: str) -> list[Path]:
    """The module or its whole package, and what those import from beside it, unless it is installed there."""
    top = backbone.partition(":")[0].partition(".")[0]
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path]) or (top and find_spec(top))
    if not spec:
        raise UserError(
            f"`features.backbone`: there is no {top}.py in this folder, and no such module is installed"
        )
    place = Path(next(iter(spec.submodule_search_locations or [spec.origin or top])))
    files: set[Path] = set()
    waiting = _files_at(place)
    while waiting:
        if (file := waiting.pop()) not in files:
            files.add(file)
            if place.parent.name not in ("site-packages", "dist-packages"):
                for name in _imports(file):
                    waiting += _files_at(place.parent / f"{name}.py") + _files_at(place.parent / name)
    return sorted(files)


def _files_at(place: Path) -> list[Path]:
    if unbarred(place).is_dir():
        return list(place.rglob("*.py"))
    return [place] if place.is_file() else []


def _imports(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError, ValueError:  # importing it will say so
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}

"""Hashes of source code, which key caches so that the output of other code is never reused."""

import ast
import hashlib
import re
from functools import cache
from importlib.metadata import distributions, requires
from pathlib import Path

from mswohhf.core.paths import BUNDLE_DIRECTORY, PACKAGE_DIRECTORY, compute_sha256

_ASSET_PATTERNS = ("english/*", "calibration.flac")


@cache
def compute_fingerprint(module: str) -> str:
    """Hash the source of `module`, the assets that the models read and the dependencies' versions.

    Call this before a long computation, so that edits made during it do not affect the result.

    Args:
        module: A dotted module name, usually `__name__`.
    """
    dependency_names = (
        re.split(r"[^\w-]", requirement)[0]
        for requirement in requires("mswohhf") or ()
        if "extra" not in requirement
    )
    versions = {
        package.name + package.version
        for name in dependency_names
        for package in distributions(name=name)
    }
    assets = (
        compute_sha256(path)
        for name in _ASSET_PATTERNS
        for path in (BUNDLE_DIRECTORY / "assets").glob(name)
    )
    return _hash_strings([compute_source_hash(module), *versions, *assets])


def compute_source_hash(module: str) -> str:
    """Hash the syntax trees of `module` and of the `mswohhf` modules that it transitively imports.

    Comments, formatting and the text of docstrings do not affect the result.
    """
    trees_by_path: dict[Path, str] = {}
    pending_paths = _find_source_files(module)
    while pending_paths:
        if (path := pending_paths.pop()) in trees_by_path:
            continue
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                pending_paths += _find_source_files(node.module or "")
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        trees_by_path[path] = ast.dump(tree)
    return _hash_strings([*trees_by_path.values()])


def _hash_strings(parts: list[str]) -> str:
    return hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:10]


def _find_source_files(module: str) -> list[Path]:
    """Find the file of `module`, or all files of a package, as plugins are imported dynamically."""
    top_level_name, *parts = module.split(".")
    path = PACKAGE_DIRECTORY.joinpath(*parts)
    return [] if top_level_name != "mswohhf" else [*path.glob("*.py")] or [path.with_suffix(".py")]

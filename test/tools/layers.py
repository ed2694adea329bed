"""Checks that includes point only one way between the layers."""

from __future__ import annotations

import re

# From the top down. A layer includes only itself and those after it.
CORE_LAYERS = ("table", "exec", "delta", "index", "parquet", "store", "base")
CPP_LAYERS = ("src/capi/", *(f"src/core/{layer}/" for layer in CORE_LAYERS))
API, SHIM = "include/", "src/pg/"

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)


def allowed_folders(path: str) -> tuple[str, ...] | None:
    """The folders that a file may include from, or None if it belongs to no layer."""
    if path.startswith(SHIM):
        return SHIM, API
    if path.startswith(API):
        return (API,)
    if path.startswith(CPP_LAYERS[0]):
        return API, *CPP_LAYERS
    below = (CPP_LAYERS[at:] for at, layer in enumerate(CPP_LAYERS) if path.startswith(layer))
    return next(below, None)


def resolve(header: str) -> str | None:
    """Where in the repository an included header is, or None if it is a library's."""
    if header.startswith(("pg/", "capi/", "core/")):
        return f"src/{header}"
    return f"{API}{header}" if header.startswith(("carbonlake/", "carbonlake.h")) else None


def fault(path: str, header: str, allowed: tuple[str, ...]) -> str | None:
    # The compiler tries such a path from every include folder, so it could lead to any layer.
    if {"", ".", ".."} & set(header.split("/")):
        return f"name {header} by its path from src/ or include/"
    target = resolve(header)
    from_postgres = header == "postgres.h" and not path.startswith(SHIM)
    if from_postgres or (target and not target.startswith(allowed)):
        return f"this layer may not include {header}"
    return None


def violations(path: str, text: str) -> list[str]:
    """What is wrong with the includes of the file at `path`, which is under src/ or include/."""
    allowed = allowed_folders(path)
    if allowed is None:
        return [f"{path}: belongs to no layer"]
    found = []
    for match in INCLUDE.finditer(text):
        if message := fault(path, match[1], allowed):
            line = text.count("\n", 0, match.start()) + 1
            found.append(f"{path}:{line}: {message}")
    return found

"""Checks that includes point only one way between the layers."""

from __future__ import annotations

import posixpath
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


def resolve(path: str, header: str) -> str | None:
    """Where in the repository an included header is, or None if it is a library's."""
    if header.startswith("."):
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), header))
    if header.startswith(("pg/", "capi/", "core/")):
        return posixpath.normpath(f"src/{header}")
    return f"{API}{header}" if header.startswith(("carbonlake/", "carbonlake.h")) else None


def violations(path: str, text: str) -> list[str]:
    """What is wrong with the includes of the file at `path`, which is under src/ or include/."""
    allowed = allowed_folders(path)
    if allowed is None:
        return [f"{path}: belongs to no layer"]
    found = []
    for match in INCLUDE.finditer(text):
        target = resolve(path, match[1])
        from_postgres = match[1] == "postgres.h" and not path.startswith(SHIM)
        if from_postgres or (target and not target.startswith(allowed)):
            line = text.count("\n", 0, match.start()) + 1
            found.append(f"{path}:{line}: this layer may not include {match[1]}")
    return found

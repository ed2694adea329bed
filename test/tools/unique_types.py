"""Finds C++ types that two files define under one name.

The linker silently keeps one file's inline functions for both, which corrupts memory.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

# clang-format leaves namespaces' contents unindented, so nested types do not match.
OPENING = re.compile(r"namespace ?([\w:]*) \{")
DEFINITION = re.compile(r"(?:struct|class|enum class|enum|union) (\w+)(?: final)?(?: : .*| \{.*)")


def shared_types(text: str) -> Iterator[str]:
    """The full names of the types that a file defines outside anonymous namespaces."""
    scopes: list[str] = []
    for line in text.splitlines():
        if opening := OPENING.fullmatch(line):
            scopes.append(opening[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (definition := DEFINITION.fullmatch(line)) and all(scopes):
            yield "::".join([*scopes, definition[1]])


def clashes(texts: Mapping[str, str]) -> list[str]:
    """A message for each name that several of the files, given by path, define."""
    paths = defaultdict(list)
    for path, text in texts.items():
        for name in shared_types(text):
            paths[name].append(path)
    return [f"{name} is defined in {' and '.join(at)}" for name, at in paths.items() if at[1:]]

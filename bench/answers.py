"""Compares the answers of two engines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

Row = tuple[Any, ...]

# Engines add floats in different orders, and DuckDB averages decimals as floats.
RELATIVE_TOLERANCE = 1e-9


class WrongAnswer(Exception):
    """Two engines disagree."""


def same_value(left: Any, right: Any) -> bool:
    if left is None or right is None:
        return left is right
    if isinstance(left, float) or isinstance(right, float):
        return math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE)
    # As text, so that a decimal's scale counts.
    return str(left) == str(right)


def sort_key(row: Row) -> list[str]:
    """Leaves out values that may be inexact. The rest identifies a row in every query."""
    return [str(value) for value in row if not isinstance(value, float | Decimal)]


def require_same(what: str, sql: str, got: Sequence[Row], expected: Sequence[Row]) -> None:
    """Raise WrongAnswer unless the rows match, in order if the query asks for one."""
    if len(got) != len(expected):
        raise WrongAnswer(f"{what}: got {len(got)} rows, expected {len(expected)}\n  {sql}")
    if "ORDER BY" not in sql:
        got, expected = sorted(got, key=sort_key), sorted(expected, key=sort_key)
    for left, right in zip(got, expected, strict=True):
        if len(left) != len(right) or not all(map(same_value, left, right)):
            raise WrongAnswer(f"{what}: got {left}, expected {right}\n  {sql}")

"""Prints progress, tables and targets."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Ratio:
    """Our figure divided by a peer's, so less is better. `target` is the most it should be."""

    what: str
    ratio: float
    target: float | None = None


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def figure(value: float | None) -> str:
    """A number with about three significant digits, or nothing."""
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a Markdown table whose first column is text and whose others are figures."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for first, *others in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_ratios(ratios: Sequence[Ratio]) -> None:
    rows = []
    for entry in ratios:
        target = verdict = ""
        if entry.target is not None:
            target = f"<= {entry.target:.3g}"
            verdict = "yes" if entry.ratio <= entry.target else "NO"
        rows.append([entry.what, f"{entry.ratio:.3g}", target, verdict])
    print_table("Ratios (less is better)", ["", "ratio", "target", "met"], rows)

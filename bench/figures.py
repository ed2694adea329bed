"""A section's result that is one table of figures, and ratios drawn from it."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from bench.answers import Row, require_same
from bench.measure import timed
from bench.report import Ratio, figure, print_table

Fetch = Callable[[str], list[Row]]


@dataclass
class Figures:
    title: str
    # By row, then by column.
    cells: dict[str, dict[str, float]] = field(default_factory=dict)
    ratios: list[Ratio] = field(default_factory=list)

    def compare(self, row: str, ours: str, peer: str, target: float | None = None) -> None:
        """Add the ratio of two cells, if both were measured."""
        cells = self.cells[row]
        if ours in cells and peer in cells:
            self.ratios.append(Ratio(f"{row}: {ours} / {peer}", cells[ours] / cells[peer], target))

    def show(self) -> None:
        columns = list(dict.fromkeys(name for cells in self.cells.values() for name in cells))
        rows = [
            [row, *(figure(cells.get(c)) for c in columns)] for row, cells in self.cells.items()
        ]
        print_table(self.title, ["", *columns], rows)


def race(
    engines: Mapping[str, Fetch],
    statements: Iterable[str],
    summarize: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Each engine's milliseconds. The first statement only warms it. All answers must agree."""
    runs: dict[str, list[float]] = {name: [] for name in engines}
    for sql in statements:
        expected = None
        for name, fetch in engines.items():
            milliseconds, rows = timed(fetch, sql)
            runs[name].append(milliseconds)
            expected = rows if expected is None else expected
            require_same(name, sql, rows, expected)
    return {name: summarize(times[1:]) for name, times in runs.items()}

"""Draws the README's chart: python3 -m bench.chart FIGURES.json > docs/speed.svg"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

ROW_HEIGHT, LABEL_WIDTH, BAR_WIDTH, TOP = 20, 80, 460, 44
WIDTH = LABEL_WIDTH + BAR_WIDTH + 160


def draw(document: dict[str, Any]) -> str:
    """A bar for each query: the lake table's time as a share of DuckDB's."""
    times = {
        query: (engines["lake"]["warm_ms"], engines["duckdb"]["warm_ms"])
        for query, engines in document["queries"]["timings"].items()
    }
    scale = BAR_WIDTH / max(1, *(ours / theirs for ours, theirs in times.values()))
    height = TOP + ROW_HEIGHT * len(times) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        '<text x="8" y="24" font-weight="bold">Query time of carbonlake (blue) against'
        f" DuckDB's (grey), on {document['setup']['rows']:,} rows; shorter is better</text>",
    ]
    for row, (query, (ours, theirs)) in enumerate(times.items()):
        y = TOP + ROW_HEIGHT * row
        bar = f'<rect x="{LABEL_WIDTH}" y="{y}" height="14"'
        parts += [
            f'<text x="8" y="{y + 12}">{query}</text>',
            f'{bar} width="{scale:.0f}" fill="#ddd"/>',
            f'{bar} width="{scale * ours / theirs:.0f}" fill="#1f6feb"/>',
            f'<text x="{WIDTH - 8}" y="{y + 12}" text-anchor="end">'
            f"{ours:.1f} of {theirs:.1f} ms</text>",
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.loads(Path(sys.argv[1]).read_text())))

"""The benchmark's command line."""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import sales
from bench.engines import OURS, PEERS

SECTIONS = (
    "load",
    "queries",
    "changes",
    "scaling",
    "connections",
    "wide",
    "tpch",
    "many-files",
    "remote",
    "streaming",
    "settling",
    "growth",
    "commits",
)
MIN_ROWS = 2000


@dataclass(frozen=True)
class Options:
    rows: int
    files: int
    commits: int
    scale: float
    sections: list[str]
    engines: list[str]
    queries: list[sales.Query]
    check_without_pushdown: bool
    lake_options: str
    settings: dict[str, str]
    seed: int
    work_dir: Path | None
    reload: list[str]
    keep: list[str]
    json: Path | None


def subset_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """Parses a comma-separated list, and puts it in the order of `choices`."""

    def parse(text: str) -> list[str]:
        names = text.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return [name for name in choices if name in names]

    return parse


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def make_parser(query_names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("./dev bench", description="See docs/benchmarks.md.")
    add = parser.add_argument

    def add_list(name: str, choices: Sequence[str], default: Sequence[str], what: str) -> None:
        add(name, type=subset_of(choices), default=list(default), metavar="A,B", help=what)

    add("--rows", type=int, default=10_000_000, help="rows in the table (%(default)s)")
    add("--files", type=int, default=100_000, help="files in the many-files table (%(default)s)")
    add("--commits", type=int, default=10_000, help="in the long history (%(default)s)")
    add("--scale", type=float, default=1, help="TPC-H's scale factor (%(default)s)")
    add_list("--sections", SECTIONS, SECTIONS, f"of {', '.join(SECTIONS)} (all)")
    add_list("--engines", PEERS + OURS, PEERS + OURS, f"of {', '.join(OURS + PEERS)} (all)")
    add_list("--classes", sales.CLASSES, [], f"of {', '.join(sales.CLASSES)} (all)")
    add_list("--queries", query_names, [], "such as scan-1,olap-2; adds to --classes")
    add("--quick-check", action="store_true", help="skip the answers with pushdown off")
    add("--lake-options", default="", metavar="SQL", help="such as \"compression = 'snappy'\"")
    add("--set", type=setting, action="append", default=[], metavar="NAME=VALUE", help="a setting")
    add("--seed", type=int, default=random.randrange(10**6), help="for the constants (random)")
    add("--work-dir", type=Path, metavar="DIR", help="keep inputs and tables here between runs")
    add("--reload", default="", metavar="A,B", help="databases to load again even if kept")
    add("--keep", default="", metavar="A,B", help="databases not to load again, even if stale")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    return parser


def parse(argv: Sequence[str]) -> Options:
    queries = sales.read_queries()
    parser = make_parser([query.name for query in queries])
    given = parser.parse_args(argv)
    if given.rows < MIN_ROWS:
        parser.error(f"--rows must be at least {MIN_ROWS}")
    if "queries" in given.sections and not set(given.engines) & set(PEERS):
        parser.error(f"--engines needs a peer to check answers against: {', '.join(PEERS)}")
    chosen = [q for q in queries if q.query_class in given.classes or q.name in given.queries]
    return Options(
        rows=given.rows,
        files=given.files,
        commits=given.commits,
        scale=given.scale,
        sections=given.sections,
        engines=given.engines,
        queries=chosen or queries,
        check_without_pushdown=not given.quick_check,
        lake_options=given.lake_options,
        settings=dict(given.set),
        seed=given.seed,
        work_dir=given.work_dir and given.work_dir.resolve(),
        reload=given.reload.replace(",", " ").split(),
        keep=given.keep.replace(",", " ").split(),
        json=given.json,
    )

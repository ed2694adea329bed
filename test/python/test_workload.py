"""The benchmark's 17 queries give a heap table's answers, and the benchmark would notice if not."""

import json
import os
import subprocess
import sys
from decimal import Decimal

import pytest

from bench import chart, commits, sales
from bench.answers import WrongAnswer, require_same
from bench.constants import SAMPLED_CLASSES, Constants
from bench.inputs import Inputs, quote
from tools import ROOT

ROWS = 30_000
QUERIES = sales.read_queries()


@pytest.fixture(scope="module")
def inputs(module_folder):
    return Inputs(module_folder, ROWS, threads=1)


@pytest.fixture(scope="module")
def constants(inputs):
    return Constants(inputs, seed=1)


@pytest.fixture(scope="module")
def tables(module_db, inputs):
    """A session whose schemas `heap`, `lake` and `attached` each hold the workload's tables."""
    for schema in ("heap", "lake", "attached"):
        module_db.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        if schema == "attached":
            module_db.execute(f"SELECT carbonlake.attach('sales', {quote(inputs.parquet())})")
        else:
            module_db.execute(
                sales.create_sales(schema == "lake", f"blocklet_rows = 8192, {sales.INDEX_OPTION}")
            )
            module_db.execute(f"COPY sales FROM {quote(inputs.csv())} (FORMAT csv, HEADER)")
        module_db.execute(sales.create_dimensions(lake=schema != "heap"))
        module_db.execute("ANALYZE sales, stores, customers")
    return module_db


def test_all_queries_are_read():
    assert len(QUERIES) == 17


@pytest.mark.parametrize("schema", ["lake", "attached"])
@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.name)
def test_answers_match_a_heap_table(tables, constants, query, schema):
    for sql in dict.fromkeys([query.sql, constants.draw(query), constants.draw(query)]):
        tables.execute("SET search_path = heap")
        expected = tables.rows(sql)
        assert expected or sql == query.sql, "sampled constants must find their row"
        for pushdown in ("on", "off"):
            tables.execute(f"SET search_path = {schema}")
            tables.execute(f"SET carbonlake.enable_pushdown = {pushdown}")
            require_same(f"pushdown {pushdown}", sql, tables.rows(sql), expected)


@pytest.mark.parametrize(
    "query", [q for q in QUERIES if q.query_class in SAMPLED_CLASSES], ids=lambda query: query.name
)
def test_sampled_constants_never_repeat(constants, query):
    assert len({query.sql, *(constants.draw(query) for _ in range(20))}) == 21


@pytest.mark.parametrize(
    ("sql", "got"),
    [
        ("", [("a", Decimal("1.50"), 0.3)]),
        ("", [("a", Decimal("1.5"), 0.3), ("b", None, 1.0)]),
        ("", [("a", Decimal("1.50"), 0.3001), ("b", None, 1.0)]),
        ("", [("a", Decimal("1.50"), 0.3), ("b", 0, 1.0)]),
        ("ORDER BY", [("b", None, 1.0), ("a", Decimal("1.50"), 0.3)]),
    ],
)
def test_wrong_answers_are_noticed(sql, got):
    expected = [("a", Decimal("1.50"), 0.1 + 0.2), ("b", None, 1.0)]
    require_same("", "", [("b", None, 1.0), ("a", Decimal("1.50"), 0.3)], expected)
    with pytest.raises(WrongAnswer):
        require_same("", sql, got, expected)


def run_module(*arguments):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'test'}"}
    return subprocess.check_output([sys.executable, "-m", *arguments], env=environment, text=True)


def test_benchmark_runs_and_reuses_its_work(folder):
    def bench(*options):
        report = folder / "report.json"
        run_module("bench", "--rows=2000", f"--work-dir={folder}", f"--json={report}", *options)
        return json.loads(report.read_text())

    # The other sections need programs that take minutes to install.
    sections = ("load", "queries", "changes", "scaling", "wide", "many-files", "growth")
    first = bench(
        f"--sections={','.join(sections)}",
        "--files=200",
        "--queries=scan-1,olap-1,join-1",
        "--set=shared_buffers=32MB",
    )
    assert len(first["queries"]["timings"]["olap-1"]) == 7
    assert chart.draw(first).count(" ms</text>") == 3
    targets = [r for section in sections for r in first[section]["ratios"] if r["target"]]
    assert len(targets) == 43
    loads = bench("--sections=load", "--reload=lake", "--set=shared_buffers=32MB")["load"]["loads"]
    assert {name: load["kept"] for name, load in loads.items()} == {
        "load(), lake": False,
        "load(), lake, memory_limit = 256MB": False,
        "load(), unindexed": True,
        "load(), rows": True,
        "COPY, lake": False,
        "COPY, unindexed": False,
        "COPY, heap": True,
    }


def test_commits_section_runs(monkeypatch):
    monkeypatch.setattr(commits, "FACTOR", 3)
    monkeypatch.setattr(commits, "ROUNDS", 1)
    figures = commits.run({"shared_buffers": "32MB"}, commits=6)
    assert figures.cells["foreign: version"] == {"short": 7, "long": 11}
    assert len(figures.ratios) == 2 * len(commits.FIGURES)


def test_demo_runs():
    assert "| distinct cities, ms" in run_module("bench.demo", "--rows=5000")

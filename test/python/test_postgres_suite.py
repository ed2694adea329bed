"""PostgreSQL's own regression scripts, run in step on heap tables and on lake tables.

CARBONLAKE_POSTGRES_SUITE names the folder src/test/regress of the server's major version. Its
expected output is not used. What the lake refuses as a documented limit is withheld from the heap
too, so both keep the same tables and rows, and every other difference is a fault.
"""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.account import give_to_server
from psql_script import Client, Script
from tools import LONG

SUITE = os.environ.get("CARBONLAKE_POSTGRES_SUITE")

pytestmark = [
    pytest.mark.stress,
    pytest.mark.skipif(
        not (SUITE and LONG), reason="needs CARBONLAKE_POSTGRES_SUITE, and ./dev test long"
    ),
]


def any_of(*patterns):
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL).search


# These test psql, replication, the methods of indexes, or where a heap puts its rows.
is_left_out = any_of(
    r"^(psql|psql_crosstab|publication|subscription|infinite_recurse|collate\..*|tid.*)$",
    r"^(brin.*|gin|gist|spgist|create_index_spgist|index_including_gist|btree_index|hash_index)$",
)

# The errors for the limits in docs/tables.md.
NO_INDEXES = "an index, primary key or unique constraint is not supported"
is_limit = any_of(
    NO_INDEXES,
    "(an ON SELECT rule|system column .*) is not supported on lake table",
    'cannot store ("-?infinity"|"NaN"|a multidimensional array|an array with lower bound|column)',
    "lake table .* must have at least one column",
    "cannot alter type .* because lake table",
    "cannot add lake table .* to a publication",
    "cannot PREPARE a transaction that has changed a lake table",
    "UPDATE matched a row of lake table",
    "cursor can only scan forward|is not a simply updatable scan",
)

# The answers of these tell of plans, storage and the catalogs, or follow the order of rows.
may_differ = any_of(
    r"explain|hash_join_batches|check_estimated_rows|tablesample",
    r"\bpg_(?!typeof)|information_schema|txid_|lo_from_bytea|my_locks|myagg|::oid AS",
)
# Rows tie in these sorts, and a plan decides which rows reach these functions.
order_may_differ = any_of(r"\b(few|pa_target|j2_tbl)\b")
notices_may_differ = any_of(r"snoop\(|f_leak\(|^reindex")

is_definition = any_of(r"^(create (temp\w* |unlogged |unique )?(table|index)|alter table)\b")
KEYS = [
    (r",\s*(constraint \w+\s+)?(primary key|unique)\s*\([^()]*\)(\s*include\s*\([^()]*\))?", ""),
    (r"\bprimary key\b(?!\s*\()", "NOT NULL"),
    (r"\bunique\b(?!\s*\()", ""),
]


def without_keys(sql):
    for pattern, replacement in KEYS:
        sql = re.sub(pattern, replacement, sql, flags=re.IGNORECASE)
    return sql


class Pair:
    """The two sessions. `keyed_tables` says what becomes of a table that has a key."""

    def __init__(self, heap, lake, keyed_tables):
        self.heap, self.lake, self.keyed_tables = heap, lake, keyed_tables

    def attempt(self, sql, script):
        """Runs a statement on the lake. A refused definition leaves its transaction usable."""
        if not (self.lake.in_transaction and is_definition(sql)):
            return self.lake.run(sql, script)
        self.lake.run("SAVEPOINT attempt")
        outcome = self.lake.run(sql, script)
        if outcome.error and is_limit(outcome.error[1]):
            self.lake.run("ROLLBACK TO attempt")
        self.lake.run("RELEASE attempt")
        return outcome

    def create_as_heap(self, sql, script):
        self.lake.run("SET default_table_access_method = heap")
        outcome = self.attempt(sql, script)
        self.lake.run("RESET default_table_access_method")
        return outcome

    def run(self, sql, script):
        """The outcomes on the heap and on the lake. The first is None for a limit."""
        was_in_transaction = self.lake.in_transaction
        lake = self.attempt(sql, script)
        if lake.error and NO_INDEXES in lake.error[1] and re.match(r"(?i)create[^(]* table", sql):
            if self.keyed_tables == "stay heaps":
                lake = self.create_as_heap(sql, script)
            else:
                sql = without_keys(sql)
                lake = self.attempt(sql, script)
        if not (lake.error and is_limit(lake.error[1])):
            return self.heap.run(sql, script), lake
        if was_in_transaction and not self.lake.in_transaction:
            self.heap.run("ROLLBACK" if re.match("(?i)prepare|commit", sql) else "SELECT 1/0")
        return None, lake

    def run_script(self, path):
        """Yields each statement with its outcomes."""
        script = Script(path.read_text(errors="replace"))
        for client in self.heap, self.lake:
            client.reconnect()
            client.run("SELECT setseed(0)")
        for sql, command in script:
            if sql:
                yield sql, *self.run(sql, script)
            for client in self.heap, self.lake:
                client.obey(command)


def start_client(new_cluster, access_method):
    cluster = new_cluster(
        {"autovacuum": "off", "jit": "off", "max_prepared_transactions": 2}
        | {"timezone": "PST8PDT", "datestyle": "Postgres,MDY", "intervalstyle": "postgres_verbose"}
    )
    shutil.copytree(Path(SUITE, "data"), cluster.root / "suite/data")
    (cluster.root / "suite/results").mkdir()
    give_to_server(cluster.root / "suite")
    cluster.psql("CREATE DATABASE regression")
    if access_method == "carbonlake":
        cluster.psql("CREATE EXTENSION carbonlake", "regression")
    cluster.psql(
        f"ALTER DATABASE regression SET default_table_access_method = {access_method}", "regression"
    )
    folders = dict.fromkeys(["abs_srcdir", "abs_builddir"], str(cluster.root / "suite"))

    # The suite's C functions are not built, and fail on both sides.
    return Client(cluster, "regression", folders | {"libdir": "$libdir/absent", "dlsuffix": ""})


def scheduled_scripts():
    schedule = Path(SUITE, "parallel_schedule").read_text()
    names = " ".join(re.findall(r"(?m)^test: (.*)", schedule)).split()
    return [Path(SUITE, "sql", f"{name}.sql") for name in names if not is_left_out(name)]


def is_internal_error(outcome):
    return outcome.error is not None and outcome.error[0].startswith("XX")


def agree(sql, heap, lake):
    if may_differ(sql):
        return is_internal_error(heap) or not is_internal_error(lake)
    arrange = list if re.search("(?i)order by", sql) and not order_may_differ(sql) else Counter
    notices = [notice for notice in lake.notices if "Delta reader feature" not in notice]
    return (
        (lake.error, lake.tags) == (heap.error, heap.tags)
        and arrange(lake.rows) == arrange(heap.rows)
        and (Counter(notices) == Counter(heap.notices) or notices_may_differ(sql))
    )


@pytest.mark.parametrize("keyed_tables", ["lose their keys", "stay heaps"])
def test_only_documented_limits_differ(new_cluster, keyed_tables):
    heap, lake = (start_client(new_cluster, method) for method in ("heap", "carbonlake"))
    pair = Pair(heap, lake, keyed_tables)
    faults, num_answers = [], 0
    for path in scheduled_scripts():
        for sql, expected, got in pair.run_script(path):
            num_answers += bool(got.rows)
            if expected is not None and not agree(sql, expected, got):
                faults.append(f"{path.name}: {sql}\n  {expected!s:.300}\n  {got!s:.300}")
    assert not faults, "\n".join(faults)
    assert num_answers > 10000
    assert lake.session.value("SELECT count(*) FROM carbonlake.tables") > 100

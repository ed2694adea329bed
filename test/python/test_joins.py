"""Joins in the core give a heap's answers, and their counters show how they got them.

Schema `heap` has every table. Schema `lake` has twins of some, and hides those on the search path.
"""

import contextlib
import random

import psycopg
import pytest

from twins import answer, settings

# Each column repeats after about `values` rows, and the tables differ in width and scale.
KEYS = """
SELECT i AS id,
  CASE WHEN i % 11 > 0 THEN n END::{narrow} AS small,
  CASE WHEN i % 13 > 0 THEN n * 1000000007::bigint - 50000000000 END AS sparse,
  CASE WHEN i % 17 > 0 THEN n / 4.0 END::{numeric} AS price,
  CASE n WHEN 0 THEN 'NaN' WHEN 1 THEN NULL WHEN 2 THEN '{zero}' WHEN 3 THEN 'Infinity'
    ELSE n / 8.0 END::{float} AS ratio,
  CASE WHEN i % 19 > 0 THEN repeat('é', n % 3) || n END::{text} AS tag,
  CASE WHEN i % 7 > 0 THEN n::text END::char({pad}) AS padded,
  CASE WHEN i % 23 > 0 THEN date '1969-12-01' + n END AS day,
  CASE WHEN i % 5 > 0 THEN abs(hashint4(i)) % 10 END AS amount,
  md5(n::text)::uuid AS token
FROM generate_series(1, {rows}) i, LATERAL (SELECT i * 7 % {values} AS n) numbered
"""
NARROW = {"narrow": "int2", "numeric": "numeric(8, 2)", "float": "real", "text": "text"}
NARROW |= {"zero": "0", "pad": 4}
WIDE = {"narrow": "int8", "numeric": "numeric(30, 3)", "float": "float8", "text": "varchar(9)"}
WIDE |= {"zero": "-0", "pad": 6}
LAKE_TABLES = {
    "fact": KEYS.format(rows=5000, values=150, **NARROW),
    "single": KEYS.format(rows=100, values=100, **WIDE),
    "repeated": KEYS.format(rows=230, values=90, **NARROW),
    "nothing": KEYS.format(rows=0, values=1, **WIDE),
    "bulk": KEYS.format(rows=60000, values=45007, **WIDE),
}
HEAP_TABLES = {
    "stored": KEYS.format(rows=120, values=80, **WIDE),
    "vacant": KEYS.format(rows=0, values=1, **NARROW),
    "stored_bulk": "TABLE bulk",
    "odd": "SELECT id, small, CASE id WHEN 5 THEN 'infinity' ELSE day END AS day,"
    " CASE id WHEN 6 THEN 'NaN' ELSE price END::numeric(30, 3) AS price FROM stored",
}
KEY_COLUMNS = ["small", "sparse", "price", "ratio", "tag", "padded", "day"]
POSTGRES_JOINS = ("Hash Join", "Merge Join", "Nested Loop")


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute("CREATE SCHEMA heap; CREATE SCHEMA lake; SET search_path = heap")
    for name, query in (LAKE_TABLES | HEAP_TABLES).items():
        module_db.execute(f"CREATE TABLE heap.{name} AS {query}")
    for name in LAKE_TABLES:
        add_twin(module_db, name, "blocklet_rows = 4500")
    module_db.execute("ANALYZE; SET search_path = lake, heap; SET jit = off")
    module_db.execute("SET carbonlake.max_threads = 3; SET max_parallel_workers_per_gather = 0")
    return module_db


def add_twin(db, name, options):
    db.execute(f"CREATE TABLE lake.{name} USING carbonlake WITH ({options}) AS TABLE heap.{name}")


def add_twins(db, name, query, options):
    db.execute(f"CREATE TABLE heap.{name} AS {query}")
    add_twin(db, name, options)
    db.execute(f"ANALYZE lake.{name}, heap.{name}")


@contextlib.contextmanager
def heap_only(db):
    db.execute("SET search_path = heap")
    try:
        yield
    finally:
        db.execute("SET search_path = lake, heap")


def plan_nodes(db, sql, options="ANALYZE"):
    (explained,) = db.value(f"EXPLAIN ({options}, FORMAT JSON) {sql}")
    nodes = [explained["Plan"]]
    for node in nodes:
        nodes.extend(node.get("Plans", []))
    return nodes


def check(db, sql, options="ANALYZE"):
    """Compares with the heap's answer. Returns the plan's nodes that join in the core."""
    with heap_only(db):
        expected = answer(db, sql)
    same = answer(db, sql) == expected  # pytest takes minutes to show how long lists differ.
    assert same, sql
    nodes = [node for node in plan_nodes(db, sql, options) if "Joins" in node]
    assert nodes, f"not pushed: {sql}"
    return nodes


def only_join(db, sql):
    (node,) = check(db, sql)
    (join,) = node["Joins"]
    return node, join


class Queries(random.Random):
    """Random chains of joins, of which the first has the table `fact`."""

    TABLES = ["single", "repeated", "stored"] * 4 + ["nothing", "vacant"]  # noqa: RUF012

    def condition(self, left, right):
        keys = self.sample(KEY_COLUMNS, self.choice([1, 1, 1, 2, 3]))
        parts = [f"{left}.{key} = {right}.{key}" for key in keys]
        if self.random() < 0.15:
            parts = [f"{left}.small + 1 = {right}.small % 50"]
        extras = ["{0}.amount <> {1}.amount", "{0}.price + 3 > {1}.amount", "{0}.amount > 4"]
        extras += ["{1}.amount < 7", "({0}.day < {1}.day OR {1}.tag LIKE 'é%')"]
        if self.random() < 0.5:
            parts.append(self.choice(extras).format(left, right))
        return " AND ".join(parts)

    def source(self):
        aliases, text, filters = ["t0"], "fact t0", []
        for number in range(1, self.randint(2, 4)):
            table, alias = self.choice(self.TABLES), f"t{number}"
            kind = self.choice(["INNER"] * 3 + ["LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            condition = self.condition(self.choice(aliases), alias)
            if kind in ("SEMI", "ANTI"):
                exists = f"EXISTS (SELECT FROM {table} {alias} WHERE {condition})"
                filters.append(exists if kind == "SEMI" else f"NOT {exists}")
            else:
                text += f" {kind} JOIN {table} {alias} ON {condition}"
                aliases.append(alias)
        tests = ["{}.small IS NULL", "coalesce({}.amount, 3) < 5", "{}.id % 3 > 0"]
        if self.random() < 0.4:
            filters.append(self.choice(tests).format(self.choice(aliases)))
        return aliases, f"FROM {text} WHERE {' AND '.join(filters) or 'true'}"

    def swapped_source(self):
        table, negation = self.choice(self.TABLES[:-2]), self.choice(["", "NOT"])
        inner = f"SELECT FROM fact t0 WHERE {self.condition('t1', 't0')}"
        return ["t1"], f"FROM {table} t1 WHERE {negation} EXISTS ({inner})"

    def query(self):
        aliases, source = self.swapped_source() if self.random() < 0.15 else self.source()

        def pick(forms, count):
            return [self.choice(forms).format(self.choice(aliases)) for _ in range(count)]

        if self.random() < 0.3:
            columns = ["{}.id", "{}.token", *(f"{{}}.{key}" for key in KEY_COLUMNS)]
            return f"SELECT {', '.join(pick(columns, 3))} {source}"
        keys = pick(["{}.tag", "{}.amount", "{}.day", "{}.small % 3"], self.randint(0, 2))
        measures = ["sum({}.amount)", "count({}.token)", "sum({}.price)", "max({}.day)"]
        measures = pick([*measures, "count(DISTINCT {}.tag)", "min({}.sparse)"], 2)
        grouping = f" GROUP BY {', '.join(keys)}" if keys else ""
        return f"SELECT {', '.join([*keys, 'count(*)', *measures])} {source}{grouping}"


@pytest.mark.parametrize("seed", range(3))
def test_random_joins(db, seed):
    queries = Queries(seed)
    kinds, providers = set(), set()
    for _ in range(70):
        for node in check(db, queries.query(), "COSTS OFF"):
            providers.add(node["Custom Plan Provider"])
            kinds.update(join["Pushed Join"] for join in node["Joins"])
    assert kinds >= {"Inner", "Left", "Semi", "Anti", "Full", "Right Semi", "Right Anti"}
    assert providers >= {"CarbonlakeAggregate", "CarbonlakeJoin"}


def test_star_runs_in_one_node(db):
    sql = """SELECT s.tag, r.amount, sum(f.price) FROM fact f JOIN stored s USING (small)
             JOIN repeated r ON r.day = f.day GROUP BY 1, 2"""
    check(db, sql)
    nodes = plan_nodes(db, sql)
    assert nodes[0]["Custom Plan Provider"] == "CarbonlakeAggregate"
    assert not [node for node in nodes if node["Node Type"] in POSTGRES_JOINS]
    (build,) = (node for node in nodes if node.get("Relation Name") == "repeated")
    assert build["Custom Plan Provider"] == "CarbonlakeBuild"


@pytest.mark.parametrize(
    "source",
    [
        "bulk a JOIN bulk b ON a.tag = b.tag",
        "bulk a LEFT JOIN stored_bulk b ON a.sparse = b.sparse AND a.amount < b.amount",
        "bulk a FULL JOIN bulk b ON a.price = b.price + 100 AND a.padded = b.padded",
        "bulk a JOIN bulk b ON a.day = b.day LEFT JOIN bulk c ON c.id = b.small AND c.tag > a.tag",
        "bulk a JOIN bulk b USING (id) WHERE NOT EXISTS"
        " (SELECT FROM bulk c WHERE c.tag = b.tag AND c.id <> a.id)",
    ],
)
def test_spilling(db, source):
    with settings(db, memory_limit="4MB"):
        for columns in ("count(*), sum(a.price), sum(b.amount), min(b.tag)", "a.tag, b.token"):
            nodes = check(db, f"SELECT {columns} FROM {source}")
            assert any(join["Build Spilled"] > 0 for node in nodes for join in node["Joins"])


def test_spilling_respects_temp_file_limit(db):
    sql = "SELECT count(a.tag), count(b.tag) FROM bulk a JOIN bulk b USING (sparse)"
    with settings(db, memory_limit="4MB"):
        with pytest.raises(psycopg.OperationalError, match="temp_file_limit"), db.transaction():
            db.execute("SET LOCAL temp_file_limit = '100kB'")
            db.execute(sql)
        check(db, sql)
    assert db.value("SELECT count(*) FROM pg_ls_tmpdir()") == 0


def test_skewed_key_is_shared_among_threads(db):
    query = "SELECT CASE WHEN i <= 700 THEN 1 ELSE i END AS k, i FROM generate_series(1, 900) i"
    add_twins(db, "skewed", query, "sort_columns = 'k'")
    _, join = only_join(db, "SELECT sum(a.i * b.i) FROM skewed a LEFT JOIN skewed b USING (k)")
    assert join["Probe Returned"] == 700 * 700 + 200
    assert join["Probe Slices"] >= 4


def test_values_beyond_the_core_fall_back(db):
    for sql in (
        "SELECT o.day, count(*) FROM fact JOIN odd o USING (small) GROUP BY 1",
        "SELECT sum(o.price) + 1 FROM fact JOIN odd o USING (small)",
        "SELECT f.id + 1, o.id FROM fact f JOIN odd o ON f.small = o.small AND f.day < o.day",
        "SELECT n, (SELECT max(o.day) FROM fact JOIN odd o USING (small) WHERE o.id < n)"
        " FROM unnest('{3, 9, 4, 9, 2}'::int[]) n",
    ):
        assert "Fell Back" in check(db, sql)[0]
    for sql in (
        "SELECT count(*) FROM fact JOIN odd USING (day)",
        "SELECT o.id, f.id FROM odd o LEFT JOIN fact f USING (price)",
        "SELECT f.id, o.day, o.price, o FROM fact f JOIN odd o USING (small)",
        "SELECT sum(o.price) FROM fact JOIN odd o USING (small) WHERE o.id > 6",
    ):
        assert "Fell Back" not in check(db, sql)[0]


def test_any_plan_can_be_the_build_side(db):
    for side in (
        "(VALUES (1, 'a'), (2, 'b'), (NULL, 'c')) s (small, tag)",
        "(SELECT small, max(tag) AS tag FROM repeated GROUP BY 1) s",
        "(SELECT small, tag FROM stored UNION ALL SELECT small, tag FROM single) s",
        "unnest('{3, 4, 5000000000}'::int8[], '{a, b, c}'::text[]) s (small, tag)",
    ):
        check(db, f"SELECT s.tag, count(*) FROM fact JOIN {side} USING (small) GROUP BY 1")


def test_later_join_on_a_semi_joins_key(db):
    for first, second in (("fact", "stored"), ("stored", "fact"), ("single", "fact")):
        check(
            db,
            f"""SELECT a.id, c.id FROM {first} a JOIN repeated c USING (small)
                WHERE a.small IN (SELECT small FROM {second} WHERE amount = 3)""",
        )


def test_system_columns_and_whole_rows(db):
    check(db, "SELECT f::text, s, s.ctid FROM fact f RIGHT JOIN stored s ON f.id = s.id - 3")
    joined = "SELECT f.ctid, f.tableoid FROM fact f JOIN stored USING (id)"
    assert "Joins" in plan_nodes(db, joined)[0]
    assert answer(db, joined) == answer(db, "SELECT ctid, tableoid FROM fact WHERE id <= 120")


def test_conditions_left_to_postgresql_run_last(db):
    sql = "SELECT f.id FROM fact f JOIN stored s USING (id) WHERE md5(f.tag) < md5(s.tag || f.tag)"
    assert "md5" in check(db, f"{sql} AND md5(f.tag) > '3'")[0]["Filter"]

    # The division must not see the rows that the function drops.
    sql = """SELECT count(*) FROM fact f JOIN stored s ON f.small = s.small
             AND 100 / (f.amount * (s.id + 1)) > 1 WHERE to_hex(f.amount) <> '0'"""
    with heap_only(db):
        expected = db.value(sql)
    assert db.value(sql) == expected


def test_parameters_and_rescans(db):
    for condition in ("f.amount = n", "s.amount = n", "r.amount = n", "f.amount + s.amount = n"):
        check(
            db,
            f"""SELECT n, (SELECT sum(f.id + r.id) FROM fact f JOIN stored s USING (small)
                JOIN repeated r ON r.tag = f.tag WHERE {condition})
                FROM unnest('{{1, 2, 2, NULL, 99, 3}}'::int[]) n""",
        )
    check(
        db,
        """SELECT n, ARRAY(SELECT f.id FROM fact f JOIN stored s ON f.id = s.id + n ORDER BY 1)
           FROM generate_series(1, 4) n""",
    )
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute(
        "PREPARE joined (int) AS SELECT count(*) FROM fact JOIN single s USING (id) WHERE s.id < $1"
    )
    assert [db.value(f"EXECUTE joined ({n})") for n in (5, 50, 0)] == [4, 49, 0]
    db.execute("RESET plan_cache_mode")


def test_limit_and_cursor(db):
    sql = "SELECT a.id FROM bulk a JOIN repeated b USING (amount)"
    (node,) = (node for node in plan_nodes(db, f"{sql} LIMIT 3") if "Joins" in node)
    assert 0 < node["Joins"][0]["Probe Returned"] < 50000
    with db.transaction():
        db.execute(f"DECLARE scrolling SCROLL CURSOR FOR {sql}")
        first = db.rows("FETCH 5 FROM scrolling")
        assert db.rows("FETCH BACKWARD 4 FROM scrolling") == first[3::-1]


def test_correlated_aggregate_is_grouped_once(db):
    def lookups(subquery):
        sql = f"SELECT s.id, (SELECT {subquery}) FROM stored s"
        with heap_only(db):
            expected = answer(db, sql)
        assert answer(db, sql) == expected
        return sum(node.get("Loops From Kept Groups", 0) for node in plan_nodes(db, sql))

    assert lookups("avg(price) FROM fact f WHERE f.small = s.small") > 100
    assert lookups("count(*) + 1 FROM fact f WHERE f.tag = s.tag AND f.id = s.id") > 100
    assert lookups("max(f.tag) FROM fact f WHERE f.price = s.price AND amount = 3") > 100
    assert lookups("count(*) FROM fact f WHERE f.small = s.small AND f.amount < s.id") == 0
    assert lookups("count(*) FROM fact f WHERE f.small = s.small HAVING count(*) > 30") == 0
    # No outer row asks for the rows that would fail.
    assert lookups("sum(100 / (f.small - 140)) FROM fact f WHERE f.small = s.small") == 0


def test_nondeterministic_collation_stays_in_postgresql(db):
    db.execute(
        "CREATE COLLATION heap.caseless"
        " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    sql = "SELECT count(*) FROM fact f JOIN stored s ON f.tag = upper(s.tag) COLLATE {}"
    check(db, sql.format('"en-x-icu"'))
    with heap_only(db):
        expected = db.value(sql.format("caseless"))
    assert db.value(sql.format("caseless")) == expected
    notes = [node.get("Not Pushed") for node in plan_nodes(db, sql.format("caseless"), "VERBOSE")]
    assert [
        "join: its collation is not deterministic",
        "aggregate: a join has to run first",
    ] in notes


def test_row_security(db):
    sql = """SELECT count(*), sum(f.id) FROM fact f JOIN single s USING (small)
             JOIN stored t ON t.tag = f.tag"""
    with heap_only(db):
        expected = db.rows(f"{sql} WHERE f.id % 2 = 0 AND s.id % 2 = 0 AND t.id % 2 = 0")
    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE joiner; GRANT USAGE ON SCHEMA lake, heap TO joiner")
        for table in ("fact", "single", "stored"):
            db.execute(f"GRANT SELECT ON {table} TO joiner")
            db.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
            db.execute(f"CREATE POLICY even ON {table} USING (id % 2 = 0)")
        db.execute("SET LOCAL ROLE joiner")
        assert db.rows(sql) == expected
        assert "Joins" in plan_nodes(db, sql)[0]
        with pytest.raises(psycopg.errors.InsufficientPrivilege), db.transaction():
            db.execute("SELECT count(*) FROM fact JOIN repeated USING (small)")


def test_genetic_optimizer(db):
    joins = " ".join(f"JOIN single s{n} ON s{n}.id = f.id + {n}" for n in range(4))
    with db.transaction():
        db.execute("SET LOCAL geqo_threshold = 2")
        check(db, f"SELECT count(*), sum(s3.amount) FROM fact f {joins}")


EVENTS = """SELECT i AS id, i / 5000 AS part, abs(hashint4(i)) % 9000 AS scattered, 0 AS seen
            FROM generate_series(0, 29999) i"""
EVENT_OPTIONS = "partition_by = 'part', index_columns = 'scattered', blocklet_rows = 1000"


def test_runtime_filters(db):
    add_twins(db, "events", EVENTS, f"{EVENT_OPTIONS}, sort_columns = 'id'")
    db.execute("SET enable_nestloop = off")

    def joined(column, keys, kind=""):
        values = f"unnest('{{{keys}}}'::int8[]) k"
        return only_join(db, f"SELECT sum(id) FROM events {kind} JOIN {values} ON {column} = k")

    node, join = joined("part", "1, 4")
    assert (node["Files Read"], node["Files Skipped"], join["Runtime Filter Keys"]) == (2, 4, 2)
    node, _ = joined("id", "10, 4500, 29000")
    assert (node["Files Read"], node["Blocklets Read"]) == (2, 3)
    node, join = joined("id", "10, 11, 12")
    assert (node["Blocklets Read"], join["Runtime Filter Ranges"]) == (1, 1)
    node, join = joined("scattered", "17, 4000, 8000")
    assert node["Index Lookups"] > 0
    assert join["Probe Rows"] == join["Probe Returned"] < 30
    node, _ = joined("id", "NULL")
    assert (node["Files Read"], node["Files Skipped"]) == (0, 6)
    node, _ = joined("id", "10, 10", "LEFT")
    assert node["Files Skipped"] == 0
    db.execute("RESET enable_nestloop")


def test_runtime_filters_narrow_the_target(db):
    add_twins(db, "target", EVENTS, EVENT_OPTIONS)
    db.execute("CREATE TABLE heap.source AS SELECT unnest('{7, 29000, 50000}'::int[]) AS k")
    db.execute("ANALYZE source")
    for statement in (
        "UPDATE target SET seen = k FROM source WHERE id = k",
        "MERGE INTO target USING source ON id = k WHEN MATCHED THEN UPDATE SET seen = seen + 1"
        " WHEN NOT MATCHED THEN INSERT VALUES (k, 0, 0, 0)",
        "DELETE FROM target WHERE id IN (SELECT k + 1 FROM source)",
    ):
        with heap_only(db):
            db.execute(statement)
        (node,) = (node for node in plan_nodes(db, statement) if "Joins" in node)
        assert node["Files Skipped"] >= 4
        assert answer(db, "TABLE lake.target") == answer(db, "TABLE heap.target")


def test_changing_a_heap_leaves_the_join_to_postgresql(db):
    sql = "UPDATE stored s SET amount = f.amount FROM fact f WHERE f.id = s.id"
    assert not [node for node in plan_nodes(db, sql, "COSTS OFF") if "Joins" in node]


def test_tables_bucketed_alike(db):
    columns = "SELECT small::{} AS k, tag, amount FROM bulk"
    add_twins(db, "eight", columns.format("int4"), "bucket_by = 'k', buckets = 8")
    add_twins(db, "alike", columns.format("int8"), "bucket_by = 'k', buckets = 8")
    add_twins(db, "unlike", columns.format("int4"), "bucket_by = 'k', buckets = 3")
    template = "SELECT count(*), max(a.tag), max(b.tag) FROM eight a {} b ON a.k = b.k {}"
    with settings(db, memory_limit="4MB"):
        for kind in ("JOIN", "LEFT JOIN", "FULL JOIN"):
            node, join = only_join(db, template.format(f"{kind} alike", "AND a.amount > b.amount"))
            assert (join["Build Buckets"], join["Build Spilled"]) == (8, 0)
            assert (node["Files Read"], node["Files Skipped"]) == (8, 0)
        check(db, template.format("JOIN alike", "JOIN stored s ON s.amount = a.amount"))
        _, join = only_join(db, template.format("JOIN unlike", ""))
        assert join["Build Buckets"] == 0 < join["Build Spilled"]
    with db.transaction(force_rollback=True):
        for schema in ("lake", "heap"):
            db.execute(f"INSERT INTO {schema}.alike VALUES (7, 'pending', 1)")
        only_join(db, template.format("JOIN alike", ""))


def test_pending_rows_past_versions_and_foreign_tables(db, folder):
    add_twins(db, "growing", "TABLE heap.single", f"location = '{folder}/growing'")
    template = "SELECT count(*), sum(a.id + b.id) FROM {0} a JOIN {0} b USING (small)"
    before = db.rows(template.format("growing"))
    version = db.value(
        "SELECT version FROM carbonlake.tables WHERE table_name = 'growing'::regclass"
    )
    with db.transaction():
        for schema in ("lake", "heap"):
            db.execute(f"INSERT INTO {schema}.growing TABLE heap.stored")
            db.execute(f"DELETE FROM {schema}.growing WHERE id % 3 = 0")
        check(db, template.format("growing"))
    db.execute(f"SELECT carbonlake.attach('attached', '{folder}/growing')")
    for table, expected in (
        ("attached", db.rows(template.format("heap.growing"))),
        (f"carbonlake.as_of(NULL::growing, version => {version})", before),
    ):
        assert db.rows(template.format(table)) == expected
        assert "Joins" in plan_nodes(db, template.format(table))[0]


def test_grouping_by_a_primary_key(db):
    db.execute(
        "CREATE TABLE heap.keyed AS TABLE heap.single; ALTER TABLE keyed ADD PRIMARY KEY (id)"
    )
    for column in ("tag", "token"):
        check(db, f"SELECT k.{column}, count(*) FROM fact JOIN keyed k USING (small) GROUP BY k.id")


@pytest.mark.parametrize(
    "condition",
    [
        "f.padded = s.tag",
        "f.padded = coalesce(s.padded, '1')",
        "f.price = s.price / 2",
        "f.price = s.price * s.price",
        "f.price = CASE WHEN s.amount > 3 THEN s.price ELSE 0 END",
    ],
)
def test_a_build_key_that_the_core_compares_but_cannot_return(db, condition):
    check(db, f"SELECT count(*), sum(f.id) FROM fact f JOIN single s ON {condition}")


def test_keys_that_only_one_sides_type_holds(db):
    rows = "SELECT unnest('{1, 2, 1e9, -1e27}'::numeric[]) AS n"
    types = "n::numeric(30, 2) AS alike, n::numeric(28) AS coarse, n::numeric(38) AS widest"
    add_twins(db, "amounts", f"SELECT {types} FROM ({rows}) s", "blocklet_rows = 3")
    for column in ("alike", "coarse", "widest"):
        check(db, f"SELECT count(*), sum(id) FROM fact JOIN amounts ON price = {column}")

"""What an ordinary role may do, as docs/privileges.md states it."""

import contextlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from foreign_tables import append, create
from twins import answer, settings

ROLE = "privileges_user"

# What a call can need. The rest are privileges on its table.
OWNER = "to own the table"
ALL_ROWS = "no row security"
READ_FILES = "pg_read_server_files"
WRITE_FILES = "pg_write_server_files"
SERVER = "USAGE on the server"
ON_TABLE = {"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE"}
EVERYTHING = ON_TABLE | {ALL_ROWS, READ_FILES, WRITE_FILES, SERVER}

# Each function's calls, and all that they need. @ is a table of either kind, and # a folder.
READ_ALL = {"SELECT", ALL_ROWS}
CALLS = [
    ("as_of(NULL::@, 1)", {"SELECT"}),
    ("history('@')", {"SELECT"}),
    ("changes(NULL::@, 0, 1)", READ_ALL),
    ("files('@')", READ_ALL),
    ("partitions('@')", READ_ALL),
    ("verify('@')", READ_ALL),
    ("restore('@', 1)", {"INSERT", "UPDATE", "DELETE", ALL_ROWS}),
    ("overwrite('@', 'SELECT 1, 1')", {"INSERT", "DELETE"}),
    ("overwrite('@', 'SELECT 1, 1', 'id IS NOT NULL')", {"INSERT", "DELETE", "SELECT"}),
    ("overwrite('@', 'SELECT 1, 1', dynamic => true)", {"INSERT", "DELETE", "SELECT"}),
    ("overwrite('@', 'TABLE @')", {"INSERT", "DELETE", "SELECT"}),
    ("preaggregate('@', 'more', '{id}', '{sum(part)}')", {OWNER}),
    ("drop_preaggregate('@', 'sums')", {OWNER}),
    ("load('@', '#/parquet/a.parquet')", {"INSERT", READ_FILES, SERVER, ALL_ROWS}),
    ("load('@', '#/parquet/a.parquet', true)", {"INSERT", "DELETE", READ_FILES, SERVER, ALL_ROWS}),
    ("flush('native')", {"UPDATE"}),
    ("compact('native', 'major')", {OWNER}),
    ("compact('outside', 'major')", {OWNER, WRITE_FILES}),
    ("vacuum('native')", {OWNER}),
    ("vacuum('outside')", {OWNER, WRITE_FILES}),
    ("purge('native')", {OWNER}),
    ("purge('outside')", {OWNER, WRITE_FILES}),
    ("reclaim('native')", {OWNER}),
    ("release('native')", {OWNER, READ_FILES, WRITE_FILES, SERVER}),
    ("refresh('outside')", {OWNER}),
    ("attach('new', '#/delta')", {READ_FILES, SERVER}),
    ("adopt('new', '#/delta')", {READ_FILES, WRITE_FILES, SERVER}),
    ("convert('#/parquet')", {WRITE_FILES, SERVER}),
]
FOREIGN = "FOREIGN TABLE new (id bigint) SERVER carbonlake OPTIONS"
STATEMENTS = [
    ("SELECT count(*) FROM @", {"SELECT"}),
    ("INSERT INTO @ VALUES (1, 1)", {"INSERT"}),
    ("UPDATE @ SET id = 1", {"UPDATE"}),
    ("DELETE FROM @", {"DELETE"}),
    ("TRUNCATE @", {"TRUNCATE"}),
    ("ALTER TABLE native SET (retention = '1 hour')", {OWNER}),
    ("ALTER TABLE outside OPTIONS (DROP create, SET location '#/delta')", {OWNER, READ_FILES, SERVER}),
    ("CREATE TABLE new (LIKE @ INCLUDING ALL) USING carbonlake", {"SELECT"}),
    ("CREATE TABLE new (a int) USING carbonlake WITH (location = '#/new')", {WRITE_FILES}),
    (f"CREATE {FOREIGN} (location '#/delta')", {READ_FILES, SERVER}),
    (f"CREATE {FOREIGN} (location '#/new', create 'true')", {READ_FILES, WRITE_FILES, SERVER}),
    ('IMPORT FOREIGN SCHEMA x LIMIT TO (delta) FROM SERVER carbonlake INTO public '
     "OPTIONS (location '#')", {READ_FILES, SERVER}),
]  # fmt: skip

# Anyone may call these. test_views_tell_no_more_than_the_table covers those behind the views.
OPEN_FUNCTIONS = {"describe", "describe_preaggregate", "running_tasks", "maintenance_due"}
OPEN_FUNCTIONS |= {"fdw_validator", "merge_moments"}
OPEN_RELATIONS = {"tables", "preaggregates", "preaggregate_definitions"}
OPEN_RELATIONS |= {"progress", "maintenance_log", "rejected_rows"}
OPEN_SETTINGS = {"enable_indexes", "enable_pushdown", "enable_simd", "max_threads"}
OPEN_SETTINGS |= {"memory_limit", "multiple_matches"}

# Look-alikes of PostgreSQL's operators, functions, types and catalogs, which fail when used.
SHADOWS = """
CREATE SCHEMA shadow;
GRANT USAGE ON SCHEMA shadow TO PUBLIC;
DO $do$
DECLARE
  used regtype[] := '{int2,int4,int8,float8,numeric,text,name,oid,bool,"\\"char\\"",uuid,timestamptz}';
  body text := $$LANGUAGE plpgsql AS 'BEGIN RAISE ''a shadow was used''; END'$$;
  r record;
BEGIN
  FOR r IN SELECT oid, oprname, oprleft::regtype a, oprright::regtype b, oprresult::regtype result
           FROM pg_operator WHERE oprleft = ANY (used) AND oprright = ANY (used)
             AND oprname IN ('=', '<>', '<', '>', '<=', '>=', '+', '-', '*', '/', '||') LOOP
    EXECUTE format('CREATE FUNCTION shadow.f%s(%s, %s) RETURNS %s %s', r.oid, r.a, r.b, r.result, body);
    EXECUTE format('CREATE OPERATOR shadow.%s (FUNCTION = shadow.f%s, LEFTARG = %s, RIGHTARG = %s)',
                   r.oprname, r.oid, r.a, r.b);
  END LOOP;
  FOR r IN SELECT proname, oidvectortypes(proargtypes) args FROM pg_proc
           WHERE proname IN ('avg', 'var_pop', 'round', 'sqrt', 'scale', 'now', 'max', 'pg_has_role')
              OR (proname = 'sum' AND proargtypes[0] <> 'int4'::regtype) LOOP
    CONTINUE WHEN r.args LIKE 'any%';
    EXECUTE format('CREATE FUNCTION shadow.%s(%s) RETURNS int %s', r.proname, r.args, body);
  END LOOP;
  FOR r IN SELECT unnest('{text,oid,regclass,int8,float8,record,name,jsonb}'::text[]) AS type LOOP
    EXECUTE format('CREATE DOMAIN shadow.%I AS point', r.type);
  END LOOP;
END $do$;
CREATE TABLE shadow.pg_class ();
CREATE TABLE shadow.pg_am ();
"""


@pytest.fixture(scope="module")
def site(module_db, module_folder):
    db = module_db
    db.execute(f"""
        CREATE ROLE {ROLE} LOGIN;
        GRANT CREATE ON SCHEMA public TO {ROLE};
        REVOKE USAGE ON FOREIGN SERVER carbonlake FROM PUBLIC;
        CREATE TABLE native (id int, part int) USING carbonlake
          WITH (partition_by = 'part', location = '{module_folder}/native');
        {SHADOWS}""")
    create(db, "outside", "id int, part int", module_folder / "outside", partition_by="part")
    for table in ("native", "outside"):
        db.execute(f"INSERT INTO {table} SELECT i, i % 2 FROM generate_series(1, 9) i")
        db.execute(f"SELECT carbonlake.preaggregate('{table}', 'sums', '{{part}}', '{{sum(id)}}')")
    append(module_folder / "delta", id=[1])
    (module_folder / "parquet").mkdir()
    pq.write_table(pa.table({"id": [1], "part": [1]}), module_folder / "parquet" / "a.parquet")
    yield db
    db.execute(f"RESET ROLE; DROP OWNED BY {ROLE}; DROP ROLE {ROLE}")


def grant(right, table):
    if right == OWNER:
        return f"ALTER TABLE {table} OWNER TO {ROLE}"
    if right == ALL_ROWS:
        return f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY"
    if right == SERVER:
        return f"GRANT USAGE ON FOREIGN SERVER carbonlake TO {ROLE}"
    if right in (READ_FILES, WRITE_FILES):
        return f"GRANT {right} TO {ROLE}"
    return f"GRANT {right} ON {table} TO {ROLE}"


@contextlib.contextmanager
def acting(db, *setup):
    """As the role, after some statements of the superuser. All is rolled back."""
    with db.transaction(force_rollback=True):
        db.execute("; ".join([*setup, f"SET LOCAL ROLE {ROLE}"]))
        yield


def holding(db, table, rights):
    """PostgreSQL has no row security for foreign tables."""
    setup = [grant(right, table) for right in sorted(rights) if right != ALL_ROWS]
    if table == "native" and not {ALL_ROWS, OWNER} & rights:
        setup += ["ALTER TABLE native ENABLE ROW LEVEL SECURITY"]
        setup += ["CREATE POLICY most ON native USING (id <> 9)"]
    return acting(db, *setup)


def outcome(db, sql):
    try:
        db.execute(sql)
    except errors.Error as error:
        # COPY calls its refusal under row security a missing feature, and so does load().
        denied = error.sqlstate == "42501" or "with row-level security" in str(error)
        return "denied" if denied else str(error)
    return "allowed"


def test_each_call_needs_its_rights_and_no_others(site, module_folder):
    calls = [(f"SELECT * FROM carbonlake.{call}", needs) for call, needs in CALLS]
    wrong = []
    for template, needs in calls + STATEMENTS:
        either = ["native", "outside"] if "@" in template else []
        for table in either or ["outside" if "outside" in template else "native"]:
            sql = template.replace("@", table).replace("#", str(module_folder))
            for lacking in needs - ({ALL_ROWS} if table == "outside" else set()):
                with holding(site, table, (EVERYTHING | needs) - {lacking}):
                    if (got := outcome(site, sql)) != "denied":
                        wrong.append(f"{sql} without {lacking}: {got}")
            with holding(site, table, needs):
                site.execute("SET LOCAL search_path = public, shadow, pg_catalog")
                if (got := outcome(site, sql)) != "allowed":
                    wrong.append(f"{sql}: {got}")
    assert not wrong, "\n".join(wrong)


def test_nothing_is_left_out(site):
    callable_by_all = site.column(f"""
        SELECT proname FROM pg_proc p JOIN pg_type t ON t.oid = prorettype
        WHERE pronamespace = 'carbonlake'::regnamespace
          AND has_function_privilege('{ROLE}', p.oid, 'EXECUTE')
          AND 'internal'::regtype <> ALL (proargtypes) AND typname !~ 'trigger$|handler$'""")
    assert set(callable_by_all) == {call.split("(")[0] for call, _ in CALLS} | OPEN_FUNCTIONS
    assert not site.column("""
        SELECT proname FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace = 'carbonlake'::regnamespace AND (prosecdef
          OR (lanname NOT IN ('c', 'internal') AND prosqlbody IS NULL AND proconfig IS NULL))""")

    relations = f"""
        SELECT relname FROM pg_class
        WHERE relnamespace = 'carbonlake'::regnamespace AND relkind IN ('r', 'v')
          AND has_table_privilege('{ROLE}', oid, 'SELECT, INSERT, UPDATE, DELETE')
          AND NOT (relrowsecurity AND oid NOT IN (SELECT polrelid FROM pg_policy))"""
    with acting(site, f"GRANT pg_read_all_data, pg_write_all_data TO {ROLE}"):
        assert set(site.column(relations)) == OPEN_RELATIONS
    assert (
        set(
            site.column("""SELECT substr(name, 12) FROM pg_settings
                       WHERE name LIKE 'carbonlake.%' AND context = 'user'""")
        )
        == OPEN_SETTINGS
    )


def test_the_owner_of_a_foreign_table_must_be_able_to_write_its_path(site):
    with holding(site, "outside", {OWNER, READ_FILES}):
        assert outcome(site, "SELECT carbonlake.overwrite('outside', 'SELECT 1, 1')") == "denied"


VIEWS = [
    "SELECT num_rows, num_files, size_bytes FROM carbonlake.tables WHERE table_name = @",
    "SELECT num_files, size_bytes FROM carbonlake.preaggregates WHERE table_name = @",
]


def test_views_tell_no_more_than_the_table(site):
    queries = [view.replace("@", "'native'::regclass") for view in VIEWS]
    history = "SELECT parameters, metrics FROM carbonlake.history('native') WHERE version = 1"
    with holding(site, "native", READ_ALL):
        assert all(None not in site.rows(sql)[0] for sql in [*queries, history])
    for rights in ({"SELECT"}, {"SELECT (id)", ALL_ROWS}):
        with holding(site, "native", rights):
            assert all(set(site.rows(sql)[0]) == {None} for sql in [*queries, history])
    with holding(site, "native", {"SELECT (id)", ALL_ROWS}):
        assert outcome(site, "SELECT carbonlake.partitions('native')") == "denied"
    with holding(site, "native", {ALL_ROWS}):
        site.execute("SET LOCAL search_path = shadow, pg_catalog")
        for view in OPEN_RELATIONS - {"preaggregate_definitions"}:
            assert site.rows(f"TABLE carbonlake.{view}") == [], view


# Tenant 1 is the role's. Others' rows hold the extremes, and a zero to divide by.
SECURED = """
CREATE TABLE rows_heap AS
  SELECT i AS id, 1 + i % 3 AS tenant, CASE WHEN i % 3 = 0 THEN 1 + i % 50 ELSE i % 99 END AS n,
         CASE WHEN i % 3 = 0 THEN (i % 9)::text ELSE 'hidden' END AS word, i AS secret
  FROM generate_series(1, 9001) i;
CREATE TABLE single USING carbonlake WITH (index_columns = 'n, word', column_groups = '*',
  sort_columns = 'id', blocklet_rows = 1000) AS TABLE rows_heap;
CREATE TABLE parent (LIKE rows_heap) PARTITION BY RANGE (id);
CREATE TABLE cold PARTITION OF parent FOR VALUES FROM (0) TO (4000) USING carbonlake;
CREATE TABLE cool PARTITION OF parent FOR VALUES FROM (4000) TO (8800) USING carbonlake;
CREATE TABLE warm PARTITION OF parent DEFAULT;
INSERT INTO parent TABLE rows_heap;
CREATE TABLE numbers USING carbonlake AS SELECT i AS n FROM generate_series(0, 70) i;
GRANT SELECT ON numbers TO PUBLIC;
SELECT carbonlake.preaggregate('single', 'by_word', '{word}', '{sum(n),sum(secret)}');
SELECT carbonlake.preaggregate('single', 'by_tenant', '{word,tenant}', '{sum(n)}');
CREATE FUNCTION peek(word text) RETURNS bool LANGUAGE plpgsql STABLE COST 0.0001
  AS $$BEGIN ASSERT word <> 'hidden'; RETURN true; END$$;
ANALYZE rows_heap, single, parent, numbers
"""
SOURCES = ["single", "parent", "carbonlake.as_of(NULL::single, at => now())"]


@pytest.fixture(scope="module")
def secured(site):
    site.execute(SECURED)
    return site


def on_each(statement):
    return [statement.replace("@", table) for table in ("rows_heap", "single", "parent")]


# The core computes the first two policies.
@pytest.mark.parametrize(
    "policy",
    ["tenant = 1", "tenant = current_setting('my.tenant')::int", "md5(tenant::text) = md5('1')"],
)
def test_row_security_under_every_pushdown(secured, policy):
    with acting(
        secured,
        "SET LOCAL my.tenant = 1",
        *on_each(f"GRANT ALL ON @ TO {ROLE}; ALTER TABLE @ ENABLE ROW LEVEL SECURITY"),
        *on_each(f"CREATE POLICY own ON @ USING ({policy})"),
    ):
        for sql in [
            "SELECT count(*), min(id), max(id), max(n) FROM @",
            "SELECT count(*) FROM @ WHERE n = 77",
            "SELECT word, sum(n) FROM @ GROUP BY word",
            "SELECT DISTINCT word FROM @",
            "SELECT id FROM @ ORDER BY id DESC LIMIT 2",
            "SELECT * FROM @ WHERE id IN (2, 3)",
            "SELECT count(*), sum(100 / n) FROM @ WHERE 100 / n > 3",
            "SELECT count(*) FROM @ WHERE word::int > 3",
            "SELECT count(*) FROM @ WHERE peek(word) AND word LIKE '%'",
            "SELECT count(*), max(n) FROM @ JOIN numbers USING (n)",
            "SELECT count(*) FROM @ JOIN numbers u ON u.n = 100 / t.n",
            "SELECT count(*) FROM @ JOIN numbers u ON u.n = t.n AND peek(word || left('', u.n))",
            "SELECT n, count(id) FROM numbers LEFT JOIN @ USING (n) GROUP BY n",
            "SELECT n FROM numbers WHERE NOT EXISTS (SELECT FROM @ WHERE t.n = numbers.n)",
            "SELECT (SELECT sum(100 / n) FROM @ WHERE t.n = u.n) FROM numbers u",
        ]:
            expected = answer(secured, sql.replace("@", "rows_heap t"))
            for source in SOURCES:
                assert answer(secured, sql.replace("@", f"{source} t")) == expected, (source, sql)
        sample = "SELECT DISTINCT tenant FROM single TABLESAMPLE BERNOULLI (50)"
        assert secured.column(sample) == [1]

        for table, count in (("single", 1), ("parent", 2)):
            nodes = secured.lake_nodes(f"SELECT count(*) FROM {table} WHERE n = 77")
            wanted = "CarbonlakeScan" if "md5" in policy else "CarbonlakeAggregate"
            assert [node["Custom Plan Provider"] for node in nodes] == [wanted] * count
            assert not any("Index Rows" in node or "Files Read" in node for node in nodes)

        assert secured.execute("UPDATE single SET n = 1 WHERE id < 10").rowcount == 3
        assert secured.execute("DELETE FROM parent").rowcount == 3000
        replace = "SELECT carbonlake.overwrite('single', 'SELECT 0, {}')"
        secured.execute(replace.format(1))
        with secured.transaction(force_rollback=True):
            assert outcome(secured, replace.format(2)) == "denied"
        secured.execute("RESET ROLE")
        counts = [secured.value(f"SELECT count(*) FROM {table}") for table in ("single", "parent")]
        assert counts == [6002, 6001]


@pytest.mark.parametrize("pushdown", ["on", "off"])
def test_column_privileges_under_every_pushdown(secured, pushdown):
    grants = on_each(f"GRANT SELECT (id, n, word) ON @ TO {ROLE}")
    with settings(secured, enable_pushdown=pushdown), acting(secured, *grants):
        for sql in [
            "SELECT max(?) FROM @",
            "SELECT word, sum(?) FROM @ GROUP BY word",
            "SELECT count(*) FROM @ WHERE ? = 5",
            "SELECT count(*) FROM @ GROUP BY word HAVING sum(t.?) > 0",
            "SELECT id FROM @ ORDER BY ? LIMIT 1",
            "SELECT count(*) FROM @ JOIN numbers u ON u.n = t.?",
        ]:
            for source in SOURCES:
                for column, expected in (("secret", "denied"), ("n", "allowed")):
                    query = sql.replace("@", f"{source} t").replace("?", column)
                    with secured.transaction(force_rollback=True):
                        assert outcome(secured, query) == expected, query
        assert outcome(secured, "SELECT count(*) FROM cold") == "denied"


def test_grouping_partitions_under_any_search_path(secured):
    names = ["avg(n)", "sum(n)", "max(word)", "stddev(n)", "stddev((id % 1)::double precision)"]
    calls = ", ".join(f"pg_catalog.{name}".replace("%", "OPERATOR(pg_catalog.%)") for name in names)
    sql = f"SELECT {calls} FROM public.@"
    expected = answer(secured, sql.replace("@", "rows_heap"))
    for setup in ("SELECT", "REVOKE USAGE ON SCHEMA carbonlake FROM PUBLIC"):
        with acting(secured, f"GRANT SELECT ON parent TO {ROLE}", setup):
            secured.execute("SET LOCAL search_path = shadow, pg_catalog")
            assert answer(secured, sql.replace("@", "parent")) == expected
            assert secured.value("SHOW search_path") == "shadow, pg_catalog"

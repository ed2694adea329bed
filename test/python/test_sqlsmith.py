"""SQLsmith's random statements on lake tables cause no crash and no internal error."""

import collections
import functools
import json
import re
import subprocess

import psycopg
import pytest

from random_tables import Tables
from tools import LONG, ROOT

pytestmark = pytest.mark.stress

SEEDS, STATEMENTS = (8, 2500) if LONG else (1, 150)
LOG = {"logging_collector": "on", "log_destination": "jsonlog", "log_filename": "all"}
LOG |= {"log_rotation_size": 0, "log_rotation_age": 0, "log_error_verbosity": "verbose"}
LAKE_TABLE = re.compile(r"\blake\.([abc])\d?\b")
# It cannot give these the right types, and would spend most of its statements on them.
FORGET_RANGES = """
CREATE TEMP TABLE ranges AS SELECT oid FROM pg_type WHERE typname LIKE '%range';
DELETE FROM pg_operator WHERE oprleft IN (TABLE ranges) OR oprright IN (TABLE ranges);
DELETE FROM pg_proc USING ranges WHERE ranges.oid = ANY (proargtypes::oid[] || prorettype);
DROP TABLE ranges"""


@functools.cache
def shim_functions():
    return {
        (path.name, name)
        for path in (ROOT / "src" / "pg").rglob("*.c")
        for name in re.findall(r"^(\w+)\(", path.read_text(), re.MULTILINE)
    }


def fails_on_heaps_too(owner, entry):
    """PostgreSQL has internal errors of its own. Others in its code may come from our plans."""
    try:
        with owner.transaction(force_rollback=True):
            owner.execute("SET LOCAL statement_timeout = '20s'")
            owner.execute(LAKE_TABLE.sub(r"heap.\1", entry["statement"]))
    except psycopg.Error as error:
        return error.sqlstate == "XX000"
    return False


@pytest.mark.parametrize("seed", range(1, SEEDS + 1))
def test_sqlsmith(new_cluster, new_database, folder, seed):
    cluster = new_cluster(LOG | {"jit": "off", "carbonlake.max_threads": 1 + seed % 3})
    db = new_database(cluster)
    db.execute("CREATE ROLE smith LOGIN")
    db.execute(FORGET_RANGES)
    tables = Tables(f"smith {seed}", folder)
    for statement in tables.script + ["COMMIT"] * tables.pending:
        db.execute(statement)
    # It sees only what its role may use, and that role can reach nothing outside the cluster.
    db.execute("GRANT USAGE ON SCHEMA lake, heap TO smith")
    names = db.column("SELECT relname FROM pg_class WHERE relnamespace = 'lake'::regnamespace")
    for name in names:
        db.execute(f"ALTER TABLE lake.{name} OWNER TO smith")

    target = f"{cluster.conninfo(db.database)} user=smith"
    options = [f"--seed={seed}", f"--max-queries={STATEMENTS}", "--exclude-catalog"]
    subprocess.run(
        ["sqlsmith", f"--target={target}", *options], env=cluster.environment(), check=True
    )

    # The log is whole only once its writer has ended.
    cluster.restart()
    lines = (cluster.data_dir / "log" / "all.json").read_text(errors="replace").splitlines()
    entries = [json.loads(line, strict=False) for line in lines]
    crashes = [e for e in entries if "terminated by signal" in e["message"]]
    assert not crashes, "\n".join(f"{e['message']}\n{e.get('detail')}" for e in crashes)

    db = db.another()
    db.execute("GRANT ALL ON ALL TABLES IN SCHEMA heap TO smith")
    owner = db.another(user="smith")
    ours = [
        f"{entry['message']}\n{entry['statement']}"
        for entry in entries
        if entry.get("state_code") == "XX000"
        and (
            (entry["file_name"], entry["func_name"]) in shim_functions()
            or not fails_on_heaps_too(owner, entry)
        )
    ]
    assert not ours, "\n\n".join(ours)
    errors = collections.Counter(
        e["message"][:60] for e in entries if e["error_severity"] == "ERROR"
    )
    print(errors.total(), "errors, such as", errors.most_common(9))
    assert 0 < errors.total() < STATEMENTS * 0.7

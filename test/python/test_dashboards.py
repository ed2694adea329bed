"""Superset's statements run in the core and answer as a heap does. test/superset has the original."""

import pytest

from dashboards import (
    STATEMENTS,
    TIME_SERIES,
    assert_fast_and_right,
    create_sales,
    work_left_to_postgres,
)
from twins import settings


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute("SET TimeZone = 'America/New_York'")
    create_sales(module_db, step=11)
    return module_db


def test_statements_are_fast_and_right(db):
    for sql in STATEMENTS:
        assert_fast_and_right(db, sql)


def test_time_ranges_skip_data(db):
    for sql in TIME_SERIES:
        assert db.lake_node(sql.replace("2024-02", "2025-10"))["Blocklets Skipped"] >= 8, sql


def test_the_slow_path_would_be_noticed(db):
    with settings(db, enable_pushdown="off"):
        assert [sql for sql in STATEMENTS if not work_left_to_postgres(db, sql)] == []

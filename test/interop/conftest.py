"""Fixtures for tests against Trino, which starts once. All tables are in one bucket of MinIO."""

import os
import sys
from pathlib import Path

import pytest

from bench.programs import program_folder
from harness.minio import Bucket
from harness.proxy import run_proxy
from harness.trino import run_trino
from tools import ROOT

sys.path.append(str(ROOT / "test/python"))
from python.conftest import cluster, home, minio, module_db  # noqa: E402, F401


@pytest.fixture(scope="session")
def lake(minio):  # noqa: F811
    return Bucket.create(minio)


@pytest.fixture(scope="session")
def watcher(minio):  # noqa: F811
    """The Proxy that Trino's requests go through."""
    with run_proxy(minio) as running:
        yield running


@pytest.fixture(scope="session")
def trino(lake, watcher, tmp_path_factory):
    """A Trino that has the schema delta.lake. $CARBONLAKE_TRINO may name its installation."""
    prefix = Path(os.environ.get("CARBONLAKE_TRINO") or program_folder("trino"))
    bucket = Bucket(watcher.endpoint, lake.name)
    with run_trino(prefix, tmp_path_factory.mktemp("trino"), bucket) as client:
        client.rows(f"CREATE SCHEMA delta.lake WITH (location = '{lake.url}/trino')")
        yield client


@pytest.fixture(scope="module")
def db(module_db, minio):  # noqa: F811
    """Has the server `store`."""
    module_db.execute(minio.create_server("store"))
    return module_db

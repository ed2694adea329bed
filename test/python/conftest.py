"""Fixtures for tests against a real server.

    def test_pruning(db, folder):
        db.execute(f"CREATE TABLE t (a int) USING carbonlake WITH (location = '{folder}/t')")
        db.execute("INSERT INTO t VALUES (1)")
        assert db.another().rows("SELECT a FROM t") == [(1,)]
        assert db.lake_node("SELECT a FROM t WHERE a = 2")["Files Skipped"] == 1
        assert read_delta(db.location("t")).to_pylist() == [{"a": 1}]  # from harness.peers

    def test_crash(new_cluster, new_database):
        cluster = new_cluster({"max_wal_senders": 0})
        db = new_database(cluster)
        cluster.kill()
        cluster.start()
        assert db.another().value("SELECT 1") == 1

See harness/session.py and harness/cluster.py for all that `db` and a cluster can do.
"""

import contextlib
import itertools
import os
import shutil
import uuid
from pathlib import Path

import pytest

import on_s3
from harness.account import make_shared_folder, server_account
from harness.cluster import Cluster
from harness.minio import Bucket, minio_program, run_minio
from harness.proxy import run_proxy
from harness.session import Session
from tools import CONFORMANCE

# Without syncing, data still survives kill -9, since the kernel holds it.
TEST_SETTINGS = {"fsync": "off", "shared_buffers": "32MB", "timezone": "UTC"}

database_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption(
        "--all-on-s3", action="store_true", help="run all of on_s3.py's tests on MinIO"
    )


def pytest_generate_tests(metafunc):
    everything = metafunc.config.getoption("--all-on-s3")
    if on_s3.is_listed(metafunc.module.__name__, metafunc.function.__name__, everything):
        metafunc.parametrize("home", [None, "s3"], indirect=True, ids=["local", "s3"])


@pytest.fixture(scope="module")
def home(request):
    """The Bucket that `db`, `module_db` and `folder` are in, or None for the local disk."""
    if getattr(request, "param", None) is None:
        yield None
    else:
        with on_s3.everything_in_a_bucket(request.getfixturevalue("minio")) as bucket:
            yield bucket


@pytest.fixture(scope="session")
def cluster():
    """The cluster that tests share. Do not stop or reconfigure it: use `new_cluster`."""
    # An ANALYZE in the background would change plans, and add to the requests that tests count.
    with Cluster(TEST_SETTINGS | {"autovacuum": "off"}) as shared:
        yield shared


@pytest.fixture
def new_cluster():
    """new_cluster(settings=None) starts a private cluster, removed after the test.

    With `standby_of=primary` it is a streaming standby, and with `copy_of=primary` a restored
    base backup.
    """
    with contextlib.ExitStack() as stack:

        def start(settings=None, *, standby_of=None, copy_of=None):
            if source := standby_of or copy_of:
                return stack.enter_context(source.base_backup(settings, standby=bool(standby_of)))
            return stack.enter_context(Cluster(TEST_SETTINGS | (settings or {})))

        yield start


@contextlib.contextmanager
def fresh_database(cluster, encoding="UTF8", options="", extension=True):
    name = f"test_{next(database_numbers)}"
    with Session.open(cluster) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' {options}")
        if extension:
            with Session.open(cluster, name) as creator:
                creator.execute("CREATE EXTENSION carbonlake")
    # A new backend has not loaded the library yet, as with a user's first query.
    with contextlib.closing(Session.open(cluster, name)) as session:
        yield session


@contextlib.contextmanager
def shared_database(cluster, home=None, **options):
    """A fresh database that is dropped afterwards. Fails if a backend crashed meanwhile."""
    log_start = len(cluster.log())
    with fresh_database(cluster, **options) as session:
        if home:
            on_s3.move_database(session, home)
        yield session
    log = cluster.log()[log_start:]
    if "was terminated by signal" in log:
        cluster.restart()
        pytest.fail(f"a backend crashed:\n{log[-4000:]}", pytrace=False)
    with Session.open(cluster) as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {session.database} WITH (FORCE)")


@pytest.fixture
def new_database(request):
    """new_database(cluster=None, encoding="UTF8", options="", extension=True) returns a Session.

    The database is new, in the shared cluster unless another is given. `options` go to CREATE
    DATABASE, such as "LOCALE_PROVIDER icu ICU_LOCALE 'en'".
    """
    with contextlib.ExitStack() as stack:

        def create(cluster=None, **options):
            if cluster:
                return stack.enter_context(fresh_database(cluster, **options))
            shared = request.getfixturevalue("cluster")
            return stack.enter_context(shared_database(shared, **options))

        yield create


@pytest.fixture
def db(cluster, home):
    """A superuser's Session on a new UTF-8 database that has the extension."""
    with shared_database(cluster, home) as session:
        yield session


@pytest.fixture(scope="module")
def module_db(cluster, home):
    """Like `db`, but shared by a file's tests, for data that is slow to load."""
    with shared_database(cluster, home) as session:
        yield session


@contextlib.contextmanager
def shared_folder():
    path = make_shared_folder()
    # When we are root, the server must also be able to write in the subfolders that we create.
    previous_umask = os.umask(0 if server_account() else 0o022)
    try:
        yield path
    finally:
        os.umask(previous_umask)
        for parent, names, _ in os.walk(path):
            for name in names:
                if not Path(parent, name).is_symlink():
                    Path(parent, name).chmod(0o700)
        shutil.rmtree(path)


@pytest.fixture
def folder(home):
    """An empty folder in which both the test and the server can read and write everything.

    Copies that keep their modes, as shutil.copytree's do, may need harness.account.give_to_server.
    """
    if home:
        yield on_s3.S3Path(home, f"{home.url}/{uuid.uuid4()}")
        return
    with shared_folder() as path:
        yield path


@pytest.fixture(scope="module")
def module_folder():
    """Like `folder`, but shared by a file's tests."""
    with shared_folder() as path:
        yield path


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The Endpoint of the MinIO that tests share. `minio.create_server("lake")` gives SQL for it."""
    with run_minio(minio_program(), tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(minio):
    """A new Bucket in `minio`."""
    return Bucket.create(minio)


@pytest.fixture
def proxy(minio):
    """A Proxy in front of `minio`. A foreign server for `proxy.endpoint` goes through it."""
    with run_proxy(minio) as running:
        yield running


@pytest.fixture(scope="session")
def conformance():
    """The folder of the conformance corpus, which the server may be unable to read in place."""
    if not CONFORMANCE.is_dir():
        pytest.skip("../shared/conformance is absent")
    return CONFORMANCE

"""Runs tests that were written for local tables on MinIO too.

For a test that is listed here, `db` and `module_db` put new tables in a bucket, and `folder` is in
that bucket. A test that hands a path to pyarrow or to the operating system cannot be listed.
"""

import contextlib
import fnmatch

import pytest

from harness.minio import Bucket
from harness.session import Session

# By file. Those with a star always run, and the rest with --all-on-s3.
TESTS = {
    "test_as_of": """
        a_version_answers_as_its_rows_did the_first_query_of_a_session_prunes_and_aggregates*
        the_version_may_vary* calls_that_are_no_plain_table old_rows_repair_new_ones* bad_calls
        privileges_and_row_security_hold*""",
    "test_changing_rows": """
        same_as_heap documented_examples* second_match only_touched_files_change
        commits_and_statistics_count_rows large_changes_under_little_memory
        parallel_plan_sees_pending_deletions cancelled_update_leaves_earlier_changes
        new_backend_starts_from_a_checkpoint*""",
    "test_foreign_writes": """
        statements* a_row_that_is_matched_twice triggers_and_declared_constraints
        conflicts_across_tables* a_schema_that_changes_under_a_transaction
        routing_through_a_parent random_transactions delta_rs_writes_at_the_same_time""",
    "test_history": """
        history_counts_what_each_commit_did changes_undo_one_bad_update*
        restore_is_part_of_its_transaction restore_obeys_the_domains_of_today
        restore_obeys_the_constraints_of_today changes_see_through_another_engines_rewrites
        columns_that_changed_since history_tolerates_odd_commits privileges_and_row_security_decide
        restore_never_discards_a_commit_that_it_has_not_seen""",
    "test_native_model": "random_transactions",
}


def is_listed(module, function, everything):
    names = TESTS.get(module, "").split()
    name = function.removeprefix("test_")
    return f"{name}*" in names or (everything and name in names)


class S3Path(str):
    """A URL with those methods of a Path that the listed tests use."""

    def __new__(cls, bucket, url):
        path = super().__new__(cls, url)
        path.bucket, path.key = bucket, url.removeprefix(bucket.url).lstrip("/")
        path.name = url.rpartition("/")[2]
        return path

    def __truediv__(self, name):
        return S3Path(self.bucket, f"{self}/{name}")

    @property
    def parent(self):
        return S3Path(self.bucket, self.rpartition("/")[0])

    def glob(self, pattern):
        names = [key.removeprefix(f"{self.key}/") for key in self.bucket.keys(self.key)]
        return (self / name for name in fnmatch.filter(names, pattern) if "/" not in name)

    def read_text(self):
        return self.bucket.get(self.key).decode()

    def write_bytes(self, data):
        self.bucket.put(self.key, data)

    def write_text(self, text):
        self.write_bytes(text.encode())

    def unlink(self):
        self.bucket.endpoint.request("DELETE", f"/{self.bucket.name}/{self.key}")


@contextlib.contextmanager
def everything_in_a_bucket(minio):
    """Meanwhile, delta-rs reaches only `minio`, and Session.location() gives an S3Path."""
    bucket = Bucket.create(minio)
    query = "SELECT location FROM carbonlake.tables WHERE table_name = %s::regclass"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio.storage_options().items():
            patch.setenv(name.upper(), value)
        patch.setattr(Session, "location", lambda db, name: S3Path(bucket, db.value(query, [name])))
        yield bucket


def move_database(db, bucket):
    """Makes the server "carbonlake" serve the bucket, and the bucket the default location."""
    setting = f"carbonlake.default_location = '{bucket.url}/default'"
    with Session.open(db.cluster, db.database) as admin:
        admin.execute(bucket.endpoint.create_server("carbonlake", existing=True))
        admin.execute(f"ALTER DATABASE {db.database} SET {setting}")
    db.execute(f"SET {setting}")

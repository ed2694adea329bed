"""Whose credentials reach a store, TLS, encryption, and that secrets stay secret."""

import base64
import contextlib
import subprocess

import pytest
from psycopg import errors

from harness.minio import ACCESS_KEY, HOST, REGION, SECRET_KEY, Bucket, minio_program, run_minio
from harness.minio import ROOT_CREDENTIALS as ROOT
from harness.proxy import Reply
from s3_tables import NOISE, NUMBERS, TOTAL, append, attach, create_foreign, create_native, fails

KEYS = f"OPTIONS (access_key_id '{ACCESS_KEY}', secret_access_key '{SECRET_KEY}')"


@contextlib.contextmanager
def new_role(db):
    """A session of a role that may create tables, and nothing else."""
    name = f"{db.database}_user"
    db.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON SCHEMA public TO {name}")
    with db.another(user=name) as session:
        yield name, session


def test_each_mistake_is_named(db, minio, bucket):
    url = f"{bucket.url}/t"
    append(minio, url, id=[1])
    token = minio.temporary_credentials()
    denied, invalid = errors.InsufficientPrivilege, errors.InvalidParameterValue
    cases = [
        ({"credentials": ROOT | {"access_key_id": "nobody"}}, denied, "not know the access key"),
        (
            {"credentials": ROOT | {"secret_access_key": "wrong"}},
            denied,
            "secret access key is wrong",
        ),
        ({"credentials": token | {"session_token": "wrong"}}, denied, "token is not valid"),
        ({"credentials": {}}, denied, "(?s)access is denied.*CREATE USER MAPPING"),
        ({"region": "us-west-2"}, invalid, f'(?s)not in region "us-west-2".*to "{REGION}"'),
    ]
    log_start = len(db.cluster.log())
    for number, (options, kind, message) in enumerate(cases):
        db.execute(minio.create_server(f"s{number}", **options))
        with fails(kind, message):
            attach(db, "t", url, f"s{number}")
        with fails(kind, message):
            create_native(db, "t", f"{bucket.url}/new", server=f"s{number}")

    db.execute(minio.create_server("lake", credentials=token))
    with fails(invalid, "the bucket does not exist"):
        attach(db, "t", "s3://absent/t")
    create_native(db, "t", f"{bucket.url}/new")
    attach(db, "f", url)
    plans = db.column("EXPLAIN (ANALYZE, VERBOSE) SELECT * FROM t, f")

    misplaced = f"(secret_access_key '{SECRET_KEY}')"
    for statement in (
        f"CREATE USER MAPPING FOR postgres SERVER lake OPTIONS {misplaced}",
        f"CREATE USER MAPPING FOR postgres SERVER lake OPTIONS (secret '{SECRET_KEY}')",
        f"ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET secret_access_key '{SECRET_KEY} ')",
        f"ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET session_token '{SECRET_KEY}\n')",
        f"ALTER SERVER lake OPTIONS {misplaced}",
        f"ALTER FOREIGN TABLE f OPTIONS {misplaced}",
        f"ALTER SERVER lake OPTIONS (SET endpoint 'http://a:{SECRET_KEY}@{HOST}')",
    ):
        with fails(errors.Error, "option|mapping"):
            db.execute(statement)
    logs = [bucket.get(key).decode() for key in bucket.keys("new/_delta_log")]
    seen = "".join([db.cluster.log()[log_start:], *plans, *logs])
    assert not [secret for secret in [SECRET_KEY, *token.values()] if secret in seen]


def test_a_wrong_clock_and_an_expired_token(db, proxy, bucket):
    db.execute(proxy.endpoint.create_server("lake"))
    for status, code, message in [
        (403, "RequestTimeTooSkewed", "clock differs"),
        (400, "ExpiredToken", "token has expired"),
    ]:
        # AWS quotes the request in such errors.
        body = f"<Error><Code>{code}</Code><Message>{ACCESS_KEY}</Message></Error>"
        proxy.decide = lambda _, reply=Reply(status, body.encode()): reply  # noqa: B008
        with fails(errors.Error, message):
            attach(db, "t", f"{bucket.url}/t")


def test_whose_mapping_is_used(db, minio, bucket):
    db.execute(minio.create_server("lake", credentials=None))
    db.execute(f"CREATE USER MAPPING FOR postgres SERVER lake {KEYS}")
    create_native(db, "native", f"{bucket.url}/native")
    create_foreign(db, "f", "id int", f"{bucket.url}/f")
    with new_role(db) as (role, user):
        db.execute(f"GRANT SELECT, INSERT ON native, f TO {role}")
        user.execute("INSERT INTO f VALUES (1); INSERT INTO native VALUES (0)")
        assert user.rows("SELECT sum(id) FROM native UNION ALL TABLE f") == [(TOTAL,), (1,)]
        for name_it in (
            lambda: attach(user, "mine", f"{bucket.url}/f"),
            lambda: create_native(user, "mine", f"{bucket.url}/mine"),
            lambda: user.execute(f"SELECT carbonlake.convert('{bucket.url}/x', 'lake', 'a int')"),
            lambda: user.execute(f"SELECT carbonlake.adopt('mine', '{bucket.url}/f', 'lake')"),
        ):
            with fails(errors.InsufficientPrivilege, "foreign server lake"):
                name_it()

        # Nothing that this backend has cached with the owner's credentials serves a role's own.
        db.execute(f"GRANT USAGE ON FOREIGN SERVER lake TO {role}")
        with fails(errors.InsufficientPrivilege, "access is denied"):
            attach(user, "mine", f"{bucket.url}/f")
        user.execute(f"CREATE USER MAPPING FOR {role} SERVER lake {KEYS.replace('not', 'bad')}")
        with fails(errors.InsufficientPrivilege, "secret access key is wrong"):
            user.execute("TABLE f")
        assert user.value("SELECT sum(id) FROM native") == TOTAL
        user.execute(
            f"ALTER USER MAPPING FOR {role} SERVER lake OPTIONS (SET secret_access_key '{SECRET_KEY}')"
        )
        create_foreign(user, "mine", "id int", f"{bucket.url}/mine")
        user.execute("INSERT INTO mine TABLE f")

        # One transaction is one writer, whichever roles take part.
        db.execute(f"GRANT DELETE ON f TO {role}")
        with db.transaction():
            db.execute(f"INSERT INTO f VALUES (2), (3); SET LOCAL ROLE {role}")
            assert db.column("DELETE FROM f WHERE id < 3 RETURNING id") == [1, 2]
        assert user.column("TABLE f") == [3]

        db.execute(f"REVOKE USAGE ON FOREIGN SERVER lake FROM {role}")
        for alter in ("ALTER FOREIGN TABLE", "ALTER TABLE"):
            with fails(errors.InsufficientPrivilege, "foreign server lake"):
                user.execute(f"{alter} mine OPTIONS (SET location '{bucket.url}/native')")


def test_the_defaults_need_no_usage(db, minio, bucket):
    db.execute(minio.create_server("lake"))
    for setting in (f"default_location = '{bucket.url}'", "default_server = 'lake'"):
        db.execute(f"ALTER DATABASE {db.database} SET carbonlake.{setting}")
    with new_role(db) as (role, user):
        user.execute(f"CREATE TABLE t USING carbonlake AS {NUMBERS}")
        assert user.value("SELECT sum(id) FROM t") == TOTAL
        with fails(errors.InsufficientPrivilege, "foreign server lake"):
            user.execute(f"SELECT carbonlake.attach('f', '{bucket.url}/other')")
        with fails(errors.InvalidParameterValue, "needs a server"):
            create_foreign(user, "f", "id int", f"{bucket.url}/other", server="carbonlake")

        db.execute(f"GRANT USAGE ON FOREIGN DATA WRAPPER carbonlake TO {role}")
        for option in ({"use_aws_environment": "true"}, {"ca_file": "/etc/ssl/cert.pem"}):
            with fails(errors.InsufficientPrivilege, next(iter(option))):
                user.execute(minio.create_server("mine", **option))


def test_the_environments_files_are_reread(
    new_cluster, new_database, minio, bucket, folder, monkeypatch
):
    file = folder / "credentials"
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(folder / "absent"))
    monkeypatch.setenv("AWS_PROFILE", "lake")

    def rotate(credentials):
        lines = [f"aws_{name} = {value}" for name, value in credentials.items()]
        file.write_text("\n".join(["[default]", "aws_access_key_id = other", "[lake]", *lines]))

    db = new_database(new_cluster())
    db.execute(minio.create_server("lake", credentials=None, use_aws_environment="true"))
    db.execute(minio.create_server("without", credentials=None))
    with fails(errors.InsufficientPrivilege, 'no key for profile "lake"'):
        create_native(db, "t", f"{bucket.url}/t")
    rotate(minio.temporary_credentials())
    create_native(db, "t", f"{bucket.url}/t")
    with fails(errors.InsufficientPrivilege, "had no credentials"):
        attach(db, "f", f"{bucket.url}/t", "without")
    rotate(ROOT | {"secret_access_key": "revoked"})
    with fails(errors.InsufficientPrivilege, "secret access key is wrong"):
        db.execute("INSERT INTO t VALUES (1)")
    rotate(minio.temporary_credentials())
    db.execute("INSERT INTO t VALUES (1)")
    assert db.value("SELECT sum(id) FROM t") == TOTAL + 1


@pytest.fixture
def secure_minio(folder):
    """A MinIO with TLS, on a certificate that it signed itself, and with the KMS key "lake"."""
    (folder / "certs").mkdir()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    names = f"-subj /CN=minio -addext subjectAltName=IP:{HOST} -keyout private.key -out public.crt"
    command = f"{request} {names}".split()
    subprocess.run(command, cwd=folder / "certs", check=True, capture_output=True)
    settings = {"MINIO_KMS_SECRET_KEY": f"lake:{base64.b64encode(bytes(32)).decode()}"}
    with run_minio(minio_program(), folder, settings) as endpoint:
        yield endpoint


def test_tls_and_encryption(db, secure_minio):
    bucket, trust = Bucket.create(secure_minio), {"ca_file": secure_minio.certificate}
    db.execute(secure_minio.create_server("untrusted"))
    misnamed = f"https://localhost:{secure_minio.port}"
    db.execute(secure_minio.create_server("misnamed", endpoint=misnamed, **trust))
    for server in ("untrusted", "misnamed"):
        with fails(errors.IoError, "certificate"):
            attach(db, "t", f"{bucket.url}/t", server)

    # The second table's file is sent in parts.
    for name, rows, method, key in [
        ("s3", 10, "AES256", {}),
        ("kms", 350000, "aws:kms", {"kms_key_id": "lake"}),
    ]:
        db.execute(secure_minio.create_server(name, server_side_encryption=method, **key, **trust))
        create_native(db, name, f"{bucket.url}/{name}", NOISE.format(rows), server=name)
        assert db.another().value(f"SELECT count(DISTINCT noise) FROM {name}") == rows
        heads = [secure_minio.request("HEAD", f"/{bucket.name}/{key}") for key in bucket.keys(name)]
        assert {head.headers["x-amz-server-side-encryption"] for head in heads} == {method}
    assert any(head.headers["etag"].endswith('-2"') for head in heads)

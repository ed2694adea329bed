"""A throwaway Trino server of one node, on the loopback interface."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.minio import ACCESS_KEY, REGION, SECRET_KEY, Bucket
from harness.servers import HOST, free_port, running

START_SECONDS = 600
# Without the capability, timestamps come cut to milliseconds.
HEADERS = {"X-Trino-User": "carbonlake", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}


class TrinoError(Exception):
    """A statement failed."""


class Trino:
    """A client. The catalog `tpch` generates TPC-H, and `hive` holds local Parquet tables.

    Given a bucket, `delta` holds Delta tables in it, in place of `hive`.
    """

    def __init__(self, port: int) -> None:
        self._port = port

    def rows(self, sql: str, setting: str = "") -> list[list[Any]]:
        """Run a statement to its end. `setting` is a session property, as name=value."""
        reply = self._request("POST", "/v1/statement", sql, setting)
        rows = []
        while True:
            if "error" in reply:
                raise TrinoError(f"{reply['error']['message']}\n  {sql}")
            rows += reply.get("data", [])
            if "nextUri" not in reply:
                return rows
            reply = self._request("GET", urlsplit(reply["nextUri"]).path)

    def is_ready(self) -> bool:
        try:
            # Failing queries would slow the start.
            if self._request("GET", "/v1/info")["starting"]:
                return False
            return bool(self.rows("SELECT count(*) FROM tpch.tiny.region"))
        except (OSError, KeyError, ValueError, TrinoError):
            return False

    def _request(self, method: str, path: str, body: str = "", setting: str = "") -> Any:
        headers = HEADERS | ({"X-Trino-Session": setting} if setting else {})
        with contextlib.closing(http.client.HTTPConnection(HOST, self._port)) as connection:
            connection.request(method, path, body.encode(), headers)
            return json.load(connection.getresponse())


def _hive_catalog(root: Path) -> list[str]:
    return [
        "connector.name=hive",
        "hive.metastore=file",
        f"hive.metastore.catalog.dir=file://{root / 'metastore'}",
        "hive.storage-format=PARQUET",
        "hive.compression-codec=SNAPPY",
    ]


def _delta_catalog(bucket: Bucket) -> list[str]:
    return [
        "connector.name=delta_lake",
        "hive.metastore=file",
        f"hive.metastore.catalog.dir={bucket.url}/metastore",
        "delta.register-table-procedure.enabled=true",
        "delta.enable-non-concurrent-writes=true",
        "parquet.use-column-index=false",
        "fs.hadoop.enabled=false",
        "fs.native-s3.enabled=true",
        f"s3.endpoint={bucket.endpoint.url}",
        f"s3.region={REGION}",
        "s3.path-style-access=true",
        f"s3.aws-access-key={ACCESS_KEY}",
        f"s3.aws-secret-key={SECRET_KEY}",
    ]


def _configure(prefix: Path, root: Path, port: int, bucket: Bucket | None) -> None:
    # Loading every plugin would take most of the start-up time.
    (root / "plugin").mkdir()
    for name in ("tpch", "delta-lake" if bucket else "hive"):
        (root / "plugin" / name).symlink_to(prefix / "opt/trino-server/plugin" / name)
    files = {
        "jvm.config": ["-XX:+UseParallelGC", "-Xmx4G", "-Djdk.attach.allowAttachSelf=true"],
        "node.properties": [
            "node.environment=test",
            f"node.data-dir={root / 'data'}",
            f"node.bind-ip={HOST}",
            f"node.internal-address={HOST}",
        ],
        "config.properties": [
            "coordinator=true",
            f"http-server.http.port={port}",
            f"discovery.uri=http://{HOST}:{port}",
            f"plugin.dir={root / 'plugin'}",
        ],
        "catalog/tpch.properties": ["connector.name=tpch", "tpch.column-naming=STANDARD"],
    }
    if bucket:
        files["catalog/delta.properties"] = _delta_catalog(bucket)
        # Its tables are small, so optimizing Trino's code would take longer than running it.
        files["jvm.config"].append("-XX:TieredStopAtLevel=1")
    else:
        files["catalog/hive.properties"] = _hive_catalog(root)
    (root / "etc/catalog").mkdir(parents=True)
    for name, lines in files.items():
        (root / "etc" / name).write_text("\n".join(lines) + "\n")


@contextlib.contextmanager
def run_trino(prefix: Path, root: Path, bucket: Bucket | None = None) -> Iterator[Trino]:
    """Run conda-forge's Trino, installed in `prefix`, with its files in the empty folder `root`."""
    port = free_port()
    _configure(prefix, root, port, bucket)
    launcher = prefix / "opt/trino-server/bin/launcher"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment["AWS_EC2_METADATA_DISABLED"] = "true"
    environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    command = [str(launcher), "run", f"--etc-dir={root / 'etc'}"]
    client = Trino(port)
    with running("Trino", command, environment, root / "trino.log", client.is_ready, START_SECONDS):
        yield client

"""A throwaway MinIO server on the loopback interface."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs

from harness.cluster import wait_until

HOST = "127.0.0.1"
REGION = "eu-test-1"
ACCESS_KEY = "carbonlake-tests"
SECRET_KEY = "not+a/real-secret-0123456789"


@dataclass(frozen=True)
class Endpoint:
    """Where a store is reached, with explicit credentials for every kind of client."""

    port: int
    scheme: str = "http"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{HOST}:{self.port}"

    def create_server(self, name: str, **options: object) -> str:
        """SQL for a foreign server, and a user mapping for everyone."""
        settings = {"endpoint": self.url, "region": REGION} | options
        listed = ", ".join(f"{key} '{value}'" for key, value in settings.items())
        return (
            f"CREATE SERVER {name} FOREIGN DATA WRAPPER carbonlake OPTIONS ({listed});"
            f"CREATE USER MAPPING FOR PUBLIC SERVER {name}"
            f" OPTIONS (access_key_id '{ACCESS_KEY}', secret_access_key '{SECRET_KEY}')"
        )

    def storage_options(self) -> dict[str, str]:
        """For delta-rs and Polars."""
        return {
            "aws_endpoint_url": self.url,
            "aws_region": REGION,
            "aws_access_key_id": ACCESS_KEY,
            "aws_secret_access_key": SECRET_KEY,
            "aws_allow_http": "true",
            "aws_conditional_put": "etag",
        }

    def filesystem(self) -> pyarrow.fs.S3FileSystem:
        return pyarrow.fs.S3FileSystem(
            endpoint_override=self.url,
            region=REGION,
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            allow_bucket_creation=True,
        )


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextlib.contextmanager
def run_minio(
    program: Path, root: Path, settings: Mapping[str, str] | None = None
) -> Iterator[Endpoint]:
    """Keeps its files in `root`. It serves TLS if `root`/certs has public.crt and private.key."""
    port = free_port()
    environment = {
        "PATH": os.defpath,
        "HOME": str(root),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_DOMAIN": "localhost",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        **(settings or {}),
    }
    command = [str(program), "server", f"--address={HOST}:{port}", f"--certs-dir={root / 'certs'}"]
    log_path = root / "minio.log"
    with log_path.open("wb") as log:
        server = subprocess.Popen(
            [*command, str(root / "data")], stdout=log, stderr=log, env=environment
        )

    def started() -> bool:
        if server.poll() is not None:
            raise RuntimeError(f"MinIO did not start:\n{log_path.read_text()}")
        return is_listening(port)

    try:
        wait_until(started, "MinIO to listen")
        yield Endpoint(port, "https" if (root / "certs/public.crt").exists() else "http")
    finally:
        server.kill()
        server.wait()

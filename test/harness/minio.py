"""A throwaway MinIO server on the loopback interface."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs

from harness.cluster import wait_until

# Without this, the AWS SDK in pyarrow may ask the metadata service for a region.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

HOST = "127.0.0.1"
REGION = "eu-test-1"
ACCESS_KEY = "carbonlake-tests"
SECRET_KEY = "not+a/real-secret-0123456789"


@dataclass(frozen=True)
class Endpoint:
    """Where a store is reached, with explicit credentials for every kind of client."""

    port: int
    certificate: str | None = None  # The file that its TLS is checked against, if it has TLS.

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{HOST}:{self.port}"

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

    @functools.cache  # noqa: B019
    def filesystem(self) -> pyarrow.fs.S3FileSystem:
        return pyarrow.fs.S3FileSystem(
            endpoint_override=self.url,
            tls_ca_file_path=self.certificate,
            region=REGION,
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            allow_bucket_creation=True,
        )


@dataclass(frozen=True)
class Bucket:
    endpoint: Endpoint
    name: str

    @classmethod
    def create(cls, endpoint: Endpoint) -> Bucket:
        bucket = cls(endpoint, f"test-{uuid.uuid4().hex[:12]}")
        endpoint.filesystem().create_dir(bucket.name)
        return bucket

    @property
    def url(self) -> str:
        return f"s3://{self.name}"

    def storage_options(self) -> dict[str, str]:
        return self.endpoint.storage_options()

    def keys(self, folder: str = "") -> list[str]:
        """The objects below a folder, relative to the bucket, in order."""
        selector = pyarrow.fs.FileSelector(
            f"{self.name}/{folder}", recursive=True, allow_not_found=True
        )
        found = self.endpoint.filesystem().get_file_info(selector)
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)

    def get(self, key: str) -> bytes:
        path = f"{self.name}/{key}"
        with self.endpoint.filesystem().open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())

    def put(self, key: str, data: bytes) -> None:
        path = f"{self.name}/{key}"
        with self.endpoint.filesystem().open_output_stream(path, compression=None) as stream:
            stream.write(data)

    def upload(self, source: Path, folder: str) -> str:
        """Copies a local folder's files, and returns the URL of the copy."""
        for file in source.rglob("*"):
            if file.is_file():
                self.put(f"{folder}/{file.relative_to(source)}", file.read_bytes())
        return f"{self.url}/{folder}"


def minio_program() -> Path:
    """$CARBONLAKE_MINIO, which ./dev sets, or else the program on PATH."""
    if found := os.environ.get("CARBONLAKE_MINIO") or shutil.which("minio"):
        return Path(found)
    raise RuntimeError("minio is not on PATH, and CARBONLAKE_MINIO is not set")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def is_ready(endpoint: Endpoint) -> bool:
    context = ssl.create_default_context(cafile=endpoint.certificate)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    try:
        opener.open(f"{endpoint.url}/minio/health/cluster").close()
    except (urllib.error.URLError, ConnectionError):
        return False
    return True


@contextlib.contextmanager
def run_minio(
    program: Path, root: Path, settings: Mapping[str, str] | None = None
) -> Iterator[Endpoint]:
    """Keeps its files in `root`. It serves TLS if `root`/certs has public.crt and private.key."""
    port = free_port()
    certificate = root / "certs/public.crt"
    endpoint = Endpoint(port, str(certificate) if certificate.exists() else None)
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
        return is_ready(endpoint)

    try:
        wait_until(started, "MinIO to be ready")
        yield endpoint
    finally:
        server.kill()
        server.wait()

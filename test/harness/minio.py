"""A throwaway MinIO server on the loopback interface."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import hmac
import http.client
import json
import os
import shutil
import ssl
import time
import urllib.parse
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pyarrow.fs

from harness.servers import HOST, free_port, running

# Without this, the AWS SDK in pyarrow may ask the metadata service for a region.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

REGION = "eu-test-1"
ACCESS_KEY = "carbonlake-tests"
SECRET_KEY = "not+a/real-secret-0123456789"
ROOT_CREDENTIALS = {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}


class Response(NamedTuple):
    headers: http.client.HTTPMessage
    body: bytes


def _options_clause(options: Mapping[str, object]) -> str:
    listed = ", ".join(f"{key} '{value}'" for key, value in options.items())
    return f" OPTIONS ({listed})" if options else ""


def _signed_headers(
    method: str, host: str, path: str, query: str, body: bytes, service: str
) -> dict[str, str]:
    now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
    headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": now}
    names, scope = ";".join(headers), f"{now[:8]}/{REGION}/{service}/aws4_request"
    lines = [method, path, query, *map(":".join, headers.items()), "", names, digest]
    request_digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request_digest}"]:
        key = hmac.digest(key, text.encode(), "sha256")
    fields = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


@dataclass(frozen=True)
class Endpoint:
    """Where a store is reached, with explicit credentials for every kind of client."""

    port: int
    certificate: str | None = None  # The file that its TLS is checked against, if it has TLS.

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{HOST}:{self.port}"

    def create_server(
        self,
        name: str,
        credentials: Mapping[str, str] | None = ROOT_CREDENTIALS,
        existing: bool = False,
        **options: object,
    ) -> str:
        """SQL for a foreign server and, unless `credentials` is None, a mapping for everyone."""
        start = f"ALTER SERVER {name}"
        if not existing:
            start = f"CREATE SERVER {name} FOREIGN DATA WRAPPER carbonlake"
        server = start + _options_clause({"endpoint": self.url, "region": REGION} | options)
        if credentials is None:
            return server
        mapping = f"CREATE USER MAPPING FOR PUBLIC SERVER {name}{_options_clause(credentials)}"
        return f"{server}; {mapping}"

    def request(
        self, method: str, path: str, query: str = "", body: bytes = b"", service: str = "s3"
    ) -> Response:
        """Makes a signed request, for what pyarrow cannot do. Raises unless it succeeds."""
        path = urllib.parse.quote(path)
        headers = _signed_headers(method, f"{HOST}:{self.port}", path, query, body, service)
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, f"{path}?{query}", body, headers)
            reply = connection.getresponse()
            response = Response(reply.headers, reply.read())
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path} gave {reply.status}: {response.body!r}")
        return response

    def connect(self) -> http.client.HTTPConnection:
        if self.certificate is None:
            return http.client.HTTPConnection(HOST, self.port)
        context = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection(HOST, self.port, context=context)

    def temporary_credentials(self) -> dict[str, str]:
        """The options of a user mapping with a new session token."""
        form = b"Action=AssumeRole&Version=2011-06-15"
        reply = ElementTree.fromstring(self.request("POST", "/", body=form, service="sts").body)
        options = ("access_key_id", "secret_access_key", "session_token")
        tags = {option: option.title().replace("_", "") for option in options}
        return {option: reply.findtext(f".//{{*}}{tag}", "") for option, tag in tags.items()}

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
        endpoint.request("PUT", f"/{bucket.name}")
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
        return self.endpoint.request("GET", f"/{self.name}/{key}").body

    def put(self, key: str, data: bytes) -> None:
        self.endpoint.request("PUT", f"/{self.name}/{key}", body=data)

    def make_public(self) -> None:
        """Lets anyone read and write without credentials."""
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.endpoint.request("PUT", f"/{self.name}", "policy=", policy.encode())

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


def is_ready(endpoint: Endpoint) -> bool:
    with contextlib.closing(endpoint.connect()) as connection, contextlib.suppress(ConnectionError):
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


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
    command.append(str(root / "data"))
    with running("MinIO", command, environment, root / "minio.log", lambda: is_ready(endpoint)):
        yield endpoint

"""A throwaway Apache Superset on the loopback interface."""

from __future__ import annotations

import contextlib
import http.client
import os
import secrets
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.servers import HOST, free_port, running

START_SECONDS = 600
USER = "admin"

# Its telemetry is an image in each page, which this policy forbids the browser to fetch.
CONTENT_POLICY = {
    "default-src": ["'self'", "blob:", "data:"],
    "style-src": ["'self'", "'unsafe-inline'"],
    "script-src": ["'self'", "'strict-dynamic'"],
}
SETTINGS = {
    "TALISMAN_CONFIG": {
        "content_security_policy": CONTENT_POLICY,
        "content_security_policy_nonce_in": ["script-src"],
        "force_https": False,
        "session_cookie_secure": False,
    },
    "COMPRESS_REGISTER": False,
}


@dataclass(frozen=True)
class Superset:
    url: str
    user: str
    password: str


def _is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection(HOST, port)
    with contextlib.closing(connection), contextlib.suppress(ConnectionError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextlib.contextmanager
def run_superset(prefix: Path, root: Path) -> Iterator[Superset]:
    """Run conda-forge's Superset, installed in `prefix`, with its files in the folder `root`."""
    config = root / "superset_config.py"
    config.write_text("".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()))
    environment = {
        "PATH": os.defpath,
        "HOME": str(root),
        "FLASK_APP": "superset",
        "SUPERSET_CONFIG_PATH": str(config),
        "SUPERSET_HOME": str(root),
        "SUPERSET_SECRET_KEY": secrets.token_hex(),
    }
    program, password = str(prefix / "bin/superset"), secrets.token_hex()
    admin = [f"--username={USER}", f"--password={password}", f"--email={USER}@example.com"]
    admin += ["--firstname=Ada", "--lastname=Admin"]
    for step in (["db", "upgrade"], ["fab", "create-admin", *admin], ["init"]):
        done = subprocess.run(
            [program, *step], env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"superset {step[0]} failed:\n{done.stderr[-4000:]}")

    port = free_port()
    command = [program, "run", f"--host={HOST}", f"--port={port}", "--with-threads"]
    log_path = root / "superset.log"
    with running(
        "Superset", command, environment, log_path, lambda: _is_ready(port), START_SECONDS
    ):
        yield Superset(f"http://{HOST}:{port}", USER, password)

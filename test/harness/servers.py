"""What the throwaway servers on the loopback interface share."""

from __future__ import annotations

import contextlib
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.cluster import wait_until

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    log_path: Path,
    is_ready: Callable[[], bool],
    start_seconds: float = 60,
) -> Iterator[None]:
    """Start a server, wait until it is ready, and kill it on exit."""
    with log_path.open("wb") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def started() -> bool:
        if server.poll() is not None:
            raise RuntimeError(f"{name} did not start:\n{log_path.read_text()[-4000:]}")
        return is_ready()

    try:
        wait_until(started, f"{name} to start", start_seconds)
        yield
    finally:
        server.kill()
        server.wait()

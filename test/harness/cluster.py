"""A throwaway PostgreSQL cluster. Needs only the standard library."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.account import as_server_user, give_to_server, make_shared_folder

SUPERUSER = "postgres"
# Only names the socket file, which is in the cluster's own folder.
PORT = 5432
TIMEOUT_SECONDS = 120

Settings = Mapping[str, object]


class ClusterError(Exception):
    """A server program failed. The message holds its output."""


def server_bindir() -> Path:
    """The folder of the server's programs: $CARBONLAKE_BINDIR, or else found on PATH."""
    if configured := os.environ.get("CARBONLAKE_BINDIR"):
        return Path(configured)
    if initdb := shutil.which("initdb"):
        return Path(initdb).parent
    raise ClusterError("initdb is not on PATH, and CARBONLAKE_BINDIR is not set")


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    """Poll until `condition` returns something true. Raises TimeoutError naming `what`."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


class Cluster:
    """A server that listens only on a Unix socket in `root`, and trusts whoever reaches it.

    `root` holds the data directory, the socket and the log. Without one, a temporary folder is
    made and `close` removes it; a given one is kept, and its data directory is reused. As a
    context manager, the cluster starts on entry and closes on exit. `variables` join the server's
    environment. With `tcp_port` it listens on loopback too, and there asks for a password.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        root: Path | None = None,
        variables: Mapping[str, str] | None = None,
        tcp_port: int | None = None,
    ) -> None:
        self._variables = dict(variables or {})
        self._address = "127.0.0.1" if tcp_port else ""
        self.port = tcp_port or PORT
        self.bindir = server_bindir()
        self.settings = dict(settings or {})
        self._temporary = root is None
        self.root = root or make_shared_folder()
        self.data_dir = self.root / "data"
        self.log_path = self.root / "server.log"
        self._postmaster: subprocess.Popen[bytes] | None = None
        if not self.root.exists():
            self.root.mkdir(mode=0o700)
            give_to_server(self.root)

    def __enter__(self) -> Cluster:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self, settings: Settings | None = None) -> None:
        """Start the server, after initdb if needed. `settings` are added to the earlier ones."""
        self.settings.update(settings or {})
        if not self.data_dir.exists():
            options = ["--auth-local=trust", "--auth-host=scram-sha-256"]
            options += ["--encoding=UTF8", "--no-locale", "--no-sync"]
            self.run("initdb", "-D", str(self.data_dir), "-U", SUPERUSER, *options)
        fixed = {
            "listen_addresses": self._address,
            "unix_socket_directories": self.root,
            "port": self.port,
        }
        command = [str(self.bindir / "postgres"), "-D", str(self.data_dir)]
        command += [f"--{name}={value}" for name, value in {**self.settings, **fixed}.items()]
        variables = self.environment() | self._variables
        with self.log_path.open("ab") as log:
            self._postmaster = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=variables,
                **as_server_user(),
            )
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """Wait until the server takes connections, as after a backend's crash."""
        wait_until(self._is_ready, "the server to take connections", TIMEOUT_SECONDS)

    def stop(self, immediate: bool = False) -> None:
        """Shut down, if running. An immediate stop skips the checkpoint."""
        if self._postmaster is None:
            return
        self._postmaster.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
        try:
            self._postmaster.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            raise
        self._postmaster = None

    def restart(self, settings: Settings | None = None) -> None:
        """Stop cleanly, if running, and start with `settings` added."""
        self.stop()
        self.start(settings)

    def kill(self) -> None:
        """Send SIGKILL to the postmaster and all its children. `start` then recovers."""
        if self._postmaster is None:
            return
        # Once frozen, the postmaster can neither fork nor reap, so the list stays true.
        self._postmaster.send_signal(signal.SIGSTOP)
        pid = self._postmaster.pid
        wait_until(lambda: _process_status(pid)[0] in "TZ", "the postmaster to freeze")
        children = _children_of(pid)
        for child in children:
            os.kill(child, signal.SIGKILL)
        wait_until(lambda: all(_process_status(c)[0] == "Z" for c in children), "backends to die")
        self._postmaster.kill()
        self._postmaster.wait()
        self._postmaster = None

    def close(self) -> None:
        """Stop the server, and remove its folder if that is temporary."""
        self.stop(immediate=self._temporary)
        if self._temporary and self.root.exists():
            shutil.rmtree(self.root)

    def base_backup(self, settings: Settings | None = None, standby: bool = False) -> Cluster:
        """Copy this cluster with pg_basebackup. The copy is not started; the caller closes it."""
        copy = Cluster({**self.settings, **(settings or {})})
        options = ["--checkpoint=fast", "--no-sync"] + ["--write-recovery-conf"] * standby
        try:
            self.run("pg_basebackup", "-D", str(copy.data_dir), *options)
        except BaseException:
            copy.close()
            raise
        return copy

    def wait_for_replay(self, primary: Cluster) -> None:
        """Wait until this standby has replayed all that `primary` has flushed."""
        position = primary.psql("SELECT pg_current_wal_flush_lsn()")
        query = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_until(lambda: self.psql(query) == "t", "the standby to catch up")

    def promote(self) -> None:
        """Turn this standby into a primary."""
        self.psql("SELECT pg_promote()")

    def conninfo(self, database: str = "postgres") -> str:
        """A libpq connection string for the superuser."""
        return f"host='{self.root}' port={self.port} user={SUPERUSER} dbname='{database}'"

    def environment(self, database: str = "postgres") -> dict[str, str]:
        """Our environment, changed so that client programs can reach only this cluster."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
        return inherited | {
            "PGHOST": str(self.root),
            "PGPORT": str(self.port),
            "PGUSER": SUPERUSER,
            "PGDATABASE": database,
            "PATH": f"{self.bindir}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }

    def run(self, program: str, *arguments: str, database: str = "postgres") -> str:
        """Run a PostgreSQL program, such as pg_dump, as the server's user. Returns its output."""
        result = subprocess.run(
            [str(self.bindir / program), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=self.environment(database),
            check=False,
            **as_server_user(),
        )
        if result.returncode != 0:
            raise ClusterError(f"{program} failed:\n{result.stdout}{result.stderr}")
        return str(result.stdout)

    def psql(self, sql: str, database: str = "postgres") -> str:
        """Run SQL on a new connection, and return the unaligned output."""
        return self.run("psql", "-XqAt", "-c", sql, database=database).removesuffix("\n")

    def log(self) -> str:
        """All that the server has logged."""
        return self.log_path.read_text(errors="replace")

    def _is_ready(self) -> bool:
        if self._postmaster is None or self._postmaster.poll() is not None:
            self._postmaster = None
            raise ClusterError(f"the server is not running:\n{self.log()[-4000:]}")
        probe = [str(self.bindir / "pg_isready"), "--quiet"]
        return subprocess.run(probe, env=self.environment(), check=False).returncode == 0


def _process_status(pid: int) -> tuple[str, int]:
    """A process's state letter and parent. One that is gone counts as a zombie."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
        return state.decode(), int(parent)
    return "Z", 0


def _children_of(parent: int) -> list[int]:
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return [pid for pid in pids if _process_status(pid)[1] == parent]

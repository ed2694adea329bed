"""The benchmark's connections section: the throughput of many clients, through PgBouncer."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench import sales
from bench.databases import Databases
from bench.figures import Figures
from bench.programs import program_folder
from harness.account import as_server_user
from harness.cluster import PORT, SUPERUSER, Cluster, wait_until

CLIENTS = 50
POOL_PORT = PORT + 1
QUERY = "scan-2"


@contextmanager
def pgbouncer(cluster: Cluster) -> Iterator[None]:
    """Listens only on a socket in the cluster's folder, with a backend for every client."""
    config = cluster.root / "pgbouncer.ini"
    config.write_text(
        f"[databases]\nlake = host={cluster.root} port={PORT} user={SUPERUSER}\n"
        f"[pgbouncer]\nunix_socket_dir = {cluster.root}\nlisten_port = {POOL_PORT}\n"
        f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {CLIENTS}\n"
    )
    program = program_folder("pgbouncer") / "usr/sbin/pgbouncer"
    pool = subprocess.Popen([program, "--quiet", config], **as_server_user())
    try:
        wait_until((cluster.root / f".s.PGSQL.{POOL_PORT}").exists, "PgBouncer to listen")
        yield
    finally:
        pool.terminate()
        pool.wait()


def queries_per_second(cluster: Cluster, clients: int, queries_each: int) -> float:
    script = cluster.root / "query.sql"
    script.write_text(sales.find_query(QUERY).sql)
    options = [f"--port={POOL_PORT}", f"--client={clients}", f"--transactions={queries_each}"]
    output = cluster.run("pgbench", "--no-vacuum", f"--file={script}", *options, database="lake")
    (rate,) = re.findall(r"tps = ([\d.]+)", output)
    return float(rate)


def run(databases: Databases) -> Figures:
    databases.lake()
    cluster = databases.cluster
    with pgbouncer(cluster):
        queries_per_second(cluster, 1, 1)
        one = queries_per_second(cluster, 1, 2 * CLIENTS)
        queries_per_second(cluster, CLIENTS, 1)
        many = queries_per_second(cluster, CLIENTS, 4)
    row = f"{QUERY} a second"
    figures = Figures("Connections", {row: {"one client": one, f"{CLIENTS} clients": many}})
    figures.compare(row, "one client", f"{CLIENTS} clients", 1.0)
    return figures

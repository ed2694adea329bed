"""Runs the benchmark. It fails on a wrong answer, and only reports a missed target."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import deltalake
import duckdb

from bench import (
    changes,
    commits,
    connections,
    engines,
    growth,
    load,
    many_files,
    queries,
    remote,
    scaling,
    settling,
    streaming,
    tpch,
    wide,
)
from bench.answers import WrongAnswer
from bench.constants import Constants
from bench.databases import Databases
from bench.figures import Figures
from bench.inputs import Inputs
from bench.options import Options, parse
from bench.report import print_ratios
from harness.account import as_server_user, make_shared_folder
from harness.cluster import Cluster, ClusterError

CORES = len(os.sched_getaffinity(0))
MEMORY_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
SERVER_SETTINGS = {
    "shared_buffers": f"{min(6144, MEMORY_MB // 3)}MB",
    "shared_preload_libraries": "carbonlake",
    "work_mem": "256MB",
    "maintenance_work_mem": "1GB",
    # Neither checkpoints nor autovacuum should run in the middle of a measurement.
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
}

Section = load.Results | queries.Results | many_files.Results | Figures


@contextmanager
def work_folder(kept: Path | None) -> Iterator[Path]:
    if kept:
        kept.mkdir(parents=True, exist_ok=True)
        if subprocess.run(["test", "-x", str(kept)], check=False, **as_server_user()).returncode:
            raise ClusterError(f"the server's user cannot enter {kept}: choose another --work-dir")
        yield kept
        return
    temporary = make_shared_folder()
    try:
        yield temporary
    finally:
        shutil.rmtree(temporary)


def describe(options: Options, cluster: Cluster) -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "rows": options.rows,
        "seed": options.seed,
        "cores": CORES,
        "processor": model[1] if model else os.uname().machine,
        "memory_mb": MEMORY_MB,
        "postgresql": cluster.psql("SHOW server_version").split()[0],
        "duckdb": duckdb.__version__,
        "delta-rs": deltalake.__version__,
    }


def run_queries(options: Options, databases: Databases, inputs: Inputs) -> queries.Results:
    joins = any(query.query_class == "join" for query in options.queries)
    timed = {name: engines.prepare(name, databases, inputs, joins) for name in options.engines}
    unpushed = {
        f"{name} without pushdown": engines.without_pushdown(name, databases)
        for name in engines.OURS
        if name in timed and options.check_without_pushdown
    }
    constants = Constants(inputs, options.seed)
    queries.check_answers(timed | unpushed, options.queries, constants)
    return queries.run(timed, options.queries, constants)


def run_sections(options: Options, cluster: Cluster, work_dir: Path) -> dict[str, Section]:
    inputs = Inputs(cluster.root.parent, options.rows, CORES)
    databases = Databases(cluster, inputs, options.lake_options, options.keep)
    for name in options.reload:
        databases.drop(name)

    results: dict[str, Section] = {}
    if "load" in options.sections:
        load_heap = bool({"heap", "btree"} & {*options.engines, *options.reload})
        results["load"] = loads = load.run(databases, inputs, load_heap, "rows" in options.engines)
        load.show(loads)
    if "queries" in options.sections:
        results["queries"] = timings = run_queries(options, databases, inputs)
        queries.show(timings)
    tables: dict[str, Callable[[], Figures]] = {
        "changes": lambda: changes.run(databases, inputs, options.engines, options.seed),
        "scaling": lambda: scaling.run(databases, inputs, options.seed),
        "connections": lambda: connections.run(databases),
        "wide": lambda: wide.run(databases, inputs, options.seed),
        "streaming": lambda: streaming.run(databases, inputs),
        "settling": lambda: settling.run(cluster.settings, inputs, options.seed),
        "remote": lambda: remote.run(databases, inputs, options.seed),
        "tpch": lambda: tpch.run(databases, inputs, work_dir, options.scale),
        "growth": lambda: growth.run(databases, inputs, options.seed),
        "commits": lambda: commits.run(cluster.settings, options.commits),
    }
    for name, measure in tables.items():
        if name in options.sections:
            results[name] = figures = measure()
            figures.show()
    if "many-files" in options.sections:
        opening = many_files.run(databases, work_dir, options.files, options.seed)
        results["many-files"] = opening
        many_files.show(opening)
    return results


def main(options: Options) -> None:
    os.umask(0o022)  # The server reads what we generate.
    with work_folder(options.work_dir) as work_dir:
        folder = work_dir / str(options.rows)
        folder.mkdir(exist_ok=True)
        with Cluster({**SERVER_SETTINGS, **options.settings}, folder / "cluster") as cluster:
            setup = describe(options, cluster)
            print(", ".join(f"{name}: {value}" for name, value in setup.items()), flush=True)
            results = run_sections(options, cluster, work_dir)
    if ratios := [ratio for section in results.values() for ratio in section.ratios]:
        print_ratios(ratios)
    if options.json:
        document = {"setup": setup} | {name: asdict(result) for name, result in results.items()}
        options.json.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    try:
        main(parse(sys.argv[1:]))
    except (ClusterError, WrongAnswer) as error:
        sys.exit(f"error: {error}")

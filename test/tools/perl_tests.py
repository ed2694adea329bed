"""Runs the TAP scripts of test/t, with PostgreSQL's Perl modules and as the server's user."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.account import as_server_user, give_to_server, make_shared_folder
from harness.cluster import server_bindir
from tools import ROOT, pg_config

LOG_TAIL_LINES = 25


@dataclass(frozen=True)
class Script:
    name: str
    exit_status: int
    output: str
    log_tails: str  # Of the script's log and of its servers'.


def pgxs_tests() -> Path:
    """The folder in which PostgreSQL installs its test programs and modules."""
    makefile = subprocess.run([pg_config(), "--pgxs"], capture_output=True, text=True, check=True)
    return Path(makefile.stdout.strip()).parents[1] / "test"


def module_path() -> str:
    """Some builds, such as conda-forge's, lack the modules. Debian's drive those too."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/lib/pgxs/src/test/perl"), reverse=True)
    return os.pathsep.join(map(str, [pgxs_tests() / "perl", *debian]))


def environment(folder: Path) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    return inherited | {
        "HOME": str(folder),
        "PATH": f"{server_bindir()}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PERL5LIB": f"{folder / 't'}{os.pathsep}{module_path()}",
        "PG_REGRESS": str(pgxs_tests() / "regress" / "pg_regress"),
        "PYTHON": sys.executable,
        "PYTHONPATH": str(folder),
        # PostgreSQL 15 reads the first, and later versions the other two.
        "TESTDIR": str(folder),
        "TESTDATADIR": str(folder / "tmp_check"),
        "TESTLOGDIR": str(folder / "tmp_check" / "log"),
    }


def log_tails(folder: Path) -> str:
    lines = []
    for log in sorted(folder.glob("tmp_check/log/*")):
        lines += [f"-- {log.name}", *log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]]
    return "\n".join(lines)


def run_script(name: str) -> Script:
    """Runs a script in a copy of what it needs, as the server's user may not read the checkout."""
    folder = make_shared_folder()
    as_server = as_server_user()
    as_server["cwd"] = folder
    try:
        for part in ("t", "harness"):
            shutil.copytree(ROOT / "test" / part, folder / part)
        give_to_server(folder)
        result = subprocess.run(
            ["perl", f"t/{name}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=environment(folder),
            check=False,
            **as_server,
        )
        return Script(name, result.returncode, result.stdout, log_tails(folder))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def run(pattern: str, jobs: int) -> Iterator[Script]:
    """Runs the scripts whose names contain `pattern`, `jobs` at a time."""
    names = sorted(path.name for path in ROOT.glob("test/t/*.pl") if pattern in path.stem)
    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(run_script, names)

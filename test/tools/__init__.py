"""The test runner and the linters behind ./dev."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT.parent / "shared" / "conformance"
# Whether the tests marked `stress` run whole, and not just a slice.
LONG = bool(os.environ.get("CARBONLAKE_LONG"))


def jobs() -> int:
    return int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))


def pg_config() -> str:
    return os.environ.get("PG_CONFIG", "pg_config")

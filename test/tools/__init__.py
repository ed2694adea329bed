"""The test runner and the linters behind ./dev."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT.parent / "shared" / "conformance"


def pg_config() -> str:
    return os.environ.get("PG_CONFIG", "pg_config")

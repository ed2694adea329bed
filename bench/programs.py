"""Programs that only some sections need, which ./dev installs when they are first asked for."""

from __future__ import annotations

import subprocess
from pathlib import Path

from tools import ROOT


def program_folder(name: str) -> Path:
    """The folder that `minio`, `trino` or `pgbouncer` is installed in."""
    return Path(subprocess.check_output([ROOT / "dev", "fetch", name], text=True).strip())

"""A cluster's cache of object stores, as files."""

from __future__ import annotations

from pathlib import Path

from harness.cluster import Cluster


def cache_files(cluster: Cluster) -> list[Path]:
    """The files that hold blocks."""
    return sorted((cluster.data_dir / "pgsql_tmp_carbonlake_cache").glob("*.*"))


def empty_cache(cluster: Cluster) -> None:
    """A new connection then has to fetch everything."""
    for file in cache_files(cluster):
        file.unlink(missing_ok=True)

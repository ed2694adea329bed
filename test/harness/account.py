"""The operating system user that runs throwaway servers, and folders shared with that user."""

from __future__ import annotations

import os
import pwd
import tempfile
from pathlib import Path
from typing import Any


def server_account() -> pwd.struct_passwd | None:
    """The user to switch to, or None to stay ourselves. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def as_server_user() -> dict[str, Any]:
    """Keyword arguments that make `subprocess` run a program as the server's user."""
    # The server's user may be unable to enter our working directory.
    arguments: dict[str, Any] = {"cwd": "/"}
    if account := server_account():
        arguments.update(user=account.pw_uid, group=account.pw_gid, extra_groups=[])
    return arguments


def give_to_server(path: Path) -> Path:
    """Make the server's user the owner of `path` and of all below it, and return `path`."""
    if account := server_account():
        for entry in [path, *path.rglob("*")]:
            os.chown(entry, account.pw_uid, account.pw_gid, follow_symlinks=False)
    return path


def make_shared_folder() -> Path:
    """Create a temporary folder that only we and the server can enter. The caller removes it."""
    return give_to_server(Path(tempfile.mkdtemp(prefix="carbonlake-")).resolve())

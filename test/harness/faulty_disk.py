"""A folder on which a test server's system calls fail to order."""

from __future__ import annotations

import contextlib
import enum
import os
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

CONTROL = struct.Struct("qqq")
NEVER = 2**62


class Fault(enum.IntEnum):
    ERROR = 1  # One call fails.
    FULL = 2  # From one call on, all that need space fail.
    CRASH = 3  # The backend is killed.


class FaultyDisk:
    """Works in `root`. Start the server with `environment`, and put its tables in `folder`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder = root / "disk"
        self.folder.mkdir()
        (root / "trash").mkdir()
        (root / "trace").touch()
        (root / "control").write_bytes(bytes(CONTROL.size))
        library, source = root / "faulty_disk.so", Path(__file__).with_suffix(".c")
        options = ["-D_GNU_SOURCE", "-Wall", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["cc", *options, str(source), "-o", str(library)], check=True)
        self.environment = {"LD_PRELOAD": str(library), "FAULTY_DISK": str(root)}

    @contextlib.contextmanager
    def failing(self, fault: Fault, at_call: int = NEVER) -> Iterator[None]:
        """Calls count from 0. All that was written before counts as durable."""
        (self._root / "trace").write_bytes(b"")
        for kept in (self._root / "trash").iterdir():
            kept.unlink()
        self._set(CONTROL.pack(fault, at_call, 0))
        try:
            yield
        finally:
            self._set(bytes(8))

    def calls(self) -> int:
        """How many there were during the last `failing`."""
        return int(CONTROL.unpack((self._root / "control").read_bytes())[2])

    def lose_power(self, keep_names: bool) -> None:
        """Undo the last `failing`'s unsynced writes and, unless kept, its unsynced names."""
        dirty: set[int] = set()
        pending: list[tuple[str, int, Path]] = []
        for line in (self._root / "trace").read_text().splitlines():
            event, number, name = line.split(" ", 2)
            inode, path = int(number), Path(name)
            if event == "write":
                dirty.add(inode)
            elif event == "sync":
                dirty.discard(inode)
                pending = [change for change in pending if change[2].parent != path]
            else:
                pending.append((event, inode, path))
        for event, inode, path in [] if keep_names else reversed(pending):
            if event == "unlink":
                os.link(self._root / "trash" / str(inode), path)
            elif path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        for path in self.folder.rglob("*") if dirty else ():
            if path.is_file() and (status := path.stat()).st_ino in dirty:
                os.truncate(path, status.st_size // 2)

    def _set(self, start: bytes) -> None:
        with (self._root / "control").open("r+b") as control:
            control.write(start)

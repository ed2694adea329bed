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
from typing import NamedTuple

CONTROL = struct.Struct("qqq")


class Fault(enum.IntEnum):
    NONE = 1  # The calls are only listed.
    ERROR = 2  # One call fails.
    FULL = 3  # From one call on, all that need space fail.
    CRASH = 4  # The backend is killed.


class Trouble(NamedTuple):
    fault: Fault
    at_call: int
    keeps_names: bool = False  # For `lose_power`, after a crash.


class Event(NamedTuple):
    kind: str  # "call" or "growing" as a call begins; or what it did: "write", "sync", ...
    inode: int
    path: Path


def _unsynced(events: list[Event]) -> tuple[set[int], list[Event]]:
    """The inodes whose data, and the changes of names, that a power failure may undo."""
    dirty: set[int] = set()
    names: list[Event] = []
    for event in events:
        if event.kind == "write":
            dirty.add(event.inode)
        elif event.kind == "sync":
            dirty.discard(event.inode)
            names = [change for change in names if change.path.parent != event.path]
        elif event.kind in ("name", "unlink"):
            names.append(event)
    return dirty, names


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
    def failing(self, fault: Fault, at_call: int = 0) -> Iterator[None]:
        """Calls count from 0. All that was written before counts as durable."""
        (self._root / "trace").write_bytes(b"")
        for kept in (self._root / "trash").iterdir():
            kept.unlink()
        self._set(CONTROL.pack(fault, at_call, 0))
        try:
            yield
        finally:
            self._set(bytes(8))

    def troubles(self) -> list[Trouble]:
        """All that can go wrong, each in its own way, in the calls that Fault.NONE has listed."""
        events = self._events()
        calls = [i for i, event in enumerate(events) if event.kind in ("call", "growing")]
        found = []
        for call, i in enumerate(calls):
            found.append(Trouble(Fault.ERROR, call))
            if events[i].kind == "growing":
                found.append(Trouble(Fault.FULL, call))
            # Between two changes only PostgreSQL's commit tells crashes apart. It follows a sync.
            changes = i + 1 < len(events) and i + 1 not in calls
            if changes or (i > 0 and events[i - 1].kind == "sync"):
                found.append(Trouble(Fault.CRASH, call))
                if _unsynced(events[:i])[1]:
                    found.append(Trouble(Fault.CRASH, call, keeps_names=True))
        return sorted(found)

    def lose_power(self, keeps_names: bool = False) -> None:
        """Undo the last `failing`'s unsynced writes and, unless kept, its unsynced names."""
        dirty, names = _unsynced(self._events())
        for kind, inode, path in [] if keeps_names else reversed(names):
            if kind == "unlink":
                os.link(self._root / "trash" / str(inode), path)
            elif path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        for path in self.folder.rglob("*") if dirty else ():
            if path.is_file() and (status := path.stat()).st_ino in dirty:
                os.truncate(path, status.st_size // 2)

    def _events(self) -> list[Event]:
        lines = (line.split(" ", 2) for line in (self._root / "trace").read_text().splitlines())
        return [Event(kind, int(inode), Path(name)) for kind, inode, name in lines]

    def _set(self, start: bytes) -> None:
        with (self._root / "control").open("r+b") as control:
            control.write(start)

"""Measures time and memory."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def timed(
    action: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> tuple[float, Result]:
    """Call `action`. Returns the milliseconds that it took, and its result."""
    start = time.perf_counter()
    result = action(*args, **kwargs)
    return (time.perf_counter() - start) * 1000, result


def warm(path: Path) -> None:
    """Read a file, or those in a folder, into the operating system's cache."""
    buffer = bytearray(1 << 20)
    for each in filter(Path.is_file, [path, *path.rglob("*")]):
        with each.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def private_bytes(pid: int) -> int:
    """A process's resident memory, less shared buffers and mapped files. Zero once it is gone."""
    try:
        status = Path(f"/proc/{pid}/status").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    found = re.search(rb"RssAnon:\s*(\d+) kB", status)
    return int(found[1]) * 1024 if found else 0


class PeakMemory:
    """Samples a process's private memory while the context is open. Linux keeps no such peak."""

    def __init__(self, pid: int, interval_seconds: float) -> None:
        self.peak_bytes = 0
        self._pid = pid
        self._interval_seconds = interval_seconds
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample_until_done)

    def __enter__(self) -> PeakMemory:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _sample_until_done(self) -> None:
        done = False
        while not done:
            done = self._done.wait(self._interval_seconds)
            self.peak_bytes = max(self.peak_bytes, private_bytes(self._pid))

"""Makes a test server's allocations fail, at each place in the code in turn."""

from __future__ import annotations

import contextlib
import enum
import mmap
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

CONTROL = struct.Struct("qqq")
PLACES = 2**22


class Shortage(enum.IntEnum):
    PASSING = 1  # One allocation fails.
    LASTING = 2  # From one on, all fail.


class FaultyMemory:
    """Works in `root`. Start the server with `environment`."""

    def __init__(self, root: Path) -> None:
        control = root / "control"
        control.write_bytes(bytes(CONTROL.size + PLACES))
        with control.open("r+b") as file:
            self._control = mmap.mmap(file.fileno(), 0)
        library, source = root / "faulty_memory.so", Path(__file__).with_suffix(".cc")
        options = ["-std=c++20", "-O1", "-fno-builtin", "-Wall", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["c++", *options, str(source), "-o", str(library)], check=True)
        self.environment = {"LD_PRELOAD": str(library), "FAULTY_MEMORY": str(control)}

    @contextlib.contextmanager
    def failing(self, shortage: Shortage, one_place_in: int = 1) -> Iterator[None]:
        """The shortage starts at the first place that has not been tried, of a sample of them."""
        CONTROL.pack_into(self._control, 0, 0, one_place_in, 0)
        self._control[0] = shortage
        try:
            yield
        finally:
            self._control[0] = 0

    def failed(self) -> bool:
        """Whether the last `failing` reached such a place."""
        return bool(CONTROL.unpack_from(self._control)[2])

    def forget_places(self) -> None:
        self._control[CONTROL.size :] = bytes(PLACES)

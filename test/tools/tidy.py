"""Runs clang-tidy on every C and C++ source, and through them on the headers.

Most of clang-tidy's time goes to the standard headers, once per source. So a folder's C++ sources
are first checked as one concatenated file. Only those with a finding, which may be a mere clash of
private names, are then checked alone, and only that verdict counts.
"""

from __future__ import annotations

import bisect
import itertools
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import ROOT, jobs, pg_config

BATCH_FILES = 12
# The header filter in .clang-tidy needs absolute paths.
INCLUDES = [f"-I{ROOT / folder}" for folder in ("src", "include", "test")]


def compiler_flags(source: Path) -> list[str]:
    if source.suffix == ".cc":
        return ["-std=c++20", "-ferror-limit=0", f"-iquote{source.parent}", *INCLUDES]
    headers = subprocess.check_output([pg_config(), "--includedir-server"], text=True).strip()
    return ["-D_GNU_SOURCE", "-isystem", headers, f"-idirafter{ROOT}/src/pg/fallback", *INCLUDES]


def findings(file: Path, like: Path) -> str | None:
    """clang-tidy's output for `file`, compiled as `like` is, or None if it is clean."""
    nearest = next(path for up in like.parents if (path := up / ".clang-tidy").exists())
    config = [] if file == like else [f"--config-file={nearest}"]
    command = ["clang-tidy", "--quiet", *config, str(file), "--", *compiler_flags(like)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return (result.stdout or result.stderr) if result.returncode else None


def suspects(batch: Sequence[Path]) -> Sequence[Path]:
    """Those sources that checking them all at once does not clear."""
    if len(batch) == 1:
        return batch
    texts = [source.read_text(encoding="utf-8") + "\n" for source in batch]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "batch.cc")
        joined.write_text("".join(texts), encoding="utf-8")
        output = findings(joined, like=batch[0])
    if output is None:
        return []
    places = re.findall(r"^(.+?):(\d+):\d+: error: ", output, re.MULTILINE)
    if {file for file, _ in places} != {str(joined)}:
        return batch
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    return sorted({batch[bisect.bisect_left(last_lines, int(line))] for _, line in places})


def make_batches(sources: Sequence[Path]) -> list[list[Path]]:
    groups: defaultdict[Path, list[Path]] = defaultdict(list)
    for source in sources:
        # C is quick to check, and Highway includes a source in itself once per SIMD target.
        alone = source.suffix == ".c" or "foreach_target.h" in source.read_text(encoding="utf-8")
        groups[source if alone else source.parent].append(source)
    batches = [
        group[start : start + BATCH_FILES]
        for group in groups.values()
        for start in range(0, len(group), BATCH_FILES)
    ]
    return sorted(batches, key=len, reverse=True)


def check(sources: Sequence[Path]) -> list[str]:
    """clang-tidy's output for each source that fails. The paths are absolute."""
    with ThreadPoolExecutor(jobs()) as pool:
        remaining = list(itertools.chain.from_iterable(pool.map(suspects, make_batches(sources))))
        outputs = pool.map(findings, remaining, remaining)
        return [output for output in outputs if output is not None]

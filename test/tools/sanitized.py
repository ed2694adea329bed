"""Builds the core with clang's sanitizers, and runs the fuzzers."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from tools import ROOT

CORPUS = ROOT / "test/fuzz/corpus"
FUZZ_SECONDS = int(os.environ.get("CARBONLAKE_FUZZ_SECONDS", 15 * 60))


def build(name: str, sanitizers: str, target: str, jobs: int) -> Path:
    """Returns the program."""
    folder = ROOT / "build" / name
    options = {
        "CMAKE_CXX_COMPILER": "clang++",
        "CARBONLAKE_SANITIZE": sanitizers,
        "CARBONLAKE_FUZZERS" if target == "fuzzer" else "CARBONLAKE_TESTS": "ON",
    }
    defines = [f"-D{key}={value}" for key, value in options.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, *defines], check=True)
    subprocess.run(["cmake", "--build", folder, f"-j{jobs}", "--target", target], check=True)
    return folder / target


def fuzz(fuzzer: Path, target: str) -> bool:
    """Whether it found nothing. What it learns, and any input that fails, stay beside it."""
    grown = fuzzer.parent / "corpus" / target
    grown.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={FUZZ_SECONDS}", "-max_len=16384", "-timeout=60"]
    result = subprocess.run(
        [fuzzer, *limits, f"-artifact_prefix={grown}-", grown, CORPUS / target],
        env=os.environ | {"CARBONLAKE_FUZZ_TARGET": target},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    print(f"{target}:", *result.stderr.splitlines()[-80 if result.returncode else -2 :], sep="\n")
    return result.returncode == 0

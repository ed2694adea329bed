"""Runs the linters on every file that git does not ignore."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from tools import ROOT, layers, tidy, unique_types

C_FAMILY = ("*.c", "*.cc", "*.h")
SHELL = ("dev", ".ci/run", "*.sh")


def files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({name for name in names if (ROOT / name).is_file()})


def succeeds(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, check=False).returncode == 0


def module_succeeds(*command: str) -> bool:
    return succeeds(sys.executable, "-m", *command)


def none_of(problems: Sequence[str]) -> bool:
    # A header's finding repeats for each source that includes it.
    for problem in dict.fromkeys(problems):
        print(problem, flush=True)
    return not problems


def check_layers() -> bool:
    paths = files(*(f"{folder}/{pattern}" for folder in ("src", "include") for pattern in C_FAMILY))
    texts = {path: (ROOT / path).read_text(encoding="utf-8") for path in paths}
    return none_of([found for item in texts.items() for found in layers.violations(*item)])


def check_unique_types() -> bool:
    texts = {path: (ROOT / path).read_text(encoding="utf-8") for path in files("*.cc", "*.h")}
    return none_of(unique_types.clashes(texts))


CHECKS: dict[str, Callable[[], bool]] = {
    "layers": check_layers,
    "unique-types": check_unique_types,
    "clang-format": lambda: succeeds("clang-format", "--dry-run", "--Werror", *files(*C_FAMILY)),
    "ruff": lambda: module_succeeds("ruff", "check", "--quiet"),
    "ruff-format": lambda: module_succeeds("ruff", "format", "--quiet", "--diff", *files("*.py")),
    "mypy": lambda: module_succeeds("mypy", "--no-error-summary"),
    "shellcheck": lambda: succeeds("shellcheck", "--external-sources", *files(*SHELL)),
    "clang-tidy": lambda: none_of(tidy.check([ROOT / name for name in files("*.c", "*.cc")])),
}


def reformat() -> bool:
    return (
        succeeds("clang-format", "-i", *files(*C_FAMILY))
        and module_succeeds("ruff", "check", "--quiet", "--select=I", "--fix")
        and module_succeeds("ruff", "format", "--quiet", *files("*.py"))
    )


def main() -> int:
    parser = argparse.ArgumentParser("./dev lint", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)} (default: all)")
    parser.add_argument("--fix", action="store_true", help="only reformat, as ./dev format does")
    options = parser.parse_args()
    if unknown := [name for name in options.checks if name not in CHECKS]:
        parser.error(f"unknown check: {unknown[0]}")
    if options.fix:
        return 0 if reformat() else 1

    passed = []
    for name in options.checks or CHECKS:
        start = time.monotonic()
        passed.append(CHECKS[name]())
        verdict = "ok" if passed[-1] else "FAILED"
        print(f"== {name}: {verdict} in {time.monotonic() - start:.0f} s", flush=True)
    print(f"{passed.count(True)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs the test suites, and ends with one line that counts them all."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness.cluster import Cluster
from tools import CONFORMANCE, ROOT, jobs, perl_tests, pg_config, sanitized

SERVER_SETTINGS = {"fsync": "off"}
# pg_regress writes "test name ... ok" in PostgreSQL 15, and "ok 1 - name" since.
PASSED_TEST = re.compile(r"^(?:test \S+ +\.\.\. ok\b|ok \d+ +- )", re.MULTILINE)


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


def judge(tally: Tally, exit_status: int) -> Tally:
    """A suite that crashed, or that ran nothing, has failed even if no test did."""
    if tally.failed or (exit_status == 0 and tally.passed):
        return tally
    print(f"the suite exited with status {exit_status}" if exit_status else "the suite ran no test")
    return tally + Tally(failed=1)


def run(command: Sequence[str], environment: Mapping[str, str] | None = None) -> tuple[int, str]:
    """Run a command in the repository. Its output is shown as it comes, and returned."""
    lines = []
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def count_junit(report: Path) -> Tally:
    tally = Tally()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            tally += Tally(failed=1)
        elif "skipped" in outcomes or case.get("status") == "notrun":
            tally += Tally(skipped=1)
        else:
            tally += Tally(passed=1)
    return tally


def run_with_junit(command: Sequence[str], report_option: str) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status, _ = run([*command, f"{report_option}{report}"])
        return judge(count_junit(report), status)


def run_on_cluster(command: Sequence[str]) -> tuple[int, str]:
    with Cluster(SERVER_SETTINGS) as cluster:
        status, output = run(command, cluster.environment() | {"PG_CONFIG": pg_config()})
        for crash in re.findall(r".*was terminated by signal.*\n.*", cluster.log()):
            print(crash)
            status = status or 1
    return status, output


def installcheck(variable: str, files: str, pattern: str, diffs: str) -> Tally:
    names = sorted(path.stem for path in ROOT.glob(files) if pattern in path.stem)
    if not names:
        return judge(Tally(), 0)
    status, output = run_on_cluster(["make", "-s", "installcheck", f"{variable}={' '.join(names)}"])
    if status and (ROOT / diffs).exists():
        print((ROOT / diffs).read_text(errors="replace"))
    passed = len(PASSED_TEST.findall(output))
    return judge(Tally(passed, len(names) - passed), status)


def google_test(program: Path, pattern: str) -> Tally:
    command = [str(program), "--gtest_brief=1", f"--gtest_filter=*{pattern}*"]
    return run_with_junit(command, "--gtest_output=xml:")


def unit(pattern: str) -> Tally:
    status, _ = run(["make", "-s", "unit_tests"])
    if status:
        return judge(Tally(), status)
    folder = ROOT / os.environ.get("BUILD", "build/core")
    tally = google_test(folder / "unit_tests", pattern)
    return tally if pattern else tally + google_test(folder / "fuzz_replay", "")


def regress(pattern: str) -> Tally:
    return installcheck("REGRESS", "sql/*.sql", pattern, "regression.diffs")


def isolation(pattern: str) -> Tally:
    specs = "test/isolation/specs/*.spec"
    return installcheck("ISOLATION", specs, pattern, "output_iso/regression.diffs")


def pytest(pattern: str, *options: str) -> Tally:
    command = [sys.executable, "-m", "pytest", "-q", "-k", pattern, *options]
    return run_with_junit(command, "--junit-xml=")


def python(pattern: str, *options: str) -> Tally:
    # A file's tests share their tables, so each file goes to one process.
    return pytest(pattern, f"--numprocesses={jobs()}", "--dist=loadfile", *options)


def count_tap(output: str, exit_status: int) -> Tally:
    """Counts one script's checks. One that never printed its plan has stopped early."""
    results = re.findall(r"^(not )?ok \d+(.*# (?i:skip))?", output, re.MULTILINE)
    failed = sum(bool(negation) for negation, _ in results)
    skipped = sum(bool(skip) and not negation for negation, skip in results)
    finished = re.search(rf"^1\.\.{len(results)}$", output, re.MULTILINE)
    tally = Tally(len(results) - failed - skipped, failed, skipped)
    return judge(tally, exit_status or int(not finished))


def tap(pattern: str) -> Tally:
    total = Tally()
    for script in perl_tests.run(pattern, jobs()):
        tally = count_tap(script.output, script.exit_status)
        if tally.failed:
            print(script.output, script.log_tails, sep="\n")
        print(f"{script.name}: {tally}", flush=True)
        total += tally
    return judge(total, 0)


def conformance(pattern: str) -> Tally:
    if not CONFORMANCE.is_dir():
        print("not run: the corpus is not at ../shared/conformance")
        return Tally(skipped=1)
    status, output = run_on_cluster([sys.executable, str(CONFORMANCE / "run"), f"*{pattern}*"])
    counts = re.search(r"^(\d+) passed, (\d+) failed$", output, re.MULTILINE)
    return judge(Tally(int(counts[1]), int(counts[2])) if counts else Tally(), status)


def s3(pattern: str) -> Tally:
    return python(f"s3 and ({pattern})" if pattern else "s3", "--all-on-s3")


def interop(pattern: str) -> Tally:
    return pytest(pattern, "test/interop")


def superset(pattern: str) -> Tally:
    return pytest(pattern, "test/superset")


def package(pattern: str) -> Tally:
    return pytest(pattern, "test/package")


def long(pattern: str) -> Tally:
    os.environ["CARBONLAKE_LONG"] = "1"
    return python(pattern, "-m", "stress")


def asan(pattern: str) -> Tally:
    return google_test(sanitized.build("asan", "address,undefined", "unit_tests", jobs()), pattern)


def tsan(pattern: str) -> Tally:
    return google_test(sanitized.build("tsan", "thread", "unit_tests", jobs()), pattern)


def fuzz(pattern: str) -> Tally:
    fuzzer = sanitized.build("fuzz", "address,undefined", "fuzzer", jobs())
    targets = sorted(path.name for path in sanitized.CORPUS.iterdir() if pattern in path.name)
    with ThreadPoolExecutor(jobs()) as pool:
        passed = list(pool.map(lambda target: sanitized.fuzz(fuzzer, target), targets))
    return judge(Tally(passed.count(True), passed.count(False)), 0)


DEFAULT_SUITES = (unit, regress, isolation, python, tap, conformance)
SUITES: dict[str, Callable[[str], Tally]] = {
    suite.__name__: suite
    for suite in (*DEFAULT_SUITES, s3, interop, superset, package, long, asan, tsan, fuzz)
}


def main() -> int:
    parser = argparse.ArgumentParser("./dev test", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=list(SUITES), help="default: the first six")
    parser.add_argument("pattern", nargs="?", default="", help="a part of the tests' names")
    options = parser.parse_args()

    total, summary = Tally(), []
    for name in [options.suite] if options.suite else [s.__name__ for s in DEFAULT_SUITES]:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        tally = SUITES[name](options.pattern)
        total += tally
        summary.append(f"{name:<12} {tally} in {time.monotonic() - start:.0f} s")
    print("== summary", *summary, total, sep="\n")
    return 0 if total.passed and not total.failed else 1


if __name__ == "__main__":
    sys.exit(main())

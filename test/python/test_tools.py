"""The test runner and the linters must be able to fail."""

import shutil
import subprocess

import pytest

from tools import ROOT, layers, lint, suites, tidy, unique_types
from tools.suites import Tally, count_tap


@pytest.mark.parametrize(
    ("tally", "exit_status", "expected"),
    [
        (Tally(3), 0, Tally(3)),
        (Tally(3, 2), 1, Tally(3, 2)),
        (Tally(3), -11, Tally(3, 1)),
        (Tally(), 0, Tally(0, 1)),
        (Tally(skipped=2), 0, Tally(0, 1, 2)),
    ],
)
def test_a_suite_fails_if_it_crashes_or_runs_nothing(tally, exit_status, expected):
    assert suites.judge(tally, exit_status) == expected


@pytest.mark.parametrize(
    ("output", "exit_status", "expected"),
    [
        ("ok 1 - a\nok 2\n1..2\n", 0, Tally(2)),
        ("ok 1\nnot ok 2 - b\nok 3 # skip why\n1..3\n", 1, Tally(1, 1, 1)),
        ("ok 1\n", 0, Tally(1, 1)),
        ("ok 1\n1..2\n", 0, Tally(1, 1)),
        ("Can't locate IPC/Run.pm in @INC\n", 2, Tally(0, 1)),
    ],
)
def test_tap_checks_are_counted(output, exit_status, expected):
    assert count_tap(output, exit_status) == expected


def test_a_type_defined_twice_is_found_unless_it_is_private():
    shared = "namespace a {\nstruct B {\n};\n}  // namespace a\n"
    private = "namespace a {\nnamespace {\nclass B {\n};\n}  // namespace\n}  // namespace a\n"
    assert unique_types.clashes({"x.h": shared, "y.cc": private}) == []
    assert unique_types.clashes({"x.h": shared, "y.h": shared}) == [
        "a::B is defined in x.h and y.h"
    ]


def test_junit_outcomes_are_counted(tmp_path):
    (tmp_path / "report.xml").write_text(
        "<testsuites><testsuite><testcase/><testcase><failure/></testcase>"
        "<testcase><error/></testcase><testcase><skipped/></testcase>"
        '<testcase status="notrun"/></testsuite></testsuites>'
    )
    assert suites.count_junit(tmp_path / "report.xml") == Tally(1, 2, 2)


@pytest.mark.parametrize(
    ("path", "header", "allowed"),
    [
        ("src/core/table/write/a.cc", '"core/base/b.h"', True),
        ("src/core/base/a.cc", "<vector>", True),
        ("src/capi/a.cc", '"carbonlake.h"', True),
        ("src/pg/scan/a.c", '"postgres.h"', True),
        ("src/core/parquet/a.cc", '"core/index/b.h"', False),
        ("src/core/parquet/a.cc", '"../exec/b.h"', False),
        ("src/core/base/a.cc", '"./core/exec/b.h"', False),
        ("src/core/delta/a.cc", '"log/../../exec/b.h"', False),
        ("src/pg/scan/a.c", '"../src/core/base/b.h"', False),
        ("src/pg/a.c", "<carbonlake/../../src/core/base/b.h>", False),
        ("src/pg/a.c", '"/repository/src/core/base/b.h"', False),
        ("src/core/table/a.cc", '"carbonlake/base.h"', False),
        ("src/capi/a.cc", "<postgres.h>", False),
        ("src/pg/a.c", '"core/base/b.h"', False),
        ("include/carbonlake/a.h", '"capi/bridge.h"', False),
        ("src/core/unheard_of/a.cc", "<vector>", False),
    ],
)
def test_include_direction(path, header, allowed):
    assert (layers.violations(path, f"#include {header}\n") == []) == allowed


def test_the_layers_check_fails_on_a_tree_with_a_wrong_include(tmp_path, monkeypatch, capsys):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setattr(lint, "ROOT", tmp_path)
    source = tmp_path / "src/core/store/s3/a.cc"
    source.parent.mkdir(parents=True)
    source.write_text('#include "core/base/b.h"\n')
    assert lint.check_layers()
    source.write_text('#include "core/base/b.h"\n#include "core/exec/b.h"\n')
    assert not lint.check_layers()
    assert "a.cc:2: this layer may not include core/exec/b.h" in capsys.readouterr().out


def test_batched_tidy_reports_findings_but_not_clashes(tmp_path):
    shutil.copy(ROOT / ".clang-tidy", tmp_path)
    private = "namespace {\nint Private() { return 1; }\n}\n"
    sources = {"a.cc": private, "b.cc": "int* pointer = 0;\n", "c.cc": private}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    (finding,) = tidy.check([tmp_path / name for name in sources])
    assert finding.startswith(f"{tmp_path}/b.cc:1:16: error: use nullptr")

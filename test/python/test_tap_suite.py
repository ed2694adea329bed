"""The TAP suite's counting must be able to fail."""

import pytest

from tools.suites import Tally, count_tap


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
def test_checks_are_counted(output, exit_status, expected):
    assert count_tap(output, exit_status) == expected

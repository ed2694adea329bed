"""Lets the tests use the modules of test/python."""

import sys

from tools import ROOT

sys.path.append(str(ROOT / "test/python"))

"""Prints, for each Delta table named, its number of rows and the sum of its column "a"."""

import sys

from harness.peers import read_delta

for location in sys.argv[1:]:
    values = read_delta(location)["a"].to_pylist()
    print(f"{len(values)}|{sum(values)}")

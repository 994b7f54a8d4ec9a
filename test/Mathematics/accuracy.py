# RUN: %python %source/tools/accuracy.py --points 24 > %t
# RUN: %python %s %t
"""A sample of the special functions' table is within the limits that the docs state."""

import sys
from pathlib import Path

rows = [line.strip("| \n").split(" | ") for line in Path(sys.argv[1]).read_text().splitlines()[2:]]
assert len(rows) == 24
for name, single, single_slope, double, double_slope in rows:
    limit = 1e-10 if name in ("`igamma`", "`igammac`", "`betainc`") else 1e-13
    assert float(single) <= 4 and max(float(double), float(double_slope)) <= limit, name
    # Rounding the square in exp(-x^2) costs up to x^2 ULP, and it underflows at 10.
    assert float(single_slope) <= (100 if name in ("`erf`", "`erfc`") else 4), name

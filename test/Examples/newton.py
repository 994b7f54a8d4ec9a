# RUN: %python %source/docs/examples/newton.py --size 127 --picture %t.svg > %t
# RUN: %python %s %t
# RUN: diff %t.svg %source/docs/colouring.svg

import sys
from pathlib import Path

from harness import assert_close

*steps, last = Path(sys.argv[1]).read_text().splitlines()
# Only the exact Jacobian converges so fast.
assert len(steps) <= 5, steps
# The published maximum of the Bratu problem's lower solution at a rate of 6.
assert_close(float(last.split()[-1]), 0.7971, rtol=1e-4)

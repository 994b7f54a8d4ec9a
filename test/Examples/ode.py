# RUN: %python %source/docs/examples/ode.py > %t
# RUN: %python %s %t

import sys
from pathlib import Path

import numpy as np
from harness import assert_close

rows = [line.split() for line in Path(sys.argv[1]).read_text().splitlines()[-4:]]
rates = {name: np.array(values, float) for name, *values in rows}
assert_close(rates["fitted"], rates["SciPy"], rtol=0, atol=2e-4)
assert_close(rates["fitted"], rates["truth"], rtol=0.05, atol=0)

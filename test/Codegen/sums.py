# RUN: %python %s
"""Long sums keep their digits, in every precision and configuration."""

import math

import numpy as np
from batch import Batch, op

with Batch() as batch:
    for dtype, rtol in ("f2", 1e-3), ("f4", 2e-6), ("f8", 4e-15):
        x = np.full((300, 1000), 0.1, dtype)
        total = np.array(math.fsum(x.ravel().tolist()))
        batch.expect(op("autodiff.reduce_sum"), [x], [total], rtol=rtol, atol=0)
    for special in np.inf, np.nan:
        batch.values(op("autodiff.reduce_sum"), [np.r_[np.ones(5000), special]], np.sum)

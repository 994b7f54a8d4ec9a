# RUN: %python %s
"""Shifted reads, whose borders fall before, on and after the edge of a vector."""

import numpy as np
from batch import Batch

rng = np.random.default_rng(0)
with Batch() as batch:
    for length, shift in (7, 1), (32, -1), (33, 16), (64, -17), (100, 50), (131, 3):
        batch.gradients(
            f"""%one = arith.constant 1.0 : f64
            %rolled = autodiff.roll %a, shifts = [{shift}], axes = [1] : $T0
            %padded = autodiff.pad %a, %one, low = [0, {abs(shift)}], high = [0, {-abs(shift)}] : $T0, f64
            %r = autodiff.mul %rolled, %padded : $T0, $T0
            return %r : $R0""",
            [rng.normal(size=(3, length))],
            lambda x, s=shift: np.roll(x, s, 1) * np.c_[np.ones((3, abs(s))), x[:, : -abs(s)]],
        )

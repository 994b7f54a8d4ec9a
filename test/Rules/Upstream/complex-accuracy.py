# RUN: %python %s
"""Each part of the result of a `complex` op is accurate, also where the textbook formula cancels or overflows."""

import mpmath as mp
import numpy as np
from harness import run

mp.mp.prec = 2200
NEAR_ZERO = [1e-9 + 2e-9j, -3e-20 + 1e-25j]
NEAR_AXES = [0.5 + 1e-12j, -2 + 1e-20j, 1e-15 - 1.5j]
HUGE = [1e300 - 2e300j, -1e-300 + 3e-300j]
CASES = {
    "sin": (mp.sin, mp.cos, NEAR_ZERO + NEAR_AXES),
    "cos": (mp.cos, lambda z: -mp.sin(z), NEAR_ZERO + NEAR_AXES),
    "tan": (mp.tan, None, [*NEAR_ZERO, *NEAR_AXES, 1 + 800j]),
    "tanh": (mp.tanh, None, [*NEAR_ZERO, *NEAR_AXES, 800 + 1j]),
    "exp": (mp.exp, mp.exp, NEAR_ZERO + NEAR_AXES),
    "expm1": (mp.expm1, mp.exp, NEAR_ZERO + NEAR_AXES),
    "log": (mp.log, lambda z: 1 / z, [*NEAR_AXES, *HUGE, 1 + 1e-9j]),
    "log1p": (mp.log1p, lambda z: 1 / (1 + z), NEAR_ZERO + HUGE),
    "sqrt": (mp.sqrt, lambda z: 0.5 / mp.sqrt(z), NEAR_AXES + HUGE),
    "rsqrt": (lambda z: 1 / mp.sqrt(z), None, NEAR_AXES + HUGE),
}

for name, (function, slope, points) in CASES.items():
    source = f"""!z = complex<f64>
    !t = tensor<?x!z>
    func.func private @g(%z: !t) -> !t {{
      %y = linalg.map {{ complex.{name} }} ins(%z : !t) outs(%z : !t)
      return %y : !t
    }}
    func.func @f(%z: !t) -> (!t, !t) {{
      %ones = autodiff.ones_like %z : !t
      %y, %dz = autodiff.vjp @g(%z, %ones), wrt = [0] : (!t, !t) -> (!t, !t)
      return %y, %dz : !t, !t
    }}"""
    expected = [[complex(function(mp.mpc(z))) for z in points]]
    expected += [[complex(slope(mp.mpc(z))).conjugate() for z in points]] if slope else []
    for configuration, results in run(source, [np.array(points)]).items():
        for got, want in zip(results, expected, strict=False):
            np.testing.assert_allclose(got.view(float), np.array(want).view(float), 1e-14, err_msg=f"{configuration}: {name}")

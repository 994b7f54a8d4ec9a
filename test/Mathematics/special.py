# RUN: %python %s
"""The special functions: to second order, in half precision, and at their awkward points."""

import numpy as np
from batch import Batch, op
from harness import expect_error
from scipy import special

rng = np.random.default_rng(0)
inf, nan = np.inf, np.nan

EVERYWHERE = {"sinc": np.sinc, **{f"bessel_{f}": getattr(special, f) for f in ["j0", "j1", "i0", "i1"]}}
SIGNED = {"lgamma": special.gammaln, "digamma": special.digamma, "bessel_i0e": special.i0e, "bessel_i1e": special.i1e}
POSITIVE = {f"bessel_{f}": getattr(special, f) for f in ["y0", "y1", "k0", "k1", "k0e", "k1e"]}
INCOMPLETE = {"igamma": special.gammainc, "igammac": special.gammaincc, "betainc": special.betainc}
# At -inf, -1, 0, 1, inf and NaN. None stands for an ordinary number.
ENDS = {
    "erfinv": [nan, -inf, 0, inf, nan, nan],
    "logit": [nan, nan, -inf, inf, nan, nan],
    "lgamma": [inf, inf, inf, 0, inf, nan],
    "digamma": [nan, nan, -inf, None, inf, nan],
    "bessel_j0": [0, None, 1, None, 0, nan],
    "bessel_j1": [0, None, 0, None, 0, nan],
    "bessel_i0": [inf, None, 1, None, inf, nan],
    "bessel_i1": [-inf, None, 0, None, inf, nan],
    **dict.fromkeys(["bessel_y0", "bessel_y1"], [nan, nan, -inf, None, 0, nan]),
    **dict.fromkeys(["bessel_k0", "bessel_k1", "bessel_k0e", "bessel_k1e"], [nan, nan, inf, None, 0, nan]),
}

with Batch() as batch:
    for functions, points in [
        (EVERYWHERE, [0, 1e-9, -0.2, 0.6, -2.5, 8.5]),
        (SIGNED, [-3.4, -0.3, 0.4, 1.3, 6.2, 30]),
        (POSITIVE, [0.4, 1.9, 2.1, 7.9, 8.1, 30]),
        ({"erfinv": special.erfinv, "logit": special.logit}, [0.1, 0.5, 0.8]),
    ]:
        for name, reference in functions.items():
            batch.gradients(op(f"autodiff.{name}"), [np.array(points)], reference, order=2, dynamic=False)
            batch.gradients(op(f"autodiff.{name}"), [np.array(points[-3:-1], "f2")], reference, dynamic=False)
    batch.gradients(op("autodiff.sinc"), [np.array([0.1j, 1 + 0.5j])], np.sinc, order=2)
    batch.gradients(op("autodiff.polygamma", "n = 2"), [np.array([0.8, 3, 20])], lambda x: special.polygamma(2, x), order=2)
    clamped = lambda x: special.logit(x.clip(0.25, 0.75))
    batch.gradients(op("autodiff.logit", "eps = 0.25"), [np.array([0, 0.4, 1])], clamped, order=2)

    for name, reference in INCOMPLETE.items():
        shapes = [np.array([[0.5], [3.0], [12.0]]), *([np.array(2.5)] if name == "betainc" else [])]
        x = np.array([0.2, 0.9] if name == "betainc" else [0.4, 2, 15])
        batch.gradients(op(f"autodiff.{name}"), [*shapes, x], reference, jvp=True, dynamic=False)
        batch.gradients(op(f"autodiff.{name}"), [*shapes, x], reference, wrt=[len(shapes)], order=2, dynamic=False)
    slope = lambda f, h=1e-3: (8 * (f(h) - f(-h)) - f(2 * h) + f(-2 * h)) / (12 * h)
    a, x = np.array([1.5, 4.0]), np.array([0.3, 0.7])
    batch.gradients(op("autodiff.igamma_slope"), [a, x], lambda a, x: slope(lambda h: special.gammainc(a + h, x)), wrt=[1], rtol=1e-6)
    in_b = lambda a, b, x: slope(lambda h: special.betainc(a, b + h, x))
    batch.gradients(op("autodiff.betainc_slope", "in_b = true"), [a, a, x], in_b, wrt=[2], rtol=1e-6)

    x = np.array([-inf, -1, 0, 1, inf, nan])
    for name, values in ENDS.items():
        reference = (EVERYWHERE | SIGNED | POSITIVE).get(name)
        expected = [reference(point) if value is None else value for point, value in zip(x, values, strict=True)]
        batch.expect(op(f"autodiff.{name}"), [x], [np.array(expected, float)], dynamic=False)
    a, x = np.array([1, 1, 0, -1, 1, nan, 1e6]), np.array([0, inf, 1, 1, -1, 1, 1e6 + 500])
    batch.values(op("autodiff.igamma"), [a, x], special.gammainc, rtol=1e-10)
    batch.values(op("autodiff.betainc"), [np.array(2.0), np.array(3.0), np.array([-1, 0, 1, 2, nan])], special.betainc)

expect_error(
    """func.func @f(%a: f64, %x: f64) -> f64 {
      %0 = autodiff.igamma_slope %a, %x : f64
      return %0 : f64
    }""",
    [1.0, 1.0],
    "'autodiff.igamma' in a shape parameter",
    at="igamma_slope",
    flags=["--grad"],
)

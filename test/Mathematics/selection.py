# RUN: %python %s
"""Running products and extrema, selection, searching, and scatters of extrema, against NumPy's."""

import numpy as np
from batch import Batch, op
from harness import expect_error

rng = np.random.default_rng(0)
SPECIAL = np.array([[2, -np.inf, np.nan, 2, np.inf, np.nan, -0.0, 0.0], [1, 1, 0, 1, 3, 3, -np.inf, 0]])


def spaced(*shape):
    return rng.permutation(np.prod(shape)).reshape(shape) / np.prod(shape) - 0.4


def running(combine, axis):
    def reference(x):
        values = combine.accumulate(x, axis)
        positions = np.where((values == x) | np.isnan(x), np.indices(x.shape)[axis], 0)
        return values, np.maximum.accumulate(positions, axis)

    return reference


def top_k(k, axis=-1, smallest=False):
    def reference(x):
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(ranks if smallest else -ranks, axis, stable=True).take(np.arange(k), axis)
        return np.take_along_axis(x, order, axis), order

    return op("autodiff.top_k", f"k = {k}, axis = {axis}, smallest = {str(smallest).lower()}"), reference


def scatter(combine):
    def reference(x, indices, updates):
        out = x.copy()
        combine.at(out, (np.arange(len(x))[:, None], indices), updates)
        return out

    return reference


TIES = """func.func private @g(%x: $T0, %at: $T1, %updates: $T2) -> $T0 {
  %r = autodiff.max_along_axis %x, %at, %updates, axis = 0 : $T0, $T1, $T2
  return %r : $T0
}
func.func @f(%x: $T0, %at: $T1, %updates: $T2, %dout: $T0) -> ($T0, $T2) {
  %r:3 = autodiff.vjp @g(%x, %at, %updates, %dout), wrt = [0, 2] : ($T0, $T1, $T2, $T0) -> ($T0, $T0, $T2)
  return %r#1, %r#2 : $T0, $T2
}"""

with Batch() as batch, np.errstate(invalid="ignore"):
    for x in SPECIAL, SPECIAL.astype("f2"), rng.integers(-3, 3, (2, 9), "i1"):
        batch.values(op("autodiff.argmin", "axis = 1"), [x], lambda x: x.argmin(1), dynamic=False)
        batch.values(op("autodiff.cummax", "axis = 1"), [x], running(np.maximum, 1), dynamic=False)
        batch.values(op("autodiff.cummin", "axis = -1"), [x], running(np.minimum, 1), dynamic=False)
    for name, combine in ("max", np.maximum), ("min", np.minimum):
        batch.gradients(op(f"autodiff.cum{name}", "axis = 0"), [spaced(6, 2)], running(combine, 0), jvp=True)
        along = op(f"autodiff.{name}_along_axis", "axis = 1")
        both = spaced(2, 9)
        batch.gradients(along, [both[:, :3], rng.integers(-3, 3, (2, 6)), both[:, 3:]], scatter(combine), jvp=True)
        batch.values(along, [np.zeros((2, 4)), rng.integers(0, 4, (2, 8)), SPECIAL], scatter(combine), dynamic=False)
        many = rng.integers(0, 1000, (2, 1, 100_000))
        batch.values(along, [np.full((1, 1000), 900), *many], scatter(combine), dynamic=False)
    inputs = [np.array([1.0, 0, 5]), np.array([0, 0, 1, 1]), np.array([1.0, 1, 2, 1]), np.array([6.0, 7, 8])]
    batch.expect(TIES, inputs, [np.array([2.0, 0, 8]), np.array([2.0, 2, 7, 0])])

    zeros = np.array([[2, 0, 3, 0.5], [0, -1, 0, 2]])
    for x in zeros, zeros.T + 1j * spaced(4, 2):
        batch.gradients(op("autodiff.cumprod", "axis = 1"), [x], lambda x: x.cumprod(1), order=2, jvp=True)
    batch.values(op("autodiff.cumprod", "axis = 0"), [np.arange(1, 16)], np.cumprod)

    extremes = np.array([-(2**63), 2**63 - 1, -(2**63), 2**63 - 1])
    for x, *options in [
        (SPECIAL, 8), (SPECIAL, 5, -1, True), (SPECIAL, 0), (extremes, 4), (extremes, 3, 0, True),
        *((rng.integers(0, 40, (100, 20), "i4"), k, 0) for k in (1, 2, 3, 4, 7, 30)),
    ]:  # fmt: skip
        source, reference = top_k(*options)
        batch.values(source, [x], reference, dynamic=False)
    source, reference = top_k(3)
    batch.gradients(source, [spaced(2, 7)], reference, jvp=True)

    for side in "left", "right":
        search = op("autodiff.searchsorted", f"right = {str(side == 'right').lower()}")
        each = lambda rows, values, s=side: np.array([np.searchsorted(*pair, s) for pair in zip(rows, values, strict=True)])
        batch.values(search, [np.sort(SPECIAL), SPECIAL[::-1].reshape(2, 2, 4)], each)
        for size in 0, 50:
            batch.values(search, [np.arange(size) // 3, rng.integers(-2, 20, (3, 9))], lambda a, v, s=side: np.searchsorted(a, v, s))

    for start, count in (1, 2), (-3, 3), (4, 0):
        take = lambda x, start, count: x[:, start:][:, :count]
        source = "%r = autodiff.narrow %a, %b, %c, axis = 1 : $T0, index, index -> $R0\nreturn %r : $R0"
        batch.gradients(source, [spaced(2, 4), start, count], take, jvp=True)

SOURCE = """func.func @f(%x: tensor<?xf64>, %start: index, %count: index) -> tensor<?xf64> {
  %r = autodiff.narrow %x, %start, %count, axis = 0 : tensor<?xf64>, index, index
  return %r : tensor<?xf64>
}"""
for start, count in (2, 3), (-5, 1), (1, -1):
    expect_error(SOURCE, [np.ones(4), start, count], "out of (range|bounds)|negative", at="autodiff.narrow")
SOURCE = """func.func @f(%x: tensor<?xf64>) -> tensor<5xf64> {
  %r:2 = autodiff.top_k %x, k = 5 : tensor<?xf64>
  return %r#0 : tensor<5xf64>
}"""
expect_error(SOURCE, [np.ones(4)], "cannot take 5 entries of an axis of extent 4", at="autodiff.top_k")

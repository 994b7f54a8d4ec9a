# RUN: %python %s
"""The values of reductions and scans, against NumPy."""

import numpy as np
from batch import Batch, op

np.seterr(all="ignore")
rng = np.random.default_rng(0)

REDUCTIONS = {
    "reduce_sum": ("ifc", lambda x, **along: np.sum(x, dtype=x.dtype, **along)),
    "reduce_prod": ("ifc", lambda x, **along: np.prod(x, dtype=x.dtype, **along)),
    "reduce_mean": ("fc", lambda x, **along: np.sum(x, **along) / np.sum(x * 0 + 1, **along)),
    "reduce_max": ("bif", np.max),
    "reduce_min": ("bif", np.min),
    "logsumexp": ("f", lambda x, **along: np.log(np.sum(np.exp(x), **along))),
}


def draw(shape, dtype):
    kind = np.dtype(dtype).kind
    if kind in "bi":
        return rng.random(shape) < 0.7 if kind == "b" else rng.choice([-99, -1, 3], shape).astype(dtype)
    values = rng.uniform(0.8, 1.25, shape) * rng.choice([-1, 1], shape, p=[0.2, 0.8])
    return np.asarray(values * np.exp(1j * values) if kind == "c" else values).astype(dtype)


def check_reductions(batch, x, axes, keep=False, **options):
    listed = "" if axes is None else f", axes = array<i64{': ' * bool(axes)}{str(axes)[1:-1]}>"
    along = {"axis": None if axes is None else tuple(axes), "keepdims": keep}
    for name, (kinds, reference) in REDUCTIONS.items():
        if x.dtype.kind in kinds and (x.size or name not in ("reduce_max", "reduce_min")):
            source = op(f"autodiff.{name}", f"keep_dims = {str(keep).lower()}{listed}")
            batch.values(source, [x], lambda x, f=reference: f(x, **along), **options)


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def check_along_axis(batch, x, axis, **options):
    def check(name, reference):
        batch.values(op(f"autodiff.{name}", f"axis = {axis}"), [x], reference, **options)

    if x.dtype.kind in "bif" and x.shape[axis]:
        check("argmax", lambda x: x.argmax(axis))
    if x.dtype.kind == "f":
        check("softmax", lambda x: np.exp(log_softmax(x, axis)))
        check("log_softmax", lambda x: log_softmax(x, axis))
    if x.dtype.kind in "ifc":
        check("cumsum", lambda x: x.cumsum(axis, x.dtype))


with Batch() as batch:
    x = draw((2, 3, 19), "f4")
    for axes, keep in [(None, False), ([-1], True), ([0], False), ([2, 0], True)]:
        check_reductions(batch, x, axes, keep)
    check_reductions(batch, x, [], dynamic=False)
    check_reductions(batch, draw((), "f8"), None)
    check_reductions(batch, draw((2, 0), "f8"), [1])
    for axis in 0, -1:
        check_along_axis(batch, x, axis)
        check_along_axis(batch, draw((2, 0), "f4"), axis, dynamic=False)
    for dtype in "?", "i1", "i8", "f2", "f8", "c8":
        check_reductions(batch, draw((5, 3), dtype), [0], dynamic=False)
        check_along_axis(batch, draw((5, 3), dtype), -1, dynamic=False)

    inf, nan = np.inf, np.nan
    rows = np.array([[1000, 999, -inf], [-inf, -inf, -inf], [1, inf, inf], [2, nan, nan]], "f4")
    check_along_axis(batch, rows, 1, dynamic=False)
    batch.values(op("autodiff.reduce_max", "axes = array<i64: 1>"), [rows], lambda x: x.max(1))
    batch.values(op("autodiff.reduce_min", "axes = array<i64: 1>"), [rows], lambda x: x.min(1))
    totals = np.array([1000 + np.log1p(np.exp(-1)), -inf, inf, nan])
    batch.expect(op("autodiff.logsumexp", "axes = array<i64: 1>"), [rows], [totals])

    x = np.array([[1, 2, 4], [8, 16, 32]], "f4")
    for flags, sums in [
        ("exclusive = true", [[0, 1, 3], [0, 8, 24]]),
        ("reverse = true", [[7, 6, 4], [56, 48, 32]]),
        ("exclusive = true, reverse = true", [[6, 4, 0], [48, 32, 0]]),
    ]:
        batch.expect(op("autodiff.cumsum", f"axis = 1, {flags}"), [x], [np.array(sums, "f4")])

    # In its own type, each of these sums would stall or overflow.
    hundreds, tenths = np.full(3000, 100, "f2"), np.full(1 << 20, 0.1, "f4")
    batch.values(op("autodiff.reduce_mean"), [hundreds], np.mean)
    batch.values(op("autodiff.reduce_sum"), [hundreds / 100], np.sum)
    batch.values(op("autodiff.reduce_sum"), [tenths], np.sum)
    batch.values(op("autodiff.cumsum", "axis = 0"), [tenths], np.cumsum)
    batch.expect(op("autodiff.reduce_sum"), [np.array([2**53, 1])], [np.array(2**53 + 1)])

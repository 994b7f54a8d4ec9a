# RUN: %python %s
"""The values of ops on shapes and of rearrangements, against NumPy."""

import itertools

import numpy as np
from batch import Batch, op

LARGEST = 2**63 - 1


def counting(*shape, dtype="f4"):
    values = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    return values % 3 == 0 if dtype == "?" else values.astype(dtype)


def array(*values):
    return f"array<i64{': ' if values else ''}{', '.join(map(str, values))}>"


def with_shape(batch, name, inputs, shape, expected, attributes=""):
    """Checks an op whose last operand is `shape`: as a constant, and known only at run time."""
    types = [f"$T{i}" for i in range(len(inputs))] + [f"tensor<{len(shape)}xi64>"]

    def body(operand):
        operands = ", ".join([*["%a"][: len(inputs)], operand])
        return f"""%r = autodiff.{name} {operands}{attributes} : {", ".join(types)} -> $R0
                   return %r : $R0"""

    entries = f"dense<{list(shape) or ''}>"
    constant = f"%shape = arith.constant {entries} : {types[-1]}\n"
    batch.expect(constant + body("%shape"), inputs, [expected])
    last = f"$T{len(inputs)} to {types[-1]}"
    given = f"%shape = tensor.cast {['%a', '%b'][len(inputs)]} : {last}\n"
    batch.expect(given + body("%shape"), [*inputs, np.array(shape, "i8")], [expected])


def check_shapes(batch):
    for shape in (), (2, 0, 3):
        batch.values(op("autodiff.shape_of"), [counting(*shape)], lambda x: np.array(x.shape, "i8"))
    for dtype in "i1", "f2", "c16":
        positions = np.indices((2, 3))[1].astype(dtype)
        with_shape(batch, "iota", [], (2, 3), positions, ", axis = -1")
    for small, large in [((), ()), ((3, 1), (2, 3, 4)), ((1, 4), (0, 4)), ((2, 1), (1, 2, 1))]:
        x, y = counting(*small), counting(*large, dtype="i4")
        with_shape(batch, "broadcast_to", [x], large, np.broadcast_to(x, large))
        padded = (1,) * (len(large) - len(small)) + small
        sums = y.sum(tuple(i for i, n in enumerate(padded) if n == 1), "i4").reshape(small)
        with_shape(batch, "sum_to_shape", [y], small, sums)
    with_shape(batch, "sum_to_shape", [np.ones((3000, 2), "f2")], (1, 2), np.full((1, 2), 3000.0))
    for old, new in [((2, 6), (3, -1, 2)), ((1, 1), ()), ((), (-1,)), ((0, 3), (5, -1))]:
        with_shape(batch, "reshape", [counting(*old)], new, counting(*old).reshape(new))

    for a, b, axes in [
        ([2, 1, 3, 1], [4, 1, 5], ([1, 3], [0, 2])),
        ([], [1, 0], ([0, 1], [])),
        ([1, 1], [1, 1], ([], [])),
    ]:
        body = """%r:2 = autodiff.broadcast_gradient_args %a, %b : $T0, $T1
                  return %r#0, %r#1 : tensor<?xi64>, tensor<?xi64>"""
        batch.expect(body, [np.array(a, "i8"), np.array(b, "i8")], axes, dynamic=False)


def check_slices(batch):
    bounds = [None, -LARGEST - 1, -6, -2, -1, 0, 2, 5, LARGEST]
    steps = [1, -1, 2, -3, LARGEST, -LARGEST - 1]
    cases = list(itertools.product(bounds, bounds, steps))
    chosen = [cases[i] for i in np.random.default_rng(0).choice(len(cases), 24, replace=False)]
    for i, (start, stop, step) in enumerate([(None, None, -1), (1, -1, 1), (3, -9, -2), *chosen]):
        x = counting(2, 5 if i % 8 != 7 else 0)
        given = {"axis": -1, "start": start, "stop": stop, "step": step}
        attributes = ", ".join(f"{name} = {n}" for name, n in given.items() if n is not None)
        batch.expect(op("autodiff.slice", attributes), [x], [x[:, start:stop:step]])


def pad(x, value, low, high):
    widths = [(max(a, 0), max(b, 0)) for a, b in zip(low, high, strict=True)]
    padded = np.pad(x, widths, constant_values=value)
    ends = zip(low, high, padded.shape, strict=True)
    return padded[tuple(slice(max(-a, 0), n + min(b, 0)) for a, b, n in ends)]


def check_rearrangements(batch, x, dynamic):
    def check(name, attributes, inputs, expected):
        batch.expect(op(f"autodiff.{name}", attributes), inputs, [expected], dynamic=dynamic)

    value = np.ones((), x.dtype)
    check("transpose", f"permutation = {array(-1, 0, 1)}", [x], x.transpose(2, 0, 1))
    check("reverse", f"axes = {array(-1, 0)}", [x], x[::-1, :, ::-1])
    check("roll", f"shifts = {array(-4, 41)}, axes = {array(1, -1)}", [x], np.roll(x, (-4, 41), (1, 2)))
    check("tile", f"multiples = {array(2, 1, 3, 2)}", [x], np.tile(x, (2, 1, 3, 2)))
    check("concat", "axis = -2", [x, x[:, :0], x[:, 1:]], np.concatenate([x, x[:, 1:]], 1))
    low, high = (1, 0, -2), (0, 2, 3)
    check("pad", f"low = {array(*low)}, high = {array(*high)}", [x, value], pad(x, value, low, high))


def check_edges(batch):
    x = counting(3, 1, 2)
    for name, attributes, expected in [
        ("expand_dims", "axis = -1", x[..., None]),
        ("squeeze", "axis = 1", x[:, 0]),
        ("reverse", f"axes = {array()}", x),
        ("roll", f"shifts = {array(1, -LARGEST - 1)}, axes = {array(0, 0)}", np.roll(x, 2, 0)),
        ("tile", f"multiples = {array(1, 0, 1)}", x[:, :0]),
        ("concat", "axis = 0", x),
    ]:
        batch.expect(op(f"autodiff.{name}", attributes), [x], [expected])
    # One side removes more than all of x.
    widths = f"low = {array(-5)}, high = {array(4)}"
    batch.expect(op("autodiff.pad", widths), [counting(3), np.float32(9)], [np.full(2, 9.0)])


with Batch() as batch:
    check_shapes(batch)
    check_slices(batch)
    check_rearrangements(batch, counting(2, 3, 19), dynamic=True)
    check_rearrangements(batch, counting(2, 0, 3), dynamic=True)
    for dtype in "?", "i1", "f2", "c16":
        check_rearrangements(batch, counting(2, 3, 5, dtype=dtype), dynamic=False)
    check_edges(batch)

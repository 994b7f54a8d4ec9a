# RUN: %python %s
"""The rules of shape, indexing and reduction ops, and of matmul, against finite differences."""

import numpy as np
from batch import Batch, op
from scipy import special

rng = np.random.default_rng(2)


def draw(*shape):
    return rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)


def check(name, attributes, inputs, reference):
    batch.gradients(op(f"autodiff.{name}", attributes), inputs, reference, order=2, jvp=True)


def ints(*values):
    return f"array<i64{': ' if values else ''}{', '.join(map(str, values))}>"


def add_along_rows(x, indices, updates):
    result = x.copy()
    np.add.at(result, (np.arange(len(indices))[:, None], indices), updates)
    return result


def add_at(x, indices, updates):
    x = x.copy()
    np.add.at(x, (slice(None), indices), updates)
    return x


def put(x, indices, updates):
    x = x.copy()
    x[tuple(indices.T)] = updates
    return x


def scan(x):
    """Exclusive and from the end."""
    return np.cumsum(x[:, ::-1], 1)[:, ::-1] - x


x, cube, shape = draw(2, 3), draw(2, 3, 2), lambda *extents: np.array(extents)
with Batch() as batch:
    # A shape operand has a static length, so these spell out their types.
    for name, source, target, reference in [
        ("broadcast_to", draw(3, 1), shape(2, 3, 4), np.broadcast_to),
        ("sum_to_shape", cube, shape(3, 1), lambda x, _: x.sum((0, 2))[:, None]),
        ("reshape", cube, shape(-1, 4), np.reshape),
    ]:
        body = f"""%shape = arith.constant dense<{target.tolist()}> : tensor<{target.size}xi64>
          %r = autodiff.{name} %a, %shape : $T0, tensor<{target.size}xi64> -> $R0
          return %r : $R0"""
        batch.gradients(body, [source], lambda x, f=reference, t=target: f(x, t), order=2)

    check("transpose", f"permutation = {ints(2, 0, 1)}", [cube], lambda x: x.transpose(2, 0, 1))
    check("expand_dims", "axis = -2", [x], lambda x: x[:, None])
    check("squeeze", "axis = 1", [draw(2, 1)], lambda x: x[:, 0])
    check("slice", "axis = 1, start = 1", [x], lambda x: x[:, 1:])
    check("slice", "axis = 0, start = -1, step = -2", [draw(5, 2)], lambda x: x[-1::-2])
    check("concat", "axis = 1", [x, draw(2, 0), draw(2, 1)], lambda *xs: np.concatenate(xs, 1))
    check("reverse", f"axes = {ints(0, 2)}", [cube], lambda x: x[::-1, :, ::-1])
    check("roll", f"shifts = {ints(4)}, axes = {ints(1)}", [x], lambda x: np.roll(x, 4, 1))
    check("tile", f"multiples = {ints(2, 1, 2)}", [x], lambda x: np.tile(x, (2, 1, 2)))
    check(
        "pad",
        f"low = {ints(1, -1)}, high = {ints(0, 2)}",
        [x, draw()],
        lambda x, value: np.pad(x[:, 1:], [(1, 0), (0, 2)], constant_values=value),
    )

    repeated = np.array([2, -1, 0, 2])
    check("gather", "axis = 1", [x, repeated.reshape(2, 2)], lambda x, i: x[:, i])
    check("index_add", "axis = 1", [x, repeated, draw(2, 4)], add_at)
    for picks in repeated.reshape(2, 2), repeated[:2, None]:
        check("take_along_axis", "axis = 1", [x, picks], lambda x, i: np.take_along_axis(x, i, 1))
    check("add_along_axis", "axis = 1", [x, np.array([[2, -1], [0, 1]]), draw(2, 2)], add_along_rows)
    places = np.array([[1, 2], [0, -1], [1, 2]], "i4")
    lists = "tensor<3x2xi32>"
    for body, inputs, reference in [
        (f"gather_nd %a, %i : $T0, {lists}", [x], lambda x: x[tuple(places.T)]),
        (f"scatter_nd %a, %i, %b : $T0, {lists}, $T1", [x, draw(3)], lambda x, u: put(x, places, u)),
    ]:
        source = f"""%i = arith.constant dense<{places.tolist()}> : {lists}
          %r = autodiff.{body} -> $R0
          return %r : $R0"""
        batch.gradients(source, inputs, reference, order=2, jvp=True)

    REDUCTIONS = {f"reduce_{name}": getattr(np, name) for name in ["sum", "mean", "prod", "max", "min"]}
    for name, reduce in (REDUCTIONS | {"logsumexp": special.logsumexp}).items():
        check(name, "", [x], reduce)
        check(name, f"axes = {ints(0, -1)}", [cube], lambda x, f=reduce: f(x, (0, 2)))
        kept = f"axes = {ints(1)}, keep_dims = true"
        check(name, kept, [cube], lambda x, f=reduce: f(x, 1, keepdims=True))
    check("reduce_prod", f"axes = {ints(1)}", [np.array([[0, 2, 3], [0, 0, 2.0]])], lambda x: x.prod(1))
    check("reduce_prod", "", [x + 1j * draw(2, 3)], np.prod)
    check("softmax", "axis = 0", [x], lambda x: special.softmax(x, 0))
    check("log_softmax", "", [x], lambda x: special.log_softmax(x, -1))
    check("cumsum", "axis = 0", [x], lambda x: x.cumsum(0))
    check("cumsum", "axis = 1, exclusive = true, reverse = true", [x], scan)

    def adjoint(a):
        return a.swapaxes(-1, -2).conj()

    for a, b in [(x, draw(3, 4)), (draw(3), draw(2, 3, 2)), (x, draw(3)), (draw(3), draw(3))]:
        check("matmul", "", [a, b], np.matmul)
    check("matmul", "", [draw(2, 1, 2, 3), draw(3, 3, 2)], np.matmul)
    a, b = cube + 1j * draw(2, 3, 2), draw(4, 3) + 1j * draw(4, 3)
    both = "adjoint_a = true, adjoint_b = true"
    check("matmul", both, [a, b], lambda a, b: adjoint(a) @ adjoint(b))
    check("matmul", "adjoint_a = true", [draw(2, 19, 21), draw(19, 23)], lambda a, b: adjoint(a) @ b)

    ties = """
    func.func @g(%x: $T0) -> tensor<f64> {
      %r = autodiff.REDUCTION %x : $T0
      return %r : tensor<f64>
    }
    func.func @f(%x: $T0) -> $T0 {
      %r:2 = autodiff.grad @g(%x), wrt = [0] : ($T0) -> (tensor<f64>, $T0)
      return %r#1 : $T0
    }"""
    for name, point, gradient in [
        ("reduce_max", [3, 1, 3], [0.5, 0, 0.5]),
        ("reduce_min", [1, 1, 1], [1 / 3] * 3),
        ("logsumexp", [-np.inf, 0, 0], [0, 0.5, 0.5]),
        ("logsumexp", [-np.inf] * 3, [0] * 3),
    ]:
        batch.expect(ties.replace("REDUCTION", name), [np.array(point, float)], [np.array(gradient, float)])

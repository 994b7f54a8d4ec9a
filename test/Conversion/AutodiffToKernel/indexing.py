# RUN: %python %s
"""The values of ops that take tensors of indices, against NumPy."""

import numpy as np
from batch import Batch, op

rng = np.random.default_rng(0)


def draw(shape, dtype):
    return rng.integers(0, 2 if dtype == "?" else 9, shape).astype(dtype)


def gather_nd(x, indices):
    slices = [x[tuple(indices[place])] for place in np.ndindex(indices.shape[:-1])]
    return np.array(slices, x.dtype).reshape(indices.shape[:-1] + x.shape[indices.shape[-1] :])


def scatter_nd(x, indices, updates):
    x = x.copy()
    for place in np.ndindex(indices.shape[:-1]):
        x[tuple(indices[place])] = updates[place]
    return x


def index_add(x, indices, updates):
    x = x.copy()
    np.add.at(x, (slice(None), indices), updates)
    return x


def check_along_axis(batch, x, indices):
    picked = x.take(indices, 1)
    batch.expect(op("autodiff.gather", "axis = -2"), [x, indices], [picked])
    if x.dtype != bool:
        updates = draw(picked.shape, x.dtype)
        batch.values(op("autodiff.index_add", "axis = 1"), [x, indices, updates], index_add)


def check_coordinates(batch, x, indices):
    """The number of coordinates is static, whatever else is."""
    picked = gather_nd(x, indices)
    updates = draw(picked.shape, x.dtype)
    lists = f"tensor<{'?x' * (indices.ndim - 1)}{indices.shape[-1]}xi{8 * indices.itemsize}>"
    body = f"""%lists = tensor.cast %b : $T1 to {lists}
               %picked = autodiff.gather_nd %a, %lists : $T0, {lists} -> $R0
               %updated = autodiff.scatter_nd %a, %lists, %c : $T0, {lists}, $T2
               return %picked, %updated : $R0, $R1"""
    batch.expect(body, [x, indices, updates], [picked, scatter_nd(x, indices, updates)])


with Batch() as batch:
    for dtype, index in [("f4", "i8"), ("?", "i4"), ("i2", "i8"), ("f2", "i4"), ("c16", "i8")]:
        x = draw((3, 4, 19), dtype)
        check_along_axis(batch, x, np.array([[3, -4, 3], [-1, 1, 0]], index))
        check_coordinates(batch, x, np.array([[[0, 1], [2, -1]], [[-3, 1], [2, 3]]], index))
        indices = rng.integers(-4, 4, (2, 5, 19)).astype(index)
        taken = np.take_along_axis(x[:2], indices, 1)
        batch.expect(op("autodiff.take_along_axis", "axis = 1"), [x, indices], [taken])

    x = draw((3, 4, 2), "f8")
    for shape in (), (0,):
        check_along_axis(batch, x, np.full(shape, -1))
    for shape in (3,), (0, 2), (2, 0):
        check_coordinates(batch, x, np.full(shape, -1))

    # Many updates meet in few places: no two of them may be lost, or reordered.
    x, indices, updates = np.zeros((1, 3), "f4"), rng.integers(0, 3, 100_000), draw(100_000, "f4")
    batch.values(op("autodiff.index_add", "axis = 1"), [x, indices, updates[None]], index_add)
    check_coordinates(batch, x[0], indices[:, None])
    ones = [np.zeros(1, "f2"), np.zeros(3000, "i4"), np.ones(3000, "f2")]
    batch.expect(op("autodiff.index_add"), ones, [np.array([3000.0])])

    for dtype in "?", "i4", "f2", "c8":
        indices = np.array([[0, -1], [2, 1]])
        batch.expect(op("autodiff.one_hot"), [indices, 3], [np.eye(3, dtype=dtype)[indices]])
    for p in rng.permutation(37), np.array([-1, 0, 1], "i4"), np.zeros(0, "i8"):
        inverse = np.argsort(p % max(len(p), 1)).astype(p.dtype)
        batch.expect(op("autodiff.invert_permutation"), [p], [inverse])

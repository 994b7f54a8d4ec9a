# RUN: %python %s
"""Products that are large enough for the GEMM, on views and on batches that broadcast at run time."""

import itertools

import numpy as np
from batch import Batch, op

rng = np.random.default_rng(0)
a, b = rng.normal(size=(40, 24)), rng.normal(size=(24, 12))
ANY = "tensor<?x?xf64>"


def product_of(views):
    """`views` turn `%v0`, which is `%a`, into the left factor."""
    lines = [f"%v0 = tensor.cast %a : $T0 to {ANY}"]
    lines += [f"%v{i + 1} = autodiff.{view.format(f'%v{i}')} : {ANY}" for i, view in enumerate(views)]
    lines.append(f"%r = autodiff.matmul %v{len(views)}, %b : {ANY}, $T1 -> $R0")
    return "\n".join([*lines, "return %r : $R0"])


TRANSPOSE = "transpose {}, permutation = [1, 0]"
with Batch() as batch:
    for views, given, left in [
        (["slice {}, axis = 0, start = 3, step = 2"], a, lambda a: a[3::2]),
        (["reverse {}, axes = [0, 1]"], a, lambda a: a[::-1, ::-1]),
        (["slice {}, axis = 0, start = 40"], a, lambda a: a[40:]),
        ([TRANSPOSE, "slice {}, axis = 0, stop = -5"], a.T.copy(), lambda a: a.T[:-5]),
        (["slice {}, axis = 1, start = 30, step = -1", TRANSPOSE], a.T.copy(), lambda a: a[:, 30::-1].T),
        (["slice {}, axis = 0, start = 2", "slice {}, axis = 0, start = 1, step = 3"], a, lambda a: a[3::3]),
    ]:
        batch.gradients(product_of(views), [given, b], lambda a, b, left=left: left(a) @ b)

    for left, right in itertools.product([(3, 2), (1, 2), (3, 1), (1, 1)], [(3, 2), (1, 2), (1,)]):
        factors = [rng.normal(size=(*left, 9, 10)), rng.normal(size=(*right, 10, 11))]
        batch.gradients(op("autodiff.matmul"), factors, np.matmul)

    # These transpose, and then merge axes into the rows or the depth of a matrix.
    sizes = {"i": 6, "j": 17, "k": 9, "l": 5, "m": 1}
    for equation in "ijk,lj->lki", "jmik,klj->il", "ijk,ljk->kli", "ikj,kl->lji":
        factors = [rng.normal(size=[sizes[x] for x in labels]) for labels in equation.split("->")[0].split(",")]
        source = op("autodiff.einsum", f'equation = "{equation}"')
        batch.gradients(source, factors, lambda a, b, equation=equation: np.einsum(equation, a, b), dynamic=False)

    # Many rows times a tiny matrix are no work for the GEMM.
    for depth, columns in (5, 7), (8, 8), (6, 3):
        factors = [rng.normal(size=(37, depth)), rng.normal(size=(depth, columns))]
        batch.gradients(op("autodiff.matmul"), factors, np.matmul, dynamic=False)

    # The sum of a broadcast product is a contraction too.
    batch.gradients(
        """%x = autodiff.expand_dims %a, axis = 2 : $T0
        %p = autodiff.mul %x, %b : tensor<40x24x1xf64>, tensor<24x12xf64>
        %r = autodiff.reduce_sum %p, axes = [1] : tensor<40x24x12xf64>
        return %r : tensor<40x12xf64>""",
        [a, b],
        np.matmul,
        dynamic=False,
    )

# RUN: %python %s
"""Every method recovers a matrix from its products, and finds few colours for regular patterns."""

import mlir_autodiff as ad
import numpy as np
from commands import raises
from scipy import sparse

RESULTS = "tensor<2xi64>, !list, !list, tensor<?xi32>, tensor<?xi32>, !list"
SOURCE = f"""!list = tensor<?xi64>
func.func @main(%none: !list, %rows: !list, %columns: !list, %n: index) -> ({RESULTS}) {{
  %sets = autodiff.unite %none, %columns, %rows : !list
  %ticket = autodiff.colour_pattern %rows, %sets, %n, site = 1, method = "METHOD" : !list, !list, index
  %r:6 = autodiff.read_colouring %ticket : tensor<i64>
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5 : {RESULTS}
}}"""
COLOUR = {m: ad.compile(SOURCE.replace("METHOD", m)) for m in ("columns", "rows", "both", "star")}
rng = np.random.default_rng(0)


def count_colours(pattern, method):
    """Checks the colouring of a random matrix with `pattern`, whose entries are given twice."""
    a = sparse.csr_array(pattern != 0).astype(float)
    a.data = rng.integers(1, 1000, a.nnz).astype(float)
    a = sparse.csr_array(a + a.T) if method == "star" and (a != 0).nnz == (a + a.T).nnz else a
    a.sort_indices()
    rows, columns = rng.permutation(np.tile(a.tocoo().coords, 2), axis=1)
    counts, indptr, indices, *colours, places = COLOUR[method](np.zeros(a.shape[0], int), rows, columns + 1, a.shape[1])
    assert np.array_equal(indptr, a.indptr) and np.array_equal(indices, a.indices)
    products = [side @ (own == c).astype(float) for side, own, n in zip((a, a.T), colours, counts, strict=True) for c in range(n)]
    assert np.array_equal(np.concatenate([[], *products])[places], a.data), method
    return tuple(counts)


for size, density in [(1, 1), (7, 0), (9, 0.3), (40, 0.05), (40, 0.5), (150, 0.02), (300, 0.95)]:
    pattern = rng.random((size, size)) < density
    hubs = pattern | (np.arange(size) < 2)
    for method in COLOUR:
        for each in pattern, pattern | pattern.T, hubs | hubs.T:
            count_colours(each, method)
        if method != "star":
            count_colours(pattern[: size // 2], method)

line = sparse.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(30, 30))
assert count_colours(line, "both") == count_colours(line, "star") == (3, 0)
assert count_colours(sparse.kronsum(line, line), "columns") == (5, 0)
assert count_colours(np.ones((2, 50)), "both") == (0, 2)
arrow = np.eye(50)
arrow[0] = arrow[:, 0] = 1
assert [count_colours(arrow, m) for m in COLOUR] == [(50, 0), (0, 50), (2, 1), (2, 0)]

for rows, columns, error in ([3], [1], "index 3 is out of range"), ([0], [-5], "names no set"), ([0], [9], "column 8 is out of range"):
    raises(ad.CallError, error, COLOUR["both"], [0, 0], rows, columns, 4)

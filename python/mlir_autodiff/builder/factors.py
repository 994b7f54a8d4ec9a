# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Factorizations in the forms that LAPACK gives, which the frameworks expect."""

import numpy as np

from ._module import Type, Value
from .arithmetic import apply, conj, reduce, select, stop_gradient
from .control import repeat
from .shapes import concat, iota, narrow, pad, reshape, swap_last, take


def compare_axes(x: Value, name: str, offset: int = 0) -> Value:
    """Compares the row of each place of the matrices, plus `offset`, with its column."""
    rows, columns = (iota(x.module, x.shape[-2:], axis) for axis in (0, 1))
    return apply(name, rows + offset, columns)


def mirror(a: Value, lower: bool) -> Value:
    """The Hermitian matrices that have one triangle of `a`."""
    return select(compare_axes(a, "ge" if lower else "le"), a, conj(swap_last(a)))


def list_rows(packed: Value, pivots: Value) -> Value:
    """For each row of the factors of `lu`, the row of the matrix that `pivots` have put there."""
    rows = Type(packed.shape[:-1], np.int64)
    places = pivots.module.tensor_op("lu_permutation", [stop_gradient(packed), pivots], [rows])
    return pivots.module.tensor_op("argsort", places, [rows])[0]


def factor_wide(a: Value, width: int) -> list[Value]:
    """`q` with `width` columns, and `r`. Columns of zeros complete a basis."""
    *batch, m, n = a.shape
    none = [0] * len(a.shape)
    padded = pad(a, a.like(0), none, [*none[1:], 0 if width == n else max(width - n, 0)])
    types = [Type([*batch, m, width], a.dtype), Type([*batch, width, padded.shape[-1]], a.dtype)]
    q, r = a.module.tensor_op("qr", [padded], types)
    return [q, take(r, -1, 0, n)]


def extend_basis(columns: Value, width: int) -> Value:
    """Orthonormal columns, and more of them, which have no gradient."""
    if (count := columns.shape[-1]) == width:
        return columns
    return concat(
        [columns, take(factor_wide(stop_gradient(columns), width)[0], -1, count, width)], -1
    )


def qr(a: Value, width: int) -> list[Value]:
    """QR with LAPACK's signs. Its reflections are an LU factorization of `q` less those signs
    (Ballard and others, "Reconstructing Householder vectors from tall-skinny QR")."""
    module, (q, r) = a.module, factor_wide(a, width)
    *batch, m, _ = a.shape
    rows, columns = iota(module, [m, 1], 0), iota(module, [width], 0)

    def eliminate(j: Value, rest: Value, signs: Value) -> list[Value]:
        column = narrow(rest, -1, j, 1)
        pivot, below = narrow(column, -2, j, 1), select(rows > j, column, 0)
        is_reflected = reshape(reduce("max", apply("ne", below, 0), [len(batch)]), pivot.shape)
        is_reflected |= apply("ne", apply("imag", pivot), 0)
        # A zero in the matrix, which counts as positive, may have been rounded to either side.
        is_negative = apply("real", pivot) < -8 * np.finfo(a.dtype).eps
        sign = select(apply("eq", is_negative, is_reflected), a.like(1), -1)
        update = below / select(is_reflected, pivot - sign, 1) * narrow(rest, -2, j, 1)
        return [rest - update, select(apply("eq", columns, j), sign, signs)]

    state = [stop_gradient(q), module.full(Type([*batch, 1, width], a.dtype))]
    signs = repeat(module.constant(width), eliminate, state)[1]
    return [q * signs, r * swap_last(signs)]

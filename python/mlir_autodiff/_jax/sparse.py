# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The primitives of `jax.experimental.sparse`.

A product of a matrix and a solve become the dialect's sparse ops. The rest are gathers and scatters
in JAX, and are imported as those.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..builder import Value, shapes
from ..builder.arithmetic import cast, clip, conj, reduce, select
from .importer import FOREIGN, IMPORTS, Site, imports

IMPORTS |= dict.fromkeys(
    """
    bcoo_dot_general_sampled bcoo_extract bcoo_fromdense bcoo_sort_indices bcoo_spdot_general
    bcoo_sum_duplicates bcoo_todense bcoo_transpose bcsr_extract bcsr_fromdense bcsr_todense todense
    """.split(),
    FOREIGN,
)


def multiply(
    site: Site, values: Value, indices: Value, dense: Value, numbers: Any, shape: Sequence[int]
) -> Value:
    """An entry that is out of range is padding, and becomes a zero."""
    ((own,), (other,)), _ = numbers
    indices, limits = cast(indices, np.int64), site.module.constant(shape, np.int64)
    is_stored = reduce("min", (indices >= 0) & (indices < limits), [1])
    values = select(is_stored, cast(values, site.type.dtype), 0)
    matrix = shapes.make_sparse(
        "make_coo", [clip(indices, 0, limits - 1), values if own else conj(values)], shape
    )
    dense = cast(shapes.swap_last(dense) if other else dense, site.type.dtype)
    return site.module.op("autodiff.sparse_matmul", [matrix, dense], site.types, adjoint_a=not own)[
        0
    ]


def is_matrix_product(site: Site) -> bool:
    """Whether a plain sparse matrix meets a dense matrix, or has sorted entries and meets a vector.
    For one vector, sorting would cost more than the product."""
    info, ((summed, _), (batch, _)) = (
        site.equation.params[key] for key in ("lhs_spinfo", "dimension_numbers")
    )
    values, indices, *_, dense = (v.aval for v in site.equation.invars)
    is_csr = site.equation.primitive.name == "bcsr_dot_general"
    is_plain = len(info.shape) == 2 and values.ndim == 1 and (is_csr or indices.shape[1:] == (2,))
    suits = dense.ndim == 2 or (dense.ndim == 1 and (is_csr or info.indices_sorted))
    return is_plain and all(info.shape) and len(summed) == 1 and not batch and suits


@imports("bcoo_dot_general", has_gradient=is_matrix_product)
def bcoo_dot_general(
    site: Site, values: Value, indices: Value, dense: Value, **params: Any
) -> Value:
    if is_matrix_product(site):
        return multiply(
            site, values, indices, dense, params["dimension_numbers"], params["lhs_spinfo"].shape
        )
    # The implementation is wrapped in `jit`, so it cannot be traced through the primitive.
    from jax.experimental.sparse.bcoo import _bcoo_dot_general_impl

    return site.expand(partial(_bcoo_dot_general_impl, **params), values, indices, dense)[0]


@imports("bcsr_dot_general", has_gradient=is_matrix_product)
def bcsr_dot_general(
    site: Site, values: Value, columns: Value, indptr: Value, dense: Value, **params: Any
) -> Value:
    if is_matrix_product(site):
        entries = shapes.iota(site.module, values.shape, 0)
        found = site.module.tensor_op(
            "searchsorted", [cast(indptr, np.int64), entries], [entries.type], right=True
        )
        indices = shapes.stack([found[0] - 1, cast(columns, np.int64)], 1)
        return multiply(
            site, values, indices, dense, params["dimension_numbers"], params["lhs_spinfo"].shape
        )
    from jax.experimental.sparse.bcsr import _bcsr_dot_general_impl

    return site.expand(partial(_bcsr_dot_general_impl, **params), values, columns, indptr, dense)[0]


@imports("spsolve")
def spsolve(site: Site, values: Value, columns: Value, indptr: Value, b: Value, **_: Any) -> Value:
    structure = [cast(indptr, np.int64), cast(columns, np.int64)]
    matrix = shapes.make_sparse("make_csr", [*structure, values], [b.size, b.size])
    return site.module.op("autodiff.sparse_solve", [matrix, b], site.types)[0]

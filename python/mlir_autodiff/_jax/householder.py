# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""QR as LAPACK stores it: `q` is a product of reflections `1 - tau v v^H`, whose vectors start with
a 1 on the diagonal and are kept below it. Lineax solves least squares with these."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..builder import Value
from .importer import Site, imports


def read_vector(packed: Any, j: Any) -> Any:
    rows = jnp.arange(len(packed))
    return jnp.where(rows > j, packed[:, j], rows == j)


def factor(a: Any) -> tuple[Any, Any]:
    rows, columns = jnp.arange(a.shape[0]), jnp.arange(a.shape[1])

    def reflect(a: Any, j: Any) -> tuple[Any, Any]:
        pivot, rest = a[j, j], jnp.where(rows >= j, a[:, j], 0)
        is_needed = jnp.where(rows > j, rest, 0).any() | (pivot.imag != 0)
        scale = abs(rest).max()
        length = -jnp.copysign(scale * jnp.linalg.norm(rest / scale), pivot.real)
        tau, column = 1 - pivot / length, jnp.where(rows > j, rest / (pivot - length), a[:, j])
        new = a.at[:, j].set(column.at[j].set(length))
        v = read_vector(new, j)
        new = jnp.where(columns > j, a - jnp.outer(tau.conj() * v, v.conj() @ a), new)
        return jnp.where(is_needed, new, a), jnp.where(is_needed, tau, 0)

    packed, taus = lax.scan(reflect, a, jnp.arange(min(a.shape)))
    return packed, taus


def multiply(packed: Any, taus: Any, c: Any, left: bool, transpose: bool) -> Any:
    if not left:
        return multiply(packed, taus, c.conj().T, True, not transpose).conj().T

    def reflect(c: Any, j: Any) -> tuple[Any, None]:
        v, tau = read_vector(packed, j), taus[j].conj() if transpose else taus[j]
        return c - jnp.outer(tau * v, v.conj() @ c), None

    return lax.scan(reflect, c, jnp.arange(len(taus)), reverse=not transpose)[0]


@imports("geqrf", has_gradient=False)
def geqrf(site: Site, a: Value) -> list[Value]:
    return site.expand(jnp.vectorize(factor, signature="(m,n)->(m,n),(k)"), a)


@imports("ormqr", has_gradient=False)
def ormqr(site: Site, *operands: Value, **params: bool) -> list[Value]:
    function = jnp.vectorize(partial(multiply, **params), signature="(m,n),(k),(p,q)->(p,q)")
    return site.expand(function, *operands)


@imports("householder_product", has_gradient=False)
def householder_product(site: Site, *operands: Value) -> list[Value]:
    def form(packed: Any, taus: Any) -> Any:
        m, n = packed.shape
        return multiply(packed, taus, jnp.eye(m, n, dtype=packed.dtype), True, False)

    return site.expand(jnp.vectorize(form, signature="(m,n),(k)->(m,n)"), *operands)

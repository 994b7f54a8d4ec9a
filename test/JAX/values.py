# RUN: %python %s
"""Values and derivatives where JAX's conventions differ from the dialect's, or an expansion would have another gradient."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import sparse
from jax.experimental.sparse.linalg import spsolve
from jax.scipy import special
from jax_checks import compare

random = np.random.default_rng(0)
draw = lambda *shape: random.normal(size=shape)


def kinks(x):
    return [jnp.abs(x), jax.nn.relu(x), jnp.clip(x, 0, 1), jnp.maximum(x, 0), lax.clamp(x * 0, x, x * 0 + 1), jnp.max(x), lax.cummax(x), jnp.sort(x),
            jax.nn.leaky_relu(x), jax.nn.softplus(x), jax.nn.sigmoid(x), special.xlogy(x, 2.0), x**2.0, jnp.ldexp(x, 2), jnp.prod(x)]


def special_functions(x):
    return [special.gammaln(x + 1), special.erfinv(x / 3), special.zeta(2.5, x + 1), special.polygamma(2, x + 1), special.gammainc(x + 1, 2.0),
            special.betainc(np.array([0.0, 2, 2]), np.array([1.0, 0, 3]), 0.25) * x, lax.bitcast_convert_type(x, float) * x]


def indices_out_of_range(x, updates):
    i = jnp.array([-7, 0, 2, 2, 9])
    reads = [x.at[i].get(mode=mode, fill_value=2) for mode in ("clip", "fill")] + [x[i], lax.dynamic_slice(x, (i[4], i[1]), (2, 2))]
    writes = [getattr(x.at[i], how)(updates, mode=mode) for how in ("set", "add", "max") for mode in ("clip", "drop")]
    return reads, writes, x.at[0].set(1.0), x[i[1:3], i[2:4] - 1], jax.vmap(lambda row, j: row.at[j].multiply(2, unique_indices=True))(x, i[:4])


def complex_numbers(z, x):
    inverses = [f(z) for f in (jnp.arcsin, jnp.arccos, jnp.arctan, jnp.arcsinh, jnp.arccosh, jnp.arctanh)]
    return inverses, z * x, jnp.conj(z) ** 2, jnp.abs(z), jnp.angle(z), jnp.fft.fft(z), jnp.fft.irfft(z), jnp.fft.rfft(x), jnp.vdot(z, z * z)


def integers(u, i):
    return [u // 3, u % 7, u > 5, jnp.sort(u), u.max(), u.astype(float), u.astype(np.int64), u >> 33, i >> 40, lax.div(i, i * 0), lax.rem(i, i * 0 - 1),
            (i * 1e10).astype(np.uint8), lax.reduce(i, np.int32(3), lax.add, [0]), lax.reduce_window(i, np.int32(2), lax.mul, (2,), (1,), "VALID")]


def random_bits(seed):
    key = jax.random.key(seed)
    keys = jax.random.split(jax.random.fold_in(key, 3), 3)
    return [keys, jax.random.bits(keys[1], (5,), np.uint8), jax.vmap(jax.random.uniform)(keys), jax.random.normal(key, (3,)),
            jax.random.permutation(key, 7), jax.random.randint(key, (4,), -3, 100)]


def windows(x, w):
    y = lax.conv_general_dilated(x, w, (2, 1), [(1, 0), (-1, 2)], lhs_dilation=(1, 2), feature_group_count=2)
    return y, lax.reduce_window(jnp.round(x), -np.inf, lax.max, (1, 1, 2, 3), (1, 1, 2, 1), "SAME")


def factorizations(a, b):
    definite = a @ a.T + jnp.eye(3)
    values, vectors = jnp.linalg.eigh(definite)
    return [jnp.linalg.cholesky(definite), lax.linalg.cholesky(definite + jnp.tril(a) / 9, symmetrize_input=False), jnp.linalg.solve(a, b),
            jnp.linalg.slogdet(a), jnp.linalg.qr(a.at[0, 0].set(0)), values, vectors**2, jnp.linalg.svdvals(a)]


def reflections(a, c):
    transposed, taus = jnp.linalg.qr(a, mode="raw")
    products = [lax.linalg.ormqr(transposed.mT, taus, c, left=left, transpose=adjoint) for left in (True, False) for adjoint in (True, False)]
    return transposed, taus, products, lax.linalg.householder_product(transposed.mT, taus)


def sparse_matrices(values, x):
    coordinates = np.array([[0, 0], [0, 2], [1, 1], [2, 0], [2, 2]])
    coo = sparse.BCOO((values, coordinates), shape=(3, 3))
    csr = sparse.BCSR((values, coordinates[:, 1], np.array([0, 2, 3, 5])), shape=(3, 3))
    return coo @ x, coo.T @ x[:, 0], csr @ x, coo.todense(), spsolve(values, csr.indices.astype(np.int32), csr.indptr.astype(np.int32), x[:, 0])


compare(kinks, np.array([0.0, 1, 1, -100, 100, 100, -0.5], np.float32))
compare(special_functions, np.array([0.0, 1, 2]))
compare(indices_out_of_range, draw(4, 3), draw(5, 3))
compare(complex_numbers, draw(4) + 1j * draw(4), draw(4))
compare(integers, np.array([2**32 - 1, 4, 2**31], np.uint32), np.array([-(2**31), 5, -3], np.int32))
compare(random_bits, 42)
compare(windows, draw(2, 4, 5, 4), draw(6, 2, 2, 3))
compare(factorizations, draw(3, 3), draw(3, 2))
compare(sparse_matrices, draw(5), draw(3, 2))
compare(reflections, np.stack([draw(4, 3) + 1j * draw(4, 3), np.eye(4, 3)]), draw(2, 4, 4) + 1j, derivatives={"value": lambda f: f})

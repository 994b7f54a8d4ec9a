# RUN: %python %s
"""The primitives and custom rules of Equinox, Lineax, Optimistix and Diffrax give JAX's gradients."""

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix
from jax_checks import compare, vjp

random = np.random.default_rng(0)


def linear_solves(a, b):
    cases = [(a, lineax.LU()), (a[:, :3], lineax.QR()), (a[:, :3], lineax.SVD()), (a @ a.T + jnp.eye(4), lineax.GMRES(1e-12, 1e-12))]
    return [lineax.linear_solve(lineax.MatrixLinearOperator(matrix), b, solver).value for matrix, solver in cases]


def least_squares(y):
    residual = lambda p, y: p[0] * jnp.exp(p[1] * np.arange(4) / 4) - y
    return optimistix.least_squares(residual, optimistix.LevenbergMarquardt(1e-12, 1e-12), jnp.ones(2), args=y).value


def stiff_equation(rates):
    term, steps = diffrax.ODETerm(lambda t, y, rates: -rates * y * y[::-1]), diffrax.PIDController(1e-7, 1e-9)
    return diffrax.diffeqsolve(term, diffrax.Kvaerno3(), 0, 1, None, jnp.ones(2), rates, stepsize_controller=steps).ys


REVERSE = {"value": lambda f: f, "vjp": vjp}
compare(linear_solves, random.normal(size=(4, 4)), random.normal(size=4))
compare(least_squares, np.array([1.1, 1.2, 1.7, 2.1]), rtol=1e-7)
compare(stiff_equation, np.array([1.0, 30]), derivatives=REVERSE, rtol=1e-7)
compare(lambda x: jax.vmap(least_squares)(x), random.uniform(1, 2, (2, 4)), derivatives=REVERSE, rtol=1e-6)

"""Compares a function and its derivatives under `from_jax.jit` with the same under `jax.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
from harness import assert_close
from mlir_autodiff import from_jax

jax.config.update("jax_enable_x64", True)
TOLERANCES = {2: 2e-2, 4: 2e-4, 8: 1e-9}


def is_inexact(x):
    return jnp.issubdtype(jax.typeof(x).dtype, jnp.inexact)


def make_directions(arrays):
    """Tangents or cotangents that are the same each time, and have no pattern."""
    random = np.random.default_rng(len(arrays))
    draw = lambda x: random.uniform(0.5, 1.5, x.shape) + (1j * random.normal(size=x.shape) if x.dtype.kind == "c" else 0)
    return [np.asarray(draw(x)).astype(x.dtype) for x in arrays]


def on_inexact(f, arguments):
    """`f` as a function from a list of its inexact arguments to one of its inexact results."""

    def run(varied):
        varied = iter(varied)
        return [y for y in jax.tree.leaves(f(*(next(varied) if is_inexact(x) else x for x in arguments))) if is_inexact(y)]

    return run, [x for x in arguments if is_inexact(x)]


def jvp(f):
    def push(*arguments):
        run, varied = on_inexact(f, arguments)
        return jax.jvp(run, (varied,), (make_directions(varied),))[1]

    return push


def vjp(f):
    def pull(*arguments):
        results, pullback = jax.vjp(*on_inexact(f, arguments))
        return pullback(make_directions(results))

    return pull


FIRST_ORDER = {"value": lambda f: f, "vjp": vjp, "jvp": jvp}
SECOND_ORDER = FIRST_ORDER | {"vjp of vjp": lambda f: vjp(vjp(f)), "jvp of vjp": lambda f: jvp(vjp(f)), "vjp of jvp": lambda f: vjp(jvp(f))}


def assert_same(got, want, what="the result", rtol=None, scaled=False):
    """Compares two pytrees. With `scaled`, an element may be off by a part of the largest one."""
    assert jax.tree.structure(got) == jax.tree.structure(want), f"{what} has another structure"
    for own, other in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert own.dtype == other.dtype, f"{what} is {own.dtype}, expected {other.dtype}"
        if jnp.issubdtype(own.dtype, jax.dtypes.prng_key):
            own, other = map(jax.random.key_data, (own, other))
        if not is_inexact(own):
            assert_close(own, other, what=what)
            continue
        tolerance = rtol or TOLERANCES[jnp.finfo(own.dtype).bits // 8]
        own, other = (np.asarray(x, complex if x.dtype.kind == "c" else float) for x in (own, other))
        assert_close(own, other, tolerance, atol=None if scaled else 0.01 * tolerance, what=what)


def compare(f, *arguments, derivatives=FIRST_ORDER, rtol=None, name=""):
    """Requires JAX's value and derivatives at one point."""
    chosen = derivatives if any(map(is_inexact, arguments)) else {"value": derivatives["value"]}
    run_all = lambda f: jax.jit(lambda *x: {what: derive(f)(*x) for what, derive in chosen.items()})(*arguments)
    got, want = run_all(from_jax.jit(f)), run_all(f)
    for what in chosen:
        assert_same(got[what], want[what], f"the {what} of {name or f.__name__}", rtol)

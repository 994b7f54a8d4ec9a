# RUN: %python %s
"""What changes a gradient in JAX changes it here, to second order, in a call and in an export."""

import jax
import jax.numpy as jnp
import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests
from harness import assert_close
from jax import lax
from jax_checks import SECOND_ORDER, assert_same, compare
from mlir_autodiff import from_jax

X = np.array([0.3, -1.2, 2.0])
REVERSE = {what: derive for what, derive in SECOND_ORDER.items() if "jvp" not in what}


@jax.custom_jvp
def steeper(x):
    return jnp.sin(x)


@jax.custom_vjp
def clipped(x):
    return x


steeper.defjvp(lambda x, t: (steeper(*x), 3 * steeper(*x) * t[0]))
clipped.defvjp(lambda x: (x, x), lambda x, dout: (jnp.clip(dout, -1, 1) * x,))


def test_custom_jvp_and_stop_gradient():
    def f(x):
        stopped = jnp.vectorize(lambda v: v * lax.stop_gradient(v))(x)
        return steeper(x * x) + stopped + jax.checkpoint(lambda x: jnp.exp(steeper(x)))(x)

    compare(f, X, derivatives=SECOND_ORDER)


def test_custom_vjp_in_a_loop():
    compare(lambda x: lax.scan(lambda h, v: (jnp.sin(clipped(h) * v), h), x, x), X, derivatives=REVERSE)


def test_a_clipped_cotangent_is_not_scaled_afterwards():
    f = lambda x: (clipped(x) * np.array([0.1, 0.5, 3])).sum()
    for scale in 1.0, 5.0:
        assert_same(*(jax.jit(jax.grad(lambda x, s, g=g: s * g(x)))(X, scale) for g in (from_jax.jit(f), f)))
    compare(lambda x: f(x * x), X, derivatives=REVERSE)


def test_a_scaled_loss_does_not_underflow():
    f = lambda x: (((x * 1e3).astype(np.float16) * 1e-4).astype(np.float32) * 1e-5).sum()
    got, want = (jax.grad(lambda x, g=g: 2.0**15 * g(x))(X.astype("f")) for g in (from_jax.jit(f), f))
    assert want.all()
    assert_same(got, want, rtol=1e-2)


def test_implicit_functions():
    matrix = np.array([[4.0, 1, 0], [1, 3, 0], [0, 0, 2]])

    def f(x):
        # This starts at the solution, so that its iterations have no gradient.
        solved = jax.scipy.sparse.linalg.cg(lambda v: matrix @ v + (x - X) * v, matrix @ X, x0=X, tol=1e-14)[0]
        return solved, lax.custom_root(lambda y: y**3 - x, X, lambda _, y: jnp.cbrt(x), lambda g, y: y / g(jnp.ones(3)))

    compare(f, X, derivatives=SECOND_ORDER)


def test_branches_and_loops():
    def f(x, n):
        y = lax.switch(n, [jnp.sin, steeper, jnp.cos], x)
        return lax.scan(lambda h, v: (lax.cond(v > 0, jnp.tanh, jnp.square, h * v), h), y, x, reverse=True)

    compare(f, X, 1, derivatives=SECOND_ORDER)


def test_a_while_loop_is_reversed():
    f = lambda x: lax.while_loop(lambda y: y < 100, lambda y: y * x, x)
    assert_close(jax.grad(from_jax.jit(f))(3.0), 5 * 3.0**4)
    assert_close(jax.vmap(jax.grad(from_jax.jit(f)))(np.array([3.0, 11])), [5 * 3.0**4, 22])
    assert_close(jax.grad(lambda x: jax.vmap(from_jax.jit(f))(x).sum())(np.array([3.0, 11])), [5 * 3.0**4, 22])


def test_a_callback_with_a_rule():
    @jax.custom_jvp
    def sine(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    sine.defjvp(lambda x, t: (sine(*x), sine(x[0] + np.pi / 2) * t[0]))
    compare(lambda x: sine(x * x), X, derivatives=SECOND_ORDER)
    bare = from_jax.jit(lambda x: sine.fun(x).sum())
    raises(ad.CompileError, r"rules.py:\d+:\d+: error: cannot differentiate the primitive 'pure_callback'", jax.grad(bare), X)


def test_an_export_has_the_rules_to_its_order():
    f = lambda x: (steeper(x) * jax.nn.relu(x)).sum()
    assert_close(ad.hessian(from_jax.export(f, X))(X), jax.hessian(f)(X))
    module = from_jax.export(f, X, order=1)
    assert_close(ad.value_and_grad(module)(X)[1], jax.grad(f)(X))
    raises(ad.CompileError, "rules to a lower order only", ad.hessian, module)
    g = lambda x: (clipped(x) * 3).sum()
    assert_close(ad.value_and_grad(from_jax.export(g, X))(X)[1], jax.grad(g)(X))


def test_an_export_takes_leaves_and_keys():
    f = lambda p, key: (p["b"] * jax.random.normal(key, (3,)) * p["a"]).sum()
    tree, key = {"b": X, "a": 2.0}, jax.random.key(1)
    got = ad.value_and_grad(from_jax.export(f, tree, key), wrt=[0, 1])(np.array(2.0), X, np.asarray(jax.random.key_data(key)).view("i4"))
    for own, other in zip(jax.tree.leaves(got), jax.tree.leaves(jax.value_and_grad(f)(tree, key)), strict=True):
        assert_close(own, other)


run_tests(globals())

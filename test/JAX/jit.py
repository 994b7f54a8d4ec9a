# RUN: %python %s
"""`from_jax.jit` stands in for `jax.jit`."""

import gc
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests, succeeds, write
from jax import lax
from jax_checks import assert_same
from mlir_autodiff import from_jax

X = np.array([0.3, -1.2, 2.0])


def loss(x, scale=2.0):
    return (jnp.sin(x * scale) * x[::-1]).sum()


def count_calls(f, *arguments):
    return len(re.findall(r"custom-call\(", jax.jit(f).lower(*arguments).compile().as_text()))


def test_arguments():
    table = jnp.arange(3.0)

    def f(tree, kind, *, shift=0):
        return {"y": getattr(jnp, kind)(tree["x"]) * table + shift, "same": tree["n"], "none": None, "constant": 2, "empty": table[:0]}

    for options in {"static_argnums": 1}, {"static_argnames": "kind"}:
        for kind in "sin", "cos":
            assert_same(*(jit(f, **options)({"x": X, "n": np.uint8(200)}, kind, shift=1.5) for jit in (from_jax.jit, jax.jit)))
    assert from_jax.jit(static_argnums=1)(f).__name__ == "f"
    assert from_jax.jit(lambda x: x + 1)(1.0).weak_type
    assert from_jax.jit(lambda: None)() is None


def test_transformations():
    batch = np.stack([X, 2 * X], 1)
    for transform, point in [
        (jax.grad, X), (jax.hessian, X), (jax.jacfwd, X), (lambda f: jax.jacrev(jax.jacrev(jax.grad(f))), X),
        (lambda f: jax.vmap(jax.value_and_grad(f), 1), batch), (lambda f: jax.grad(lambda x: jax.vmap(f, 1)(x).prod()), batch),
        (lambda f: jax.grad(lambda x: lax.scan(lambda h, v: (h * f(h, v), None), x, x)[0].sum()), X),
        (lambda f: lambda x: jax.linearize(f, x)[1](x), X), (lambda f: jax.grad(jax.checkpoint(f)), X),
    ]:
        assert_same(transform(from_jax.jit(loss))(point), transform(loss)(point))
        assert_same(jax.jit(transform(from_jax.jit(loss)))(point), transform(loss)(point))


def test_closed_over_tracers_and_nested_calls():
    outer = lambda jit: jax.grad(lambda s: jit(lambda x: jit(loss)(x, s) * jax.grad(jit(loss))(x * s)[0])(X))(1.5)
    assert_same(outer(from_jax.jit), outer(jax.jit))


def test_a_loss_and_its_gradient_are_one_call():
    f = lambda x: (loss(x), {"count": (x > 0).sum(), "squares": x * x})
    both = jax.value_and_grad(from_jax.jit(f), has_aux=True)
    assert count_calls(both, X) == 1
    assert_same(both(X), jax.value_and_grad(f, has_aux=True)(X))


def test_a_scalar_need_not_be_the_loss():
    f = lambda x: (loss(x), x * x)
    for combine in lambda a, b: b.prod(), lambda a, b: a * b.sum():
        for wrap in jax.jit, jax.jacfwd, jax.jacrev:
            assert_same(*(wrap(jax.grad(lambda x, g=g, combine=combine: combine(*g(x))))(X) for g in (from_jax.jit(f), f)))


def test_threads():
    f = jax.jit(jax.grad(from_jax.jit(loss)))
    points = [X * i for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(f, points)), list(jax.vmap(jax.grad(loss))(np.array(points))))


def test_compiled_code_outlives_its_function():
    compiled = jax.jit(from_jax.jit(lambda x: loss(x))).lower(X).compile()
    jax.clear_caches()
    gc.collect()
    assert_same(compiled(X), loss(X))


def test_an_error_in_a_call_is_an_exception():
    def check(x):
        if x[0] < 0:
            raise ValueError("too small")
        return x

    f = from_jax.jit(lambda x: jax.pure_callback(check, x, x) + 1)
    raises(Exception, "a callback raised ValueError: too small", lambda: jax.block_until_ready(f(-X)))
    assert_same(f(X), X + 1)
    wrong = from_jax.jit(lambda x: jax.pure_callback(lambda x: x[:2], x, x))
    raises(Exception, r"float64\[2\] in the place of float64\[3\]", lambda: jax.block_until_ready(wrong(X)))


def test_results_are_computed_in_the_buffers_of_xla():
    def f(x):
        y = jnp.sin(x)
        total = lax.fori_loop(0, 3, lambda i, z: z.at[i].add(y[i]), 2 * x)
        return y, y, y.reshape(64, 64), y[:2048], y[2048:], y.at[0].set(1), total, x

    compiled = from_jax.jit(f)
    inputs = [np.linspace(0, end, 4096) for end in (1, 2, 3)]
    assert_same([*map(compiled, inputs)], [*map(f, map(jnp.asarray, inputs))])


def test_a_second_run_compiles_nothing():
    script = write("run.py", "import jax\nfrom mlir_autodiff import from_jax\nprint(jax.grad(from_jax.jit(jax.numpy.square))(3.0))")
    files = []
    for _ in range(2):
        assert succeeds(sys.executable, script, env=os.environ | {"AUTODIFF_CACHE_DIR": "cache"}) == "6.0\n"
        files.append([(path, path.stat().st_mtime_ns) for path in Path("cache").glob("llvmcache-*")])
    assert files[0] == files[1] != []


def test_refusals_name_the_primitive_and_the_line():
    def prints(x):
        jax.debug.print("{}", x)

    line = prints.__code__.co_firstlineno + 1
    raises(ad.CompileError, rf"jit.py:{line}:9: error: cannot import the primitive 'debug_print': it has a side effect", from_jax.jit(prints), X)
    raises(ad.CompileError, r"jit.py:\d+.*'schur': the dialect lacks", from_jax.jit(lambda x: jax.scipy.linalg.schur(jnp.diag(x))), X)
    raises(ad.CompileError, "only threefry2x32", from_jax.jit(jax.random.uniform), jax.random.key(0, impl="rbg"))
    raises(ad.CompileError, "no tensors of float8", from_jax.jit(lambda x: x.astype(jnp.float8_e5m2)), X)
    raises(TypeError, "'target' does not apply", from_jax.jit, loss, options={"target": "cuda"})


run_tests(globals())

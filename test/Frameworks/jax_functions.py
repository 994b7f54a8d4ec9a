# RUN: %python %s
"""Compares value, vjp and jvp with JAX's, for each public function of jax.numpy, jax.nn and jax.scipy.

Each runs at an ordinary point in f64, and with 0, 1 and +-100 among its arguments in f64 and f32. What JAX gives
as a NaN is not compared, nor is an infinite derivative. Patterns on the command line choose functions.
"""

import fnmatch
import importlib
import inspect
import itertools
import re
import sys
import textwrap
import warnings

import jax
import jax.numpy as jnp
import mlir_autodiff as ad
import numpy as np
from harness import assert_close
from jax_checks import FIRST_ORDER, TOLERANCES, is_inexact
from mlir_autodiff import from_jax
from tables import check_section

warnings.simplefilter("ignore")
MODULES = """numpy numpy.fft numpy.linalg nn scipy.cluster.vq scipy.fft scipy.integrate scipy.linalg scipy.ndimage scipy.signal
    scipy.sparse.linalg scipy.special scipy.stats""".split()
MODULES += [f"scipy.stats.{name}" for name, x in vars(importlib.import_module("jax.scipy.stats")).items() if inspect.ismodule(x)]
SPECIAL_POINTS = [0, 1, 100, -100]

# These take no real array, or have no real result that depends on one.
NOT_DIFFERENTIABLE = """
    arange argpartition argwhere array_repr array_str bartlett bernoulli bitwise_* blackman broadcast_shapes dft diag_indices
    einsum_path empty eye *fftfreq flatnonzero from* gcd get_* hadamard hamming hanning helmert hilbert identity indices invert
    invhilbert invpascal ix_ kaiser lcm *_shift load mask_indices nonzero one_hot ones *packbits pascal printoptions promote_types
    ravel_multi_index result_type save savez set_printoptions tri tri?_indices trim_zeros zeros
""".split()

# At the special points, rounding decides the bin, or leaves no digit of JAX's own series.
ONLY_ORDINARY = ["histogram", "histogram2d", "hyp1f1", "hyp2f1"]
# These compute in f32 whatever they are given.
SINGLE = ["dot_product_attention", "scaled_dot_general"]

I = np.array([2, 0, 2])  # noqa: E741
MASK = np.array([True, False, True, True])
definite = lambda a: a @ a.T + jnp.eye(len(a), dtype=a.dtype)
simplex = lambda x: x * x / (x * x).sum()
rebuild = lambda values, vectors: (vectors * values**2) @ vectors.conj().T
by_rank = lambda values: jnp.sort(values.real + values.imag)
# How to call a function `f`, if not with vectors, or else matrices, for its required arguments. The other parameters name
# shapes. An eigenvector has no certain sign, and eigenvalues no certain order.
SHAPES = {"v": (4,), "m": (3, 3), "t": (2, 3, 4), "s": (), "w": (16,), "q": (1, 4, 2, 3)}
CALLS = {
    "apply_along_axis": lambda f, m: f(jnp.cumsum, 0, m),
    "apply_over_axes": lambda f, t: f(lambda x, axis: x.sum(axis), t, [0, 2]),
    "array_split split hsplit": lambda f, v: f(v, 2),
    "dsplit vsplit": lambda f, t: f(t, 2),
    "astype": lambda f, v: f(v, complex if v.dtype == float else np.complex64),
    "atleast_?d block_diag": lambda f, v: f(v),
    "bincount": lambda f, v: f(np.array([1, 0, 1, 5]), v, length=3),
    "broadcast_arrays meshgrid leslie": lambda f, v, s: f(v, s[None] * jnp.ones(3 if f.__name__ == "leslie" else 4, s.dtype)),
    "broadcast_to resize": lambda f, v: f(v, (2, 4)),
    "choose": lambda f, m: f(I, m, mode="clip"),
    "clip": lambda f, v, v2, v3: f(v, v2, v3),
    "compress extract": lambda f, v: f(MASK, v, size=3),
    "delete repeat tile partition matrix_power convolution_matrix": lambda f, v, m: f(m if f.__name__ == "matrix_power" else v, 2),
    "einsum": lambda f, t, m: f("ijk,jj->ik", t, m),
    "expand_dims rollaxis": lambda f, m: f(m, 1),
    "fill_diagonal": lambda f, m, s: f(m, s, inplace=False),
    "full": lambda f, s: f((2,), s),
    "insert": lambda f, v, s: f(v, 1, s),
    "intersect1d setdiff1d setxor1d union1d": lambda f, v, v2: f(v, v2, size=3),
    "ldexp": lambda f, v: f(v, 3),
    "moveaxis swapaxes": lambda f, t: f(t, 0, 2),
    "pad": lambda f, v: [f(v, 2, mode) for mode in ("constant", "edge", "reflect", "wrap", "linear_ramp", "maximum", "median")],
    "permute_dims": lambda f, t: f(t, (2, 0, 1)),
    "place": lambda f, v, v2: f(v, MASK, v2, inplace=False),
    "polyfit": lambda f, w, w2: f(w + np.arange(16, dtype=w.dtype), w2, 1),
    "put": lambda f, v, v2: f(v, I[:2], v2[:2], inplace=False),
    "put_along_axis": lambda f, v, v2: f(v, I[:2], v2[:2], 0, inplace=False),
    "reshape": lambda f, t: f(t, (4, 6), order="F"),
    "roll": lambda f, v: f(v, 1),
    "roots": lambda f, v: by_rank(f(v.at[0].set(1), strip_zeros=False)),
    "take take_along_axis": lambda f, v: f(v, I, 0),
    "unique*": lambda f, v: f(v, size=3),
    "vectorize": lambda f, v: f(jnp.sin)(v),
    "where": lambda f, v, v2: f(MASK, v, v2),
    "select": lambda f, v, v2: f([MASK, ~MASK], [v, v2]),
    "piecewise": lambda f, v: f(v, [MASK], [jnp.sin, jnp.cos]),
    "*percentile *quantile": lambda f, v: f(v, np.array(0.3, v.dtype)),
    "interp": lambda f, v, v2, v3: f(v, jnp.sort(v2), v3),
    "cov corrcoef": lambda f, t: f(t[0]),
    "cholesky cho_factor": lambda f, m: jnp.diag(jax.tree.leaves(f(definite(m)))[0]),
    "cho_solve": lambda f, m, m2: f((definite(m), True), m2),
    "lu_solve": lambda f, m, m2: f(jax.scipy.linalg.lu_factor(m), m2),
    "eigh": lambda f, m: rebuild(*f(m + m.T)),
    "eig": lambda f, m: by_rank(f(m)[0]),
    "eigvals": lambda f, m: by_rank(f(m)),
    "eigh_tridiagonal": lambda f, v, v2: f(v, v2[1:], eigvals_only=True),
    "svd": lambda f, m: (lambda u, s, vh: u * s**2 @ vh)(*f(m, full_matrices=False)),
    "funm": lambda f, m: f(m, jnp.exp),
    "multi_dot": lambda f, m, m2: f([m, m2, m]),
    "tensorinv": lambda f, m: f(m, 1),
    "tensorsolve": lambda f, m, v: f(m, v[:3]),
    "cg gmres bicgstab": lambda f, m, v: f(definite(jnp.tanh(m)), v[:3], tol=1e-14 if m.dtype == float else 1e-7)[0],
    "dot_product_attention": lambda f, q, q2, q3: f(q, q2, q3, is_causal=True),
    "scaled_dot_general": lambda f, t: f(t, t, (((2,), (2,)), ((0,), (0,)))),
    "scaled_matmul": lambda f, t: f(t, t, t[..., :1], t[..., :1]),
    "bessel_jn": lambda f, v: f(v, v=2, n_iter=20),
    "multigammaln": lambda f, v: f(v + 1, 2),
    "polygamma expn": lambda f, v: f(2, v),
    "sph_harm_y": lambda f, v, v2: f(np.full(4, 2), np.full(4, 1), v, v2, n_max=2),
    "zeta": lambda f, v, v2: f(abs(v) + 1, v2),
    "solve_triangular": lambda f, m, m2: f(definite(m), m2),
    "arccosh acosh": lambda f, v: f(1 / v),
    "map_coordinates": lambda f, m, v, v2: f(m, [v, v2], 1),
    "csd": lambda f, w, w2: f(w, w2, nperseg=8),
    "stft welch": lambda f, w: f(w, nperseg=8),
    "dirichlet.*": lambda f, v, v2: f(simplex(v), v2),
    "multinomial.*": lambda f, v: f(np.array([1, 0, 2, 1]), 4, simplex(v)),
    "multivariate_normal.*": lambda f, v, v2, m: f(v[:3], v2[:3], definite(m)),
    "pareto.*df pareto.*sf": lambda f, v, v2: f(v + 1, v2),
    "truncnorm.*": lambda f, v, v2: f(v, -v2, v2 + 1),
}


def matches(name, patterns):
    return any(fnmatch.fnmatch(name, f"*.{pattern}") for pattern in patterns)


def find_call(name, f):
    """A function of arrays and their shapes, or None if `f` has no inexact result."""
    for patterns, call in CALLS.items():
        if matches(name, patterns.split()):
            return (lambda *x, call=call: call(f, *x)), [SHAPES[p[0]] for p in list(inspect.signature(call).parameters)[1:]]
    required = [p for p in inspect.signature(f).parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    for shape in SHAPES["v"], SHAPES["m"]:
        shapes = [shape] * getattr(f, "nin", len(required))
        try:
            results = jax.eval_shape(lambda *x: f(*x), *map(np.ones, shapes))
        except Exception:
            continue
        return ((lambda *x: f(*x)), shapes) if any(map(is_inexact, jax.tree.leaves(results))) else None
    raise AssertionError("there is no call for it in CALLS")


def list_points(shapes, dtype):
    """An ordinary point, and it with special numbers as the first elements. Vectors also get them throughout."""
    random = np.random.default_rng(0)
    ordinary = [np.asarray(random.uniform(0.1, 0.9, shape) + (np.eye(3) if shape == (3, 3) else 0), dtype) for shape in shapes]
    yield "an ordinary point", ordinary
    for numbers in itertools.product(SPECIAL_POINTS, repeat=min(len(shapes), 3)):
        for count in (1, 4) if set(shapes) == {(4,)} else (1,):
            point = [x.copy() for x in ordinary]
            for x, number in zip(point, numbers, strict=False):
                x.flat[:count] = number
            yield f"{numbers} in {count} places", point


def check_array(got, want, exact, tolerance, is_value, what):
    """`exact` is JAX's result in f64. Four times JAX's own largest error is allowed too."""
    assert got.dtype == want.dtype, f"{what} is {got.dtype}, expected {want.dtype}"
    if not is_inexact(got):
        return assert_close(got, want, what=what)
    got, want, exact = map(np.asarray, (got, want, exact))
    is_free = np.isnan(want) | np.isinf(want) & ~(is_value & np.isfinite(got))
    error = np.abs(want - exact)
    allowed = 0.01 * tolerance + 4 * error[np.isfinite(error)].max(initial=0)
    return assert_close(np.where(is_free, want, got), want, tolerance, allowed, what)


def check(name, call, shapes):
    """Returns the primitive that is refused, if one is."""
    chosen = {}
    for what, derive in FIRST_ORDER.items():
        try:
            jax.eval_shape(derive(call), *map(np.ones, shapes))
            chosen[what] = derive
        except (NotImplementedError, ValueError, TypeError):
            assert what != "value", "JAX does not take this call"
    ours, theirs = (jax.jit(lambda *x, f=f: {k: d(f)(*x) for k, d in chosen.items()}) for f in (from_jax.jit(call), call))
    for dtype in np.float64, np.float32:
        tolerance = TOLERANCES[4 if matches(name, SINGLE) else dtype().itemsize]
        for place, point in itertools.islice(list_points(shapes, dtype), 1 if matches(name, ONLY_ORDINARY) else None):
            try:
                got = ours(*point)
            except ad.CompileError as error:
                return re.search(r"cannot (import|differentiate) the primitive '(\w+)'", str(error))[2]
            want, exact = theirs(*point), theirs(*(x.astype(float) for x in point))
            for what in chosen:
                for arrays in zip(*(jax.tree.leaves(x[what]) for x in (got, want, exact)), strict=True):
                    check_array(*arrays, tolerance, what == "value", f"in {dtype.__name__} at {place}, the {what}")
    return None


patterns = [argument for argument in sys.argv[1:] if argument != "--write"]
rows, failures = {}, 0
for module in MODULES:
    seen = set()
    for short, f in sorted(vars(importlib.import_module(f"jax.{module}")).items()):
        name = f"{module}.{short}"
        if short[0] == "_" or not callable(f) or inspect.isclass(f) or id(f) in seen or matches(name, NOT_DIFFERENTIABLE):
            continue
        seen.add(id(f))
        if patterns and not matches(f".{name}", patterns):
            continue
        try:
            if found := find_call(name, f):
                rows.setdefault(".".join(module.split(".")[:2]), {})[short if module.count(".") < 2 else name.split(".", 2)[2]] = check(name, *found)
        except Exception as error:
            failures += 1
            print(f"{name}: {type(error).__name__}: {str(error)[:300]}", flush=True)
        jax.clear_caches()
assert not failures, f"{failures} functions differ"

table = ["| Module | Functions that agree | Refused, with the primitive that is the cause |", "|---|--:|---|"]
for module, outcomes in rows.items():
    refused = [f"`{name}`" + f" (`{why}`)" * (why != name) for name, why in outcomes.items() if why]
    table.append(f"| `jax.{module}` | {len(outcomes) - len(refused)} | {', '.join(refused)} |")
print(*table, sep="\n")
if not patterns:
    about = f"""`test/Frameworks/jax_functions.py` compares each public function that has a real result with JAX {jax.__version__}: its value,
        `vjp` and `jvp`, in `float32` and `float64`, at an ordinary point and with 0, 1, 100 and -100 among its arguments. Aliases
        count once. What JAX gives as a NaN is not compared, nor is an infinite derivative. Only the ordinary point is used for
        {', '.join(f'`{name}`' for name in ONLY_ORDINARY)}, where rounding decides the result at the others."""
    check_section("jax-support.md", "Functions", "\n".join([textwrap.fill(" ".join(about.split()), 118), "", *table]))

"""Checks of the spectral ops that serve the runtime and the portable lowering alike."""

import numpy as np
from batch import op

rng = np.random.default_rng(0)


def adjoint(a):
    return a.conj().mT


def hermitian(a):
    return (a + adjoint(a)) / 2


def draw(dtype, *shape):
    return (rng.normal(size=shape) + (1j * rng.normal(size=shape) if "c" in dtype else 0)).astype(dtype)


def find_phases(vectors):
    """Those of the largest entry of each column."""
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2)[..., None, :], -2))


def qr(a):
    q, r = np.linalg.qr(a)
    phases = np.sign(np.diagonal(r, 0, -2, -1))
    return q * phases[..., None, :], r * phases.conj()[..., None]


def awkward(dtype, m, n):
    """A batch of ordinary matrices, and of those that defeat a careless algorithm. The last two are not finite."""
    huge = np.finfo(dtype).max ** 0.9
    graded = draw(dtype, m, n) * np.logspace(0, -30, n)
    members = [
        *draw(dtype, 3, m, n), np.zeros((m, n)), np.ones((m, n)), np.eye(m, n), draw(dtype, m, 1) * draw(dtype, n),
        draw(dtype, m, n) * huge, draw(dtype, m, n) / huge, graded, np.eye(m, n, 1), np.roll(np.eye(m, n), 1, 0),
        *draw(dtype, 2, m, n),
    ]  # fmt: skip
    batch = np.array(members).astype(dtype)
    batch[-2, -1, 0], batch[-1, 0, -1] = np.nan, np.inf
    return batch


def write(name, dtype, count):
    element = {"f4": "f32", "f8": "f64", "c8": "complex<f32>", "c16": "complex<f64>"}[dtype]
    real = element.removeprefix("complex<").removesuffix(">")
    a, values = f"tensor<?x?x?x{element}>", f"tensor<?x?x{real}>"
    types = {
        "eigh": [values, a], "svd": [a, values, a], "qr": [a, a],
        "eig": [f"tensor<?x?xcomplex<{real}>>", f"tensor<?x?x?xcomplex<{real}>>"],
    }[name]  # fmt: skip
    kept = range(len(types)) if count is None else [count]
    body = op(f"autodiff.{name}")(["%a"], [a], types).rpartition("return")[0]
    results = ", ".join(types[i] for i in kept)
    return f"func.func @main(%a: {a}) -> ({results}) {{ {body} return {', '.join(f'%r{i}' for i in kept)} : {results} }}"


def verify(name, a, results, part=None):
    """Requires `results` to be a decomposition of `awkward` matrices. `part` is their values or `r`, computed alone."""
    assert all(np.isnan(r[-2:]).all() for r in results), f"{name} of a matrix that is not finite"
    limit = 20 * max(a.shape[1:]) * np.finfo(a.dtype).eps
    a, results = a[:-2].astype(complex), [r[:-2].astype(np.result_type(r, float)) for r in results]
    scales = abs(a).max((1, 2), keepdims=True)
    scales[scales == 0] = 1
    a = a / scales

    def require(difference, what):
        errors = abs(difference).reshape(len(a), -1).max(1)
        assert (errors <= limit).all(), f"{name} of {a.shape}: {what} are off by {errors}"

    def require_orthonormal(columns):
        require(adjoint(columns) @ columns - np.eye(columns.shape[-1]), "the inner products")

    if name == "qr":
        q, main = results[0], results[1] / scales
        require_orthonormal(q)
        require(q @ main - a, "the products")
        diagonal = np.diagonal(main, 0, 1, 2)
        assert not np.tril(main, -1).any() and not diagonal.imag.any() and (diagonal.real >= 0).all()
    elif name == "svd":
        u, main, vh = results[0], results[1] / scales[:, 0], results[2]
        require_orthonormal(u)
        require_orthonormal(adjoint(vh))
        require(u * main[:, None] @ vh - a, "the products")
        require(main - np.linalg.svd(a, compute_uv=False), "the values")
    else:
        main, vectors = results[0] / scales[:, 0], results[1]
        require((hermitian(a) if name == "eigh" else a) @ vectors - vectors * main[:, None], "the products")
        require(np.linalg.norm(vectors, axis=1) - 1, "the lengths")
        require(main.sum(1) - np.trace(a.real if name == "eigh" else a, 0, 1, 2), "the traces")
        if name == "eigh":
            require_orthonormal(vectors)
            require(main - np.linalg.eigvalsh(hermitian(a)), "the values")
    if part is not None:
        require(part[:-2] / (scales if name == "qr" else scales[:, 0]) - main, "the results without vectors")


def badly_scaled(dtype):
    """Matrices whose eigenvalues are far smaller than their largest entry, and those eigenvalues."""
    roots = np.array([100.0, 200, 300])
    companion = np.r_[[-np.poly(roots)[1:]], np.eye(2, 3)]
    rotation, weights = np.linalg.qr(draw("f8", 3, 3))[0], np.array([1, 1e8, 1e-9])
    return np.array([companion, (rotation * roots) @ rotation.T * weights / weights[:, None]], dtype), np.array([roots] * 2)

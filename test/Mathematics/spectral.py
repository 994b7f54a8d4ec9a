# RUN: %python %s
"""The derivatives of eigh, eig, svd, qr and pinv, against finite differences of NumPy's."""

import numpy as np
from batch import Batch, op
from spectra import adjoint, draw, find_phases, hermitian, qr


def eigh(a):
    values, vectors = np.linalg.eigh(hermitian(a))
    return values, vectors / find_phases(vectors)


def svd(a):
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    return u / find_phases(u), values, vh * find_phases(u).mT


def squared(name, count):
    """A function of real vectors that ignores their signs."""
    results, types = [f"%r{i}" for i in range(count)], [f"$R{i}" for i in range(count)]
    body = f"{', '.join(results)} = autodiff.{name} %a : $T0 -> {', '.join(types)}\n"
    body += "".join(f"{r}s = autodiff.square {r} : {t}\n" for r, t in zip(results, types, strict=True))
    return f"{body}return {', '.join(r + 's' for r in results)} : {', '.join(types)}"


# Sums over the eigenvalues ignore their order, but not the phases of the vectors.
EIG = """%w, %v = autodiff.eig %a : $T0
%e = autodiff.exp %w : tensor<3xcomplex<f64>>
%r = autodiff.matmul %v, %e : tensor<3x3xcomplex<f64>>, tensor<3xcomplex<f64>>
return %r : $R0"""
EIG_VALUES = """%w, %v = autodiff.eig %a : $T0
%e = autodiff.exp %w : tensor<3xcomplex<f64>>
%r = autodiff.reduce_sum %e : tensor<3xcomplex<f64>>
return %r : $R0"""


def eig(a):
    values, vectors = np.linalg.eig(a.astype(complex))
    return vectors / find_phases(vectors) @ np.exp(values)


def gradient(body, strong_zero=False):
    return f"""func.func @g(%a: $T0) -> tensor<f64> {{ {body}
      %sum = autodiff.reduce_sum %part : tensor<3xf64>
      return %sum : tensor<f64>
    }}
    func.func @f(%a: $T0) -> $T0 {{
      %y, %da = autodiff.grad @g(%a), wrt = [0]{", strong_zero" * strong_zero} : ($T0) -> (tensor<f64>, $T0)
      return %da : $T0
    }}"""


def column(name, results, index):
    return f"""{results} = autodiff.{name} %a : $T0
      %one = tensor.extract_slice %v[0, {index}] [3, 1] [1, 1] : $T0 to tensor<3xf64>
      %square = autodiff.square %one : tensor<3xf64>
      %part = autodiff.square %square : tensor<3xf64>"""


with Batch() as batch:
    spread = np.diag([3.0, 1, -2])
    both = {"order": 2, "jvp": True, "dynamic": False}
    batch.gradients(squared("eigh", 2), [draw("f8", 2, 3, 3) + spread], lambda a: [r**2 for r in eigh(a)], **both)
    batch.gradients(op("autodiff.eigh"), [draw("c16", 3, 3) + spread], eigh, **both)
    batch.gradients(EIG, [draw("c16", 3, 3) / 3 + spread], eig, **both)
    batch.gradients(EIG, [np.array([[0.1, -1, 0.2], [2, 0, 0.3], [0.1, 0.4, 1]])], eig, dynamic=False)
    batch.gradients(EIG_VALUES, [draw("f8", 3, 3)], lambda a: np.exp(np.linalg.eigvals(a) + 0j).sum(), dynamic=False)
    for shape in (3, 2), (2, 3):
        real, other = (draw(dtype, *shape) / 2 + np.eye(*shape) * [[3], [1], [1]][: shape[0]] for dtype in ("f8", "c16"))
        batch.gradients(squared("svd", 3), [real], lambda a: [r**2 for r in svd(a)], **both)
        batch.gradients(op("autodiff.svd"), [other], svd)
        batch.gradients(op("autodiff.qr"), [other], qr, **both)
        batch.gradients(op("autodiff.pinv"), [other], np.linalg.pinv)
        # The smaller value is dropped, although it is far from 0.
        batch.gradients(op("autodiff.pinv", "rtol = 0.8"), [other], lambda a: np.linalg.pinv(a, 0.8), dynamic=False)
    batch.gradients(op("autodiff.pinv"), [np.eye(3, 2)], np.linalg.pinv, **both)
    batch.values(op("autodiff.pinv"), [np.ones((2, 3, 2), "f4")], lambda a: a.mT / 6)
    half = np.diag([3.0, 1]).astype("f2")
    batch.values(op("autodiff.qr"), [half], qr, dynamic=False)

    # A vector whose value repeats has no derivative. Under strong_zero, the others still do.
    repeated, nan = np.diag([2.0, 2, 5]), np.full((3, 3), np.nan)
    for name, results, single, double in ("eigh", "%w, %v", 2, 0), ("svd", "%v, %s, %vh", 0, 1):
        batch.expect(gradient(column(name, results, single)), [repeated], [nan], dynamic=False)
        batch.expect(gradient(column(name, results, single), True), [repeated], [0 * repeated], atol=1e-15, dynamic=False)
        batch.expect(gradient(column(name, results, double), True), [repeated], [nan], dynamic=False)
    batch.expect(gradient("%part, %v = autodiff.eigh %a : $T0"), [repeated], [np.eye(3)], dynamic=False)
    turn = qr(draw("f8", 3, 3))[0]
    batch.expect(gradient("%u, %part, %v = autodiff.svd %a : $T0"), [2 * adjoint(turn)], [adjoint(turn)], dynamic=False)

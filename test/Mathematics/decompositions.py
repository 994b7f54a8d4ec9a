# RUN: %python %s
# RUN: env AUTODIFF_LAPACK=none AUTODIFF_MAX_ISA=portable %python %s
"""eigh, eig, svd and qr on awkward matrices: across lanes, one by one, as bands, in LAPACK and without it."""

import ctypes
import os
import re
from pathlib import Path

import mlir_autodiff as ad
import numpy as np
from harness import assert_refused, invoke
from spectra import awkward, draw, verify, write

SQUARE, OTHER = [(1, 1), (2, 2), (3, 3), (16, 16), (33, 33)], [(5, 3), (3, 5), (70, 2), (40, 20), (20, 40)]

for name, position in ("eigh", 0), ("eig", 0), ("svd", 1), ("qr", 1):
    for dtype in "f4", "f8", "c8", "c16":
        whole, alone = (ad.compile(write(name, dtype, kept), tuned=False) for kept in (None, position))
        # Only a large real matrix goes to LAPACK for its eigh or svd.
        large = [(97, 97)] * (name in ("eigh", "svd") and "f" in dtype and "AUTODIFF_LAPACK" not in os.environ)
        for m, n in SQUARE + large + OTHER * (name in ("svd", "qr")):
            a = awkward(dtype, m, n)
            verify(name, a, whole(a), alone(a))
            verify(name, a, [np.concatenate(parts) for parts in zip(*(whole(member[None]) for member in a), strict=True)])
        for shape in (0, 3, 3), (2, 0, 0):
            assert all(r.size == 0 for r in whole(np.zeros(shape, dtype)))

# LAPACK's balancing loses a vector of about one in four of these.
graded = draw("f4", 30, 2, 2) * np.float32([1, 1e-30])
values, vectors = ad.compile(write("eig", "f4", None))(graded)
assert abs(graded @ vectors - vectors * values[:, None]).max() < 1e-5

# A member's result does not depend on its neighbours in the vector lanes.
eigh, a = ad.compile(write("eigh", "f8", None)), draw("f8", 8, 4, 4)
before = eigh(a)
a[1:] = np.eye(4)
assert all(np.array_equal(x[0], y[0]) for x, y in zip(before, eigh(a), strict=True))

if "AUTODIFF_LAPACK" not in os.environ:
    # The OpenBLAS that NumPy has loaded gets its threads back.
    blas = ctypes.CDLL(re.search(r"/\S*libscipy_openblas64_\S*", Path("/proc/self/maps").read_text())[0])
    blas.scipy_openblas_set_num_threads64_(2)
    eigh(draw("f8", 3, 97, 97))
    assert blas.scipy_openblas_get_num_threads64_() == 2

    os.environ["AUTODIFF_LAPACK"] = "libm.so.6"
    assert_refused(invoke(write("eigh", "f8", 0), [draw("f8", 1, 97, 97)])[0], "AUTODIFF_LAPACK is 'libm.so.6', which is neither")

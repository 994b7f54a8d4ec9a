# RUN: env AUTODIFF_TEST_BACKEND=upstream %python %s
"""eigh, eig, svd and qr as plain IR, on awkward matrices."""

import numpy as np
from harness import CONFIGURATIONS, assert_close, invoke
from spectra import awkward, badly_scaled, verify, write

for name, shape in ("eigh", (5, 5)), ("eig", (4, 4)), ("svd", (5, 4)), ("svd", (3, 4)), ("qr", (5, 3)), ("qr", (3, 4)):
    # Each type has a back end of its own, to save time.
    for dtype, flags in zip(("c16", "f4"), CONFIGURATIONS.values(), strict=False):
        a = awkward(dtype, *shape)
        process, results = invoke(write(name, dtype, None), [a], flags)
        assert process.returncode == 0, process.stderr
        verify(name, a, results)

a, roots = badly_scaled("f4")
for flags in CONFIGURATIONS.values():
    assert_close(np.sort(invoke(write("eig", "f4", None), [a], flags)[1][0]), roots)

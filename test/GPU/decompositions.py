# RUN: %python %s
"""Batches of small decompositions and tridiagonal solves run in our own kernels, and copy nothing to the host."""

import numpy as np
from commands import run_tests
from devices import expect_on_device, run_on_device, tensor
from harness import assert_close
from spectra import awkward, badly_scaled, draw, verify, write


def assert_stayed(events, inputs, outputs):
    assert events is None or (events["write"], events["read"]) == (inputs, outputs), events


def decompose(name, a, is_static, part=None):
    source = write(name, a.dtype.str[1:], part)
    if is_static:
        count, m, n = a.shape
        source = source.replace("%a: tensor<?x?x?x", f"%a: tensor<{count}x{m}x{n}x").replace(": (tensor<?x?x?x", f": (tensor<{count}x{m}x{n}x")
    results, events = run_on_device(source, [a])
    assert_stayed(events, 1, len(results))
    assert events is None or not is_static or events["launch"] <= 6, events
    return results


def test_awkward_matrices():
    """The teams range from one thread to several warps."""
    for name, dtype, shape, is_static in [
        ("eigh", "f4", (3, 3), True), ("eigh", "c16", (6, 6), False), ("eigh", "f8", (17, 17), True), ("eigh", "f8", (1, 1), True),
        ("svd", "f8", (3, 3), True), ("svd", "c8", (4, 7), False), ("svd", "f4", (70, 5), True),
        ("qr", "f4", (5, 3), True), ("qr", "c16", (3, 6), False), ("qr", "f8", (40, 19), True),
        ("eig", "f8", (5, 5), True), ("eig", "c8", (4, 4), False), ("eig", "f4", (2, 2), True),
    ]:  # fmt: skip
        a = awkward(dtype, *shape)
        part = None if name == "eig" else decompose(name, a, is_static, int(name != "eigh"))[0]
        verify(name, a, decompose(name, a, is_static), part)


def test_eig_balances():
    for dtype in "f4", "f8":
        a, roots = badly_scaled(dtype)
        assert_close(np.sort(decompose("eig", a, is_static=True)[0]), roots)


def test_least_squares():
    for dtype, shape, routine in ("f8", (30, 9, 4), "launch"), ("c16", (5, 3, 6), "launch"), ("f8", (1, 90, 5), "geqrf"):
        a, b = draw(dtype, *shape), draw(dtype, *shape[:2], 2)
        x = np.linalg.pinv(a) @ b
        source = f"""func.func @f(%a: {tensor(a)}, %b: {tensor(b)}) -> {tensor(x)} {{
          %l2 = arith.constant 0.0 : f64
          %x = "autodiff.lstsq"(%a, %b, %l2) : ({tensor(a)}, {tensor(b)}, f64) -> {tensor(x)}
          return %x : {tensor(x)}
        }}"""
        events = expect_on_device(source, [a, b], [x])
        assert events is None or events[routine], events
        assert_stayed(events, 2, 1)


def test_tridiagonal_systems():
    """Each needs pivoting, and the last of a batch is singular. Only the host takes a long system alone."""
    for dtype, count, n, copies in ("f8", 40, 7, 0), ("c16", 3, 20, 0), ("f8", 2, 1, 0), ("f8", 2, 600, 1):
        upper, main, lower = draw(dtype, 3, count, n)
        b = draw(dtype, count, n, 2)
        main[:, 1::2] *= 1e-20
        main[-1, 0] = upper[-1, 0] = lower[-1, 1:2] = 0
        matrices = [np.diag(m) + np.diag(u[:-1], 1) + np.diag(d[1:], -1) for u, m, d in zip(upper, main, lower, strict=True)]
        source = f"""func.func @f(%u: {tensor(main)}, %m: {tensor(main)}, %l: {tensor(main)}, %b: {tensor(b)}) -> {tensor(b)} {{
          %x = autodiff.tridiagonal_solve %u, %m, %l, %b : {tensor(main)}, {tensor(main)}, {tensor(main)}, {tensor(b)}
          return %x : {tensor(b)}
        }}"""
        (x,), events = run_on_device(source, [upper, main, lower, b])
        residuals = abs(matrices[:-1] @ x[:-1] - b[:-1])
        assert np.isnan(x[-1]).all() and (residuals.max((1, 2)) <= 1e-14 * abs(x[:-1]).max((1, 2))).all()
        assert_stayed(events, 4 + copies, 1 + 4 * copies)


run_tests(dict(globals()))

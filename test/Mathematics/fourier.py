# RUN: %python %s
# RUN: env AUTODIFF_MAX_ISA=portable %python %s values
"""The transforms against NumPy's, for each kind of length and batch, and to second order."""

import sys

import numpy as np
from batch import Batch, op
from harness import expect_error

rng = np.random.default_rng(0)


def draw(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def inverse(length, attributes=""):
    return f"%n = arith.constant {length} : index\n%r = autodiff.irfft %a, %n{attributes} : $T0, index -> $R0\nreturn %r : $R0"


with Batch() as batch:
    # One line goes alone, and several fill vectors and leave a tail.
    for k, length in enumerate([1, 2, 3, 8, 30, 37, 74, 77, 128, 1009]):
        for count, dtype in (1, "c16"), (19, "c8" if k % 2 else "c16"):
            z = draw(count, length).astype(dtype)
            batch.values(op("autodiff.fft"), [z], np.fft.fft, dynamic=False)
            batch.values(op("autodiff.rfft"), [z.real.copy()], np.fft.rfft, dynamic=False)
            batch.values(inverse(length), [z[:, : length // 2 + 1]], lambda z, n=length: np.fft.irfft(z, n), dynamic=False)
    batch.values(op("autodiff.ifft", "signal_ndim = 3"), [draw(2, 37, 6, 19)], lambda z: np.fft.ifftn(z, axes=(1, 2, 3)))
    # Each task takes some of these signals through both axes, and the last task has fewer.
    z = draw(801, 18, 21)
    batch.values(op("autodiff.fft", "signal_ndim = 2"), [z], np.fft.fft2, dynamic=False)
    batch.values(op("autodiff.rfft", "signal_ndim = 2"), [z.real.copy()], np.fft.rfft2, dynamic=False)
    batch.values(inverse(40, ", signal_ndim = 2"), [z], lambda z: np.fft.irfft2(z, (18, 40)), dynamic=False)
    batch.values(op("autodiff.fft"), [draw(0, 4)], np.fft.fft)
    batch.values(op("autodiff.fft"), [draw(100_003)], np.fft.fft)
    for norm in ["backward", "forward", "ortho"] if len(sys.argv) == 1 else []:
        options, written = {"order": 2, "dynamic": norm == "ortho"}, f"signal_ndim = 2, norm = #autodiff.fft_norm<{norm}>"
        batch.gradients(op("autodiff.fft", written), [draw(2, 3)], lambda z, n=norm: np.fft.fft2(z, norm=n), **options)
        batch.gradients(op("autodiff.ifft", written), [draw(2, 3)], lambda z, n=norm: np.fft.ifft2(z, norm=n), **options)
        for length in 4, 5:
            batch.gradients(op("autodiff.rfft", written), [draw(3, length).real], lambda x, n=norm: np.fft.rfft2(x, norm=n), **options)
            back = lambda z, n=norm, size=length: np.fft.irfft2(z, (3, size), norm=n)
            batch.gradients(inverse(length, f", signal_ndim = 2, norm = {norm}"), [draw(3, 3)], back, **options)
    batch.gradients(op("autodiff.rfft", "onesided = false"), [draw(4).real], np.fft.fft)
    batch.gradients(inverse(4, ", onesided = false"), [draw(4)], lambda z: np.fft.ifft(z).real)

source = """func.func @f(%z: tensor<?xcomplex<f64>>, %n: index) -> tensor<?xf64> {
  %0 = autodiff.irfft %z, %n : tensor<?xcomplex<f64>>, index
  return %0 : tensor<?xf64>
}"""
expect_error(source, [draw(3), 6], r"a spectrum of shape \[4\], but got \[3\]", at="irfft")
expect_error(source, [draw(1), 0], "at least one point", at="irfft")

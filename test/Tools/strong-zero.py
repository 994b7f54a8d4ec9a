# RUN: %python %s
"""Every way to ask for a gradient can ask for strong_zero."""

import ctypes
import pickle

import mlir_autodiff as ad
import numpy as np
from commands import raises, refuses, run_tests, succeeds, write
from harness import SANITIZED, expect
from mlir_autodiff._library import Tensor

# The side that is not selected has the derivative NaN at a negative element.
ROOTS = """!t = tensor<?xf64>
func.func @f(%x: !t) -> tensor<f64> {
  %zero = autodiff.zeros_like %x : !t
  %positive = autodiff.gt %x, %zero : !t, !t
  %root = autodiff.sqrt %x : !t
  %0 = autodiff.select %positive, %root, %x : tensor<?xi1>, !t, !t
  %1 = autodiff.reduce_sum %0 : !t
  return %1 : tensor<f64>
}"""
X, GRADIENT = np.array([4.0, -3]), [0.25, 1]


def test_run():
    expect(ROOTS, [X], [-1.0, [0.25, np.nan]], flags=["--grad"])
    expect(ROOTS, [X], [-1.0, GRADIENT], flags=["--grad", "--strong-zero"])
    run = "autodiff-run", write("a.mlir", ROOTS), "--input=[4, -3]"
    assert "2 of 2 directions" in succeeds(*run, "--check-grad", "--strong-zero")
    refuses(r"at \[1\] it is nan", *run, "--check-grad")
    refuses("--strong-zero needs --grad", *run, "--strong-zero")


def test_pass():
    expanded = succeeds("autodiff-opt", "--autodiff-reverse=entry=f strong-zero", input=ROOTS)
    expect(expanded, [X], [-1.0, GRADIENT], flags=["--entry=f_grad"])


def test_compile():
    command = "autodiff-compile", write("a.mlir", ROOTS), "--strong-zero", "-o", "f.so"
    refuses("--strong-zero needs --grad", *command)
    if SANITIZED:
        return
    succeeds(*command, "--grad")
    library, f64 = ctypes.CDLL("./f.so"), 8
    library.autodiffContextCreate.restype = ctypes.c_void_p
    context, results = ctypes.c_void_p(library.autodiffContextCreate(1)), (Tensor * 2)()
    assert library.autodiff_f_grad(context, ctypes.byref(Tensor(X.ctypes.data, None, f64, 1, X.shape)), results) == 0
    assert list((ctypes.c_double * 2).from_address(results[1].data)) == GRADIENT


def test_python():
    f = ad.value_and_grad(ROOTS, strong_zero=True)
    assert f(X)[1].tolist() == pickle.loads(pickle.dumps(f))(X)[1].tolist() == GRADIENT
    assert np.isnan(ad.value_and_grad(ROOTS, strong_zero=False)(X)[1][1])
    raises(ad.CompileError, "strong_zero needs a gradient", ad.compile, ROOTS, strong_zero=True)


run_tests(globals())

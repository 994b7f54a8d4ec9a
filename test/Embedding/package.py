# RUN: %python %s
"""The Python package."""

import gc
import os
import select
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests, write
from harness import SANITIZED, assert_all_close, assert_close
from scipy import optimize, sparse

PICK = """func.func @pick(%x: tensor<?xf64>, %i: tensor<?xi32>) -> tensor<?xf64> {
  %0 = autodiff.gather %x, %i : tensor<?xf64>, tensor<?xi32>
  return %0 : tensor<?xf64>
}"""
MISFIT = """func.func @f(%x: tensor<?xf64>, %a: TYPE, %b: tensor<?xf64>) -> tensor<f64> {
  %0 = autodiff.sparse_matmul %a, %x : TYPE, tensor<?xf64>
  %1 = autodiff.sub %0, %b : tensor<?xf64>, tensor<?xf64>
  %2 = autodiff.square %1 : tensor<?xf64>
  %3 = autodiff.reduce_sum %2 : tensor<?xf64>
  return %3 : tensor<f64>
}"""
CSR = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>"
COO = "tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(soa))}>>"
pick = ad.compile(PICK)


def identity(type):
    return ad.compile(f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}")


def test_sources_and_options():
    write("é x.mlir", b"\xef\xbb\xbf" + PICK.encode())
    for source, options in [("é x.mlir", {"tuned": False}), (Path("é x.mlir"), {"target": "cuda-emulated"}),
                            (ad.lift_constants(PICK)[0], {"threads": 3, "entry": "pick"})]:
        assert_close(ad.compile(source, **options)([1, 2, 3], [2, 0]), [3.0, 1.0])
    assert "func.func @pick_vjp" in ad.transform(PICK, "autodiff-reverse{entry=pick mode=vjp},canonicalize")


def test_conversions():
    x = np.arange(6.0)
    for given in x[::-2], x.astype(">f8")[::-2], x.astype("u1")[::-2], x[::-2] + 0j, np.frombuffer(b"\0" + x[::-2].tobytes(), offset=1):
        assert_close(pick(given, np.array([1.0])), [3.0])
    assert pick([], []).shape == (0,)
    assert_close(identity("tensor<2x3xf32>")(np.asfortranarray(x.reshape(2, 3))), x.reshape(2, 3))
    assert_close(identity("tensor<3xbf16>")([1 + 2**-8, 1 + 3 * 2**-8, np.nan]), [1, 1 + 2**-6, np.nan], rtol=0)
    assert identity("bf16")(3) == 3 and identity("i1")(1) is np.True_ and identity("complex<f32>")(1j) == 1j
    assert_close(identity("!autodiff.seq<tensor<2xi64>>")([[1, 2], [3, 4]]), [[1, 2], [3, 4]])


def test_narrow_types_of_other_packages():
    values = [1.5, -(2.0**100), np.inf, 2.0**-130]
    x = np.array(values, ml_dtypes.bfloat16)
    for element in "bf16", "f32", "f64":
        f = identity(f"tensor<?x{element}>")
        assert f(x).tolist() == f(list(x)).tolist() == f(x[::-1]).tolist()[::-1] == values
    assert identity("bf16")(x[0]) == 1.5
    assert pick(np.array([0.5, 6], ml_dtypes.float8_e4m3fn), np.array([1], ml_dtypes.int4)).tolist() == [6]
    raises(ValueError, "int32 cannot hold the value 1.5", pick, x, x)


def test_masked_arrays():
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    for f, given in [(identity("tensor<?xf64>"), masked), (identity("f64"), masked[1]), (identity("tensor<?x?xf32>"), [[3, 4], masked]),
                     (identity(CSR), ([0, 2], [0, 1], masked, [1, 2]))]:
        raises(TypeError, "argument 0: a masked array", f, given)


def test_sparse_results_keep_their_type():
    for type, element, value in [(CSR, "i64", np.int64(2**53 + 1)), (COO, "i32", np.int32(2**24 + 1)), (CSR, "i8", np.int8(-3))]:
        result = identity(type.replace("f64", element))(sparse.csr_array([[value]]))
        assert result.dtype == value.dtype and result.data.tolist() == [value.item()]
    assert identity(CSR.replace("f64", "f16"))(sparse.csr_array([[0.5]])).toarray().tolist() == [[0.5]]
    for element in "i1", "index":
        raises(ad.CompileError, f"^<module>:1:.*sparse tensor of '{element}'", identity, CSR.replace("f64", element))
    raises(ad.CompileError, "sequence of 'index'", identity, "!autodiff.seq<tensor<index>>")


def test_no_copies():
    x, i = np.ones(10**6), np.zeros(10**6, "i4")
    x.flags.writeable = False
    tracemalloc.start()
    result = pick(x, i)
    assert tracemalloc.get_traced_memory()[1] < 10**5 and result.sum() == 10**6
    tracemalloc.stop()


def test_results_outlive_calls_and_functions():
    f = ad.compile(PICK)
    views = [f([n, n], [0, 1])[1:] for n in range(50)]
    assert SANITIZED or len({f([0], [0]).ctypes.data for _ in range(1000)}) <= 2
    del f
    gc.collect()
    assert_close(np.concatenate(views), np.arange(50.0))


def test_errors():
    raises(ad.CompileError, r"^a.mlir:2:8: error: (.*\n)  %0 = autodiff.gather", ad.compile, write("a.mlir", PICK.replace("i32", "f32")))
    raises(ad.CompileError, "no function @other", ad.compile, PICK, entry="other")
    raises(ad.CompileError, "scalar", ad.value_and_grad, PICK)
    raises(ad.CompileError, "'dance' does not refer to a registered pass", ad.transform, PICK, "dance")
    raises(FileNotFoundError, "absent.mlir", ad.compile, "absent.mlir")
    raises(TypeError, "'thread' is none of", ad.compile, PICK, thread=1)
    raises(TypeError, "expected 2 arguments, but got 1", pick, [1])
    raises(TypeError, "argument 0: .* holds no numbers", pick, ["a"], [0])
    raises(ValueError, r"argument 0: it has the shape \(1, 1\), but must have \(\?,\)", pick, [[1]], [0])
    raises(ValueError, "argument 1: int32 cannot hold the value 0.5", pick, [1], [0.5])
    raises(ValueError, "int32 cannot hold the value 4294967296", pick, [1], [2**32])
    raises(ValueError, "imaginary", pick, [1j], [0])
    raises(ValueError, "float32 cannot hold", identity("f32"), 1e40)
    raises(ad.CallError, "^<module>:2:8: error: .*index 7", pick, [1], [7])
    assert_close(pick([4], [0]), [4.0])
    huge = "func.func @f(%n: index, %x: f64) -> tensor<?xf64> { %0 = tensor.splat %x[%n] : tensor<?xf64> return %0 : tensor<?xf64> }"
    raises(MemoryError, "out of memory", ad.compile(huge), 2**59, 1)
    with warnings.catch_warnings(action="error"):
        raises(ad.CompileWarning, "no weight's name matches", ad.lift_constants, PICK, "w")


def test_sparse_and_optimize():
    rng = np.random.default_rng(0)
    a, b, x = sparse.random_array((30, 5), density=0.5, rng=rng), rng.normal(size=30), rng.normal(size=5)
    residual = a @ x - b
    for type, kind in (CSR, sparse.csr_array), (COO, sparse.coo_array):
        f = ad.value_and_grad(MISFIT.replace("TYPE", type), wrt=[1, 0])
        for given in a, a.tocsr(), sparse.csc_matrix(a):
            loss, (da, dx) = f(x, given, b)
            assert isinstance(da, kind) and da.nnz == a.nnz
            assert_all_close([loss, da.toarray(), dx], [residual @ residual, 2 * np.outer(residual, x) * (a != 0).toarray(), 2 * a.T @ residual])
        raises(TypeError, "argument 1: it is sparse", f, x, a.toarray(), b)
    fit = optimize.minimize(ad.value_and_grad(MISFIT.replace("TYPE", CSR)), x, args=(a, b), jac=True, tol=1e-9)
    assert_close(fit.x, np.linalg.lstsq(a.toarray(), b)[0], rtol=1e-6)
    parts = ([0, 1, 1], [1], [[5, 6]], [2, 2, 2])
    blocks = identity("tensor<?x?x2xf32, #sparse_tensor.encoding<{map = (i, j, k) -> (i : dense, j : compressed, k : dense)}>>")
    assert_all_close(blocks(parts), parts)


def test_threads():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: pick(np.full(50000, n), np.arange(50000)), range(100))
        assert [r.mean() for r in results] == list(range(100))


def test_releases_the_gil():
    """The call waits in the C library for a byte, which only Python code on another thread can send."""
    wait = ad.compile("""func.func private @epoll_wait(i32, i64, i32, i32) -> i32
      func.func @f(%poll: i32, %events: i64) -> i32 {
        %one = arith.constant 1 : i32
        %limit = arith.constant 60000 : i32
        %ready = call @epoll_wait(%poll, %events, %one, %limit) : (i32, i64, i32, i32) -> i32
        return %ready : i32
      }""")
    (reader, writer), poll, events = os.pipe(), select.epoll(), np.zeros(4)
    poll.register(reader)
    threading.Timer(0.1, os.write, (writer, b"x")).start()
    assert wait(poll.fileno(), events.ctypes.data) == 1


run_tests(globals())

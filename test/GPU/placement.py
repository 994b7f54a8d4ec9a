# RUN: %python %s %libraries %source
# UNSUPPORTED: asan
"""Arguments and results that stay on the device, through Python and through the C ABI."""

import ctypes
import os
import sys
from ctypes import byref, c_void_p
from pathlib import Path
from types import SimpleNamespace

os.environ["AUTODIFF_CUDA_DRIVER"] = f"{sys.argv[1]}/libAutodiffEmulator.so"
os.environ["AUTODIFF_EMULATOR_BYTES"] = str(3 << 20)
sys.path += [f"{sys.argv[2]}/tools/{name}" for name in ("gpu_check", "benchmark")]

import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests, succeeds, write
from library import CallError, Gpu, Gradient, Tensor, describe
from mlir_autodiff._dlpack import DeviceArgument, get_pointer

SOURCE = """func.func @loss(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<f32> {
  %0 = autodiff.mul %x, %y : tensor<?xf32>, tensor<?xf32>
  %1 = autodiff.reduce_sum %0 : tensor<?xf32>
  return %1 : tensor<f32>
}"""
gpu = Gpu()
x, y = np.arange(16, dtype="f4").reshape(2, 8)


def to_device(array, offset=0):
    """Stands for another library's array, which starts `offset` bytes into its memory."""
    address = gpu.upload(np.r_[np.zeros(offset, "u1"), array.view("u1")]) + offset
    interface = {"version": 3, "shape": array.shape, "typestr": array.dtype.str, "data": (address, False)}
    return ad.DeviceArray(SimpleNamespace(__array_interface__=interface), 7 + (array.dtype == "f8"), 0)


def to_host(array):
    borrowed = DeviceArgument(array, 7)
    return gpu.download(Tensor(borrowed.address, None, 7, borrowed.ndim, borrowed.shape)).tolist()


def test_python_takes_and_gives_dlpack():
    function = ad.value_and_grad(SOURCE, (0, 1), target="cuda-emulated")
    # Kernels cannot load the second in place, since it is not aligned.
    for second in y, to_device(y), to_device(y, offset=4):
        value, (dx, dy) = function(to_device(x), second)
        assert (to_host(value), to_host(dx), to_host(dy)) == (x @ y, y.tolist(), x.tolist())
    assert dx.__dlpack_device__() == (2, 0) and dx.shape == (8,)
    assert to_host(function(dx, dx)[0]) == y @ y
    assert function(x, y)[0] == x @ y
    raises(TypeError, "on a GPU", np.asarray, dx)


def test_python_refuses_what_it_would_misread():
    class Reversed:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, stream):
            capsule = to_device(x).__dlpack__()
            get_pointer(capsule, b"dltensor").contents.strides = self.strides
            return capsule

        strides = (ctypes.c_int64 * 1)(-1)

    function = ad.compile(SOURCE, target="cuda-emulated")
    raises(TypeError, "argument 1: .* float32", function, x, to_device(y.astype("f8")))
    raises(ValueError, "argument 0: .* contiguous", function, Reversed(), y)
    raises(TypeError, "on a GPU", ad.compile(SOURCE), to_device(x), y)


def build(target):
    succeeds("autodiff-compile", write("a.mlir", SOURCE), "--grad", "--wrt=0", f"--target={target}", "-o", f"{target}.so")
    return Path(f"{target}.so").resolve()


def test_asynchronous_calls_follow_their_streams():
    """The emulator runs work only when something waits for it."""
    with Gradient(build("cuda-emulated"), 2) as gradient:
        library, context, everything = gradient.library, gradient.context, bytes([1] * 4)
        library.autodiffContextSetPlacement(context, everything)
        arguments, other = describe([x, y], [gpu.upload(x), gpu.upload(y)]), c_void_p()
        gpu.call("cuStreamCreate", byref(other), 1)
        library.autodiffContextSetStream(context, 0, other, 1)
        first = gradient.call(arguments)
        assert np.isnan(gpu.download(first[1])).all()
        # A call in another stream comes after the first.
        library.autodiffContextSetStream(context, 0, gpu.stream, 1)
        second = gradient.call(describe([x, y], [first[1].data, first[1].data]))
        assert gpu.download(second[0]) == y @ y
        library.autodiffContextSetStream(context, 1, None, 0)
        raises(CallError, "belongs to device 0", gradient.call, arguments)


def test_code_for_the_processor_refuses_a_placement():
    with Gradient(build("cpu"), 2) as gradient:
        everything = bytes([1] * 4)
        gradient.library.autodiffContextSetPlacement(gradient.context, everything)
        raises(CallError, "only host memory", gradient, [x, y])


def test_contexts_give_memory_back():
    library, large = build("cuda-emulated"), np.ones(160_000, "f4")
    with Gradient(library, 2) as first, Gradient(library, 2) as second:
        for gradient in first, second, first:
            assert gradient([large, large])[0] == len(large)


run_tests(dict(globals()))

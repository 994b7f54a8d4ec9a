# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Calls a function that autodiff-compile has put in a shared library."""

import ctypes
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Array

MAX_RANK = 16
# In the order of AutodiffElementType. NumPy has no bf16.
DTYPES = ["bool", "int8", "int16", "int32", "int64", "float16", "", "float32", "float64"]
DTYPES += ["complex64", "complex128"]


class CallError(Exception):
    pass


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("owner", ctypes.c_void_p),
        ("element_type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * MAX_RANK),
    ]

    def empty_like(self) -> Array:
        return np.empty(self.shape[: self.rank], DTYPES[self.element_type])


def describe(arrays: Sequence[Array], addresses: Sequence[int]) -> Any:
    tensors = (
        Tensor(address, None, DTYPES.index(x.dtype.name), x.ndim, x.shape)
        for x, address in zip(arrays, addresses, strict=True)
    )
    return (Tensor * len(arrays))(*tensors)


class Gpu:
    """A stream of device 0, whose context becomes this thread's current one."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL(os.environ.get("AUTODIFF_CUDA_DRIVER", "libcuda.so.1"))
        context, self.stream = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise CallError(f"{name} failed with CUDA error {status}")

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def copy(self, name: str, to: int, source: int, size: int) -> None:
        self.call(name, *map(ctypes.c_uint64, (to, source, size)), self.stream)
        self.synchronize()

    def upload(self, array: Array) -> int:
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(array.nbytes))
        self.copy("cuMemcpyHtoDAsync_v2", address.value, array.ctypes.data, array.nbytes)
        return address.value

    def download(self, tensor: Tensor) -> Array:
        array = tensor.empty_like()
        self.copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, tensor.data, array.nbytes)
        return array


class Gradient:
    """The function loss_grad of a library, with a context of its own."""

    def __init__(self, path: Path, num_results: int, threads: int = 0) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.autodiffContextCreate.restype = ctypes.c_void_p
        self.library.autodiffContextError.restype = ctypes.c_char_p
        self.context = ctypes.c_void_p(self.library.autodiffContextCreate(threads))
        self.num_results = num_results

    def __enter__(self) -> "Gradient":
        return self

    def __exit__(self, *_: object) -> None:
        self.library.autodiffContextDestroy(self.context)

    def call(self, arguments: Any) -> Any:
        """Returns the tensors of the results, which the context holds until they are released."""
        results = (Tensor * self.num_results)()
        if self.library.autodiff_loss_grad(self.context, arguments, results):
            raise CallError(self.library.autodiffContextError(self.context).decode())
        return results

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Calls it on arrays of the host."""
        arrays = [np.asarray(x, order="C") for x in inputs]
        results = self.call(describe(arrays, [x.ctypes.data for x in arrays]))
        outputs = [r.empty_like() for r in results]
        for output, result in zip(outputs, results, strict=True):
            ctypes.memmove(output.ctypes.data, result.data, output.nbytes)
            self.library.autodiffTensorRelease(self.context, ctypes.byref(result))
        return outputs

    def time_on_device(
        self, inputs: Sequence[Array], calls: int
    ) -> tuple[list[Array], list[float]]:
        """Calls it on arrays that stay on the device, and waits for each call.

        Returns the last call's results, and the milliseconds that each call took.
        """
        gpu, times = Gpu(), []
        addresses = [gpu.upload(np.asarray(x, order="C")) for x in inputs]
        arguments = describe(inputs, addresses)
        everything = bytes([1] * (len(inputs) + self.num_results))
        self.library.autodiffContextSetPlacement(self.context, everything)
        self.library.autodiffContextSetStream(self.context, 0, gpu.stream, 1)
        for call in range(calls):
            start = time.perf_counter()
            results = self.call(arguments)
            gpu.synchronize()
            times.append(1000 * (time.perf_counter() - start))
            if call == calls - 1:
                outputs = [gpu.download(result) for result in results]
            for result in results:
                self.library.autodiffTensorRelease(self.context, ctypes.byref(result))
        self.library.autodiffContextSetPlacement(self.context, None)
        for address in addresses:
            gpu.call("cuMemFree_v2", ctypes.c_uint64(address))
        return outputs, times

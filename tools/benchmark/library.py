# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Calls a function that autodiff-compile has put in a shared library."""

import ctypes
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

    def release(self, results: Any) -> None:
        for result in results:
            self.library.autodiffTensorRelease(self.context, ctypes.byref(result))

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Calls it on arrays of the host."""
        arrays = [np.asarray(x, order="C") for x in inputs]
        results = self.call(describe(arrays, [x.ctypes.data for x in arrays]))
        outputs = [r.empty_like() for r in results]
        for output, result in zip(outputs, results, strict=True):
            ctypes.memmove(output.ctypes.data, result.data, output.nbytes)
        self.release(results)
        return outputs

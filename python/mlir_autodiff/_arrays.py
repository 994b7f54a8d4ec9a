# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""How arguments and results pass between NumPy or SciPy and compiled code."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dlpack import DeviceArgument, is_on_gpu
from ._library import Tensor

# In the order of AutodiffElementType. NumPy has no bf16, so its bits stand in.
DTYPES = [np.dtype(c) for c in ("?", "i1", "i2", "i4", "i8", "f2", "u2", "f4", "f8", "c8", "c16")]
BF16, F32 = 6, 7
USER_DEFINED = 2


class Memory:
    """Shows NumPy the elements of a tensor, and lives as long as any view of them."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape[: tensor.rank]),
            "typestr": DTYPES[tensor.element_type].str,
            "data": (tensor.data or id(self), False),
        }

    def view(self) -> NDArray[Any]:
        array = np.asarray(self)
        if self.tensor.element_type == BF16:
            return np.asarray(array.astype(np.uint32) << 16).view(np.float32)
        return array


def convert(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`array` as `dtype`, if that loses nothing but rounding."""
    # A type that another package adds, such as the narrow floats of ml_dtypes.
    if array.dtype.isbuiltin == USER_DEFINED and np.can_cast(array.dtype, np.float32):
        array = array.astype(np.float32)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"an array of {array.dtype} holds no numbers")
    if array.dtype.kind == "c" and dtype.kind != "c":
        if array.imag.any():
            raise ValueError(f"its imaginary parts would be lost as {dtype}")
        array = array.real
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, order="C")
    kept = np.isinf(converted) == np.isinf(array) if dtype.kind in "fc" else converted == array
    if not kept.all():
        raise ValueError(f"{dtype} cannot hold the value {array[~kept][0]}")
    return converted


def round_to_bfloat(array: NDArray[np.float32]) -> NDArray[np.uint16]:
    bits = array.ravel().view(np.uint32)
    rounded = np.where(np.isnan(array.ravel()), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return rounded.astype(np.uint16).reshape(array.shape)


def to_array(value: Any, kind: int) -> NDArray[Any]:
    """`value` as elements of `kind`. An array that is laid out as it must be is not copied."""
    if "numpy.ma" in sys.modules and is_masked(value):
        raise TypeError("a masked array would lose its mask; pass its filled() or compressed()")
    array = np.asarray(value)
    if kind == BF16 and array.dtype.name == "bfloat16" and array.dtype.isnative:
        array = array.view(np.uint16)
    elif kind == BF16:
        return round_to_bfloat(to_array(array, F32))
    if array.dtype != DTYPES[kind] or not (array.flags.c_contiguous and array.flags.aligned):
        return convert(array, DTYPES[kind])
    return array


def is_masked(value: object) -> bool:
    """Whether `value` is a masked array, or nested lists that hold one."""
    if isinstance(value, list | tuple):
        return not set(map(type, value)) <= {int, float} and any(map(is_masked, value))
    return isinstance(value, np.ma.MaskedArray)


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


class Parameter:
    """An argument or a result: one array, or the parts of a sparse tensor."""

    def __init__(self, parts: list[Tensor]) -> None:
        self.element_types = [part.element_type for part in parts]
        self.shapes = [tuple(part.shape[: part.rank]) for part in parts]
        self.size = len(parts)
        self.is_inexact = any(
            kind == BF16 or DTYPES[kind].kind in "fc" for kind in self.element_types
        )
        # SciPy has neither dense axes in an entry, nor batches of CSR.
        self.fits_scipy = (
            self.size > 1
            and len(self.shapes[-2]) == 1
            and (self.size == 3 or self.shapes[-1] == (2,))
        )

    def split(self, value: Any) -> tuple[Any, ...]:
        if self.size == 1:
            return (value.toarray() if is_sparse(value) else value,)
        if isinstance(value, tuple) and len(value) == self.size:
            return value
        if not self.fits_scipy or not is_sparse(value):
            names = ", ".join(("indptr", "indices", "values", "shape")[-self.size :])
            other = "a SciPy sparse array or " if self.fits_scipy else ""
            raise TypeError(f"it is sparse, and must be {other}the tuple ({names})")
        if self.size == 4:
            rows = value.tocsr()
            return rows.indptr, rows.indices[: rows.nnz], rows.data[: rows.nnz], rows.shape
        entries = value.tocoo()
        return np.stack(entries.coords, axis=1), entries.data, entries.shape

    def flatten(self, value: Any, uses_gpu: bool) -> list[NDArray[Any] | DeviceArgument]:
        """The arrays to pass."""
        arrays: list[NDArray[Any] | DeviceArgument] = []
        for part, kind, shape in zip(
            self.split(value), self.element_types, self.shapes, strict=True
        ):
            is_borrowed = uses_gpu and is_on_gpu(part)
            array = DeviceArgument(part, kind) if is_borrowed else to_array(part, kind)
            if array.shape != shape and (
                array.ndim != len(shape)
                or any(0 <= want != got for want, got in zip(shape, array.shape, strict=True))
            ):
                wanted = str(shape).replace("-1", "?")
                raise ValueError(f"it has the shape {array.shape}, but must have {wanted}")
            arrays.append(array)
        return arrays

    def assemble(self, arrays: list[Any]) -> Any:
        if self.size == 1:
            is_scalar = isinstance(arrays[0], np.ndarray) and not arrays[0].ndim
            return arrays[0][()] if is_scalar else arrays[0]
        if not self.fits_scipy:
            return tuple(arrays)
        from scipy import sparse

        *pattern, values, shape = arrays
        # SciPy has no sparse arrays of float16.
        if values.dtype == np.float16:
            values = values.astype(np.float32)
        if self.size == 4:
            return sparse.csr_array((values, pattern[1], pattern[0]), shape=tuple(shape))
        return sparse.coo_array((values, tuple(pattern[0].T)), shape=tuple(shape))

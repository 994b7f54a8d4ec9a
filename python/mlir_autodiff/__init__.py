# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiles MLIR functions and their derivatives, and calls them on NumPy and SciPy arrays."""

from . import _library
from ._dlpack import DeviceArray
from ._errors import CallError, CompileError, CompileWarning, Error
from ._functions import Function, Options, ValueAndGrad, compile, value_and_grad
from ._modules import Source, lift_constants, transform
from ._requests import hessian, hvp, jacobian, jvp, vjp, vmap

__version__: str = _library.c.mlirAutodiffGetVersion().read().decode()

__all__ = [
    "CallError",
    "CompileError",
    "CompileWarning",
    "DeviceArray",
    "Error",
    "Function",
    "Options",
    "Source",
    "ValueAndGrad",
    "compile",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "lift_constants",
    "transform",
    "value_and_grad",
    "vjp",
    "vmap",
]

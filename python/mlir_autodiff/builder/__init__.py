# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Builds MLIR modules from Python, without MLIR's bindings. The importers are written with it.

module = Module()
squares = lambda x: [arithmetic.reduce("sum", x * x, [0])]
module.function(squares, [Type((3,), np.float32)], "main")
value_and_grad(str(module))
"""

from . import arithmetic, control, shapes
from ._module import Attribute, Extent, Function, Module, Type, Value, is_static

__all__ = [
    "Attribute",
    "Extent",
    "Function",
    "Module",
    "Type",
    "Value",
    "arithmetic",
    "control",
    "is_static",
    "shapes",
]

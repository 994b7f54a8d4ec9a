# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Computes SymPy's formulas for dynamic sizes and numbers."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..builder import Module, Value
from ..builder.arithmetic import apply, cast, select
from .graph import Key, Unsupported

FOLDED = {
    "Add": "add", "And": "and", "Equality": "eq", "GreaterThan": "ge", "LessThan": "le",
    "Max": "maximum", "Min": "minimum", "Mul": "mul", "Or": "or", "StrictGreaterThan": "gt",
    "StrictLessThan": "lt", "Unequality": "ne", "FloorDiv": "arith.floordivsi",
    "CleanDiv": "arith.floordivsi", "CeilDiv": "arith.ceildivsi", "Mod": "arith.remsi",
}  # fmt: skip
ROUNDINGS = {
    "CeilToInt": "ceil", "FloorToInt": "floor", "RoundToInt": "round", "TruncToInt": "trunc",
    "ceiling": "ceil", "floor": "floor",
}  # fmt: skip
OTHERS: dict[str, Callable[..., Value]] = {
    "Abs": lambda x: apply("abs", x),
    "Identity": lambda x: x,
    "Not": lambda x: ~x,
    "PowByNatural": lambda x, y: apply("pow", x, y),
    "PythonMod": lambda x, y: x - y * apply("arith.floordivsi", x, y),
    "Where": lambda condition, x, y: select(cast(condition, bool), x, y),
}
OF_FLOATS: dict[str, Callable[..., Value]] = {
    "FloatPow": lambda x, y: apply("pow", x, y),
    "FloatTrueDiv": lambda x, y: x / y,
    "IntTrueDiv": lambda x, y: x / y,
    "OpaqueUnaryFn_sqrt": lambda x: apply("sqrt", x),
    "Pow": lambda x, y: apply("pow", x, y),
    "ToFloat": lambda x: x,
}


def evaluate(module: Module, symbols: Mapping[Key, Value], formula: Any) -> Value:
    kind = type(formula).__name__
    if formula in symbols:
        return symbols[formula]
    if not formula.free_symbols:
        return module.constant(
            (bool if formula.is_Boolean else int if formula.is_Integer else float)(formula)
        )
    if kind == "Pow" and formula.exp.is_Integer and formula.exp > 0:
        return functools.reduce(
            Value.__mul__, [evaluate(module, symbols, formula.base)] * formula.exp
        )
    parts = [evaluate(module, symbols, x) for x in formula.args]
    dtype = (
        np.float64
        if kind in OF_FLOATS or kind in ROUNDINGS
        else np.result_type(bool, *(x.dtype for x in parts))
    )
    parts = [cast(x, dtype) for x in parts]
    if kind in FOLDED:
        return functools.reduce(functools.partial(apply, FOLDED[kind]), parts)
    if kind in ROUNDINGS:
        return cast(apply(ROUNDINGS[kind], *parts), np.int64)
    if function := OTHERS.get(kind) or OF_FLOATS.get(kind):
        return function(*parts)
    raise Unsupported(f"the size {formula} cannot be computed")

# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Exports a JAX function through StableHLO's legalization to linalg, which IREE ships."""

import re
import subprocess
from collections.abc import Callable
from typing import Any

import jax
from iree.compiler.tools.binaries import find_tool
from jax.extend.core import jaxprs_in_params

from ._errors import CompileError

# JAX stops or replaces a gradient here only for its accuracy.
OWN_FUNCTIONS = re.compile(r"jax/_src/(nn|numpy|ops|scipy)/")


def refuse_changed_gradients(jaxpr: Any) -> None:
    """StableHLO has only the forward code."""
    for equation in jaxpr.eqns:
        name, places = equation.primitive.name, str(equation.source_info.traceback)
        if is_custom := name.startswith(("custom_jvp", "custom_vjp")):
            places = equation.params["call_jaxpr"].jaxpr.debug_info.func_src_info
        if (is_custom or name == "stop_gradient") and not OWN_FUNCTIONS.search(places):
            raise CompileError(
                f"error: the export would lose this {name}; write it with plain ops, or compute "
                f"the value outside of the function and pass it as an input\n{places}"
            )
        for inner in jaxprs_in_params(equation.params):
            refuse_changed_gradients(inner)


def export(function: Callable[..., Any], *inputs: Any) -> str:
    """Text whose @main takes the leaves of `inputs`, in the order of `jax.tree.leaves`."""
    traced = jax.jit(function, keep_unused=True).trace(*inputs)
    refuse_changed_gradients(traced.jaxpr)
    command = [find_tool("iree-opt"), "--iree-stablehlo-input-transformation-pipeline"]
    process = subprocess.run(
        command, input=traced.lower().as_text(), capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        raise CompileError(process.stderr)
    # IREE's scan and torch-mlir's are one op under two names.
    text = re.sub(r"iree_linalg_ext\.(scan|yield)\b", r"tm_tensor.\1", process.stdout)
    if other := re.search(r"iree_linalg_ext\.\w+", text):
        raise CompileError(
            f"error: the export has {other[0]}, which is not supported; write that step with "
            "gathers or masks, or in MLIR with the autodiff dialect"
        )
    return text
